/* From top to bottom: a title, GPUs, processes, sessions, a line of notice, and the keys. */
#include <inttypes.h>
#include <math.h>

#include "ctl/commands/top/top.h"
#include "ctl/stats/quantity.h"
#include "proto/base/text.h"

#define NOTICE_NS (5 * NS_PER_S)
#define SILENCE_NS (3 * NS_PER_S)

#define PLOT_HEIGHT_MAX 6
#define PLOT_INDENT 5
#define PLOT_LABEL_WIDTH 6

#define GPU_COLUMN_NAME 1
#define GPU_COLUMN_THROTTLE 7
#define SESSION_COLUMN_STATE 2

/* How many of each get a row. */
struct screen_layout {
    int gpus, processes, sessions;
    int plot_height; /* with 0, a plot takes the place of each name */
};

static struct screen_layout layout_for(const struct dashboard *dashboard)
{
    int gpus = (int)dashboard->reply->gpus.count, processes = (int)dashboard->processes.count;
    int sessions = MAX((int)dashboard->sessions.count, 1);

    /* Less the title, the last two lines, and each list's blank line and headings. */
    int room = MAX(LINES - 3 - 2 * (2 + (processes > 0)), 0);
    struct screen_layout layout = {.sessions = MIN(sessions, MAX(room / 4, 1))};
    layout.processes = MIN(processes, MAX(room / 4, 1));
    room -= layout.sessions + layout.processes;
    layout.gpus = MIN(gpus, MAX(room, 1));
    room = MAX(room - layout.gpus, 0);
    layout.plot_height = gpus > 0 ? MIN(room / gpus, PLOT_HEIGHT_MAX) : 0;
    room -= gpus * layout.plot_height;

    int more = MIN(room, sessions - layout.sessions);
    layout.sessions += more;
    layout.processes += MIN(room - more, processes - layout.processes);
    return layout;
}

static void title_draw(const struct top *top)
{
    CLEANUP(buffer_deinit) struct buffer title = {0};
    struct quantity date = quantity_date(clock_read(CLOCK_REALTIME));
    const char *time = strchr(date.text, ' ') ?: "";
    int end = COLS - (int)strlen(time);
    if (top->dashboard.reply)
        dashboard_describe(&top->dashboard, &top->monitor, &title);
    int x = paint_text(0, 0, end, A_BOLD, "gpureel  ");
    paint_text(0, x, end - x, A_NORMAL, buffer_text(&title));
    paint_text(0, end, COLS, A_NORMAL, time);
}

/* Paints the headings below a blank line, and gives the first row after them. */
static int headings_draw(struct grid *grid, int y, size_t count, int shown)
{
    char rest[48];
    int length = snprintf(rest, sizeof(rest), "%d of %zu", shown, count);
    if ((size_t)shown < count)
        paint_text(y, MAX(COLS - length, 0), length, paint_colour(COLOUR_NOTICE), rest);
    grid_paint_row(grid, y + 1, A_BOLD, 0, A_NORMAL);
    return y + 2;
}

static void plot_draw(const struct top *top, const struct gpu_record *gpu, enum plot plot, int y,
                      int x, int height, int width)
{
    double shares[HISTORY_SLOTS];
    int count = MAX(MIN(width, HISTORY_SLOTS), 0);
    history_read(&top->history, gpu, plot, shares, count);
    paint_plot(y, x, height, plot == PLOT_BUSY ? COLOUR_BUSY : COLOUR_POWER, shares, count);
}

static void plots_draw(const struct top *top, const struct gpu_record *gpu, int y, int height)
{
    int half = (COLS - PLOT_INDENT + 2) / PLOTS;
    for (enum plot plot = 0; plot < PLOTS; plot++) {
        int x = PLOT_INDENT + (int)plot * half;
        paint_text(y + height - 1, x, half, A_DIM, plot == PLOT_BUSY ? "busy" : "power");
        plot_draw(top, gpu, plot, y, x + PLOT_LABEL_WIDTH, height, half - PLOT_LABEL_WIDTH - 2);
    }
}

static int gpus_draw(const struct top *top, const struct screen_layout *layout, int y)
{
    const struct reply *reply = top->dashboard.reply;
    CLEANUP(table_deinit) struct table table = {0};
    dashboard_list_gpus(&top->dashboard, &table);
    struct grid grid = grid_fit(&table, 0, (int[GRID_COLUMNS_MAX]){3, 12, 4, 9, 12, 4, 8, 8});
    int x = grid.starts[GPU_COLUMN_NAME], width = grid.widths[GPU_COLUMN_NAME];
    y = headings_draw(&grid, y, reply->gpus.count, layout->gpus);
    if (layout->plot_height == 0)
        paint_text(y - 1, x, width, A_BOLD, "BUSY LATELY");

    for (int i = 0; i < layout->gpus; i++, y += 1 + layout->plot_height) {
        const struct gpu_record *gpu = &reply->gpus.items[i];
        bool throttled = dashboard_is_throttled(&top->dashboard, gpu);
        grid_paint_row(&grid, y, A_NORMAL, GPU_COLUMN_THROTTLE,
                       throttled ? paint_colour(COLOUR_NOTICE) | A_BOLD : A_NORMAL);
        if (layout->plot_height > 0) {
            plots_draw(top, gpu, y + 1, layout->plot_height);
        } else {
            mvhline(y, x, ' ', width);
            plot_draw(top, gpu, PLOT_BUSY, y, x, 1, width);
        }
        if (gpu->reason && move(y, x + width + 2) != ERR) {
            clrtoeol();
            paint_text(y, x + width + 2, COLS, paint_colour(COLOUR_TROUBLE), gpu->reason);
        }
    }
    return y;
}

static int processes_draw(const struct dashboard *dashboard, int shown, int y)
{
    CLEANUP(table_deinit) struct table table = {0};
    if (shown == 0)
        return y;
    dashboard_list_processes(dashboard, &table);
    struct grid grid = grid_fit(&table, 2, (int[GRID_COLUMNS_MAX]){15, 7, 3, 4, 8, 7});
    y = headings_draw(&grid, y, dashboard->processes.count, shown);
    while (shown-- > 0)
        grid_paint_row(&grid, y++, A_NORMAL, 0, A_NORMAL);
    return y;
}

static void sessions_draw(const struct top *top, int shown, int y)
{
    const struct dashboard *dashboard = &top->dashboard;
    CLEANUP(table_deinit) struct table table = {0};
    dashboard_list_sessions(dashboard, &table);
    struct grid grid = grid_fit(&table, 2, (int[GRID_COLUMNS_MAX]){15, 6, 9, 6, 4, 5});
    y = headings_draw(&grid, y, dashboard->sessions.count, shown);
    if (dashboard->sessions.count == 0 && connection_is_open(&top->monitor))
        paint_text(y, 2, COLS, A_DIM, "None is live. 'gpureel run -- COMMAND' records one.");

    int chosen = top_chosen_place(top), first = MAX(chosen + 1 - shown, 0);
    for (int i = 0; i < MIN(first + shown, (int)dashboard->sessions.count); i++) {
        const struct run_status *run = dashboard->sessions.items[i];
        bool recording = text_equal(run->state, STATE_RECORDING);
        enum colour colour = run->warning ? COLOUR_TROUBLE
                             : recording  ? COLOUR_GOOD
                                          : COLOUR_NOTICE;
        grid_paint_row(&grid, i < first ? -1 : y + i - first, i == chosen ? A_REVERSE : A_NORMAL,
                       SESSION_COLUMN_STATE, i == chosen ? A_NORMAL : paint_colour(colour));
        if (i == chosen)
            paint_text(y + i - first, 0, 1, A_REVERSE, ">");
    }
}

/* Gives its colour. */
static enum colour notice_describe(const struct top *top, struct buffer *line)
{
    int64_t now = clock_now();
    if (!connection_is_open(&top->monitor)) {
        buffer_printf(line, "Reconnecting: %s", buffer_text(&top->monitor.problem));
        return COLOUR_TROUBLE;
    }
    if (top->notice.size > 0 && now - top->notice_at < NOTICE_NS) {
        buffer_printf(line, "%s", buffer_text(&top->notice));
        return top->notice_colour;
    }
    if (!top->dashboard.reply || now - top->asked_at > SILENCE_NS) {
        buffer_printf(line, "Waiting for the daemon's readings");
        return COLOUR_NOTICE;
    }
    ARRAY_FOREACH(run, &top->dashboard.sessions)
        if ((*run)->warning && line->size == 0)
            buffer_printf(line, "%s@%" PRId64 ": %s", (*run)->name, (*run)->run, (*run)->warning);
    ARRAY_FOREACH(gpu, &top->dashboard.reply->gpus) {
        CLEANUP(buffer_deinit) struct buffer trouble = {0};
        dashboard_describe_trouble(&top->dashboard, gpu, &trouble);
        if (trouble.size > 0)
            buffer_printf(line, "%sGPU %td: %s", line->size > 0 ? ". " : "",
                          gpu - top->dashboard.reply->gpus.items, buffer_text(&trouble));
    }
    return COLOUR_TROUBLE;
}

/* Shows the end of a text that is too long, and leaves the cursor there. */
static void prompt_draw(const struct top *top, int y)
{
    CLEANUP(buffer_deinit) struct buffer prompt = {0}, typed = {0};
    buffer_printf(&prompt, "Mark %.32s@%" PRId64 ": ", top->chosen->name, top->chosen->run);
    top_mark_text(top, &typed);
    int x = paint_text(y, 0, COLS, A_BOLD, buffer_text(&prompt));
    const char *text = buffer_text(&typed);
    text += typed.size - MIN(typed.size, 4 * (size_t)COLS);
    while (*text && ((*text & 0xc0) == 0x80 || x + paint_width(text) >= COLS))
        text++;
    move(y, paint_text(y, x, COLS, A_NORMAL, text));
}

static void footer_draw(const struct top *top)
{
    static const char *const commands[] = {"p", " pause   ", "r",       " resume   ",
                                           "m", " mark   ",  "Up/Down", " select   ",
                                           "q", " quit",     NULL};
    static const char *const typing[] = {"Enter", " mark   ", "Esc", " cancel", NULL};
    move(MAX(LINES - 2, 0), 0);
    clrtobot();
    const char *const *words = top->marking ? typing : commands;
    for (int i = 0, x = 0; words[i]; i++)
        x = paint_text(LINES - 1, x, COLS, i % 2 == 0 ? A_BOLD : A_DIM, words[i]);

    CLEANUP(buffer_deinit) struct buffer notice = {0};
    enum colour colour = notice_describe(top, &notice);
    if (top->marking)
        prompt_draw(top, LINES - 2);
    else
        paint_text(LINES - 2, 0, COLS, paint_colour(colour), buffer_text(&notice));
    curs_set(top->marking);
}

void top_draw(const struct top *top)
{
    erase();
    title_draw(top);
    if (top->dashboard.reply) {
        struct screen_layout layout = layout_for(&top->dashboard);
        int y = layout.gpus > 0 ? gpus_draw(top, &layout, 1) : 1;
        sessions_draw(top, layout.sessions, processes_draw(&top->dashboard, layout.processes, y));
    }
    footer_draw(top);
    refresh();
}
