#include <limits.h>

#include "ctl/commands/client/refs.h"
#include "ctl/commands/client/session_status.h"
#include "ctl/commands/session_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"

static const struct option_info option_locked = {
    "--locked", NULL, NULL, "only an administrator may pause, stop or remove it"};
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

const struct verb verb_start = {
    .name = "start",
    .operands = "NAME",
    .summary = "Start a session that records until it is stopped",
    .example = "gpureel start night --interval 1s --gpus 0,1 --label team=vision",
    .options = OPTIONS(OPENING_OPTIONS, &option_locked, &option_until_pid),
    .run = start_run,
};
