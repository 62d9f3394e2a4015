#include <inttypes.h>

#include "ctl/render/abridge.h"
#include "ctl/render/report/text_parts.h"

#define NAME_BYTES_MAX 72

static int64_t activity_failures(const struct report_activity *activity)
{
    int64_t failures = activity->durations.count;
    ARRAY_FOREACH(result, &activity->results)
        failures -= result->code == 0 ? result->count : 0;
    return failures;
}

static void activity_add_results(const struct report_activity *activity, struct table *table)
{
    CLEANUP(buffer_deinit) struct buffer results = {0};
    ARRAY_FOREACH(result, &activity->results)
        if (result->code != 0)
            buffer_printf(&results, "%s%" PRId64 " × %" PRId64, results.size ? ", " : "",
                          result->count, result->code);
    table_add(table, activity_failures(activity) > 0 ? buffer_text(&results) : NULL);
}

static void activity_add_row(const struct report_activity *activity, struct table *table)
{
    double total_s = activity->durations.sum / NS_PER_S;
    table_addf(table, "%" PRId64, activity->durations.count);
    TABLE_ROW(table, text_at_most(total_s, activity->upper_bound).text,
              text_at_most(total_s / (double)activity->durations.count, activity->upper_bound).text,
              text_at_most(activity->p95_s, activity->upper_bound).text);
    if (activity->results.count > 0)
        activity_add_results(activity, table);
}

static int activities_print(const struct report_activities *all, const char *heading,
                            const char *what, size_t rows_max, FILE *out)
{
    if (all->list.count == 0)
        return 0;
    bool has_results = all->list.items[0].results.count > 0;
    CLEANUP(table_deinit) struct table table = {.alignment = has_results ? "lrrrrl" : "lrrrr"};
    TABLE_ROW(&table, heading, "COUNT", "TIME", "MEAN", "P95");
    if (has_results)
        table_add(&table, "RESULTS OTHER THAN 0");

    const char *names[TEXT_ROWS_MAX];
    size_t rows = MIN(all->list.count, rows_max);
    for (size_t i = 0; i < rows; i++)
        names[i] = all->list.items[i].name;
    for (size_t i = 0; i < rows; i++) {
        table_add_name(&table, 0, names, rows, i, NAME_BYTES_MAX);
        activity_add_row(&all->list.items[i], &table);
    }

    int r = text_print_table(&table, out);
    text_print_rest(out, all->list.count, rows_max, what);
    return r;
}

int text_print_work(const struct report *report, size_t rows_max, FILE *out)
{
    int r = activities_print(&report->kernels, "KERNEL", "kernels", rows_max, out)
                ?: activities_print(&report->copies, "COPY", "copies", rows_max, out);
    ARRAY_FOREACH(device, &report->devices)
        if (!device->sampled)
            line_print(out, "This run does not sample %s, so the work on it has no energy.",
                       device->name ?: device->id);
    return r ?: activities_print(&report->calls, "CALL", "calls", rows_max, out);
}
