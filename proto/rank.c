#include "proto/rank.h"

#include "proto/base/text.h"

/* Launchers nest, as when srun starts torchrun, so the innermost come first. */
static const struct {
    const char *rank, *world_size;
} launchers[] = {
    {"RANK", "WORLD_SIZE"}, /* torchrun, DeepSpeed, Accelerate */
    {"HOROVOD_RANK", "HOROVOD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"}, /* MPICH, Intel MPI */
    {"PALS_RANKID", "PMI_SIZE"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"PMIX_RANK", "SLURM_NTASKS"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
};

/* -1 unless the variable holds a number that a rank could be. */
static int64_t variable_read(const char *name)
{
    const char *text = getenv(name);
    int64_t number = text && text_is_number(text) ? strtoll(text, NULL, 10) : -1;
    return number <= INT32_MAX ? number : -1;
}

static struct rank rank_read(const char *rank_variable, const char *size_variable)
{
    int64_t number = variable_read(rank_variable), size = variable_read(size_variable);
    return number < 0 ? (struct rank){0} : (struct rank){{true, number}, size > number ? size : 0};
}

struct rank rank_from_environment(void)
{
    struct rank rank = {0};
    for (size_t i = 0; i < COUNT_OF(launchers) && !rank.number.set; i++)
        rank = rank_read(launchers[i].rank, launchers[i].world_size);

    /* Lightning's own launcher numbers the ranks only within a host. It may run in a batch script,
     * which Slurm calls task 0. On the first host, the local rank is also the global one. */
    struct rank local = rank_read("LOCAL_RANK", "WORLD_SIZE");
    bool tells_more = !rank.number.set || local.number.value > 0 || local.world_size > 0;
    bool is_global = rank.number.value == 0 && !getenv("RANK") && variable_read("NODE_RANK") <= 0;
    return local.number.set && tells_more && is_global ? local : rank;
}
