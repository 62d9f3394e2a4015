/* --help, made from the verbs' own descriptions. */
#pragma once

#include "ctl/commands/cli/invocation.h"

void help_print_overview(const struct verb *const *verbs);
void help_print_verb(const struct verb *verb);
