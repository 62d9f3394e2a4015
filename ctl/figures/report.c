#include <stdarg.h>
#include <stdio.h>

#include "ctl/figures/report_parts.h"

int run_set_add(run_set *runs, uint32_t run)
{
    return runs->count > 0 && runs->items[runs->count - 1] == run ? 0 : ARRAY_PUSH(runs, run);
}

int report_warn(struct report *report, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    int place = texts_add(&report->warning_keys, text);
    if (place < 0 || (size_t)place < report->warnings.count)
        return MIN(place, 0);
    return ARRAY_PUSH(&report->warnings, texts_get(&report->warning_keys, place));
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

const struct tally *report_tally(const struct report *report, const report_metrics *metrics,
                                 const char *name)
{
    static const struct tally empty;
    int number = texts_find(&report->metric_keys, name);
    ARRAY_FOREACH(metric, metrics)
        if (metric->metric == number)
            return &metric->tally;
    return &empty;
}

static int window_compare(const void *left, const void *right)
{
    const struct window *a = left, *b = right;
    return ORDER(a->start, b->start);
}

double report_recorded_s(const struct report *report, const run_set *runs)
{
    if (runs->count == 1)
        return seconds(windows_length(&report->runs.items[runs->items[0]].recording));

    CLEANUP(array_cleanup) windows all = {0}, joined = {0};
    ARRAY_FOREACH(run, runs)
        ARRAY_FOREACH(window, &report->runs.items[*run].recording)
            if (ARRAY_PUSH(&all, *window) < 0)
                return -ENOMEM;
    ARRAY_SORT(&all, window_compare);
    ARRAY_FOREACH(window, &all)
        if (windows_add(&joined, window->start, window->end) < 0)
            return -ENOMEM;
    return seconds(windows_length(&joined));
}

struct energy_account report_energy(const struct report *report, const run_set *runs)
{
    struct energy_account energy = {0};
    unsigned losses = report->losses & LOSS_REEL;
    for (size_t i = 0; i < runs->count; i++) {
        struct energy_account added = overlap_energy(report, runs->items, i);
        account_add(&energy, &added);
        losses |= report->runs.items[runs->items[i]].losses;
    }
    if (losses & (LOSS_OF_DATA | LOSS_GPUS))
        account_mark_incomplete(&energy);
    return energy;
}

static int report_finish_runs(struct report *report)
{
    report->many_hosts = report->hosts.count > 1;
    for (uint32_t run = 0; run < report->runs.count; run++)
        if (run_set_add(&report->all_runs, run) < 0)
            return -ENOMEM;
    for (size_t i = 0; i < report->runs.count; i++) {
        struct report_run *run = &report->runs.items[i];
        CLEANUP(buffer_deinit) struct buffer label = {0};
        buffer_printf(&label, "%s/%s", run->header->host, run->label);
        run->label = report->many_hosts ? buffer_text(&label) : run->label;
        if (texts_keep(&report->texts, &run->label) < 0 || label.failed)
            return -ENOMEM;
    }
    report->energy = report_energy(report, &report->all_runs);
    report->recorded_s = report_recorded_s(report, &report->all_runs);
    return report->recorded_s < 0 ? -ENOMEM : 0;
}

static int report_finish_gpu(struct report *report, const struct report_gpu *gpu)
{
    double apart_s = 0, together_s = report_recorded_s(report, &gpu->runs);
    if (together_s < 0)
        return -ENOMEM;
    ARRAY_FOREACH(run, &gpu->runs)
        apart_s += seconds(windows_length(&report->runs.items[*run].recording));
    if (apart_s - together_s < 1e-3)
        return 0;
    return report_warn(report, "some of these runs recorded the same GPU at the same time, and "
                               "the totals count that time once");
}

/* What a reel lacks may have been in any of its GPUs, and in any range. */
static void report_mark_losses(struct report *report)
{
    ARRAY_FOREACH(run, &report->runs)
        if (run->losses & (LOSS_OF_DATA | LOSS_GPUS))
            account_mark_incomplete(&run->energy);
    ARRAY_FOREACH(gpu, &report->gpus)
        ARRAY_FOREACH(run, &gpu->runs)
            if ((report->runs.items[*run].losses & LOSS_OF_DATA) || (report->losses & LOSS_REEL))
                account_mark_incomplete(&gpu->energy.account);
    ARRAY_FOREACH(range, &report->ranges) {
        if (report->losses & (LOSS_OF_DATA | LOSS_GPUS))
            account_mark_incomplete(&range->energy);
        if (report->losses & (LOSS_OF_DATA | LOSS_DETAIL))
            account_mark_incomplete(&range->gpu_energy);
    }
}

static int note_compare(const void *left, const void *right)
{
    const struct report_note *a = left, *b = right;
    return ORDER(a->run, b->run) ?: ORDER(a->start_s, b->start_s);
}

int report_finish(struct report *report)
{
    report_mark_losses(report);
    int r = report_finish_runs(report) ?: report_finish_hosts(report);
    ARRAY_FOREACH(gpu, &report->gpus)
        r = r ?: report_finish_gpu(report, gpu);
    ARRAY_FOREACH(range, &report->ranges) {
        range->median_s = distribution_quantile(&range->durations, 0.5) / NS_PER_S;
        range->p95_s = distribution_quantile(&range->durations, 0.95) / NS_PER_S;
    }
    ARRAY_FOREACH(count, &report->counts) {
        count->energy = report_energy(report, &count->runs);
        if ((count->recorded_s = report_recorded_s(report, &count->runs)) < 0)
            return -ENOMEM;
    }
    ARRAY_SORT(&report->gaps, note_compare);
    report_finish_work(report);
    return r;
}

int report_find_per(struct report *report)
{
    const char *name = report->per;
    int place;
    if ((place = texts_find(&report->count_keys, name)) >= 0) {
        const struct report_number *count = &report->counts.items[place];
        report->per_total = count->tally.sum;
        report->per_runs = &count->runs;
    } else if ((place = texts_find(&report->range_keys, name)) >= 0) {
        const struct report_range *range = &report->ranges.items[place];
        report->per_total = (double)range->durations.count;
        report->per_runs = &range->runs;
    } else {
        return -ENOENT;
    }
    report->per_energy = report_energy(report, report->per_runs);
    return 0;
}

double report_range_units(const struct report *report, const struct report_range *range)
{
    size_t at = 0;
    ARRAY_FOREACH(run, &range->runs) {
        while (report->per && at < report->per_runs->count && report->per_runs->items[at] < *run)
            at++;
        if (!report->per || at == report->per_runs->count || report->per_runs->items[at] != *run)
            return NAN;
    }
    return range->divisor.total;
}

static void report_metrics_free(report_metrics *metrics)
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
        ARRAY_FREE(&gpu->processes);
        ARRAY_FREE(&gpu->runs);
    }
    ARRAY_FOREACH(range, &report->ranges) {
        distribution_deinit(&range->durations);
        distribution_deinit(&range->launched);
        ARRAY_FREE(&range->hosts);
        ARRAY_FREE(&range->metrics);
        ARRAY_FREE(&range->runs);
    }
    report_deinit_work(report);
    overlaps_deinit(&report->overlaps);
    report_numbers_free(&report->values);
    report_numbers_free(&report->counts);
    ARRAY_FOREACH(host, &report->hosts)
        ARRAY_FREE(&host->runs);
    free(TAKE(report->slices));
    ARRAY_FREE(&report->all_runs);
    ARRAY_FREE(&report->hosts);
    ARRAY_FREE(&report->runs);
    ARRAY_FREE(&report->metrics);
    ARRAY_FREE(&report->gpus);
    ARRAY_FREE(&report->ranges);
    ARRAY_FREE(&report->marks);
    ARRAY_FREE(&report->events);
    ARRAY_FREE(&report->gaps);
    ARRAY_FREE(&report->warnings);

    struct texts *tables[] = {&report->metric_keys, &report->gpu_keys,   &report->range_keys,
                              &report->value_keys,  &report->count_keys, &report->warning_keys,
                              &report->host_keys,   &report->texts};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        texts_deinit(tables[i]);
}
