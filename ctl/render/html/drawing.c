#include "ctl/render/html/drawing.h"

#include <inttypes.h>

#include "ctl/render/json.h"

/* These keep a page to about 10 MB. The fullest rows are thinned first. */
#define ELEMENTS_MAX 400000
#define ROW_LIMIT_MIN 32
#define METRIC_ROWS_MAX 50000
#define OTHER_ROWS_MAX 1000 /* of each kind */

#define FINEST_GRAIN 1024

/* A point, or a block of one or more slices. */
struct drawn_element {
    int64_t start;
    union {
        struct {
            double value;
            bool joined; /* to the point before */
        };
        struct {
            int64_t end, count;
            int64_t covered, longest;  /* the slices' durations: their sum, and the greatest */
            struct block_label *label; /* of the longest */
        };
    };
};

/* One line of a plot, or one depth of one lane of slices. */
struct drawn_row {
    bool has_points;
    int64_t grain; /* what lies within this long may have been merged; 0 while the row is exact */
    ARRAY_OF(struct drawn_element) elements;

    enum lane_kind kind;
    size_t run, lane, depth;
    int64_t pid, rank; /* 0 and NO_RANK unless it is a process's */
    const char *group, *gpu, *device, *name, *unit;
};

static void row_add(struct drawn_row *row, struct drawn_element element)
{
    /* A stretch of equal values needs only its two ends. */
    if (row->has_points && row->elements.count >= 2) {
        struct drawn_element *last = &row->elements.items[row->elements.count - 1];
        if (element.joined && last->joined && element.value == last->value &&
            last[-1].value == last->value && last[-1].start <= last->start &&
            last->start <= element.start) {
            *last = element;
            return;
        }
    }
    ARRAY_PUSH(&row->elements, element);
}

static bool row_shares_grain(const struct drawn_row *row, const struct drawn_element *a,
                             const struct drawn_element *b)
{
    return a->start / row->grain == b->start / row->grain;
}

static size_t row_merge_points(struct drawn_row *row)
{
    struct drawn_element *points = row->elements.items;
    size_t kept = 0;
    bool joined = true;
    int64_t before = -TIME_LIMIT;
    for (size_t first = 0, end; first < row->elements.count; first = end) {
        size_t low = first, high = first;
        for (end = first;
             end < row->elements.count && row_shares_grain(row, &points[first], &points[end]);
             end++) {
            low = points[end].value < points[low].value ? end : low;
            high = points[end].value >= points[high].value ? end : high;
        }

        /* A line that spans more than a grain must keep its true ends, or it would slope. */
        bool keeps_first = points[first].start - before > row->grain;
        before = points[end - 1].start;
        bool keeps_last = end == row->elements.count || points[end].start - before > row->grain;
        for (size_t i = first; i < end; i++) {
            joined &= points[i].joined;
            if (i != low && i != high && !(i == first && keeps_first) &&
                !(i == end - 1 && keeps_last))
                continue;
            points[kept] = points[i];
            points[kept++].joined = joined;
            joined = true;
        }
    }
    return kept;
}

static size_t row_merge_blocks(struct drawn_row *row)
{
    size_t kept = 0;
    ARRAY_FOREACH(block, &row->elements) {
        struct drawn_element *last = kept > 0 ? &row->elements.items[kept - 1] : NULL;
        if (!last || !row_shares_grain(row, last, block) ||
            MAX(last->longest, block->longest) >= row->grain) {
            row->elements.items[kept++] = *block;
            continue;
        }
        last->label = block->longest > last->longest ? block->label : last->label;
        last->longest = MAX(last->longest, block->longest);
        last->end = MAX(last->end, block->end);
        last->covered += block->covered;
        last->count += block->count;
    }
    return kept;
}

static int element_compare(const void *left, const void *right)
{
    const struct drawn_element *a = left, *b = right;
    return ORDER(a->start, b->start);
}

static void row_order(struct drawn_row *row)
{
    for (size_t i = 1; i < row->elements.count; i++)
        if (row->elements.items[i].start < row->elements.items[i - 1].start) {
            ARRAY_SORT(&row->elements, element_compare);
            return;
        }
}

/* Puts the row in order, and coarsens it evenly until it has at most `limit` elements, which is 8
 * or more. Of each grain of time it keeps the lowest and highest point, at their own times, and
 * every slice that is at least a grain long. */
static void row_thin(struct drawn_row *row, size_t limit)
{
    row_order(row);
    for (;;) {
        if (row->grain > 0)
            row->elements.count = row->has_points ? row_merge_points(row) : row_merge_blocks(row);
        if (row->elements.count <= limit || row->grain > INT64_MAX / 2)
            return;
        row->grain = MAX(2 * row->grain, FINEST_GRAIN);
    }
}

static void drawing_fit(struct drawing *drawing, struct drawn_row *row)
{
    if (row->elements.count <= drawing->row_limit)
        return;
    drawing->elements -= row->elements.count;
    row_thin(row, drawing->row_limit * 3 / 4);
    drawing->elements += row->elements.count;
}

static void drawing_add(struct drawing *drawing, struct drawn_row *row,
                        struct drawn_element element)
{
    size_t before = row->elements.count;
    row_add(row, element);
    drawing->elements += row->elements.count - before;
    if (drawing->row_limit > 0)
        drawing_fit(drawing, row);

    while (drawing->elements > ELEMENTS_MAX && drawing->row_limit != ROW_LIMIT_MIN) {
        drawing->row_limit = MAX((drawing->row_limit ?: ELEMENTS_MAX) * 3 / 4, ROW_LIMIT_MIN);
        ARRAY_FOREACH(drawn, &drawing->rows)
            drawing_fit(drawing, *drawn);
    }
}

/* NULL if the page has no room for the row. */
static struct drawn_row *drawing_row(struct drawing *drawing, const struct lane *lane, size_t depth)
{
    uint64_t place = (uint64_t)lane->number << 32 | depth;
    struct drawn_row *row = map_get(&drawing->rows_by_place, place);
    if (row)
        return row;
    if (lane->kind != LANE_STATE &&
        drawing->rows_by_kind[lane->kind] ==
            (lane->kind == LANE_METRIC ? METRIC_ROWS_MAX : OTHER_ROWS_MAX)) {
        drawing->lacks_rows = true;
        return NULL;
    }

    const struct process *process = lane->group->process;
    row = map_add_new(&drawing->rows_by_place, place, sizeof(*row));
    ARRAY_PUSH(&drawing->rows, row);
    *row = (struct drawn_row){.has_points = lane_has_points(lane),
                              .kind = lane->kind,
                              .run = drawing->run,
                              .lane = lane->number,
                              .depth = depth,
                              .pid = process ? process->pid : 0,
                              .rank = process ? process->rank : NO_RANK,
                              .device = texts_keep(&drawing->texts, lane->group->device),
                              .group = texts_keep(&drawing->texts, lane->group->label),
                              .name = texts_keep(&drawing->texts, lane->name),
                              .unit = texts_keep(&drawing->texts, lane->unit),
                              .gpu = texts_keep(&drawing->texts, lane->group->gpu)};
    drawing->rows_by_kind[lane->kind]++;
    return row;
}

static void drawing_slice(void *context, const struct lane *lane, const struct slice *slice)
{
    struct drawing *drawing = context;
    if (lane->kind == LANE_STATE && strcmp(slice->name, STATE_PAUSED) != 0)
        return;

    struct drawn_row *row = drawing_row(drawing, lane, slice->depth);
    int64_t duration = slice->end - slice->start;
    if (row)
        drawing_add(drawing, row,
                    (struct drawn_element){
                        slice->start, .end = slice->end, .count = 1, .covered = duration,
                        .longest = duration,
                        .label = block_labels_add(&drawing->labels, drawing->stacks, lane, slice)});
}

static void drawing_point(void *drawing, const struct lane *lane, const struct point *point)
{
    struct drawn_row *row = drawing_row(drawing, lane, 0);
    if (row)
        drawing_add(
            drawing, row,
            (struct drawn_element){point->time, .value = point->value, .joined = point->joined});
}

const struct trace_writer drawing_writer = {
    .slice = drawing_slice, .point = drawing_point, .whole_stacks = true};

void drawing_begin_run(struct drawing *drawing, const struct run *run, size_t place)
{
    block_labels_end_run(&drawing->labels);
    drawing->run = place;
    drawing->stacks = &run->stacks;
}

void drawing_deinit(struct drawing *drawing)
{
    ARRAY_FOREACH(drawn, &drawing->rows)
        ARRAY_FREE(&(*drawn)->elements);
    ARRAY_FREE(&drawing->rows);
    map_free_all(&drawing->rows_by_place);
    block_labels_deinit(&drawing->labels);
    texts_deinit(&drawing->texts);
}

static const char *const kind_names[] = {
    [LANE_STATE] = "pauses",  [LANE_GAPS] = "gaps",       [LANE_MARKS] = "marks",
    [LANE_EVENTS] = "events", [LANE_THREAD] = "thread",   [LANE_OVERLAPS] = "overlaps",
    [LANE_SPANS] = "spans",   [LANE_KERNELS] = "kernels", [LANE_COPIES] = "copies",
    [LANE_METRIC] = "metric", [LANE_VALUE] = "value",     [LANE_COUNT] = "count",
    [LANE_STACK] = "stack",
};

/* A point is its time since the one before, and its value. A null breaks the line. */
static void points_print(const struct drawn_row *row, FILE *out)
{
    int64_t since = 0;
    ARRAY_FOREACH(point, &row->elements) {
        const char *before = point == row->elements.items ? "" : point->joined ? "," : ",null,";
        fprintf(out, "%s%" PRId64 ",%.12g", before, point->start - since, point->value);
        since = point->start;
    }
}

/* A block is its start since the one before, its length and its label; for several slices, also
 * their count, their sum and the longest. */
static void blocks_print(const struct drawn_row *row, struct block_labels *labels, FILE *out)
{
    int64_t since = 0;
    ARRAY_FOREACH(block, &row->elements) {
        fprintf(out, "%s[%" PRId64 ",%" PRId64 ",%zu", block == row->elements.items ? "" : ",",
                block->start - since, block->end - block->start,
                block_labels_use(labels, block->label));
        if (block->count > 1)
            fprintf(out, ",%" PRId64 ",%" PRId64 ",%" PRId64, block->count, block->covered,
                    block->longest);
        fputc(']', out);
        since = block->start;
    }
}

static void drawn_row_print(const struct drawn_row *drawn, struct block_labels *labels, FILE *out)
{
    json_t *about =
        json_pack("{ss sI sI sI ss ss? ss ss? sI}", "kind", kind_names[drawn->kind], "run",
                  (json_int_t)drawn->run, "lane", (json_int_t)drawn->lane, "depth",
                  (json_int_t)drawn->depth, "group", drawn->group, "gpu", drawn->gpu, "name",
                  drawn->name, "unit", drawn->unit, "grain", (json_int_t)drawn->grain);
    json_put(&about, "device", json_text(drawn->device));
    json_put(&about, "pid", drawn->pid ? json_integer(drawn->pid) : json_null());
    json_put(&about, "rank", drawn->rank == NO_RANK ? json_null() : json_integer(drawn->rank));
    fputc('{', out);
    json_print_part(out, about, JSON_EMBED | JSON_COMPACT);
    fputs(drawn->has_points ? ",\"points\":[" : ",\"blocks\":[", out);
    if (drawn->has_points)
        points_print(drawn, out);
    else
        blocks_print(drawn, labels, out);
    fputs("]}", out);
}

void drawing_print(struct drawing *drawing, FILE *out)
{
    fprintf(out, "{\"lacks_rows\":%s,\"rows\":[", drawing->lacks_rows ? "true" : "false");
    for (size_t i = 0; i < drawing->rows.count; i++) {
        fputs(i > 0 ? ",\n" : "\n", out);
        row_thin(drawing->rows.items[i], SIZE_MAX);
        drawn_row_print(drawing->rows.items[i], &drawing->labels, out);
    }
    fputs("],\n\"labels\":", out);
    block_labels_print(&drawing->labels, out);
    fputc('}', out);
}
