#include "ctl/render/table.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <wchar.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define COLUMN_GAP 2

/* A longer cell overhangs, rather than pushing every row off the screen. */
#define COLUMN_WIDTH_MAX 80

/* A name up to this long is shown in place of its short name. */
#define WHOLE_NAME_BYTES_MAX 32

/* An abridged name keeps this much of its start, and of a word on each side of a difference from
 * another name. */
#define HEAD_BYTES 16
#define REACH_BYTES 24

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

static void table_write(const struct table *table, FILE *out)
{
    size_t columns = strlen(table->alignment);
    AUTO_FREE size_t *widths = calloc(columns, sizeof(*widths));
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
    if (table->cells.size == 0)
        return;

    /* Cells are UTF-8 whatever the user's locale is. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    locale_t previous = uselocale(utf8);
    table_write(table, out);
    uselocale(previous);
    if (utf8)
        freelocale(utf8);
}

void table_deinit(struct table *table)
{
    buffer_deinit(&table->cells);
}

/* The first place from `from` on at which the name differs from another; else SIZE_MAX. */
static size_t next_difference(const char *const *names, size_t count, size_t index, size_t from)
{
    size_t first = SIZE_MAX;
    for (size_t other = 0; other < count; other++) {
        size_t at = 0;
        while (names[index][at] && names[index][at] == names[other][at])
            at++;
        if (other != index && at >= from)
            first = MIN(first, at);
    }
    return first;
}

static bool is_in_word(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static void name_abridge(struct buffer *out, const char *const *names, size_t count, size_t index,
                         size_t limit)
{
    const char *name = names[index];
    size_t length = strlen(name), shown = text_cut(name, length, limit);
    bool ambiguous = shown < length && next_difference(names, count, index, shown) != SIZE_MAX;
    if (ambiguous)
        shown = text_cut(name, length, MIN(limit, HEAD_BYTES));
    buffer_printf(out, "%.*s", (int)shown, name);

    for (size_t at; ambiguous && (at = next_difference(names, count, index, shown)) < length;) {
        size_t start = at, end = at + 1;
        while (start > shown && at - start < REACH_BYTES && is_in_word(name[start - 1]))
            start--;
        while (end < length && end - at < REACH_BYTES && is_in_word(name[end]))
            end++;
        while ((name[end] & 0xc0) == 0x80)
            end++;
        start = start - shown <= strlen("…") ? shown : text_cut(name, length, start);
        buffer_printf(out, "%s%.*s", start > shown ? "…" : "", (int)(end - start), name + start);
        shown = end;
    }
    if (shown < length)
        buffer_printf(out, "…");
}

void table_add_name(struct table *table, int indent, const char *const *names, size_t count,
                    size_t index, size_t limit)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    name_abridge(&text, names, count, index, limit);
    table_addf(table, "%*s%s", indent, "", buffer_text(&text));
}

void table_add_short_name(struct table *table, const char *const *names,
                          const char *const *short_names, size_t count, size_t index, size_t limit)
{
    if (strlen(names[index]) <= WHOLE_NAME_BYTES_MAX) {
        table_add(table, names[index]);
        return;
    }

    /* Both lists begin with this row's. */
    CLEANUP(array_cleanup) ARRAY_OF(const char *) alike = {0}, others = {0};
    ARRAY_PUSH(&alike, names[index]);
    ARRAY_PUSH(&others, short_names[index]);
    for (size_t i = 0; i < count; i++)
        if (!text_equal(short_names[i], short_names[index]))
            ARRAY_PUSH(&others, short_names[i]);
        else if (i != index)
            ARRAY_PUSH(&alike, names[i]);

    CLEANUP(buffer_deinit) struct buffer text = {0};
    name_abridge(&text, others.items, others.count, 0, limit);
    if (alike.count > 1) {
        buffer_printf(&text, " ");
        name_abridge(&text, alike.items, alike.count, 0, 0);
    }
    table_add(table, buffer_text(&text));
}
