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

/* Any user can cause incidents of the whole host's session. Those may fill only this part of its
 * owner's `disk` and `runs`, which leaves room for faults of the hardware. */
#define JOBS_SHARE 0.75

static void incidents_close(struct incidents *incidents)
{
    ARRAY_FOREACH(trigger, &incidents->triggers)
        codec_free(trigger->incident);
    ARRAY_FREE(&incidents->triggers);
}

static void incidents_open(struct incidents *incidents, int64_t time, int64_t age_ns)
{
    sd_id128_t id = SD_ID128_NULL;
    (void)sd_id128_randomize(&id);
    sd_id128_to_string(id, incidents->id);
    incidents->from = time - BEFORE_NS;
    incidents->until = clock_now() + (age_ns > 0 ? MIN(age_ns / 4, AFTER_NS) : AFTER_NS);
    incidents->number = RUN_LATEST;
}

static void incidents_write_soon(struct incidents *incidents)
{
    incidents->write_at = clock_now();
    incidents->frame = 0;
    incidents->last = false;
}

static struct trigger *incidents_find(const struct incidents *incidents, uint64_t kind)
{
    ARRAY_FOREACH(trigger, &incidents->triggers)
        if (trigger->kind == kind)
            return trigger;
    return NULL;
}

/* Takes the trigger's `incident`, which may be NULL for lack of memory. */
static void incidents_add(struct incidents *incidents, struct trigger trigger)
{
    if (!trigger.incident || ARRAY_PUSH(&incidents->triggers, trigger) < 0) {
        codec_free(trigger.incident);
        return;
    }
    struct trigger *triggers = incidents->triggers.items;
    size_t place = incidents->triggers.count - 1;
    for (; place > 0 && triggers[place - 1].cause > trigger.cause; place--)
        triggers[place] = triggers[place - 1];
    triggers[place] = trigger;
    if (place == 0)
        incidents_write_soon(incidents);
}

/* A trigger that comes while an incident is being kept is part of that incident. */
__attribute__((format(printf, 4, 5))) static void incident_trigger(struct live_run *run,
                                                                   enum incident_cause cause,
                                                                   struct incident trigger,
                                                                   const char *format, ...)
{
    struct incidents *incidents = &run->rolling.incidents;
    trigger.cause = incident_cause_names[cause];
    trigger.uid.set &= run->header->whole_host;
    uint64_t kind = incident_kind(&trigger);
    const int64_t *capped_until = map_get(&incidents->capped_until, kind);
    if (!keep_rolls(&run->selection.keep) || run->phase > RUN_CLOSING ||
        (capped_until && clock_now() < *capped_until) ||
        (!incidents->last && incidents_find(incidents, kind)))
        return;

    char text[256], session[SESSION_NAME_MAX + 24];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    snprintf(session, sizeof(session), "%s@%jd", run->key.ref.name, (intmax_t)run->key.ref.run);
    trigger.unix_ns = trigger.time + clock_unix_offset();
    trigger.text = text;
    trigger.session = session;

    if (incidents->last)
        incidents_close(incidents);
    if (!incidents_have_open(incidents))
        incidents_open(incidents, trigger.time, run->selection.keep.age_ns);
    incidents_add(incidents,
                  (struct trigger){cause, kind, codec_clone(&incident_schema, &trigger)});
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
                                               .pid = series->record->pid,
                                               .uid = {series->process_info->known,
                                                       (int64_t)series->process_info->user}},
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

    struct incident trigger = {.time = member->record.left,
                               .pid = member->record.pid,
                               .exit_status = exit_status,
                               .uid = {true, (int64_t)run->key.uid}};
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
                      : file->error == OVER_DISK_LIMIT  ? "its owner is at or near `disk` or `runs`"
                                                        : strerror(-file->error);
    if (is_new && file->error)
        log_line(LOG_WARNING, "an incident of %s of %s is not kept, since %s: %s",
                 file->incident->session, run->owner->name, why, file->incident->text);
    else if (is_new)
        log_line(LOG_WARNING, "kept %s@%jd of %s: %s", file->key.ref.name,
                 (intmax_t)file->key.ref.run, run->owner->name, file->incident->text);
}

static void incidents_drop_capped(struct incidents *incidents, uint64_t kind)
{
    struct map *capped = &incidents->capped_until;
    int64_t *until = map_get(capped, kind) ?: map_add_new(capped, kind, sizeof(*until));
    if (until)
        *until = clock_now() + CAPPED_NS;

    const struct trigger *trigger = incidents_find(incidents, kind);
    if (!trigger)
        return;
    codec_free(trigger->incident);
    ARRAY_REMOVE(&incidents->triggers, (size_t)(trigger - incidents->triggers.items), 1);
    incidents_write_soon(incidents);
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
    if (capped)
        incidents_drop_capped(incidents, incident_kind(file->incident));
    else if (incidents->last)
        incidents_close(incidents);
    else if (file->error && incidents->number == RUN_LATEST)
        incidents->write_at = MIN(incidents->write_at, clock_now() + RETRY_NS);
}

static bool run_has_room_for_incident(const struct live_run *run, enum incident_cause cause)
{
    const struct config *config = run->run_table->config;
    bool of_hardware = cause == INCIDENT_LOST || cause == INCIDENT_FAULT;
    double share = run->header->whole_host && !of_hardware ? JOBS_SHARE : 1;
    return (double)run->owner->disk < share * (double)config->disk &&
           (double)run->owner->runs < share * (double)config->runs;
}

static void incidents_submit(struct live_run *run, int64_t now)
{
    struct incidents *incidents = &run->rolling.incidents;
    struct incident_file *file = &incidents->file;
    const struct trigger *gravest = incidents->triggers.items;
    codec_free(file->incident);
    *file = (struct incident_file){
        .job = {.done = incidents_on_written, .context = run},
        .source = run->key,
        .size = run->output.size,
        .from = incidents->from,
        .now = now,
        .margin_ns = run->selection.interval_ns,
        .keep_free = run->run_table->config->keep_free,
        .incident = codec_clone(&incident_schema, gravest->incident),
        .key = {run->key.uid, .ref.run = incidents->number},
    };
    memcpy(file->id, incidents->id, sizeof(file->id));
    snprintf(file->key.ref.name, sizeof(file->key.ref.name), "%.*s" INCIDENT_SUFFIX,
             (int)(SESSION_NAME_MAX - strlen(INCIDENT_SUFFIX)), run->key.ref.name);
    incidents->write_at = TIME_NEVER;
    incidents->frame = 0;
    if (!file->incident) {
        incidents_close(incidents);
    } else if (!run_has_room_for_incident(run, gravest->cause)) {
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
    incidents_close(incidents);
    map_free_all(&incidents->capped_until);
    codec_free(TAKE(incidents->file.incident));
}
