/* Removes stopped runs by age and size, where the configuration asks for it. */
#pragma once

#include "daemon/sessions/run_table.h"

/* Looks at every user's runs once `run_table->retention_at` has come, and sets it anew. */
void retention_step(struct run_table *run_table, struct alarm *alarm);

/* One of the user's runs has stopped, and so may have become due. */
void retention_notice_stop(struct run_table *run_table, const struct account *owner);
