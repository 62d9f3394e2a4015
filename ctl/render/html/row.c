#include "ctl/render/html/row.h"

#define FINEST_GRAIN 1024

void row_add(struct row *row, struct stroke stroke)
{
    /* The two ends of a level stretch draw all of it. */
    if (row->has_points && row->strokes.count >= 2) {
        struct stroke *last = &row->strokes.items[row->strokes.count - 1];
        if (stroke.joined && last->joined && stroke.value == last->value &&
            last[-1].value == last->value && last[-1].start <= last->start &&
            last->start <= stroke.start) {
            *last = stroke;
            return;
        }
    }
    ARRAY_PUSH(&row->strokes, stroke);
}

static bool row_shares_grain(const struct row *row, const struct stroke *a, const struct stroke *b)
{
    return a->start / row->grain == b->start / row->grain;
}

static size_t row_merge_points(struct row *row)
{
    struct stroke *points = row->strokes.items;
    size_t kept = 0;
    bool joined = true;
    for (size_t first = 0, end; first < row->strokes.count; first = end) {
        size_t low = first, high = first;
        for (end = first;
             end < row->strokes.count && row_shares_grain(row, &points[first], &points[end]);
             end++) {
            low = points[end].value < points[low].value ? end : low;
            high = points[end].value >= points[high].value ? end : high;
        }
        for (size_t i = first; i < end; i++) {
            joined &= points[i].joined;
            if (i != low && i != high)
                continue;
            points[kept] = points[i];
            points[kept++].joined = joined;
            joined = true;
        }
    }
    return kept;
}

static size_t row_merge_blocks(struct row *row)
{
    size_t kept = 0;
    ARRAY_FOREACH(block, &row->strokes) {
        struct stroke *last = kept > 0 ? &row->strokes.items[kept - 1] : NULL;
        if (!last || !row_shares_grain(row, last, block) ||
            MAX(last->longest, block->longest) >= row->grain) {
            row->strokes.items[kept++] = *block;
            continue;
        }
        last->name = block->longest > last->longest ? block->name : last->name;
        last->longest = MAX(last->longest, block->longest);
        last->end = MAX(last->end, block->end);
        last->covered += block->covered;
        last->count += block->count;
    }
    return kept;
}

static int stroke_compare(const void *left, const void *right)
{
    const struct stroke *a = left, *b = right;
    return ORDER(a->start, b->start);
}

static void row_order(struct row *row)
{
    for (size_t i = 1; i < row->strokes.count; i++)
        if (row->strokes.items[i].start < row->strokes.items[i - 1].start) {
            ARRAY_SORT(&row->strokes, stroke_compare);
            return;
        }
}

void row_thin(struct row *row, size_t limit)
{
    row_order(row);
    for (;;) {
        if (row->grain > 0)
            row->strokes.count = row->has_points ? row_merge_points(row) : row_merge_blocks(row);
        if (row->strokes.count <= limit || row->grain > INT64_MAX / 2)
            return;
        row->grain = MAX(2 * row->grain, FINEST_GRAIN);
    }
}
