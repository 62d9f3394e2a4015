/* The handlers of docs/protocol.md's requests. Each gives 0, -EINPROGRESS (see call.h), or a
 * negative errno with the call's `why`, which -ENOMEM does not need. */
#pragma once

#include "daemon/service/call.h"

/* Sets `call->handle` for the request's type. */
int requests_dispatch(struct call *call);

int request_gpus(struct call *call);
int request_metrics(struct call *call);
int request_monitor(struct call *call);
int request_calibrate(struct call *call);

int request_open(struct call *call);
int request_leave(struct call *call);
int request_set(struct call *call);

int request_pause(struct call *call);
int request_resume(struct call *call);
int request_mark(struct call *call);
int request_stop(struct call *call);

int request_list(struct call *call);
int request_reel(struct call *call);
int request_history(struct call *call);
int request_watch(struct call *call);
int request_rm(struct call *call);

/* For "gpus" and "monitor": the inventory as it is now. */
int call_describe_gpus(struct call *call);

/* For "monitor", and for another private daemon's "list". */
int call_describe_live_runs(struct call *call);

/* Frees a peer's monitor, which may be NULL. */
void monitor_free(struct monitor *monitor, struct run_table *run_table);

/* "wake", which has no reply. */
void caller_wake(struct caller *caller);

/* The connection has ended. */
void caller_hang_up(struct caller *caller);
