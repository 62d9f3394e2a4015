/* What the Level Zero shim calls in its adapter. */
#pragma once

#define LEVEL_ZERO_ADAPTER "libgpureel-level-zero-tracer.so"
#define LEVEL_ZERO_LOADER "libze_loader.so.1"

/* After the application has initialised Level Zero. Only the first call counts. */
__attribute__((visibility("default"))) void gpureel_level_zero_start(void);
