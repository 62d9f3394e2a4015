/* Finds the parts of a reel that do not bear on a window, by bisecting the file for checkpoints.
 * docs/reel.md gives the rule. */
#pragma once

#include "ctl/reel/run.h"

/* Sets the run's `skipped` for the time between its `from` and `to`. A reel that is released, an
 * excerpt or not in order has nothing skipped. */
void seek_window(struct run *run);
