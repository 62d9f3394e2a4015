/* Removes stopped runs by age and size, where the configuration asks for it. */
#pragma once

#include "daemon/sessions/deck.h"

/* Looks at every user's runs once `deck->retention_at` has come, and sets it anew. */
void retention_step(struct deck *deck, struct alarm *alarm);

/* One of the user's runs has stopped, and so may have become due. */
void retention_notice_stop(struct deck *deck, const struct account *owner);
