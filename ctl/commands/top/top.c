/* The live view is a program of its own, so that no other verb pays for loading ncurses. */
#include "ctl/commands/cli/entry.h"
#include "ctl/commands/client/session_status.h"
#include "ctl/commands/top/dashboard.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* A rate needs two readings, which the first reply or two may lack. A snapshot does not wait for
 * a rate that is read more rarely. */
#define SNAPSHOT_REPLIES_MAX 4
#define SNAPSHOT_INTERVAL_MAX_NS NS_PER_S

static bool gauges_await_a_rate(const struct gauges *gauges)
{
    ARRAY_FOREACH(gauge, &gauges->all)
        if (gauge->raw.time != 0 && gauge->latest.time == 0 && !gauge->series->reason &&
            gauge->series->interval_ns <= SNAPSHOT_INTERVAL_MAX_NS)
            return true;
    return false;
}

static void list_print(const struct dashboard *dashboard, size_t rows,
                       void (*list)(const struct dashboard *dashboard, struct table *table))
{
    CLEANUP(table_deinit) struct table table = {0};
    if (rows == 0)
        return;
    list(dashboard, &table);
    putchar('\n');
    table_print(&table, stdout);
}

static void snapshot_print(const struct dashboard *dashboard, const struct connection *connection)
{
    CLEANUP(buffer_deinit) struct buffer title = {0};
    dashboard_describe(dashboard, connection, &title);
    line_print(stdout, "%s", buffer_text(&title));
    list_print(dashboard, dashboard->reply->gpus.count, dashboard_list_gpus);
    ARRAY_FOREACH(gpu, &dashboard->reply->gpus) {
        CLEANUP(buffer_deinit) struct buffer trouble = {0};
        dashboard_describe_trouble(dashboard, gpu, &trouble);
        if (gpu->reason || trouble.size > 0)
            line_print(stdout, "GPU %td: %s", gpu - dashboard->reply->gpus.items,
                       gpu->reason ?: buffer_text(&trouble));
    }
    list_print(dashboard, dashboard->processes.count, dashboard_list_processes);
    list_print(dashboard, dashboard->sessions.count, dashboard_list_sessions);
}

static int snapshot_run(const struct invocation *invocation)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    CLEANUP(dashboard_deinit) struct dashboard dashboard = {.user = connection.user};
    for (int i = 0; i == 0 || (i < SNAPSHOT_REPLIES_MAX && gauges_await_a_rate(&dashboard.gauges));
         i++) {
        struct reply reply;
        int r = connection_ask(&connection, &(struct request){.type = "monitor"}, &reply);
        if (r < 0)
            return r;
        if ((r = dashboard_take(&dashboard, &reply)) < 0)
            return fail(r, "the daemon's readings are malformed");
    }
    ARRAY_FOREACH(run, &dashboard.sessions)
        session_status_warn(*run);
    if (invocation_has(invocation, &option_json))
        return json_print(stdout, dashboard_json(&dashboard, &connection));
    snapshot_print(&dashboard, &connection);
    return 0;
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
