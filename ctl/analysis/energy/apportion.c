#include "ctl/analysis/energy/apportion.h"

#include <math.h>

#include "ctl/analysis/energy/levels.h"

/* As MEASURED_BIAS, for power that is held beside the samples. */
#define HELD_BIAS 0.5

/* How far a range's edge may lie from the change of power, as a share of a sharp cell. */
#define TIMING_SHARE 0.075

/* How far a piece is expected to stray from its level, as a share of the peak. */
#define ANCHORED_SPREAD 0.05
#define LEARNT_SPREAD 0.15

/* With no power limit to go by, power is taken to stay below this many times its peak. */
#define CEILING_PEAKS 3

#define SWING_CELLS_MAX 64

/* The neighbours of a longer cell say nothing of how its own energy is spread. */
#define TELLING_CELL_NS (500 * NS_PER_MS)

struct block {
    const cell_array *cells;
    struct ledger *ledger;
    double peak_watts;    /* the most that the cells show */
    double ceiling_watts; /* the most that may hide in one */
    struct levels levels;
    int64_t passed_at; /* the latest edge */
};

/* The most that a level can be off when nothing is known of its piece of time. */
static double block_ignorance(const struct block *block, double watts)
{
    return MAX(watts, block->ceiling_watts - watts);
}

static void block_cross(struct block *block, struct doubt doubt)
{
    block->passed_at = block->ledger->walk.next;
    ledger_cross(block->ledger, doubt);
}

/* The doubt at an edge that is not fitted: what power does nearby, for as long as it is blurred. */
static struct doubt block_doubt_near(const struct block *block, const struct cell *cell)
{
    if (cell->kind == CELL_BLIND)
        return (struct doubt){block_ignorance(block, cell->watts) * cell->blur_s, cell->blur_s};

    size_t index = (size_t)(cell - block->cells->items);
    size_t reach =
        (size_t)fmin(1 + cell->blur_s / seconds(cell->end - cell->start), SWING_CELLS_MAX);
    double low = INFINITY, high = 0;
    for (size_t i = index - MIN(index, reach); i <= MIN(index + reach, block->cells->count - 1);
         i++) {
        const struct cell *near = &block->cells->items[i];
        low = MIN(low, near->watts - fabs(near->rise) / 2);
        high = MAX(high, cell_high_watts(near));
    }
    double misplaced_s =
        fmax(cell->blur_s / 2, fmin(cell->blur_s, seconds(cell->end - cell->start) / 2));
    return (struct doubt){(high - low) * misplaced_s, cell->blur_s};
}

/* A pause often marks a change of load, and a long cell can hide all of it. */
static struct doubt block_doubt_at_next(const struct block *block, const struct cell *cell,
                                        struct doubt doubt)
{
    const struct walk *walk = &block->ledger->walk;
    if (cell->kind != CELL_COUNTED || cell->end - cell->start <= TELLING_CELL_NS ||
        walk->next != walk_next_turn(walk))
        return doubt;

    double nearest_s = seconds(MIN(walk->next - cell->start, cell->end - walk->next));
    doubt.joules = MAX(doubt.joules, block_ignorance(block, cell->watts) * nearest_s);
    return doubt;
}

static void block_book_plainly(struct block *block, const struct cell *cell)
{
    double bias = cell->kind == CELL_HELD ? HELD_BIAS : MEASURED_BIAS;
    struct ledger *ledger = block->ledger;
    struct doubt doubt =
        ledger->walk.next < cell->end ? block_doubt_near(block, cell) : (struct doubt){0};
    for (;; block_cross(block, block_doubt_at_next(block, cell, doubt))) {
        int64_t end = MIN(ledger->walk.next, cell->end), length = end - ledger->time;
        double length_s = seconds(length);
        double watts = MAX(cell_watts(cell, ledger->time, end), 0);
        struct entry entry = {.joules = watts * length_s,
                              .slack = block_ignorance(block, watts) * length_s,
                              .bias = bias * watts * length_s,
                              .variance = cell->rise * length_s * cell->rise * length_s / 4,
                              .disputed = cell->doubt_watts * length_s,
                              .covered = length,
                              .sharp = cell->kind == CELL_SHARP ? length : 0};
        ledger_book(ledger, end, &entry);
        if (end == cell->end)
            return;
    }
}

/* Most cells are sharp, follow the one before and hold no edge. Books those from `cell` on that do
 * as one, and gives the next. */
static const struct cell *block_book_quiet(const struct block *block, const struct cell *cell)
{
    const struct cell *beyond = block->cells->items + block->cells->count;
    int64_t start = block->ledger->time, end = start, edge = block->ledger->walk.next;
    double drawn = 0, unknown = 0, disputed = 0;
    for (; cell < beyond && cell->kind == CELL_SHARP && cell->start == end && cell->end < edge;
         end = cell++->end) {
        double watts = MAX(cell->watts, 0), length = (double)(cell->end - end);
        drawn += watts * length;
        disputed += cell->doubt_watts * length;
        unknown += block_ignorance(block, watts) * length;
    }
    ledger_book(block->ledger, end,
                &(struct entry){.joules = drawn * seconds(1),
                                .slack = unknown * seconds(1),
                                .bias = MEASURED_BIAS * drawn * seconds(1),
                                .disputed = disputed * seconds(1),
                                .covered = end - start,
                                .sharp = end - start});
    return cell;
}

/* Gives each piece its expected level, and the weight by which it takes up what is unexpected.
 * A change of the whole load is shared by length. */
static void block_expect(const struct block *block, const struct cell *cell, struct pieces *pieces,
                         double *weights)
{
    double unanchored_s = pieces_unanchored_s(pieces);
    ARRAY_FOREACH(piece, pieces) {
        const struct level *level =
            piece->anchored ? NULL : levels_find(&block->levels, piece->phase);
        double spread = ANCHORED_SPREAD;
        if (!piece->anchored) {
            piece->watts = level ? level->watts : cell->watts;
            piece->doubt_watts = level ? level->doubt_watts + level->bias_watts : INFINITY;
            piece->tilt_watts = level ? level->tilt_watts : 0;
            spread = level ? LEARNT_SPREAD : 1;
        }
        double with_s = level ? block->levels.together * (unanchored_s - piece->length_s) : 0;
        weights[piece - pieces->items] =
            spread * piece->length_s * spread * (piece->length_s + with_s);
    }
}

/* Makes the pieces add up to the cell: by weight as far as none turns negative, then in
 * proportion. */
static void pieces_reconcile(const struct pieces *pieces, const struct cell *cell,
                             const double *weights, double *joules)
{
    double whole = cell_joules(cell, cell->start, cell->end);
    double expected = 0, weight = 0, room = INFINITY;
    for (size_t i = 0; i < pieces->count; i++) {
        joules[i] = pieces->items[i].watts * pieces->items[i].length_s;
        expected += joules[i];
        weight += weights[i];
        room = MIN(room, joules[i] / weights[i]);
    }

    double step = MAX((whole - expected) / weight, -room), sum = expected + step * weight;
    for (size_t i = 0; i < pieces->count; i++)
        joules[i] = sum > 0 ? MAX(joules[i] + step * weights[i], 0) * whole / sum : 0;
}

static struct entry block_entry(const struct block *block, const struct piece *piece, double joules)
{
    double ignorance = block_ignorance(block, joules / piece->length_s) * piece->length_s;
    double doubt = piece->doubt_watts * piece->length_s;
    if (piece->anchored)
        doubt += fabs(joules - piece->watts * piece->length_s);
    return (struct entry){.joules = joules,
                          .slack = MIN(ignorance, doubt + MEASURED_BIAS * joules),
                          .bias = MEASURED_BIAS * joules + piece->tilt_watts * piece->length_s};
}

static void block_book_pieces(struct block *block, const struct cell *cell, struct pieces *pieces)
{
    double weights[PIECES_MAX], joules[PIECES_MAX];
    block_expect(block, cell, pieces, weights);
    pieces_reconcile(pieces, cell, weights, joules);

    double slack_before = 0, slack_after = 0;
    for (size_t i = 0; i < pieces->count; i++)
        slack_after += block_entry(block, &pieces->items[i], joules[i]).slack;

    for (size_t i = 0; i < pieces->count; i++) {
        const struct piece *piece = &pieces->items[i];
        struct entry entry = block_entry(block, piece, joules[i]);
        entry.disputed = cell->doubt_watts * fmax(piece->length_s, joules[i] / cell->watts);
        entry.covered = entry.sharp = piece->end - block->ledger->time;
        ledger_book(block->ledger, piece->end, &entry);
        if (i + 1 == pieces->count)
            return;

        /* The cell's energy is known, so the better known side of an edge settles the other. */
        slack_before += entry.slack;
        slack_after -= entry.slack;
        double step = fabs(joules[i + 1] / piece[1].length_s - joules[i] / piece->length_s);
        double timing =
            TIMING_SHARE * seconds(cell->end - cell->start) * MIN(step, block->peak_watts);
        block_cross(block, (struct doubt){MAX(MIN(slack_before, slack_after), 0) + timing, 0});
    }
}

void cells_apportion(const cell_array *cells, struct ledger *ledger, double limit_watts)
{
    struct block block = {.cells = cells, .ledger = ledger, .passed_at = -TIME_NEVER};
    bool sharp = false;
    ARRAY_FOREACH(cell, cells) {
        block.peak_watts = MAX(block.peak_watts, cell_high_watts(cell));
        sharp |= cell->kind == CELL_SHARP;
    }
    block.ceiling_watts =
        limit_watts > 0 ? MAX(limit_watts, block.peak_watts) : CEILING_PEAKS * block.peak_watts;
    if (sharp)
        levels_learn(&block.levels, cells, ledger->walk, block.peak_watts,
                     limit_watts > 0 ? limit_watts : INFINITY);

    struct pieces pieces;
    for (const struct cell *cell = cells->items; cell && cell < cells->items + cells->count;
         cell = block_book_quiet(&block, cell + 1)) {
        if (ledger->time < cell->start)
            ledger_skip(ledger, cell->start, true);
        if (ledger->walk.next == cell->start) {
            struct doubt doubt = block_doubt_near(&block, cell);
            block_cross(&block, doubt);
        }
        if (cell->kind == CELL_SHARP && ledger->walk.next < cell->end &&
            pieces_cut(&pieces, cells, (size_t)(cell - cells->items), ledger->walk,
                       block.passed_at))
            block_book_pieces(&block, cell, &pieces);
        else
            block_book_plainly(&block, cell);
    }
}
