/* How the control tool's programs begin. A verb that needs a heavy library is a program of its own,
 * gpureel-VERB in the helpers' folder, so that the other verbs start quickly. */
#pragma once

#include "ctl/commands/cli/invocation.h"

/* For `fail`, when program_path has failed. */
#define NOT_LOCATED "cannot tell where gpureel is installed: %m; mount /proc"

/* The whole `main` of gpureel. Gives the exit status. */
int entry_main(const struct verb *const *verbs, int argc, char **argv);

/* The `run` of a verb that has its own program. It returns only on failure. */
int helper_execute(const struct invocation *invocation);

/* The whole `main` of that program, in which the verb does `run`. */
int helper_main(const struct verb *verb, int (*run)(const struct invocation *invocation), int argc,
                char **argv);
