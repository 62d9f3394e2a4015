#include "ctl/figures/host_use.h"

/* How far above a rank its launcher may be, with wrapper scripts between them. */
#define LAUNCHER_DEPTH_MAX 8

void host_use_take_readings(struct host_use *use, const struct run *run,
                            const struct readings *readings)
{
    static const edge_array no_edges;
    size_t number = readings->series->channel->number;
    if (!use->shares) {
        use->shares = calloc(1, sizeof(*use->shares));
        shares_init(use->shares, run, &no_edges);
    }
    cpu_readings_take(&use->cpu, readings);
    ARRAY_EXTEND(&use->tallies, number + 1);
    shares_update(use->shares, readings);
    shares_apply(use->shares, readings, &use->tallies.items[number], NULL, 0);
}

static size_t report_place_component(struct report *report, const struct run *run,
                                     const struct component *component)
{
    CLEANUP(buffer_deinit) struct buffer key = {0};
    const char *host = run->header->host;
    buffer_printf(&key, "%zu %s%s", strlen(host), host, component->id);
    size_t place = (size_t)texts_add(&report->builder.component_keys, buffer_text(&key));
    ARRAY_EXTEND(&report->components, place + 1);

    struct texts *texts = &report->texts;
    struct report_component *figures = &report->components.items[place];
    figures->id = texts_keep(texts, component->id);
    figures->host = texts_keep(texts, host);
    figures->kind = texts_keep(texts, component->kind);
    figures->name = texts_keep(texts, component->name);
    figures->note = texts_keep(texts, component->reason ?: component->gap) ?: figures->note;
    if (component->gpu != NO_GPU)
        figures->gpu = texts_keep(texts, run->gpus.items[component->gpu].id);
    if (component_is_host(component)) {
        figures->cpus = MAX(figures->cpus, run->cpus);
        figures->allowed_cpus = MAX(figures->allowed_cpus, run->allowed_cpus);
    }
    return place;
}

/* One run's processes by pid: those that joined, and their places in the report. */
struct process_index {
    struct map joined, places;
};

static void process_index_deinit(struct process_index *index)
{
    map_deinit(&index->joined);
    map_free_all(&index->places);
}

/* A process that did not join, such as a loader's worker, has the rank of its parent. */
static struct report_host_process *report_place_process(struct report *report,
                                                        struct process_index *index, int64_t pid,
                                                        int pid_reuses, int64_t parent_pid)
{
    uint64_t key = (uint64_t)pid + ((uint64_t)pid_reuses << 32);
    size_t place = map_number(&index->places, key, report->processes.count);
    if (place == report->processes.count) {
        const struct process *joined =
            map_get(&index->joined, (uint64_t)pid) ?: map_get(&index->joined, (uint64_t)parent_pid);
        ARRAY_PUSH(&report->processes,
                   (struct report_host_process){.run = report_latest(report),
                                                .pid = pid,
                                                .parent_pid = parent_pid,
                                                .rank = joined ? joined->rank : NO_RANK,
                                                .world_size = joined ? joined->world_size : 0});
    }
    return &report->processes.items[place];
}

static void report_add_device_channel(struct report *report, const struct run *run,
                                      struct process_index *index, const struct channel *channel,
                                      const struct tally *tally)
{
    bool lists_processes = channel->known >= 0 && metric_is_by_process(channel->known);
    const char *reason = channel->reason ?: "no sample in recording time";
    if (channel->pid ? tally_is_empty(tally) || !channel_is_of_host(channel)
                     : lists_processes && !channel->reason)
        return;

    report_metrics *metrics;
    if (channel->pid) {
        struct report_host_process *process = report_place_process(
            report, index, channel->pid, channel->pid_reuses, channel->parent_pid);
        if (!process->name || channel->known == METRIC_PROCESS_CPU)
            process->name = texts_keep(&report->texts, channel->process);
        metrics = &process->metrics;
    } else {
        size_t place = report_place_component(report, run, channel->component);
        metrics = &report->components.items[place].metrics;
    }
    int metric =
        report_place_metric(report, texts_get(&run->metrics, channel->metric), channel->unit);
    report_add_metric(report, metrics, metric, tally, reason);
}

/* A launcher that another started, such as torchrun under srun, has a number among the hosts. That
 * is no rank of the job, whose processes below it tell of a larger world. */
static void report_unrank_launchers(struct report *report, const struct process_index *index,
                                    size_t first)
{
    for (size_t i = first; i < report->processes.count; i++) {
        int64_t world_size = report->processes.items[i].world_size;
        int64_t pid = report->processes.items[i].parent_pid;
        const size_t *place;
        for (int depth = 0;
             depth < LAUNCHER_DEPTH_MAX && (place = map_get(&index->places, (uint64_t)pid));
             depth++) {
            struct report_host_process *above = &report->processes.items[*place];
            if (above->world_size > 0 && above->world_size < world_size) {
                above->rank = NO_RANK;
                above->world_size = 0;
            }
            pid = above->parent_pid;
        }
    }
}

void host_use_add(const struct host_use *use, const struct run *run, struct report *report)
{
    CLEANUP(process_index_deinit) struct process_index index = {0};
    size_t first = report->processes.count;
    ARRAY_FOREACH(component, &run->components)
        report_place_component(report, run, *component);
    ARRAY_FOREACH(process, &run->processes)
        if ((*process)->pid)
            map_put(&index.joined, (uint64_t)(*process)->pid, *process);
    ARRAY_FOREACH(channel, &run->device_channels) {
        size_t number = (*channel)->number;
        struct tally tally =
            number < use->tallies.count ? use->tallies.items[number] : (struct tally){0};
        report_add_device_channel(report, run, &index, *channel, &tally);
    }

    /* A rank is listed even if it ended before it was sampled. `gpureel run` only stands for one.
     */
    ARRAY_FOREACH(slot, &run->processes) {
        const struct process *joined = *slot;
        if (joined->rank == NO_RANK || joined->is_command)
            continue;
        struct report_host_process *process =
            report_place_process(report, &index, joined->pid, 0, 0);
        process->name = process->name ?: texts_keep(&report->texts, joined->name);
    }
    report_unrank_launchers(report, &index, first);
}

void host_use_deinit(struct host_use *use)
{
    if (use->shares)
        shares_deinit(use->shares);
    free(use->shares);
    ARRAY_FREE(&use->tallies);
    ARRAY_FREE(&use->cpu.intervals);
}

static int process_compare_cpu(const void *left, const void *right)
{
    const struct report_host_process *a = left, *b = right;
    return ORDER(b->cpu_s, a->cpu_s) ?: ORDER(a->run, b->run) ?: ORDER(a->pid, b->pid);
}

void host_use_finish(struct report *report)
{
    ARRAY_FOREACH(process, &report->processes)
        process->cpu_s = report_tally(report, &process->metrics, "process.cpu")->integral;
    ARRAY_SORT(&report->processes, process_compare_cpu);
}

void host_use_free(struct report *report)
{
    ARRAY_FOREACH(component, &report->components)
        report_metrics_free(&component->metrics);
    ARRAY_FOREACH(process, &report->processes)
        report_metrics_free(&process->metrics);
    ARRAY_FREE(&report->components);
    ARRAY_FREE(&report->processes);
    texts_deinit(&report->builder.component_keys);
}
