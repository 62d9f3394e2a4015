/* The run table: every run that is not yet complete on disk, and what they all share. */
#pragma once

#include "daemon/account.h"
#include "daemon/hardware/hardware.h"
#include "daemon/pools/pool_reader.h"
#include "daemon/storage/store.h"
#include "daemon/storage/writer.h"

struct run_table {
    sd_event *event;
    const struct config *config;
    struct hardware *hardware;
    struct store store;
    int store_error; /* why the state folder could not be made anew, or 0 */
    unsigned counted_reopenings;
    struct frame_writer *writer;
    int simulated; /* how many GPUs are */
    char host[72], boot[40];

    account_array accounts;
    struct interrupter interrupter;
    ARRAY_OF(struct live_run *) runs;
    struct pool_scratch pool_scratch;
    struct samples_writer samples_scratch;

    bool wants_changed; /* some run's selection has come, gone or changed */
    bool closing;       /* the daemon is leaving; live runs stay live for the next one */
    int64_t losses, dropped_events; /* since the daemon started */
    int64_t pruned_at, retention_at;

    /* A process may have connected, done its work and exited without our having looked. So before
     * a run stops it asks for a sweep: a look at every connection that has no session yet. */
    bool sweep_asked;
    uint64_t sweeps;
};

/* The caller has filled in `event`, `config`, `hardware`, `simulated` and a closed `store` with its
 * ID. On failure, with `why`, it still calls run_table_deinit; -EWOULDBLOCK means that another
 * daemon holds the folder. */
int run_table_init(struct run_table *run_table, const char *state_dir, struct buffer *why);
void run_table_deinit(struct run_table *run_table);

void run_table_step(struct run_table *run_table, struct alarm *alarm);

/* Frees the memory that only live runs need. */
void run_table_rest(struct run_table *run_table);

/* With `closing` set: whether all that can be written has been. */
bool run_table_is_flushed(const struct run_table *run_table);

/* Whether a run needs the daemon to stay. A stopped run that the disk has no room for does not. */
bool run_table_is_busy(const struct run_table *run_table);

/* The user's account, with their reels counted in it. NULL without memory. */
struct account *run_table_account(struct run_table *run_table, uid_t uid);

/* Counts the account's reels anew, after files have changed behind its back. */
void run_table_recount(struct run_table *run_table, struct account *account);

/* Follows the state folder if it has been removed, renamed or replaced, and sets `store_error`. */
void run_table_refresh(struct run_table *run_table);

/* Whether the standby folder has room for every run, should the daemon leave with no state
 * folder. */
bool run_table_can_leave(const struct run_table *run_table);

/* The name's run with the highest number, live or ending; NULL if there is none. */
struct live_run *run_table_find_newest(const struct run_table *run_table,
                                       const struct run_key *key);

/* The run with that key; for RUN_LATEST, the name's live run. NULL if there is none. */
struct live_run *run_table_find(const struct run_table *run_table, const struct run_key *key);

/* Gives up the user's oldest run that has stopped with not a byte on the disk, if there is one. */
void run_table_drop_unwritten(struct run_table *run_table, const struct account *owner);

/* Removes a stopped run's reel. */
int run_table_remove(struct run_table *run_table, const struct stored_run *stored);
