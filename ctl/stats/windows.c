#include "ctl/stats/windows.h"

void windows_add(windows *set, int64_t start, int64_t end)
{
    if (end <= start)
        return;
    if (set->count > 0 && start <= set->items[set->count - 1].end)
        set->items[set->count - 1].end = MAX(set->items[set->count - 1].end, end);
    else
        ARRAY_PUSH(set, (struct window){start, end, windows_length(set)});
}

static int window_compare_start(const void *left, const void *right)
{
    const struct window *a = left, *b = right;
    return ORDER(a->start, b->start);
}

void windows_join(windows *set, windows *stretches)
{
    ARRAY_SORT(stretches, window_compare_start);
    ARRAY_FOREACH(stretch, stretches)
        windows_add(set, stretch->start, stretch->end);
}

windows windows_select(const windows *set, const windows *other, bool inside)
{
    windows kept = {0};
    ARRAY_FOREACH(window, set) {
        int64_t at = window->start;
        for (size_t i = windows_find(other, at);
             i < other->count && other->items[i].start < window->end; i++) {
            int64_t start = MAX(at, other->items[i].start);
            int64_t end = MIN(window->end, other->items[i].end);
            windows_add(&kept, inside ? start : at, inside ? end : start);
            at = end;
        }
        if (!inside)
            windows_add(&kept, at, window->end);
    }
    return kept;
}

windows windows_copy(const windows *set)
{
    return windows_select(set, &(windows){0}, false);
}

void windows_keep(windows *set, const windows *other, bool inside)
{
    windows kept = windows_select(set, other, inside);
    ARRAY_FREE(set);
    *set = kept;
}

void windows_unite(windows *set, const windows *other, int64_t shift)
{
    windows all = {0};
    for (size_t i = 0, j = 0; i < set->count || j < other->count;) {
        bool own = j == other->count ||
                   (i < set->count && set->items[i].start < other->items[j].start + shift);
        const struct window *next = own ? &set->items[i++] : &other->items[j++];
        windows_add(&all, next->start + (own ? 0 : shift), next->end + (own ? 0 : shift));
    }
    ARRAY_FREE(set);
    *set = all;
}

size_t windows_find(const windows *set, int64_t time)
{
    return ARRAY_BISECT(window, set, window->end <= time);
}

bool windows_touch(const windows *set, int64_t start, int64_t end)
{
    size_t index = windows_find(set, start);
    return index < set->count &&
           (set->items[index].start <= start || set->items[index].start < end);
}

bool windows_hold(const windows *set, int64_t time)
{
    return windows_touch(set, time, time);
}

static int64_t windows_length_before(const windows *set, int64_t time)
{
    size_t index = windows_find(set, time);
    if (index >= set->count)
        return windows_length(set);
    return set->items[index].before + MAX(time - set->items[index].start, 0);
}

int64_t windows_overlap(const windows *set, int64_t start, int64_t end)
{
    return end > start ? windows_length_before(set, end) - windows_length_before(set, start) : 0;
}

int64_t windows_length(const windows *set)
{
    if (set->count == 0)
        return 0;
    const struct window *last = &set->items[set->count - 1];
    return last->before + (last->end - last->start);
}
