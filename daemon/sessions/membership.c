#include "daemon/sessions/membership.h"

#include "daemon/sessions/run.h"
#include "proto/base/text.h"

/* The kernel cuts the name of nvidia-cuda-mps-server to this. */
#define MPS_SERVER "nvidia-cuda-mps"

bool run_owns(const struct live_run *run, const struct process_info *process)
{
    return process->known && (process->user == run->key.uid || run->header->whole_host);
}

bool run_includes(const struct live_run *run, const struct process_info *process)
{
    bool owners = run_owns(run, process), inside = false;

    /* Naming another user's process, or init, does not make that user's work the session's. */
    if (owners || !run->header->until_pid_foreign)
        inside |= process_info_includes(process, (pid_t)run->header->until_pid);
    ARRAY_FOREACH(member, &run->members)
        inside |= process_info_includes(process, (pid_t)(*member)->record.pid);

    /* The pid of a process that has left may by now be another user's. */
    for (size_t i = 0;
         (owners || !process->known) && i < MIN(run->processes.former_count, RUN_FORMER_PIDS); i++)
        inside |= process_info_includes(process, run->processes.former_pids[i]);
    return inside;
}

/* The Slurm job that the prolog started the session for, or 0. */
static int64_t run_labelled_job(const struct live_run *run)
{
    return strtoll(pair_list_get(run->labelled->options.labels, "slurm_job") ?: "", NULL, 10);
}

bool run_names_no_process(const struct live_run *run)
{
    return !run->header->until_pid && text_equal(run->header->origin, ORIGIN_START);
}

/* Whether a process is presumed to be the session's. A session from `gpureel start` has only its
 * owner and its Slurm job to go by. */
static bool run_presumes(const struct live_run *run, const struct process_info *process)
{
    int64_t job = run_labelled_job(run) ?: run->processes.starter.job;
    return run_names_no_process(run) && run_owns(run, process) &&
           (!job || !process->job || process->job == job);
}

static enum membership run_compare_other_runs(const struct live_run *run,
                                              const struct process_info *process, const char *gpu)
{
    enum membership membership = MEMBERSHIP_PRESUMED;
    ARRAY_FOREACH(slot, &run->run_table->runs) {
        const struct live_run *other = *slot;
        bool labelled = process->job && run_labelled_job(other) == process->job;

        /* A session that was started within another shares that one's processes. */
        if (other == run || other->key.uid != run->key.uid || other->header->whole_host ||
            run_includes(other, &run->processes.starter) ||
            (labelled && run->processes.starter.job == process->job))
            continue;
        if (labelled || run_includes(other, process))
            return MEMBERSHIP_OUTSIDE;
        if (other->phase == RUN_LIVE && run_presumes(other, process) &&
            selection_has_gpu(&other->selection, gpu))
            membership = MEMBERSHIP_CONTESTED;
    }
    return membership;
}

enum membership run_judge_process(const struct live_run *run, const struct process_info *process,
                                  const char *gpu)
{
    bool owners = run_owns(run, process);
    if (run->header->whole_host)
        return MEMBERSHIP_INSIDE;
    if (run_includes(run, process))
        return owners || !process->known ? MEMBERSHIP_INSIDE : MEMBERSHIP_UNNAMED;
    if (!process->known)
        return MEMBERSHIP_UNKNOWN;

    /* An MPS server has no work of its own, and the driver lists its clients beside it. */
    if ((owners || process->uid == 0) && text_equal(process->name, MPS_SERVER))
        return MEMBERSHIP_UNNAMED;
    if (!run_presumes(run, process))
        return MEMBERSHIP_OUTSIDE;
    if (process->job && process->job == run_labelled_job(run))
        return MEMBERSHIP_INSIDE;
    return run_compare_other_runs(run, process, gpu);
}
