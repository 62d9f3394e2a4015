/* `run --trace`: which adapters the command gets, and the environment that gives them to it. */
#pragma once

#include "ctl/commands/cli/invocation.h"
#include "proto/codec.h"
#include "proto/tracers.h"

extern const struct option_info option_trace;

/* Fails on an unknown word, and on one whose adapter was not built. */
int injection_check(const struct invocation *invocation);

/* The words of --trace, for the reel. */
struct injection_words {
    pair_list list; /* each word, with why its adapter is left out or else an empty text */
    struct pair pairs[TRACER_COUNT];
    struct buffer obstacles[TRACER_COUNT];
};

void injection_describe(const struct invocation *invocation, struct injection_words *words);
void injection_words_deinit(struct injection_words *words);

/* Changes this process's environment, so call it once a private daemon has been started. Adapters
 * that an outer run injected stay, each once, unless the list has "none". */
int injection_apply(const struct invocation *invocation);
