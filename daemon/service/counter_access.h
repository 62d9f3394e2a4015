/* Who may record hardware counters, and on which GPUs. */
#pragma once

#include "daemon/service/call.h"

/* NULL if the caller may have counters; else why not, with the remedy. */
const char *counter_access_refusal(const struct call *call);

/* Refuses a selection whose counters the caller may not have, or that another run than `own` has in
 * a different set. Gives -EINPROGRESS while such a run is just ending, or may be beginning. The
 * light set is never refused: without permission it is taken out of the selection. */
int counter_access_check(struct call *call, struct selection *selection,
                         const struct live_run *own);

/* Waits until the selection's counters flow or are known to be blocked, and then notes what the
 * user does not get. */
bool call_counters_are_settled(struct call *call, const struct selection *selection);
