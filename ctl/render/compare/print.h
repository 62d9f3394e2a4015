/* A comparison, for people and for programs. */
#pragma once

#include <stdio.h>

#include "ctl/figures/compare/condition.h"

void comparison_print_text(const struct comparison *comparison, FILE *out);
void comparison_print_json(const struct comparison *comparison, const condition_array *conditions,
                           FILE *out);

/* Writes why a judged condition has its outcome into an empty buffer, and gives that text. */
const char *condition_reason(const struct condition *condition, struct buffer *reason);
