/* The standby folder lies in memory, and holds what a restarted daemon needs of the runs that the
 * state folder cannot take just now. It exists only while there are such runs, in the service's
 * runtime folder or else in /dev/shm.
 *
 *   UID@NAME@RUN.state   the run's options, state and processes, as one frame of a spool. The
 *                        daemon that has the run holds a lock on this file.
 *   UID@NAME@RUN.reel    a reel that was removed, and that a leaving daemon could not put back
 *
 * All functions give negative errnos. */
#pragma once

#include "daemon/storage/store.h"
#include "proto/reel_file.h"

#define STATE_SUFFIX ".state"

/* Names the folder after the state folder, which exists. */
void standby_init(struct store *store);

/* Replaces the run's state with `records`, which continue a reel of `size` bytes. Gives the locked
 * descriptor. The file is also a valid reel. */
int standby_save(const struct store *store, const struct run_key *key, int64_t size,
                 const struct buffer *records);

/* Reads the run's state and gives the locked descriptor; -EWOULDBLOCK if a daemon has the run. */
int standby_load(const struct store *store, const struct run_key *key, struct reel_spool *state);

/* Whether the run has a state here, and whether a running daemon has locked that. */
bool standby_has(const struct store *store, const struct run_key *key);
bool standby_is_held(const struct store *store, const struct run_key *key);

/* Whether the folder could take that many bytes. */
bool standby_has_room(const struct store *store, int64_t bytes);

/* Copies the reel into the folder. */
int standby_save_reel(const struct store *store, const struct run_key *key,
                      const struct reel_files *files);

/* These open for writing, and remove, the run's file with STATE_SUFFIX or REEL_SUFFIX. */
int standby_open_file(const struct store *store, const struct run_key *key, const char *suffix);
void standby_remove(const struct store *store, const struct run_key *key, const char *suffix);

/* Appends the key of each run that has a state here. */
int standby_list(const struct store *store, stored_run_array *runs);
