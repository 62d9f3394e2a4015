/* `gpureel doctor --verify`: the daemon's readings beside those of each vendor's own tool. */
#pragma once

#include "ctl/commands/client/connection.h"
#include "ctl/render/json.h"

/* Takes over `system`, which describes the host. Gives an exit status, or a negative errno. */
int verify_run(struct connection *connection, json_t *system, bool as_json);
