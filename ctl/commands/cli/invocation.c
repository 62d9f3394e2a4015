#include "ctl/commands/cli/invocation.h"

#include <ctype.h>

#include "ctl/render/message.h"
#include "proto/base/cleanup.h"
#include "proto/base/duration.h"
#include "proto/base/text.h"

const struct option_info option_socket = {
    "--socket", NULL, "PATH", "the daemon's socket (default: $GPUREEL_SOCKET, else the system's)"};
const struct option_info option_json = {"--json", NULL, NULL, "print JSON"};
const struct option_info option_user = {"--user", NULL, "USER",
                                        "act on this user's sessions (administrators only)"};
const struct option_info option_help = {"--help", "-h", NULL, "show help"};
const struct option_info option_version = {"--version", NULL, NULL, "show the version"};
const struct option_info option_force = {"--force", NULL, NULL, "replace the output if it exists"};

const struct option_info *const global_options[] = {
    &option_socket, &option_json, &option_user, &option_help, &option_version, NULL,
};

static int verb_find(const struct verb *const *verbs, const char *name, const struct verb **verb)
{
    struct nearest nearest = {.word = name};
    for (; *verbs; verbs++) {
        if (text_equal((*verbs)->name, name)) {
            *verb = *verbs;
            return 0;
        }
        nearest_offer(&nearest, (*verbs)->name);
    }
    return fail_usage("unknown verb '%s'; did you mean '%s'? 'gpureel --help' lists them all", name,
                      nearest.best);
}

/* Looks for `nearest->word`, and offers every option that is not it. */
static const struct option_info *option_find(const struct option_info *const *options,
                                             struct nearest *nearest)
{
    for (; options && *options; options++) {
        if (text_equal((*options)->name, nearest->word) ||
            text_equal((*options)->alias, nearest->word))
            return *options;
        nearest_offer(nearest, (*options)->name);
    }
    return NULL;
}

static int option_refuse(const struct verb *verb, const struct verb *const *verbs,
                         const struct nearest *nearest)
{
    if (verb && verb->with_command &&
        option_find(verb->with_command->options, &(struct nearest){.word = nearest->word}))
        return fail_usage("option '%s' is for recording; usage: gpureel %s [OPTIONS] -- COMMAND...",
                          nearest->word, verb->name);
    for (; *verbs; verbs++) {
        if (!option_find((*verbs)->options, &(struct nearest){.word = nearest->word}))
            continue;
        if (verb && (*verbs)->with_command == verb)
            return fail_usage("option '%s' is for a recording, not for a command; usage: gpureel "
                              "%s [OPTIONS] %s",
                              nearest->word, verb->name, (*verbs)->operands);
        return verb ? fail_usage("'%s' has no option '%s'; '%s' has", verb->name, nearest->word,
                                 (*verbs)->name)
                    : fail_usage("option '%s' belongs after the verb", nearest->word);
    }
    return fail_usage("unknown option '%s'; did you mean '%s'?", nearest->word, nearest->best);
}

/* Takes the option at `*cursor`, and steps onto its value if that is the next argument. */
static int invocation_add_option(struct invocation *invocation, const struct verb *const *verbs,
                                 char *const **cursor)
{
    const char *argument = **cursor;
    size_t length = strcspn(argument, "=");
    const char *value = argument[length] ? argument + length + 1 : NULL;
    AUTO_FREE char *name = strndup(argument, length);

    struct nearest nearest = {.word = name};
    const struct verb *verb = invocation->verb;
    const struct option_info *option = option_find(verb ? verb->options : NULL, &nearest);
    if (!option && !(option = option_find(global_options, &nearest)))
        return option_refuse(verb, verbs, &nearest);

    if (!option->value && value)
        return fail_usage("option '%s' takes no value", name);
    const char *next = (*cursor)[1];
    if (option->value && !value && next && strncmp(next, "--", 2) != 0)
        value = *++*cursor;
    if (option->value && (!value || !*value))
        return fail_usage("option '%s' needs a value: %s %s", name, name, option->value);
    ARRAY_PUSH(&invocation->options, (struct given_option){option, value ?: ""});
    return 0;
}

static int invocation_check(const struct invocation *invocation)
{
    const struct verb *verb = invocation->verb;
    size_t count = invocation->operands.count;
    if (invocation_has(invocation, &option_help) || invocation_has(invocation, &option_version))
        return 0;
    if (!verb)
        return fail_usage("a verb is missing; 'gpureel --help' lists them");

    const char *usage = verb->operands ?: "";
    size_t least = *usage != '\0';
    for (const char *at = text_after(usage, "-- ") ?: usage; *at; at++)
        least += *at == ' ';
    if (count < least && !invocation_has(invocation, verb->instead_of_operands))
        return fail_usage("too few arguments; usage: gpureel %s %s", verb->name, verb->operands);
    if (count > least && !strstr(usage, "..."))
        return fail_usage("unexpected argument '%s'; usage: gpureel %s %s",
                          invocation->operands.items[least], verb->name,
                          verb->operands ?: "[OPTIONS]");
    return 0;
}

/* A lone dash and a negative number are operands. */
static bool looks_like_option(const char *argument)
{
    return argument[0] == '-' && (argument[1] == '-' || isalpha((unsigned char)argument[1]));
}

int invocation_parse(struct invocation *invocation, const struct verb *const *verbs,
                     char *const *arguments)
{
    bool options_ended = false;
    for (int r = 0; *arguments; arguments++) {
        if (!options_ended && text_equal(*arguments, "--")) {
            options_ended = true;
        } else if (!options_ended && looks_like_option(*arguments)) {
            r = invocation_add_option(invocation, verbs, &arguments);
        } else if (invocation->verb) {
            ARRAY_PUSH(&invocation->operands, *arguments);
            options_ended |= invocation->verb->runs_command;
        } else if (text_equal(*arguments, "help")) {
            ARRAY_PUSH(&invocation->options, (struct given_option){&option_help, ""});
        } else {
            r = verb_find(verbs, *arguments, &invocation->verb);
            for (char *const *later = arguments; r == 0 && *later; later++)
                if (text_equal(*later, "--") && invocation->verb->with_command)
                    invocation->verb = invocation->verb->with_command;
        }
        if (r < 0)
            return r;
    }
    return invocation_check(invocation);
}

void invocation_deinit(struct invocation *invocation)
{
    ARRAY_FREE(&invocation->options);
    ARRAY_FREE(&invocation->operands);
}

const char *invocation_value(const struct invocation *invocation, const struct option_info *option)
{
    const char *value = NULL;
    ARRAY_FOREACH(given, &invocation->options)
        if (given->option == option)
            value = given->value;
    return value;
}

int duration_parse(const char *what, const char *text, int64_t *ns)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    return duration_read(text, ns, &why) < 0 ? fail_usage("%s: %s", what, buffer_text(&why)) : 0;
}
