#include "ctl/energy/pieces.h"

#include <math.h>

/* How far a level strays from one sample to the next, as a share of it, under a steady load. */
#define STEADY_SHARE 0.02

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
