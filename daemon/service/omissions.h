/* Notes in a reel from which a report can tell what the run was meant to record and did not. */
#pragma once

#include "daemon/service/call.h"

/* After a successful "open": the adapters that its command asked for. */
void omissions_note_traces(const struct call *call);

/* After any call that failed: if it was to join a live run, that the caller was refused. */
void omissions_note_refusal(const struct call *call);

/* For a connection that is refused before its first request, and so names no run: the note goes
 * into those of its user's runs that it descends from. */
void omissions_note_turned_away(struct run_table *run_table, const struct caller *caller,
                                const char *reason);
