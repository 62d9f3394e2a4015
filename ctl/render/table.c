#include "ctl/render/table.h"

#include <locale.h>
#include <stdarg.h>
#include <wchar.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define COLUMN_GAP 2

/* A longer cell overhangs, rather than pushing every row off the screen. */
#define COLUMN_WIDTH_MAX 80

void line_print(FILE *out, const char *format, ...)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    va_list values;
    va_start(values, format);
    text_append_printable_format(&line, format, values);
    va_end(values);
    fprintf(out, "%s\n", buffer_text(&line));
}

void table_addf(struct table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    text_append_printable_format(&table->cells, format, values);
    va_end(values);
    buffer_append(&table->cells, "", 1);
}

void table_add(struct table *table, const char *text)
{
    table_addf(table, "%s", text ? text : "-");
}

void table_add_many(struct table *table, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_add(table, texts[i]);
}

/* In terminal cells. Without a UTF-8 locale, every character counts as one. */
static size_t cell_width(const char *cell)
{
    size_t width = 0;
    for (; *cell; cell++) {
        if ((*cell & 0xc0) == 0x80)
            continue;
        wchar_t character;
        bool known = (*cell & 0x80) && mbtowc(&character, cell, strnlen(cell, 4)) > 0;
        width += known && wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;
    }
    return width;
}

static void table_write(const struct table *table, size_t *widths, size_t columns, FILE *out)
{
    const char *first = (const char *)table->cells.data, *end = first + table->cells.size;
    size_t column = 0, owed = 0; /* spaces, written only if text follows them */
    for (const char *cell = first; cell < end; cell += strlen(cell) + 1) {
        widths[column] = MAX(widths[column], MIN(cell_width(cell), COLUMN_WIDTH_MAX));
        column = (column + 1) % columns;
    }

    column = 0;
    for (const char *cell = first; cell < end; cell += strlen(cell) + 1) {
        size_t padding = widths[column] - MIN(cell_width(cell), widths[column]);
        size_t before = table->alignment[column] == 'r' ? padding : 0;
        owed += before;
        if (*cell) {
            fprintf(out, "%*s%s", (int)owed, "", cell);
            owed = 0;
        }
        owed += padding - before + COLUMN_GAP;
        if (++column == columns || cell + strlen(cell) + 1 == end) {
            fputc('\n', out);
            column = owed = 0;
        }
    }
}

void table_print(const struct table *table, FILE *out)
{
    size_t columns = strlen(table->alignment);
    AUTO_FREE size_t *widths = calloc(columns, sizeof(*widths));
    if (table->cells.size == 0)
        return;

    /* Cells are UTF-8 whatever the user's locale is. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    table_write(table, widths, columns, out);
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
}

void table_deinit(struct table *table)
{
    buffer_deinit(&table->cells);
}
