#include "daemon/sampler/channel.h"

#include <inttypes.h>
#include <math.h>

#include "daemon/sampler/schedule.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

/* A buffer has lost samples if its oldest is this many periods after the last one that we had. */
#define OVERRUN_PERIODS 3

static void channel_describe_process(struct metric_channel *channel, struct process_series *process,
                                     int64_t from, int64_t until)
{
    struct series_record record = *channel->described;
    record.pid = process->pid;
    record.process = process->name[0] ? process->name : NULL;
    record.from = from;
    record.until = until;
    outbox_describe(channel->outbox, &process->buffered, record);
}

void channel_end_processes(struct metric_channel *channel)
{
    for (size_t i = channel->processes.count; i-- > 0;) {
        struct process_series *process = &channel->processes.items[i];
        if (process->listed) {
            process->listed = false;
            continue;
        }
        channel_describe_process(channel, process, 0, clock_now());
        ARRAY_REMOVE(&channel->processes, i, 1);
    }
}

void channel_end(struct metric_channel *channel)
{
    channel_end_processes(channel);
    ARRAY_FREE(&channel->processes);
    if (!channel->described)
        return;
    channel->described->until = clock_now();
    outbox_describe(channel->outbox, &channel->buffered, *channel->described);
    codec_free(TAKE(channel->described));
}

static void series_describe_source(struct series_record *record, const struct feed *feed,
                                   enum metric metric, int64_t wanted_ns)
{
    const struct sensor *sensor = &feed->sensors[metric];
    record->source = feed->name;
    record->kind = sensor->accumulator ? SERIES_ACCUMULATOR : SERIES_LEVEL;
    record->wrap = sensor->wrap;
    record->rate_max = sensor->rate_max;
    record->interval_ns = schedule_shortest(&feed->source, wanted_ns);
    record->period_ns = feed->source.period_ns;
    record->window_ns = sensor->window_ns;
    record->lag_ns = sensor->lag_ns;
    record->smoothing = sensor->smoothing;
    record->characterised = sensor->characterised;
    record->buffered = feed->source.buffer_ns > 0;
}

static void channel_describe(struct metric_channel *channel, const struct series_record *record)
{
    if (codec_equal(&series_schema, channel->described, record))
        return;

    struct series_record *clone = codec_clone(&series_schema, record);
    if (!clone) {
        outbox_fail(channel->outbox, -ENOMEM);
        return;
    }

    /* A GPU's processes go on when only the pace of their source changes. */
    if (channel->described &&
        (catalogue[channel->metric].scope != SCOPE_PROCESS || record->reason ||
         !text_equal(channel->described->source, record->source)))
        channel_end_processes(channel);
    codec_free(channel->described);
    channel->described = clone;
    outbox_describe(channel->outbox, &channel->buffered, *record);
    ARRAY_FOREACH(process, &channel->processes)
        channel_describe_process(channel, process, 0, 0);
}

void channel_choose(struct metric_channel *channel, const feed_array *feeds, int64_t wanted_ns)
{
    enum metric metric = channel->metric;
    const struct feed *best = NULL;
    channel->server = NULL;
    ARRAY_FOREACH(feed, feeds) {
        if (!best && (feed->offered & METRIC_BIT(metric)))
            best = feed;
        if (!channel->server && feed_can_serve(feed, metric))
            channel->server = feed;
    }
    if (!best && !channel->expected && !channel->described)
        return;

    struct series_record record = {.gpu = channel->gpu,
                                   .metric = catalogue[metric].name,
                                   .unit = catalogue[metric].unit,
                                   .decimals = catalogue[metric].decimals,
                                   .kind = SERIES_LEVEL};
    if (best)
        series_describe_source(&record, channel->server ?: best, metric, wanted_ns);
    if (!best)
        record.reason = reason_get(&channel->lacking) ?: "this GPU does not report it";
    else if (!channel->server)
        record.reason = reason_get(&best->aside) ?: best->absences[metric].text;
    channel_describe(channel, &record);
}

static int channel_start_process(struct metric_channel *channel, const struct observation *first)
{
    struct process_series process = {.pid = first->pid};
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%" PRId64, first->pid);
    if (first->name)
        snprintf(process.name, sizeof(process.name), "%s", first->name);
    else if (sysfs_read_text(folder, "comm", process.name, sizeof(process.name)) < 0)
        process.name[0] = '\0';
    channel_describe_process(channel, &process, first->started, 0);

    /* So what a process did before it was found is not lost. */
    if (first->started && channel->server->sensors[channel->metric].accumulator)
        outbox_add(channel->outbox, process.buffered, (struct sample){first->started, 0});
    return ARRAY_PUSH(&channel->processes, process);
}

static void channel_add(struct metric_channel *channel, struct series_buffer *buffered,
                        const struct observation *observation)
{
    double stored = observation->value * samples_scale(catalogue[channel->metric].decimals);
    outbox_add(channel->outbox, buffered, (struct sample){observation->time, llround(stored)});
}

static void channel_record_processes(struct metric_channel *channel, const struct reading *reading)
{
    int64_t before = channel->last_time;
    ARRAY_FOREACH(observation, &reading->observations) {
        if (observation->metric != channel->metric)
            continue;
        size_t i = 0;
        while (i < channel->processes.count && channel->processes.items[i].pid != observation->pid)
            i++;
        if (i == channel->processes.count && channel_start_process(channel, observation) < 0) {
            outbox_fail(channel->outbox, -ENOMEM);
            return;
        }

        struct process_series *process = &channel->processes.items[i];
        process->listed = true;
        if (observation->name && strcmp(observation->name, process->name) != 0) {
            snprintf(process->name, sizeof(process->name), "%s", observation->name);
            channel_describe_process(channel, process, observation->started, 0);
        }
        if (!isnan(observation->value) && observation->time > before)
            channel_add(channel, process->buffered, observation);
        channel->last_time = MAX(channel->last_time, observation->time);
    }
    channel_end_processes(channel);
}

/* Tells of a gap from the last sample until `end`, if there has been a sample. */
static void channel_post_gap(struct metric_channel *channel, int64_t end, const char *reason)
{
    struct gap_record gap = {channel->last_time, end, channel->gpu, catalogue[channel->metric].name,
                             reason};
    if (channel->last_time)
        outbox_post(channel->outbox, &gap_schema, &gap);
}

void channel_lose_buffer(struct metric_channel *channel, const struct feed *feed)
{
    if (channel->server && channel->server != feed)
        channel_post_gap(channel, clock_now(),
                         "the driver's sample buffer failed, and another source took over");
}

static void channel_record_device(struct metric_channel *channel, const struct reading *reading,
                                  bool unbroken)
{
    /* A buffer gives the same sample again with a slightly different time, and after a step of the
     * wall clock may give some from the future. */
    const struct source *source = &reading->feed->source;
    int64_t tolerance = source->buffer_ns ? sampling_repeat_tolerance(source->period_ns) : 0;
    int64_t latest = source->buffer_ns ? clock_now() + source->period_ns : TIME_NEVER;
    bool check = unbroken && source->buffer_ns;

    ARRAY_FOREACH(observation, &reading->observations) {
        if (observation->metric != channel->metric || observation->time > latest)
            continue;
        if (check && observation->time - channel->last_time > OVERRUN_PERIODS * source->period_ns)
            channel_post_gap(channel, observation->time,
                             "the driver's sample buffer overran before it was read");
        check = false;
        if (observation->time > channel->last_time + tolerance) {
            channel_add(channel, channel->buffered, observation);
            channel->last_time = observation->time;
        }
    }
}

void channel_record(struct metric_channel *channel, const struct reading *reading, bool unbroken)
{
    if (!channel->described)
        return;
    if (metric_is_by_process(channel->metric))
        channel_record_processes(channel, reading);
    else
        channel_record_device(channel, reading, unbroken);
}
