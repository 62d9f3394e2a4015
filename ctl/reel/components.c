#include "ctl/reel/components.h"

#include <math.h>
#include <stdio.h>

#include "ctl/reel/directory.h"
#include "proto/base/text.h"

#define COMPONENTS_MAX 8192

/* A process has four series. The limit bounds their memory apart from the reel's budget, which a
 * job that starts processes for weeks must not use up. */
#define DEVICE_SERIES_MAX 131072

static struct component *components_add(struct run *run, const char *id)
{
    int number = id ? texts_find(&run->component_ids, id) : -ENOENT;
    if (number >= 0)
        return run->components.items[number];
    if (!id || run->components.count == COMPONENTS_MAX)
        return NULL;

    struct component *component = malloc(sizeof(*component));
    number = texts_add(&run->component_ids, id);
    *component = (struct component){
        .number = (size_t)number, .id = texts_get(&run->component_ids, number), .gpu = NO_GPU};
    ARRAY_PUSH(&run->components, component);
    return component;
}

/* A GPU that the reel has not listed is not added for the sake of its partition. */
static int run_find_gpu(const struct run *run, const char *id)
{
    ARRAY_FOREACH(gpu, &run->gpus)
        if (text_equal(gpu->id, id))
            return (int)(gpu - run->gpus.items);
    return NO_GPU;
}

bool components_describe(struct run *run, const struct gpu_record *record)
{
    struct component *component = components_add(run, record->id);
    if (!component || record->cpus < 0 || !(record->allowed_cpus >= 0) ||
        isinf(record->allowed_cpus))
        return false;
    if (text_equal(record->kind, DEVICE_HOST)) {
        run->cpus = record->cpus;
        run->allowed_cpus = record->allowed_cpus ?: run->allowed_cpus;
    }
    component->kind = texts_keep(&run->texts, record->kind);
    component->name = texts_keep(&run->texts, record->name);
    component->reason = texts_keep(&run->texts, record->reason);
    component->gpu = run_find_gpu(run, record->parent);
    component->chosen |= record->chosen;
    return true;
}

bool components_note_gap(struct run *run, const struct gap_record *record)
{
    struct component *component = components_add(run, record->gpu);
    if (component && run_reaches(run, record->start, record->end))
        component->gap = texts_keep(&run->texts, record->reason ?: "unknown");
    return component;
}

static struct channel *components_channel(struct run *run, const struct series_record *record)
{
    struct component *component = components_add(run, record->gpu);
    int metric = component ? directory_metric(run, record->metric) : -EBADMSG;
    if (metric < 0)
        return NULL;
    if (text_equal(record->metric, OUTSIDE_BUSY)) {
        component->kind = COMPONENT_OUTSIDE;
        component->gpu = run_find_gpu(run, record->gpu);
    }

    /* A series that begins after the pid's last one has ended is of another process. */
    bool of_host_process = record->pid && component_is_host(component);
    const struct channel *latest =
        of_host_process ? map_get(&run->host_channel_by_pid, (uint64_t)record->pid) : NULL;
    int reuses = latest ? latest->pid_reuses + (latest->until < record->from) : 0;

    char key[80];
    snprintf(key, sizeof(key), "%zu %d %lld %d", component->number, metric, (long long)record->pid,
             reuses);
    size_t number = (size_t)texts_add(&run->device_channel_keys, key);
    if (number < run->device_channels.count)
        return run->device_channels.items[number];

    AUTO_FREE char *name = text_format(
        "%s%s", text_equal(component->kind, DEVICE_PARTITION) ? "partition." : "", record->metric);
    struct channel *added = malloc(sizeof(*added));
    *added = (struct channel){.number = number,
                              .component = component,
                              .exported_metric = texts_keep(&run->texts, name),
                              .gpu = component->gpu,
                              .metric = metric,
                              .family = metric,
                              .known = catalogue_find(record->metric),
                              .pid = record->pid,
                              .pid_reuses = reuses,
                              .from = TIME_LIMIT};
    ARRAY_PUSH(&run->device_channels, added);
    if (of_host_process)
        map_put(&run->host_channel_by_pid, (uint64_t)record->pid, added);
    return added;
}

bool components_describe_series(struct run *run, const struct series_record *record)
{
    struct reel_series *series = map_get(&run->device_series_by_id, (uint64_t)record->id);
    if (!series_record_is_sane(record))
        return false;
    if (!series && run->device_series_by_id.count == DEVICE_SERIES_MAX) {
        if (!run->lacks_device_series)
            run_warn(run,
                     "the job had more than %d processes, and the CPU, memory and I/O of the "
                     "later ones are left out",
                     DEVICE_SERIES_MAX / 4);
        run->lacks_device_series = true;
        return true;
    }

    /* An id keeps its channel, so there are no more channels than ids. */
    struct channel *channel = series ? series->channel : components_channel(run, record);
    if (!channel)
        return false;
    series =
        series ?: map_add_new(&run->device_series_by_id, (uint64_t)record->id, sizeof(*series));
    directory_set_series(run, series, channel, record);
    channel->parent_pid = record->parent_pid;
    return true;
}

const char *channel_device_id(const struct run *run, const struct channel *channel)
{
    if (!channel->component)
        return run->gpus.items[channel->gpu].id;
    return channel_is_of_host(channel) ? NULL : channel->component->id;
}

const char *channel_metric_name(const struct run *run, const struct channel *channel)
{
    return channel->exported_metric ?: texts_get(&run->metrics, channel->metric);
}

void components_deinit(struct run *run)
{
    ARRAY_FOREACH(channel, &run->device_channels)
        free(*channel);
    ARRAY_FOREACH(component, &run->components)
        free(*component);
    ARRAY_FREE(&run->device_channels);
    ARRAY_FREE(&run->components);
    map_free_all(&run->device_series_by_id);
    map_deinit(&run->host_channel_by_pid);
    texts_deinit(&run->component_ids);
    texts_deinit(&run->device_channel_keys);
}
