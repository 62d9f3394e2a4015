#include "ctl/figures/compare/kinds.h"

#include "proto/base/text.h"

static struct estimate measured(double value)
{
    return (struct estimate){value, NAN, NAN, NULL};
}

static struct estimate noisy(struct estimate estimate, double noise)
{
    estimate.noise = noise;
    return estimate;
}

static struct estimate energy_estimate(const struct energy_account *account)
{
    struct estimate energy = {account_joules(account), NAN, account_error(account), NULL};
    if (account->covered_s > 0 && !account_is_complete(account))
        energy.flaw = "some of its time, or some GPU, has no energy figure";
    else if (account->covered_s > 0 && !account_is_resolved(account))
        energy.flaw = account_note(account) ?: "it is too short for the power sensor";
    return energy;
}

static struct estimate divided(struct estimate estimate, double divisor)
{
    estimate.value /= divisor;
    estimate.noise /= fabs(divisor);
    estimate.error /= fabs(divisor);
    return estimate;
}

static struct estimate intact(const struct report *report, struct estimate estimate)
{
    if (report->losses & LOSS_OF_DATA && !estimate.flaw)
        estimate.flaw = "a reel, or a part of one, could not be read";
    if (report->recorded_s == 0 && !estimate.flaw)
        estimate.flaw = "nothing was recorded";
    return estimate;
}

/* For a figure that is short by whatever events were lost. */
static struct estimate summed(const struct report *report, struct estimate estimate)
{
    if (report->dropped_events > 0 && !estimate.flaw)
        estimate.flaw = "the application dropped events";
    if (report->losses & LOSS_DETAIL && !estimate.flaw)
        estimate.flaw = "some ranges or kernels lie past a limit";
    return intact(report, estimate);
}

static struct estimate bounded(struct estimate estimate, bool upper_bound)
{
    if (upper_bound)
        estimate.flaw = UPPER_BOUND_FLAW;
    return estimate;
}

/* For a figure that grows with the durations, and so has their relative noise. */
static struct estimate following(const struct distribution *durations, struct estimate estimate)
{
    double noise = distribution_mean_noise(durations) * (double)durations->count;
    estimate.noise = durations->sum > 0 ? estimate.value * noise / durations->sum : noise;
    return estimate;
}

static struct estimate quantile_estimate(struct distribution *durations, double share)
{
    return (struct estimate){distribution_quantile(durations, share) / NS_PER_S,
                             distribution_quantile_noise(durations, share) / NS_PER_S, NAN, NULL};
}

/* clang-format off */
#define DURATION_FIGURES(total_heading)                                                            \
    {"count", "", "COUNT"}, {"mean_s", "s", "MEAN"}, {"median_s", "s", NULL},                      \
    {"p95_s", "s", NULL}, {"total_s", "s", total_heading}
/* clang-format on */

/* Gives the place after them. */
static struct estimate *durations_read(const struct report *report, struct distribution *durations,
                                       struct estimate *next)
{
    struct estimate total = following(durations, measured(durations->sum / NS_PER_S));
    *next++ = summed(report, measured((double)durations->count));
    *next++ = divided(total, (double)durations->count);
    *next++ = quantile_estimate(durations, 0.5);
    *next++ = quantile_estimate(durations, 0.95);
    *next++ = summed(report, total);
    return next;
}

static const char *totals_name(const struct report *report, size_t index)
{
    (void)report;
    return index == 0 ? "" : NULL;
}

static void totals_read(struct report *report, size_t index, struct estimate *next)
{
    (void)index;
    struct run_noises noises = report_run_noises(report, &report->all_runs);
    *next++ = intact(report, noisy(measured(report->recorded_s), noises.recorded_s));
    *next = intact(report, noisy(energy_estimate(&report->energy), noises.energy_j));
}

static const char *range_name(const struct report *report, size_t index)
{
    return index < report->ranges.count ? report->ranges.items[index].name : NULL;
}

static void range_read(struct report *report, size_t index, struct estimate *next)
{
    struct report_range *range = &report->ranges.items[index];
    struct distribution *durations = &range->durations;
    struct estimate energy = following(durations, energy_estimate(&range->energy));
    next = durations_read(report, durations, next);
    *next++ = summed(report, following(durations, measured(range->wall_s)));
    *next++ = summed(report, energy);
    *next++ = divided(energy, (double)durations->count);

    struct estimate gpu_energy =
        report_range_is_idle(range) ? (struct estimate){0} : energy_estimate(&range->gpu_energy);
    struct estimate gpu_time = measured(range->traced ? range->gpu_s : NAN);
    *next++ =
        summed(report, following(&range->launched, bounded(gpu_time, range->gpu_upper_bound)));
    *next++ =
        summed(report, following(&range->launched, bounded(gpu_energy, range->gpu_upper_bound)));

    struct straggler slowest = report_range_straggler(report, range);
    *next = noisy(measured(slowest.mean_s), slowest.noise_s);
}

static const char *host_name(const struct report *report, size_t index)
{
    return index < report->hosts.count ? report->hosts.items[index].name : NULL;
}

static void host_read(struct report *report, size_t index, struct estimate *next)
{
    const struct report_host *host = &report->hosts.items[index];
    struct run_noises noises = report_run_noises(report, &host->runs);
    *next++ = intact(report, noisy(measured(host->recorded_s), noises.recorded_s));
    *next++ = intact(report, noisy(energy_estimate(&host->energy), noises.energy_j));
    *next = noisy(measured(tally_mean(&host->busy)), noises.busy);
}

static const char *activity_name(const struct report_activities *activities, size_t index)
{
    return index < activities->list.count ? activities->list.items[index].name : NULL;
}

static void launched_read(struct report *report, struct report_activity *activity,
                          struct estimate *count)
{
    const struct estimate *end = durations_read(report, &activity->durations, count);
    for (struct estimate *time = count + 1; time < end; time++)
        *time = bounded(*time, activity->upper_bound);
}

static const char *kernel_name(const struct report *report, size_t index)
{
    return activity_name(&report->kernels, index);
}

static void kernel_read(struct report *report, size_t index, struct estimate *next)
{
    launched_read(report, &report->kernels.list.items[index], next);
}

static const char *copy_name(const struct report *report, size_t index)
{
    return activity_name(&report->copies, index);
}

static void copy_read(struct report *report, size_t index, struct estimate *next)
{
    launched_read(report, &report->copies.list.items[index], next);
}

static const char *call_name(const struct report *report, size_t index)
{
    return activity_name(&report->calls, index);
}

static void call_read(struct report *report, size_t index, struct estimate *next)
{
    durations_read(report, &report->calls.list.items[index].durations, next);
}

/* Flaws a number's estimates if they leave some of its instances out. */
static void number_check(const struct report_number *number, struct estimate *estimates)
{
    for (size_t i = 0; number->not_finite > 0 && i < FIGURES_MAX; i++)
        estimates[i].flaw = "it turned NaN or infinite";
}

static const char *count_name(const struct report *report, size_t index)
{
    return index < report->counts.count ? report->counts.items[index].name : NULL;
}

static void count_read(struct report *report, size_t index, struct estimate *next)
{
    const struct report_number *count = &report->counts.items[index];
    struct estimate *first = next;
    double total = count->tally.sum, noise = noise_of_sum(&count->noise, report->in_step);
    *next++ = summed(report, measured(total));
    *next++ = summed(report, divided(noisy(measured(total), noise), count->recorded_s));

    struct estimate energy = energy_estimate(&count->energy);
    energy.noise =
        energy.value * hypot(noise / total, report_run_noises(report, &count->runs).power_share);
    *next = summed(report, divided(energy, total));
    number_check(count, first);
}

static const char *value_name(const struct report *report, size_t index)
{
    return index < report->values.count ? report->values.items[index].name : NULL;
}

static void value_read(struct report *report, size_t index, struct estimate *next)
{
    const struct report_number *value = &report->values.items[index];
    struct estimate *first = next;
    *next++ = noisy(measured(tally_mean(&value->tally)),
                    noise_of_sum(&value->noise, report->in_step) / (double)value->tally.count);
    *next++ = noisy(measured(tally_min(&value->tally)), value->min_noise);
    *next++ = noisy(measured(tally_max(&value->tally)), value->max_noise);
    *next = noisy(measured(value->last), value->last_noise);
    number_check(value, first);
}

/* clang-format off */
const struct kind kinds[KINDS] = {
    [KIND_TOTALS] = {
        NULL, "totals", "",
        {{"recorded_s", "s", "Time"}, {"energy_j", "J", "Energy"}},
        NULL, totals_name, totals_read},
    [KIND_RANGE] = {
        "range", "ranges", "RANGE",
        {DURATION_FIGURES(NULL), {"wall_s", "s", NULL}, {"energy_j", "J", "ENERGY"},
         {"mean_energy_j", "J", NULL}, {"gpu_s", "s", "GPU TIME"}, {"gpu_energy_j", "J", NULL},
         {"slowest_host_mean_s", "s", NULL}},
        "wall_s", range_name, range_read},
    [KIND_HOST] = {
        "host", "hosts", "HOST",
        {{"recorded_s", "s", "TIME"}, {"energy_j", "J", "ENERGY"}, {"busy", "1", "BUSY"}},
        NULL, host_name, host_read},
    [KIND_KERNEL] = {
        "kernel", "kernels", "KERNEL", {DURATION_FIGURES("TOTAL")},
        "total_s", kernel_name, kernel_read},
    [KIND_COPY] = {
        "copy", "copies", "COPY", {DURATION_FIGURES("TOTAL")},
        "total_s", copy_name, copy_read},
    [KIND_CALL] = {
        "call", "calls", "CALL", {DURATION_FIGURES("TOTAL")},
        "total_s", call_name, call_read},
    [KIND_COUNT] = {
        "count", "counts", "COUNT",
        {{"total", "", NULL}, {"per_s", "", "A SECOND"}, {"energy_j_per", "J", "ENERGY EACH"}},
        NULL, count_name, count_read},
    [KIND_VALUE] = {
        "value", "values", "VALUE",
        {{"mean", "", "MEAN"}, {"min", "", NULL}, {"max", "", NULL}, {"last", "", "LAST"}},
        NULL, value_name, value_read},
};
/* clang-format on */

const struct figure *kind_figure(const struct kind *kind, const char *key)
{
    FIGURE_FOREACH(figure, kind)
        if (text_equal(figure->key, key))
            return figure;
    return NULL;
}
