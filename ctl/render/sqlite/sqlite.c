/* Fills the timeline's tables, which schema.sql describes, and makes those of the report. */
#include "ctl/findings/findings.h"
#include "ctl/reel/components.h"
#include "ctl/render/export/formats.h"
#include "ctl/render/message.h"
#include "ctl/render/report/json.h"
#include "ctl/render/sqlite/database.h"
#include "proto/base/text.h"

struct sqlite_export {
    struct database database;
    struct report report;

    /* The ids given so far; each kind counts from 1. */
    size_t series_count, frame_count;
    struct texts kernel_names;

    /* Of the run whose timeline is being added. */
    const struct run *run;
    struct datum run_id;
    ARRAY_OF(size_t) series_ids; /* see timeline_series; 0 until the channel has a sample */
};

/* Division gives the double nearest to the decimal, so that `time_s = 0.3` finds its row. */
static struct datum datum_seconds(int64_t ns)
{
    return DATUM_REAL((double)ns / NS_PER_S);
}

static struct datum timeline_time(const struct sqlite_export *export, int64_t time)
{
    return datum_seconds(time - export->run->start);
}

/* Gives the id of the channel's row in `series`, which is added on first need. The channels of GPUs
 * and of other devices are numbered apart. */
static size_t timeline_series(struct sqlite_export *export, const struct channel *channel)
{
    size_t place = 2 * channel->number + (channel->component != NULL);
    ARRAY_EXTEND(&export->series_ids, place + 1);
    size_t *id = &export->series_ids.items[place];
    if (*id > 0)
        return *id;

    const struct run *run = export->run;
    *id = ++export->series_count;
    DATABASE_ROW(&export->database, "series", DATUM_INTEGER(*id), export->run_id,
                 DATUM_TEXT(channel_device_id(run, channel)),
                 channel->pid ? DATUM_INTEGER(channel->pid) : DATUM_NULL,
                 DATUM_TEXT(channel_metric_name(run, channel)), DATUM_TEXT(channel->unit));
    return *id;
}

static void timeline_readings(void *context, const struct readings *readings)
{
    struct sqlite_export *export = context;
    for (size_t i = readings_first(readings); i < readings->count; i++)
        if (windows_hold(&export->run->recording, readings->times[i]))
            DATABASE_ROW(&export->database, "samples",
                         DATUM_INTEGER(timeline_series(export, readings->series->channel)),
                         timeline_time(export, readings->times[i]),
                         DATUM_REAL(readings->values[i]));
}

static void timeline_number(void *context, const struct number *number)
{
    struct sqlite_export *export = context;
    DATABASE_ROW(&export->database, "app_numbers", export->run_id,
                 DATUM_TEXT(number->is_count ? "count" : "value"),
                 DATUM_TEXT(texts_get(&export->run->names, number->name)),
                 DATUM_INTEGER(number->process->pid), timeline_time(export, number->time),
                 DATUM_REAL(number->value));
}

static void timeline_range(struct sqlite_export *export, const struct range *range)
{
    const struct run *run = export->run;
    const struct stack_level *stack_level = run->stack_levels.items[range->stack_level];
    DATABASE_ROW(&export->database, "range_instances", export->run_id,
                 DATUM_TEXT(texts_get(&run->names, range->name)),
                 DATUM_INTEGER(stack_level->process->pid), DATUM_INTEGER(stack_level->thread),
                 DATUM_INTEGER(stack_level->depth), timeline_time(export, range->start),
                 timeline_time(export, range->end),
                 datum_seconds(windows_overlap(&run->recording, range->start, range->end)),
                 DATUM_INTEGER(stack_level->unfinished));
}

static void timeline_kernel(struct sqlite_export *export, const struct kernel *kernel)
{
    const struct run *run = export->run;
    const char *name = texts_get(&run->names, kernel->name);
    size_t known = export->kernel_names.all.count;
    int number = texts_add(&export->kernel_names, name);
    if ((size_t)number == known)
        DATABASE_ROW(&export->database, "kernel_names", DATUM_INTEGER(number + 1),
                     DATUM_TEXT(name));

    const struct stack_level *stack_level = run->stack_levels.items[kernel->stack_level];
    const struct scope *scope = work_scope(&run->work, kernel->scope);
    const struct kernel_shape *shape = work_shape(&run->work, kernel->shape);
    char grid[EXTENT_TEXT_SIZE], block[EXTENT_TEXT_SIZE];
    DATABASE_ROW(&export->database, "launches", export->run_id,
                 DATUM_TEXT(kernel->is_copy ? "copy" : "kernel"), DATUM_INTEGER(number + 1),
                 DATUM_TEXT(run->work.devices.items[kernel->device].id),
                 DATUM_INTEGER(stack_level->process->pid), DATUM_INTEGER(stack_level->thread),
                 DATUM_INTEGER(kernel->queue),
                 scope ? DATUM_TEXT(texts_get(&run->names, scope->name)) : DATUM_NULL,
                 timeline_time(export, kernel->launch), timeline_time(export, kernel->start),
                 datum_seconds(kernel->end - kernel->start),
                 kernel->bytes < 0 ? DATUM_NULL : DATUM_INTEGER(kernel->bytes),
                 kernel->pinned < 0 ? DATUM_NULL : DATUM_INTEGER(kernel->pinned),
                 shape ? DATUM_TEXT(extent_text(shape->grid, grid)) : DATUM_NULL,
                 shape ? DATUM_TEXT(extent_text(shape->block, block)) : DATUM_NULL);
}

static void timeline_span(struct sqlite_export *export, const struct gpu_span *span)
{
    const struct run *run = export->run;
    const struct stack_level *stack_level = run->stack_levels.items[span->stack_level];
    DATABASE_ROW(&export->database, "span_instances", export->run_id,
                 DATUM_TEXT(texts_get(&run->names, span->name)),
                 DATUM_TEXT(run->work.devices.items[span->device].id),
                 DATUM_INTEGER(stack_level->process->pid), DATUM_INTEGER(stack_level->thread),
                 timeline_time(export, span->launch), timeline_time(export, span->start),
                 datum_seconds(span->end - span->start));
}

static void timeline_call(struct sqlite_export *export, const struct api_call *call)
{
    const struct run *run = export->run;
    const struct stack_level *stack_level = run->stack_levels.items[call->stack_level];
    DATABASE_ROW(&export->database, "call_instances", export->run_id,
                 DATUM_TEXT(texts_get(&run->names, call->name)),
                 DATUM_INTEGER(stack_level->process->pid), DATUM_INTEGER(stack_level->thread),
                 timeline_time(export, call->start), datum_seconds(call->end - call->start),
                 DATUM_INTEGER(call->result));
}

static struct datum timeline_frame_id(const struct sqlite_export *export, uint32_t number)
{
    return number == NO_FRAME ? DATUM_NULL : DATUM_INTEGER(export->frame_count + number);
}

static void timeline_stacks(struct sqlite_export *export)
{
    const struct stacks *stacks = &export->run->stacks;
    for (uint32_t number = 1; number <= stacks->frames.count; number++) {
        const struct stack_frame *frame = stacks_frame(stacks, number);
        DATABASE_ROW(&export->database, "stack_frames", timeline_frame_id(export, number),
                     timeline_frame_id(export, frame->caller), DATUM_TEXT(frame->file),
                     frame->line ? DATUM_INTEGER(frame->line) : DATUM_NULL,
                     DATUM_TEXT(frame->function), DATUM_INTEGER(frame->own));
    }
    ARRAY_FOREACH(sample, &stacks->samples) {
        const struct stack_level *level = export->run->stack_levels.items[sample->stack_level];
        DATABASE_ROW(&export->database, "stack_samples", export->run_id,
                     DATUM_INTEGER(level->process->pid), DATUM_INTEGER(level->thread),
                     timeline_time(export, sample->start), timeline_time(export, sample->end),
                     timeline_frame_id(export, sample->frame),
                     timeline_frame_id(export, stacks_frame(stacks, sample->frame)->place));
    }
    export->frame_count += stacks->frames.count;
}

/* One load serves the timeline and the report, so that they agree even while the run is live. */
static int sqlite_add_run(void *context, struct run *run)
{
    struct sqlite_export *export = context;
    struct database *database = &export->database;
    struct stream_visitor visitor = {.readings = timeline_readings,
                                     .device_readings = timeline_readings,
                                     .number = timeline_number,
                                     .gathers = true,
                                     .error = &database->error};
    export->run = run;
    export->run_id = DATUM_INTEGER(export->report.runs.count + 1);
    export->series_ids.count = 0;
    ARRAY_FOREACH(window, &run->recording)
        DATABASE_ROW(database, "recording", export->run_id, timeline_time(export, window->start),
                     timeline_time(export, window->end));
    ARRAY_FOREACH(range, &run->ranges)
        timeline_range(export, range);
    ARRAY_FOREACH(call, &run->work.calls)
        timeline_call(export, call);
    ARRAY_FOREACH(span, &run->work.spans)
        timeline_span(export, span);
    ARRAY_FOREACH(kernel, &run->work.kernels)
        timeline_kernel(export, kernel);
    timeline_stacks(export);
    int r = run_stream(run, &visitor, export);

    /* The database has printed its own failure, which is no fault of this reel. */
    return database->error < 0 ? 0 : r ?: report_add(&export->report, run);
}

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

/* A nested table goes in as JSON text, which `texts` then owns. */
static struct datum figure_datum(const struct figure *figure, struct texts *texts)
{
    json_auto_t *value = figure_json(figure);
    if (json_is_integer(value) || json_is_boolean(value))
        return DATUM_INTEGER(figure->integer);
    if (json_is_real(value))
        return DATUM_REAL(figure->value);
    AUTO_FREE char *nested = json_dumps(value, JSON_COMPACT); /* NULL for any other value */
    return DATUM_TEXT(texts_keep(texts, nested ?: json_string_value(value)));
}

static void table_fill(struct database *database, const char *name,
                       const struct figure_table *table)
{
    for (size_t index = 0; database->error == 0 && index < table->count; index++) {
        struct figure_row row;
        table_read(table, index, IN_SQL, &row);
        CLEANUP(texts_deinit) struct texts texts = {0};
        struct datum data[COLUMNS_MAX];
        for (size_t i = 0; i < row.count; i++)
            data[i] = figure_datum(&row.columns[i].figure, &texts);
        if (row.count > 0)
            database_add(database, name, data, row.count);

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

static void sqlite_export_deinit(struct sqlite_export *export)
{
    database_deinit(&export->database);
    report_deinit(&export->report);
    texts_deinit(&export->kernel_names);
    ARRAY_FREE(&export->series_ids);
}

static int sqlite_write(const opened_reels *reels, struct cut cut, const struct output_file *output)
{
    CLEANUP(sqlite_export_deinit) struct sqlite_export export = {0};
    int r = database_open(&export.database);
    r = r ?: runs_visit(reels, cut, NULL, sqlite_add_run, &export);
    r = r ?: export.database.error;
    if (r < 0)
        return r;

    report_conclude(&export.report);
    report_note_warnings(&export.report);
    if (export.report.totals.folding_note)
        note("%s", export.report.totals.folding_note);
    return tables_add_figures(&export.database, &export.report)
               ?: database_write(&export.database, output);
}

const struct format format_sqlite = {
    .name = "sqlite", .extension = ".sqlite", .binary = true, .write = sqlite_write};
