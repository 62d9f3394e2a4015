/* Which ranges launched each kernel: those open on its thread at the launch.
 *
 * Frameworks also launch on threads of their own while the caller waits inside a range, as PyTorch
 * does in a backward pass. So a worker with no range open, and a delegate always, takes the ranges
 * of another thread of its process: of those that have one open, the last to have launched, or else
 * the last to have opened one. */
#pragma once

#include "ctl/reel/run.h"

/* Sets each kernel's `scope`, and reorders the kernels. */
void launches_attribute(struct run *run);
