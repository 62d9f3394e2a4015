/* Spreads each segment's energy over the pieces of time between edges. A sharp segment is cut into
 * pieces, and phases that are too short to fill a sample get levels of power that are learnt from
 * their repeats. docs/energy.md has the method. */
#pragma once

#include "ctl/energy/ledger.h"
#include "ctl/energy/segment.h"

/* A segment with more pieces is booked like one of an uncharacterised sensor. */
#define PIECES_MAX 256

/* How far a range's edge may lie from the change of power, as a share of a sharp segment. */
#define EDGE_TIMING_SHARE 0.075

/* The part of a sharp segment between two edges. */
struct piece {
    int64_t end;
    double length_s;
    double whole_s; /* from the edge before it to the edge after it, in any segment */
    uint64_t phase;

    /* The piece goes on into a neighbouring segment that has no edge, and so shows its power. */
    bool anchored;
    double watts;                   /* expected, before the segment's own energy is looked at */
    double error_watts, tilt_watts; /* as in a level */
};

struct pieces {
    struct piece items[PIECES_MAX];
    size_t count;
};

static inline double pieces_unanchored_s(const struct pieces *pieces)
{
    double unanchored_s = 0;
    ARRAY_FOREACH(piece, pieces)
        unanchored_s += piece->anchored ? 0 : piece->length_s;
    return unanchored_s;
}

/* Cuts `segments->items[index]`, for a walk that has passed every edge up to its start, the last of
 * them at `passed_at`. Sets `watts` of anchored pieces only. False if there are too many. */
bool pieces_cut(struct pieces *pieces, const segment_array *segments, size_t index,
                struct walk walk, int64_t passed_at);

/* A phase is a set of open range names. Only the most frequent phases are learnt. */
#define LEVELS_MAX 32

/* A phase's typical power. */
struct level {
    uint64_t phase;
    double watts, error_watts;
    double tilt_watts; /* the part of the error that is in the segments' own energy too */
    double bias_watts; /* further error, if this level or a related one is implausible */
};

struct levels {
    struct level items[LEVELS_MAX];
    size_t count;
    double together; /* from 0 to 1: how far a segment's phases stray from their levels as one */
};

/* The share of a window's weight that lies in its first `share` of time, for a sensor that weighs
 * the window's start `decay` times as much as its end. */
static inline double weight_before(double share, double decay)
{
    return decay < 1 ? (pow(decay, 1 - share) - decay) / (1 - decay) : share;
}

/* `walk` has passed no edge inside the segments. `peak_watts` is the most that they show. */
void levels_learn(struct levels *levels, const segment_array *segments, struct walk walk,
                  double decay, double peak_watts, double limit_watts);

/* NULL for a phase that was not learnt. */
const struct level *levels_find(const struct levels *levels, uint64_t phase);

/* Books segments that start no earlier than the ledger's time. Time between them is missing.
 * `limit_watts` is the GPU's power limit, or 0 if that is not known. */
void segments_apportion(const segment_array *segments, struct ledger *ledger, double limit_watts);
