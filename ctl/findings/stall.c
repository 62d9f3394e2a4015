#include "ctl/findings/rule.h"

static struct cause_time stall_lost(const struct gpu_time *time)
{
    return time->causes[CAUSE_STALL];
}

const char *check_stall(struct draft *draft)
{
    const struct gpu_time *time = draft_charge(draft, stall_lost);
    if (!time) {
        bool seen = draft->structure->steps.count > 0;
        DRAFT_FOREACH_GPU(other, draft)
            seen |= other->by_kernels || !isnan(other->means[BINNED_BUSY]);
        return seen ? NULL : "steps, traced kernels or the metric busy";
    }

    /* Where one rank saves and the others wait for it, the one that saves has the line. */
    DRAFT_FOREACH_GPU(other, draft)
        time =
            other->saves && !time->saves && other->causes[CAUSE_STALL].seconds > 0 ? other : time;
    const struct cause_time *spent = &time->causes[CAUSE_STALL];
    draft->finding.moment = spent->longest;
    draft_open(draft,
               time->saves         ? "the work stops for checkpoints"
               : time->stalls_work ? "the steps stop for other work on the GPU"
                                   : "the work stops for long pauses",
               spent->line);
    if (spent->count > 1)
        buffer_printf(&draft->text, ": %.0f times, for up to %s.", spent->count,
                      quantity(spent->longest_s, "s").text);
    else
        buffer_printf(&draft->text, ": once.");
    buffer_printf(&draft->advice, "%s",
                  time->saves ? "Save less often, or copy the state to pinned memory and write it "
                                "in the background."
                              : "If that is for evaluation, logging or saving, do it less often "
                                "or beside the loop.");
    if (!time->saves && !time->has_stacks)
        buffer_printf(&draft->advice,
                      " 'gpureel explain -- COMMAND' shows where the host is meanwhile.");
    draft_add_number(draft, "pauses", spent->count);
    draft_add_number(draft, "longest_s", spent->longest_s);
    return NULL;
}
