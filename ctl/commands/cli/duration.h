/* Lengths of time in options. */
#pragma once

#include <stdint.h>

/* As duration_read. A message about bad usage begins with `what`, such as "--interval". */
int duration_parse(const char *what, const char *text, int64_t *ns);
