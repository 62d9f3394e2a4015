/* Takes up the runs that were live when the last daemon ended. Their reels are all that it needs:
 * it reads each from its last checkpoint. */
#pragma once

#include "daemon/sessions/run_table.h"

/* A run that cannot be taken up is left as it is, with a line in the log. */
void recovery_take_up_runs(struct run_table *run_table);

/* For a private daemon: ends the runs of killed jobs as interrupted. Those are the runs whose
 * daemon is dead, and which no `gpureel run` is left to continue. */
void recovery_take_over_runs(struct run_table *run_table);

/* Continues a run of another private daemon. Fails unless that daemon is dead. */
int recovery_take_over_run(struct run_table *run_table, const struct claim *claim);
