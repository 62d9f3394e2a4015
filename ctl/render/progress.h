/* A line on the terminal that tells how far long work has come. It appears after two seconds, and
 * only if stderr is a terminal on which it disturbs nothing. note_erase removes it. */
#pragma once

#include <stdint.h>

struct progress {
    int64_t due;
};

struct progress progress_start(void);

/* Cheap unless the line is due. */
void progress_tell(struct progress *progress, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
