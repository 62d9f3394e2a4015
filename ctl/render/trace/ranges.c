#include <inttypes.h>

#include "ctl/render/trace/layout.h"

/* As much of a range as lies in one stretch of recording time; or a call. */
struct range_piece {
    int64_t start, end;
    const struct stack_level *stack_level;
    const struct api_call *call; /* NULL for a range */
    uint32_t name;
    bool continued;          /* it began in an earlier piece */
    bool cut_start, cut_end; /* the range has more time there, whether or not that is recorded */
};

typedef ARRAY_OF(struct range_piece) piece_array;

/* The slices of one thread that have not ended yet. */
struct nesting {
    const struct range_piece *first;
    char name[32];
    ARRAY_OF(int64_t) ends;
};

/* False if the pieces take more memory than the reel is allowed. */
static bool pieces_add(piece_array *pieces, struct layout *layout, const struct range *range)
{
    const windows *recording = &layout->run->recording;
    size_t first = windows_find(recording, range->start);
    for (size_t i = first; i < recording->count; i++) {
        const struct window *window = &recording->items[i];
        if (i > first && window->start >= range->end)
            break;
        struct range_piece piece = {
            .start = MAX(range->start, window->start),
            .end = MIN(range->end, window->end),
            .stack_level = layout->run->stack_levels.items[range->stack_level],
            .name = range->name,
            .continued = i > first,
            .cut_start = window->start > range->start,
            .cut_end = range->end > window->end,
        };
        if (!budget_hold(&layout->budget, pieces->count * sizeof(piece)))
            return false;
        ARRAY_PUSH(pieces, piece);
    }
    return true;
}

/* Ranges of depth 0 belong to no thread, and a call lies within all of its thread's. */
static int64_t piece_depth(const struct range_piece *piece)
{
    return piece->call ? INT64_MAX : MAX(piece->stack_level->depth, 0);
}

static int piece_compare_thread(const struct range_piece *a, const struct range_piece *b)
{
    int order = ORDER(a->stack_level->process->number, b->stack_level->process->number)
                    ?: ORDER(piece_depth(a) == 0, piece_depth(b) == 0);
    return order || piece_depth(a) == 0 ? order
                                        : ORDER(a->stack_level->thread, b->stack_level->thread);
}

static int piece_compare(const void *left, const void *right)
{
    const struct range_piece *a = left, *b = right;
    int order = piece_compare_thread(a, b) ?: ORDER(a->start, b->start);
    return order ?: ORDER(b->end, a->end) ?: ORDER(piece_depth(a), piece_depth(b));
}

/* Moves on to the piece's start, and tells whether it fits into what is open there. */
static bool nesting_admits(struct nesting *nesting, const struct range_piece *piece)
{
    if (!nesting->first || piece_compare_thread(nesting->first, piece) != 0) {
        nesting->first = piece;
        nesting->ends.count = 0;
        snprintf(nesting->name, sizeof(nesting->name), "thread %" PRId64,
                 piece->stack_level->thread);
    }
    while (nesting->ends.count > 0 && nesting->ends.items[nesting->ends.count - 1] <= piece->start)
        nesting->ends.count--;
    return piece_depth(piece) > 0 &&
           (nesting->ends.count == 0 || nesting->ends.items[nesting->ends.count - 1] >= piece->end);
}

static void layout_piece(struct layout *layout, struct nesting *nesting,
                         const struct range_piece *piece)
{
    const struct stack_level *stack_level = piece->stack_level;
    char result[24] = "";
    if (piece->call)
        snprintf(result, sizeof(result), "%" PRId64, piece->call->result);
    struct slice slice = {
        .start = piece->start,
        .end = piece->end,
        .name = texts_get(&layout->run->names, piece->name),
        .details = {{"continued", piece->continued ? "after a pause" : NULL},
                    {"unfinished", stack_level->unfinished ? "never ended" : NULL},
                    {"result", piece->call ? result : NULL}},
        .flags = (piece->continued ? SLICE_CONTINUED : 0) |
                 (piece->cut_start ? SLICE_CUT_START : 0) |
                 (stack_level->unfinished ? SLICE_UNFINISHED : 0) |
                 (piece->cut_end ? SLICE_CUT_END : 0)};
    struct lane_spec spec = {LANE_OVERLAPS, .process = stack_level->process, .name = "Overlapping"};
    if (!nesting_admits(nesting, piece)) {
        layout_packed_slice(layout, spec, slice);
        return;
    }

    spec = (struct lane_spec){LANE_THREAD, .process = stack_level->process,
                              .number = nesting->first->stack_level->number,
                              .thread = stack_level->thread, .name = nesting->name};
    slice.depth = nesting->ends.count;
    ARRAY_PUSH(&nesting->ends, piece->end);
    layout_slice(layout, &spec, slice);
}

void layout_ranges(struct layout *layout)
{
    CLEANUP(array_cleanup) piece_array pieces = {0};
    bool fits = true;
    ARRAY_RESERVE(&pieces, layout->run->ranges.count);
    ARRAY_FOREACH(range, &layout->run->ranges)
        fits = fits && pieces_add(&pieces, layout, range);
    if (!fits)
        run_warn(layout->run, BUDGET_WARNING);
    ARRAY_FOREACH(call, &layout->run->work.calls) {
        const struct stack_level *stack_level = layout->run->stack_levels.items[call->stack_level];
        struct range_piece piece = {call->start, call->end, stack_level, call, .name = call->name};
        ARRAY_PUSH(&pieces, piece);
    }
    ARRAY_SORT(&pieces, piece_compare);

    struct nesting nesting = {0};
    ARRAY_FOREACH(piece, &pieces)
        layout_piece(layout, &nesting, piece);
    ARRAY_FREE(&nesting.ends);
}
