/* The two ways in which an "open" succeeds. request_session.c decides which, and when. */
#pragma once

#include "daemon/service/call.h"

/* Refuses a new run that its owner's limits or the request's own values rule out. Gives
 * -EINPROGRESS until that can be told. */
int opening_check(struct call *call);

/* Makes the name one that no live run has, by a suffix that the call has not tried. */
void opening_pick_free_name(struct call *call);

/* Begins the name's next run with the call's selection, as `call->run`. It gives -EINPROGRESS while
 * the reel is made, with `call->creating` set, and also if another name has to be tried. */
int opening_create_run(struct call *call);

/* Maps the pool that came with the request, if it has one, within the caller's limit. */
int opening_map_pool(struct call *call);

/* Makes the caller a member of `call->run`, with that pool. */
int opening_enter(struct call *call);
