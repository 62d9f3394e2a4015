#include "ctl/energy/apportion.h"

#include <math.h>

#include "proto/base/cleanup.h"

/* As MEASURED_BIAS, for power that is held beside the samples. */
#define HELD_BIAS 0.5

/* How far a piece is expected to stray from its level, as a share of the peak. */
#define ANCHORED_SPREAD 0.05
#define LEARNT_SPREAD 0.15

/* With no power limit to go by, power is taken to stay below this many times its peak. */
#define CEILING_PEAKS 3

/* As EDGE_TIMING_SHARE, beside a piece that only its own window tells of. A sensor may weigh a
 * window unevenly: Hopper's misplaces a fifth of it across an edge, and so also understates the
 * step. */
#define LONE_EDGE_SHARE 0.25

#define SWING_SEGMENTS_MAX 64

/* The neighbours of a longer segment say nothing of how its own energy is spread. */
#define LONG_SEGMENT_NS (500 * NS_PER_MS)

/* How far a level strays from one sample to the next, as a share of it, under a steady load. */
#define STEADY_SHARE 0.02

struct block {
    const segment_array *segments;
    struct ledger *ledger;
    double peak_watts;    /* the most that the segments show */
    double ceiling_watts; /* the most that may hide in one */
    struct levels levels;
    int64_t passed_at; /* the latest edge */
};

/* The sharp segment next to `segment` in a direction, if it lies between the two edges. */
static const struct segment *segment_neighbour(const segment_array *segments,
                                               const struct segment *segment, int direction,
                                               int64_t from, int64_t to)
{
    if (segment == (direction < 0 ? segments->items : segments->items + segments->count - 1))
        return NULL;
    const struct segment *next = segment + direction;
    bool adjacent = direction < 0 ? next->end == segment->start : next->start == segment->end;
    return adjacent && next->kind == SEGMENT_SHARP && next->start >= from && next->end <= to ? next
                                                                                             : NULL;
}

static void piece_anchor(struct piece *piece, const segment_array *segments,
                         const struct segment *segment, int direction, int64_t from, int64_t to)
{
    const struct segment *near = segment_neighbour(segments, segment, direction, from, to);
    if (!near)
        return;
    const struct segment *far = segment_neighbour(segments, near, direction, from, to);
    piece->anchored = true;
    piece->watts = near->watts;
    piece->error_watts = STEADY_SHARE * near->watts + (far ? fabs(far->watts - near->watts) : 0);
}

bool pieces_cut(struct pieces *pieces, const segment_array *segments, size_t index,
                struct walk walk, int64_t passed_at)
{
    const struct segment *segment = &segments->items[index];
    int64_t start = segment->start;
    for (pieces->count = 0; pieces->count < PIECES_MAX; walk_step(&walk)) {
        int64_t end = MIN(walk.next, segment->end);
        struct piece *piece = &pieces->items[pieces->count++];
        *piece = (struct piece){.end = end,
                                .length_s = seconds(end - start),
                                .whole_s = seconds(walk.next) -
                                           seconds(pieces->count > 1 ? start : passed_at),
                                .phase = walk.phase};
        if (end == segment->end) {
            piece_anchor(pieces->items, segments, segment, -1, passed_at, segment->start);
            piece_anchor(piece, segments, segment, 1, segment->end, walk.next);
            return true;
        }
        start = end;
    }
    return false;
}

/* The most that a level can be off when nothing is known of its piece of time. */
static double block_worst_watts(const struct block *block, double watts)
{
    return MAX(watts, block->ceiling_watts - watts);
}

static void block_cross(struct block *block, struct edge_error edge_error)
{
    block->passed_at = block->ledger->walk.next;
    ledger_cross(block->ledger, edge_error);
}

/* The error at an edge that is not fitted: the swing of power nearby, times the blur. */
static struct edge_error block_edge_error(const struct block *block, const struct segment *segment)
{
    if (segment->kind == SEGMENT_BLIND)
        return (struct edge_error){block_worst_watts(block, segment->watts) * segment->blur_s,
                                   segment->blur_s};

    size_t index = (size_t)(segment - block->segments->items);
    size_t reach = (size_t)fmin(1 + segment->blur_s / seconds(segment->end - segment->start),
                                SWING_SEGMENTS_MAX);
    double low = INFINITY, high = 0;
    for (size_t i = index - MIN(index, reach); i <= MIN(index + reach, block->segments->count - 1);
         i++) {
        const struct segment *near = &block->segments->items[i];
        low = MIN(low, near->watts - fabs(near->rise) / 2);
        high = MAX(high, segment_high_watts(near));
    }
    double misplaced_s = fmax(segment->blur_s / 2,
                              fmin(segment->blur_s, seconds(segment->end - segment->start) / 2));
    return (struct edge_error){(high - low) * misplaced_s + segment->model_joules, segment->blur_s};
}

/* A pause often marks a change of load, and a long segment can hide all of it. */
static struct edge_error block_next_edge_error(const struct block *block,
                                               const struct segment *segment,
                                               struct edge_error edge_error)
{
    const struct walk *walk = &block->ledger->walk;
    if (segment->kind != SEGMENT_COUNTED || segment->end - segment->start <= LONG_SEGMENT_NS ||
        walk->next != walk_next_turn(walk))
        return edge_error;

    double nearest_s = seconds(MIN(walk->next - segment->start, segment->end - walk->next));
    edge_error.joules =
        MAX(edge_error.joules, block_worst_watts(block, segment->watts) * nearest_s);
    return edge_error;
}

/* Adds the errors that a sensor has if it sees only part of the time. */
static void entry_add_unseen(struct ledger_entry *entry, const struct segment *segment)
{
    entry->bias += segment->unseen_watts * seconds(entry->covered);
    entry->variance += segment->unseen_variance * seconds(entry->covered);
}

static void block_book_plainly(struct block *block, const struct segment *segment)
{
    double bias = segment->kind == SEGMENT_HELD ? HELD_BIAS : MEASURED_BIAS;
    struct ledger *ledger = block->ledger;
    struct edge_error edge_error = ledger->walk.next < segment->end
                                       ? block_edge_error(block, segment)
                                       : (struct edge_error){0};
    for (;; block_cross(block, block_next_edge_error(block, segment, edge_error))) {
        int64_t end = MIN(ledger->walk.next, segment->end), length = end - ledger->time;
        double length_s = seconds(length);
        double watts = MAX(segment_watts(segment, ledger->time, end), 0);
        struct ledger_entry entry = {.joules = watts * length_s,
                                     .slack = block_worst_watts(block, watts) * length_s,
                                     .bias = bias * watts * length_s,
                                     .variance =
                                         segment->rise * length_s * segment->rise * length_s / 4,
                                     .disputed = segment->error_watts * length_s,
                                     .covered = length,
                                     .sharp = segment->kind == SEGMENT_SHARP ? length : 0};
        if (segment_is_placed(segment) && length == segment->end - segment->start)
            entry.slack = fmin(entry.slack, (segment->model_watts + bias * watts) * length_s);
        entry_add_unseen(&entry, segment);
        ledger_book(ledger, end, &entry);
        if (end == segment->end)
            return;
    }
}

/* Most segments are sharp, follow the one before and hold no edge. Books a run of such
 * segments, from `segment` on, as one entry, and gives the segment after it. */
static const struct segment *block_book_edgeless(const struct block *block,
                                                 const struct segment *segment)
{
    const struct segment *beyond = block->segments->items + block->segments->count;
    int64_t start = block->ledger->time, end = start, edge = block->ledger->walk.next;
    double drawn = 0, unknown = 0, disputed = 0;
    for (; segment < beyond && segment->kind == SEGMENT_SHARP && segment->start == end &&
           segment->end < edge && !segment_is_placed(segment);
         end = segment++->end) {
        double watts = MAX(segment->watts, 0), length = (double)(segment->end - end);
        drawn += watts * length;
        disputed += segment->error_watts * length;
        unknown += block_worst_watts(block, watts) * length;
    }
    ledger_book(block->ledger, end,
                &(struct ledger_entry){.joules = drawn * seconds(1),
                                       .slack = unknown * seconds(1),
                                       .bias = MEASURED_BIAS * drawn * seconds(1),
                                       .disputed = disputed * seconds(1),
                                       .covered = end - start,
                                       .sharp = end - start});
    return segment;
}

/* Gives each piece its expected level, and the weight by which it takes up what is unexpected.
 * A change of the whole load is shared by length. */
static void block_expect(const struct block *block, const struct segment *segment,
                         struct pieces *pieces, double *weights)
{
    double unanchored_s = pieces_unanchored_s(pieces);
    ARRAY_FOREACH(piece, pieces) {
        const struct level *level =
            piece->anchored ? NULL : levels_find(&block->levels, piece->phase);
        double spread = ANCHORED_SPREAD;
        if (!piece->anchored) {
            piece->watts = level ? level->watts : segment->watts;
            piece->error_watts = level ? level->error_watts + level->bias_watts : INFINITY;
            piece->tilt_watts = level ? level->tilt_watts : 0;
            spread = level ? LEARNT_SPREAD : 1;
        }
        double with_s = level ? block->levels.together * (unanchored_s - piece->length_s) : 0;
        weights[piece - pieces->items] =
            spread * piece->length_s * spread * (piece->length_s + with_s);
    }
}

/* Makes the pieces add up to the segment: by weight as far as none turns negative, then in
 * proportion. */
static void pieces_reconcile(const struct pieces *pieces, const struct segment *segment,
                             const double *weights, double *joules)
{
    double whole = segment_joules(segment, segment->start, segment->end);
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

static struct ledger_entry block_entry(const struct block *block, const struct segment *segment,
                                       const struct piece *piece, double joules)
{
    double worst = block_worst_watts(block, joules / piece->length_s) * piece->length_s;
    double error = (piece->error_watts + segment->model_watts) * piece->length_s;
    if (piece->anchored)
        error += fabs(joules - piece->watts * piece->length_s);
    return (struct ledger_entry){.joules = joules,
                                 .slack = MIN(worst, error + MEASURED_BIAS * joules),
                                 .bias =
                                     MEASURED_BIAS * joules + piece->tilt_watts * piece->length_s};
}

static void block_book_pieces(struct block *block, const struct segment *segment,
                              struct pieces *pieces)
{
    double weights[PIECES_MAX], joules[PIECES_MAX];
    block_expect(block, segment, pieces, weights);
    pieces_reconcile(pieces, segment, weights, joules);

    double slack_before = 0, slack_after = 0;
    for (size_t i = 0; i < pieces->count; i++)
        slack_after += block_entry(block, segment, &pieces->items[i], joules[i]).slack;

    for (size_t i = 0; i < pieces->count; i++) {
        const struct piece *piece = &pieces->items[i];
        struct ledger_entry entry = block_entry(block, segment, piece, joules[i]);
        entry.disputed = segment->error_watts * fmax(piece->length_s, joules[i] / segment->watts);
        entry.covered = entry.sharp = piece->end - block->ledger->time;
        entry_add_unseen(&entry, segment);
        ledger_book(block->ledger, piece->end, &entry);
        if (i + 1 == pieces->count)
            return;

        /* The segment's energy is known, so the better known side of an edge bounds the other. */
        slack_before += entry.slack;
        slack_after -= entry.slack;
        double step = fabs(joules[i + 1] / piece[1].length_s - joules[i] / piece->length_s);
        bool is_lone = isinf(piece->error_watts) || isinf(piece[1].error_watts);
        double timing = (is_lone ? LONE_EDGE_SHARE : EDGE_TIMING_SHARE) *
                        seconds(segment->end - segment->start) * MIN(step, block->peak_watts);
        block_cross(block, (struct edge_error){MAX(MIN(slack_before, slack_after), 0) + timing +
                                                   segment->model_joules,
                                               0});
    }
}

/* Books a segment that starts at the ledger's time. */
static void block_book(struct block *block, const struct segment *segment)
{
    const struct walk *walk = &block->ledger->walk;
    struct pieces pieces;
    if (walk->next == segment->start)
        block_cross(block, block_edge_error(block, segment));
    if (segment->kind == SEGMENT_SHARP && walk->next < segment->end &&
        pieces_cut(&pieces, block->segments, (size_t)(segment - block->segments->items), *walk,
                   block->passed_at))
        block_book_pieces(block, segment, &pieces);
    else
        block_book_plainly(block, segment);
}

/* Fills the next probe, whose time lies in the segment: books that to a copy of the ledger, whose
 * recording time ends there. */
static void block_probe(const struct block *block, const struct segment *segment, int64_t time)
{
    const windows *recorded = block->ledger->walk.recorded;
    CLEANUP(array_cleanup) windows shortened = {0};
    for (size_t i = block->ledger->walk.turns / 2;
         i < recorded->count && recorded->items[i].start < time; i++)
        ARRAY_PUSH(&shortened,
                   (struct window){recorded->items[i].start, MIN(recorded->items[i].end, time), 0});

    struct ledger ledger = *block->ledger;
    struct block copy = *block;
    copy.ledger = &ledger;
    ledger.walk.recorded = &shortened;
    ledger.walk.turns = shortened.count > 0 ? ledger.walk.turns % 2 : 0;
    ledger.turn_joules = 0;
    walk_look_ahead(&ledger.walk);
    if (time >= segment->start)
        block_book(&copy, segment);

    double edge_joules = windows_hold(recorded, time) ? ledger.turn_joules : 0;
    ledger.sum.bias -= edge_joules;
    ledger_fill_probe(block->ledger, &ledger.sum, edge_joules);
}

/* Fills the probes up to the block's end, and books nothing. */
static void block_fill_probes(struct block block)
{
    struct ledger *original = block.ledger, ledger = *original;
    ledger.names = NULL;
    ledger.listener = NULL;
    block.ledger = &ledger;
    ARRAY_FOREACH(segment, block.segments) {
        ledger_skip(&ledger, segment->start, true);
        for (int64_t time; (time = ledger_probe_time(ledger.probes, ledger.probed)) < segment->end;)
            block_probe(&block, segment, time);
        block_book(&block, segment);
    }
    original->probed = ledger.probed;
}

void segments_apportion(const segment_array *segments, struct ledger *ledger, double limit_watts)
{
    struct block block = {.segments = segments, .ledger = ledger, .passed_at = -TIME_NEVER};
    bool sharp = false;
    ARRAY_FOREACH(segment, segments) {
        block.peak_watts = MAX(block.peak_watts, segment_high_watts(segment));
        sharp |= segment->kind == SEGMENT_SHARP;
    }
    block.ceiling_watts =
        limit_watts > 0 ? MAX(limit_watts, block.peak_watts) : CEILING_PEAKS * block.peak_watts;
    if (sharp)
        levels_learn(&block.levels, segments, ledger->walk, 1, block.peak_watts,
                     limit_watts > 0 ? limit_watts : INFINITY);

    if (ledger->probes)
        block_fill_probes(block);

    for (const struct segment *segment = segments->items;
         segment && segment < segments->items + segments->count;
         segment = block_book_edgeless(&block, segment + 1)) {
        if (ledger->time < segment->start)
            ledger_skip(ledger, segment->start, true);
        block_book(&block, segment);
    }
}
