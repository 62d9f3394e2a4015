/* Making folders. */
#pragma once

#include <sys/types.h>

/* Makes a folder that only its owner can use, and with `parent_mode` any that are missing above
 * it. Gives 0, also if it exists, or a negative errno. */
int folder_make_private(const char *path, mode_t parent_mode);
