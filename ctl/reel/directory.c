#include "ctl/reel/directory.h"

#include <math.h>
#include <stdio.h>

#include "ctl/reel/components.h"
#include "ctl/reel/series.h"
#include "ctl/reel/workload.h"
#include "proto/base/text.h"
#include "proto/catalogue.h"
#include "proto/samples.h"
#include "proto/sensor_profiles.h"

#define PROCESSES_MAX (1 << 20)
#define SHALLOW_MAX 1023
#define DEPTH_MAX 300000   /* deeper than the library nests */
#define CHANNEL_BYTES 5120 /* with the readings that a stream gathers for it */

static int directory_find_gpu(const struct run *run, const char *id)
{
    int number = texts_find(&run->gpu_ids, id);
    for (size_t i = 0; number < 0 && i < run->gpus.count; i++)
        if (run->gpus.items[i].renamed && text_equal(run->gpus.items[i].id, id))
            number = (int)i;
    return number;
}

void directory_rename_gpu(struct run *run, const char *former_id, const char *id)
{
    int number = former_id && id ? texts_find(&run->gpu_ids, former_id) : -ENOENT;
    if (number < 0 || run->gpus.items[number].renamed || directory_find_gpu(run, id) >= 0)
        return;
    run->gpus.items[number].id = texts_keep(&run->texts, id);
    run->gpus.items[number].renamed = true;
}

int directory_gpu(struct run *run, const char *id)
{
    int number = id ? directory_find_gpu(run, id) : -EBADMSG;
    if (number != -ENOENT)
        return number;
    if (run->gpus.count == RUN_GPUS_MAX)
        return -EBADMSG;

    number = texts_add(&run->gpu_ids, id);
    struct reel_gpu gpu = {.id = texts_get(&run->gpu_ids, number),
                           .shared_since = TIME_NEVER,
                           .unsure_since = TIME_NEVER};
    ARRAY_PUSH(&run->gpus, gpu);
    return number;
}

int directory_metric(struct run *run, const char *name)
{
    int number = name ? texts_find(&run->metrics, name) : -EBADMSG;
    if (number != -ENOENT)
        return number;
    return run->metrics.all.count < RUN_METRICS_MAX ? texts_add(&run->metrics, name) : -EBADMSG;
}

struct process *directory_process(struct run *run, int64_t id)
{
    struct process *process = map_get(&run->processes_by_id, (uint64_t)id);
    if (process || run->processes.count == PROCESSES_MAX)
        return process;

    process = map_add_new(&run->processes_by_id, (uint64_t)id, sizeof(*process));
    process->number = (uint32_t)run->processes.count;
    process->rank = NO_RANK;
    ARRAY_PUSH(&run->processes, process);
    return process;
}

/* A depth past SHALLOW_MAX needs more bits than the process and the thread leave. So the number of
 * the thread's stack level at SHALLOW_MAX, which is `shallow`, stands for those two. */
static uint64_t stack_level_key(const struct stack_level *wanted, const struct stack_level *shallow)
{
    uint64_t thread = (uint64_t)wanted->process->number << 43 | (uint64_t)wanted->thread << 11;
    if (shallow && wanted->depth > SHALLOW_MAX)
        thread = UINT64_C(1) << 63 | (uint64_t)shallow->number << 31;
    return thread | (uint64_t)wanted->depth << 1 | wanted->unfinished;
}

static const struct stack_level *directory_add_stack_level(struct run *run,
                                                           struct stack_level wanted,
                                                           const struct stack_level *shallow)
{
    struct stack_level *added =
        map_add_new(&run->stack_levels_by_key, stack_level_key(&wanted, shallow), sizeof(*added));
    *added = wanted;
    added->number = (uint32_t)run->stack_levels.count;
    added->place = wanted.place ?: added;
    ARRAY_PUSH(&run->stack_levels, added);
    return added;
}

/* Adds a stack level, and those that it lies in, from the outermost that is missing. */
static const struct stack_level *directory_add_stack_levels(struct run *run,
                                                            struct stack_level wanted,
                                                            const struct stack_level *shallow)
{
    const struct stack_level *found;
    struct stack_level level = {
        .process = wanted.process, .thread = wanted.thread, .depth = wanted.depth};
    while (!(found = map_get(&run->stack_levels_by_key, stack_level_key(&level, shallow))) &&
           level.depth > 1)
        level.depth--;

    for (level.depth += found != NULL; level.depth <= wanted.depth; level.depth++) {
        level.above = found;
        found = directory_add_stack_level(run, level, shallow);
    }
    if (!wanted.unfinished || !found)
        return found;
    wanted.place = found;
    wanted.above = found->above;
    return directory_add_stack_level(run, wanted, shallow);
}

const struct stack_level *directory_stack_level(struct run *run, const struct process *process,
                                                int64_t thread, int64_t depth, bool unfinished)
{
    if (thread < 0 || thread > UINT32_MAX || depth < 0)
        return NULL;
    struct stack_level wanted = {.process = process,
                                 .thread = thread,
                                 .depth = MIN(depth, DEPTH_MAX),
                                 .unfinished = unfinished};
    const struct stack_level *shallow =
        depth > SHALLOW_MAX ? directory_stack_level(run, process, thread, SHALLOW_MAX, false)
                            : NULL;
    return map_get(&run->stack_levels_by_key, stack_level_key(&wanted, shallow))
               ?: directory_add_stack_levels(run, wanted, shallow);
}

static struct channel *directory_channel(struct run *run, const struct series_record *record)
{
    int gpu = directory_gpu(run, record->gpu);
    int metric = gpu < 0 ? gpu : directory_metric(run, record->metric);
    int family =
        metric >= 0 && record->counter_set ? directory_metric(run, GAP_OF_COUNTERS) : metric;
    if (family < 0)
        return NULL;

    char key[64];
    snprintf(key, sizeof(key), "%d %d %lld", gpu, metric, (long long)record->pid);
    int number = texts_add(&run->channel_keys, key);
    if ((size_t)number == run->channels.count) {
        struct channel *added = malloc(sizeof(*added));
        ARRAY_PUSH(&run->channels, added);
        *added = (struct channel){.number = (size_t)number,
                                  .gpu = gpu,
                                  .metric = metric,
                                  .family = family,
                                  .known = catalogue_find(record->metric),
                                  .pid = record->pid,
                                  .from = TIME_LIMIT};
    }
    return run->channels.items[number];
}

static bool span_is_sane(int64_t ns)
{
    return ns >= 0 && ns <= SPACING_MAX_NS;
}

bool series_record_is_sane(const struct series_record *record)
{
    return span_is_sane(record->interval_ns) && span_is_sane(record->period_ns) &&
           span_is_sane(record->window_ns) && span_is_sane(record->lag_ns) &&
           time_is_sane(record->from) && time_is_sane(record->until) && record->smoothing >= 0 &&
           record->smoothing < 1 && isfinite(record->wrap) && isfinite(record->rate_max) &&
           record->decimals > -INT32_MAX;
}

static void series_derive(struct reel_series *series)
{
    const struct series_record *record = &series->record;
    series->accumulates = text_equal(record->kind, SERIES_ACCUMULATOR);
    series->scale = samples_scale(record->decimals);
    series->delay = record->lag_ns + (series->accumulates ? 0 : record->window_ns / 2);
    series->spacing = series_spacing(record);
    series->timeout = series_timeout(record);
}

/* Points the texts of `kept` to the run's copies. Most are those of `old`, the description
 * before. */
static void series_keep_texts(struct run *run, struct series_record *kept,
                              struct series_record *old)
{
    const char **texts[][2] = {
        {&kept->gpu, &old->gpu},       {&kept->metric, &old->metric},
        {&kept->unit, &old->unit},     {&kept->process, &old->process},
        {&kept->source, &old->source}, {&kept->reason, &old->reason},
        {&kept->kind, &old->kind},     {&kept->counter_set, &old->counter_set}};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const char *text = *texts[i][0], *before = *texts[i][1];
        *texts[i][0] = text_equal(text, before) ? before : texts_keep(&run->texts, text);
    }
}

/* The reel's own calibration comes first. Without one, KNOWN_PROFILES applies only to a sensor that
 * the sampler had no profile for. */
static void series_apply_profile(struct series_record *record, const struct run *run,
                                 const struct reel_gpu *gpu)
{
    const struct sensor_profile *profile =
        profiles_find(run->header->profiles, gpu->name, gpu->driver, record);
    if (!profile && !record->characterised)
        profile = profiles_find(KNOWN_PROFILES, gpu->name, gpu->driver, record);
    if (!profile)
        return;
    record->period_ns = MAX(record->period_ns, profile->period_ns);
    record->window_ns = profile->window_ns;
    record->lag_ns = profile->lag_ns;
    record->smoothing = profile->smoothing;
    record->characterised = true;
}

void directory_set_series(struct run *run, struct reel_series *series, struct channel *channel,
                          const struct series_record *record)
{
    struct series_record kept = *record;
    series_keep_texts(run, &kept, &series->record);
    kept.workload = workload_keep(&record->workload, &run->texts);
    if (!channel->component && channel_gives_energy(channel))
        series_apply_profile(&kept, run, &run->gpus.items[channel->gpu]);
    *series = (struct reel_series){.channel = channel, .record = kept};
    series_derive(series);

    channel->process = kept.process ?: channel->process;
    channel->workload = kept.process ? kept.workload : channel->workload;
    channel->unit = kept.unit ?: channel->known >= 0 ? catalogue[channel->known].unit : "";
    channel->reason = kept.reason;
    channel->from = MIN(channel->from, kept.from);
    channel->until = kept.until ?: TIME_LIMIT;
}

int directory_describe_series(struct run *run, const struct series_record *record)
{
    if (!series_record_is_sane(record))
        return -EBADMSG;

    uint64_t id = (uint64_t)record->id;
    struct reel_series *series = map_get(&run->series_by_id, id);
    bool same = series && text_equal(record->gpu, series->record.gpu) &&
                text_equal(record->metric, series->record.metric) &&
                record->pid == series->record.pid;
    struct channel *channel = same ? series->channel : directory_channel(run, record);
    if (!channel)
        return -EBADMSG;
    series = series ?: map_add_new(&run->series_by_id, id, sizeof(*series));

    /* Equal texts are equal pointers. Padding that differs would cost only time. */
    char old_series[sizeof(*series)], old_channel[sizeof(*channel)];
    memcpy(old_series, series, sizeof(old_series));
    memcpy(old_channel, channel, sizeof(old_channel));
    directory_set_series(run, series, channel, record);
    run->series_changes += memcmp(old_series, (char *)series, sizeof(old_series)) != 0 ||
                           memcmp(old_channel, (char *)channel, sizeof(old_channel)) != 0;
    return 0;
}

size_t directory_bytes(const struct run *run)
{
    size_t items = run->processes.count + run->stack_levels.count + run->aliases.count;
    return DIRECTORY_ITEM_BYTES * (items + 3 * run->series_by_id.count) +
           CHANNEL_BYTES * run->channels.count + run->texts.bytes + run->names.bytes +
           run->metrics.bytes + run->gpu_ids.bytes +
           run->unlisted_places * sizeof(struct unlisted_alias);
}

bool run_is_full(const struct run *run, struct budget *budget)
{
    const struct traced_work *work = &run->work;
    size_t notes = run->marks.count + run->warnings.count + run->events.count + run->gaps.count +
                   run->changes.count + run->clocks.count + run->traces.count + run->refusals.count;
    size_t bytes =
        directory_bytes(run) + notes * sizeof(struct gap) +
        (run->ranges.count + run->open_ranges) * sizeof(struct range) +
        run->weights.count * sizeof(struct weight) + work->kernels.count * sizeof(struct kernel) +
        work->spans.count * sizeof(struct gpu_span) + work->calls.count * sizeof(struct api_call) +
        run->stacks.samples.count * sizeof(struct stack_sample) +
        run->stacks.frames.count * DIRECTORY_ITEM_BYTES +
        (work->device_numbers.count + work->scopes.count) * DIRECTORY_ITEM_BYTES;
    return !budget_spend(budget, STEPS_PER_ROW) || !budget_hold(budget, bytes);
}

void directory_deinit(struct run *run)
{
    components_deinit(run);
    ARRAY_FOREACH(channel, &run->channels)
        free(*channel);
    ARRAY_FOREACH(process, &run->processes) {
        ARRAY_FREE(&(*process)->open);
        ARRAY_FREE(&(*process)->unlisted);
    }
    map_free_all(&run->series_by_id);
    map_free_all(&run->processes_by_id);
    map_free_all(&run->aliases_by_key);
    map_free_all(&run->stack_levels_by_key);
    ARRAY_FREE(&run->gpus);
    ARRAY_FREE(&run->channels);
    ARRAY_FREE(&run->processes);
    ARRAY_FREE(&run->stack_levels);
    ARRAY_FREE(&run->aliases);
    texts_deinit(&run->gpu_ids);
    texts_deinit(&run->channel_keys);
    texts_deinit(&run->metrics);
    texts_deinit(&run->names);
    texts_deinit(&run->texts);
}
