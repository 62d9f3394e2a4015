#include "ctl/commands/cli/entry.h"

#include <fcntl.h>
#include <signal.h>

#include "ctl/commands/cli/allocation.h"
#include "ctl/render/json.h"
#include "ctl/render/message.h"
#include "proto/base/program.h"
#include "proto/base/text.h"

#define OPTION_WIDTH 24

static void help_print_options(const char *heading, const struct option_info *const *options)
{
    printf("\n%s:\n", heading);
    for (; *options; options++) {
        const struct option_info *option = *options;
        int width = printf("  %s%s%s %s", option->alias ? option->alias : "",
                           option->alias ? ", " : "", option->name, option->value ?: "");
        printf("%*s%s\n", MAX(OPTION_WIDTH - width, 2), "", option->help);
    }
}

static void help_print_example(const char *lines)
{
    printf("\nExample:\n");
    while (*lines) {
        int length = (int)strcspn(lines, "\n");
        printf("  %.*s\n", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

static void help_print_overview(const struct verb *const *verbs)
{
    printf("Usage: gpureel [OPTIONS] VERB ...\n\n"
           "Records what the GPUs do, and what it costs, in each phase of a job.\n\nVerbs:\n");
    for (; *verbs; verbs++)
        printf("  %-9s %s\n", (*verbs)->name, (*verbs)->summary);
    help_print_options("Options, before or after the verb", global_options);
    help_print_example("gpureel run --session train -- python3 train.py\ngpureel report train");
    printf("\n'gpureel VERB --help' describes one verb.\n");
}

static void help_print_verb(const struct verb *verb)
{
    printf("Usage: gpureel %s [OPTIONS]%s%s\n", verb->name, verb->operands ? " " : "",
           verb->operands ? verb->operands : "");
    if (verb->with_command)
        printf("   or: gpureel %s [OPTIONS] %s\n", verb->name, verb->with_command->operands);
    printf("\n%s.\n", verb->summary);
    if (verb->options)
        help_print_options("Options", verb->options);
    if (verb->with_command)
        help_print_options("Options with a command", verb->with_command->options);
    help_print_options("Options of every verb", global_options);
    help_print_example(verb->example);
}

/* A socket or a reel must not take the number of a closed standard stream. Any read or write of the
 * placeholder fails, and it closes on exec. */
static void standard_streams_reserve(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
            return;
}

static int invocation_run(const struct invocation *invocation, const struct verb *const *verbs)
{
    if (invocation_has(invocation, &option_help)) {
        if (invocation->verb)
            help_print_verb(invocation->verb);
        else
            help_print_overview(verbs);
    } else if (!invocation_has(invocation, &option_version)) {
        /* An inherited SIG_IGN would hide a child's exit status. `run` resets it later, once it has
         * saved the disposition for its command. */
        if (!invocation->verb->runs_command)
            signal(SIGCHLD, SIG_DFL);
        return invocation->verb->run(invocation);
    } else if (invocation_has(invocation, &option_json)) {
        return json_print(stdout, json_pack("{ss}", "version", GPUREEL_RELEASE));
    } else {
        puts("gpureel " GPUREEL_RELEASE);
    }
    return 0;
}

static int failure_status(void *context)
{
    const struct invocation *invocation = context;
    return invocation->verb && invocation->verb->runs_command ? EXIT_RUN_FAILURE : EXIT_FAILURE;
}

int entry_main(const struct verb *const *verbs, int argc, char **argv)
{
    CLEANUP(invocation_deinit) struct invocation invocation = {0};
    standard_streams_reserve();
    allocation_on_failure(failure_status, &invocation);
    int r = invocation_parse(&invocation, verbs, argv + (argc > 0));
    invocation.command_line = argv;
    if (r == 0)
        r = invocation_run(&invocation, verbs);
    if (r >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        r = fail(errno ? -errno : -EIO, "cannot write to standard output: %m");

    if (r >= 0)
        return r;
    if (r == -ENOMEM)
        fputs(OUT_OF_MEMORY_LINE, stderr);
    int status = failure_status(&invocation);
    return r == -EUSAGE && status == EXIT_FAILURE ? EXIT_USAGE : status;
}

int helper_main(const struct verb *verb, int (*run)(const struct invocation *invocation), int argc,
                char **argv)
{
    struct verb own = *verb;
    own.run = run;
    return entry_main((const struct verb *const[]){&own, NULL}, argc, argv);
}

int helper_execute(const struct invocation *invocation)
{
    AUTO_FREE char *name = text_format(GPUREEL_HELPER_DIR "/gpureel-%s", invocation->verb->name);
    AUTO_FREE char *path = program_path(name);
    if (!path)
        return fail(-errno, NOT_LOCATED);
    execv(path, invocation->command_line);
    return fail(-errno, "cannot run %s: %m; install all of gpureel", path);
}
