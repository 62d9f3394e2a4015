/* The verbs that start a session, or send one request about a live one. */
#include <limits.h>

#include "ctl/commands/client/refs.h"
#include "ctl/commands/client/session_status.h"
#include "ctl/commands/session_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"

static const struct option_info option_locked = {
    "--locked", NULL, NULL, "only an administrator may pause, change, stop or remove it"};
static const struct option_info option_whole_host = {
    "--whole-host", NULL, NULL, "record every user's processes, as the session 'host'"};
static const struct option_info option_until_pid = {"--until-pid", NULL, "PID",
                                                    "stop when this process exits"};

static int pid_parse(const char *text, int64_t *pid)
{
    char *end;
    *pid = strtoll(text, &end, 10);
    if (*end || *pid <= 0 || *pid > INT_MAX)
        return fail_usage("--until-pid: '%s' is not a process id", text);
    return 0;
}

static int start_run(const struct invocation *invocation)
{
    CLEANUP(session_options_deinit) struct session_options options = {0};
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    const char *until_pid = invocation_value(invocation, &option_until_pid);
    struct reply reply;
    struct request request = {
        .type = "open",
        .origin = ORIGIN_START,
        .name = invocation->operands.items[0],
        .options.gpus = "all",
        .locked = invocation_has(invocation, &option_locked),
        .whole_host = invocation_has(invocation, &option_whole_host),
    };

    int r = name_check(request.name);
    if (r == 0 && until_pid)
        r = pid_parse(until_pid, &request.until_pid);
    r = r ?: session_options_apply(&options, invocation, &request);
    r = r ?: connection_ask(&connection, &request, &reply);
    if (r < 0)
        return r;
    if (invocation_has(invocation, &option_json))
        return session_status_confirm(invocation, &connection, &reply.session, NULL);
    session_status_announce(&connection, &reply);
    return 0;
}

/* The request is named as the verb is. */
static int session_request(const struct invocation *invocation, struct request request,
                           const char *action)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    struct session_ref ref;
    struct reply reply;
    int r = ref_parse_one(invocation->operands.items[0], &ref);
    if (r < 0)
        return r;

    request.type = invocation->verb->name;
    request.name = ref.name;
    request.run = ref.run;
    r = connection_ask(&connection, &request, &reply);
    return r < 0 ? r : session_status_confirm(invocation, &connection, &reply.session, action);
}

static int switch_run(const struct invocation *invocation)
{
    return session_request(invocation, (struct request){0}, NULL);
}

static int mark_run(const struct invocation *invocation)
{
    return session_request(invocation, (struct request){.text = invocation->operands.items[1]},
                           "marked");
}

static int set_run(const struct invocation *invocation)
{
    CLEANUP(session_options_deinit) struct session_options options = {0};
    struct request request = {0};
    int r = session_options_apply(&options, invocation, &request);
    if (r < 0)
        return r;

    for (const struct option_info *const *option = invocation->verb->options; *option; option++)
        if (invocation_has(invocation, *option))
            return session_request(invocation, request, "options set");
    return fail_usage("nothing to set; 'gpureel set --help' lists the options");
}

const struct verb verb_start = {
    .name = "start",
    .operands = "NAME",
    .summary = "Start a session that records until it is stopped",
    .example = "gpureel start night --interval 1s --gpus 0,1 --label team=vision\n"
               "gpureel start server --keep 1h",
    .options = OPTIONS(OPENING_OPTIONS, &option_locked, &option_until_pid, &option_whole_host),
    .run = start_run,
};

const struct verb verb_pause = {
    .name = "pause",
    .operands = "NAME",
    .summary = "Pause a session; its job runs on",
    .example = "gpureel pause train",
    .run = switch_run,
};

const struct verb verb_resume = {
    .name = "resume",
    .operands = "NAME",
    .summary = "Resume a paused session",
    .example = "gpureel resume train",
    .run = switch_run,
};

const struct verb verb_stop = {
    .name = "stop",
    .operands = "NAME",
    .summary = "End a session's run for good; its job runs on",
    .example = "gpureel stop night",
    .run = switch_run,
};

const struct verb verb_mark = {
    .name = "mark",
    .operands = "NAME TEXT",
    .summary = "Put a note on a session's timeline",
    .example = "gpureel mark train 'warm-up done'\ngpureel mark train -- '--lr halved'",
    .run = mark_run,
};

const struct verb verb_set = {
    .name = "set",
    .operands = "NAME",
    .summary = "Change what a live session records",
    .example = "gpureel set train --interval 20ms --label phase=eval\n"
               "gpureel set train --counters         # off again: --counter-set none\n"
               "gpureel set train --label phase=     # removes the label",
    .options = OPTIONS(RECORDING_OPTIONS),
    .run = set_run,
};
