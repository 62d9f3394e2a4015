#include "ctl/findings/rule.h"

/* `busy` is too coarse to trust for less idle time than this. */
#define SAMPLED_SHARE_MIN 0.15

/* A line is to blame for the waits if the host is there for this share of them. */
#define LINE_SHARE_MIN 0.5

static struct cause_time host_lost(const struct gpu_time *time)
{
    const struct cause_time *host = &time->causes[CAUSE_HOST], *sync = &time->causes[CAUSE_SYNC];
    if (!time->by_kernels && host->seconds < SAMPLED_SHARE_MIN * time->steady_s)
        return (struct cause_time){0};
    return (struct cause_time){host->seconds + sync->seconds, .joules = host->joules + sync->joules,
                               .longest = sync->seconds > host->seconds && sync->count > 0
                                              ? sync->longest
                                              : host->longest};
}

static void advise_on_syncs(struct draft *draft, const struct gpu_time *time, double syncs)
{
    if (syncs < 0.5 || (isnan(syncs) && time->syncs < time->seen_s))
        buffer_printf(&draft->advice, "The host often waits for the GPU");
    else if (isnan(syncs))
        buffer_printf(&draft->advice, "The host waits for the GPU %s times a second",
                      quantity(round(time->syncs / time->seen_s), "").text);
    else if (syncs < 1.5)
        buffer_printf(&draft->advice, "The host waits for the GPU in each step");
    else
        buffer_printf(&draft->advice, "The host waits for the GPU %.0f times a step", syncs);
    if (time->sync_line.file)
        buffer_printf(&draft->advice, ", at %s", code_line_text(time->sync_line).text);
    buffer_printf(&draft->advice, ", so nothing is queued afterwards: keep results on the GPU, and "
                                  "read them (.item(), .cpu(), print, synchronize) less often.");
}

const char *check_host_wait(struct draft *draft)
{
    const struct gpu_time *time = draft_charge(draft, host_lost);
    if (!time) {
        bool seen = false;
        DRAFT_FOREACH_GPU(other, draft)
            seen |= other->by_kernels || !isnan(other->means[BINNED_BUSY]);
        return seen ? NULL
                    : "traced kernels, or the metric busy of a real GPU that nobody else uses";
    }
    if (!time->by_kernels) {
        draft_open(draft, "the GPU has no work", (struct code_line){0});
        buffer_printf(&draft->text, ".");
        buffer_printf(&draft->advice, "It waits for the host, and this recording cannot tell why: "
                                      "record with 'gpureel explain -- COMMAND'.");
        draft_add_number(draft, "busy", time->means[BINNED_BUSY]);
        return NULL;
    }

    const struct cause_time *host = &time->causes[CAUSE_HOST];
    draft_add_number(draft, "longest_wait_s", host->count > 0 ? host->longest_s : NAN);
    if (time->host_communicates && draft->structure->paces.count > 1 &&
        host->seconds > time->causes[CAUSE_SYNC].seconds) {
        draft_open(draft, "the GPU waits while the ranks communicate through the host", host->line);
        buffer_printf(&draft->text, ".");
        buffer_printf(&draft->advice, "Use a back end that runs on the GPUs, such as NCCL, or "
                                      "communicate less often, as by accumulating gradients.");
        return NULL;
    }

    /* Where the host's work is the model's, or is spread over many lines, the wait before it is
     * what to mend. */
    double syncs = time->syncs / time->seen_s * structure_step_s(draft->structure);
    bool waits_often = isnan(syncs) ? time->syncs >= host->count / 2 : syncs >= 0.5;
    waits_often =
        (waits_often && time->syncs > 0) || time->blocked_s > WARNING_SHARE * time->seen_s;
    bool by_sync = time->causes[CAUSE_SYNC].seconds > host->seconds ||
                   (waits_often && host->line.file &&
                    (host->line.share < LINE_SHARE_MIN || time->host_in_model) &&
                    time->blocked_s > host->seconds / 2);
    draft_open(draft,
               by_sync ? "the GPU is idle because the host synchronises with it"
                       : "the GPU waits while the host does other work",
               by_sync ? time->sync_line : host->line);
    buffer_printf(&draft->text, ".");
    if (!by_sync)
        buffer_printf(&draft->advice,
                      "Shorten that work, or move it to another thread or process.%s",
                      waits_often ? " " : "");
    if (by_sync || waits_often)
        advise_on_syncs(draft, time, syncs);
    draft_add_number(draft, "synchronisations_per_step", waits_often && syncs < 0.5 ? NAN : syncs);
    draft_add_text(draft, "synchronises_at",
                   waits_often && time->sync_line.file ? code_line_text(time->sync_line).text
                                                       : NULL);
    return NULL;
}
