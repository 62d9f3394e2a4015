#include <inttypes.h>

#include "ctl/commands/client/session_status.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"
#include "ctl/render/table.h"
#include "ctl/stats/quantity.h"

static void list_print_incidents(const struct reply *reply)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "llll"};
    bool any = false;
    TABLE_ROW(&table, "INCIDENT", "USER", "TIME", "WHY");
    ARRAY_FOREACH(run, &reply->runs) {
        if (!run->incident.cause)
            continue;
        table_addf(&table, "%s@%" PRId64, run->name, run->run);
        TABLE_ROW(&table, run->user, quantity_date(run->incident.unix_ns).text);
        table_addf(&table, "%s: %s", run->incident.cause, run->incident.text ?: "");
        any = true;
    }
    if (any) {
        putchar('\n');
        table_print(&table, stdout);
    }
}

static void list_print_table(const struct reply *reply, bool simulated)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "lrllrl"};
    if (reply->runs.count == 0) {
        printf("No sessions%s. 'gpureel run -- COMMAND' records one.\n",
               simulated ? " on the simulated GPUs" : "");
        return;
    }

    TABLE_ROW(&table, "NAME", "RUN", "STATE", "USER", "SIZE", "WRITTEN");
    ARRAY_FOREACH(run, &reply->runs) {
        table_add(&table, run->name);
        table_addf(&table, "%" PRId64, run->run);
        table_addf(&table, "%s%s%s", run->state, keep_rolls(&run->keep) ? ", rolling" : "",
                   run->locked ? ", locked" : "");
        TABLE_ROW(&table, run->user, quantity((double)run->size, "B").text,
                  quantity_date(run->written_unix_ns).text);
    }
    table_print(&table, stdout);
    list_print_incidents(reply);
    if (simulated)
        puts(SIMULATED_NOTICE);
}

static int list_run(const struct invocation *invocation)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    struct reply reply;
    int r = connection_ask(&connection, &(struct request){.type = "list"}, &reply);
    if (r < 0)
        return r;

    bool simulated = connection_is_simulated(&connection);
    if (invocation_has(invocation, &option_json))
        r = json_print(stdout, JSON_LIST(run, &reply.runs, session_status_json(run, simulated)));
    else
        list_print_table(&reply, simulated);
    ARRAY_FOREACH(run, &reply.runs)
        session_status_warn(run);
    return r;
}

const struct verb verb_list = {
    .name = "list",
    .summary = "List the runs, live and stopped",
    .example = "gpureel list\ngpureel list --json",
    .run = list_run,
};
