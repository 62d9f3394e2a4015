#include "ctl/reel/range_order.h"

/* A merge sort that moves only what overlaps. A reel is out of order only within each frame, so
 * this takes a fraction of qsort's time and almost none of its memory. */
static int ranges_sort(struct range *ranges, size_t count, range_array *spare)
{
    size_t middle = count / 2, to = middle;
    if (count < 2)
        return 0;
    if (ranges_sort(ranges, middle, spare) < 0 ||
        ranges_sort(ranges + middle, count - middle, spare) < 0)
        return -ENOMEM;

    while (to > 0 && ranges[to - 1].end > ranges[middle].end)
        to--;
    size_t moved = middle - to;
    if (moved == 0)
        return 0;
    if (ARRAY_RESERVE(spare, moved) < 0)
        return -ENOMEM;
    memcpy(spare->items, ranges + to, moved * sizeof(*ranges));
    for (size_t left = 0, right = middle; left < moved; to++)
        ranges[to] = right < count && ranges[right].end < spare->items[left].end
                         ? ranges[right++]
                         : spare->items[left++];
    return 0;
}

int ranges_order_by_end(range_array *ranges)
{
    CLEANUP(array_cleanup) range_array spare = {0};
    return ranges_sort(ranges->items, ranges->count, &spare);
}
