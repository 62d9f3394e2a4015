/* Counts and sizes as users type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Parses such as 50m or, for a size, 1.5gb, in lower case. A size's prefixes are powers of 1024. */
bool amount_parse(const char *text, bool is_size, int64_t *amount);
