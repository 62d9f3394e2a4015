#include "ctl/figures/compare/comparison.h"

#include <stdarg.h>
#include <stdio.h>

#include "proto/base/text.h"
#include "proto/counters.h"
#include "proto/tracers.h"

/* Sums taken in another order differ by about this share. */
#define ROUNDING 1e-12

/* Sides did unlike amounts of work if one took this multiple of the other's steps. */
#define UNLIKE_STEPS 1.1

const char *side_name(enum side side)
{
    return side == BEFORE ? "before" : "after";
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_UNKNOWN] = "unknown", [VERDICT_UNSURE] = "unsure", [VERDICT_SAME] = "same",
        [VERDICT_NOISE] = "noise",     [VERDICT_ERROR] = "error",   [VERDICT_CHANGED] = "changed",
    };
    return names[verdict];
}

static enum verdict difference_verdict(const struct difference *difference)
{
    double size = fabs(difference->change);
    if (!isfinite(size))
        return VERDICT_UNKNOWN;
    if (difference->sides[BEFORE].flaw || difference->sides[AFTER].flaw)
        return VERDICT_UNSURE;
    if (size == 0)
        return VERDICT_SAME;
    if (size > difference->margin)
        return VERDICT_CHANGED;
    return size <= difference->error || isnan(difference->noise) ? VERDICT_ERROR : VERDICT_NOISE;
}

static struct difference difference_of(const struct figure_column *column, struct figure before,
                                       struct figure after)
{
    double change = after.value - before.value;
    if (isfinite(change) && fabs(change) <= ROUNDING * fabs(before.value))
        change = 0;

    /* Noise is independent between the sides. An error is a bound, so errors add up. */
    struct difference difference = {
        .key = column->key,
        .unit = column->unit,
        .heading = column->uses & IN_COMPARE_TEXT ? column->heading : NULL,
        .sides = {before, after},
        .change = change,
        .relative = change == 0 ? 0 : change / fabs(before.value),
        .noise = sqrt(before.noise * before.noise + after.noise * after.noise),
        .error = before.error + after.error,
    };
    difference.margin = fmax(difference.noise, 0) + fmax(difference.error, 0);
    difference.verdict = difference_verdict(&difference);
    return difference;
}

void comparison_read(const struct comparison *comparison, enum table_id id,
                     const struct match *match, struct differences *differences)
{
    struct figure_table tables[SIDES];
    struct figure_row rows[SIDES];
    for (enum side side = BEFORE; side < SIDES; side++) {
        tables[side] =
            (match->is_group ? group_table : report_table)(&comparison->reports[side], id);
        table_read(&tables[side], match->places[side], IN_COMPARE, &rows[side]);
        for (size_t i = 0; match->places[side] == NO_ROW && i < rows[side].count; i++)
            rows[side].columns[i].figure =
                (struct figure){.value = NAN, .noise = NAN, .error = NAN};
    }
    differences->count = rows[BEFORE].count;
    for (size_t i = 0; i < differences->count; i++) {
        /* The text has a column that either side has a use for. */
        const struct figure_column *before = &rows[BEFORE].columns[i],
                                   *after = &rows[AFTER].columns[i];
        differences->items[i] = difference_of(after->uses & IN_COMPARE_TEXT ? after : before,
                                              before->figure, after->figure);
    }
}

struct straggler comparison_straggler(const struct comparison *comparison,
                                      const struct match *match, enum side side)
{
    const struct report *report = &comparison->reports[side];
    if (match->places[side] == NO_ROW)
        return (struct straggler){NULL, NAN, NAN, NAN};
    return report->ranges.items[match->places[side]].slowest;
}

static int match_compare(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return ORDER(a->folded, b->folded) ?: ORDER(b->rank, a->rank) ?: strverscmp(a->name, b->name);
}

static void comparison_match_table(struct comparison *comparison, enum table_id id)
{
    CLEANUP(texts_deinit) struct texts names = {0};
    __auto_type matches = &comparison->matches[id];
    for (enum side side = BEFORE; side < SIDES; side++) {
        struct figure_table table = report_table(&comparison->reports[side], id);
        for (size_t i = 0; table.uses & IN_COMPARE && i < table.count; i++) {
            struct figure_row row;
            table_read(&table, i, IN_COMPARE, &row);
            size_t place = (size_t)texts_add(&names, row.name);
            if (place == matches->count)
                ARRAY_PUSH(matches, (struct match){row.name,
                                                   {NO_ROW, NO_ROW},
                                                   .short_name = row.short_name,
                                                   .folded = true});

            struct match *match = &matches->items[place];
            match->places[side] = i;
            match->folded &= row.folded;
            if (table.rank)
                match->rank =
                    fmax(match->rank, row.columns[row_find(&row, table.rank)].figure.value);
        }
    }
    ARRAY_SORT(matches, match_compare);
}

__attribute__((format(printf, 3, 4))) static void
comparison_warn(struct comparison *comparison, enum side side, const char *format, ...)
{
    char text[2048];
    int start = snprintf(text, sizeof(text), "%s: ", side_name(side));
    va_list values;
    va_start(values, format);
    vsnprintf(text + start, sizeof(text) - (size_t)start, format, values);
    va_end(values);
    texts_add(&comparison->warnings, text);
}

static const char *report_gpu_unlike(const struct report *report, const struct report *others)
{
    ARRAY_FOREACH(gpu, &report->gpus) {
        size_t at = 0;
        while (at < others->gpus.count && !text_equal(others->gpus.items[at].name, gpu->name))
            at++;
        if (at == others->gpus.count)
            return gpu->name;
    }
    return NULL;
}

bool run_has_failed(const struct report_run *run)
{
    return run->stop &&
           (text_equal(run->stop->reason, STOP_INTERRUPTED) || run->stop->exit_status.value != 0);
}

static int64_t report_tracers(const struct report *report)
{
    int64_t tracers = 0;
    ARRAY_FOREACH(run, &report->runs)
        tracers |= run->tracers;
    return tracers;
}

static bool report_has_kernels(const struct report *report)
{
    return report->kernels.list.count + report->copies.list.count > 0;
}

static bool report_has_counters(const struct report *report, const struct options *like)
{
    ARRAY_FOREACH(run, &report->runs)
        if (run->options && text_equal(run->options->options.counter_set, like->counter_set) &&
            run->options->options.counter_interval_ns == like->counter_interval_ns)
            return true;
    return false;
}

#define COSTS_TIME ", which can slow a program; record both sides alike"

/* A reel of release 0.1.0 does not say what --trace asked for, so its kernels and calls tell. */
static void comparison_warn_of_tracing(struct comparison *comparison, enum side side)
{
    const struct report *report = &comparison->reports[side], *other = &comparison->reports[!side];
    bool other_is_silent =
        !report_tracers(other) && (report_has_kernels(other) || other->calls.list.count > 0);
    int64_t own = other_is_silent ? 0 : report_tracers(report) & ~report_tracers(other);
    for (int tracer = 0; tracer < TRACER_COUNT; tracer++)
        if (own & INT64_C(1) << tracer)
            comparison_warn(comparison, side, "only this side has tracing by --trace %s" COSTS_TIME,
                            tracer_words[tracer]);
    if (!own && report_has_kernels(report) && !report_has_kernels(other))
        comparison_warn(comparison, side, "only this side has tracing of kernels" COSTS_TIME);
    if (!own && report->calls.list.count > 0 && other->calls.list.count == 0)
        comparison_warn(comparison, side, "only this side has tracing of API calls" COSTS_TIME);
    ARRAY_FOREACH(run, &report->runs) {
        const struct options *options = run->options ? &run->options->options : NULL;
        if (options && options->counter_set && !counter_set_is_light(options->counter_set) &&
            !report_has_counters(other, options))
            comparison_warn(comparison, side,
                            "only this side has the hardware counters '%s' every %g ms" COSTS_TIME,
                            options->counter_set, (double)options->counter_interval_ns / NS_PER_MS);
    }
}

/* Warns of what makes a side a poor match for the other. */
static void comparison_warn_of(struct comparison *comparison, enum side side)
{
    const struct report *report = &comparison->reports[side], *other = &comparison->reports[!side];
    const char *model = report_gpu_unlike(report, other);
    ARRAY_FOREACH(warning, &report->warnings)
        comparison_warn(comparison, side, "%s", *warning);
    ARRAY_FOREACH(run, &report->runs)
        if (!run->stop || run_has_failed(run))
            comparison_warn(comparison, side, "%s did not end well, or not yet", run->label);
    ARRAY_FOREACH(gpu, &report->gpus)
        if (gpu->partitioned)
            comparison_warn(comparison, side,
                            "a GPU is partitioned, and its joules are the whole card's");
    ARRAY_FOREACH(gpu, &report->gpus)
        if (gpu->shared == SHARED_YES)
            comparison_warn(comparison, side, "work from outside the session shared a GPU");
    if (model)
        comparison_warn(comparison, side, "only this side has the GPU model %s", model);
    if (report->gpus.count > other->gpus.count)
        comparison_warn(comparison, side, "energy is of %zu GPUs, against %zu", report->gpus.count,
                        other->gpus.count);
    if (report->runs.count > other->runs.count)
        comparison_warn(comparison, side, "totals are of %zu runs, against %zu", report->runs.count,
                        other->runs.count);
    double steps = report->structure.step_count, other_steps = other->structure.step_count;
    if (other_steps > 0 && steps > UNLIKE_STEPS * other_steps + 1)
        comparison_warn(comparison, side, "totals are of %.0f steps, against %.0f", steps,
                        other_steps);
    comparison_warn_of_tracing(comparison, side);
}

void comparison_match(struct comparison *comparison)
{
    for (enum side side = BEFORE; side < SIDES; side++)
        comparison_warn_of(comparison, side);
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        comparison_match_table(comparison, id);
}

void comparison_deinit(struct comparison *comparison)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++)
        ARRAY_FREE(&comparison->matches[id]);
    for (enum side side = BEFORE; side < SIDES; side++)
        report_deinit(&comparison->reports[side]);
    texts_deinit(&comparison->warnings);
}
