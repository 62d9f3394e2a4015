#include "ctl/analysis/energy/pieces.h"

#include <math.h>

/* How far a level strays from one sample to the next, as a share of it, under a steady load. */
#define STEADY_SHARE 0.02

/* The sharp cell next to `cell` in a direction, if it lies between the two edges. */
static const struct cell *cell_neighbour(const cell_array *cells, const struct cell *cell,
                                         int direction, int64_t from, int64_t to)
{
    if (cell == (direction < 0 ? cells->items : cells->items + cells->count - 1))
        return NULL;
    const struct cell *next = cell + direction;
    bool adjacent = direction < 0 ? next->end == cell->start : next->start == cell->end;
    return adjacent && next->kind == CELL_SHARP && next->start >= from && next->end <= to ? next
                                                                                          : NULL;
}

static void piece_anchor(struct piece *piece, const cell_array *cells, const struct cell *cell,
                         int direction, int64_t from, int64_t to)
{
    const struct cell *near = cell_neighbour(cells, cell, direction, from, to);
    if (!near)
        return;
    const struct cell *far = cell_neighbour(cells, near, direction, from, to);
    piece->anchored = true;
    piece->watts = near->watts;
    piece->doubt_watts = STEADY_SHARE * near->watts + (far ? fabs(far->watts - near->watts) : 0);
}

bool pieces_cut(struct pieces *pieces, const cell_array *cells, size_t index, struct walk walk,
                int64_t passed_at)
{
    const struct cell *cell = &cells->items[index];
    int64_t start = cell->start;
    for (pieces->count = 0; pieces->count < PIECES_MAX; walk_step(&walk)) {
        int64_t end = MIN(walk.next, cell->end);
        struct piece *piece = &pieces->items[pieces->count++];
        *piece = (struct piece){.end = end,
                                .length_s = seconds(end - start),
                                .whole_s = seconds(walk.next) -
                                           seconds(pieces->count > 1 ? start : passed_at),
                                .phase = walk.phase};
        if (end == cell->end) {
            piece_anchor(pieces->items, cells, cell, -1, passed_at, cell->start);
            piece_anchor(piece, cells, cell, 1, cell->end, walk.next);
            return true;
        }
        start = end;
    }
    return false;
}
