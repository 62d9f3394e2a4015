/* A sharp segment, cut into pieces at the edges inside it. */
#pragma once

#include "ctl/energy/segment.h"
#include "ctl/energy/walk.h"

/* A segment with more pieces is booked like one of an uncharacterised sensor. */
#define PIECES_MAX 256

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
