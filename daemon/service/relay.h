/* A private daemon answers for the live runs of the user's other private daemons too: it passes a
 * request about such a run on to the daemon that has it, and asks those daemons for their part of a
 * list. It waits only briefly for one that is suspended. */
#pragma once

#include "daemon/service/call.h"

/* Puts the relay in front of `call->handle`, if the request can concern another daemon's run. */
int relay_attach(struct call *call);
void relay_free(struct relay *relay);
