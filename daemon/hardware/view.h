/* One vendor's devices as its runtime would number them for a process. */
#pragma once

#include "proto/base/array.h"
#include "proto/records.h"

#define VIEW_ITEM_MAX 160

/* A whole GPU, or after view_split one of its tiles or partitions. */
struct numbered_device {
    const struct gpu_record *gpu;
    const char *id; /* of the part, if it has its own; else NULL */
    int64_t tile;
};

typedef ARRAY_OF(struct numbered_device) numbered_device_array;

struct view {
    numbered_device_array devices; /* at first in PCI order */
    bool ordered;                  /* false if the runtime's order cannot be told */
    const char *unsure;            /* a variable whose GPUs cannot be told */
};

/* Sorts into the runtime's own order, or finds that it cannot be told. */
void view_rank(struct view *view);

/* Gives each tile or partition a device. Gives 0 or -ENOMEM, like the next. */
int view_split(struct view *view);

/* Each runtime reads its list in a way of its own. */
enum runtime {
    RUNTIME_CUDA,
    RUNTIME_ROCR,
    RUNTIME_HIP,
};

/* Applies `variable`, if it is set: a list of numbers and ids, which ends at the first item that
 * names no device. What it names is numbered anew, in its order. */
int view_narrow(struct view *view, pair_list environment, const char *variable,
                enum runtime runtime);

/* Whether `prefix` begins the id of the GPU or of one of its parts, with or without a leading tag
 * such as "GPU-". */
bool gpu_has_id_prefix(const struct gpu_record *gpu, const char *prefix);
