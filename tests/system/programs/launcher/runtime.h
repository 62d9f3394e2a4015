/* What the launcher needs of a vendor's runtime. It has one in-order queue, and kernels named
 * "warm", "trial" and "slow", which lasts some tens of milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        int code_ = (int)(call);                                                                   \
        if (code_ != 0) {                                                                          \
            fprintf(stderr, "%s: %d\n", #call, code_);                                             \
            exit(99);                                                                              \
        }                                                                                          \
    } while (0)

/* The shape of "warm"; a runtime may give the others the same. */
#define GRID 4, 3, 2
#define BLOCK 8, 5, 1

void runtime_start(void);
void runtime_launch(const char *kernel);
void runtime_copy(void); /* to the device */
void runtime_fail(void); /* a launch that is refused */

/* What is launched from now on does not start before the next finish. */
void runtime_hold(void);
void runtime_finish(void);

/* Acts on a word that only this runtime knows; false if it does not. */
bool runtime_extra(const char *word);
