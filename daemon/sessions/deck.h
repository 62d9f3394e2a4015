/* The deck: every run that is not yet complete on disk, and what they all share. */
#pragma once

#include "daemon/account.h"
#include "daemon/hardware/hub.h"
#include "daemon/pools/pool_reader.h"
#include "daemon/storage/store.h"
#include "daemon/storage/writer.h"

struct deck {
    sd_event *event;
    const struct config *config;
    struct hub *hub;
    struct store store;
    int store_error; /* why the state folder could not be made anew, or 0 */
    unsigned counted_reopenings;
    struct writer *writer;
    int simulated; /* how many GPUs are */
    char host[72], boot[40];

    account_array accounts;
    struct nudge nudge;
    ARRAY_OF(struct run *) runs;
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

/* The caller has filled in `event`, `config`, `hub`, `simulated` and a closed `store` with its ID.
 * On failure, with `why`, it still calls deck_deinit; -EWOULDBLOCK means that another daemon holds
 * the folder. */
int deck_init(struct deck *deck, const char *state_dir, struct buffer *why);
void deck_deinit(struct deck *deck);

void deck_step(struct deck *deck, struct alarm *alarm);

/* Frees the memory that only live runs need. */
void deck_rest(struct deck *deck);

/* With `closing` set: whether all that can be written has been. */
bool deck_is_flushed(const struct deck *deck);

/* Whether a run needs the daemon to stay. A stopped run that the disk has no room for does not. */
bool deck_is_busy(const struct deck *deck);

/* The user's account, with their reels counted in it. NULL without memory. */
struct account *deck_account(struct deck *deck, uid_t uid);

/* Counts the account's reels anew, after files have changed behind its back. */
void deck_recount(struct deck *deck, struct account *account);

/* Follows the state folder if it has been removed, renamed or replaced, and sets `store_error`. */
void deck_refresh(struct deck *deck);

/* Whether the standby folder has room for every run, should the daemon leave with no state
 * folder. */
bool deck_can_leave(const struct deck *deck);

/* The name's run with the highest number, live or ending; NULL if there is none. */
struct run *deck_find_newest(const struct deck *deck, const struct run_key *key);

/* The run with that key; for RUN_LATEST, the name's live run. NULL if there is none. */
struct run *deck_find(const struct deck *deck, const struct run_key *key);

/* Gives up the user's oldest run that has stopped with not a byte on the disk, if there is one. */
void deck_drop_unwritten(struct deck *deck, const struct account *owner);

/* Removes a stopped run's reel. */
int deck_remove(struct deck *deck, const struct stored_run *stored);
