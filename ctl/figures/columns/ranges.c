/* The columns of ranges. */
#include "ctl/figures/columns/columns.h"

static struct figure range_name(const struct report *report, int place)
{
    return text((size_t)place < report->ranges.count ? report->ranges.items[place].name : NULL);
}

static void range_metric_row(struct figure_row *row, const void *item)
{
    const struct report_range *range = row->table->owner;
    const struct tally *tally = item;
    if (row->index != NO_ROW && tally_is_empty(tally))
        return;
    add(row, "name", "", NULL, IN_SQL, text(range->name));
    store(row, "metric", text(metric_at(row->table->report, row->index).name));
    add_tally(row, tally, true);
    add_reason(row, tally_lacks_mean(tally) ? COVERAGE_REASON : NULL);
}

/* Gives the figure of its own energy. */
static struct figure range_add_energy(struct figure_row *row, const struct report_range *range)
{
    const struct report *report = row->table->report;
    const struct energy_account *account = &range->energy;
    const struct distribution *durations = range->spanned ? &range->spans : &range->durations;
    struct figure joules =
        at_most_if(range->span_upper_bound, noisy_like(durations, energy_figure(account)));
    bool resolved = account_is_resolved(account);
    if (account->covered_s > 0 && !resolved)
        joules.bound = BOUND_BELOW;
    add_energy(row, account, COMPARED | IN_TEXT, of_all_events(report, joules));
    add(row, "mean_energy_j", "J", NULL, IN_COMPARE, divided(joules, (double)durations->count));
    store(row, "energy_resolved", flag(resolved));

    /* A span is metered apart from the total, and may pass it within its error. */
    double share = account->joules / report->totals.energy.joules;
    add(row, "energy_share", "1", "Share", SHOWN, known_if(resolved, real(share > 1 ? 1 : share)));
    add(row, "power_w", "W", "Power", IN_TEXT, known_if(resolved, real(account_watts(account))));
    add(row, "sampled_power_w", "W", "Power", IN_PAGE,
        known_if(resolved, real(range->spanned ? account_watts(account)
                                               : report_range_mean(report, range, "power"))));

    struct figure own = own_figure(&range->own, of_all_events(report, joules));
    show_own_energy(row, report->totals.ranges_divided, own);
    return own;
}

static void range_add_kernels(struct figure_row *row, const struct report_range *range)
{
    const struct report *report = row->table->report;
    const struct energy_account *account = &range->gpu_energy;
    unsigned uses = STORED | IN_PAGE | IN_COMPARE | (report->kernels.list.count > 0 ? IN_TEXT : 0);
    bool known = range->traced && (range->gpu_s > 0 || !range->gpu_partial);
    bool launched_none = known && range->gpu_s == 0, at_most = range->gpu_upper_bound;
    struct figure time = at_most_if(at_most, real(known ? range->gpu_s : NAN));
    struct figure joules =
        at_most_if(at_most, launched_none ? (struct figure){0} : energy_figure(account));
    if (launched_none)
        joules.bound = BOUND_NONE;
    else if (account_is_complete(account) && !account_is_resolved(account))
        joules.bound = BOUND_BELOW;
    else if (at_most && !account_is_complete(account))
        joules.text = "-"; /* with time missing too, it is no bound either way */

    add(row, "gpu_s", "s", "GPU time", uses | COMPARED,
        of_all_kernels(report, range->gpu_partial, noisy_like(&range->launched, time)));
    add(row, "gpu_energy_j", "J", "GPU energy", uses,
        of_all_events(report, noisy_like(&range->launched, joules)));
    store(row, "gpu_energy_error_j", real(joules.error));
    store(row, "gpu_energy_complete", flag(launched_none || account_is_complete(account)));
    store(row, "gpu_upper_bound", flag(at_most));
}

static void range_add_spans(struct figure_row *row, const struct report_range *range)
{
    const struct report *report = row->table->report;
    const struct energy_account *account = &range->span_energy;
    struct figure time = real(range->spanned ? range->span_s : NAN),
                  joules = energy_figure(account);
    time = at_most_if(range->span_upper_bound, noisy_like(&range->spans, time));
    joules = at_most_if(range->span_upper_bound, noisy_like(&range->spans, joules));
    add(row, "gpu_span_s", "s", "GPU span",
        STORED | IN_PAGE | COMPARED | (report->totals.spanned ? IN_TEXT : 0),
        of_all_events(report, time));
    add(row, "gpu_span_energy_j", "J", NULL, STORED | IN_COMPARE, of_all_events(report, joules));
    store(row, "gpu_span_energy_error_j", real(account_error(account)));
    store(row, "gpu_span_energy_complete", flag(account_is_complete(account)));
    store(row, "gpu_span_count", known_if(range->spanned, integer(range->spans.count)));
}

static void range_add_per(struct figure_row *row, const struct report_range *range)
{
    const struct report *report = row->table->report;
    unsigned in_text = report->per ? IN_TEXT : 0;
    bool known = !isnan(range->units);
    struct figure joules = real(account_joules(&range->energy) / range->units);
    joules.text = account_is_resolved(&range->energy) ? NULL : "-";
    add(row, "energy_j_per", "J", "Per", IN_JSON | in_text, joules);
    add(row, "per_total", "", "Divided by", IN_JSON | in_text, real(range->units));
    add(row, "per_basis", "", NULL, IN_JSON,
        known_if(known, text(per_basis_name(range->divisor.basis))));
    add(row, "per_around", "", NULL, IN_JSON,
        known_if(known, range_name(report, range->divisor.around)));
}

/* NULL for the blank row. */
static const struct report_run *range_longest_run(const struct report *report,
                                                  const struct report_range *range)
{
    return range->durations.count > 0 ? &report->runs.items[range->longest.run] : NULL;
}

/* When and where its longest instance ran, and the most memory that one GPU held in the range. */
static void range_add_peaks(struct figure_row *row, const struct report_range *range)
{
    const struct report *report = row->table->report;
    const struct report_run *run = range_longest_run(report, range);
    double start_s = run ? range->longest_start_s : NAN;
    store(row, "max_start_s", real(start_s));
    store(row, "max_run", text(run ? run->label : NULL));
    add(row, "max_at", "s", "Longest at", IN_PAGE, real(start_s + (run ? run->offset_s : 0)));
    add(row, "max_rank", "", "On rank", STORED | IN_PAGE,
        known_if(range->longest_rank != NO_RANK, integer(range->longest_rank)));
    add(row, "max_memory_bytes", "B", "Max memory", STORED | IN_PAGE,
        real(tally_max(report_range_tally(report, range, "memory.used"))));
}

/* The text has no room for these beside the other figures of a range. It adds the name. */
void range_peak_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_range *range = item;
    const struct report_run *run = range_longest_run(report, range);
    add(row, "max_s", "s", "Longest", IN_TEXT, real(seconds(range->durations.max)));
    add(row, "max_at", "s", "At", IN_TEXT, real(range->longest_start_s + (run ? run->lead_s : 0)));
    add(row, "max_run", "", "In run", report->runs.count > 1 ? IN_TEXT : 0,
        text(run ? run->label : NULL));
    add(row, "max_rank", "", "On rank", report->range_ranks.count > 0 ? IN_TEXT : 0,
        known_if(range->longest_rank != NO_RANK, integer(range->longest_rank)));
    add(row, "max_memory_bytes", "B", "Max memory",
        tally_is_empty(report_pooled_tally(report, "memory.used")) ? 0 : IN_TEXT,
        real(tally_max(report_range_tally(report, range, "memory.used"))));
}

void range_rank_row(struct figure_row *row, const void *item)
{
    const struct range_rank *own = item;
    add_name(row, "Range", range_name(row->table->report, (int)own->range).text);
    add(row, "rank", "", "Rank", STORED | IN_PAGE, integer(own->rank));
    add(row, "count", "", "Count", STORED | IN_PAGE, integer(own->count));
    add(row, "total_s", "s", "Sum", STORED | IN_PAGE, real(own->total_ns / NS_PER_S));
    add(row, "mean_s", "s", "Mean", STORED | SHOWN,
        real(own->total_ns / NS_PER_S / (double)own->count));
    add(row, "max_s", "s", "Longest", STORED | IN_PAGE, real(seconds(own->max_ns)));
    add_moment(row, &own->longest);
}

void range_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_range *range = item;
    const struct distribution *durations = &range->durations;
    const struct straggler *slowest = &range->slowest;
    row->flood_sample = range->flood_sample;
    row->folded = range->folded;
    add_name(row, "Range", range->name);
    store(row, "parent", range_name(report, range->parent));
    add(row, "count", "", "Count", STORED | SHOWN | COMPARED,
        of_all_events(report, integer(durations->count)));
    store(row, "unfinished", integer(range->unfinished));
    add(row, "total_s", "s", NULL, STORED | IN_COMPARE,
        of_all_events(report, total_time(durations)));
    add(row, "wall_s", "s", "Time", STORED | SHOWN | IN_COMPARE,
        of_all_events(report, noisy_like(durations, real(range->wall_s))));
    add(row, "total_s", "s", "Sum", report->totals.ranges_overlap ? IN_PAGE : 0,
        total_time(durations));
    add_typical_times(row, durations, &range->quantiles, 0, false, false);
    add(row, "max_s", "s", "Longest", IN_PAGE, real(seconds(durations->max)));
    add_moment(row, &range->longest);
    struct figure own = range_add_energy(row, range);
    add(row, "busy", "1", "Busy", SHOWN, real(report_range_mean(report, range, "busy")));
    store(row, "slowest_host", text(slowest->host));
    add(row, "slowest_host_mean_s", "s", NULL, STORED | IN_COMPARE,
        noisy(slowest->noise_s, real(slowest->mean_s)));
    store(row, "other_hosts_mean_s", real(slowest->typical_s));
    range_add_kernels(row, range);
    store(row, "energy_note", text(account_note(&range->energy)));
    store(row, "max_s", real(seconds(durations->max)));
    range_add_peaks(row, range);
    store(row, "framework", text(range->framework));
    store(row, "framework_within", range_name(report, range->holder));
    store(row, "folded", flag(range->folded));
    range_add_spans(row, range);
    add(row, "slowest_host", "", "Slowest host", IN_PAGE, text(slowest->host));
    add(row, "slowest_host_mean_s", "s", "Its mean", IN_PAGE, real(slowest->mean_s));
    range_add_per(row, range);
    add(row, "slowest_host_lag", "1", "Slowest host", report->totals.many_hosts ? IN_TEXT : 0,
        real(straggler_lag(slowest)));
    store(row, "gpu_partial", flag(range->gpu_partial));
    add_cpu_energy(row, &range->cpu_energy);
    add_own_energy(row, &range->own, report->totals.ranges_divided ? COMPARED : IN_COMPARE, own);
    NESTED(row, "metrics", IN_JSON, ROWS(&range->metrics, range_metric_row), .shape = SHAPE_BY_KEY);
    NESTED(row, "range_metrics", AS_SQL_TABLE, ROWS(&range->metrics, range_metric_row),
           .sql_note = "Over a range's union and all GPUs. The mean is that of one GPU.");
    add_runs(row, &range->runs);
}
