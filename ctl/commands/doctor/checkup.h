/* All that `gpureel doctor` finds, as one JSON document and as text made from that. */
#pragma once

#include "ctl/commands/client/connection.h"
#include "ctl/render/json.h"

/* An unreachable daemon is a finding, not a failure. NULL if memory ran out. */
json_t *checkup_make(struct connection *connection);

void checkup_print(const json_t *checkup);
