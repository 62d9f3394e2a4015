/* What the verbs that read reels share: their REF operands and WINDOW options. */
#pragma once

#include "ctl/commands/client/refs.h"
#include "ctl/render/report/runs.h"

extern const struct option_info option_from, option_to, option_steady;

#define WINDOW_OPTIONS &option_from, &option_to, &option_steady

int cut_parse(const struct invocation *invocation, struct cut *cut);

/* Opens the invocation's operands as REFs. */
int operands_open(const struct invocation *invocation, struct cut *cut, opened_reels *reels);
