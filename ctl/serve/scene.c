#include "ctl/serve/scene.h"

#include <math.h>

#include "proto/base/text.h"

/* The daemon answers twice a second. */
#define SILENCE_MAX_NS (5 * NS_PER_S)

static struct scene_gpu *scene_find_gpu(struct scene *scene, const char *id)
{
    ARRAY_FOREACH(gpu, &scene->gpus)
        if (text_equal(gpu->record->id, id))
            return gpu;
    return NULL;
}

static int scene_put_gpu(struct scene *scene, const struct gpu_record *record, int64_t index)
{
    CLEANUP(codec_freep) struct gpu_record *clone = codec_clone(&gpu_schema, record);
    struct scene_gpu *gpu = scene_find_gpu(scene, record->id);
    if (!clone || (!gpu && ARRAY_PUSH(&scene->gpus, (struct scene_gpu){0}) < 0))
        return -ENOMEM;

    gpu = gpu ? gpu : &scene->gpus.items[scene->gpus.count - 1];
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

static int scene_gpu_add_readings(struct scene_gpu *gpu, enum metric metric, int64_t now)
{
    const struct gauge *gauge = gpu->gauges[metric];
    if (!gauge)
        return 0;
    ARRAY_FOREACH(reading, &gauge->fresh) {
        struct odometer_sample sample = {reading->time, reading->value, gauge->series->interval_ns,
                                         .of_counter = metric == METRIC_ENERGY};
        if (odometer_add(&gpu->odometer, sample) < 0 ||
            (metric == METRIC_POWER && odometer_believes(&gpu->odometer, reading->value) &&
             peaks_add(&gpu->peaks, now, reading->value) < 0))
            return -ENOMEM;
    }
    return 0;
}

static int scene_take_readings(struct scene *scene, const struct reply *reply)
{
    ARRAY_FOREACH(gpu, &scene->gpus)
        memset(gpu->gauges, 0, sizeof(gpu->gauges));
    int r = gauges_take(&scene->gauges, reply);
    if (r < 0)
        return r;

    ARRAY_FOREACH(gauge, &scene->gauges.all) {
        struct scene_gpu *gpu = scene_find_gpu(scene, gauge->series->gpu);
        int metric = catalogue_find(gauge->series->metric);
        if (gpu && metric >= 0 && catalogue[metric].scope != SCOPE_PROCESS)
            gpu->gauges[metric] = gauge;
    }
    ARRAY_FOREACH(gpu, &scene->gpus) {
        gpu->odometer.limit_watts = fmax(gpu->odometer.limit_watts,
                                         gauge_value(gpu->gauges[METRIC_POWER_LIMIT], reply->time));
        if ((r = scene_gpu_add_readings(gpu, METRIC_POWER, reply->time)) < 0 ||
            (r = scene_gpu_add_readings(gpu, METRIC_ENERGY, reply->time)) < 0)
            return r;
        (void)odometer_advance(&gpu->odometer, reply->time);
    }
    return 0;
}

int scene_take(struct scene *scene, const struct reply *reply, const char *host)
{
    struct reply status = {
        .host = host, .backends = reply->backends, .runs = reply->runs, .totals = reply->totals};
    scene->connected = false;
    codec_free(scene->status);
    if (!(scene->status = codec_clone(&reply_schema, &status)))
        return -ENOMEM;

    ARRAY_FOREACH(gpu, &scene->gpus)
        gpu->index.set = false;
    ARRAY_FOREACH(record, &reply->gpus)
        if (record->id && scene_put_gpu(scene, record, record - reply->gpus.items) < 0)
            return -ENOMEM;
    ARRAY_FOREACH(event, &reply->events) {
        struct scene_gpu *gpu = scene_find_gpu(scene, event->gpu);
        if (gpu && text_equal(event->name, "xid"))
            gpu->xid = (struct maybe_int){true, event->code};
    }

    int r = scene_take_readings(scene, reply);
    scene->connected = r == 0;
    return r;
}

void scene_deinit(struct scene *scene)
{
    ARRAY_FOREACH(gpu, &scene->gpus) {
        codec_free(gpu->record);
        odometer_deinit(&gpu->odometer);
        ARRAY_FREE(&gpu->peaks);
    }
    ARRAY_FREE(&scene->gpus);
    gauges_deinit(&scene->gauges);
    codec_free(TAKE(scene->status));
}

bool scene_is_current(const struct scene *scene, int64_t now)
{
    return scene->connected && now - scene->gauges.time <= SILENCE_MAX_NS;
}

bool scene_may_name(const struct scene *scene, const struct run_status *run)
{
    return run->user && (!scene->user || text_equal(run->user, scene->user) ||
                         text_equal(run->user, scene->uid));
}

bool scene_gpu_is_up(const struct scene_gpu *gpu)
{
    return gpu->index.set && !gpu->record->reason;
}

double scene_gpu_value(struct scene_gpu *gpu, enum metric metric, int64_t now)
{
    if (!scene_gpu_is_up(gpu))
        return NAN;
    double value = gauge_value(gpu->gauges[metric], now);
    if (metric == METRIC_POWER && !odometer_believes(&gpu->odometer, value))
        return NAN;
    if (metric != METRIC_ENERGY)
        return value;
    bool counting = !isnan(value) || !isnan(scene_gpu_value(gpu, METRIC_POWER, now));
    return counting ? odometer_advance(&gpu->odometer, now) : NAN;
}
