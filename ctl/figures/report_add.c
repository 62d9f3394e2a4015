/* Adds one run to a report: first its events, then its samples, and last its notes. */
#include <inttypes.h>

#include "ctl/figures/aggregation.h"
#include "ctl/figures/host_use.h"
#include "ctl/figures/kernels/activities.h"
#include "ctl/figures/kernels/gpu_spans.h"
#include "ctl/figures/report_notes.h"
#include "ctl/figures/report_ranges.h"
#include "ctl/reel/names/name_folding.h"
#include "ctl/reel/workload.h"
#include "proto/base/text.h"

/* One run on its way into the report. */
struct addition {
    struct aggregation aggregation; /* first, as its callbacks get it in place of the addition */
    struct report *report;
    struct run *run;
    struct overlap_split split;
    struct host_use host_use;
    struct own_division own;
    struct health health;
    size_t name_count; /* of `ranges`; streaming may add names of counts */
    edge_array edges;
    int *ranges, *metrics, *gpus; /* the report's number for each of the run's */
    bool *spanned;                /* by name: its energy is that of its spans on a GPU */
    struct kernel_class *classes; /* by name */
    bool *sees_processes;         /* by GPU */
    struct map processes;         /* from a GPU and a pid to the process's place in that GPU */
};

static void report_add_host(struct report *report, struct report_run *run)
{
    size_t place = (size_t)texts_add(&report->host_keys, run->header->host);
    if (place == report->hosts.count)
        ARRAY_PUSH(&report->hosts,
                   (struct report_host){.name = texts_get(&report->host_keys, place)});
    run->host = (uint32_t)place;
    report->totals.in_step |= place > 0;
    report_end_parts(report);
    run_set_add(&report->hosts.items[place].runs, report_latest(report));
}

static void report_begin_run(struct report *report, const struct run *run)
{
    ARRAY_PUSH(&report->runs, (struct report_run){0});
    AUTO_FREE char *label = text_format("%s@%" PRId64, run->header->name, run->header->run);
    struct report_run *added = &report->runs.items[report_latest(report)];
    *added = (struct report_run){
        .header = codec_clone(&header_schema, run->header),
        .options = run->options ? codec_clone(&options_record_schema, run->options) : NULL,
        .stop = run->stop ? codec_clone(&state_schema, run->stop) : NULL,
        .label = texts_keep(&report->texts, label),
        .state = run->state,
        .ever_recorded = run->ever_recorded,
        .overlapped = run->overlapped,
        .duration_s = seconds(run->end - run->start),
        .lead_s = seconds(run->lead),
        .from_s = seconds(MIN(run->from, run->to) - run->start),
        .to_s = seconds(run->to - run->start),
    };

    windows_unite(&added->recording, &run->recording, run_unix_offset(run));
    ARRAY_FOREACH(process, &run->processes) {
        report->totals.dropped_events += (double)(*process)->dropped;
        for (size_t cause = 0; cause < DROP_CAUSES; cause++)
            report->builder.drop_counts[cause] += (double)(*process)->drops[cause];
    }
    report->totals.folding_note = report->totals.folding_note ?: run_folding_note(run);
    report->totals.simulated |= run->header->simulated;
    report->totals.precision_told |= run->work.precisions.count > 0;
    report->totals.in_step |= run->overlapped;
    report_add_host(report, added);
}

static void addition_add_number(void *context, const struct number *number)
{
    struct report *report = ((struct addition *)context)->report;
    const struct run *run = ((struct addition *)context)->run;
    report_numbers *numbers = number->is_count ? &report->counts : &report->values;
    struct texts *keys = number->is_count ? &report->count_keys : &report->value_keys;
    size_t place = (size_t)texts_add(keys, texts_get(&run->names, number->name));
    if (place == numbers->count) {
        struct report_number added = {.name = texts_get(keys, place),
                                      .last_unix_ns = INT64_MIN,
                                      .min_noise = NAN,
                                      .max_noise = NAN,
                                      .last_noise = NAN};
        added.flood_sample = name_folding_is_sample(run->folding, added.name);
        ARRAY_PUSH(numbers, added);
    }

    struct report_number *figures = &numbers->items[place];
    double value = number->value;
    if (isfinite(value))
        tally_add(&figures->tally, value);
    if (isfinite(value) && report->wants_noise)
        noise_add_number(figures, run, number);
    int64_t unix_ns = number->time + run_unix_offset(run);
    if (!isfinite(value) &&
        (figures->not_finite++ == 0 || unix_ns < figures->first_not_finite.unix_ns)) {
        figures->first_not_finite.run = report_latest(report);
        figures->first_not_finite.unix_ns = unix_ns;
        figures->first_not_finite.time_s = seconds(number->time - run->start);
        figures->first_not_finite.value = value;
    }
    if (unix_ns >= figures->last_unix_ns) {
        figures->last = value;
        figures->last_unix_ns = unix_ns;
    }
    run_set_add(&figures->runs, report_latest(report));
}

static void addition_add_device_readings(void *context, const struct readings *readings)
{
    struct addition *addition = context;
    host_use_take_readings(&addition->host_use, addition->run, readings);
}

static void addition_add_gap(void *context, const struct gap *gap)
{
    struct addition *addition = context;
    report_add_gap(addition->report, addition->run, gap);
}

int report_place_metric(struct report *report, const char *name, const char *unit)
{
    int place = texts_add(&report->metric_keys, name);
    if ((size_t)place == report->metrics.count)
        ARRAY_PUSH(&report->metrics,
                   (struct report_pooled_metric){.name = texts_get(&report->metric_keys, place),
                                                 .unit = texts_keep(&report->texts, unit)});
    return place;
}

/* Ranks in containers may know one GPU under several host names. */
static int report_place_gpu(struct report *report, const struct run *run,
                            const struct reel_gpu *gpu)
{
    struct texts *texts = &report->texts;
    const char *host = run->header->host, *id = texts_keep(texts, gpu->id);
    const char *machine = texts_keep(texts, run_machine(run));
    for (size_t i = 0; run->overlapped && i < report->gpus.count; i++)
        if (report->gpus.items[i].machine == machine && report->gpus.items[i].id == id)
            return (int)i;

    AUTO_FREE char *key = text_format("%zu %s%s", strlen(host), host, gpu->id);
    int place = texts_add(&report->builder.gpu_keys, key);
    if ((size_t)place == report->gpus.count)
        ARRAY_PUSH(&report->gpus, (struct report_gpu){.id = id,
                                                      .host = texts_keep(texts, host),
                                                      .pci = texts_keep(texts, gpu->pci),
                                                      .vendor = texts_keep(texts, gpu->vendor),
                                                      .name = texts_keep(texts, gpu->name)});
    report->gpus.items[place].machine = machine;
    return place;
}

void report_add_metric(struct report *report, report_metrics *metrics, int number,
                       const struct tally *tally, const char *reason)
{
    size_t at = 0;
    while (at < metrics->count && metrics->items[at].metric != number)
        at++;
    if (at == metrics->count)
        ARRAY_PUSH(metrics, (struct report_metric){.metric = number});

    struct report_metric *metric = &metrics->items[at];
    if (tally_is_empty(tally)) {
        metric->reason = texts_keep(&report->texts, reason);
    } else {
        tally_merge(&metric->tally, tally);
        run_set_add(&metric->runs, report_latest(report));
    }
}

/* A pid stands for one process only within a run, so each run's are listed apart. */
static report_metrics *addition_process_metrics(struct addition *addition, struct report_gpu *gpu,
                                                const struct channel *channel)
{
    uint64_t key = process_key(channel->pid, channel->gpu);
    size_t place = map_number(&addition->processes, key, gpu->processes.count);
    if (place == gpu->processes.count) {
        struct texts *texts = &addition->report->texts;
        AUTO_FREE char *label = workload_label(&channel->workload);
        addition->report->totals.has_workloads |= label != NULL;
        ARRAY_PUSH(&gpu->processes,
                   (struct report_process){channel->pid, texts_keep(texts, channel->process),
                                           workload_keep(&channel->workload, texts),
                                           .workload_label = texts_keep(texts, label)});
    }
    return &gpu->processes.items[place].metrics;
}

/* Whether the energy rests on more than the readings of power as they are. */
static bool account_knows_power(const struct energy_account *energy)
{
    return energy->sharp_s > 0 || energy->disputed > 0;
}

/* A metric of processes also has a series for the whole GPU. That series has no samples, and only
 * shows that the GPU's processes could be listed. */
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
            report_add_metric(report, &gpu->metrics, metric, &(struct tally){0}, COVERAGE_REASON);
        if (!tally_is_empty(tally))
            report_add_metric(report, addition_process_metrics(addition, gpu, channel), metric,
                              tally, NULL);
        return;
    }

    addition->sees_processes[channel->gpu] |= channel_tells_of_processes(channel);
    if (channel->known == METRIC_BUSY)
        tally_merge(&report->runs.items[report_latest(report)].busy, tally);
}

/* If the readings of the whole time are too few for a mean, a part of that time gets none either.
 */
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
    report_add_metric(report, &gpu->metrics, metric, &figures,
                      reason ?: "no sample in recording time");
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
    health_add(&addition->health, run, number, report_latest(report), &figures->health);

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
    figures->energy.cupti_s += energy->cupti_s;
}

/* Of runs that overlap, a GPU's idle time is added along with its `busy`, or without that metric
 * along with its energy. */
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

/* Gives `pass` for an aggregation to fill, or NULL if the report wants no running totals. */
static struct run_totals *addition_begin_totals(struct addition *addition, struct run_totals *pass)
{
    struct report *report = addition->report;
    if (!report->wants_running_totals)
        return NULL;
    run_totals_init(pass, &report->running_totals, addition->run,
                    addition->run->header->start_unix_ns - report_origin(report));
    return pass;
}

/* Adds what the aggregation has of the GPUs as a whole. */
static void addition_add_time(struct addition *addition, const struct aggregation *aggregation)
{
    if (aggregation->totals)
        running_totals_add(&addition->report->running_totals, aggregation->totals);
    for (size_t i = 0; i < aggregation->channel_count; i++) {
        const struct channel *channel = addition->run->channels.items[i];
        if (channel->pid == 0 && !channel_tells_of_processes(channel) &&
            aggregation_has_channel(aggregation, channel))
            addition_add_metric(addition, aggregation, channel);
    }
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++) {
        const struct metered *energy = &aggregation->meters[gpu].result;
        gpu_add_energy(&addition->report->gpus.items[addition->gpus[gpu]], energy);
        addition->report->totals.cupti_s += energy->cupti_s;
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
    if (!addition->spanned[name])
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

/* Adds the filter's current part, over the time that earlier runs did not record; see overlap.h. */
static int addition_add_part(struct addition *addition)
{
    struct run *run = addition->run;
    struct overlap_filter *filter = &addition->split.filter;
    CLEANUP(array_cleanup) edge_array edges = overlap_new_edges(&addition->split);
    CLEANUP(array_cleanup) windows new_time = {0};
    CLEANUP(aggregation_deinit) struct aggregation of_ranges = {run, &edges, .filter = filter};
    CLEANUP(aggregation_deinit)
    struct aggregation of_time = {run, &(edge_array){0}, .filter = filter};
    int r = aggregation_take(&of_ranges);
    if (r < 0)
        return r;
    overlap_add_piece_energy(&addition->split, of_ranges.accounts);
    addition_add_ranges(addition, &of_ranges);
    overlap_find_new_time(&addition->split, &new_time);
    if (new_time.count == 0)
        return 0;

    windows recording = run->recording;
    run->recording = new_time;
    CLEANUP(run_totals_deinit) struct run_totals totals = {0};
    of_time.totals = addition_begin_totals(addition, &totals);
    r = aggregation_take(&of_time);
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
    int r = report_add_gpu_spans(addition->report, addition->run, addition->ranges,
                                 split->part_count > 0, addition->spanned);
    if (split->part_count == 0) {
        addition_add_time(addition, split->whole);
        addition_add_ranges(addition, split->whole);
    }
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
    if (aggregation->noise)
        noise_end_run(addition->report, run, aggregation->noise, aggregation->gpu_count);
    report_add_occupancy(addition->report, &aggregation->occupancy, addition->ranges,
                         addition->split.part_count > 0);
    return r
               ?: structure_add(addition->report, addition->run, aggregation->bins, addition->gpus,
                                aggregation->meters, addition->classes);
}

static void addition_deinit(struct addition *addition)
{
    aggregation_deinit(&addition->aggregation);
    host_use_deinit(&addition->host_use);
    own_division_deinit(&addition->own);
    health_deinit(&addition->health);
    ARRAY_FREE(&addition->edges);
    map_free_all(&addition->processes);
    free(addition->ranges);
    free(addition->metrics);
    free(addition->gpus);
    free(addition->spanned);
    free(addition->classes);
    free(addition->sees_processes);
    overlap_split_deinit(&addition->split);
    free(addition->aggregation.noise);
}

int report_add(struct report *report, struct run *run)
{
    CLEANUP(addition_deinit)
    struct addition addition = {
        .report = report,
        .run = run,
        .name_count = run->names.all.count,
        .ranges = calloc(run->names.all.count + 1, sizeof(*addition.ranges)),
        .metrics = calloc(run->metrics.all.count + 1, sizeof(*addition.metrics)),
        .gpus = calloc(run->gpus.count + 1, sizeof(*addition.gpus)),
        .spanned = calloc(run->names.all.count + 1, sizeof(*addition.spanned)),
        .classes = calloc(run->names.all.count + 1, sizeof(*addition.classes)),
        .sees_processes = calloc(run->gpus.count + 1, sizeof(*addition.sees_processes)),
    };
    report_begin_run(report, run);
    activities_add_run(report, run, addition.classes);
    int r = roofline_measure(report, run, addition.classes);
    if (r < 0)
        return r;
    report_add_ranges(report, run, addition.ranges);
    if ((r = activities_add_energy(report, run)
                 ?: report_add_divisors(report, run, addition.ranges)) < 0)
        return r;

    addition.edges = edges_from_run(run);
    report_add_wall_times(report, run, &addition.edges, addition.ranges);
    addition.aggregation = (struct aggregation){run, &addition.edges, .number = addition_add_number,
                                                .hole = addition_add_gap,
                                                .device_readings = addition_add_device_readings};
    CLEANUP(bins_deinit) struct bins bins;
    bins_init(&bins, run);
    addition.aggregation.bins = &bins;
    addition.aggregation.health = &addition.health;
    if (report->wants_noise)
        addition.aggregation.noise = calloc(run->gpus.count + 1, sizeof(struct gpu_slices));
    addition.aggregation.own = &addition.own;
    CLEANUP(run_totals_deinit) struct run_totals totals = {0};
    addition.aggregation.totals = addition_begin_totals(&addition, &totals);
    if ((r = own_division_begin(&addition.own, report, run)) < 0 ||
        (r = aggregation_take(&addition.aggregation) ?: addition_merge(&addition)) < 0)
        return r;
    own_division_end(&addition.own, &addition.aggregation, addition.gpus, addition.ranges,
                     addition.spanned, &addition.processes);
    host_use_add(&addition.host_use, run, report);
    cpu_energy_add(report, run, &addition.host_use.cpu, &addition.edges, addition.ranges);
    report_add_notes(report, run);
    return 0;
}
