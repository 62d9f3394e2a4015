#include "ctl/commands/serve/snapshot.h"

#include <math.h>

#include "proto/base/text.h"

/* A peak is shown this much longer, for a scrape that is late. */
#define PEAK_SLACK_NS NS_PER_S

static struct snapshot_gpu *snapshot_find_gpu(struct snapshot *snapshot, const char *id)
{
    ARRAY_FOREACH(gpu, &snapshot->gpus)
        if (text_equal(gpu->record->id, id))
            return gpu;
    return NULL;
}

static void snapshot_put_gpu(struct snapshot *snapshot, const struct gpu_record *record,
                             int64_t index)
{
    struct snapshot_gpu *gpu = snapshot_find_gpu(snapshot, record->id);
    if (!gpu) {
        ARRAY_PUSH(&snapshot->gpus, (struct snapshot_gpu){0});
        gpu = &snapshot->gpus.items[snapshot->gpus.count - 1];
    }

    /* A GPU that cannot be read may have lost its name, and new labels would mean new series. */
    CLEANUP(codec_freep) struct gpu_record *old = gpu->record;
    struct gpu_record described = old && record->reason ? *old : *record;
    described.reason = record->reason;
    gpu->record = codec_clone(&gpu_schema, &described);
    gpu->index = (struct maybe_int){true, index};
}

static void snapshot_gpu_add_peak(struct snapshot_gpu *gpu, int64_t now, double watts)
{
    __auto_type peaks = &gpu->peaks;
    while (peaks->count > 0 && peaks->items[peaks->count - 1].watts <= watts)
        peaks->count--;
    while (peaks->count > 0 &&
           peaks->items[0].arrived < now - PEAKS_INTERVAL_MAX_NS - PEAK_SLACK_NS)
        ARRAY_REMOVE(peaks, 0, 1);
    if (peaks->count == 0 || peaks->items[peaks->count - 1].arrived != now)
        ARRAY_PUSH(peaks, (struct peak){now, watts});
}

static void snapshot_gpu_add_readings(struct snapshot_gpu *gpu, enum metric metric, int64_t now)
{
    const struct gauge *gauge = gpu->gauges[metric];
    if (!gauge)
        return;
    ARRAY_FOREACH(reading, &gauge->fresh) {
        struct energy_total_sample sample = {reading->time, reading->value,
                                             gauge->series->interval_ns,
                                             .of_counter = metric == METRIC_ENERGY};
        energy_total_add(&gpu->energy_total, sample);
        if (metric == METRIC_POWER && energy_total_believes(&gpu->energy_total, reading->value))
            snapshot_gpu_add_peak(gpu, now, reading->value);
    }
}

static int snapshot_take_readings(struct snapshot *snapshot, const struct reply *reply)
{
    ARRAY_FOREACH(gpu, &snapshot->gpus)
        memset(gpu->gauges, 0, sizeof(gpu->gauges));
    int r = gauges_take(&snapshot->gauges, reply);
    if (r < 0)
        return r;

    ARRAY_FOREACH(gauge, &snapshot->gauges.all) {
        struct snapshot_gpu *gpu = snapshot_find_gpu(snapshot, gauge->series->gpu);
        int metric = catalogue_find(gauge->series->metric);
        if (gpu && metric >= 0 && catalogue[metric].scope != SCOPE_PROCESS)
            gpu->gauges[metric] = gauge;
    }
    ARRAY_FOREACH(gpu, &snapshot->gpus) {
        gpu->energy_total.limit_watts =
            fmax(gpu->energy_total.limit_watts,
                 gauge_value(gpu->gauges[METRIC_POWER_LIMIT], reply->time));
        snapshot_gpu_add_readings(gpu, METRIC_POWER, reply->time);
        snapshot_gpu_add_readings(gpu, METRIC_ENERGY, reply->time);
        energy_total_advance(&gpu->energy_total, reply->time);
        if (snapshot_names_pods(snapshot)) {
            pod_use_take(&gpu->pod_use, &snapshot->gauges, gpu->record->id);
            pod_use_divide(&gpu->pod_use, &gpu->energy_total);
        }
    }
    return 0;
}

static void snapshot_gpu_add_event(struct snapshot_gpu *gpu, const struct event_record *event)
{
    if (text_equal(event->name, EVENT_XID))
        gpu->xid = (struct maybe_int){true, event->code};
    ARRAY_FOREACH(known, &gpu->events) {
        if (known->code == event->code && text_equal(known->name, event->name)) {
            known->count++;
            return;
        }
    }
    ARRAY_PUSH(&gpu->events, (struct event_count){strdup(event->name), event->code, 1});
}

int snapshot_take(struct snapshot *snapshot, const struct reply *reply, const char *host)
{
    struct reply status = {.host = host,
                           .backends = reply->backends,
                           .runs = reply->runs,
                           .totals = reply->totals,
                           .all_users = reply->all_users};
    codec_free(snapshot->status);
    snapshot->status = codec_clone(&reply_schema, &status);

    ARRAY_FOREACH(gpu, &snapshot->gpus)
        gpu->index.set = false;
    ARRAY_FOREACH(record, &reply->gpus)
        if (record->id)
            snapshot_put_gpu(snapshot, record, record - reply->gpus.items);
    ARRAY_FOREACH(event, &reply->events) {
        struct snapshot_gpu *gpu = snapshot_find_gpu(snapshot, event->gpu);
        if (gpu && event->name)
            snapshot_gpu_add_event(gpu, event);
    }

    int r = snapshot_take_readings(snapshot, reply);
    snapshot->connected = r == 0;
    return r;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    ARRAY_FOREACH(gpu, &snapshot->gpus) {
        codec_free(gpu->record);
        energy_total_deinit(&gpu->energy_total);
        pod_use_deinit(&gpu->pod_use);
        ARRAY_FREE(&gpu->peaks);
        ARRAY_FOREACH(event, &gpu->events)
            free(event->name);
        ARRAY_FREE(&gpu->events);
    }
    ARRAY_FREE(&snapshot->gpus);
    gauges_deinit(&snapshot->gauges);
    codec_free(TAKE(snapshot->status));
}

bool snapshot_names_pods(const struct snapshot *snapshot)
{
    return !snapshot->user && snapshot->status->all_users;
}

bool snapshot_gpu_is_up(const struct snapshot_gpu *gpu)
{
    return gpu->index.set && !gpu->record->reason;
}

double snapshot_gpu_value(struct snapshot_gpu *gpu, enum metric metric, int64_t now)
{
    if (!snapshot_gpu_is_up(gpu))
        return NAN;
    double value = gauge_value(gpu->gauges[metric], now);
    if (metric == METRIC_POWER && !energy_total_believes(&gpu->energy_total, value))
        return NAN;
    if (metric != METRIC_ENERGY)
        return value;
    bool counting = !isnan(value) || !isnan(snapshot_gpu_value(gpu, METRIC_POWER, now));
    return counting ? energy_total_advance(&gpu->energy_total, now) : NAN;
}

double snapshot_gpu_peak(const struct snapshot_gpu *gpu, int64_t now, int64_t interval_ns)
{
    ARRAY_FOREACH(peak, &gpu->peaks)
        if (peak->arrived >= now - interval_ns - PEAK_SLACK_NS)
            return peak->watts;
    return NAN;
}
