/* From a reel to a run. run_load reads all but the samples, values and counts, which are too many
 * to hold: run_stream (stream.h) hands those out, as often as it is called. */
#pragma once

#include "ctl/reel/run.h"

/* Reads the header. On failure, appends the cause and the remedy to `problem`. Call run_deinit
 * either way. */
int run_open(struct run *run, int fd, struct buffer *problem);

/* Gives 0, also for a damaged reel (see `warnings`), or a negative errno. */
int run_load(struct run *run, struct cut cut);
void run_deinit(struct run *run);
