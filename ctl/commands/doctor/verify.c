#include "ctl/commands/doctor/verify.h"

#include <math.h>

#include "ctl/commands/client/gauges.h"
#include "ctl/commands/doctor/vendor_tools.h"
#include "ctl/render/message.h"
#include "ctl/render/table.h"
#include "ctl/stats/quantity.h"
#include "ctl/stats/search.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"
#include "proto/vendors.h"

#define ROUNDS 5
#define EXIT_DIFFERS 3
#define EXIT_UNCHECKED 4

#define AGREES "agrees"
#define DIFFERS "differs"
#define UNCHECKED "unchecked"

/* How far the tool's median may lie outside the range of our readings: a share, plus an amount.
 * The mean rate of `energy` is compared with the tool's power. */
static const struct figure_check {
    enum metric metric;
    double share, amount;
} checks[] = {
    {METRIC_POWER, 0.05, 2},
    {METRIC_ENERGY, 0.1, 2},
    {METRIC_POWER_LIMIT, 0, 1},
    {METRIC_BUSY, 0, 0.05},
    {METRIC_MEMORY_USED, 0.01, 16 << 20},
    {METRIC_MEMORY_TOTAL, 0.001, 1 << 20},
    {METRIC_TEMPERATURE, 0, 2},
    {METRIC_MEMORY_TEMPERATURE, 0, 2},
    {METRIC_CLOCK, 0.05, 30e6},
    {METRIC_MEMORY_CLOCK, 0.05, 30e6},
};

/* Our readings of one metric. */
struct reading_span {
    struct gauge_reading first, last;
    double least, most;
};

struct verified_gpu {
    struct reading_span spans[METRIC_COUNT];
};

struct verification {
    struct reply *reply; /* a clone of the first, whose GPUs are the ones checked */
    struct gauges gauges;
    struct verified_gpu *gpus;
    struct tool_readings tools[VENDOR_COUNT];
    size_t differing, unchecked;
};

static void verification_deinit(struct verification *verification)
{
    codec_free(verification->reply);
    gauges_deinit(&verification->gauges);
    free(verification->gpus);
    for (size_t i = 0; i < VENDOR_COUNT; i++)
        tool_readings_deinit(&verification->tools[i]);
}

static void span_add(struct reading_span *span, struct gauge_reading reading)
{
    if (span->first.time == 0)
        *span = (struct reading_span){reading, .least = reading.value, .most = reading.value};
    span->last = reading;
    span->least = fmin(span->least, reading.value);
    span->most = fmax(span->most, reading.value);
}

/* Waits for the daemon's next readings. */
static int verification_sample(struct verification *verification, struct connection *connection)
{
    struct reply reply;
    int r = connection_ask(connection, &(struct request){.type = "monitor"}, &reply);
    if (r < 0)
        return r;
    if (gauges_take(&verification->gauges, &reply) < 0)
        return fail(-EBADMSG, "cannot read the daemon's samples; restart it");
    bool first = !verification->reply;
    if (first) {
        verification->reply = codec_clone(&reply_schema, &reply);
        verification->gpus = calloc(reply.gpus.count + 1, sizeof(*verification->gpus));
    }

    for (size_t i = 0; i < verification->reply->gpus.count; i++)
        for (size_t metric = 0; metric < METRIC_COUNT; metric++) {
            const struct gauge *gauge =
                gauges_find(&verification->gauges, verification->reply->gpus.items[i].id,
                            catalogue[metric].name, 0);

            /* The first reply has the driver's buffer of power, from before the tool was asked. */
            size_t count = gauge ? gauge->fresh.count : 0;
            for (size_t j = first && count > 0 ? count - 1 : 0; j < count; j++)
                span_add(&verification->gpus[i].spans[metric], gauge->fresh.items[j]);
        }
    return 0;
}

static void verification_ask_tools(struct verification *verification)
{
    for (size_t i = 0; i < VENDOR_COUNT; i++) {
        bool present = false;
        ARRAY_FOREACH(gpu, &verification->reply->gpus)
            present |= text_equal(gpu->vendor, vendors[i].name);
        if (present)
            tool_readings_take(&verification->tools[i], vendors[i].name);
    }
}

static double tool_median(const struct tool_readings *tool, const char *pci, enum metric metric)
{
    CLEANUP(array_cleanup) ARRAY_OF(double) values = {0};
    ARRAY_FOREACH(row, &tool->rows)
        if (text_equal(row->pci, pci) && !isnan(row->values[metric]))
            ARRAY_PUSH(&values, row->values[metric]);
    ARRAY_SORT(&values, double_compare);
    return values.count > 0 ? values.items[values.count / 2] : NAN;
}

/* A figure that only the tool has counts as differing. An energy counter that is absent or stands
 * still is unchecked instead, since reports do without it. */
static json_t *figure_judge(const struct figure_check *check, const struct reading_span *spans,
                            double theirs, const struct gauge *gauge)
{
    const struct reading_span *span = &spans[check->metric];
    bool energy = check->metric == METRIC_ENERGY;
    double least = span->first.time ? span->least : NAN, most = span->first.time ? span->most : NAN;
    double allowed = check->share * fabs(theirs) + check->amount;
    if (energy) {
        least = most = (span->last.value - span->first.value) * NS_PER_S /
                       (double)(span->last.time - span->first.time);
        allowed += spans[METRIC_POWER].most - spans[METRIC_POWER].least;
    }

    const char *verdict = theirs >= least - allowed && theirs <= most + allowed ? AGREES : DIFFERS;
    if (isnan(theirs) || (energy && !(least > 0)))
        verdict = UNCHECKED;
    return json_pack("{ss ss so so so ss so}", "metric", catalogue[check->metric].name, "unit",
                     catalogue[energy ? METRIC_POWER : check->metric].unit, "min",
                     json_figure(least), "max", json_figure(most), "tool", json_figure(theirs),
                     "verdict", verdict, "reason",
                     json_text(gauge && isnan(least) ? gauge->series->reason : NULL));
}

/* A GPU is named by its number alone: the result is meant to be posted in public. */
static json_t *gpu_judge(struct verification *verification, size_t index)
{
    const struct gpu_record *gpu = &verification->reply->gpus.items[index];
    const struct tool_readings *tool = &(struct tool_readings){0};
    for (size_t i = 0; i < VENDOR_COUNT; i++)
        if (text_equal(gpu->vendor, vendors[i].name))
            tool = &verification->tools[i];

    json_t *figures = json_array();
    size_t agreeing = 0, differing = 0;
    for (const struct figure_check *check = checks; check < checks + COUNT_OF(checks); check++) {
        enum metric theirs = check->metric == METRIC_ENERGY ? METRIC_POWER : check->metric;
        json_t *figure = figure_judge(
            check, verification->gpus[index].spans, tool_median(tool, gpu->pci, theirs),
            gauges_find(&verification->gauges, gpu->id, catalogue[check->metric].name, 0));
        agreeing += text_equal(json_get_text(figure, "verdict"), AGREES);
        differing += text_equal(json_get_text(figure, "verdict"), DIFFERS);
        json_push(&figures, figure);
    }

    bool unchecked = agreeing + differing == 0;
    const char *problem = text_or_null(buffer_text(&tool->problem));
    verification->differing += differing > 0;
    verification->unchecked += unchecked;
    return json_pack("{sI so so so ss? ss so so}", "index", (json_int_t)index, "vendor",
                     json_text(gpu->vendor), "name", json_text(gpu->name), "driver",
                     json_text(gpu->driver), "tool", tool->program, "verdict",
                     unchecked   ? UNCHECKED
                     : differing ? DIFFERS
                                 : AGREES,
                     "problem",
                     json_text(unchecked ? problem ?: "the tool has no figures of this GPU" : NULL),
                     "figures", figures);
}

static struct quantity figure_text(const json_t *figure, const char *key)
{
    const json_t *value = json_object_get(figure, key);
    return quantity(json_is_number(value) ? json_number_value(value) : NAN,
                    json_get_text(figure, "unit"));
}

static void gpu_print(const json_t *gpu)
{
    putchar('\n');
    line_print(stdout, "GPU %lld, %s, driver %s: %s",
               json_integer_value(json_object_get(gpu, "index")),
               json_get_text(gpu, "name") ?: "unnamed", json_get_text(gpu, "driver") ?: "unknown",
               json_get_text(gpu, "verdict"));
    if (json_get_text(gpu, "problem")) {
        line_print(stdout, "  %s", json_get_text(gpu, "problem"));
        return;
    }

    size_t i;
    const json_t *figure;
    CLEANUP(table_deinit) struct table table = {.alignment = "lrrrl"};
    TABLE_ROW(&table, "METRIC", "MIN", "MAX", json_get_text(gpu, "tool"), "VERDICT");
    json_array_foreach(json_object_get(gpu, "figures"), i, figure) {
        const char *reason = json_get_text(figure, "reason");
        TABLE_ROW(&table, json_get_text(figure, "metric"), figure_text(figure, "min").text,
                  figure_text(figure, "max").text, figure_text(figure, "tool").text);
        table_addf(&table, "%s%s%s", json_get_text(figure, "verdict"), reason ? ": " : "",
                   reason ?: "");
    }
    table_print(&table, stdout);
}

static void result_print(const struct verification *verification, const json_t *result)
{
    size_t i;
    const json_t *gpu, *system = json_object_get(result, "system");
    const json_t *gpus = json_object_get(result, "gpus");
    line_print(stdout, "gpureel %s, daemon %s, on %s, Linux %s %s",
               json_get_text(result, "version"),
               json_get_text(result, "daemon_version") ?: "unknown",
               json_get_text(system, "distribution") ?: "an unnamed system",
               json_get_text(system, "kernel"), json_get_text(system, "machine"));
    json_array_foreach(gpus, i, gpu)
        gpu_print(gpu);
    printf("\nGPUs that agree: %zu, that differ: %zu, unchecked: %zu.\n"
           "Please post this in an issue of gpureel's. It names no host, user or serial number.\n",
           json_array_size(gpus) - verification->differing - verification->unchecked,
           verification->differing, verification->unchecked);
}

static int verification_gather(struct verification *verification, struct connection *connection)
{
    int r = verification_sample(verification, connection);
    if (r < 0)
        return r;
    if (connection_is_simulated(connection))
        return fail(-ENODEV, "the daemon's GPUs are simulated, so no vendor's tool knows them");
    if (verification->reply->gpus.count == 0)
        return fail(-ENODEV, "there is no GPU to verify; 'gpureel doctor' says why");
    for (int round = 0; r == 0 && round < ROUNDS; round++) {
        verification_ask_tools(verification);

        /* NVIDIA's energy counter is read rarely, but at once for a new connection. */
        if (round == ROUNDS - 1)
            connection_close(connection);
        r = verification_sample(verification, connection);
    }
    return r;
}

int verify_run(struct connection *connection, json_t *system, bool as_json)
{
    CLEANUP(verification_deinit) struct verification verification = {0};
    json_object_del(system, "uid");
    int r = verification_gather(&verification, connection);
    if (r < 0) {
        json_decref(system);
        return r;
    }

    json_t *gpus = json_array();
    for (size_t i = 0; i < verification.reply->gpus.count; i++)
        json_push(&gpus, gpu_judge(&verification, i));
    json_t *result =
        json_pack("{ss so so so}", "version", GPUREEL_RELEASE, "daemon_version",
                  json_text(connection->hello->release), "system", system, "gpus", gpus);
    if (as_json) {
        r = json_print(stdout, result);
    } else {
        result_print(&verification, result);
        json_decref(result);
    }
    return r ?: verification.differing ? EXIT_DIFFERS : verification.unchecked ? EXIT_UNCHECKED : 0;
}
