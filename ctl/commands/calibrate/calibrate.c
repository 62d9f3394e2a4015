/* calibrate: records GPUs under a known load, and has the daemon keep their sensors' profiles. */
#include <inttypes.h>
#include <stdio.h>

#include "ctl/commands/calibrate/burst_load.h"
#include "ctl/commands/client/refs.h"
#include "ctl/commands/session_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/energy/calibration.h"
#include "ctl/render/json.h"
#include "ctl/render/message.h"
#include "ctl/render/report/runs.h"
#include "ctl/render/table.h"
#include "ctl/stats/quantity.h"
#include "proto/base/program.h"

#define POLLING_INTERVAL_NS (5 * NS_PER_MS)

/* A load lasts longer unless the sensor is known to be fast. */
#define FAST_PERIOD_NS (50 * NS_PER_MS)
#define FAST_LOAD_NS (12 * NS_PER_S)
#define SLOW_LOAD_NS (24 * NS_PER_S)

/* A GPU is watched for WATCHING_US before any load, and is in use if it is over BUSY_MIN. */
#define WATCHING_US 600000
#define BUSY_MIN 0.1

static const struct option_info option_forget = {"--forget", NULL, NULL,
                                                 "remove your profiles, and measure nothing"};

/* A GPU whose sensor is measured for its model and driver. */
struct measured_gpu {
    char *id;
    int64_t load_ns;
    windows bursts; /* in Unix time */
};

/* One GPU's readings of one metric. */
struct sensor_log {
    int gpu;
    enum metric metric;
    int64_t from, to;
    struct reel_series series; /* the latest; only its readings are kept */
    sensor_reading_array readings;
};

struct calibrator {
    const struct invocation *invocation;
    struct connection connection;
    struct session_ref ref;
    ARRAY_OF(struct measured_gpu) chosen;
    json_t *results;
    int error; /* a failure that has been printed */
};

/* The signal that ends the program once the run has been removed, or 0. */
static volatile sig_atomic_t interruption;

static void interruption_note(int number)
{
    interruption = number;
}

static void calibrator_deinit(struct calibrator *calibrator)
{
    ARRAY_FOREACH(measured, &calibrator->chosen) {
        free(measured->id);
        ARRAY_FREE(&measured->bursts);
    }
    ARRAY_FREE(&calibrator->chosen);
    json_decref(calibrator->results);
    connection_deinit(&calibrator->connection);
}

static void sensor_log_deinit(struct sensor_log *log)
{
    ARRAY_FREE(&log->readings);
}

static void sensor_log_take(void *context, const struct readings *readings)
{
    struct sensor_log *log = context;
    const struct reel_series *series = readings->series;
    if (series->channel->gpu != log->gpu || series->channel->known != (int)log->metric ||
        series->channel->pid || readings->times[0] > log->to)
        return;
    if (series->record.source != log->series.record.source ||
        series->spacing != log->series.spacing)
        log->readings.count = 0;
    log->series = *series;
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        struct sensor_reading reading = {readings->times[i] + series->delay, readings->values[i]};
        if (reading.time >= log->from && reading.time <= log->to)
            ARRAY_PUSH(&log->readings, reading);
    }
}

static int sensor_log_read(struct sensor_log *log, struct run *run, enum metric metric)
{
    log->metric = metric;
    log->series = (struct reel_series){0};
    log->readings.count = 0;
    return run_stream(run, &(struct stream_visitor){.readings = sensor_log_take}, log);
}

/* Reads the source that reports use: buffered power, else an energy counter that is read often,
 * else power. */
static int sensor_log_read_leading(struct sensor_log *log, struct run *run)
{
    int r = sensor_log_read(log, run, METRIC_POWER);
    if (r < 0 || log->series.record.buffered || (r = sensor_log_read(log, run, METRIC_ENERGY)) < 0)
        return r;
    return log->series.accumulates && log->series.spacing <= INTERVAL_DEFAULT_NS
               ? 0
               : sensor_log_read(log, run, METRIC_POWER);
}

static bool gpus_are_alike(const struct reel_gpu *a, const struct reel_gpu *b)
{
    return text_equal(a->name, b->name) && text_equal(a->driver, b->driver);
}

/* Gives 0 and sets `obstacle` to why the GPU cannot be measured now, or to NULL. */
static int gpu_check(struct run *run, const struct reel_gpu *gpu, int64_t *load_ns,
                     const char **obstacle)
{
    CLEANUP(sensor_log_deinit)
    struct sensor_log log = {(int)(gpu - run->gpus.items), .from = -TIME_LIMIT, .to = TIME_LIMIT};
    int r = sensor_log_read(&log, run, METRIC_BUSY);
    bool busy =
        log.readings.count > 0 && log.readings.items[log.readings.count - 1].value > BUSY_MIN;
    r = r ?: sensor_log_read_leading(&log, run);
    bool fast = log.series.accumulates ||
                (log.series.record.period_ns > 0 && log.series.record.period_ns <= FAST_PERIOD_NS);
    *load_ns = fast ? FAST_LOAD_NS : SLOW_LOAD_NS;

    *obstacle = gpu->reason;
    if (gpu->partitioned)
        *obstacle = "it is partitioned; use a whole GPU of this model";
    else if (gpu->shared_since != TIME_NEVER || gpu->unsure_since != TIME_NEVER ||
             (busy && !run->header->simulated)) /* a simulated GPU is busy by itself */
        *obstacle = "another process uses it; try again when it is free";
    else if (!gpu->reason && (!gpu->name || log.readings.count == 0))
        *obstacle = "it reports no power; 'gpureel metrics' says why";
    return r;
}

/* Chooses the first free GPU that has the model and driver of `first`. */
static int calibrator_choose(struct calibrator *calibrator, struct run *run,
                             const struct reel_gpu *first)
{
    const char *obstacle = NULL;
    const struct reel_gpu *gpu = first, *last = first;
    int64_t load_ns = 0;
    for (; gpu < run->gpus.items + run->gpus.count; gpu++) {
        int r = gpus_are_alike(gpu, first) ? gpu_check(run, last = gpu, &load_ns, &obstacle) : 0;
        if (r < 0)
            return r;
        if (!obstacle)
            break;
    }
    if (!obstacle && calibrator->invocation->operands.count == 0 &&
        !text_equal(gpu->vendor, "nvidia"))
        obstacle = "gpureel has a load only for NVIDIA; give one after --, as 'man gpureel' shows";
    if (obstacle)
        calibrator->error =
            fail(-EBUSY, "cannot calibrate GPU %s: %s", gpu_label(last->id, last->pci), obstacle);
    else
        ARRAY_PUSH(&calibrator->chosen, (struct measured_gpu){strdup(gpu->id), .load_ns = load_ns});
    return 0;
}

static int calibrator_choose_all(void *context, struct run *run)
{
    struct calibrator *calibrator = context;
    int r = 0;
    if (run->gpus.count == 0)
        calibrator->error = fail(-ENODEV, "no GPU found; 'gpureel doctor' says why");
    if (run->gpus.count > 1 && calibrator->invocation->operands.count > 0) {
        calibrator->error = fail_usage("say with --gpus which one GPU the command loads");
        return 0;
    }
    ARRAY_FOREACH(gpu, &run->gpus) {
        const struct reel_gpu *first = run->gpus.items;
        while (!gpus_are_alike(first, gpu))
            first++;
        if (r == 0 && first == gpu)
            r = calibrator_choose(calibrator, run, first);
    }
    return r;
}

static int calibrator_load(const struct calibrator *calibrator, struct measured_gpu *measured)
{
    AUTO_FREE char *own = program_path(GPUREEL_HELPER_DIR "/gpureel-load");
    CLEANUP(array_cleanup) ARRAY_OF(const char *) command = {0};
    ARRAY_FOREACH(word, &calibrator->invocation->operands)
        ARRAY_PUSH(&command, *word);
    if (command.count == 0) {
        if (!own)
            return fail(-errno, "cannot find gpureel-load: %m");
        ARRAY_PUSH(&command, own);
        ARRAY_PUSH(&command, measured->id);
    }
    ARRAY_PUSH(&command, NULL);
    return burst_load_run(command.items, measured->load_ns, &interruption, &measured->bursts);
}

static void calibration_print(const struct calibration *calibration)
{
    const struct sensor_profile *profile = &calibration->profile;
    line_print(stdout, "%s: %s from %s, renewed every %s", profile->name, profile->metric,
               profile->source, quantity(seconds(profile->period_ns), "s").text);
    printf("  window %.1f ms, lag %.1f ms, smoothing %.2f\n", seconds(profile->window_ns) * 1e3,
           seconds(profile->lag_ns) * 1e3, profile->smoothing);
    printf("  This explains %.1f%% of the readings' changes under a load of %.0f W.\n",
           100 * calibration->explained, calibration->step_watts);
    if (profile->window_ns && window_leaves_gaps(profile->window_ns, profile->period_ns))
        printf("  The sensor sees only %.0f%% of the time, and stated errors allow for that.\n",
               100.0 * (double)profile->window_ns / (double)profile->period_ns);
    puts("New recordings use this profile. To have it built in, send gpureel's maintainers this "
         "row:");
    line_print(stdout,
               "  {\"%s\", \"%s\", \"%s\", \"%s\", %" PRId64 ", %" PRId64 ", %" PRId64 ", %.2f},",
               profile->name, profile->driver, profile->metric, profile->source, profile->period_ns,
               profile->window_ns, profile->lag_ns, profile->smoothing);
}

static json_t *calibration_json(const struct calibration *calibration, const char *id)
{
    const struct sensor_profile *profile = &calibration->profile;
    return json_pack("{ss? ss? ss? ss? ss? sf sf sf sf sf sf}", "id", id, "name", profile->name,
                     "driver", profile->driver, "metric", profile->metric, "source",
                     profile->source, "period_s", (double)profile->period_ns / 1e9, "window_s",
                     (double)profile->window_ns / 1e9, "lag_s", (double)profile->lag_ns / 1e9,
                     "smoothing", profile->smoothing, "load_w", calibration->step_watts,
                     "explained", calibration->explained);
}

static void calibrator_keep(struct calibrator *calibrator, const struct calibration *calibration,
                            const char *id)
{
    struct reply reply;
    int r = connection_ask(&calibrator->connection,
                           &(struct request){"calibrate", .profile = calibration->profile}, &reply);
    if (r < 0)
        calibrator->error = r;
    else if (invocation_has(calibrator->invocation, &option_json))
        json_push(&calibrator->results, calibration_json(calibration, id));
    else
        calibration_print(calibration);
}

static int calibrator_fit(struct calibrator *calibrator, struct run *run,
                          const struct reel_gpu *gpu, const struct measured_gpu *measured)
{
    CLEANUP(array_cleanup) windows bursts = {0};
    int64_t offset = run_unix_ns(run, run->end) - run->end;
    ARRAY_FOREACH(burst, &measured->bursts)
        windows_add(&bursts, burst->start - offset, burst->end - offset);

    /* Until the first burst has ended, the GPU is still waking. */
    const windows *given = &measured->bursts;
    CLEANUP(sensor_log_deinit)
    struct sensor_log log = {(int)(gpu - run->gpus.items), .from = given->items->end - offset,
                             .to = given->items[given->count - 1].end - offset};
    int r = sensor_log_read_leading(&log, run);
    if (r < 0)
        return r;

    struct calibration calibration = {0};
    const char *failure = gpu->shared_since != TIME_NEVER
                              ? "another process began to use it"
                              : sensor_calibrate(&calibration, &log.series, &log.readings, &bursts);
    calibration.profile.name = gpu->name;
    calibration.profile.driver = gpu->driver ?: "";
    if (failure)
        calibrator->error =
            fail(-EINVAL,
                 "cannot calibrate GPU %s: %s; nothing was kept. Try again while only the load "
                 "uses that GPU",
                 gpu_label(gpu->id, gpu->pci), failure);
    else
        calibrator_keep(calibrator, &calibration, gpu->id);
    return 0;
}

static int calibrator_fit_all(void *context, struct run *run)
{
    struct calibrator *calibrator = context;
    int r = 0;
    ARRAY_FOREACH(measured, &calibrator->chosen)
        ARRAY_FOREACH(gpu, &run->gpus)
            if (r == 0 && text_equal(gpu->id, measured->id))
                r = calibrator_fit(calibrator, run, gpu, measured);
    return r;
}

static int calibrator_visit(struct calibrator *calibrator, int (*visit)(void *, struct run *))
{
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    return reel_open(&calibrator->connection, calibrator->ref.name, calibrator->ref.run, &reels)
               ?: runs_visit(&reels, CUT_NONE, NULL, visit, calibrator);
}

static int calibrator_measure(struct calibrator *calibrator)
{
    usleep(WATCHING_US);
    int r = interruption ? -EINTR : calibrator_visit(calibrator, calibrator_choose_all);
    ARRAY_FOREACH(measured, &calibrator->chosen)
        r = r ?: calibrator_load(calibrator, measured);
    return r ?: calibrator_visit(calibrator, calibrator_fit_all) ?: calibrator->error;
}

static int calibrate_run(const struct invocation *invocation)
{
    CLEANUP(session_options_deinit) struct session_options options = {0};
    CLEANUP(calibrator_deinit)
    struct calibrator calibrator = {invocation, connection_for(invocation),
                                    .results = json_array()};
    struct connection *connection = &calibrator.connection;
    struct reply reply;
    if (invocation_has(invocation, &option_forget)) {
        if (invocation_has(invocation, &option_gpus))
            return fail_usage(
                "--forget removes your profiles of every model, so it takes no --gpus");
        return connection_ask(connection, &(struct request){"calibrate", .forget = true}, &reply);
    }

    /* As with `run`, the load is a part of the session, which ends if this process is killed. */
    struct request open = {"open", .name = "calibrate", .origin = ORIGIN_RUN, .unique = true,
                           .options = {"visible", .interval_ns = POLLING_INTERVAL_NS}};
    int r = session_options_apply(&options, invocation, &open);
    open.options.metrics = "power,energy,busy,process.memory";
    if (r < 0 || (r = connection_open(connection, TIME_NEVER)) < 0)
        return r;
    fatal_signals_catch(interruption_note);
    if ((r = connection_ask(connection, &open, &reply)) < 0)
        return r;
    snprintf(calibrator.ref.name, sizeof(calibrator.ref.name), "%s", reply.session.name);
    calibrator.ref.run = reply.session.run;

    r = calibrator_measure(&calibrator);
    if (connection_ask(connection, &(struct request){.type = "leave"}, &reply) == 0)
        connection_ask(
            connection,
            &(struct request){"rm", .name = calibrator.ref.name, .run = calibrator.ref.run},
            &reply);
    if (interruption)
        raise(interruption);
    if (invocation_has(invocation, &option_json) && (r == 0 || json_array_size(calibrator.results)))
        r = json_print(stdout, TAKE(calibrator.results)) ?: r;
    return r;
}

const struct verb verb_calibrate = {
    .name = "calibrate",
    .summary = "Measure a card's power sensor once, for exact energy of short ranges",
    .example = "gpureel calibrate\n"
               "gpureel calibrate --gpus 1 -- python3 load.py   # AMD and Intel",
    .options = OPTIONS(&option_gpus, &option_forget),
    .with_command = &verb_calibrate_command,
    .run = calibrate_run,
};

const struct verb verb_calibrate_command = {
    .name = "calibrate",
    .operands = "-- COMMAND...",
    .summary = "Measure a card's power sensor under a load of your own",
    .example = "gpureel calibrate --gpus 1 -- python3 load.py",
    .options = OPTIONS(&option_gpus),
    .run = calibrate_run,
};
