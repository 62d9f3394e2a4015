#include "daemon/sessions/incidents.h"

#include <signal.h>
#include <systemd/sd-id128.h>

#include "daemon/log.h"
#include "daemon/sessions/frames.h"
#include "daemon/sessions/usage.h"
#include "proto/base/text.h"

#define BEFORE_NS (300 * NS_PER_S)
#define AFTER_NS (60 * NS_PER_S)

#define RETRY_NS (2 * NS_PER_S)
#define CAPPED_NS (10 * NS_PER_S)

/* By default a stall is found while the last ranges are still held. */
#define STALL_DEFAULT_NS (300 * NS_PER_S)
#define STALL_DEFAULT_MIN_NS (30 * NS_PER_S)

/* A GPU that gives no reading for this long counts as lost. A sampler's restart takes less. */
#define SILENCE_NS (10 * NS_PER_S)

#define STATUS_OF_CTRL_C (128 + SIGINT)

static void incident_trigger(struct live_run *run, enum incident_cause cause,
                             struct incident trigger, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* A trigger that comes while an incident is being kept is part of that incident. */
static void incident_trigger(struct live_run *run, enum incident_cause cause,
                             struct incident trigger, const char *format, ...)
{
    struct incidents *incidents = &run->rolling.incidents;
    int64_t now = clock_now(), age_ns = run->selection.keep.age_ns;
    if (!keep_rolls(&run->selection.keep) || run->phase > RUN_CLOSING ||
        now < incidents->capped_until[cause] ||
        (incidents->open && !incidents->last && cause >= incidents->cause))
        return;

    char text[256], session[SESSION_NAME_MAX + 24];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    snprintf(session, sizeof(session), "%s@%jd", run->key.ref.name, (intmax_t)run->key.ref.run);
    trigger.cause = incident_cause_names[cause];
    trigger.unix_ns = trigger.time + clock_unix_offset();
    trigger.text = text;
    trigger.session = session;
    struct incident *clone = codec_clone(&incident_schema, &trigger);
    if (!clone)
        return;

    if (!incidents->open || incidents->last) {
        sd_id128_t id = SD_ID128_NULL;
        (void)sd_id128_randomize(&id);
        sd_id128_to_string(id, incidents->id);
        incidents->from = trigger.time - BEFORE_NS;
        incidents->until = now + (age_ns > 0 ? MIN(age_ns / 4, AFTER_NS) : AFTER_NS);
        incidents->number = RUN_LATEST;
        incidents->last = false;
    }
    codec_free(incidents->open);
    incidents->open = clone;
    incidents->cause = cause;
    incidents->write_at = now;
    incidents->frame = 0;
}

static const char *gpu_label(const struct gpu *gpu)
{
    return gpu->record->pci ?: gpu->record->id;
}

static void incidents_watch_gpus(struct live_run *run, int64_t now)
{
    const struct inventory *inventory = &run->run_table->hardware->inventory;
    struct incidents *incidents = &run->rolling.incidents;
    ARRAY_FOREACH(slot, &inventory->gpus) {
        const struct gpu *gpu = *slot;
        int64_t silent_at = gpu->sampled_until + run->selection.interval_ns + SILENCE_NS;
        bool faulted =
            gpu->fault.number > incidents->faults_seen && gpu->fault.time >= run->header->start;
        bool silent = gpu->trouble && gpu->sampled_until >= run->header->start &&
                      silent_at > incidents->watched_at && silent_at <= now;
        if ((faulted || silent) && selection_has_gpu(&run->selection, gpu->record->id))
            incident_trigger(
                run, gpu->lost_since || !faulted ? INCIDENT_LOST : INCIDENT_FAULT,
                (struct incident){.time = faulted ? gpu->fault.time : gpu->sampled_until,
                                  .gpu = gpu->record->id},
                "GPU %s: %s", gpu_label(gpu), faulted ? gpu->fault.text : gpu->trouble);
    }
    incidents->faults_seen = inventory->faults;
}

/* The metric's highest value in the few seconds that the inventory holds; 0 if it has none. */
static double gpu_recent_peak(struct gpu *gpu, enum metric metric)
{
    const struct series *series =
        series_find(gpu, &(struct series_record){.metric = catalogue[metric].name});
    int64_t peak = 0;
    if (!series)
        return 0;
    ARRAY_FOREACH(sample, &series->history)
        peak = MAX(peak, sample->value);
    return (double)peak / samples_scale(series->record->decimals);
}

/* The daemon learns no status of a process that only the driver knows. A series that has ended is
 * retired with this frame, so each is seen once. Another series may have replaced it. */
static void incidents_watch_memory(struct live_run *run)
{
    ARRAY_FOREACH(recorded, &run->series_set.all) {
        const struct series *series = recorded->series;
        if (!series->ended || recorded->role != RECORDED_SERIES_RECORDED || !series->process_info ||
            series->gpu->record->kind ||
            !text_equal(series->record->metric, catalogue[METRIC_PROCESS_MEMORY].name) ||
            series_find(series->gpu, series->record))
            continue;
        double total = gpu_recent_peak(series->gpu, METRIC_MEMORY_TOTAL);
        double share = total > 0 ? gpu_recent_peak(series->gpu, METRIC_MEMORY_USED) / total : 0;
        if (share >= MEMORY_FULL_SHARE)
            incident_trigger(run, INCIDENT_MEMORY,
                             (struct incident){.time = series->ended,
                                               .gpu = series->gpu->record->id,
                                               .pid = series->record->pid},
                             "process %jd left GPU %s, whose memory was %.0f%% full",
                             (intmax_t)series->record->pid, gpu_label(series->gpu), 100 * share);
    }
}

void incidents_watch(struct live_run *run, int64_t now)
{
    if (!keep_rolls(&run->selection.keep)) {
        run->rolling.incidents.faults_seen = run->run_table->hardware->inventory.faults;
        return;
    }
    incidents_watch_gpus(run, now);
    incidents_watch_memory(run);
    run->rolling.incidents.watched_at = now;
}

static int64_t keep_stall_ns(const struct keep *keep)
{
    int64_t held_ns = keep->age_ns > 0 ? keep->age_ns / 2 : TIME_NEVER;
    return keep->stall_ns ?: MAX(MIN(held_ns, STALL_DEFAULT_NS), STALL_DEFAULT_MIN_NS);
}

/* No range is recorded in a pause, so the wait begins anew at the resume. */
void incidents_note_events(struct live_run *run, struct member *member, struct bytes records)
{
    static const struct schema *const wanted[] = {&ranges_schema, NULL};
    const struct toggle *latest = &run->timeline.latest;
    int64_t stall_ns = keep_stall_ns(&run->selection.keep);
    if (!keep_rolls(&run->selection.keep) || stall_ns == KEEP_OFF)
        return;
    int64_t now = clock_now();
    codec_skip_others(&records, wanted);
    if (records.size > 0)
        member->range_ended_at = now;
    if (!member->range_ended_at || !member_is_active(member) || !latest->recording ||
        now - MAX(member->range_ended_at, latest->time) < stall_ns)
        return;
    incident_trigger(run, INCIDENT_STALL,
                     (struct incident){.time = member->range_ended_at, .pid = member->record.pid},
                     "process %jd ended no range for %g s", (intmax_t)member->record.pid,
                     (double)stall_ns / NS_PER_S);
    member->range_ended_at = 0;
}

/* Under `gpureel run`, the command's status decides. Of a process whose library does not tell how
 * it ended, only a range that it left open tells of a crash. */
void incidents_note_leaving(struct live_run *run, const struct member *member, bool cleanly,
                            struct maybe_int exit_status)
{
    bool has_command = false;
    ARRAY_FOREACH(other, &run->members)
        has_command |= member_is_command(*other);
    bool is_command = member_is_command(member), in_range = member->reader.open.all.count > 0;
    exit_status = is_command ? exit_status : member->record.exit_status;
    bool failed = exit_status.set ? exit_status.value != 0 && exit_status.value != STATUS_OF_CTRL_C
                  : is_command    ? !cleanly
                                  : member->record.abrupt || in_range;
    if (!failed || (has_command && !is_command))
        return;

    struct incident trigger = {
        .time = member->record.left, .pid = member->record.pid, .exit_status = exit_status};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (is_command)
        buffer_printf(&text, exit_status.set ? "a command" : "`gpureel run`");
    else
        buffer_printf(&text, "process %jd", (intmax_t)trigger.pid);
    if (exit_status.set)
        buffer_printf(&text, " exited with status %jd", (intmax_t)exit_status.value);
    else
        buffer_printf(&text, is_command ? " vanished"
                             : in_range ? " ended inside a range"
                                        : " ended abruptly");

    ARRAY_FOREACH(other, &run->run_table->runs)
        if (*other == run)
            incident_trigger(run, INCIDENT_FAILURE, trigger, "%s", buffer_text(&text));
        else if ((*other)->header->whole_host)
            incident_trigger(*other, INCIDENT_FAILURE, trigger, "%s, in %s@%jd of %s",
                             buffer_text(&text), run->key.ref.name, (intmax_t)run->key.ref.run,
                             run->owner->name);
}

static void incident_log(const struct live_run *run, bool is_new)
{
    const struct incident_file *file = &run->rolling.incidents.file;
    const char *why = file->error == TOO_MANY_INCIDENTS ? "there have been too many like it"
                      : file->error == OVER_DISK_LIMIT  ? "its owner is at `disk` or `runs`"
                                                        : strerror(-file->error);
    if (is_new && file->error)
        log_line(LOG_WARNING, "an incident of %s of %s is not kept, since %s: %s",
                 file->incident->session, run->owner->name, why, file->incident->text);
    else if (is_new)
        log_line(LOG_WARNING, "kept %s@%jd of %s: %s", file->key.ref.name,
                 (intmax_t)file->key.ref.run, run->owner->name, file->incident->text);
}

/* A trigger may have begun another incident, or named this one anew, while the job was busy. */
static void incidents_on_written(void *context)
{
    struct live_run *run = context;
    struct incidents *incidents = &run->rolling.incidents;
    const struct incident_file *file = &incidents->file;
    bool same = text_equal(file->id, incidents->id), capped = file->error == TOO_MANY_INCIDENTS;
    if (same && (!file->error || capped || incidents->last))
        incident_log(run, incidents->number == RUN_LATEST);
    if (!file->error)
        usage_recount(run->run_table, run->owner);
    if (!same)
        return;

    incidents->number = file->key.ref.run;
    if (incidents->write_at != TIME_NEVER)
        return;
    if (capped)
        incidents->capped_until[incidents->cause] = clock_now() + CAPPED_NS;
    if (capped || incidents->last)
        codec_free(TAKE(incidents->open));
    else if (file->error && incidents->number == RUN_LATEST)
        incidents->write_at = clock_now() + RETRY_NS;
}

static void incidents_submit(struct live_run *run, int64_t now)
{
    struct incidents *incidents = &run->rolling.incidents;
    struct incident_file *file = &incidents->file;
    codec_free(file->incident);
    *file = (struct incident_file){
        .job = {.done = incidents_on_written, .context = run},
        .source = run->key,
        .size = run->output.size,
        .from = incidents->from,
        .now = now,
        .margin_ns = run->selection.interval_ns,
        .keep_free = run->run_table->config->keep_free,
        .incident = codec_clone(&incident_schema, incidents->open),
        .key = {run->key.uid, .ref.run = incidents->number},
    };
    memcpy(file->id, incidents->id, sizeof(file->id));
    snprintf(file->key.ref.name, sizeof(file->key.ref.name), "%.*s" INCIDENT_SUFFIX,
             (int)(SESSION_NAME_MAX - strlen(INCIDENT_SUFFIX)), run->key.ref.name);
    incidents->write_at = TIME_NEVER;
    incidents->frame = 0;
    if (!file->incident) {
        codec_free(TAKE(incidents->open));
    } else if (run_owner_is_at_disk_limit(run) ||
               run->owner->runs >= run->run_table->config->runs) {
        file->error = OVER_DISK_LIMIT;
        incidents_on_written(run);
    } else {
        disk_submit(&run->run_table->disk, &file->job, &run->rolling, incident_file_write);
    }
}

/* The incident is written once the reel has all that came before. A run that is ending is awaited.
 */
void incidents_step(struct live_run *run, bool must_roll, struct alarm *alarm)
{
    struct incidents *incidents = &run->rolling.incidents;
    bool over = run->phase == RUN_DONE || run->run_table->closing || must_roll ||
                alarm_due(alarm, incidents->until);
    if ((!over && !alarm_due(alarm, incidents->write_at)) ||
        (run->phase != RUN_DONE && !run_goes_on(run) && !run->run_table->closing))
        return;
    if (!incidents->frame && run->phase != RUN_DONE)
        incidents->frame = frames_request_for_reader(run);
    if (run->phase != RUN_DONE && frames_outcome(run, incidents->frame) == -EINPROGRESS)
        return;
    incidents->last = over;
    incidents_submit(run, alarm->now);
}

void incidents_deinit(struct incidents *incidents)
{
    codec_free(TAKE(incidents->open));
    codec_free(TAKE(incidents->file.incident));
}
