/* The parallel launcher, such as mpirun or srun, of which this process may be a rank. */
#pragma once

#include <stdint.h>

/* When the launcher started this rank, in Unix time: that is before any wrapper script ran.
 * TIME_NEVER if this is not one of several ranks. */
int64_t launcher_rank_started(void);

/* How many ranks the launcher starts on this host; 0 if that is not known. */
int64_t launcher_ranks_on_host(void);
