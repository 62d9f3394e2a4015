/* The run table: every run that is not yet complete on disk, and what they all share. */
#pragma once

#include "daemon/account.h"
#include "daemon/hardware/hardware.h"
#include "daemon/pools/pool_reader.h"
#include "daemon/sessions/pod_lookup.h"
#include "daemon/sessions/query.h"

#define ENDED_RUNS_KEPT 1024

/* The latest runs that have ended. Their numbers are not given out again even if the state folder,
 * with its counters, is removed. */
struct ended_runs {
    struct ended_run {
        uint64_t name; /* a hash of the user and the name */
        int64_t number;
    } runs[ENDED_RUNS_KEPT];
    size_t added;
};

/* One round of retention over all users; see usage.h. */
struct retention_round {
    int64_t due_at;
    struct query query;      /* has the users that are still to come */
    struct account *account; /* whose turn it is */
};

struct run_table {
    sd_event *event;
    const struct config *config;
    struct hardware *hardware;
    struct disk disk;
    bool is_private; /* this is a user's own daemon, which `gpureel` started */
    int presence;    /* see claims_enter_folder; or -1 */
    int simulated;   /* the number of simulated GPUs */
    char host[72], boot[40];

    account_array accounts;
    struct interrupter interrupter;
    ARRAY_OF(struct live_run *) runs;
    struct ended_runs ended;
    struct retention_round retention;
    struct pod_lookup pod_lookup;
    struct write_scratch write_scratch; /* its address names the queue of the runs' jobs */
    struct event_batch event_batch;
    struct samples_writer samples_scratch;

    bool wants_changed; /* some run's selection has come, gone or changed */
    bool closing;       /* the daemon is leaving; live runs stay live for the next one */
    int64_t losses, dropped_events; /* since the daemon started */
    int64_t pruned_at;
    bool counters_pending; /* a run that will hold counters is being created */

    /* A process may have connected, done its work and exited before we read its request, or have
     * died before we saw it hang up. So a run that is about to stop asks for a sweep: a read of
     * every connection. */
    bool sweep_asked;
    uint64_t sweeps;
};

#define RUN_TABLE_INIT(daemon_id) ((struct run_table){.disk = DISK_INIT(daemon_id), .presence = -1})

/* Opens the state folder and continues its live runs. The caller has filled in `event`, `config`,
 * `hardware` and `simulated`. On failure, with `why`, it still calls run_table_deinit; -EWOULDBLOCK
 * means that another daemon holds the folder. */
int run_table_init(struct run_table *run_table, const char *state_dir, struct buffer *why);
void run_table_deinit(struct run_table *run_table);

/* Call it once the daemon listens, so that tools can find a private daemon. */
void run_table_announce(const struct run_table *run_table);

/* Blocks until every disk job is done. Call it before freeing the peers, whose requests have jobs.
 */
void run_table_close(struct run_table *run_table);

void run_table_step(struct run_table *run_table, struct alarm *alarm);

/* Frees the memory that only live runs need. */
void run_table_trim(struct run_table *run_table);

/* With `closing` set: whether all that can be written has been. */
bool run_table_is_flushed(const struct run_table *run_table);

/* Whether a run needs the daemon to stay. A stopped run that the disk has no room for does not. */
bool run_table_is_busy(const struct run_table *run_table);

/* The queue for a user's disk jobs. A private daemon has only one queue, which keeps its takeovers
 * of runs in order. */
const void *run_table_queue(const struct run_table *run_table, const struct account *account);

/* Adds the runs that a job has read, and empties `recovery`. */
void run_table_resume(struct run_table *run_table, struct recovery *recovery);

void run_table_note_end(struct run_table *run_table, const struct run_key *key);

/* The name's highest number among the runs in the table and in `ended`; or 0. */
int64_t run_table_last_number(const struct run_table *run_table, const struct run_key *key);

/* Whether the standby folder has room for every run, should the daemon leave with no state
 * folder. */
bool run_table_can_leave(const struct run_table *run_table);

/* The name's run with the highest number, live or ending; NULL if there is none. */
struct live_run *run_table_find_newest(const struct run_table *run_table,
                                       const struct run_key *key);

/* The run with that key; for RUN_LATEST, the name's live run. NULL if there is none. */
struct live_run *run_table_find(const struct run_table *run_table, const struct run_key *key);

/* Adds to a sorted list the runs that have no reel in the state folder just now: those of `user`,
 * or with NULL everyone's. */
int run_table_list_unstored(const struct run_table *run_table, const user_id *user,
                            stored_run_array *stored);

/* Gives up the user's oldest run that has stopped with nothing on the disk. Says whether there is
 * such a run; it is gone soon after. */
bool run_table_drop_unwritten(struct run_table *run_table, const struct account *owner);
