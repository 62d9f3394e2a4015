#include "ctl/figures/columns/columns.h"

#include "proto/counters.h"

struct figure noisy(double noise, struct figure figure)
{
    figure.noise = noise;
    return figure;
}

struct figure noisy_like(const struct distribution *durations, struct figure figure)
{
    double noise = distribution_mean_noise(durations) * (double)durations->count;
    return noisy(durations->sum > 0 ? figure.value * noise / durations->sum : noise, figure);
}

struct figure divided(struct figure figure, double divisor)
{
    figure.value /= divisor;
    figure.noise /= fabs(divisor);
    figure.error /= fabs(divisor);
    figure.bound = BOUND_NONE;
    return figure;
}

struct figure at_most_if(bool upper_bound, struct figure figure)
{
    if (upper_bound) {
        figure.flaw = UPPER_BOUND_FLAW;
        figure.bound = BOUND_AT_MOST;
    }
    return figure;
}

struct figure of_whole_reels(const struct report *report, struct figure figure)
{
    if (report->totals.losses & LOSS_OF_DATA && !figure.flaw)
        figure.flaw = "a reel, or a part of one, could not be read";
    if (report->totals.recorded_s == 0 && !figure.flaw)
        figure.flaw = "nothing was recorded";
    return figure;
}

struct figure of_all_events(const struct report *report, struct figure figure)
{
    if (report->totals.dropped_events > 0 && !figure.flaw)
        figure.flaw = "the application dropped events";
    if (report->totals.losses & LOSS_DETAIL && !figure.flaw)
        figure.flaw = "some ranges or kernels lie past a limit";
    return of_whole_reels(report, figure);
}

struct figure of_some_kernels(bool partial, struct figure figure)
{
    if (partial)
        figure.flaw = "kernels were traced for only a part of the time";
    return figure;
}

struct figure of_all_kernels(const struct report *report, bool partial, struct figure figure)
{
    if (partial && figure.bound == BOUND_AT_MOST)
        figure.text = "-"; /* it is no bound either way */
    else if (partial && figure.type == FIGURE_REAL && isfinite(figure.value))
        figure.bound = BOUND_AT_LEAST;
    return of_all_events(report, of_some_kernels(partial, figure));
}

struct figure energy_figure(const struct energy_account *account)
{
    struct figure energy = real(account_joules(account));
    energy.error = account_error(account);
    if (account->covered_s > 0 && !account_is_complete(account)) {
        energy.flaw = "some of its time, or some GPU, has no energy figure";
        energy.bound = BOUND_AT_LEAST;
    } else if (account->covered_s > 0 && !account_is_resolved(account)) {
        energy.flaw = account_note(account) ?: "it is too short for the power sensor";
    }
    return energy;
}

struct figure run_label(const struct report *report, uint32_t run)
{
    return text(run < report->runs.count ? report->runs.items[run].label : NULL);
}

struct report_pooled_metric metric_at(const struct report *report, size_t number)
{
    return number < report->metrics.count ? report->metrics.items[number]
                                          : (struct report_pooled_metric){0};
}

void add_name(struct figure_row *row, const char *heading, const char *name)
{
    row->name = row->short_name = name;
    add(row, "name", "", heading, STORED | SHOWN, text(name));
}

static void moment_row(struct figure_row *row, const void *item)
{
    const struct moment *moment = item;
    int64_t origin = report_origin(row->table->report);
    store(row, "start", real(seconds(moment->start_unix_ns - origin)));
    store(row, "end", real(seconds(moment->end_unix_ns - origin)));
    store(row, "run", integer(moment->run));
    store(row, "pid", known_if(moment->pid, integer(moment->pid)));
    store(row, "gpu", text(moment->gpu));
}

void add_moment(struct figure_row *row, const struct moment *moment)
{
    row->moment = *moment;
    NESTED(row, "moment", FOR_PAGE_SCRIPT, &row->moment, moment->end_unix_ns != 0, 0, moment_row,
           SHAPE_ONE_ROW);
}

void add_energy(struct figure_row *row, const struct energy_account *account, unsigned uses,
                struct figure joules)
{
    add(row, "energy_j", "J", "Energy", STORED | SHOWN | uses, joules);
    store(row, "energy_error_j", real(account_error(account)));
    store(row, "energy_complete", flag(account_is_complete(account)));

    struct figure error = real(account_error(account) / account_joules(account));
    error.bound = account->joules > 0 ? BOUND_EITHER_WAY : BOUND_NONE;
    if (joules.bound == BOUND_BELOW)
        error.text = account_note(account) ? "unresolved" : "too short";
    add(row, "energy_error_share", "1", "Error", IN_PAGE | (uses & IN_TEXT), error);
}

struct figure cpu_energy_figure(const struct energy_account *account)
{
    struct figure joules = energy_figure(account);
    if (account_is_complete(account) && !account_is_resolved(account))
        joules.bound = BOUND_BELOW;
    return joules;
}

void add_cpu_energy(struct figure_row *row, const struct energy_account *account)
{
    bool measured = row->table->report->totals.cpu_energy.covered_s > 0;
    add(row, "cpu_energy_j", "J", "CPU energy", STORED | (measured ? SHOWN : 0),
        cpu_energy_figure(account));
    store(row, "cpu_energy_error_j", real(account_error(account)));
    store(row, "cpu_energy_complete", flag(account_is_complete(account)));
}

struct figure own_figure(const struct own_energy *own, struct figure whole)
{
    if (own->unknown || isnan(whole.value))
        return real(NAN);
    whole.noise *= whole.value > 0 ? own->joules / whole.value : 1;
    whole.value = own->joules;
    whole.error = own->error;
    return whole;
}

void add_own_energy(struct figure_row *row, const struct own_energy *own, unsigned uses,
                    struct figure joules)
{
    add(row, "own_energy_j", "J", uses & IN_COMPARE_TEXT ? "Own energy" : NULL, STORED | uses,
        joules);
    store(row, "own_energy_error_j", real(joules.error));
    store(row, "own_energy_note", text(own->unknown));
}

void show_own_energy(struct figure_row *row, bool shown, struct figure joules)
{
    struct figure error = real(joules.error);
    error.bound = isnan(joules.error) ? BOUND_NONE : BOUND_EITHER_WAY;
    add(row, "own_j", "J", "Own energy", shown ? SHOWN : 0, joules);
    add(row, "own_error_j", "J", "Own error", shown ? SHOWN : 0, error);
}

void add_others_energy(struct figure_row *row, const struct own_energy *own, double whole)
{
    bool known = !own->unknown && !isnan(whole);
    store(row, "shared_idle_energy_j", known_if(known, real(own->idle_j)));
    store(row, "others_energy_j", known_if(known, real(own_energy_left(own, whole))));
}

void add_counters_energy(struct figure_row *row, double cupti_s)
{
    store(row, "counters_energy_j", known_if(cupti_s > 0, real(cupti_s * CUPTI_SAMPLING_WATTS)));
}

void text_row(struct figure_row *row, const void *item)
{
    store(row, "text", text(*(const char *const *)item));
}

static void run_set_row(struct figure_row *row, const void *item)
{
    store(row, "ref", run_label(row->table->report, *(const uint32_t *)item));
}

void add_runs(struct figure_row *row, const run_set *runs)
{
    NESTED(row, "runs", IN_JSON, ROWS(runs, run_set_row));
}

void add_tally(struct figure_row *row, const struct tally *tally, bool known)
{
    store(row, "count", known_if(known, integer(tally->count)));
    store(row, "mean", real(tally_mean(tally)));
    store(row, "min", real(tally_min(tally)));
    store(row, "max", real(tally_max(tally)));
}

void add_reason(struct figure_row *row, const char *reason)
{
    add(row, "reason", "", NULL, reason ? STORED : IN_SQL, text(reason));
}

struct figure total_time(const struct distribution *durations)
{
    return noisy_like(durations, real(durations->sum / NS_PER_S));
}

void add_typical_times(struct figure_row *row, const struct distribution *durations,
                       const struct quantiles *quantiles, unsigned median_uses, bool at_most,
                       bool partial)
{
    add(row, "mean_s", "s", "Mean", STORED | SHOWN | COMPARED,
        of_some_kernels(partial, at_most_if(at_most, divided(total_time(durations),
                                                             (double)durations->count))));
    add(row, "median_s", "s", "Median", STORED | IN_COMPARE | median_uses,
        of_some_kernels(partial, at_most_if(at_most, noisy(quantiles->median_noise_s,
                                                           real(quantiles->median_s)))));
    add(row, "p95_s", "s", "P95", STORED | SHOWN | IN_COMPARE,
        of_some_kernels(
            partial, at_most_if(at_most, noisy(quantiles->p95_noise_s, real(quantiles->p95_s)))));
}
