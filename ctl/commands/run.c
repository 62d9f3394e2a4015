#include <inttypes.h>

#include "ctl/cli/message.h"
#include "ctl/cli/output_file.h"
#include "ctl/client/refs.h"
#include "ctl/client/session_status.h"
#include "ctl/commands/session_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/job/injection.h"
#include "ctl/job/membership.h"
#include "ctl/report/json.h"
#include "ctl/report/runs.h"
#include "ctl/report/text.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* How much of a long command line the reel keeps. */
#define COMMAND_RECORDED_MAX (16 << 10)

/* How long the daemon may take over the end of the run: longer if a file depends on it. */
#define ENDING_PATIENCE_NS (10 * NS_PER_S)
#define OUTPUT_PATIENCE_NS (60 * NS_PER_S)

static const struct option_info option_session = {
    "--session", NULL, "NAME", "the session's name (default: a free one, from the command)"};
static const struct option_info option_copy = {"--output", "-o", "FILE",
                                               "also copy the reel to this file"};

static text_list command_recorded(text_list words)
{
    size_t count = 0, size = 0;
    size_t most = MIN(words.count, REQUEST_VALUES_MAX / 4);
    while (count < most && (size += strlen(words.items[count]) + 1) <= COMMAND_RECORDED_MAX)
        count++;
    return (text_list){words.items, count};
}

/* Inside another `run`, a bare --join means that one's session. */
static int session_choose(const struct invocation *invocation, struct session_ref *ref,
                          struct request *request)
{
    const char *name = invocation_value(invocation, &option_session);
    const char *outer = getenv("GPUREEL_SESSION");
    int r = 0;
    if (request->join && (name || (outer && *outer)))
        r = ref_parse_one(name ? name : outer, ref);
    else if (name)
        r = name_check(name) ?: ref_parse(name, ref);
    else
        session_name_from_program(invocation->operands.items[0], ref->name);

    request->name = ref->name;
    request->run = ref->run;
    request->unique = !name && !request->join;
    return r;
}

/* A pipe stays open, or its reader would see the end. A file is only tried, and made when it is
 * due: until then the command may do as it likes with the folder. */
static int output_prepare(const struct invocation *invocation, struct output_file *output)
{
    const char *path = invocation_value(invocation, &option_copy);
    if (text_equal(path, "-"))
        return fail_usage("-o needs a file: standard output belongs to the command");
    int r = path ? output_file_open(output, path, invocation_has(invocation, &option_force)) : 0;
    if (output->target)
        output_file_deinit(output);
    return r;
}

static int output_write(const struct invocation *invocation, struct output_file *output,
                        const struct opened_reel *reel)
{
    int r = output->stream ? 0
                           : output_file_open(output, invocation_value(invocation, &option_copy),
                                              invocation_has(invocation, &option_force));
    if (r == 0 && (r = stream_copy(output->stream, reel->fd, COPY_ALL)) < 0)
        return fail(r, "cannot copy %s: %m", reel->label);
    return r < 0 ? r : output_file_commit(output);
}

static void summary_print(const struct invocation *invocation, const opened_reels *reels)
{
    CLEANUP(report_deinit) struct report report = {0};
    int r = report_from_reels(&report, reels, CUT_NONE);
    if (r == 0 && invocation_has(invocation, &option_json))
        r = report_print_json(&report, stderr);
    else if (r == 0 && (r = report_print_summary(&report, stderr)) == 0)
        note("for the rest, run 'gpureel report %s'", reels->items->label);
    if (r == -ENOMEM)
        note("no memory for a summary");
}

/* Fails only if the file of -o was not written. */
static int run_conclude(const struct invocation *invocation, struct membership *membership,
                        struct output_file *output, int status)
{
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    const struct session_ref *ref = &membership->ref;
    const char *path = invocation_value(invocation, &option_copy);

    int r = membership_leave(membership, status);
    if (r == 0 || connection_is_open(membership->connection))
        r = reel_open(membership->connection, ref->name, ref->run, &reels);
    if (r == 0 && path)
        r = output_write(invocation, output, reels.items);
    if (reels.count > 0)
        summary_print(invocation, &reels);
    if (r < 0 && path)
        note("'%s' was not written; try 'gpureel export %s@%" PRId64 " --format reel -o FILE'",
             path, ref->name, ref->run);
    return path ? r : 0;
}

static int run_record(const struct invocation *invocation, const struct request *request,
                      struct command *command, struct output_file *output)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    struct membership membership;
    struct reply reply;
    int r = connection_ask(&connection, request, &reply);
    if (r < 0 || (r = membership_init(&membership, &connection, &reply)) < 0)
        return r;

    connection.patience_ns =
        invocation_has(invocation, &option_copy) ? OUTPUT_PATIENCE_NS : ENDING_PATIENCE_NS;
    if (!invocation_has(invocation, &option_json))
        session_status_announce(&connection, &reply);
    text_list words = {invocation->operands.items, invocation->operands.count};
    r = injection_apply(invocation) ?: command_start(command, words);
    if (r < 0) {
        membership_leave(&membership, EXIT_RUN_FAILURE);
        return r;
    }
    membership_attend(&membership, command);
    r = run_conclude(invocation, &membership, output, command->status);
    return command->status != 0 ? command->status : r;
}

static int run_run(const struct invocation *invocation)
{
    CLEANUP(command_deinit) struct command command;
    CLEANUP(session_options_deinit) struct session_options options = {0};
    CLEANUP(output_file_deinit) struct output_file output = {0};
    struct session_ref ref = {0};
    struct request request = {
        .type = "open",
        .origin = ORIGIN_RUN,
        .options.gpus = "visible",
        .command =
            command_recorded((text_list){invocation->operands.items, invocation->operands.count}),
    };
    command_init(&command);

    int r = session_options_apply(&options, invocation, &request);
    if (r == 0)
        r = session_choose(invocation, &ref, &request);
    if (r == 0)
        r = injection_check(invocation);
    if (r == 0)
        r = output_prepare(invocation, &output);
    if (r == 0)
        r = command_check(invocation->operands.items[0]);
    return r != 0 ? r : run_record(invocation, &request, &command, &output);
}

const struct verb verb_run = {
    .name = "run",
    .operands = "-- COMMAND...",
    .summary = "Record a command, and print a summary",
    .example = "gpureel run -- python3 train.py\n"
               "gpureel run --session bench --start-paused -o bench.reel -- ./bench",
    .options =
        OPTIONS(&option_session, OPENING_OPTIONS, &option_trace, &option_copy, &option_force),
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .runs_command = true,
    .run = run_run,
};
