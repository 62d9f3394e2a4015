/* How the verbs show a run that the daemon has described. */
#pragma once

#include "ctl/commands/client/connection.h"
#include "ctl/render/json.h"

/* An element of `list --json`. */
json_t *session_status_json(const struct run_status *run, bool simulated);

void session_status_warn(const struct run_status *run);

/* Confirms a request: with --json on stdout, and otherwise on stderr, which keeps it out of the
 * output of a job that steers its own session. `action` may be NULL. */
int session_status_confirm(const struct invocation *invocation, const struct connection *connection,
                           const struct run_status *run, const char *action);

/* Says on stderr which run an "open" began or joined. */
void session_status_announce(const struct connection *connection, const struct reply *reply);
