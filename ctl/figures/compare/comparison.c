#include "ctl/figures/compare/comparison.h"

#include "proto/base/text.h"
#include "proto/tracers.h"

/* Sums taken in another order differ by about this share. */
#define ROUNDING 1e-12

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

static struct difference difference_of(struct estimate before, struct estimate after)
{
    double change = after.value - before.value;
    if (isfinite(change) && fabs(change) <= ROUNDING * fabs(before.value))
        change = 0;

    /* Noise is independent between the sides. An error is a bound, so errors add up. */
    struct difference difference = {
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

void comparison_read(struct comparison *comparison, const struct kind *kind,
                     const struct match *match, struct difference differences[FIGURES_MAX])
{
    struct estimate estimates[SIDES][FIGURES_MAX];
    for (enum side side = BEFORE; side < SIDES; side++) {
        for (size_t i = 0; i < FIGURES_MAX; i++)
            estimates[side][i] = (struct estimate){NAN, NAN, NAN, NULL};
        if (match->places[side] != NO_PLACE)
            kind->item_read(&comparison->reports[side], match->places[side], estimates[side]);
    }
    for (size_t i = 0; i < FIGURES_MAX; i++)
        differences[i] = difference_of(estimates[BEFORE][i], estimates[AFTER][i]);
}

struct straggler comparison_straggler(const struct comparison *comparison,
                                      const struct match *match, enum side side)
{
    const struct report *report = &comparison->reports[side];
    if (match->places[side] == NO_PLACE)
        return (struct straggler){NULL, NAN, NAN, NAN};
    return report_range_straggler(report, &report->ranges.items[match->places[side]]);
}

static int match_compare(const void *left, const void *right)
{
    const struct match *a = left, *b = right;
    return ORDER(b->rank, a->rank) ?: strverscmp(a->name, b->name);
}

static int comparison_match_kind(struct comparison *comparison, const struct kind *kind)
{
    CLEANUP(texts_deinit) struct texts names = {0};
    __auto_type matches = &comparison->matches[kind - kinds];
    for (enum side side = BEFORE; side < SIDES; side++) {
        const char *name;
        for (size_t i = 0; (name = kind->item_name(&comparison->reports[side], i)); i++) {
            int place = texts_add(&names, name);
            if (place < 0 ||
                ((size_t)place == matches->count &&
                 ARRAY_PUSH(matches, (struct match){name, {NO_PLACE, NO_PLACE}, 0}) < 0))
                return -ENOMEM;
            matches->items[place].places[side] = i;
        }
    }

    const struct figure *rank = kind_figure(kind, kind->rank);
    for (size_t i = 0; rank && i < matches->count; i++) {
        struct difference differences[FIGURES_MAX];
        comparison_read(comparison, kind, &matches->items[i], differences);
        const struct estimate *sides = differences[rank - kind->figures].sides;
        matches->items[i].rank = fmax(fmax(sides[BEFORE].value, sides[AFTER].value), 0);
    }
    ARRAY_SORT(matches, match_compare);
    return 0;
}

#define COMPARISON_WARN(comparison, ...)                                                           \
    __extension__({                                                                                \
        CLEANUP(buffer_deinit) struct buffer text_ = {0};                                          \
        buffer_printf(&text_, __VA_ARGS__);                                                        \
        text_.failed || texts_add(&(comparison)->warnings, buffer_text(&text_)) < 0 ? -ENOMEM : 0; \
    })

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
static int comparison_warn_of_tracing(struct comparison *comparison, enum side side)
{
    const struct report *report = &comparison->reports[side], *other = &comparison->reports[!side];
    const char *name = side_name(side);
    bool other_is_silent =
        !report_tracers(other) && (report_has_kernels(other) || other->calls.list.count > 0);
    int64_t own = other_is_silent ? 0 : report_tracers(report) & ~report_tracers(other);
    int r = 0;
    for (int tracer = 0; r == 0 && tracer < TRACER_COUNT; tracer++)
        if (own & INT64_C(1) << tracer)
            r = COMPARISON_WARN(comparison,
                                "%s: only this side has tracing by --trace %s" COSTS_TIME, name,
                                tracer_words[tracer]);
    if (r == 0 && !own && report_has_kernels(report) && !report_has_kernels(other))
        r = COMPARISON_WARN(comparison, "%s: only this side has tracing of kernels" COSTS_TIME,
                            name);
    if (r == 0 && !own && report->calls.list.count > 0 && other->calls.list.count == 0)
        r = COMPARISON_WARN(comparison, "%s: only this side has tracing of API calls" COSTS_TIME,
                            name);
    ARRAY_FOREACH(run, &report->runs) {
        const struct options *options = run->options ? &run->options->options : NULL;
        if (r == 0 && options && options->counter_set && !report_has_counters(other, options))
            r = COMPARISON_WARN(
                comparison,
                "%s: only this side has the hardware counters '%s' every %g ms" COSTS_TIME, name,
                options->counter_set, (double)options->counter_interval_ns / NS_PER_MS);
    }
    return r;
}

/* Of what makes a side a poor match for the other. */
static int comparison_warn_of(struct comparison *comparison, enum side side)
{
    const struct report *report = &comparison->reports[side], *other = &comparison->reports[!side];
    const char *name = side_name(side), *model = report_gpu_unlike(report, other);
    int r = 0;
    ARRAY_FOREACH(warning, &report->warnings)
        r = r ?: COMPARISON_WARN(comparison, "%s: %s", name, *warning);
    ARRAY_FOREACH(run, &report->runs) {
        if (!run->stop || run_has_failed(run))
            r = r
                    ?: COMPARISON_WARN(comparison, "%s: %s did not end well, or not yet", name,
                                       run->label);
    }
    ARRAY_FOREACH(gpu, &report->gpus)
        if (gpu->partitioned)
            r = r
                    ?: COMPARISON_WARN(
                           comparison,
                           "%s: a GPU is partitioned, and its joules are the whole card's", name);
    ARRAY_FOREACH(gpu, &report->gpus)
        if (gpu->shared == SHARED_YES)
            r = r
                    ?: COMPARISON_WARN(comparison, "%s: work from outside the session shared a GPU",
                                       name);
    if (r == 0 && model)
        r = COMPARISON_WARN(comparison, "%s: only this side has the GPU model %s", name, model);
    if (r == 0 && report->gpus.count > other->gpus.count)
        r = COMPARISON_WARN(comparison, "%s: energy is of %zu GPUs, against %zu", name,
                            report->gpus.count, other->gpus.count);
    if (r == 0 && report->runs.count > other->runs.count)
        r = COMPARISON_WARN(comparison, "%s: totals are of %zu runs, against %zu", name,
                            report->runs.count, other->runs.count);
    return r ?: comparison_warn_of_tracing(comparison, side);
}

int comparison_match(struct comparison *comparison)
{
    int r = comparison_warn_of(comparison, BEFORE) ?: comparison_warn_of(comparison, AFTER);
    for (size_t kind = 0; r == 0 && kind < KINDS; kind++)
        r = comparison_match_kind(comparison, &kinds[kind]);
    return r;
}

void comparison_deinit(struct comparison *comparison)
{
    for (size_t kind = 0; kind < KINDS; kind++)
        ARRAY_FREE(&comparison->matches[kind]);
    for (enum side side = BEFORE; side < SIDES; side++)
        report_deinit(&comparison->reports[side]);
    texts_deinit(&comparison->warnings);
}
