/* Spreads each segment's energy over the pieces of time between edges. docs/energy.md has the
 * method. */
#pragma once

#include "ctl/energy/ledger.h"
#include "ctl/energy/segment.h"

/* Books segments that start no earlier than the ledger's time. Time between them is missing.
 * `limit_watts` is the GPU's power limit, or 0 if that is not known. */
void segments_apportion(const segment_array *segments, struct ledger *ledger, double limit_watts);
