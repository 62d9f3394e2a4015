/* Whether CUPTI collects kernels and copies. That is most of the cost of tracing, so it stops while
 * no launch is wanted. CUPTI itself stays attached, since detaching it has crashed programs that
 * use graphs, and so do the callbacks, since the first launch after a resume must start it again.
 * Work that is in flight at a stop still gets its record. */
#pragma once

#include <stdbool.h>

/* Gives CUPTI's result. */
int collecting_start(void);

/* Around a call whose work must be collected. collecting_hold gives false if collecting cannot be
 * started. */
bool collecting_hold(void);
void collecting_release(void);

/* For a launch whose work is not wanted. */
void collecting_note_unwanted(void);

/* Call it now and then, on one thread. It stops collecting if there have been unwanted launches
 * since the last call, and no hold. */
void collecting_review(void);
