/* The environment variables that steer gpureel, and those that look as if they were meant to. */
#pragma once

#include "ctl/render/json.h"

/* Gives [{"name", "value", "problem"}]. An unknown variable's value is withheld, since the output
 * is meant to be pasted in public. */
json_t *variables_examine(void);
