#include "ctl/energy/levels.h"

#include <math.h>

#include "ctl/energy/fit.h"

#define CANDIDATES_MAX 128
#define REPEATS_MIN 16

/* A smaller part of a segment, such as the moment between two ranges, is lost in its noise. */
#define UNANCHORED_SHARE_MIN 0.002

/* Lengths beyond these say no more of the load. */
#define LENGTH_MIN_S 1e-4
#define LENGTH_MAX_S 0.2

struct phase_count {
    uint64_t phase;
    size_t repeats;
};

struct level_fitter {
    struct phase_count candidates[CANDIDATES_MAX];
    size_t candidate_count;
    struct fit fit;
    double first_s[LEVELS_MAX], lengths[LEVELS_MAX]; /* the latter as fit_add takes them */
};

const struct level *levels_find(const struct levels *levels, uint64_t phase)
{
    ARRAY_FOREACH(level, levels)
        if (level->phase == phase)
            return level;
    return NULL;
}

/* Misra and Gries's count: when the table is full, a newcomer costs every phase one repeat. */
static void level_fitter_count_phase(struct level_fitter *fitter, uint64_t phase)
{
    for (size_t i = 0; i < fitter->candidate_count; i++) {
        if (fitter->candidates[i].phase == phase) {
            fitter->candidates[i].repeats++;
            return;
        }
    }
    if (fitter->candidate_count < CANDIDATES_MAX) {
        fitter->candidates[fitter->candidate_count++] = (struct phase_count){phase, 1};
        return;
    }
    for (size_t i = CANDIDATES_MAX; i-- > 0;)
        if (--fitter->candidates[i].repeats == 0)
            fitter->candidates[i] = fitter->candidates[--fitter->candidate_count];
}

static void level_fitter_count(struct level_fitter *fitter, const struct segment *segment,
                               const struct pieces *pieces)
{
    if (pieces_unanchored_s(pieces) < UNANCHORED_SHARE_MIN * seconds(segment->end - segment->start))
        return;
    ARRAY_FOREACH(piece, pieces)
        if (!piece->anchored)
            level_fitter_count_phase(fitter, piece->phase);
}

/* A phase that the segment lacks keeps its latest length. */
static void level_fitter_measure(struct level_fitter *fitter, const struct pieces *pieces)
{
    const struct levels *levels = fitter->fit.levels;
    double seen_s[LEVELS_MAX] = {0};
    ARRAY_FOREACH(piece, pieces) {
        const struct level *level = levels_find(levels, piece->phase);
        if (!level)
            continue;
        size_t i = (size_t)(level - levels->items);
        double whole_s = fmin(fmax(piece->whole_s, LENGTH_MIN_S), LENGTH_MAX_S);
        fitter->first_s[i] = fitter->first_s[i] ?: whole_s;
        seen_s[i] += piece->length_s;
        fitter->lengths[i] +=
            (log(whole_s / fitter->first_s[i]) - fitter->lengths[i]) * piece->length_s / seen_s[i];
    }
}

static void level_fitter_add_row(struct level_fitter *fitter, const struct segment *segment,
                                 const struct pieces *pieces)
{
    const struct levels *levels = fitter->fit.levels;
    struct fit_row row = {.watts = segment->watts};
    double elapsed = 0;
    level_fitter_measure(fitter, pieces);
    ARRAY_FOREACH(piece, pieces) {
        double share = piece->length_s / seconds(segment->end - segment->start);
        const struct level *level = levels_find(levels, piece->phase);
        elapsed += share;
        if (level)
            row.late[level - levels->items] += share * (elapsed - share / 2 - 0.5);
        if (piece->anchored)
            row.watts -= share * piece->watts;
        else if (level)
            row.mix[level - levels->items] += share;
        else if (share < UNANCHORED_SHARE_MIN)
            row.watts -= share * segment->watts;
        else
            return;
    }
    fit_add(&fitter->fit, &row, segment->watts, fitter->lengths);
}

static void level_fitter_visit(struct level_fitter *fitter, const segment_array *segments,
                               struct walk walk,
                               void (*visit)(struct level_fitter *, const struct segment *,
                                             const struct pieces *))
{
    struct pieces pieces;
    int64_t passed_at = -TIME_NEVER;
    for (size_t i = 0; (i = segments_find(segments, i, walk.next)) < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        for (; walk.next <= segment->start; walk_step(&walk))
            passed_at = walk.next;
        if (segment->kind == SEGMENT_SHARP && walk.next < segment->end &&
            pieces_cut(&pieces, segments, i, walk, passed_at))
            visit(fitter, segment, &pieces);
    }
}

static int candidate_compare(const void *left, const void *right)
{
    const struct phase_count *a = left, *b = right;
    return ORDER(b->repeats, a->repeats) ?: ORDER(a->phase, b->phase);
}

void levels_learn(struct levels *levels, const segment_array *segments, struct walk walk,
                  double peak_watts, double limit_watts)
{
    struct level_fitter fitter = {.fit.levels = levels};
    levels->count = 0;
    level_fitter_visit(&fitter, segments, walk, level_fitter_count);
    qsort(fitter.candidates, fitter.candidate_count, sizeof(*fitter.candidates), candidate_compare);
    for (size_t i = 0; i < MIN(fitter.candidate_count, LEVELS_MAX); i++)
        if (fitter.candidates[i].repeats >= REPEATS_MIN)
            levels->items[levels->count++] = (struct level){.phase = fitter.candidates[i].phase};
    if (levels->count > 0)
        level_fitter_visit(&fitter, segments, walk, level_fitter_add_row);
    if (fitter.fit.segments.rows < levels->count + REPEATS_MIN || peak_watts <= 0) {
        levels->count = 0;
        return;
    }

    fit_solve(&fitter.fit, peak_watts, limit_watts);

    /* A level that cannot be, or that says no more than the peak does, is not worth having. No
     * segment shows the whole power of a short phase, so its level may lie far above the peak. */
    for (size_t i = levels->count; i-- > 0;) {
        struct level *level = &levels->items[i];
        level->error_watts += fmax(-level->watts, 0);
        level->watts = fmax(level->watts, 0);
        if (!(level->error_watts < fmax(peak_watts, level->watts) / 2))
            *level = levels->items[--levels->count];
    }
}
