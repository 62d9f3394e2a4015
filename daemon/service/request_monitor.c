/* Readings without a reel, for live views and metrics endpoints. The peer collects them from the
 * inventory at its own pace, so one that is slow costs no memory here. */
#include "daemon/service/counter_access.h"
#include "daemon/service/requests.h"
#include "proto/base/map.h"

#define USER_LABEL_BYTES_MAX ((size_t)512 << 10)
#define HOST_WAIT_NS (3 * NS_PER_S)

void monitor_free(struct monitor *monitor, struct run_table *run_table)
{
    if (!monitor)
        return;
    selection_deinit(&monitor->selection);
    ARRAY_FREE(&monitor->sent);
    samples_writer_deinit(&monitor->samples);
    free(monitor);
    run_table->wants_changed = true;
}

static int monitor_begin(struct call *call)
{
    struct run_table *run_table = call->run_table;
    if (!hardware_discover(run_table->hardware, call->began - DISCOVERY_AGE_MAX_NS))
        return -EINPROGRESS;

    const struct options *asked = &call->request.options;
    const char *refusal = options_touch_counters(asked) ? counter_access_refusal(call) : NULL;
    bool counts = options_touch_counters(asked) && !refusal;

    struct monitor *monitor = calloc(1, sizeof(*monitor));
    if (!monitor)
        return -ENOMEM;
    struct options options = {.metrics = asked->metrics,
                              .interval_ns = asked->interval_ns,
                              .counter_set = counts ? asked->counter_set : NULL,
                              .counter_interval_ns = counts ? COUNTER_INTERVAL_MAX_NS : 0};
    monitor->selection =
        (struct selection){.interval_ns = INTERVAL_DEFAULT_NS, .counters_yield = true};
    int r = selection_apply(&monitor->selection, &options, &call->why)
                ?: gpu_access_select(call, &monitor->selection, true, NULL);
    if (r < 0) {
        monitor_free(monitor, run_table);
        return r;
    }

    if (refusal)
        notes_add(&call->notes, "%s", refusal);
    monitor->answered_at = call->began;
    monitor->cpu = call->request.cpu;
    monitor->pods = call->request.pods;
    call->caller->monitor = monitor;
    call_sample(call);
    return 0;
}

static bool call_may_name(const struct call *call, const struct process_info *process)
{
    return call_is_from_admin(call) ||
           (process->known && process->user == call->caller->account->uid);
}

/* Hardware counters go only to those who were allowed to ask for them. */
static bool call_may_see(const struct call *call, const struct series *series)
{
    const struct selection *selection = &call->caller->monitor->selection;
    const struct process_info *process = series->process_info;
    if (series->gpu->record->kind)
        return !series->ended && call->caller->monitor->cpu && series_is_of_host(series) &&
               catalogue_list_selects(CPU_METRICS, series->record->metric);
    if (series->ended || !selection_has_gpu(selection, series->gpu->record->id))
        return false;
    if (series->record->counter_set)
        return selection->counter_set;
    return catalogue_list_selects(selection->metrics, series->record->metric) &&
           (!process || call_may_name(call, process) ||
            (call->caller->monitor->pods && call_sees_everyone(call)));
}

/* Of another user's process, an observer learns only the pod and the container in it. */
static void call_describe_process(const struct call *call, const struct series *series,
                                  struct series_record *record)
{
    const struct process_info *process = series->process_info;
    struct workload workload = series_workload(series);
    if (call_may_name(call, process)) {
        record->process = process->known ? process->name : record->process;
        record->workload = workload;
        return;
    }
    record->pid = -series->serial;
    record->process = NULL;
    record->workload = (struct workload){workload.namespace, workload.pod, workload.container,
                                         .pod_uid = workload.pod_uid};
}

/* Adds the samples that the peer has not had, and gives the time of the last. */
static int64_t monitor_add_samples(struct monitor *monitor, const struct series *series)
{
    const sample_array *history = &series->history;
    int64_t sent = 0;
    ARRAY_FOREACH(cursor, &monitor->sent)
        if (cursor->serial == series->serial)
            sent = cursor->time;

    size_t first = history->count;
    while (first > 0 && history->items[first - 1].time > sent &&
           monitor->samples.rows + history->count - first < RECORD_ROWS_MAX)
        first--;
    if (first == history->count)
        return sent;
    samples_writer_add(&monitor->samples, series->serial, history->items + first,
                       history->count - first);
    return history->items[history->count - 1].time;
}

static int call_describe_readings(struct call *call)
{
    const struct hardware *hardware = call->run_table->hardware;
    struct monitor *monitor = call->caller->monitor;
    size_t most = 0, count = 0;
    ARRAY_FOREACH(gpu, &hardware->inventory.devices)
        most += (*gpu)->series.count;
    struct series_record *metrics = call_allocate(call, most, sizeof(*metrics));
    struct monitor_cursor *sent = metrics ? calloc(most + 1, sizeof(*sent)) : NULL;
    if (!sent)
        return -ENOMEM;

    samples_writer_clear(&monitor->samples);
    ARRAY_FOREACH(gpu, &hardware->inventory.devices)
        ARRAY_FOREACH(slot, &(*gpu)->series) {
            const struct series *series = *slot;
            if (!call_may_see(call, series))
                continue;
            metrics[count] = hardware_describe_series(hardware, series);
            metrics[count].interval_ns = series_interval(series, &monitor->selection);
            if (series->record->counter_set)
                metrics[count].interval_ns = series->record->interval_ns;
            if (series->process_info)
                call_describe_process(call, series, &metrics[count]);
            sent[count++] =
                (struct monitor_cursor){series->serial, monitor_add_samples(monitor, series)};
        }

    ARRAY_FREE(&monitor->sent);
    monitor->sent.items = sent;
    monitor->sent.count = call->reply.metrics.count = count;
    call->reply.metrics.items = metrics;
    return samples_writer_finish(&monitor->samples, &call->reply.samples);
}

static int call_describe_events(struct call *call)
{
    const struct inventory *inventory = &call->run_table->hardware->inventory;
    const struct monitor *monitor = call->caller->monitor;
    struct event_record *events = call_allocate(call, inventory->notices.count, sizeof(*events));
    if (!events)
        return -ENOMEM;

    call->reply.events.items = events;
    ARRAY_FOREACH(notice, &inventory->notices)
        if (notice->event && notice->changed > monitor->answered_at &&
            selection_has_gpu(&monitor->selection, notice->gpu->record->id))
            events[call->reply.events.count++] = *notice->event;
    return 0;
}

/* Keeps one user's labels from swelling an observer's replies past their limit. `spent` has the
 * bytes so far, by uid. */
static int call_limit_labels(struct call *call, struct map *spent, const struct live_run *run,
                             struct run_status *status)
{
    if (status->locked)
        return 0;
    size_t *bytes = map_get(spent, run->key.uid) ?: call_allocate(call, 1, sizeof(*bytes));
    if (!bytes || map_put(spent, run->key.uid, bytes) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(label, &status->labels)
        *bytes += strlen(label->key) + strlen(label->value);
    if (*bytes > USER_LABEL_BYTES_MAX)
        status->labels.count = 0;
    return 0;
}

int call_describe_live_runs(struct call *call)
{
    struct run_status *runs = call_allocate(call, call->run_table->runs.count, sizeof(*runs));
    if (!runs)
        return -ENOMEM;

    CLEANUP(map_deinit) struct map spent = {0};
    call->reply.runs.items = runs;
    call->reply.all_users = call_sees_everyone(call);
    ARRAY_FOREACH(slot, &call->run_table->runs) {
        struct live_run *run = *slot;
        if (run->phase != RUN_LIVE ||
            (run->owner != call->caller->account && !call->reply.all_users))
            continue;

        struct run_status *status = &runs[call->reply.runs.count++];
        struct stored_run stored = {.key = run->key};
        int r = call_describe(call, &stored, run, status);
        if (r < 0 || (r = call_limit_labels(call, &spent, run, status)) < 0)
            return r;

        /* A range's name is part of the recording, so it goes only to those who may read that. */
        struct buffer name = {0};
        if (run->owner == call->caller->account || call_is_from_admin(call))
            members_name_innermost(&run->members, &name);
        status->range = call_keep_text(call, &name);
    }
    return 0;
}

int request_monitor(struct call *call)
{
    const struct run_table *run_table = call->run_table;
    int r = call->caller->monitor ? 0 : monitor_begin(call);
    if (r < 0)
        return r;

    struct monitor *monitor = call->caller->monitor;
    if (call->sync && monitor->cpu && !run_table->hardware->host.ready &&
        !alarm_due(call->alarm, call->began + HOST_WAIT_NS))
        return -EINPROGRESS;
    if (call->sync ? !call_is_synced(call)
                   : !hardware_batch_is_in(run_table->hardware, monitor->batch, call->alarm))
        return -EINPROGRESS;
    if (pod_lookup_is_awaited(&run_table->hardware->inventory, call->alarm))
        return -EINPROGRESS;
    if ((r = call_describe_gpus(call)) < 0 || (r = call_describe_readings(call)) < 0 ||
        (r = call_describe_events(call)) < 0 || (r = call_describe_live_runs(call)) < 0)
        return r;

    call->reply.time = monitor->answered_at = clock_now();
    monitor->batch = hardware_next_batch(run_table->hardware, monitor->answered_at);
    call->reply.totals.gaps = run_table->hardware->inventory.gaps_opened + run_table->losses;
    call->reply.totals.dropped_events = run_table->dropped_events;
    for (size_t i = 0; i < run_table->hardware->count; i++)
        call->reply.totals.sampler_restarts += run_table->hardware->supervisors[i].restarts +
                                               run_table->hardware->counters[i].restarts;
    return 0;
}
