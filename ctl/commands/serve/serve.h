/* What the verb `serve` shares with the program that it becomes. */
#pragma once

#include "ctl/commands/cli/invocation.h"

#define SERVE_ADDRESS "127.0.0.1:9840"

extern const struct option_info option_listen, option_dcgm, option_all_users;
