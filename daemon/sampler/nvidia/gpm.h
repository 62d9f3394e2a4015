/* One GPU's counters through NVML's GPM, from Hopper on: fewer than CUPTI's, and at 10 Hz. */
#pragma once

#include "daemon/sampler/counters/counters.h"
#include "daemon/sampler/nvidia/nvml.h"

#define GPM_PERIOD_NS (100 * NS_PER_MS)

/* The driver answers with success and zeros if it has not updated between two samples. Zeros are
 * believed only over a time that surely holds an update. */
#define GPM_SURE_NS (GPM_PERIOD_NS * 7 / 4)

/* A query with two samples and no metrics, or NULL if the GPU has no GPM. */
struct nv_gpm_query *gpm_query_new(const struct nvml *nvml, nv_device handle);
void gpm_query_free(const struct nvml *nvml, struct nv_gpm_query *query);

/* Makes the newer sample the older one, which the next mean starts from. */
void gpm_query_advance(struct nv_gpm_query *query);

struct gpm;

/* These are as `discover`, `start`, `read` and `stop` in struct counter_operations. gpm_plan gives
 * -EOPNOTSUPP, and no `why`, for a GPU without GPM; gpm_start follows it. */
int gpm_plan(const struct nvml *nvml, nv_device handle, const struct stream_order *order,
             struct plan *plan, struct buffer *why);
int gpm_start(const struct nvml *nvml, nv_device handle, const struct plan *plan, struct gpm **made,
              struct buffer *why);
int gpm_read(struct gpm *gpm, struct rows *rows, struct buffer *why);
void gpm_stop(struct gpm *gpm);
