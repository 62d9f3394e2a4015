#include "ctl/figures/kernels/gpu_spans.h"

#include "ctl/figures/kernels/device_metering.h"
#include "ctl/reel/slices.h"

/* The part of a span that counts, which may be of negative length. If its range began in recording
 * time, that includes what ran in a pause, as for a kernel. */
static struct range span_cut(const struct run *run, const struct gpu_span *span)
{
    struct window limits = {.start = run->from, .end = run->to};
    if (!windows_hold(&run->recording, span->launch))
        limits =
            run->recording
                .items[MIN(windows_find(&run->recording, span->start), run->recording.count - 1)];
    return (struct range){MAX(span->start, limits.start), MIN(span->end, limits.end), span->name,
                          0};
}

/* By name: the instances that began in recording time, less the spans that they got. */
static void names_count_untimed(int64_t *untimed, struct run *run)
{
    CLEANUP(slice_reader_deinit) struct slice_reader slice = {.run = run};
    while (slice_reader_next(&slice))
        for (const struct range *range = slice.ranges->items;
             range < slice.ranges->items + slice.ending; range++)
            untimed[range->name] += windows_hold(&run->recording, range->start);
    ARRAY_FOREACH(span, &run->work.spans)
        untimed[span->name] -= windows_hold(&run->recording, span->launch);
}

int report_add_gpu_spans(struct report *report, struct run *run, const int *places, bool repeats,
                         bool *spanned)
{
    if (run->work.spans.count == 0)
        return 0;
    size_t name_count = run->names.all.count;
    AUTO_FREE int64_t *untimed = calloc(name_count, sizeof(*untimed));
    CLEANUP(device_metering_deinit) struct device_metering metering;
    device_metering_init(&metering, run);
    names_count_untimed(untimed, run);
    ARRAY_FOREACH(span, &run->work.spans) {
        struct range cut = span_cut(run, span);
        spanned[span->name] = true;
        device_metering_add(&metering, span->device, cut);
        if (cut.start <= cut.end)
            distribution_add(&report->ranges.items[places[span->name]].spans, cut.end - cut.start);
    }
    int r = device_metering_run(&metering, "spans");
    if (r < 0)
        return r;

    for (size_t i = 0; i < name_count; i++) {
        if (!spanned[i])
            continue;
        struct report_range *range = &report->ranges.items[places[i]];
        struct device_time *time = &metering.times[i];
        if (untimed[i] > 0)
            account_mark_incomplete(&time->energy);
        report->totals.spanned = range->spanned = true;
        range->span_upper_bound |= repeats && range->runs.count > 1;
        range->span_s += time->length_s;
        account_add(&range->span_energy, &time->energy);
        account_add(&range->energy, &time->energy);
    }
    return 0;
}
