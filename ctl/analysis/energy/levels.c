#include "ctl/analysis/energy/levels.h"

#include <math.h>

#include "ctl/analysis/energy/fit.h"

#define CANDIDATES_MAX 128
#define REPEATS_MIN 16

/* A smaller part of a cell, such as the moment between two ranges, is lost in its noise. */
#define UNANCHORED_SHARE_MIN 0.002

/* Lengths beyond these say no more of the load. */
#define LENGTH_MIN_S 1e-4
#define LENGTH_MAX_S 0.2

struct candidate {
    uint64_t phase;
    size_t repeats;
};

struct lesson {
    struct candidate candidates[CANDIDATES_MAX];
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
static void lesson_count_phase(struct lesson *lesson, uint64_t phase)
{
    for (size_t i = 0; i < lesson->candidate_count; i++) {
        if (lesson->candidates[i].phase == phase) {
            lesson->candidates[i].repeats++;
            return;
        }
    }
    if (lesson->candidate_count < CANDIDATES_MAX) {
        lesson->candidates[lesson->candidate_count++] = (struct candidate){phase, 1};
        return;
    }
    for (size_t i = CANDIDATES_MAX; i-- > 0;)
        if (--lesson->candidates[i].repeats == 0)
            lesson->candidates[i] = lesson->candidates[--lesson->candidate_count];
}

static void lesson_count(struct lesson *lesson, const struct cell *cell,
                         const struct pieces *pieces)
{
    if (pieces_unanchored_s(pieces) < UNANCHORED_SHARE_MIN * seconds(cell->end - cell->start))
        return;
    ARRAY_FOREACH(piece, pieces)
        if (!piece->anchored)
            lesson_count_phase(lesson, piece->phase);
}

/* A phase that the cell lacks keeps its latest length. */
static void lesson_measure(struct lesson *lesson, const struct pieces *pieces)
{
    const struct levels *levels = lesson->fit.levels;
    double seen_s[LEVELS_MAX] = {0};
    ARRAY_FOREACH(piece, pieces) {
        const struct level *level = levels_find(levels, piece->phase);
        if (!level)
            continue;
        size_t i = (size_t)(level - levels->items);
        double whole_s = fmin(fmax(piece->whole_s, LENGTH_MIN_S), LENGTH_MAX_S);
        lesson->first_s[i] = lesson->first_s[i] ?: whole_s;
        seen_s[i] += piece->length_s;
        lesson->lengths[i] +=
            (log(whole_s / lesson->first_s[i]) - lesson->lengths[i]) * piece->length_s / seen_s[i];
    }
}

static void lesson_add_row(struct lesson *lesson, const struct cell *cell,
                           const struct pieces *pieces)
{
    const struct levels *levels = lesson->fit.levels;
    struct fit_row row = {.watts = cell->watts};
    double elapsed = 0;
    lesson_measure(lesson, pieces);
    ARRAY_FOREACH(piece, pieces) {
        double share = piece->length_s / seconds(cell->end - cell->start);
        const struct level *level = levels_find(levels, piece->phase);
        elapsed += share;
        if (level)
            row.late[level - levels->items] += share * (elapsed - share / 2 - 0.5);
        if (piece->anchored)
            row.watts -= share * piece->watts;
        else if (level)
            row.mix[level - levels->items] += share;
        else if (share < UNANCHORED_SHARE_MIN)
            row.watts -= share * cell->watts;
        else
            return;
    }
    fit_add(&lesson->fit, &row, cell->watts, lesson->lengths);
}

static void lesson_visit(struct lesson *lesson, const cell_array *cells, struct walk walk,
                         void (*visit)(struct lesson *, const struct cell *, const struct pieces *))
{
    struct pieces pieces;
    int64_t passed_at = -TIME_NEVER;
    for (size_t i = 0; (i = cells_find(cells, i, walk.next)) < cells->count; i++) {
        const struct cell *cell = &cells->items[i];
        for (; walk.next <= cell->start; walk_step(&walk))
            passed_at = walk.next;
        if (cell->kind == CELL_SHARP && walk.next < cell->end &&
            pieces_cut(&pieces, cells, i, walk, passed_at))
            visit(lesson, cell, &pieces);
    }
}

static int candidate_compare(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return ORDER(b->repeats, a->repeats) ?: ORDER(a->phase, b->phase);
}

void levels_learn(struct levels *levels, const cell_array *cells, struct walk walk,
                  double peak_watts, double limit_watts)
{
    struct lesson lesson = {.fit.levels = levels};
    levels->count = 0;
    lesson_visit(&lesson, cells, walk, lesson_count);
    qsort(lesson.candidates, lesson.candidate_count, sizeof(*lesson.candidates), candidate_compare);
    for (size_t i = 0; i < MIN(lesson.candidate_count, LEVELS_MAX); i++)
        if (lesson.candidates[i].repeats >= REPEATS_MIN)
            levels->items[levels->count++] = (struct level){.phase = lesson.candidates[i].phase};
    if (levels->count > 0)
        lesson_visit(&lesson, cells, walk, lesson_add_row);
    if (lesson.fit.cells.rows < levels->count + REPEATS_MIN || peak_watts <= 0) {
        levels->count = 0;
        return;
    }

    fit_solve(&lesson.fit, peak_watts, limit_watts);

    /* A level that cannot be, or that says no more than the peak does, is not worth having. No cell
     * shows the whole power of a short phase, so its level may lie far above the peak. */
    for (size_t i = levels->count; i-- > 0;) {
        struct level *level = &levels->items[i];
        level->doubt_watts += fmax(-level->watts, 0);
        level->watts = fmax(level->watts, 0);
        if (!(level->doubt_watts < fmax(peak_watts, level->watts) / 2))
            *level = levels->items[--levels->count];
    }
}
