#include <poll.h>
#include <unistd.h>

#include "ctl/commands/cli/allocation.h"
#include "ctl/commands/client/refs.h"
#include "ctl/commands/client/session_status.h"
#include "ctl/commands/run/adapters.h"
#include "ctl/commands/run/exit_timer.h"
#include "ctl/commands/run/launcher.h"
#include "ctl/commands/run/membership.h"
#include "ctl/commands/run/reel_copy.h"
#include "ctl/commands/session_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"
#include "ctl/render/report/explanation.h"
#include "ctl/render/report/json.h"
#include "ctl/render/report/runs.h"
#include "ctl/render/report/text.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/counters.h"
#include "proto/rank.h"

/* How much of a long command line the reel keeps. */
#define COMMAND_RECORDED_MAX (16 << 10)

/* How long `run` may outlast its command. The rest of a second is for printing and exiting. */
#define EXIT_TIMEOUT_NS (800 * NS_PER_MS)

/* How long the daemon may take over the end of the run if -o or --json depends on it. */
#define ENDING_TIMEOUT_NS (60 * NS_PER_S)

#define STAND_IN_VARIABLE "GPUREEL_STAND_IN"

#define DAEMON_LATE "no summary, as the daemon is still ending the run or does not answer"
#define SUMMARY_LATE "no summary, as it would keep the job waiting"

static const struct option_info option_session = {
    "--session", NULL, "NAME", "the session's name (default: a free one, from the command)"};
static const struct option_info option_copy = {"--output", "-o", "FILE",
                                               "also copy the reel to this file, or into FOLDER/"};
static const struct option_info option_quiet = {"--quiet", NULL, NULL,
                                                "print no summary, only warnings and errors"};

static text_list command_recorded(text_list words)
{
    size_t count = 0, size = 0;
    size_t most = MIN(words.count, REQUEST_VALUES_MAX / 4);
    while (count < most && (size += strlen(words.items[count]) + 1) <= COMMAND_RECORDED_MAX)
        count++;
    return (text_list){words.items, count};
}

/* The Python package records a program that is running already; see its _holder.py. Then the
 * operands only describe that program, and a shell stands in for it. The shell prints its pid, and
 * exits with the status that it reads. */
static text_list program_choose(const struct invocation *invocation)
{
    static const char *const stand_in[] = {"/bin/sh", "-c", "echo $$; read s; exit ${s:-1}"};
    if (!getenv(STAND_IN_VARIABLE))
        return (text_list){invocation->operands.items, invocation->operands.count};
    unsetenv(STAND_IN_VARIABLE);
    return (text_list){stand_in, COUNT_OF(stand_in)};
}

/* Forks, so that `run` is no child of the Python program, which may wait for all its children or
 * kill them. */
static int python_parent_leave(void)
{
    pid_t child = getenv(STAND_IN_VARIABLE) ? fork() : 0;
    if (child > 0)
        _exit(0);
    return child < 0 ? fail(-errno, "cannot start a process: %m") : 0;
}

/* Inside another `run`, a bare --join means that one's session. */
static int session_choose(const struct invocation *invocation, struct session_ref *ref,
                          struct request *request)
{
    const char *name = invocation_value(invocation, &option_session);
    const char *outer = getenv("GPUREEL_SESSION");
    int r = 0;
    if (request->join && (name || (outer && *outer)))
        r = ref_parse_one(name ?: outer, ref);
    else if (name)
        r = name_check(name) ?: ref_parse(name, ref);
    else
        session_name_from_program(invocation->operands.items[0], ref->name);

    request->name = ref->name;
    request->run = ref->run;
    request->unique = !name && !request->join;
    return r;
}

/* What `run` has to finish once its command has ended. */
struct ending {
    struct run_membership *membership;
    struct command *command;
    opened_reels reels;
    bool quiet, json, explains;
    bool owes_copy; /* -o was given, and the copy is not written yet */
};

static int ending_status(const struct ending *ending)
{
    return ending->command->status ?: ending->owes_copy ? EXIT_RUN_FAILURE : 0;
}

static int ending_open_reel(struct ending *ending)
{
    const struct run_membership *membership = ending->membership;
    return ending->reels.count > 0 ? 0
                                   : reel_open(membership->connection, membership->ref.name,
                                               membership->ref.run, &ending->reels);
}

/* What the exit timer prints in place of the summary. */
static void ending_set_late_note(const struct ending *ending, const char *reason)
{
    char line[400];
    snprintf(line, sizeof(line), "%s; for the report, run 'gpureel report %s'", reason,
             ending->membership->label);
    exit_timer_set_line(ending->quiet ? NULL : line);
}

/* Gives false if the exit timer is needed and cannot start. --json and `explain` need none, as they
 * wait for their report. */
static bool ending_start_timer(const struct ending *ending, int64_t from, const char *reason)
{
    ending_set_late_note(ending, reason);
    return ending->json || (ending->explains && !ending->quiet) ||
           exit_timer_start(from + EXIT_TIMEOUT_NS, ending_status(ending),
                            ending->command->interrupted) == 0;
}

static void summary_print(struct ending *ending)
{
    CLEANUP(report_deinit) struct report report = {0};
    ending_set_late_note(ending, SUMMARY_LATE);
    int r = ending_open_reel(ending) ?: report_from_reels(&report, &ending->reels, CUT_NONE);
    exit_timer_set_line(NULL);
    if (r == 0 && ending->json) {
        report_print_json(&report, stderr);
    } else if (r == 0 && ending->explains) {
        explanation_print(&report, stderr);
    } else if (r == 0) {
        report_print_summary(&report, stderr);
        note("for the rest, run 'gpureel report %s'", ending->membership->label);
    }
    if (r == -ENOMEM)
        fputs(OUT_OF_MEMORY_LINE, stderr);
}

/* Gives 1 if this command has ended the run, and 0 if the run goes on without it. */
static int ending_await_leave(const struct ending *ending)
{
    struct run_membership *membership = ending->membership;
    struct connection *connection = membership->connection;
    struct reply reply;
    int r = membership_await_leave(membership, &reply);
    if (r == 0 &&
        (membership->ended || (!reply.outlasted && text_equal(reply.session.state, STATE_STOPPED))))
        return 1;

    exit_timer_set_line(NULL);
    if (r < 0)
        note("%s may be incomplete: %s", membership->label, buffer_text(&connection->problem));
    else if (ending->json)
        json_print(stderr,
                   session_status_json(&reply.session, connection_is_simulated(connection)));
    else if (!ending->quiet)
        note("%s outlasts this command; for its report, run 'gpureel report %s'", membership->label,
             membership->label);
    return r;
}

static int ending_write_copy(struct ending *ending, struct reel_copy *copy, bool daemon_answers)
{
    const char *path = copy->path;
    int r = daemon_answers ? ending_open_reel(ending) : -ENOTCONN;
    if (r == 0)
        r = reel_copy_write(copy, ending->reels.items);
    reel_copy_deinit(copy);
    if (r < 0)
        note("'%s' was not written; try 'gpureel export %s --format reel -o FILE'", path,
             ending->membership->label);
    return r;
}

/* Gives the exit status, unless the exit timer ends the process first. */
static int run_finish(struct ending *ending, struct reel_copy *copy)
{
    struct run_membership *membership = ending->membership;
    struct command *command = ending->command;
    bool copies = copy->path;

    /* A rank that started after the run had ended would begin another, in another file. */
    if (copies && copy->joins)
        membership->ranks = launcher_ranks_on_host();
    membership_send_leave(membership, command->status, command->ended_at + EXIT_TIMEOUT_NS);
    if (!copies && !ending_start_timer(ending, command->ended_at, DAEMON_LATE))
        return command->status;
    command_deinit(command);
    int ended = ending_await_leave(ending);
    command_reap(command);

    if (copies) {
        bool daemon_answers = ended >= 0 || connection_is_open(membership->connection);
        ending->owes_copy = ending_write_copy(ending, copy, daemon_answers) < 0;
    }
    if (ended > 0 && !ending->quiet &&
        (!copies || ending_start_timer(ending, clock_now(), SUMMARY_LATE)))
        summary_print(ending);
    opened_reels_deinit(&ending->reels);
    return ending_status(ending);
}

/* Running out of memory costs the summary and the copy, but the command runs to its end. */
static int run_finish_without_memory(void *context)
{
    const struct ending *ending = context;
    struct command *command = ending->command;
    while (command_dispatch(command))
        poll(&(struct pollfd){.fd = command->events, .events = POLLIN}, 1,
             clock_poll_timeout(command_next_check(command)));
    if (command->interrupted)
        command_pass_interrupt_up();
    return ending_status(ending);
}

static int run_record(const struct invocation *invocation, struct connection *connection,
                      const struct request *request, text_list program, struct command *command,
                      struct reel_copy *copy)
{
    struct run_membership membership;
    struct reply reply;
    int r = connection_ask(connection, request, &reply);
    if (r < 0 || (r = membership_init(&membership, connection, &reply)) < 0)
        return r;

    connection->timeout_ns = ENDING_TIMEOUT_NS;
    bool quiet = invocation_has(invocation, &option_quiet);
    if (quiet)
        session_status_warn(&reply.session);
    else if (!invocation_has(invocation, &option_json))
        session_status_announce(connection, &reply);
    bool explains = invocation->verb == &verb_explain_command;
    r = injection_apply(invocation, explains) ?: command_start(command, program);
    if (r < 0) {
        membership_send_leave(&membership, EXIT_RUN_FAILURE, clock_now() + EXIT_TIMEOUT_NS);
        return r;
    }

    struct ending ending = {&membership,
                            command,
                            .quiet = quiet,
                            .explains = explains,
                            .owes_copy = copy->path,
                            .json = !quiet && invocation_has(invocation, &option_json)};
    allocation_on_failure(run_finish_without_memory, &ending);
    reel_copy_start_standby(copy, connection, &membership.ref, command->pid);
    membership_await_command(&membership, command);
    r = run_finish(&ending, copy);
    if (command->interrupted)
        command_pass_interrupt_up();
    return r;
}

static int run_run(const struct invocation *invocation)
{
    int r = python_parent_leave();
    if (r < 0)
        return r;

    CLEANUP(command_deinit) struct command command;
    CLEANUP(session_options_deinit) struct session_options options = {0};
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    CLEANUP(reel_copy_deinit)
    struct reel_copy copy = {
        .path = invocation_value(invocation, &option_copy),
        .force = invocation_has(invocation, &option_force),
        .joins = invocation_has(invocation, &option_join),
    };
    CLEANUP(injection_words_deinit) struct injection_words traces = {0};
    struct session_ref ref = {0};
    struct rank rank = rank_from_environment();
    struct request request = {
        .type = "open",
        .rank = rank.number,
        .world_size = rank.world_size,
        .origin = ORIGIN_RUN,
        .options.gpus = "visible",
        .command =
            command_recorded((text_list){invocation->operands.items, invocation->operands.count}),
    };
    command_init(&command);
    text_list program = program_choose(invocation);

    r = session_options_apply(&options, invocation, &request);
    if (invocation->verb == &verb_explain_command && !options_touch_counters(&request.options))
        request.options.counter_set = COUNTER_SET_LIGHT;
    r = r ?: session_choose(invocation, &ref, &request);
    r = r ?: injection_check(invocation);
    injection_describe(invocation, &traces);
    request.traces = traces.list;
    r = r ?: command_check(program.items[0]);
    r = r ?: reel_copy_prepare(&copy, &connection, &ref);
    return r ?: run_record(invocation, &connection, &request, program, &command, &copy);
}

static const struct option_info *const run_options[] = {
    &option_session,         OPENING_OPTIONS,         &option_trace,
    &option_include_kernels, &option_exclude_kernels, &option_copy,
    &option_force,           &option_quiet,           NULL};

const struct verb verb_run = {
    .name = "run",
    .operands = "-- COMMAND...",
    .summary = "Record a command, and print a summary",
    .example = "gpureel run -- python3 train.py\n"
               "gpureel run --session bench --start-paused -o bench.reel -- ./bench",
    .options = run_options,
    .runs_command = true,
    .run = run_run,
};

const struct verb verb_explain_command = {
    .name = "explain",
    .operands = "-- COMMAND...",
    .summary = "Record a command with all that diagnosis can use, and tell why it is slow",
    .example = "gpureel explain -- python3 train.py",
    .options = run_options,
    .runs_command = true,
    .run = run_run,
};
