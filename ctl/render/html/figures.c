#include "ctl/render/html/figures.h"

#include "ctl/render/report/json.h"
#include "ctl/render/report/text_parts.h"
#include "proto/base/text.h"

#define LIST_ITEMS_MAX 2000

struct ranked {
    size_t index;
    double weight;
};

static int ranked_compare(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return ORDER(b->weight, a->weight) ?: ORDER(a->index, b->index);
}

/* A list keeps its heaviest items, and of equals the first. Kernels come in order of time. */
static double item_weight(const struct report *report, const char *key, size_t index)
{
    if (text_equal(key, "ranges")) {
        const struct report_range *range = &report->ranges.items[index];
        return range->flood_sample ? -1 / (1 + range->durations.sum) : range->durations.sum;
    }
    const report_numbers *numbers = text_equal(key, "values")   ? &report->values
                                    : text_equal(key, "counts") ? &report->counts
                                                                : NULL;
    return numbers && numbers->items[index].flood_sample ? -1 : 0;
}

static json_t *list_json(const struct report *report, const struct report_list *list)
{
    AUTO_FREE struct ranked *ranking = calloc(list->count + 1, sizeof(*ranking));
    if (!ranking)
        return NULL;
    for (size_t i = 0; i < list->count; i++)
        ranking[i] = (struct ranked){i, item_weight(report, list->key, i)};
    qsort(ranking, list->count, sizeof(*ranking), ranked_compare);

    /* The timeline refers to runs and GPUs, so all of those are needed. */
    bool whole = text_equal(list->key, "runs") || text_equal(list->key, "gpus");
    json_t *items = json_array();
    for (size_t i = 0; i < list->count && (whole || i < LIST_ITEMS_MAX); i++)
        json_push(&items, list->item(report, ranking[i].index));
    return items;
}

static json_t *headlines_json(const struct report *report)
{
    json_t *lines = json_object();
    for (const struct headline *headline = headlines; headline->title; headline++) {
        CLEANUP(buffer_deinit) struct buffer line = {0};
        headline->describe(report, &line);
        if (line.size > 0 || line.failed)
            json_put(&lines, headline->title, line.failed ? NULL : json_text(buffer_text(&line)));
    }
    return lines;
}

/* Where each run starts on the timeline, the part that is exported, and the first and last of
 * its recording time. */
static json_t *spans_json(const struct report *report)
{
    json_t *spans = json_array();
    ARRAY_FOREACH(run, &report->runs) {
        int64_t origin = report->runs.items->header->start_unix_ns;
        double start = seconds(run->header->start_unix_ns - origin);
        double from = start + run->from_s, to = start + run->to_s;
        const struct window *first = run->recording.items;
        size_t count = run->recording.count;
        json_push(&spans,
                  json_pack("{sf sf sf sf sf}", "start", start, "from", from, "to", to, "first",
                            count > 0 ? seconds(first->start - origin) : from, "last",
                            count > 0 ? seconds(first[count - 1].end - origin) : to));
    }
    return spans;
}

json_t *page_figures(const struct report *report, const struct roofline *roofline)
{
    json_t *document = report_summary_json(report), *lengths = json_object();
    struct report_lists lists = report_lists(report);
    for (const struct report_list *list = lists.all; list->key; list++) {
        json_put(&document, list->key, list_json(report, list));
        json_put(&lengths, list->key, json_integer((json_int_t)list->count));
    }
    json_t *powers = json_array();
    ARRAY_FOREACH(gpu, &report->gpus)
        json_push(&powers, json_figure(account_watts(&gpu->energy.account)));
    return json_pack("{ss so so so so so so so}", "release", GPUREEL_RELEASE, "report", document,
                     "lengths", lengths, "mean_power_w",
                     json_figure(account_watts(&report->energy)), "gpu_power_w", powers,
                     "headlines", headlines_json(report), "spans", spans_json(report), "roofline",
                     roofline_json(roofline, report, LIST_ITEMS_MAX));
}
