#include "ctl/commands/serve/snapshot.h"

#include <math.h>

#include "proto/base/text.h"

/* The daemon answers twice a second. */
#define SILENCE_MAX_NS (5 * NS_PER_S)

static struct snapshot_gpu *snapshot_find_gpu(struct snapshot *snapshot, const char *id)
{
    ARRAY_FOREACH(gpu, &snapshot->gpus)
        if (text_equal(gpu->record->id, id))
            return gpu;
    return NULL;
}

static int snapshot_put_gpu(struct snapshot *snapshot, const struct gpu_record *record,
                            int64_t index)
{
    CLEANUP(codec_freep) struct gpu_record *clone = codec_clone(&gpu_schema, record);
    struct snapshot_gpu *gpu = snapshot_find_gpu(snapshot, record->id);
    if (!clone || (!gpu && ARRAY_PUSH(&snapshot->gpus, (struct snapshot_gpu){0}) < 0))
        return -ENOMEM;

    gpu = gpu ? gpu : &snapshot->gpus.items[snapshot->gpus.count - 1];
    gpu->index = (struct maybe_int){true, index};

    /* A GPU that cannot be read may have lost its name, and new labels would mean new series. */
    if (gpu->record && record->reason) {
        struct gpu_record known = *gpu->record;
        known.reason = record->reason;
        codec_free(clone);
        if (!(clone = codec_clone(&gpu_schema, &known)))
            return -ENOMEM;
    }
    codec_free(gpu->record);
    gpu->record = TAKE(clone);
    return 0;
}

static int snapshot_gpu_add_readings(struct snapshot_gpu *gpu, enum metric metric, int64_t now)
{
    const struct gauge *gauge = gpu->gauges[metric];
    if (!gauge)
        return 0;
    ARRAY_FOREACH(reading, &gauge->fresh) {
        struct energy_total_sample sample = {reading->time, reading->value,
                                             gauge->series->interval_ns,
                                             .of_counter = metric == METRIC_ENERGY};
        if (energy_total_add(&gpu->energy_total, sample) < 0 ||
            (metric == METRIC_POWER && energy_total_believes(&gpu->energy_total, reading->value) &&
             peaks_add(&gpu->peaks, now, reading->value) < 0))
            return -ENOMEM;
    }
    return 0;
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
        if ((r = snapshot_gpu_add_readings(gpu, METRIC_POWER, reply->time)) < 0 ||
            (r = snapshot_gpu_add_readings(gpu, METRIC_ENERGY, reply->time)) < 0)
            return r;
        (void)energy_total_advance(&gpu->energy_total, reply->time);
    }
    return 0;
}

int snapshot_take(struct snapshot *snapshot, const struct reply *reply, const char *host)
{
    struct reply status = {
        .host = host, .backends = reply->backends, .runs = reply->runs, .totals = reply->totals};
    snapshot->connected = false;
    codec_free(snapshot->status);
    if (!(snapshot->status = codec_clone(&reply_schema, &status)))
        return -ENOMEM;

    ARRAY_FOREACH(gpu, &snapshot->gpus)
        gpu->index.set = false;
    ARRAY_FOREACH(record, &reply->gpus)
        if (record->id && snapshot_put_gpu(snapshot, record, record - reply->gpus.items) < 0)
            return -ENOMEM;
    ARRAY_FOREACH(event, &reply->events) {
        struct snapshot_gpu *gpu = snapshot_find_gpu(snapshot, event->gpu);
        if (gpu && text_equal(event->name, "xid"))
            gpu->xid = (struct maybe_int){true, event->code};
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
        ARRAY_FREE(&gpu->peaks);
    }
    ARRAY_FREE(&snapshot->gpus);
    gauges_deinit(&snapshot->gauges);
    codec_free(TAKE(snapshot->status));
}

bool snapshot_is_current(const struct snapshot *snapshot, int64_t now)
{
    return snapshot->connected && now - snapshot->gauges.time <= SILENCE_MAX_NS;
}

bool snapshot_may_name(const struct snapshot *snapshot, const struct run_status *run)
{
    return run->user && (!snapshot->user || text_equal(run->user, snapshot->user) ||
                         text_equal(run->user, snapshot->uid));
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
