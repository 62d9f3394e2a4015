#include "ctl/findings/rule.h"

static struct cause_time pageable_lost(const struct gpu_time *time)
{
    return time->causes[CAUSE_PAGEABLE];
}

const char *check_pageable_copy(struct draft *draft)
{
    const struct gpu_time *time = draft_charge(draft, pageable_lost);
    if (!time) {
        bool unknown = false;
        DRAFT_FOREACH_GPU(other, draft)
            unknown |= other->lacks_pinning;
        return !draft_has_kernels(draft) ? NEEDS_KERNELS
               : unknown ? "a trace that tells pinned memory from pageable, as those of CUDA and "
                           "Level Zero do since release 0.2.0"
                         : NULL;
    }

    double rate = time->pageable_bytes / time->pageable_s;
    draft_open(draft, "the GPU only copies memory that is not pinned",
               time->causes[CAUSE_PAGEABLE].line);
    buffer_printf(&draft->text, ": %s at %s.", quantity(time->pageable_bytes, "B").text,
                  quantity(rate, "B/s").text);
    buffer_printf(&draft->advice, "Pin that memory (pin_memory=True in PyTorch), and copy it with "
                                  "non_blocking=True; on a stream of its own, the copy also runs "
                                  "beside the kernels.");
    draft_add_number(draft, "bytes", time->pageable_bytes);
    draft_add_number(draft, "bytes_per_s", rate);
    return NULL;
}
