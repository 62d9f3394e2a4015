#include "ctl/render/report/text.h"

#include <inttypes.h>

#include "ctl/render/report/text_parts.h"
#include "proto/base/text.h"

#define SUMMARY_RANGES_MAX 12

static int gpus_print(const struct report *report, FILE *out)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "llrlrrrrr"};
    TABLE_ROW(&table, "GPU", "NAME", "ENERGY", "FROM", "POWER", "BUSY", "IDLE", "MAX MEMORY",
              "MAX TEMP");
    for (size_t i = 0; i < MIN(report->gpus.count, TEXT_ROWS_MAX); i++) {
        const struct report_gpu *gpu = &report->gpus.items[i];
        TABLE_ROW(
            &table, text_gpu(report, gpu).text, gpu->name, text_energy(&gpu->energy.account).text,
            energy_method_name(&gpu->energy),
            quantity(account_watts(&gpu->energy.account), "W").text,
            quantity(tally_mean(report_tally(report, &gpu->metrics, "busy")), "1").text,
            text_idle(&gpu->idle, report_tally(report, &gpu->metrics, "busy")).text,
            quantity(tally_max(report_tally(report, &gpu->metrics, "memory.used")), "B").text,
            quantity(tally_max(report_tally(report, &gpu->metrics, "temperature")), "°C").text);
    }
    int r = text_print_table(&table, out);
    text_print_rest(out, report->gpus.count, TEXT_ROWS_MAX, "GPUs");
    for (size_t i = 0; i < MIN(report->gpus.count, TEXT_ROWS_MAX); i++)
        if (report->gpus.items[i].energy.fault)
            line_print(out, "%s: %s.", text_gpu(report, &report->gpus.items[i]).text,
                       report->gpus.items[i].energy.fault);
    return r;
}

/* One metric over all GPUs. */
struct pooled {
    struct tally tally;
    size_t lacking;
    const char *reason;
};

static int metrics_print(const struct report *report, FILE *out)
{
    AUTO_FREE struct pooled *all = calloc(report->metrics.count + 1, sizeof(*all));
    if (!all)
        return -ENOMEM;
    ARRAY_FOREACH(gpu, &report->gpus) {
        ARRAY_FOREACH(metric, &gpu->metrics) {
            struct pooled *pooled = &all[metric->metric];
            tally_merge(&pooled->tally, &metric->tally);
            if (report_metric_absence(metric) && pooled->lacking++ == 0)
                pooled->reason = report_metric_absence(metric);
        }
    }

    CLEANUP(table_deinit)
    struct table table = {.alignment = "lrrrr"}, absent = {.alignment = "lll"};
    TABLE_ROW(&table, report->gpus.count > 1 ? "METRIC, A GPU" : "METRIC", "MEAN", "MIN", "MAX",
              "RATE");
    for (size_t i = 0; i < report->metrics.count; i++) {
        const struct metric_name *metric = &report->metrics.items[i];
        const struct tally *tally = &all[i].tally;
        /* The headline has the energy, and any throttling. */
        if (!tally_is_empty(tally) && !catalogue_is_total(metric->name) &&
            !throttle_reason(metric->name))
            TABLE_ROW(&table, metric->name, quantity(tally_mean(tally), metric->unit).text,
                      quantity(tally_min(tally), metric->unit).text,
                      quantity(tally_max(tally), metric->unit).text,
                      quantity(tally_rate_hz(tally), "Hz").text);
        if (all[i].lacking == 0)
            continue;
        if (absent.cells.size == 0)
            TABLE_ROW(&absent, "ABSENT", "GPUS", "REASON");
        table_add(&absent, metric->name);
        table_addf(&absent, "%zu of %zu", all[i].lacking, report->gpus.count);
        table_add(&absent, all[i].reason);
    }
    int r = text_print_table(&table, out);
    return r == 0 && absent.cells.size > 0 ? text_print_table(&absent, out) : r;
}

static int processes_print(const struct report *report, FILE *out)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "lrlrr"};
    TABLE_ROW(&table, "PROCESS", "PID", "GPU", "BUSY", "MAX MEMORY");
    size_t count = 0;
    ARRAY_FOREACH(gpu, &report->gpus) {
        ARRAY_FOREACH(process, &gpu->processes) {
            if (count++ >= TEXT_ROWS_MAX)
                continue;
            table_add(&table, process->name);
            table_addf(&table, "%" PRId64, process->pid);
            TABLE_ROW(
                &table, text_gpu(report, gpu).text,
                quantity(tally_mean(report_tally(report, &process->metrics, "process.busy")), "1")
                    .text,
                quantity(tally_max(report_tally(report, &process->metrics, "process.memory")), "B")
                    .text);
        }
    }
    int r = count > 0 ? text_print_table(&table, out) : 0;
    text_print_rest(out, count, TEXT_ROWS_MAX, "processes");
    return r;
}

static void count_add_row(const struct report *report, size_t index, struct table *table)
{
    const struct report_number *count = &report->counts.items[index];
    TABLE_ROW(table, count->name, quantity(count->tally.sum, "").text,
              quantity(count->tally.sum / count->recorded_s, "").text,
              quantity(account_joules(&count->energy) / count->tally.sum, "J").text);
}

static void value_add_row(const struct report *report, size_t index, struct table *table)
{
    const struct report_number *value = &report->values.items[index];
    table_add(table, value->name);
    table_addf(table, "%" PRId64, value->tally.count);
    TABLE_ROW(
        table, quantity(tally_mean(&value->tally), "").text,
        quantity(tally_min(&value->tally), "").text, quantity(tally_max(&value->tally), "").text,
        isfinite(value->last) ? quantity(value->last, "").text : not_finite_word(value->last));
}

static void note_add_time(const struct report *report, const struct report_note *note,
                          struct table *table)
{
    bool several = report->runs.count > 1;
    table_addf(table, "%s%s%s", several ? report->runs.items[note->run].label : "",
               several ? " " : "",
               quantity(report->runs.items[note->run].lead_s + note->start_s, "s").text);
}

static void mark_add_row(const struct report *report, size_t index, struct table *table)
{
    note_add_time(report, &report->marks.items[index], table);
    table_add(table, report->marks.items[index].text);
}

static void event_add_row(const struct report *report, size_t index, struct table *table)
{
    const struct report_note *event = &report->events.items[index];
    note_add_time(report, event, table);
    table_add(table, event->gpu_label);
    table_addf(table, "%s %" PRId64 ": %s", event->name, event->code, event->text);
}

static void gap_add_row(const struct report *report, size_t index, struct table *table)
{
    const struct report_note *gap = &report->gaps.items[index];
    note_add_time(report, gap, table);
    table_add(table, quantity(gap->end_s - gap->start_s, "s").text);
    table_add(table, gap->gpu_label);
    TABLE_ROW(table, gap->name ?: "all", gap->text);
}

static int lists_print(const struct report *report, FILE *out)
{
    const struct {
        const char *what, *alignment, *headings[6];
        size_t count;
        void (*add_row)(const struct report *report, size_t index, struct table *table);
        const struct report_number *numbers;
    } lists[] = {
        {"counts",
         "lrrr",
         {"COUNT", "TOTAL", "A SECOND", "ENERGY EACH"},
         report->counts.count,
         count_add_row,
         report->counts.items},
        {"values",
         "lrrrrr",
         {"VALUE", "COUNT", "MEAN", "MIN", "MAX", "LAST"},
         report->values.count,
         value_add_row,
         report->values.items},
        {"marks", "rl", {"AT", "MARK"}, report->marks.count, mark_add_row, NULL},
        {"events", "rll", {"AT", "GPU", "DRIVER EVENT"}, report->events.count, event_add_row, NULL},
        {"gaps",
         "rrlll",
         {"AT", "GAP", "GPU", "METRIC", "REASON"},
         report->gaps.count,
         gap_add_row,
         NULL},
    };

    int r = 0;
    for (size_t i = 0; r == 0 && i < COUNT_OF(lists); i++) {
        CLEANUP(table_deinit) struct table table = {.alignment = lists[i].alignment};
        table_add_many(&table, lists[i].headings, strlen(table.alignment));
        size_t rows = 0;
        for (int samples = 0; samples <= 1; samples++) {
            for (size_t index = 0; index < lists[i].count && rows < TEXT_ROWS_MAX; index++) {
                if ((lists[i].numbers && lists[i].numbers[index].flood_sample) != samples)
                    continue;
                lists[i].add_row(report, index, &table);
                rows++;
            }
        }
        r = lists[i].count > 0 ? text_print_table(&table, out) : 0;
        text_print_rest(out, lists[i].count, TEXT_ROWS_MAX, lists[i].what);
        if (lists[i].add_row == count_add_row && rows > 0 && report->ranges.count > 0)
            line_print(out, "Energy each divides all of the energy by each count; --per gives a "
                            "range's own.");
    }
    return r;
}

static int opening_print(const struct report *report, size_t rows_max, FILE *out)
{
    int r = text_print_headline(report, out);
    r = r ?: text_print_ranges(report, rows_max, out);
    return r ?: text_print_work(report, rows_max, out);
}

int report_print_summary(const struct report *report, FILE *out)
{
    return opening_print(report, SUMMARY_RANGES_MAX, out);
}

int report_print_text(const struct report *report, FILE *out)
{
    int r = opening_print(report, TEXT_ROWS_MAX, out);
    if (report->gpus.count > 0 && report->recorded_s > 0) {
        r = r ?: text_print_hosts(report, out);
        r = r ?: gpus_print(report, out);
        r = r ?: metrics_print(report, out);
        r = r ?: processes_print(report, out);
    }
    return r ?: lists_print(report, out);
}
