#pragma once

#include <stdbool.h>

/* Whether the text matches any of some shell patterns, in any case. They are separated by ", ", and
 * each has under 64 bytes. */
bool patterns_match(const char *patterns, const char *text);
