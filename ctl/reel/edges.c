#include "ctl/reel/edges.h"

#define DIGIT_BITS 8
#define DIGITS (1 << DIGIT_BITS)
#define FEW_EDGES 48

_Static_assert(2 * sizeof(struct edge) == sizeof(struct range), "two edges replace one range");

/* At one instant, opening comes first, for the sake of a range with no length. */
static uint64_t edge_key(const struct edge *edge, int64_t earliest)
{
    return (uint64_t)(edge->time - earliest) << 1 | !edge->opens;
}

static void edges_sort_few(struct edge *edges, size_t count, int64_t earliest)
{
    for (size_t i = 1; i < count; i++) {
        struct edge moved = edges[i];
        size_t at = i;
        for (; at > 0 && edge_key(&edges[at - 1], earliest) > edge_key(&moved, earliest); at--)
            edges[at] = edges[at - 1];
        edges[at] = moved;
    }
}

/* A radix sort in place, on the lowest `bits` of the key: qsort would need as much memory again. */
static void edges_sort(struct edge *edges, size_t count, int64_t earliest, int bits)
{
    if (count <= FEW_EDGES) {
        edges_sort_few(edges, count, earliest);
        return;
    }

    int shift = MAX(bits - DIGIT_BITS, 0);
    size_t next[DIGITS], ends[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        ends[(edge_key(&edges[i], earliest) >> shift) % DIGITS]++;
    for (size_t digit = 0; digit < DIGITS; digit++) {
        next[digit] = digit > 0 ? ends[digit - 1] : 0;
        ends[digit] += next[digit];
    }

    for (size_t digit = 0, begin = 0; digit < DIGITS; begin = ends[digit++]) {
        while (next[digit] < ends[digit]) {
            struct edge moved = edges[next[digit]];
            size_t home = next[(edge_key(&moved, earliest) >> shift) % DIGITS]++;
            if (home >= ends[digit]) {
                edges[next[digit]] = edges[home];
                edges[home] = moved;
            }
        }
        if (shift > 0)
            edges_sort(edges + begin, ends[digit] - begin, earliest, shift);
    }
}

/* Joins each name's ranges that touch. Backward through time, only its earliest so far can grow. */
static int ranges_join(range_array *ranges, size_t name_count)
{
    AUTO_FREE struct range **earliest = calloc(name_count + 1, sizeof(*earliest));
    if (!earliest)
        return -ENOMEM;

    size_t spare = ranges->count;
    for (size_t i = ranges->count; i-- > 0;) {
        struct range range = ranges->items[i], **later = &earliest[range.name];
        if (*later && (*later)->start <= range.end)
            (*later)->start = MIN((*later)->start, range.start);
        else
            *(*later = &ranges->items[--spare]) = range;
    }
    ARRAY_REMOVE(ranges, 0, spare);
    return 0;
}

int edges_from_ranges(edge_array *edges, range_array *ranges, size_t name_count)
{
    if (ranges_join(ranges, name_count) < 0)
        return -ENOMEM;

    int64_t earliest = TIME_LIMIT, latest = -TIME_LIMIT;
    ARRAY_FOREACH(range, ranges) {
        struct edge pair[] = {{range->start, range->name, true}, {range->end, range->name, false}};
        earliest = MIN(earliest, range->start);
        latest = MAX(latest, range->end);
        memcpy(range, pair, sizeof(pair));
    }
    size_t count = 2 * ranges->count;
    *edges = (edge_array){(struct edge *)ranges->items, count, count};
    *ranges = (range_array){0};
    edges_sort(edges->items, count, earliest,
               64 - __builtin_clzll((uint64_t)(latest - earliest) << 1 | 1));
    return 0;
}
