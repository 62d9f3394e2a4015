#include <inttypes.h>

#include "ctl/figures/aggregation.h"
#include "ctl/figures/report_parts.h"
#include "proto/base/text.h"
#include "proto/catalogue.h"

/* One run on its way into the report. */
struct addition {
    struct report *report;
    struct run *run;
    struct aggregation aggregation;
    struct overlap_split split;
    size_t name_count; /* of `ranges`; streaming may add names of counts */
    edge_array edges;
    int *ranges, *metrics, *gpus; /* the report's number for each of the run's */
    bool *sees_processes;         /* by GPU */
    struct map processes;         /* from a GPU and a pid to one of `process_places` */
    size_t *process_places;
};

static void report_begin_run(struct report *report, const struct run *run)
{
    ARRAY_PUSH(&report->runs, (struct report_run){0});
    CLEANUP(buffer_deinit) struct buffer label = {0};
    buffer_printf(&label, "%s@%" PRId64, run->header->name, run->header->run);
    struct report_run *added = &report->runs.items[report_latest(report)];
    *added = (struct report_run){
        .header = codec_clone(&header_schema, run->header),
        .options = run->options ? codec_clone(&options_record_schema, run->options) : NULL,
        .stop = run->stop ? codec_clone(&state_schema, run->stop) : NULL,
        .label = buffer_text(&label),
        .state = run->state,
        .ever_recorded = run->ever_recorded,
        .overlapped = run->overlapped,
        .duration_s = seconds(run->end - run->start),
        .lead_s = seconds(run->lead),
        .from_s = seconds(MIN(run->from, run->to) - run->start),
        .to_s = seconds(run->to - run->start),
    };
    texts_keep(&report->texts, &added->label);

    int64_t offset = run->header->start_unix_ns - run->start;
    ARRAY_FOREACH(window, &run->recording)
        windows_add(&added->recording, window->start + offset, window->end + offset);
    ARRAY_FOREACH(process, &run->processes) {
        report->totals.dropped_events += (double)(*process)->dropped;
        for (size_t cause = 0; cause < DROP_CAUSES; cause++)
            report->builder->drop_counts[cause] += (double)(*process)->drops[cause];
    }
    report->totals.folding_note = report->totals.folding_note ?: run_folding_note(run);
    report->totals.simulated |= run->header->simulated;
    report->totals.in_step |= run->overlapped;
    report_add_host(report, added);
}

static int report_place_metric(struct report *report, const char *name, const char *unit)
{
    int place = texts_add(&report->metric_keys, name);
    if ((size_t)place == report->metrics.count) {
        texts_keep(&report->texts, &unit);
        ARRAY_PUSH(&report->metrics,
                   (struct report_pooled_metric){.name = texts_get(&report->metric_keys, place),
                                                 .unit = unit});
    }
    return place;
}

/* Ranks in containers may know one GPU under several host names. */
static int report_place_gpu(struct report *report, const struct run *run,
                            const struct reel_gpu *gpu)
{
    const char *host = run->header->host, *machine = run_machine(run), *id = gpu->id;
    texts_keep(&report->texts, &machine);
    texts_keep(&report->texts, &id);
    for (size_t i = 0; run->overlapped && i < report->gpus.count; i++)
        if (report->gpus.items[i].machine == machine && report->gpus.items[i].id == id)
            return (int)i;

    CLEANUP(buffer_deinit) struct buffer key = {0};
    buffer_printf(&key, "%zu %s%s", strlen(host), host, gpu->id);
    int place = texts_add(&report->builder->gpu_keys, buffer_text(&key));
    if ((size_t)place < report->gpus.count)
        return place;

    struct report_gpu added = {.id = id,
                               .machine = machine,
                               .host = host,
                               .pci = gpu->pci,
                               .vendor = gpu->vendor,
                               .name = gpu->name};
    const char **texts[] = {&added.host, &added.pci, &added.vendor, &added.name};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts_keep(&report->texts, texts[i]);
    ARRAY_PUSH(&report->gpus, added);
    return place;
}

static void metrics_add(struct report *report, report_metrics *metrics, int number,
                        const struct tally *tally, const char *reason)
{
    size_t at = 0;
    while (at < metrics->count && metrics->items[at].metric != number)
        at++;
    if (at == metrics->count)
        ARRAY_PUSH(metrics, (struct report_metric){.metric = number});

    struct report_metric *metric = &metrics->items[at];
    if (tally_is_empty(tally)) {
        metric->reason = reason;
        texts_keep(&report->texts, &metric->reason);
    } else {
        tally_merge(&metric->tally, tally);
        run_set_add(&metric->runs, report_latest(report));
    }
}

/* A pid stands for one process only within a run, so each run's are listed apart. */
static report_metrics *addition_process_metrics(struct addition *addition, struct report_gpu *gpu,
                                                const struct channel *channel)
{
    uint64_t key = (uint64_t)channel->pid << 16 | (uint64_t)channel->gpu;
    size_t *place = map_get(&addition->processes, key);
    if (!place) {
        struct report_process added = {.pid = channel->pid, .name = channel->process};
        place = &addition->process_places[channel->number];
        *place = gpu->processes.count;
        texts_keep(&addition->report->texts, &added.name);
        ARRAY_PUSH(&gpu->processes, added);
        map_put(&addition->processes, key, place);
    }
    return &gpu->processes.items[*place].metrics;
}

/* Whether the energy rests on more than the readings of power as they are. */
static bool account_knows_power(const struct energy_account *energy)
{
    return energy->sharp_s > 0 || energy->disputed > 0;
}

/* A by-process metric's series for the whole GPU has no samples. It says that processes can be
 * seen. */
static bool channel_tells_of_processes(const struct channel *channel)
{
    return channel->known >= 0 && catalogue[channel->known].scope == SCOPE_PROCESS &&
           !channel->reason;
}

static void addition_add_channel(struct addition *addition, const struct channel *channel)
{
    struct report *report = addition->report;
    const struct run *run = addition->run;
    int metric =
        report_place_metric(report, texts_get(&run->metrics, channel->metric), channel->unit);
    addition->metrics[channel->metric] = metric;

    struct report_gpu *gpu = &report->gpus.items[addition->gpus[channel->gpu]];
    const struct tally *tally = &addition->aggregation.channels[channel->number];
    if (channel->pid != 0) {
        if (tally_lacks_mean(tally))
            metrics_add(report, &gpu->metrics, metric, &(struct tally){0}, COVERAGE_REASON);
        if (!tally_is_empty(tally))
            metrics_add(report, addition_process_metrics(addition, gpu, channel), metric, tally,
                        NULL);
        return;
    }

    addition->sees_processes[channel->gpu] |= channel_tells_of_processes(channel);
    if (channel->known == METRIC_BUSY)
        tally_merge(&report->runs.items[report_latest(report)].busy, tally);
}

/* A part of the time has a mean if the whole has. */
static struct tally tally_of_part(struct tally part, const struct tally *whole)
{
    if (tally_lacks_mean(whole) && !tally_is_empty(&part))
        part.integral = part.sum = NAN;
    return part;
}

static void addition_add_metric(struct addition *addition, const struct aggregation *aggregation,
                                const struct channel *channel)
{
    struct report *report = addition->report;
    const struct run *run = addition->run;
    struct report_gpu *gpu = &report->gpus.items[addition->gpus[channel->gpu]];
    int metric = addition->metrics[channel->metric];
    struct tally figures = tally_of_part(aggregation->channels[channel->number],
                                         &addition->aggregation.channels[channel->number]);

    /* As for a range, fitted energy knows the mean power better than the readings do. */
    const struct meter *meter = &aggregation->meters[channel->gpu];
    const struct energy_account *energy = &meter->result.account;
    if (channel->known == METRIC_POWER && account_knows_power(energy))
        figures.integral = account_watts(energy) * figures.seconds;
    const char *reason = channel->reason ?: run->gpus.items[channel->gpu].reason;
    if (channel->known == METRIC_POWER && meter->screened)
        reason = reason ?: meter->result.fault;
    metrics_add(report, &gpu->metrics, metric, &figures, reason ?: "no sample in recording time");
}

static void addition_add_gpu(struct addition *addition, size_t number)
{
    struct report *report = addition->report;
    const struct run *run = addition->run;
    const struct reel_gpu *gpu = &run->gpus.items[number];
    struct report_gpu *figures = &report->gpus.items[addition->gpus[number]];
    enum sharing shared = SHARED_NO;
    if (gpu->shared_since <= run->to)
        shared = SHARED_YES;
    else if (gpu->unsure_since <= run->to)
        shared = SHARED_MAYBE;
    else if (gpu->partitioned || !addition->sees_processes[number])
        shared = SHARED_UNKNOWN;
    figures->partitioned |= gpu->partitioned;
    figures->shared = MAX(figures->shared, shared);

    account_add(&report->runs.items[report_latest(report)].energy,
                &addition->aggregation.meters[number].result.account);
    run_set_add(&figures->runs, report_latest(report));
}

static void gpu_add_energy(struct report_gpu *figures, const struct metered *energy)
{
    account_add(&figures->energy.account, &energy->account);
    figures->energy.method |= energy->method;
    figures->energy.fault = energy->fault ?: figures->energy.fault;
    figures->energy.counter_joules += energy->counter_joules;
    figures->energy.power_joules += energy->power_joules;
}

/* Idle time goes with the GPU's `busy`, or with its energy if it has none. */
static void addition_add_idle(struct addition *addition, const struct aggregation *aggregation,
                              size_t gpu)
{
    const struct run *run = addition->run;
    struct tally busy = {0};
    bool included = aggregation_meters_gpu(aggregation, gpu);
    for (size_t i = 0; i < aggregation->channel_count; i++) {
        const struct channel *channel = run->channels.items[i];
        if (channel->gpu == (int)gpu && channel->known == METRIC_BUSY && channel->pid == 0) {
            included = aggregation_has_channel(aggregation, channel);
            busy = tally_of_part(aggregation->channels[i], &addition->aggregation.channels[i]);
        }
    }

    struct idle idle = {0};
    if (included)
        idle_measure(&idle, run, (int)gpu, &aggregation->idle[gpu], &busy);
    idle_merge(&addition->report->gpus.items[addition->gpus[gpu]].idle, &idle);
}

/* Adds what the aggregation has of the GPUs as a whole. */
static void addition_add_time(struct addition *addition, const struct aggregation *aggregation)
{
    for (size_t i = 0; i < aggregation->channel_count; i++) {
        const struct channel *channel = addition->run->channels.items[i];
        if (channel->pid == 0 && !channel_tells_of_processes(channel) &&
            aggregation_has_channel(aggregation, channel))
            addition_add_metric(addition, aggregation, channel);
    }
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++) {
        const struct metered *energy = &aggregation->meters[gpu].result;
        gpu_add_energy(&addition->report->gpus.items[addition->gpus[gpu]], energy);
        if (aggregation->filter)
            overlap_add_new_energy(&addition->split, &energy->account);
        addition_add_idle(addition, aggregation, gpu);
    }
}

static void addition_add_range(struct addition *addition, const struct aggregation *aggregation,
                               size_t name)
{
    const struct aggregation *whole = &addition->aggregation;
    struct report_range *range = &addition->report->ranges.items[addition->ranges[name]];
    const struct energy_account *energy = &aggregation->accounts[name];
    account_add(&range->energy, energy);
    range->traced |= whole->occupancy.traced;

    for (size_t metric = 0; aggregation->by_name && whole->by_name && metric < whole->metric_count;
         metric++) {
        struct tally tally =
            tally_of_part(aggregation->by_name[name * aggregation->metric_count + metric],
                          &whole->by_name[name * whole->metric_count + metric]);
        if (tally_is_empty(&tally))
            continue;

        /* Fitted energy knows a short range's power better than the readings around it do. */
        if (account_knows_power(energy) &&
            text_equal(texts_get(&addition->run->metrics, metric), catalogue[METRIC_POWER].name)) {
            tally.integral = energy->joules;
            tally.seconds = energy->covered_s;
        }
        ARRAY_EXTEND(&range->metrics, (size_t)addition->metrics[metric] + 1);
        tally_merge(&range->metrics.items[addition->metrics[metric]], &tally);
    }
}

static void addition_add_ranges(struct addition *addition, const struct aggregation *aggregation)
{
    for (size_t name = 0; name < addition->name_count; name++)
        if (addition->ranges[name] >= 0)
            addition_add_range(addition, aggregation, name);
}

/* Adds what earlier runs lack of one part; see overlap.h. */
static int addition_add_part(struct addition *addition)
{
    struct run *run = addition->run;
    CLEANUP(array_cleanup) edge_array edges = {0}, no_edges = {0};
    CLEANUP(array_cleanup) windows new_time = {0};
    CLEANUP(aggregation_deinit) struct aggregation of_ranges = {0}, of_time = {0};
    int r = overlap_aggregation_ranges(&addition->split, &of_ranges, &edges);
    if (r < 0)
        return r;
    addition_add_ranges(addition, &of_ranges);
    overlap_find_new_time(&addition->split, &new_time);
    if (new_time.count == 0)
        return 0;

    windows recording = run->recording;
    run->recording = new_time;
    r = aggregation_take(&of_time, addition->report, run, &no_edges, &addition->split.filter);
    if (r == 0)
        addition_add_time(addition, &of_time);
    run->recording = recording;
    return r;
}

static int addition_add_samples(struct addition *addition)
{
    struct overlap_split *split = &addition->split;
    *split = (struct overlap_split){.report = addition->report,
                                    .run = addition->run,
                                    .whole = &addition->aggregation,
                                    .places = addition->ranges,
                                    .name_count = addition->name_count};
    overlap_split(split);
    if (split->part_count == 0) {
        addition_add_time(addition, split->whole);
        addition_add_ranges(addition, split->whole);
    }
    int r = 0;
    for (; r == 0 && split->filter.part < split->part_count; split->filter.part++)
        r = addition_add_part(addition);
    return r;
}

static int addition_merge(struct addition *addition)
{
    const struct aggregation *aggregation = &addition->aggregation;
    const struct run *run = addition->run;
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++)
        addition->gpus[gpu] = report_place_gpu(addition->report, run, &run->gpus.items[gpu]);
    for (size_t channel = 0; channel < aggregation->channel_count; channel++)
        addition_add_channel(addition, run->channels.items[channel]);
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++)
        addition_add_gpu(addition, gpu);
    int r = addition_add_samples(addition);
    report_end_noise(addition->report, run, aggregation->gpu_count);
    report_add_occupancy(addition->report, &aggregation->occupancy, addition->ranges,
                         addition->split.part_count > 0);
    return r;
}

static void addition_deinit(struct addition *addition)
{
    aggregation_deinit(&addition->aggregation);
    ARRAY_FREE(&addition->edges);
    map_deinit(&addition->processes);
    free(addition->ranges);
    free(addition->metrics);
    free(addition->gpus);
    free(addition->sees_processes);
    overlap_split_deinit(&addition->split);
    free(addition->process_places);
}

int report_add(struct report *report, struct run *run)
{
    report_begin(report);
    int r = report->wants_roofline ? roofline_measure(&report->builder->usages, run) : 0;
    if (r < 0)
        return r;

    CLEANUP(addition_deinit)
    struct addition addition = {
        .report = report,
        .run = run,
        .name_count = run->names.all.count,
        .ranges = calloc(run->names.all.count + 1, sizeof(*addition.ranges)),
        .metrics = calloc(run->metrics.all.count + 1, sizeof(*addition.metrics)),
        .gpus = calloc(run->gpus.count + 1, sizeof(*addition.gpus)),
        .sees_processes = calloc(run->gpus.count + 1, sizeof(*addition.sees_processes)),
        .process_places = calloc(run->channels.count + 1, sizeof(*addition.process_places)),
    };
    report_begin_run(report, run);
    report_add_work(report, run);
    report_begin_noise(report, run);
    r = report_add_ranges(report, run, addition.ranges);
    r = r ?: report_add_divisors(report, run, addition.ranges);
    edges_from_run(&addition.edges, run);
    r = r ?: report_add_wall_times(report, run, &addition.edges, addition.ranges);
    r = r ?: aggregation_take(&addition.aggregation, report, run, &addition.edges, NULL);
    r = r ?: addition_merge(&addition);
    if (r == 0)
        report_add_notes(report, run);
    return r;
}
