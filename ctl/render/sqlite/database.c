#include "ctl/render/sqlite/database.h"

#include <dlfcn.h>
#include <fcntl.h>

#include "ctl/render/export/embed.h"
#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define LIBRARY "libsqlite3.so.0"

EMBED_TEXT(sqlite_schema);

struct statements {
    const char *table;
    sqlite3_stmt *select; /* never run; it names the columns */
    sqlite3_stmt *insert;
};

static int database_load(struct database *database)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool whole = library;
#define SQLITE_RESOLVE(name)                                                                       \
    whole = whole && (database->api.name = dlsym(library, "sqlite3_" #name));
    SQLITE_FUNCTIONS(SQLITE_RESOLVE)
    if (whole)
        return 0;
    return fail(-ELIBACC, "the sqlite format needs SQLite's library (Debian: libsqlite3-0): %s",
                dlerror());
}

static int database_check(struct database *database, int code)
{
    if (database->error == 0 && code != SQLITE_OK && code != SQLITE_DONE)
        database->error =
            fail(-EIO, "cannot build the database in %s: %s; TMPDIR chooses another folder",
                 database->folder, database->api.errmsg(database->handle));
    return database->error;
}

/* SQLite opens files only by name, and seeks, while the output may have no name or be a pipe. The
 * file can be large, so it avoids /tmp, which is often memory. */
static int database_create(struct database *database)
{
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    database->folder = folder;

    /* A name that begins with "file:" would be read as a URI. */
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, "%s%s/gpureel-XXXXXX", *folder == '/' ? "" : "./", folder);
    if (path.failed)
        return -ENOMEM;
    if ((database->fd = mkostemp((char *)path.data, O_CLOEXEC)) < 0)
        return fail(-errno, "cannot make a scratch file in %s: %m; TMPDIR chooses another folder",
                    folder);

    int code = database->api.open_v2(buffer_text(&path), &database->handle,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    code = code ?: database->api.exec(database->handle, sqlite_schema, NULL, NULL, NULL);
    unlink(buffer_text(&path));
    return database_check(database, code);
}

int database_open(struct database *database)
{
    *database = (struct database){.fd = -1};
    return database->error = database_load(database) ?: database_create(database);
}

static int database_prepare(struct database *database, const struct buffer *sql,
                            sqlite3_stmt **statement)
{
    if (sql->failed)
        return database->error = -ENOMEM;
    return database_check(database, database->api.prepare_v2(database->handle, buffer_text(sql), -1,
                                                             statement, NULL));
}

/* NULL after any failure. */
static const struct statements *database_table(struct database *database, const char *table)
{
    if (database->error < 0)
        return NULL;
    for (size_t i = database->tables.count; i-- > 0;)
        if (text_equal(database->tables.items[i].table, table))
            return &database->tables.items[i];
    if ((database->error = ARRAY_PUSH(&database->tables, (struct statements){.table = table})) < 0)
        return NULL;

    struct statements *added = &database->tables.items[database->tables.count - 1];
    CLEANUP(buffer_deinit) struct buffer select = {0}, insert = {0};
    buffer_printf(&select, "SELECT * FROM %s", table);
    if (database_prepare(database, &select, &added->select) < 0)
        return NULL;

    /* Only a made-up reel has samples too close together for their seconds to differ. */
    buffer_printf(&insert, "INSERT OR IGNORE INTO %s VALUES (?", table);
    for (int i = 1; i < database->api.column_count(added->select); i++)
        buffer_printf(&insert, ",?");
    buffer_printf(&insert, ")");
    return database_prepare(database, &insert, &added->insert) < 0 ? NULL : added;
}

static int database_bind(struct database *database, sqlite3_stmt *insert, int column,
                         struct datum datum)
{
    switch (datum.type) {
    case SQLITE_INTEGER:
        return database->api.bind_int64(insert, column + 1, datum.integer);
    case SQLITE_FLOAT:
        return database->api.bind_double(insert, column + 1, datum.real);
    case SQLITE_TEXT:
        return database->api.bind_text(insert, column + 1, datum.text, -1, SQLITE_TRANSIENT);
    default:
        return database->api.bind_null(insert, column + 1);
    }
}

static int database_insert(struct database *database, sqlite3_stmt *insert)
{
    if (database->error == 0)
        database_check(database, database->api.step(insert));
    database->api.reset(insert);
    return database->error;
}

int database_add(struct database *database, const char *table, const struct datum *data,
                 size_t count)
{
    const struct statements *statements = database_table(database, table);
    if (!statements)
        return database->error;
    for (size_t i = 0; i < count; i++)
        database_check(database, database_bind(database, statements->insert, (int)i, data[i]));
    return database_insert(database, statements->insert);
}

static struct datum datum_from_json(const json_t *value)
{
    if (json_is_boolean(value))
        return DATUM_INTEGER(json_is_true(value));
    if (json_is_integer(value))
        return DATUM_INTEGER(json_integer_value(value));
    if (json_is_real(value))
        return DATUM_REAL(json_real_value(value));
    return DATUM_TEXT(json_string_value(value));
}

int database_add_object(struct database *database, const char *table, const json_t *object)
{
    database->error = database->error ?: object ? 0 : -ENOMEM;
    const struct statements *statements = database_table(database, table);
    if (!statements)
        return database->error;

    for (int i = 0; i < database->api.column_count(statements->select); i++) {
        const char *column = database->api.column_name(statements->select, i);
        const json_t *value = json_object_get(object, column);
        bool nested = json_is_object(value) || json_is_array(value);
        AUTO_FREE char *text = nested ? json_dumps(value, JSON_COMPACT) : NULL;
        if (!column || (nested && !text))
            return database->error = -ENOMEM;
        database_check(database, database_bind(database, statements->insert, i,
                                               nested ? DATUM_TEXT(text) : datum_from_json(value)));
    }
    return database_insert(database, statements->insert);
}

int database_write(struct database *database, const struct output_file *output)
{
    if (database->error < 0 ||
        database_check(database, database->api.exec(database->handle, "COMMIT", NULL, NULL, NULL)))
        return database->error;
    int r = stream_copy(output->stream, database->fd, COPY_ALL);
    return r < 0 ? database->error = output_file_fail(output, r) : 0;
}

void database_deinit(struct database *database)
{
    ARRAY_FOREACH(statements, &database->tables) {
        database->api.finalize(statements->select);
        database->api.finalize(statements->insert);
    }
    ARRAY_FREE(&database->tables);
    if (database->handle)
        database->api.close(database->handle);
    fd_close(&database->fd);
}
