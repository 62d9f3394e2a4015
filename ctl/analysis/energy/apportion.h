/* Spreads each cell's energy over the pieces of time between edges. docs/energy.md has the
 * method. */
#pragma once

#include "ctl/analysis/energy/cell.h"
#include "ctl/analysis/energy/ledger.h"

/* Books cells that start no earlier than the ledger's time. Time between them is missing.
 * `limit_watts` is the GPU's power limit, or 0 if that is not known. */
void cells_apportion(const cell_array *cells, struct ledger *ledger, double limit_watts);
