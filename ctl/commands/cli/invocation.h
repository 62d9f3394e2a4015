/* The command line: what a verb takes, and what the user gave it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/array.h"

/* An option is known by its address, so verbs can share one. */
struct option_info {
    const char *name;  /* with its dashes */
    const char *alias; /* such as "-o", or NULL */
    const char *value; /* what help calls its value; NULL for a flag */
    const char *help;
};

#define OPTIONS(...) ((const struct option_info *const[]){__VA_ARGS__, NULL})

extern const struct option_info option_socket, option_json, option_user, option_help,
    option_version, option_force;
extern const struct option_info *const global_options[];

struct invocation;

struct verb {
    const char *name;
    const char *operands; /* a word for each, as help shows them; "..." allows more; or NULL */
    const char *summary;
    const char *example;                      /* whole commands, one a line */
    const struct option_info *const *options; /* see OPTIONS; NULL for none */
    bool runs_command; /* its operands are a command, whose options and exit status are its own */
    const struct option_info *instead_of_operands; /* with it, none is needed; or NULL */

    /* The verb that takes this one's place if the command line has "--", or NULL. */
    const struct verb *with_command;

    /* Gives an exit status, or a negative errno (see message.h). */
    int (*run)(const struct invocation *invocation);
};

struct given_option {
    const struct option_info *option;
    const char *value;
};

/* Its texts point into argv. */
struct invocation {
    const struct verb *verb; /* NULL if none was given */
    ARRAY_OF(struct given_option) options;
    ARRAY_OF(const char *) operands;
    char *const *command_line; /* all of argv */
};

/* Both lists end with NULL; `arguments` excludes the program's name. `verb` is set as soon as it is
 * known, also on failure. Only --help and --version pass without a verb and its operands. */
int invocation_parse(struct invocation *invocation, const struct verb *const *verbs,
                     char *const *arguments);
void invocation_deinit(struct invocation *invocation);

/* The last value given to the option, "" for a flag, or NULL. */
const char *invocation_value(const struct invocation *invocation, const struct option_info *option);

static inline bool invocation_has(const struct invocation *invocation,
                                  const struct option_info *option)
{
    return invocation_value(invocation, option) != NULL;
}

/* As duration_read. A message about bad usage begins with `what`, such as "--interval". */
int duration_parse(const char *what, const char *text, int64_t *ns);
