#include "daemon/sampler/gpu.h"

#include "daemon/sampler/schedule.h"
#include "daemon/sampler/watchdog.h"
#include "proto/sampling.h"

/* How often a failed source is tried while a lesser one stands in for it. */
#define RETRY_NS (5 * NS_PER_S)

void gpu_init(struct sampled_gpu *gpu, const char *id, bool is_gpu, struct outbox *outbox)
{
    *gpu = (struct sampled_gpu){.id = id};
    METRIC_FOREACH(metric, METRICS_ALL)
        gpu->channels[metric] =
            (struct metric_channel){.outbox = outbox,
                                    .gpu = id,
                                    .metric = metric,
                                    .expected = is_gpu && !metric_is_of_host(metric)};
}

/* A partition shares its GPU's thread, its notes on the watchdog table, and its loss. */
static struct sampled_gpu *gpu_whole(struct sampled_gpu *gpu)
{
    return gpu->parent ?: gpu;
}

struct sampled_gpu *gpu_add_partition(struct sampled_gpu *gpu, const char *id, const char *name,
                                      void *device)
{
    struct gpu_record described = {
        .id = id, .name = name, .kind = DEVICE_PARTITION, .parent = gpu->id};
    CLEANUP(codec_freep) struct gpu_record *record = codec_clone(&gpu_schema, &described);
    AUTO_FREE struct sampled_gpu *partition = record ? malloc(sizeof(*partition)) : NULL;
    if (!partition || ARRAY_PUSH(&gpu->partitions, partition) < 0) {
        gpu_lost(gpu, REASON_NO_MEMORY);
        return NULL;
    }
    gpu_init(partition, record->id, false, gpu->channels[0].outbox);
    partition->parent = gpu;
    partition->record = TAKE(record);
    partition->device = device;
    return TAKE(partition);
}

static void partition_free(struct sampled_gpu *partition)
{
    METRIC_FOREACH(metric, METRICS_ALL)
        channel_end(&partition->channels[metric]);
    ARRAY_FREE(&partition->feeds);
    ARRAY_FREE(&partition->reading.observations);
    codec_free(partition->record);
    free(partition);
}

const char *gpu_id(const struct sampled_gpu *gpu)
{
    return gpu->id;
}

static void feed_set_source(struct feed *feed, const struct source *source)
{
    feed->source = *source;
    snprintf(feed->name, sizeof(feed->name), "%s", source->name);
    for (size_t i = 0; i < source->sensor_count; i++) {
        const struct sensor *sensor = &source->sensors[i];
        feed->offered |= METRIC_BIT(sensor->metric);
        feed->sensors[sensor->metric] = *sensor;
        feed->source.longest_ns = MIN(feed->source.longest_ns ?: TIME_NEVER,
                                      sampling_longest_interval(sensor->wrap, sensor->rate_max));
    }
    feed->source.name = NULL;
    feed->source.sensors = NULL;
}

void gpu_add_source(struct sampled_gpu *gpu, const struct source *source)
{
    if (ARRAY_PUSH(&gpu->feeds, (struct feed){.probe = true}) < 0) {
        gpu_lost(gpu, REASON_NO_MEMORY);
        return;
    }
    struct feed *feed = &gpu->feeds.items[gpu->feeds.count - 1];
    feed_set_source(feed, source);
    reason_set(&feed->aside, watchdog_aside_reason(gpu_whole(gpu)->id, feed->name));
}

void gpu_lacks(struct sampled_gpu *gpu, enum metric metric, const char *format, ...)
{
    REASON_FORMAT(&gpu->channels[metric].lacking, format);
}

void gpu_lost(struct sampled_gpu *gpu, const char *format, ...)
{
    REASON_FORMAT(&gpu_whole(gpu)->lost, format);
}

void gpu_clear(struct sampled_gpu *gpu)
{
    ARRAY_FOREACH(partition, &gpu->partitions)
        partition_free(*partition);
    gpu->partitions.count = gpu->feeds.count = 0;
    METRIC_FOREACH(metric, METRICS_ALL) {
        struct metric_channel *channel = &gpu->channels[metric];
        channel->server = NULL;
        channel_end_processes(channel);

        /* The daemon expects a series for each metric, even of a GPU that was never readable. */
        if (!channel->described && reason_get(&gpu->lost)) {
            channel->lacking = gpu->lost;
            channel_choose(channel, &gpu->feeds, gpu->wanted_ns[metric]);
        }
        reason_set(&channel->lacking, NULL);
    }
}

static metric_set gpu_wanted(const struct sampled_gpu *gpu)
{
    metric_set wanted = 0;
    METRIC_FOREACH(metric, METRICS_ALL)
        wanted |= gpu->wanted_ns[metric] ? METRIC_BIT(metric) : 0;
    return wanted;
}

/* Those of `metrics` that this feed offers and no better one can serve. */
static metric_set feed_assignment(const struct sampled_gpu *gpu, const struct feed *feed,
                                  metric_set metrics)
{
    metric_set assigned = reason_get(&feed->aside) ? 0 : metrics & feed->offered;
    ARRAY_FOREACH(better, &gpu->feeds)
        if (better < feed && !reason_get(&better->aside))
            assigned &= ~better->offered | better->absent;
    return assigned;
}

/* Assigns the wanted metrics to feeds, after any change to them or to a feed's health. */
static void gpu_plan(struct sampled_gpu *gpu)
{
    metric_set wanted = gpu_wanted(gpu);
    ARRAY_FOREACH(feed, &gpu->feeds) {
        feed->assigned = feed_assignment(gpu, feed, wanted);
        feed->recorded &= feed->assigned;
        feed->interval_ns = 0;
        METRIC_FOREACH(metric, feed->assigned) {
            const struct feed *server = gpu->channels[metric].server;
            int64_t interval = schedule_interval(&feed->source, gpu->wanted_ns[metric]);
            if (server && server != feed)
                interval = MAX(interval, RETRY_NS);
            feed->interval_ns = MIN(feed->interval_ns ?: TIME_NEVER, interval);
        }
    }
}

static int64_t feed_due(const struct feed *feed)
{
    if (feed->probe || (feed->assigned & ~feed->recorded))
        return 0;
    int64_t regular = feed->assigned ? schedule_next(feed->interval_ns, feed->read_at) : TIME_NEVER;
    return MIN(regular, feed->sync_due ?: TIME_NEVER);
}

/* Gives the metrics whose health has changed, or whose reason may have. */
static metric_set feed_take_health(struct feed *feed, const struct reading *reading)
{
    /* A by-process metric without values is present: no process uses the device. */
    metric_set present = reading->valued;
    METRIC_FOREACH(metric, reading->asked & ~reading->absent)
        present |= metric_is_by_process(metric) ? METRIC_BIT(metric) : 0;

    feed->worked |= present != 0;
    metric_set changed = reading->absent | (feed->absent & present);
    feed->absent = (feed->absent | reading->absent) & ~present;
    return changed;
}

/* Gives what feed_take_health does. */
static metric_set gpu_read(struct sampled_gpu *gpu, struct feed *feed, metric_set asked,
                           int64_t *shared)
{
    feed->read_at = clock_now();
    feed->probe = false;
    if (feed->sync_due <= feed->read_at)
        feed->sync_due = 0;

    reading_start(&gpu->reading, gpu, feed, asked);
    if (!asked)
        return 0;
    const struct sampled_gpu *whole = gpu_whole(gpu);
    watchdog_begin(whole->id, feed->name, feed->source.timeout_ns ?: CALL_TIMEOUT_NS);
    const char *obstacle = whole->obstacle ? whole->obstacle(whole->device) : NULL;
    if (obstacle)
        reading_failed(&gpu->reading, "%s", obstacle);
    else
        feed->source.read(&gpu->reading, gpu->device);
    watchdog_end();
    reading_stamp(&gpu->reading, feed->read_at, clock_now(), shared);
    return feed_take_health(feed, &gpu->reading);
}

static void gpu_sample(struct sampled_gpu *gpu, struct feed *feed, int64_t *shared)
{
    metric_set asked = feed->probe ? feed_assignment(gpu, feed, METRICS_ALL) : feed->assigned;
    metric_set unbroken = feed->recorded & ~feed->absent;
    metric_set changed = gpu_read(gpu, feed, asked, shared);
    if (reason_get(&gpu->lost))
        return;

    METRIC_FOREACH(metric, changed)
        channel_choose(&gpu->channels[metric], &gpu->feeds, gpu->wanted_ns[metric]);
    if (feed->source.buffer_ns)
        METRIC_FOREACH(metric, unbroken & feed->absent)
            channel_lose_buffer(&gpu->channels[metric], feed);
    if (changed)
        gpu_plan(gpu);
    feed->recorded = feed->assigned;
    METRIC_FOREACH(metric, feed->recorded)
        if (gpu->channels[metric].server == feed)
            channel_record(&gpu->channels[metric], &gpu->reading,
                           (unbroken & METRIC_BIT(metric)) != 0);
}

/* Says whether the last read has changed its source's description. */
static bool gpu_change_source(struct sampled_gpu *gpu, struct feed *feed)
{
    if (!gpu->reading.changed || reason_get(&gpu->lost))
        return false;
    feed_set_source(feed, gpu->reading.changed);
    METRIC_FOREACH(metric, feed->offered)
        channel_choose(&gpu->channels[metric], &gpu->feeds, gpu->wanted_ns[metric]);
    gpu_plan(gpu);
    return true;
}

int64_t gpu_read_due(struct sampled_gpu *gpu)
{
    int64_t now = clock_now(), shared = 0, next = TIME_NEVER;

    /* In order of preference, so that a fall-back is read in the pass in which a source fails. */
    ARRAY_FOREACH(feed, &gpu->feeds) {
        int64_t due = feed_due(feed);
        if (due > now || reason_get(&gpu->lost))
            continue;

        /* Samples get their deadline as a stamp if they can, since even steps compress best. */
        shared = MAX(shared, MAX(due, MIN(feed->sync_due, now)));
        do
            gpu_sample(gpu, feed, &shared);
        while (gpu_change_source(gpu, feed));
    }
    ARRAY_FOREACH(feed, &gpu->feeds)
        next = MIN(next, feed_due(feed));
    ARRAY_FOREACH(partition, &gpu->partitions) {
        int64_t due = reason_get(&gpu->lost) ? TIME_NEVER : gpu_read_due(*partition);
        next = MIN(next, due);
    }
    return next;
}

void gpu_probe(struct sampled_gpu *gpu)
{
    size_t aside = 0;
    ARRAY_FOREACH(feed, &gpu->feeds)
        aside += reason_get(&feed->aside) != NULL;
    if (aside > 0 && aside == gpu->feeds.count && !gpu->parent)
        gpu->lost = gpu->feeds.items[0].aside;

    int64_t shared = 0;
    ARRAY_FOREACH(feed, &gpu->feeds) {
        gpu_read(gpu, feed, feed_assignment(gpu, feed, METRICS_ALL), &shared);
        if (gpu->reading.changed)
            feed_set_source(feed, gpu->reading.changed);
        if (reason_get(&gpu->lost))
            return;
    }
    ARRAY_FOREACH(partition, &gpu->partitions)
        gpu_probe(*partition);
}

void gpu_reconsider(struct sampled_gpu *gpu)
{
    ARRAY_FOREACH(feed, &gpu->feeds) {
        const char *aside = watchdog_aside_reason(gpu_whole(gpu)->id, feed->name);
        feed->probe |= !aside && reason_get(&feed->aside);
        reason_set(&feed->aside, aside);
    }
    METRIC_FOREACH(metric, METRICS_ALL) {
        channel_choose(&gpu->channels[metric], &gpu->feeds, gpu->wanted_ns[metric]);
        if (!gpu->wanted_ns[metric])
            channel_end_processes(&gpu->channels[metric]);
    }
    gpu_plan(gpu);

    ARRAY_FOREACH(slot, &gpu->partitions) {
        struct sampled_gpu *partition = *slot;
        if (!partition->announced)
            outbox_post(gpu->channels[0].outbox, &gpu_schema, partition->record);
        partition->announced = true;
        memcpy(partition->wanted_ns, gpu->wanted_ns, sizeof(gpu->wanted_ns));
        gpu_reconsider(partition);
    }
}

void gpu_sync(struct sampled_gpu *gpu, int64_t time, bool settle)
{
    ARRAY_FOREACH(feed, &gpu->feeds) {
        METRIC_FOREACH(metric, feed->assigned) {
            int64_t wait = settle ? schedule_settling(&feed->source, &feed->sensors[metric]) : 0;
            feed->sync_due = MAX(feed->sync_due, time + wait);
        }
    }
    ARRAY_FOREACH(partition, &gpu->partitions)
        gpu_sync(*partition, time, settle);
}

bool gpu_is_synced(const struct sampled_gpu *gpu)
{
    ARRAY_FOREACH(feed, &gpu->feeds)
        if (feed->sync_due)
            return false;
    ARRAY_FOREACH(partition, &gpu->partitions)
        if (!gpu_is_synced(*partition))
            return false;
    return true;
}
