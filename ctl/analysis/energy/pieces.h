/* A sharp cell, cut at the edges inside it. */
#pragma once

#include "ctl/analysis/energy/cell.h"
#include "ctl/analysis/energy/walk.h"

/* A cell with more is booked like one of an uncharacterised sensor. */
#define PIECES_MAX 256

struct piece {
    int64_t end;
    double length_s;
    double whole_s; /* from the edge before it to the edge after it, in any cell */
    uint64_t phase;

    /* The piece goes on into a neighbouring cell that has no edge, and so shows its power. */
    bool anchored;
    double watts;                   /* expected, before the cell's own energy is looked at */
    double doubt_watts, tilt_watts; /* as in a level */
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

/* Cuts `cells->items[index]`, for a walk that has passed every edge up to its start, the last of
 * them at `passed_at`. Sets `watts` of anchored pieces only. False if there are too many. */
bool pieces_cut(struct pieces *pieces, const cell_array *cells, size_t index, struct walk walk,
                int64_t passed_at);
