/* The columns of kernels, copies and calls. */
#include "ctl/figures/columns/columns.h"

static void launcher_row(struct figure_row *row, const void *item)
{
    const struct report_activity *activity = row->table->owner;
    const struct report_launcher *launcher = item;
    store(row, "range", text(launcher->range));
    store(row, "share", real(launcher->total_ns / activity->durations.sum));
}

static void add_activity(struct figure_row *row, const struct report_activity *activity,
                         const char *heading)
{
    const struct report *report = row->table->report;
    const struct distribution *durations = &activity->durations;
    bool partial = report->totals.untraced_s > 0 && row->table->owner != &report->calls;
    struct figure total =
        of_all_kernels(report, partial, at_most_if(activity->upper_bound, total_time(durations)));
    add_name(row, heading, activity->name);
    add(row, "launchers", "", "Launched by", IN_PAGE,
        SUBTABLE(row, ROWS(&activity->launchers, launcher_row)));
    add(row, "count", "", "Count", STORED | SHOWN | COMPARED,
        of_all_kernels(report, partial, integer(durations->count)));
    add(row, "total_s", "s", "Time", STORED | SHOWN, total);
    add_typical_times(row, durations, &activity->quantiles, IN_PAGE, activity->upper_bound,
                      partial);
    add(row, "max_s", "s", "Longest", IN_PAGE,
        of_some_kernels(partial, at_most_if(activity->upper_bound, real(seconds(durations->max)))));
    add_moment(row, &activity->longest);
    add(row, "total_s", "s", "Total", COMPARED, total);
    add_runs(row, &activity->runs);
}

/* Of the summed time of all in its table. */
static void add_time_share(struct figure_row *row, const struct report_activity *activity,
                           unsigned uses)
{
    const struct report_activities *all = row->table->owner;
    add(row, "time_share", "1", "Share", uses, real(activity->durations.sum / all->total_ns));
}

static void add_delays(struct figure_row *row, const struct report_activity *activity,
                       unsigned uses)
{
    add(row, "delay_mean_s", "s", "Delay", uses,
        real(activity->delays_ns / (double)activity->durations.count / NS_PER_S));
    add(row, "delay_max_s", "s", NULL, STORED, real((double)activity->delay_max / NS_PER_S));
}

static void shape_row(struct figure_row *row, const void *item)
{
    const struct report_shape *shape = item;
    store(row, "grid", text(shape->grid));
    store(row, "block", text(shape->block));
    store(row, "count", integer(shape->count));
    add(row, "total_s", "s", NULL, STORED, real(shape->total_ns / NS_PER_S));
}

static void add_kernel_energy(struct figure_row *row, const struct report_activity *activity)
{
    const struct report *report = row->table->report;
    const struct energy_account *account = &activity->energy;
    bool resolved = account_is_resolved(account);
    if (row->wanted == IN_TEXT && !report->kernels.has_energy)
        return;

    struct figure joules = at_most_if(activity->upper_bound, energy_figure(account));
    if (account_is_complete(account) && !resolved)
        joules.bound = BOUND_BELOW;
    bool partial = report->totals.untraced_s > 0;
    if (!resolved && (partial || !account_is_complete(account)))
        joules.text = "-"; /* it is no bound either way */
    add_energy(row, account, IN_TEXT, of_all_kernels(report, partial, joules));
    store(row, "energy_resolved", flag(resolved));
    add(row, "power_w", "W", "Power", STORED | IN_PAGE,
        known_if(resolved, real(account_watts(account))));
}

void kernel_row(struct figure_row *row, const void *item)
{
    const struct report_activity *kernel = item;
    add_activity(row, kernel, "Kernel");
    store(row, "upper_bound", flag(kernel->upper_bound));
    row->short_name = kernel->short_name;
    store(row, "short_name", text(kernel->short_name));
    add_time_share(row, kernel, STORED | SHOWN);
    add(row, "category", "", "Category", STORED | SHOWN,
        text(kernel_category_name(kernel->category)));
    add_delays(row, kernel, STORED | SHOWN);

    const struct report_shape *longest = kernel->shapes.count > 0 ? kernel->shapes.items : NULL;
    add(row, "grid", "", "Grid", STORED | IN_PAGE, text(longest ? longest->grid : NULL));
    add(row, "block", "", "Block", STORED | IN_PAGE, text(longest ? longest->block : NULL));
    NESTED(row, "shapes", IN_JSON, ROWS(&kernel->shapes, shape_row));
    add_kernel_energy(row, kernel);
}

void category_row(struct figure_row *row, const void *item)
{
    const struct report_activity *category = item;
    add_activity(row, category, "Category");
    store(row, "upper_bound", flag(category->upper_bound));
    add_time_share(row, category, STORED | SHOWN);
    add_kernel_energy(row, category);
}

static struct figure byte_count(double bytes)
{
    return known_if(bytes >= 0, integer((int64_t)fmax(fmin(bytes, 0x1p62), 0)));
}

void copy_row(struct figure_row *row, const void *item)
{
    const struct report_activity *copy = item;
    add_activity(row, copy, "Copy");
    store(row, "upper_bound", flag(copy->upper_bound));
    add_time_share(row, copy, IN_PAGE);

    const struct report *report = row->table->report;
    unsigned uses = STORED | IN_PAGE | (report->copies.has_bytes ? IN_TEXT : 0);
    struct figure bandwidth =
        noisy_like(&copy->durations, real(copy->bytes / (copy->durations.sum / NS_PER_S)));
    bandwidth.flaw = copy->upper_bound ? "it is only a lower bound, as the GPU was shared" : NULL;
    bandwidth.bound = copy->upper_bound && isfinite(bandwidth.value) ? BOUND_AT_LEAST : BOUND_NONE;
    add(row, "bytes", "B", "Bytes", uses | IN_COMPARE,
        of_all_kernels(report, report->totals.untraced_s > 0, byte_count(copy->bytes)));
    add(row, "bytes_per_s", "B/s", "Bandwidth", uses | IN_COMPARE,
        of_some_kernels(report->totals.untraced_s > 0, bandwidth));
    add(row, "pageable_bytes", "B", NULL, STORED | IN_COMPARE,
        of_all_kernels(report, report->totals.untraced_s > 0, byte_count(copy->pageable_bytes)));
    add(row, "pageable_share", "1", "Pageable", uses & SHOWN,
        real(copy->pageable_bytes / copy->bytes));
    add_delays(row, copy, STORED | IN_PAGE);
}

static void result_row(struct figure_row *row, const void *item)
{
    const struct report_result *result = item;
    store(row, "code", integer(result->code));
    store(row, "count", integer(result->count));
}

void call_row(struct figure_row *row, const void *item)
{
    const struct report_activity *call = item;
    add_activity(row, call, "Call");
    add_time_share(row, call, IN_PAGE);
    add(row, "results", "", "Results other than 0", STORED | SHOWN,
        SUBTABLE(row, ROWS(&call->results, result_row), .shape = SHAPE_BY_KEY));
}
