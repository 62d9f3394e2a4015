/* What the kernel lets this process do. */
#pragma once

#include <stdbool.h>

/* Whether this process is root, or has or may take any capability. True if that is unknown. */
bool process_is_privileged(void);

/* Whether this process has a capability for which GPU drivers open their counters. */
bool process_may_profile(void);

/* Whether it may read the descriptors of other users' processes. */
bool process_may_inspect_all(void);
