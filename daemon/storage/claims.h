/* Which daemon has which live run in a state folder; proto/private_folder.h gives the layout.
 * No daemon waits for another's answer here, since that one may be suspended. */
#pragma once

#include "daemon/storage/store.h"

struct store_path claims_lock_path(const struct daemon_id *id);

/* Locks a daemon's lock file. Gives the descriptor, or -EWOULDBLOCK if that daemon runs. */
int claims_lock(const struct store *store, const struct daemon_id *id);

/* Removes the files of a private daemon whose lock the caller holds. */
void claims_remove_daemon(const struct store *store, const struct daemon_id *id);

/* For a private daemon that has begun to listen: points control.sock at a daemon that listens,
 * unless one listens there, and removes the files of the daemons that were killed. */
void claims_announce_daemon(const struct store *store);

/* For a private daemon that is starting. If the state folder has just been removed under other
 * daemons, it gives them a second to put their runs back, so that those are listed and keep their
 * numbers. Gives a descriptor, by which later daemons know of this one for as long as it is open.
 */
int claims_enter_folder(const char *path);

/* Unless a daemon listens at control.sock, links that name to the socket of a private daemon that
 * does. */
void claims_link_socket(const struct store *store);

/* Claims a run's number. Gives -EEXIST if another daemon was first. */
int claims_add(const struct store *store, const struct run_key *key);
bool claims_has(const struct store *store, const struct run_key *key);
void claims_remove(const struct store *store, const struct run_key *key);

/* The run has stopped, so other daemons may give its name to a new one. */
void claims_note_stop(const struct store *store, const struct run_key *key);

/* Makes a dead daemon's claim ours. Gives -EWOULDBLOCK if that daemon runs, and -ENOENT if the
 * claim has changed hands or gone. */
int claims_take_over(const struct store *store, const struct claim *claim);

/* Finds another daemon's claim on that run or, for RUN_LATEST, on the name's latest live run. */
bool claims_find_foreign(const struct store *store, const struct run_key *key, struct claim *found);

/* Whether a `gpureel run` holds its lock on the reel or its spool. Such a tool replaces a dead
 * daemon, if need be after a suspension of its job. */
bool claims_is_attended(const struct store *store, const struct run_key *key);

static inline struct run_key claim_key(const struct claim *claim)
{
    return (struct run_key){claim->uid, claim->ref};
}
