#include <inttypes.h>

#include "ctl/render/html/drawing.h"
#include "ctl/render/json.h"

static const char *const kind_names[] = {
    [LANE_STATE] = "pauses",    [LANE_GAPS] = "gaps",     [LANE_MARKS] = "marks",
    [LANE_EVENTS] = "events",   [LANE_THREAD] = "thread", [LANE_OVERLAPS] = "overlaps",
    [LANE_KERNELS] = "kernels", [LANE_COPIES] = "copies", [LANE_METRIC] = "metric",
    [LANE_VALUE] = "value",     [LANE_COUNT] = "count",
};

/* Each is its start since the one before, and its value. A null breaks the line. */
static void points_print(const struct row *row, FILE *out)
{
    int64_t since = 0;
    ARRAY_FOREACH(point, &row->strokes) {
        const char *before = point == row->strokes.items ? "" : point->joined ? "," : ",null,";
        fprintf(out, "%s%" PRId64 ",%.12g", before, point->start - since, point->value);
        since = point->start;
    }
}

/* Each is its start since the one before, its length and its name; for several slices, also their
 * count, their sum and the longest. `used` gathers the names that thinning has left. */
static int blocks_print(const struct row *row, const struct texts *names, struct texts *used,
                        FILE *out)
{
    int64_t since = 0;
    ARRAY_FOREACH(block, &row->strokes) {
        int name = texts_add(used, texts_get(names, (size_t)block->name));
        if (name < 0)
            return name;
        fprintf(out, "%s[%" PRId64 ",%" PRId64 ",%d", block == row->strokes.items ? "" : ",",
                block->start - since, block->end - block->start, name);
        if (block->count > 1)
            fprintf(out, ",%" PRId64 ",%" PRId64 ",%" PRId64, block->count, block->covered,
                    block->longest);
        fputc(']', out);
        since = block->start;
    }
    return 0;
}

static int drawn_row_print(const struct drawn_row *drawn, const struct texts *names,
                           struct texts *used, FILE *out)
{
    json_t *about =
        json_pack("{ss sI sI sI ss ss? ss ss? sI}", "kind", kind_names[drawn->kind], "run",
                  (json_int_t)drawn->run, "lane", (json_int_t)drawn->lane, "depth",
                  (json_int_t)drawn->depth, "group", drawn->group, "gpu", drawn->gpu, "name",
                  drawn->name, "unit", drawn->unit, "grain", (json_int_t)drawn->row.grain);
    fputc('{', out);
    int r = json_print_part(out, about, JSON_EMBED | JSON_COMPACT);
    fputs(drawn->row.has_points ? ",\"points\":[" : ",\"blocks\":[", out);
    if (drawn->row.has_points)
        points_print(&drawn->row, out);
    else
        r = r ?: blocks_print(&drawn->row, names, used, out);
    fputs("]}", out);
    return r;
}

int drawing_print(const struct drawing *drawing, FILE *out)
{
    CLEANUP(texts_deinit) struct texts used = {0};
    int r = 0;
    fprintf(out, "{\"lacks_rows\":%s,\"rows\":[", drawing->lacks_rows ? "true" : "false");
    for (size_t i = 0; r == 0 && i < drawing->rows.count; i++) {
        fputs(i > 0 ? ",\n" : "\n", out);
        r = drawn_row_print(drawing->rows.items[i], &drawing->names, &used, out);
    }
    fputs("],\n\"names\":[", out);
    for (size_t i = 0; r == 0 && i < used.all.count; i++) {
        fputs(i > 0 ? "," : "", out);
        r = json_print_part(out, json_text(texts_get(&used, i)), JSON_ENCODE_ANY);
    }
    fputs("]}", out);
    return r;
}
