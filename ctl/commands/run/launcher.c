#include "ctl/commands/run/launcher.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/commands/run/process.h"
#include "proto/base/array.h"
#include "proto/base/clock.h"

/* The variables in which a launcher tells a rank the number of ranks. */
struct rank_launcher {
    const char *ranks, *ranks_on_host;
    const char *host; /* this host's number, if `ranks_on_host` lists all hosts */
};

/* Open MPI, torchrun, MPICH and srun. srun comes last, because it may have started another. */
static const struct rank_launcher launchers[] = {
    {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", NULL},
    {"LOCAL_WORLD_SIZE", "LOCAL_WORLD_SIZE", NULL},
    {"PMI_SIZE", "MPI_LOCALNRANKS", NULL},
    {"SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE", "SLURM_NODEID"},
};

static long variable_number(const char *name)
{
    return strtol(getenv(name) ?: "", NULL, 10);
}

static bool launcher_started_us(const struct rank_launcher *launcher)
{
    /* In the shell of `srun --pty`, each command is a job of its own. */
    return variable_number(launcher->ranks) > 1 && !isatty(STDIN_FILENO);
}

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
    for (size_t i = 0; i < COUNT_OF(launchers); i++)
        if (launcher_started_us(&launchers[i]))
            return rank_started(launchers[i].ranks);
    return TIME_NEVER;
}

/* A list such as "4(x2),3" gives four ranks to hosts 0 and 1, and three to host 2. */
static long list_ranks(char *list, long host)
{
    for (;; list++) {
        long ranks = strtol(list, &list, 10);
        long hosts = strncmp(list, "(x", 2) == 0 ? strtol(list + 2, &list, 10) : 1;
        if (host < hosts || hosts < 0)
            return ranks;
        host -= hosts;
        if (!(list = strchr(list, ',')))
            return 0;
    }
}

/* srun may set PMI_SIZE too, so a launcher without its other variable is passed over. */
int64_t launcher_ranks_on_host(void)
{
    for (const struct rank_launcher *each = launchers; each < launchers + COUNT_OF(launchers);
         each++) {
        char *list = getenv(each->ranks_on_host);
        if (list && launcher_started_us(each))
            return list_ranks(list, each->host ? variable_number(each->host) : 0);
    }
    return 0;
}
