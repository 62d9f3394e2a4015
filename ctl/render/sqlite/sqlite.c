#include "ctl/render/export/formats.h"
#include "ctl/render/message.h"
#include "ctl/render/sqlite/tables.h"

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
