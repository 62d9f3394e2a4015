/* A comparison, for people and for programs. Both give 0 or -ENOMEM. */
#pragma once

#include <stdio.h>

#include "ctl/figures/compare/condition.h"
#include "ctl/render/quantity.h"

int comparison_print_text(struct comparison *comparison, FILE *out);
int comparison_print_json(struct comparison *comparison, const condition_array *conditions,
                          FILE *out);

/* Such as "+4.2%". */
struct quantity change_text(const struct difference *difference);
