/* `run --trace`: which adapters the command gets, and the environment that gives them to it. */
#pragma once

#include "ctl/cli/invocation.h"

extern const struct option_info option_trace;

/* Fails on an unknown word, and on one whose adapter was not built. */
int injection_check(const struct invocation *invocation);

/* Changes this process's environment, so call it once a private daemon has been started. Adapters
 * that an outer run injected stay, each once, unless the list has "none". */
int injection_apply(const struct invocation *invocation);
