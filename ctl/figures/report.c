/* Finishes and frees a report, and looks up its figures. */
#include "ctl/figures/report.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "ctl/figures/frameworks.h"
#include "ctl/figures/host_use.h"
#include "ctl/figures/kernels/activities.h"
#include "ctl/reel/precision.h"
#include "proto/base/text.h"

void report_warn(struct report *report, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    size_t place = (size_t)texts_add(&report->warning_keys, text);
    if (place == report->warnings.count)
        ARRAY_PUSH(&report->warnings, texts_get(&report->warning_keys, place));
}

const char *energy_method_name(const struct metered *energy)
{
    static const char *const names[] = {
        [ENERGY_FROM_POWER] = "power",
        [ENERGY_FROM_COUNTER] = "counter",
        [ENERGY_FROM_POWER | ENERGY_FROM_COUNTER] = "power+counter",
    };
    return energy->account.covered_s > 0 ? names[energy->method] : NULL;
}

static const struct tally empty_tally;

const struct tally *report_tally(const struct report *report, const report_metrics *metrics,
                                 const char *name)
{
    int number = texts_find(&report->metric_keys, name);
    ARRAY_FOREACH(metric, metrics)
        if (metric->metric == number)
            return &metric->tally;
    return &empty_tally;
}

const struct tally *report_pooled_tally(const struct report *report, const char *name)
{
    int number = texts_find(&report->metric_keys, name);
    return number < 0 ? &empty_tally : &report->metrics.items[number].tally;
}

const struct tally *report_range_tally(const struct report *report,
                                       const struct report_range *range, const char *metric)
{
    int number = texts_find(&report->metric_keys, metric);
    bool recorded = number >= 0 && (size_t)number < range->metrics.count;
    return recorded ? &range->metrics.items[number] : &empty_tally;
}

double report_range_mean(const struct report *report, const struct report_range *range,
                         const char *metric)
{
    return tally_mean(report_range_tally(report, range, metric));
}

const char *report_matrix_note(const struct report *report)
{
    if (tally_is_empty(report_pooled_tally(report, "matrix.flops")))
        return NULL;
    bool exact = true;
    ARRAY_FOREACH(gpu, &report->gpus)
        exact &= vendor_counts_flops(gpu->vendor);
    if (exact)
        return "as counted in every precision";
    if (report->totals.precision_told)
        return "in the precision that kernels' names tell";
    return report->kernels.list.count > 0
               ? "if the operands have 16 bits, which no kernel's name tells; TF32 gives half"
               : "if the operands have 16 bits; TF32 gives half, and tracing kernels tells which";
}

/* The Unix time in which any of the runs recorded. */
static windows report_recording(const struct report *report, const run_set *runs)
{
    CLEANUP(array_cleanup) windows all = {0};
    ARRAY_FOREACH(run, runs)
        ARRAY_FOREACH(window, &report->runs.items[*run].recording)
            ARRAY_PUSH(&all, *window);
    windows joined = {0};
    windows_join(&joined, &all);
    return joined;
}

static double report_recorded_s(const struct report *report, const run_set *runs)
{
    CLEANUP(array_cleanup) windows recording = report_recording(report, runs);
    return seconds(windows_length(&recording));
}

static struct energy_account report_energy(const struct report *report, const run_set *runs)
{
    struct energy_account energy = {0};
    unsigned losses = report->totals.losses & LOSS_REEL;
    for (size_t i = 0; i < runs->count; i++) {
        struct energy_account added = overlap_energy(report, runs->items, i);
        account_add(&energy, &added);
        losses |= report->runs.items[runs->items[i]].losses;
    }
    if (losses & (LOSS_OF_DATA | LOSS_GPUS))
        account_mark_incomplete(&energy);
    return energy;
}

static struct run_noises report_run_noises(const struct report *report, const run_set *runs)
{
    struct noise time = {0}, energy = {0}, power = {0}, busy = {0};
    bool in_step = false;
    if (!report->wants_noise)
        return (struct run_noises){NAN, NAN, NAN, NAN};
    ARRAY_FOREACH(place, runs) {
        const struct report_run *run = &report->runs.items[*place];
        double recorded_s = seconds(windows_length(&run->recording));
        bool metered = run->energy.covered_s > 0;
        in_step |= run->overlapped || run->host != report->runs.items[runs->items[0]].host;
        noise_add_run(&time, recorded_s, 1, NAN);
        noise_add_run(&energy, run->energy.joules, metered, run->energy_noise);
        noise_add_run(&power, run->energy.joules, metered ? recorded_s : 0, run->energy_noise);
        noise_add_run(&busy, run->busy.integral, run->busy.seconds, run->busy_noise);
    }

    /* Energy that several runs recorded counts once, and so does its noise. */
    double counted = energy.runs.sum > 0 ? report_energy(report, runs).joules / energy.runs.sum : 1;
    return (struct run_noises){.recorded_s = noise_of_sum(&time, in_step),
                               .energy_j = counted * noise_of_sum(&energy, in_step),
                               .power_share = noise_of_sum(&power, in_step) / power.runs.sum,
                               .busy = noise_of_sum(&busy, in_step) / busy.runs.weight};
}

struct quantiles report_quantiles(const struct report *report, struct distribution *durations)
{
    bool noise = report->wants_noise;
    return (struct quantiles){distribution_quantile(durations, 0.5) / NS_PER_S,
                              distribution_quantile(durations, 0.95) / NS_PER_S,
                              noise ? distribution_quantile_noise(durations, 0.5) / NS_PER_S : NAN,
                              noise ? distribution_quantile_noise(durations, 0.95) / NS_PER_S
                                    : NAN};
}

void report_end_parts(struct report *report)
{
    if (!report->totals.in_step)
        return;
    ARRAY_FOREACH(range, &report->ranges) {
        const struct batches *part = &range->durations.part;
        if (part->count > 0)
            range->hosts.items[range->hosts.count - 1].noise_ns +=
                batches_student(part) * batches_deviation(part);
        distribution_end_part(&range->durations);
        distribution_end_part(&range->launched);
        distribution_end_part(&range->spans);
    }
    activities_end_parts(report);
}

static void host_add_gpu(const struct report *report, struct report_host *host,
                         const struct report_gpu *gpu)
{
    if (host->last_gpu == gpu)
        return;
    host->last_gpu = gpu;
    host->gpus++;
    tally_merge(&host->busy, report_tally(report, &gpu->metrics, "busy"));
    idle_merge(&host->idle, &gpu->idle);
}

static double host_share_mean_s(const struct host_share *share)
{
    return share->total_ns / NS_PER_S / (double)share->count;
}

static int share_compare_slowest_first(const void *left, const void *right)
{
    const struct host_share *a = left, *b = right;
    return ORDER(host_share_mean_s(b), host_share_mean_s(a)) ?: ORDER(a->host, b->host);
}

static struct straggler range_find_straggler(const struct report *report,
                                             struct report_range *range)
{
    ARRAY_SORT(&range->hosts, share_compare_slowest_first);
    const struct host_share *shares = range->hosts.items;
    size_t count = range->hosts.count;
    if (count < 2)
        return (struct straggler){NULL, NAN, NAN, NAN};
    return (struct straggler){
        report->hosts.items[shares[0].host].name, host_share_mean_s(&shares[0]),
        (host_share_mean_s(&shares[count / 2]) + host_share_mean_s(&shares[(count + 1) / 2])) / 2,
        shares[0].noise_ns / NS_PER_S / (double)shares[0].count};
}

static void report_finish_hosts(struct report *report)
{
    report_end_parts(report);
    ARRAY_FOREACH(host, &report->hosts) {
        host->energy = report_energy(report, &host->runs);
        host->recorded_s = report_recorded_s(report, &host->runs);
        host->noises = report_run_noises(report, &host->runs);
    }
    ARRAY_FOREACH(gpu, &report->gpus)
        ARRAY_FOREACH(run, &gpu->runs)
            host_add_gpu(report, &report->hosts.items[report->runs.items[*run].host], gpu);
    ARRAY_FOREACH(range, &report->ranges) {
        range->slowest = range_find_straggler(report, range);
        if (range->slowest.mean_s > range->slowest.typical_s)
            report->hosts.items[range->hosts.items[0].host].slowest_in++;
    }
}

static int range_rank_compare(const void *left, const void *right)
{
    const struct range_rank *a = left, *b = right;
    return ORDER(a->range, b->range) ?: ORDER(a->rank, b->rank);
}

static void report_finish_runs(struct report *report)
{
    CLEANUP(array_cleanup) run_set all = {0};
    report->totals.many_hosts = report->hosts.count > 1;
    ARRAY_FOREACH(run, &report->runs) {
        AUTO_FREE char *label = text_format("%s/%s", run->header->host, run->label);
        if (report->totals.many_hosts)
            run->label = texts_keep(&report->texts, label);
        run->offset_s = (double)(run->header->start_unix_ns - report_origin(report)) / NS_PER_S;
        ARRAY_PUSH(&all, (uint32_t)(run - report->runs.items));
    }
    report->totals.energy = report_energy(report, &all);
    CLEANUP(array_cleanup) windows recording = report_recording(report, &all);
    report->totals.recorded_s = seconds(windows_length(&recording));
    running_totals_finish(&report->running_totals, &recording, report_origin(report));
    report->totals.noises = report_run_noises(report, &all);
    report->totals.drops =
        drops_explain(report->totals.dropped_events, report->builder.drop_counts);
}

static void report_finish_gpu(struct report *report, struct report_gpu *gpu)
{
    CLEANUP(buffer_deinit) struct buffer label = {0};
    if (report->totals.many_hosts)
        buffer_printf(&label, "%.*s ", HOST_NAME_MAX, gpu->host);
    buffer_printf(&label, "%.16s", gpu_label(gpu->id, gpu->pci));
    gpu->label = texts_keep(&report->texts, buffer_text(&label));

    ARRAY_FOREACH(metric, &gpu->metrics) {
        struct report_pooled_metric *pooled = &report->metrics.items[metric->metric];
        tally_merge(&pooled->tally, &metric->tally);
        if (report_metric_absence(metric) && pooled->lacking++ == 0)
            pooled->reason = report_metric_absence(metric);
    }

    idle_merge(&report->totals.idle, &gpu->idle);

    double apart_s = 0;
    ARRAY_FOREACH(run, &gpu->runs)
        apart_s += seconds(windows_length(&report->runs.items[*run].recording));
    if (apart_s - report_recorded_s(report, &gpu->runs) >= 1e-3)
        report_warn(report, "some of these runs recorded the same GPU at the same time, and the "
                            "totals count that time once");
}

/* Data that a reel has lost may belong to any of its GPUs and to any range, so the energy of each
 * is marked as incomplete. */
static void report_mark_losses(struct report *report)
{
    ARRAY_FOREACH(run, &report->runs)
        if (run->losses & (LOSS_OF_DATA | LOSS_GPUS))
            account_mark_incomplete(&run->energy);
    ARRAY_FOREACH(gpu, &report->gpus)
        ARRAY_FOREACH(run, &gpu->runs)
            if ((report->runs.items[*run].losses & LOSS_OF_DATA) ||
                (report->totals.losses & LOSS_REEL))
                account_mark_incomplete(&gpu->energy.account);
    ARRAY_FOREACH(range, &report->ranges) {
        if (report->totals.losses & (LOSS_OF_DATA | LOSS_GPUS))
            account_mark_incomplete(&range->energy);
        if (report->totals.losses & (LOSS_OF_DATA | LOSS_DETAIL) || range->gpu_partial)
            account_mark_incomplete(&range->gpu_energy);
        if (range->spanned && report->totals.losses & (LOSS_OF_DATA | LOSS_DETAIL)) {
            account_mark_incomplete(&range->energy);
            account_mark_incomplete(&range->span_energy);
        }
    }
}

static int note_compare(const void *left, const void *right)
{
    const struct report_note *a = left, *b = right;
    return ORDER(a->run, b->run) ?: ORDER(a->start_s, b->start_s);
}

/* The unit of `per` is a count, or else a range. */
static void report_finish_per(struct report *report)
{
    int place;
    if ((place = texts_find(&report->count_keys, report->per)) >= 0) {
        const struct report_number *count = &report->counts.items[place];
        report->totals.per_total = count->tally.sum;
        report->totals.per_runs = &count->runs;
    } else if ((place = texts_find(&report->range_keys, report->per)) >= 0) {
        const struct report_range *range = &report->ranges.items[place];
        report->totals.per_total = (double)range->durations.count;
        report->totals.per_runs = &range->runs;
    } else {
        return;
    }
    report->totals.per_energy = report_energy(report, report->totals.per_runs);
}

static bool run_set_contains(const run_set *runs, const run_set *part)
{
    size_t found = 0;
    ARRAY_FOREACH(run, runs)
        found += found < part->count && part->items[found] == *run;
    return found == part->count;
}

void report_finish(struct report *report)
{
    report_mark_losses(report);
    report_finish_runs(report);
    report_finish_hosts(report);
    host_use_finish(report);
    activities_finish(report);
    frameworks_finish(report);
    ARRAY_SORT(&report->range_ranks, range_rank_compare);
    if (report->per)
        report_finish_per(report);
    ARRAY_FOREACH(gpu, &report->gpus)
        report_finish_gpu(report, gpu);
    ARRAY_FOREACH(range, &report->ranges) {
        bool has_units =
            report->totals.per_runs && run_set_contains(report->totals.per_runs, &range->runs);
        range->units = has_units ? range->divisor.total : NAN;
        range->quantiles = report_quantiles(report, &range->durations);
        report->totals.ranges_overlap |= range->durations.sum / NS_PER_S > 1.001 * range->wall_s;
    }
    ARRAY_FOREACH(count, &report->counts) {
        count->energy = report_energy(report, &count->runs);
        count->recorded_s = report_recorded_s(report, &count->runs);
        count->noises = report_run_noises(report, &count->runs);
    }
    own_energy_finish(report);
    structure_finish(&report->structure);
    endings_finish(report);
    ARRAY_SORT(&report->gaps, note_compare);
    roofline_place(report);
}

void report_metrics_free(report_metrics *metrics)
{
    ARRAY_FOREACH(metric, metrics)
        ARRAY_FREE(&metric->runs);
    ARRAY_FREE(metrics);
}

static void report_numbers_free(report_numbers *numbers)
{
    ARRAY_FOREACH(number, numbers) {
        ARRAY_FREE(&number->runs);
        free(number->batches);
    }
    ARRAY_FREE(numbers);
}

void report_deinit(struct report *report)
{
    ARRAY_FOREACH(run, &report->runs) {
        codec_free(run->header);
        codec_free(run->options);
        codec_free(run->stop);
        ARRAY_FREE(&run->recording);
    }
    ARRAY_FOREACH(gpu, &report->gpus) {
        ARRAY_FOREACH(process, &gpu->processes)
            report_metrics_free(&process->metrics);
        report_metrics_free(&gpu->metrics);
        ARRAY_FREE(&gpu->health.symptoms);
        ARRAY_FREE(&gpu->processes);
        ARRAY_FREE(&gpu->runs);
    }
    ARRAY_FOREACH(range, &report->ranges) {
        distribution_deinit(&range->durations);
        distribution_deinit(&range->launched);
        distribution_deinit(&range->spans);
        ARRAY_FREE(&range->hosts);
        ARRAY_FREE(&range->metrics);
        ARRAY_FREE(&range->runs);
    }
    activities_deinit(report);
    map_free_all(&report->builder.rank_places);
    ARRAY_FREE(&report->range_ranks);
    overlaps_deinit(&report->builder.overlaps);
    cpu_counted_deinit(&report->builder.cpu_counted);
    own_claims_deinit(&report->builder.own_claims);
    roofline_deinit(&report->roofline);
    structure_deinit(&report->structure);
    ARRAY_FREE(&report->findings.list);
    ARRAY_FREE(&report->findings.unchecked);
    ARRAY_FREE(&report->devices);
    ARRAY_FREE(&report->running_totals.at);
    host_use_free(report);
    report_numbers_free(&report->values);
    report_numbers_free(&report->counts);
    ARRAY_FOREACH(host, &report->hosts)
        ARRAY_FREE(&host->runs);
    ARRAY_FREE(&report->hosts);
    ARRAY_FREE(&report->runs);
    ARRAY_FREE(&report->metrics);
    ARRAY_FREE(&report->gpus);
    ARRAY_FREE(&report->ranges);
    ARRAY_FREE(&report->marks);
    ARRAY_FREE(&report->events);
    ARRAY_FREE(&report->gaps);
    ARRAY_FREE(&report->warnings);

    struct texts *tables[] = {&report->metric_keys, &report->range_keys,      &report->value_keys,
                              &report->count_keys,  &report->warning_keys,    &report->host_keys,
                              &report->texts,       &report->builder.gpu_keys};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        texts_deinit(tables[i]);
}
