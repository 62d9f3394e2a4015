#include "ctl/job/launcher.h"

#include <stdlib.h>
#include <unistd.h>

#include "ctl/job/process.h"
#include "proto/base/array.h"
#include "proto/base/clock.h"

/* How Open MPI, torchrun, MPICH and srun tell a rank the number of ranks. srun comes last, because
 * it may have started one of the others. */
static const char *const size_variables[] = {"OMPI_COMM_WORLD_SIZE", "LOCAL_WORLD_SIZE", "PMI_SIZE",
                                             "SLURM_STEP_NUM_TASKS"};

/* The rank's first process is our oldest ancestor that has the variable. */
static int64_t rank_started(const char *variable)
{
    struct process_status process = process_status_read(getpid());
    while (process.parent > 0 && process_has_variable(process.parent, variable))
        process = process_status_read(process.parent);
    return process.alive ? process.started_unix_ns : TIME_NEVER;
}

int64_t launcher_rank_started(void)
{
    /* In the shell of `srun --pty`, each command is a job of its own. */
    if (isatty(STDIN_FILENO))
        return TIME_NEVER;
    for (size_t i = 0; i < COUNT_OF(size_variables); i++)
        if (strtol(getenv(size_variables[i]) ?: "", NULL, 10) > 1)
            return rank_started(size_variables[i]);
    return TIME_NEVER;
}
