/* The live view is a program of its own, so that no other verb pays for loading ncurses. */
#include "ctl/cli/entry.h"
#include "ctl/cli/message.h"
#include "ctl/client/session_status.h"
#include "ctl/commands/verbs.h"
#include "ctl/top/board.h"
#include "proto/base/text.h"

/* A rate needs two readings, which the first reply or two may lack. */
#define SNAPSHOT_REPLIES_MAX 4

static bool gauges_await_a_rate(const struct gauges *gauges)
{
    ARRAY_FOREACH(gauge, &gauges->all)
        if (gauge->raw.time != 0 && gauge->latest.time == 0 && !gauge->series->reason)
            return true;
    return false;
}

static int list_print(const struct board *board, size_t rows,
                      void (*list)(const struct board *board, struct table *table))
{
    CLEANUP(table_deinit) struct table table = {0};
    if (rows == 0)
        return 0;
    list(board, &table);
    putchar('\n');
    return table_print(&table, stdout);
}

static int snapshot_print(const struct board *board, const struct connection *connection)
{
    CLEANUP(buffer_deinit) struct buffer title = {0};
    board_describe(board, connection, &title);
    line_print(stdout, "%s", buffer_text(&title));
    int r = list_print(board, board->reply->gpus.count, board_list_gpus);
    ARRAY_FOREACH(gpu, &board->reply->gpus)
        if (gpu->reason)
            line_print(stdout, "GPU %td: %s", gpu - board->reply->gpus.items, gpu->reason);
    r = r ?: list_print(board, board->processes.count, board_list_processes);
    return r ?: list_print(board, board->sessions.count, board_list_sessions);
}

static int snapshot_run(const struct invocation *invocation)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    CLEANUP(board_deinit) struct board board = {.user = connection.user};
    for (int i = 0; i == 0 || (i < SNAPSHOT_REPLIES_MAX && gauges_await_a_rate(&board.gauges));
         i++) {
        struct reply reply;
        int r = connection_ask(&connection, MONITOR_REQUEST, &reply);
        if (r < 0)
            return r;
        if ((r = board_take(&board, &reply)) < 0)
            return r == -ENOMEM ? r : fail(r, "the daemon's readings are malformed");
    }
    ARRAY_FOREACH(run, &board.sessions)
        session_status_warn(*run);
    return invocation_has(invocation, &option_json)
               ? json_print(stdout, board_json(&board, &connection))
               : snapshot_print(&board, &connection);
}

static int top_run(const struct invocation *invocation)
{
    const char *terminal = getenv("TERM");
    if (invocation_has(invocation, &option_json) || !isatty(STDIN_FILENO) ||
        !isatty(STDOUT_FILENO) || !terminal || !*terminal || text_equal(terminal, "dumb"))
        return snapshot_run(invocation);
    return helper_execute(invocation);
}

const struct verb verb_top = {
    .name = "top",
    .summary = "Watch the GPUs, their processes and the live sessions",
    .example = "gpureel top\ngpureel top --json     # one snapshot, as in a pipe",
    .run = top_run,
};
