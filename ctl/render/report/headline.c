#include "ctl/render/report/headline.h"

#include <inttypes.h>

#include "proto/base/text.h"
#include "proto/catalogue.h"
#include "proto/counters.h"

#define GPUS_NAMED_MAX 8
#define NUMBERS_NAMED_MAX 4

/* GPUs whose mean load differs by more than this are out of balance. */
#define IMBALANCE_BUSY 0.05

/* If the load is known for less than this share of the GPUs' time, its line says so. */
#define LOAD_COVERAGE 0.95

/* A host stands out if its mean is longer than the others' by this share. */
#define STRAGGLER_SHARE 0.02

/* Shares are printed to a tenth of a per cent. */
#define SHARE_GRAIN 0.001

struct figure table_figure(struct figure_table table, size_t index, const char *key)
{
    struct figure_row row;
    table_read(&table, index, IN_JSON, &row);
    return row.columns[row_find(&row, key)].figure;
}

struct quantity text_figure(struct figure figure, const char *unit)
{
    struct quantity text;
    snprintf(text.text, sizeof(text.text), "%s%.64s", figure_sign(&figure),
             quantity(figure_shown(&figure), unit).text);
    return text;
}

void text_describe_run(const struct report_run *run, struct buffer *line)
{
    const struct header_record *header = run->header;
    buffer_printf(line, "%s@%" PRId64 " on %s, %s %s, %s", header->name, header->run, header->host,
                  header->dropped_ns > 0 ? "kept from" : "started",
                  quantity_date(header->start_unix_ns).text, run->outcome);
    if (run->options)
        ARRAY_FOREACH(label, &run->options->options.labels)
            buffer_printf(line, ", %s=%s", label->key, label->value);
}

static void time_describe(const struct report *report, struct buffer *line)
{
    buffer_printf(line, "%s recorded", quantity(report->totals.recorded_s, "s").text);
    if (report->runs.count != 1) {
        buffer_printf(line, " in %zu runs", report->runs.count);
        return;
    }

    const struct report_run *run = report->runs.items;
    double paused_s = run->to_s - run->from_s - report->totals.recorded_s;
    if (paused_s > 1e-6)
        buffer_printf(line, ", %s paused", quantity(paused_s, "s").text);
    if (run->from_s > 0 || run->to_s < run->duration_s)
        buffer_printf(line, ", from %s to %s", quantity(run->from_s, "s").text,
                      quantity(run->to_s, "s").text);
}

/* The number of hosts, and the host and range by which the job loses most time. */
static void hosts_describe(const struct report *report, struct buffer *line)
{
    const struct report_range *worst = NULL;
    double most_lost_s = 0;
    if (!report->totals.many_hosts)
        return;
    ARRAY_FOREACH(range, &report->ranges) {
        struct straggler slowest = range->slowest;
        double lost_s = (slowest.mean_s - slowest.typical_s) * (double)range->hosts.items[0].count;
        if (slowest.mean_s > (1 + STRAGGLER_SHARE) * slowest.typical_s && lost_s > most_lost_s) {
            worst = range;
            most_lost_s = lost_s;
        }
    }

    buffer_printf(line, "%zu", report->hosts.count);
    if (!worst)
        return;
    struct straggler slowest = worst->slowest;
    buffer_printf(line, "; %s takes %s for %s, and the others %s", slowest.host,
                  quantity(slowest.mean_s, "s").text, worst->name,
                  quantity(slowest.typical_s, "s").text);
}

/* Three digits, but never an exponent. */
static void watt_hours_describe(double wh, struct buffer *line)
{
    if (wh >= 999.5e3)
        buffer_printf(line, " (%.0f kWh)", wh / 1000);
    else if (wh >= 999.5)
        buffer_printf(line, " (%.3g kWh)", wh / 1000);
    else if (wh >= 1)
        buffer_printf(line, " (%.3g Wh)", wh);
}

static void energy_describe(const struct report *report, struct buffer *line)
{
    const struct energy_account *energy = &report->totals.energy;
    size_t metered = 0;
    ARRAY_FOREACH(gpu, &report->gpus)
        metered += gpu->energy.account.covered_s > 0;
    if (metered == 0) {
        buffer_printf(line, "unknown: no GPU's power or energy was recorded");
        return;
    }

    buffer_printf(line, "%s", text_figure(energy_figure(energy), "J").text);
    if (account_is_widened_by(energy, energy->disputed))
        buffer_printf(line, " ± %s", quantity(energy->error, "J").text);
    watt_hours_describe(energy->joules / 3600, line);
    buffer_printf(line, " on %zu GPU%s, at a mean of %s%s", metered, plural(metered),
                  quantity(account_watts(energy), "W").text, metered > 1 ? " each" : "");
    if (metered < report->gpus.count)
        buffer_printf(line, "; %zu more without a figure", report->gpus.count - metered);
    else if (energy->missing_s > (double)report->runs.count * 2 * MISSING_UNKNOWN_S)
        buffer_printf(line, "; lacks %s of gaps", quantity(energy->missing_s, "s").text);
    if (report->totals.losses & (LOSS_OF_DATA | LOSS_GPUS))
        buffer_printf(line, "; not complete, as the warning says");
}

static void sensors_describe(const struct report *report, struct buffer *line)
{
    size_t faulty = 0;
    ARRAY_FOREACH(gpu, &report->gpus)
        if (gpu->energy.fault && faulty++ == 0)
            buffer_printf(line, "%s: %s", gpu->label, gpu->energy.fault);
    if (faulty > 1)
        buffer_printf(line, "; %zu more GPU%s with a note", faulty - 1, plural(faulty - 1));
}

static void counters_describe(const struct report *report, struct buffer *line)
{
    double joules = table_figure(report_table(report, TABLE_TOTALS), 0, "counters_energy_j").value;
    if (joules > 0 && report->totals.energy.covered_s > 0)
        buffer_printf(line,
                      "the energy includes about %s (%d W a GPU) that CUPTI's sampling drew; "
                      "--counter-set light draws none",
                      quantity(joules, "J").text, CUPTI_SAMPLING_WATTS);
}

static void per_describe(const struct report *report, struct buffer *line)
{
    struct figure_table per = table_figure(report_table(report, TABLE_TOTALS), 0, "per").table;
    if (per.count > 0)
        buffer_printf(line, "%s for each of %s %s",
                      quantity(table_figure(per, 0, "energy_j_per").value, "J").text,
                      quantity(report->totals.per_total, "").text, report->per);
}

static void idle_describe(const struct report *report, const struct idle *idle,
                          const struct tally *busy, struct buffer *line)
{
    const struct tally *time = &idle->time;
    const char *separator = line->size > 0 ? "; " : "";
    if (time->integral > 0)
        buffer_printf(line, "%sidle for %s%s (%s)", separator, quantity(time->integral, "s").text,
                      report->gpus.count > 1 ? " of GPU time" : "",
                      quantity(tally_mean(time), "1").text);
    else if (idle->source != IDLE_BY_BUSY)
        buffer_printf(line, "%sno idle time", separator);

    if (idle->source != IDLE_BY_BUSY)
        buffer_printf(line, ", by %s",
                      idle->source == IDLE_BY_KERNELS ? "traced kernels and copies"
                                                      : "hardware counters");
    else if (idle_misses_waits(idle, busy))
        buffer_printf(line, time->integral > 0 ? ", and in waits too short for `busy` to time"
                                               : "; its waits are too short for `busy` to time");
    else if (tally_mean(busy) + tally_mean(time) > 1 + SHARE_GRAIN)
        buffer_printf(line, ", as under %.0f%% busy is idle", 100 * IDLE_BUSY);
}

static void load_describe(const struct report *report, struct buffer *line)
{
    struct tally busy = *report_pooled_tally(report, "busy");
    struct idle idle = report->totals.idle;
    if (!isnan(tally_mean(&busy)))
        buffer_printf(line, "%s busy", quantity(tally_mean(&busy), "1").text);
    if (idle_source_name(&idle))
        idle_describe(report, &idle, &busy, line);
    if (line->size == 0)
        return;

    double known_s = isnan(tally_mean(&busy)) ? idle.time.seconds : busy.seconds;
    double coverage = known_s / (report->totals.energy.covered_s + report->totals.energy.missing_s);
    if (coverage < LOAD_COVERAGE)
        buffer_printf(line, "; known for only %s of %s", quantity(coverage, "1").text,
                      report->gpus.count > 1 ? "GPU time" : "the time");
}

static void balance_describe(const struct report *report, struct buffer *line)
{
    const struct report_gpu *least = NULL, *most = NULL;
    double low = INFINITY, high = -INFINITY;
    ARRAY_FOREACH(gpu, &report->gpus) {
        double busy = tally_mean(report_tally(report, &gpu->metrics, "busy"));
        least = busy < low ? gpu : least;
        most = busy > high ? gpu : most;
        low = fmin(low, busy);
        high = fmax(high, busy);
    }
    if (least && most && high - low > IMBALANCE_BUSY)
        buffer_printf(line, "%s is %s busy, and %s is %s", least->label, quantity(low, "1").text,
                      most->label, quantity(high, "1").text);
}

static void throttle_describe(const struct report *report, struct buffer *line)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        const char *reason = throttle_reason(catalogue[metric].name);
        double throttled_s = report_pooled_tally(report, catalogue[metric].name)->integral;
        if (reason && throttled_s > 0)
            buffer_printf(line, "%s%s by %s", line->size ? ", " : "",
                          quantity(throttled_s, "s").text, reason);
    }
    if (line->size > 0 && report->gpus.count > 1)
        buffer_printf(line, " (summed over GPUs)");
}

/* Why a GPU's joules may not be the session's alone, as a place in shared_describe's list. */
static int gpu_sharing(const struct report_gpu *gpu)
{
    return gpu->shared == SHARED_YES     ? 0
           : gpu->partitioned            ? 1
           : gpu->shared == SHARED_MAYBE ? 2
                                         : -1;
}

static void shared_describe(const struct report *report, struct buffer *line)
{
    static const char *const phrases[] = {
        "also ran work from outside the session, which the figures include",
        "ran in partitions, such as MIG slices, which have no sensors of their own",
        "ran a process that may not be the session's"};
    for (int kind = 0; kind < (int)COUNT_OF(phrases); kind++) {
        size_t count = 0;
        ARRAY_FOREACH(gpu, &report->gpus)
            if (gpu_sharing(gpu) == kind && count++ < GPUS_NAMED_MAX)
                buffer_printf(line, "%s%s", count > 1 ? ", " : line->size ? "; " : "", gpu->label);
        if (count > GPUS_NAMED_MAX)
            buffer_printf(line, " and %zu more", count - GPUS_NAMED_MAX);
        if (count > 0)
            buffer_printf(line, " %s", phrases[kind]);
    }
    if (line->size > 0)
        buffer_printf(line, ". The joules are the whole card's");
}

static void own_describe(const struct report *report, struct buffer *line)
{
    const struct own_energy *own = &report->totals.own;
    bool shared = false;
    ARRAY_FOREACH(gpu, &report->gpus)
        shared |= gpu_sharing(gpu) >= 0;
    if (own->unknown && shared)
        buffer_printf(line, "unknown: %s", own->unknown);
    else if (!own->unknown && own->divided)
        buffer_printf(
            line,
            "%s ± %s, an allocation by time on the GPU; %s was idle draw, and %s falls to "
            "others",
            quantity(own->joules, "J").text, quantity(own->error, "J").text,
            quantity(own->idle_j, "J").text,
            quantity(own_energy_left(own, report->totals.energy.joules), "J").text);
    else if (report->totals.ranges_divided || (report->totals.processes_divided && !own->unknown))
        buffer_printf(line, "an allocation: what runs side by side shares the session's energy");
}

static void bounds_describe(const struct report *report, struct buffer *line)
{
    bool bounded = false;
    ARRAY_FOREACH(kernel, &report->kernels.list)
        bounded |= kernel->upper_bound;
    ARRAY_FOREACH(copy, &report->copies.list)
        bounded |= copy->upper_bound;
    if (bounded)
        buffer_printf(line, "GPU time, GPU energy and kernels' times with a ≤ are upper bounds: "
                            "others' work can run within them");
}

static void gaps_describe(const struct report *report, struct buffer *line)
{
    const struct report_note *longest = report->gaps.items;
    ARRAY_FOREACH(gap, &report->gaps)
        longest = gap->end_s - gap->start_s > longest->end_s - longest->start_s ? gap : longest;
    if (report->gaps.count > 0)
        buffer_printf(line, "%zu, %s %s: %s", report->gaps.count,
                      report->gaps.count > 1 ? "the longest" : "of",
                      quantity(longest->end_s - longest->start_s, "s").text, longest->text);
}

static void dropped_describe(const struct report *report, struct buffer *line)
{
    if (report->totals.dropped_events > 0)
        buffer_printf(line, "%.0f of the application's events, so ranges and counts fall short",
                      report->totals.dropped_events);
    for (const struct report_drop *drop = report->totals.drops.items;
         drop < report->totals.drops.items + report->totals.drops.count; drop++)
        buffer_printf(line, ". For %.0f, %s: %s", drop->count, drop->reason, drop->remedy);
}

static void not_finite_describe(const struct report *report, struct buffer *line)
{
    const report_numbers *kinds[] = {&report->values, &report->counts};
    size_t names = 0;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        ARRAY_FOREACH(number, kinds[kind]) {
            if (number->not_finite == 0 || names++ >= NUMBERS_NAMED_MAX)
                continue;
            const struct report_run *run = &report->runs.items[number->first_not_finite.run];
            bool several = report->runs.count > 1;
            buffer_printf(line, "%s%s turned %s at %s%s%s (%" PRId64 " of %" PRId64 ")",
                          line->size ? ", " : "", number->name,
                          not_finite_word(number->first_not_finite.value),
                          quantity(run->lead_s + number->first_not_finite.time_s, "s").text,
                          several ? " in " : "", several ? run->label : "", number->not_finite,
                          number->not_finite + number->tally.count);
        }
    if (names > NUMBERS_NAMED_MAX)
        buffer_printf(line, " and %zu more", names - NUMBERS_NAMED_MAX);
    if (names > 0)
        buffer_printf(line, "; means and totals leave those out");
}

static void folding_describe(const struct report *report, struct buffer *line)
{
    if (report->totals.folding_note)
        buffer_printf(line, "%s", report->totals.folding_note);
}

/* Names the first of the gravest events, which a flood of harmless ones must not hide. */
static void events_describe(const struct report *report, struct buffer *line)
{
    static const char *const verdicts[HEALTH_LEVELS] = {[HEALTH_HARMLESS] = ", which is harmless",
                                                        [HEALTH_PROGRAM] =
                                                            ", which is no fault of the GPU's"};
    const struct report_note *first = NULL;
    struct event_meaning gravest = {0};
    ARRAY_FOREACH(event, &report->events) {
        struct event_meaning meaning = event_meaning(event->name, event->code);
        if (!first || meaning.level > gravest.level) {
            first = event;
            gravest = meaning;
        }
    }
    if (first)
        buffer_printf(line, "%zu event%s, %s %s %" PRId64 " at %s: %s%s", report->events.count,
                      plural(report->events.count),
                      first == report->events.items ? "first" : "the gravest", first->name,
                      first->code, quantity(first->start_s, "s").text, gravest.text,
                      verdicts[gravest.level] ?: "");
}

/* Counts the errors of all GPUs together, also those that are too few for a finding. */
static void errors_describe(const struct report *report, struct buffer *line)
{
    for (const struct symptom *symptom = symptoms; symptom < symptoms + SYMPTOMS; symptom++) {
        double count = 0;
        ARRAY_FOREACH(gpu, &report->gpus)
            ARRAY_FOREACH(seen, &gpu->health.symptoms)
                count += seen->symptom == symptom ? seen->count : 0;
        if (symptom->kind == SYMPTOM_COUNT && count > 0)
            buffer_printf(line, "%s%.0f %s%s", line->size > 0 ? ", " : "", count, symptom->text,
                          count == 1 ? "" : "s");
    }
}

/* Kernels whose names tell nothing get no line. */
static void categories_describe(const struct report *report, struct buffer *line)
{
    struct figure_table table = report_table(report, TABLE_CATEGORIES);
    if (!report_has_categories(report))
        return;
    for (size_t i = 0; i < table.count; i++)
        buffer_printf(line, "%s%s %s", i > 0 ? ", " : "",
                      quantity(table_figure(table, i, "time_share").value, "1").text,
                      report->categories.list.items[i].name);
}

static void matrix_describe(const struct report *report, struct buffer *line)
{
    double share = tally_mean(report_pooled_tally(report, "matrix.active"));
    double flops = tally_mean(report_pooled_tally(report, "matrix.flops"));
    if (isfinite(share))
        buffer_printf(line, "%s of the matrix units' peak%s", quantity(share, "1").text,
                      isfinite(flops) ? ": " : "");
    if (isfinite(flops))
        buffer_printf(line, "%s%s, %s", quantity(flops, "FLOP/s").text,
                      report->gpus.count > 1 ? " a GPU" : "", report_matrix_note(report));
}

static void cpu_describe(const struct report *report, struct buffer *line)
{
    const struct energy_account *energy = &report->totals.cpu_energy;
    if (energy->covered_s <= 0)
        return;
    buffer_printf(line, "%s more in whole CPU sockets",
                  text_figure(cpu_energy_figure(energy), "J").text);
    if (account_is_resolved(energy))
        buffer_printf(line, ", at a mean of %s%s", quantity(account_watts(energy), "W").text,
                      report->totals.many_hosts ? " a host" : "");
    if (report->totals.cpu_energy_note)
        buffer_printf(line, "; some runs have none: %s", report->totals.cpu_energy_note);
}

const struct headline headlines[] = {
    {"Time", time_describe},          {"Hosts", hosts_describe},
    {"Energy", energy_describe},      {"CPU", cpu_describe},
    {"Sensors", sensors_describe},    {"Counters", counters_describe},
    {"Cost", per_describe},           {"Load", load_describe},
    {"Kernels", categories_describe}, {"Matrix", matrix_describe},
    {"Imbalance", balance_describe},  {"Throttled", throttle_describe},
    {"Shared", shared_describe},      {"Own energy", own_describe},
    {"Bounds", bounds_describe},      {"Gaps", gaps_describe},
    {"Dropped", dropped_describe},    {"Not finite", not_finite_describe},
    {"Folded", folding_describe},     {"Errors", errors_describe},
    {"Driver", events_describe},      {0},
};
