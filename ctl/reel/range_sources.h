/* Which range names came from NVTX, ITT or ROCTx. Programs seldom synchronise those with the GPU.
 */
#pragma once

#include "ctl/reel/run.h"

/* Sets `unsynchronised` of a run whose ranges and kernels are settled. Gives 0 or -ENOMEM. */
int range_sources_settle(struct run *run);
