/* What the Level Zero shim calls in its adapter. */
#pragma once

#define LEVEL_ZERO_ADAPTER "libgpureel-level-zero-tracer.so"

/* While the loader is initialising, once it has loaded its layers. Only the first call that finds a
 * loader in the process counts. */
__attribute__((visibility("default"))) void gpureel_level_zero_start(void);
