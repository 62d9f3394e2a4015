#include "ctl/commands/top/paint.h"

#include <langinfo.h>
#include <math.h>
#include <wchar.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define COLUMN_GAP 2
#define BAR_STEPS 8

static bool locale_is_utf8(void)
{
    return text_equal(nl_langinfo(CODESET), "UTF-8");
}

void paint_init(void)
{
    static const short colours[] = {
        [COLOUR_BUSY] = COLOR_CYAN,     [COLOUR_POWER] = COLOR_MAGENTA, [COLOUR_GOOD] = COLOR_GREEN,
        [COLOUR_NOTICE] = COLOR_YELLOW, [COLOUR_TROUBLE] = COLOR_RED,
    };
    const char *refused = getenv("NO_COLOR");
    if ((refused && *refused) || !has_colors() || start_color() == ERR)
        return;
    short background = use_default_colors() == ERR ? COLOR_BLACK : -1;
    for (size_t colour = COLOUR_PLAIN + 1; colour < COUNT_OF(colours); colour++)
        init_pair((short)colour, colours[colour], background);
}

attr_t paint_colour(enum colour colour)
{
    return COLOR_PAIRS > 0 ? COLOR_PAIR(colour) : A_NORMAL;
}

/* Steps over one character of valid UTF-8, and gives what shows it in this locale. */
static wchar_t character_next(const char **text)
{
    const char *start = (*text)++;
    while ((**text & 0xc0) == 0x80)
        (*text)++;

    wchar_t character = (unsigned char)*start;
    if (character < 0x80)
        return character;
    if (!locale_is_utf8())
        return text_after(start, "°") ? L' ' : L'?';
    bool known = mbtowc(&character, start, (size_t)(*text - start)) > 0 && wcwidth(character) >= 0;
    return known ? character : L'?';
}

int paint_width(const char *text)
{
    CLEANUP(buffer_deinit) struct buffer safe = {0};
    text_append_printable(&safe, text);
    int width = 0;
    for (text = buffer_text(&safe); *text;)
        width += wcwidth(character_next(&text));
    return width;
}

int paint_text(int y, int x, int width, attr_t attributes, const char *text)
{
    int end = MIN(x + width, COLS), start = x;
    bool cut = x + paint_width(text) > end;
    if (x >= end || move(y, x) == ERR)
        return x;

    CLEANUP(buffer_deinit) struct buffer safe = {0};
    text_append_printable(&safe, text);
    attrset(attributes);
    for (text = buffer_text(&safe); *text;) {
        wchar_t character = character_next(&text);
        if (x + wcwidth(character) > end - cut)
            break;
        /* A combining mark must not land on a neighbour. */
        if (wcwidth(character) > 0 || (x > start && x < COLS))
            addnwstr(&character, 1);
        x += wcwidth(character);
    }
    if (cut)
        addwstr(locale_is_utf8() ? L"…" : L"~");
    attrset(A_NORMAL);
    return x + cut;
}

void paint_plot(int y, int x, int height, enum colour colour, const double *shares, int count)
{
    const wchar_t *bars = locale_is_utf8() ? L" ▁▂▃▄▅▆▇█" : L" __..-==#";
    for (int column = 0; column < count && x + column < COLS; column++) {
        attrset(isnan(shares[column]) ? A_DIM : paint_colour(colour));
        if (isnan(shares[column])) {
            mvaddwstr(y + height - 1, x + column, locale_is_utf8() ? L"·" : L" ");
            continue;
        }
        /* Zero gets the lowest bar, to tell it from no value. */
        long steps = lround(fmax(fmin(shares[column], 1) * height * BAR_STEPS, 1));
        for (int row = y + height - 1; steps > 0; row--, steps -= BAR_STEPS)
            mvaddnwstr(row, x + column, &bars[MIN(steps, BAR_STEPS)], 1);
    }
    attrset(A_NORMAL);
}

static bool grid_shrink(struct grid *grid, const int *least)
{
    int *widest = NULL;
    for (size_t i = 0; i < grid->columns; i++)
        if (grid->alignment[i] == 'l' && grid->widths[i] > least[i] &&
            (!widest || grid->widths[i] > *widest))
            widest = &grid->widths[i];
    return widest && (*widest)-- > 0;
}

/* Gives the column after the last. */
static int grid_place(struct grid *grid, int x)
{
    for (size_t i = 0; i < grid->columns; i++) {
        grid->starts[i] = x;
        x += grid->widths[i] + COLUMN_GAP;
    }
    return x - COLUMN_GAP;
}

struct grid grid_fit(const struct table *table, int indent, const int least[GRID_COLUMNS_MAX])
{
    const char *first = (const char *)table->cells.data, *end = first + table->cells.size;
    struct grid grid = {
        .alignment = table->alignment, .next = first, .columns = strlen(table->alignment)};
    memcpy(grid.widths, least, sizeof(grid.widths));
    size_t column = 0;
    for (const char *cell = grid.next; cell < end; cell += strlen(cell) + 1) {
        grid.widths[column] = MAX(grid.widths[column], MIN(paint_width(cell), COLS));
        column = (column + 1) % grid.columns;
    }
    while (grid_place(&grid, indent) > COLS && grid.columns > 1)
        grid.columns -= !grid_shrink(&grid, least);
    return grid;
}

void grid_paint_row(struct grid *grid, int y, attr_t attributes, size_t accented, attr_t accent)
{
    if (y >= 0 && (attributes & A_REVERSE))
        mvhline(y, 0, ' ' | attributes, COLS);
    for (size_t i = 0; grid->alignment[i]; i++) {
        const char *cell = grid->next;
        grid->next += strlen(cell) + 1;
        if (y < 0 || i >= grid->columns)
            continue;
        int padding = grid->alignment[i] == 'r' ? MAX(grid->widths[i] - paint_width(cell), 0) : 0;
        paint_text(y, grid->starts[i] + padding, grid->widths[i] - padding,
                   attributes | (i == accented ? accent : A_NORMAL), cell);
    }
}
