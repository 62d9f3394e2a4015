#include "ctl/findings/rule.h"

/* Shares of a core that a loader's worker uses. */
#define WORKER_BUSY 0.8    /* above this, its core limits it */
#define WORKER_WAITING 0.4 /* below this, it mostly waits, as for storage */
#define WORKER_ASLEEP 0.1  /* below this, that holds even if no core is free */

static struct cause_time input_lost(const struct gpu_time *time)
{
    return time->causes[CAUSE_INPUT];
}

static void advise_on_workers(struct buffer *advice, const struct host_load *host)
{
    const char *kind = host->of_pytorch ? "DataLoader" : "loader";
    const char *more =
        host->of_pytorch ? "raise num_workers" : "add workers (num_workers in PyTorch)";
    if (host->workers == 1)
        buffer_printf(advice, "The one %s worker is", kind);
    else if (host->workers == 2)
        buffer_printf(advice, "Both %s workers are", kind);
    else
        buffer_printf(advice, "The %.0f %s workers are", host->workers, kind);
    buffer_printf(advice, " at %s CPU", share_text(host->worker_cores).text);

    double free_cores = round(host->free_cores);
    if (free_cores == 0 && host->worker_cores >= WORKER_ASLEEP)
        buffer_printf(advice, ", and no core is free: give the job more CPUs, or make a batch "
                              "cheaper, as by decoding ahead of time or on the GPU.");
    else if (host->worker_cores >= WORKER_BUSY && free_cores > 0)
        buffer_printf(advice, ", and %.0f core%s free: %s.", free_cores,
                      free_cores == 1 ? " is" : "s are", more);
    else if (host->worker_cores < WORKER_WAITING)
        buffer_printf(advice,
                      " and read %s, so the time goes in waiting, as for storage or the network: "
                      "%s to overlap the waits, or move the data nearer.",
                      quantity(host->worker_read, "B/s").text, more);
    else
        buffer_printf(advice, ": %s, or make a batch cheaper.", more);
}

const char *check_input_wait(struct draft *draft)
{
    const struct gpu_time *time = draft_charge(draft, input_lost);
    if (!time) {
        bool seen = false;
        DRAFT_FOREACH_GPU(other, draft)
            seen |= other->by_kernels || other->has_stacks || other->causes[CAUSE_INPUT].count > 0;
        return seen ? NULL : NEEDS_HOST_TRACE;
    }

    const struct host_load *host = &time->host;
    const struct cause_time *spent = &time->causes[CAUSE_INPUT];
    bool sees_gpu = time->by_kernels || !isnan(time->means[BINNED_BUSY]);
    draft_open(draft,
               sees_gpu ? "the GPU waits for the next batch" : "the job waits for the next batch",
               spent->line);
    buffer_printf(&draft->text, ".");
    if (time->restarts_loader && !(host->worker_cores >= WORKER_BUSY))
        buffer_printf(&draft->advice,
                      "The DataLoader starts its workers anew in each epoch: keep them with "
                      "persistent_workers=True. If waits remain, raise num_workers.");
    else if (host->workers > 0)
        advise_on_workers(&draft->advice, host);
    else if (host->workers == 0 && !time->awaits_workers)
        buffer_printf(&draft->advice,
                      "No worker process prepares batches: make them beside the "
                      "training loop, as with num_workers of PyTorch's DataLoader.");
    else
        buffer_printf(&draft->advice,
                      "Make batches faster or in more workers (num_workers in PyTorch).%s",
                      time->has_stacks ? ""
                                       : " 'gpureel explain -- COMMAND' shows the line that "
                                         "waits, and how busy the workers are.");
    draft_add_number(draft, "longest_wait_s", spent->count > 0 ? spent->longest_s : NAN);
    draft_add_number(draft, "workers", host->workers);
    draft_add_number(draft, "worker_cpu", host->workers > 0 ? host->worker_cores : NAN);
    draft_add_number(draft, "worker_read_bytes_per_s", host->workers > 0 ? host->worker_read : NAN);
    draft_add_number(draft, "free_cores", host->free_cores);
    return NULL;
}
