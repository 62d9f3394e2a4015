#include "ctl/render/export/formats.h"
#include "ctl/render/message.h"
#include "ctl/render/report/json.h"
#include "ctl/render/sqlite/tables.h"
#include "proto/base/text.h"

static void table_create(struct database *database, const char *name,
                         const struct figure_table *table)
{
    static const char *const types[] = {
        [FIGURE_REAL] = "REAL", [FIGURE_INTEGER] = "INTEGER", [FIGURE_FLAG] = "INTEGER",
        [FIGURE_DATE] = "TEXT", [FIGURE_TEXT] = "TEXT",       [FIGURE_TABLE] = "TEXT"};
    CLEANUP(buffer_deinit) struct buffer sql = {0};
    struct figure_row row;
    buffer_printf(&sql, "CREATE TABLE %s (", name);
    if (table->sql_note)
        buffer_printf(&sql, "\n    -- %s", table->sql_note);
    table_read(table, NO_ROW, IN_SQL, &row);
    for (size_t i = 0; i < row.count; i++) {
        const struct figure_column *column = &row.columns[i];
        buffer_printf(&sql, "%s\n    %s %s", i > 0 ? "," : "", column->key,
                      types[column->figure.type]);
        if (text_equal(column->key, "run_id"))
            buffer_printf(&sql, text_equal(name, "runs") ? " PRIMARY KEY" : " REFERENCES runs");
    }
    buffer_printf(&sql, "\n)");
    database_run(database, buffer_text(&sql));

    table_read(table, NO_ROW, AS_SQL_TABLE, &row);
    for (size_t i = 0; i < row.count; i++)
        table_create(database, row.columns[i].key, &row.columns[i].figure.table);
}

static void table_fill(struct database *database, const char *name,
                       const struct figure_table *table)
{
    for (size_t index = 0; database->error == 0 && index < table->count; index++) {
        struct figure_row row;
        table_read(table, index, IN_SQL, &row);
        json_auto_t *object = row_json(&row);
        if (row.count > 0)
            database_add_object(database, name, object);

        table_read(table, index, AS_SQL_TABLE, &row);
        for (size_t i = 0; i < row.count; i++)
            table_fill(database, row.columns[i].key, &row.columns[i].figure.table);
    }
}

/* Creates and fills an SQL table for each of the report's tables. */
static int tables_add_figures(struct database *database, const struct report *report)
{
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        struct figure_table table = report_table(report, id);
        if (table.uses & IN_SQL) {
            table_create(database, table.sql_name ?: table.key, &table);
            table_fill(database, table.sql_name ?: table.key, &table);
        }
    }
    return database->error;
}

struct sqlite_export {
    struct database database;
    struct report report;
    struct table_ids ids;
};

static void sqlite_export_deinit(struct sqlite_export *export)
{
    database_deinit(&export->database);
    report_deinit(&export->report);
    texts_deinit(&export->ids.kernel_names);
}

/* One load serves all, so that they agree even while the run is live. */
static int sqlite_add_run(void *context, struct run *run)
{
    struct sqlite_export *export = context;
    int r = tables_add_timeline(&export->database, run, &export->ids);
    /* The database has told of its own failure, which is no fault of this reel. */
    return export->database.error < 0 ? 0 : r ?: report_add(&export->report, run);
}

static int sqlite_write(const opened_reels *reels, struct cut cut, const struct output_file *output)
{
    CLEANUP(sqlite_export_deinit) struct sqlite_export export = {.report.wants_roofline = true};
    int r = database_open(&export.database);
    r = r ?: runs_visit(reels, cut, NULL, sqlite_add_run, &export);
    r = r ?: export.database.error;
    if (r < 0)
        return r;

    report_finish(&export.report);
    report_note_warnings(&export.report);
    if (export.report.totals.folding_note)
        note("%s", export.report.totals.folding_note);
    return tables_add_figures(&export.database, &export.report)
               ?: database_write(&export.database, output);
}

const struct format format_sqlite = {
    .name = "sqlite", .extension = ".sqlite", .binary = true, .write = sqlite_write};
