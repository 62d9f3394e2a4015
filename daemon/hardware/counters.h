/* One GPU's stream of hardware counters: what is wanted of it, and how it stands. */
#pragma once

#include "daemon/hardware/selection.h"

/* Settles the stream that serves these selections. A set that is still wanted keeps the GPU, unless
 * it is the light one. */
void counters_want(struct inventory *inventory, struct gpu *gpu,
                   const struct selection *const *selections, size_t count);

/* Whether there is an `offer` from `since` or later. If not, one is asked for. */
bool counters_discover(struct gpu *gpu, int64_t since);

/* What to tell the sampler; false if nothing is wanted of it. */
bool counters_order(const struct gpu *gpu, struct stream_order *order);

/* Notes that the GPU gives no counters just now. Says whether that changed its state. */
bool counters_fail(struct inventory *inventory, struct gpu *gpu, const char *reason);

/* Whether the selection's counters flow on all its GPUs, or are known not to. */
bool counters_are_settled(const struct inventory *inventory, const struct selection *selection);

/* Tells the user what the selection does not get. */
void counters_remark(const struct inventory *inventory, const struct selection *selection,
                     note_array *notes);

/* As inventory_receive and inventory_sampler_down, for a vendor's sampler of counters. */
int counters_receive(struct inventory *inventory, struct origin origin, struct parsed *message);
void counters_sampler_down(struct inventory *inventory, struct origin origin, const char *reason);
