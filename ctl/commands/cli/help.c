#include "ctl/commands/cli/help.h"

#include <stdio.h>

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

void help_print_overview(const struct verb *const *verbs)
{
    printf("Usage: gpureel [OPTIONS] VERB ...\n\n"
           "Records what the GPUs do, and what it costs, in each phase of a job.\n\nVerbs:\n");
    for (; *verbs; verbs++)
        printf("  %-9s %s\n", (*verbs)->name, (*verbs)->summary);
    help_print_options("Options, before or after the verb", global_options);
    help_print_example("gpureel run --session train -- python3 train.py\ngpureel report train");
    printf("\n'gpureel VERB --help' describes one verb.\n");
}

void help_print_verb(const struct verb *verb)
{
    printf("Usage: gpureel %s [OPTIONS]%s%s\n\n%s.\n", verb->name, verb->operands ? " " : "",
           verb->operands ? verb->operands : "", verb->summary);
    if (verb->options)
        help_print_options("Options", verb->options);
    help_print_options("Options of every verb", global_options);
    help_print_example(verb->example);
}
