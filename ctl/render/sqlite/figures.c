#include "ctl/render/report/json.h"
#include "ctl/render/sqlite/tables.h"
#include "proto/base/text.h"

/* One item of the JSON report on its way into a table. */
struct listed {
    struct database *database;
    const struct report *report;
    size_t index;
    json_t *item; /* owned; NULL once memory has run out */
};

static json_t *listed_share(const struct listed *listed, const char *key)
{
    return json_incref(json_object_get(listed->item, key));
}

/* Adds a row for each member of the item's `key`, which holds figures or a reason by metric. */
static void listed_add_metrics(const struct listed *listed, const char *key, const char *table)
{
    const char *metric;
    json_t *figures;
    json_object_foreach(json_object_get(listed->item, key), metric, figures) {
        /* A metric that lacks only its mean is under both keys, and its figures hold the reason. */
        if (!json_is_object(figures) &&
            json_object_get(json_object_get(listed->item, "metrics"), metric))
            continue;
        json_auto_t *row =
            json_is_object(figures) ? json_copy(figures) : json_pack("{sO}", "reason", figures);
        json_put(&row, "metric", json_text(metric));
        static const char *const owners[] = {"host", "gpu", "name"};
        for (size_t i = 0; i < COUNT_OF(owners); i++)
            json_put(&row, owners[i], listed_share(listed, owners[i]) ?: json_null());
        database_add_object(listed->database, table, row);
    }
}

static void warning_complete(struct listed *listed)
{
    listed->item = json_pack("{so}", "text", listed->item);
}

static void run_complete(struct listed *listed)
{
    const struct report_run *runs = listed->report->runs.items;
    int64_t start = runs[listed->index].header->start_unix_ns;
    json_put(&listed->item, "run_id", json_integer((json_int_t)listed->index + 1));
    json_put(&listed->item, "start_unix_ns", json_integer(start));
}

static void device_complete(struct listed *listed)
{
    json_put(&listed->item, "gpu", listed_share(listed, "id"));
}

static void gpu_complete(struct listed *listed)
{
    device_complete(listed);
    listed_add_metrics(listed, "metrics", "gpu_metrics");
    listed_add_metrics(listed, "absent", "gpu_metrics");
}

static void range_complete(struct listed *listed)
{
    listed_add_metrics(listed, "metrics", "range_metrics");
}

static void note_complete(struct listed *listed, const report_notes *notes)
{
    json_put(&listed->item, "run_id", json_integer(notes->items[listed->index].run + 1));
}

static void mark_complete(struct listed *listed)
{
    note_complete(listed, &listed->report->marks);
}

static void event_complete(struct listed *listed)
{
    note_complete(listed, &listed->report->events);
}

static void gap_complete(struct listed *listed)
{
    note_complete(listed, &listed->report->gaps);
}

static const struct destination {
    const char *key, *table;
    void (*complete)(struct listed *listed); /* adds the columns and rows that JSON has elsewhere */
} destinations[] = {
    {"warnings", "warnings", warning_complete},
    {"runs", "runs", run_complete},
    {"hosts", "hosts", NULL},
    {"gpus", "gpus", gpu_complete},
    {"ranges", "ranges", range_complete},
    {"kernels", "kernels", NULL},
    {"copies", "copies", NULL},
    {"calls", "calls", NULL},
    {"devices", "devices", device_complete},
    {"values", "app_values", NULL},
    {"counts", "app_counts", NULL},
    {"marks", "marks", mark_complete},
    {"events", "events", event_complete},
    {"gaps", "gaps", gap_complete},
};

static void list_add(struct database *database, const struct report *report,
                     const struct report_list *list, const struct destination *destination)
{
    for (size_t index = 0; database->error == 0 && index < list->count; index++) {
        struct listed listed = {database, report, index, list->item(report, index)};
        if (destination->complete)
            destination->complete(&listed);
        database_add_object(database, destination->table, listed.item);
        json_decref(listed.item);
    }
}

int tables_add_figures(struct database *database, const struct report *report,
                       const struct roofline *roofline)
{
    json_auto_t *summary = report_summary_json(report);
    database_add_object(database, "summary", summary);

    struct report_lists lists = report_lists(report);
    for (const struct report_list *list = lists.all; list->key; list++)
        for (size_t i = 0; i < COUNT_OF(destinations); i++)
            if (text_equal(list->key, destinations[i].key))
                list_add(database, report, list, &destinations[i]);

    json_auto_t *points = roofline_json(roofline, report, SIZE_MAX);
    for (size_t i = 0; i < json_array_size(points); i++)
        database_add_object(database, "roofline", json_array_get(points, i));
    return database->error ?: points ? 0 : -ENOMEM;
}
