#include "ctl/render/html/drawing.h"

/* These keep a page to about 10 MB. The fullest rows are thinned first. */
#define STROKES_MAX 400000
#define ROW_LIMIT_MIN 32
#define METRIC_ROWS_MAX 50000
#define OTHER_ROWS_MAX 1000 /* of each kind */

static void drawing_fit(struct drawing *drawing, struct row *row)
{
    if (row->strokes.count <= drawing->row_limit)
        return;
    drawing->strokes -= row->strokes.count;
    row_thin(row, drawing->row_limit * 3 / 4);
    drawing->strokes += row->strokes.count;
}

static int drawing_add(struct drawing *drawing, struct row *row, struct stroke stroke)
{
    size_t before = row->strokes.count;
    if (row_add(row, stroke) < 0)
        return -ENOMEM;
    drawing->strokes += row->strokes.count - before;
    if (drawing->row_limit > 0)
        drawing_fit(drawing, row);

    while (drawing->strokes > STROKES_MAX && drawing->row_limit != ROW_LIMIT_MIN) {
        drawing->row_limit = MAX((drawing->row_limit ?: STROKES_MAX) * 3 / 4, ROW_LIMIT_MIN);
        ARRAY_FOREACH(drawn, &drawing->rows)
            drawing_fit(drawing, &(*drawn)->row);
    }
    return 0;
}

/* `*found` is NULL if the page has no room for the row. */
static int drawing_row(struct drawing *drawing, const struct lane *lane, size_t depth,
                       struct drawn_row **found)
{
    uint64_t place = (uint64_t)lane->number << 32 | depth;
    if ((*found = map_get(&drawing->rows_by_place, place)))
        return 0;
    if (lane->kind != LANE_STATE &&
        drawing->rows_by_kind[lane->kind] ==
            (lane->kind == LANE_METRIC ? METRIC_ROWS_MAX : OTHER_ROWS_MAX)) {
        drawing->lacks_rows = true;
        return 0;
    }

    struct drawn_row *row = malloc(sizeof(*row));
    if (!row || ARRAY_PUSH(&drawing->rows, row) < 0) {
        free(row);
        return -ENOMEM;
    }
    *row = (struct drawn_row){.row.has_points = lane_has_points(lane),
                              .kind = lane->kind,
                              .run = drawing->run,
                              .lane = lane->number,
                              .depth = depth,
                              .group = lane->group->label,
                              .name = lane->name,
                              .unit = lane->unit,
                              .gpu = lane->group->gpu};
    drawing->rows_by_kind[lane->kind]++;
    *found = row;
    const char **texts[] = {&row->group, &row->gpu, &row->name, &row->unit};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts_keep(&drawing->texts, texts[i]) < 0)
            return -ENOMEM;
    return map_put(&drawing->rows_by_place, place, row);
}

/* A gap's metric and an event's text become part of the name. */
static int drawing_name(struct drawing *drawing, const struct lane *lane, const struct slice *slice)
{
    if ((lane->kind != LANE_GAPS && lane->kind != LANE_EVENTS) || !slice->details[0].text)
        return texts_add(&drawing->names, slice->name);

    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s (%s)", slice->name, slice->details[0].text);
    return name.failed ? -ENOMEM : texts_add(&drawing->names, buffer_text(&name));
}

static int drawing_slice(void *context, const struct lane *lane, const struct slice *slice)
{
    struct drawing *drawing = context;
    if (lane->kind == LANE_STATE && strcmp(slice->name, STATE_PAUSED) != 0)
        return 0;

    struct drawn_row *drawn;
    int r = drawing_row(drawing, lane, slice->depth, &drawn);
    if (r < 0 || !drawn || (r = drawing_name(drawing, lane, slice)) < 0)
        return r;
    int64_t duration = slice->end - slice->start;
    return drawing_add(drawing, &drawn->row,
                       (struct stroke){slice->start, .end = slice->end, .count = 1,
                                       .covered = duration, .longest = duration, .name = r});
}

static int drawing_point(void *drawing, const struct lane *lane, const struct point *point)
{
    struct drawn_row *drawn;
    int r = drawing_row(drawing, lane, 0, &drawn);
    if (r < 0 || !drawn)
        return r;
    return drawing_add(
        drawing, &drawn->row,
        (struct stroke){point->time, .value = point->value, .joined = point->joined});
}

const struct trace_writer drawing_writer = {.slice = drawing_slice, .point = drawing_point};

void drawing_finish(struct drawing *drawing)
{
    ARRAY_FOREACH(drawn, &drawing->rows)
        row_thin(&(*drawn)->row, SIZE_MAX);
}

void drawing_deinit(struct drawing *drawing)
{
    ARRAY_FOREACH(drawn, &drawing->rows) {
        ARRAY_FREE(&(*drawn)->row.strokes);
        free(*drawn);
    }
    ARRAY_FREE(&drawing->rows);
    map_deinit(&drawing->rows_by_place);
    texts_deinit(&drawing->names);
    texts_deinit(&drawing->texts);
}
