/* What the kernel lets this process do. */
#pragma once

#include <stdbool.h>

/* Whether it is root, or has or may take any capability. In doubt it is. */
bool process_is_privileged(void);

/* Whether it has a capability for which GPU drivers open their counters. */
bool process_may_profile(void);
