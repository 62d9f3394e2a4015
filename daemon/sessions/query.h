/* What daemon/service may ask of the state folder, and other questions that can block. Storage
 * threads answer them. A request has one query, and submits it once for each kind that it needs;
 * the kinds keep their results apart. */
#pragma once

#include "daemon/account.h"
#include "daemon/storage/host_history.h"
#include "daemon/storage/profiles.h"
#include "daemon/storage/replay.h"
#include "daemon/storage/run_files.h"

/* Each kind is about `key` unless it says otherwise, and puts any failure in `errors`. */
enum query_kind {
    QUERY_OWNER,       /* sets `owner` to a user who has the run, by preference the key's */
    QUERY_FIND,        /* sets `found`; for -ENOENT, `nearest` and `owner` */
    QUERY_LIST,        /* sets `runs` and `incidents` to the user's */
    QUERY_ALL,         /* sets them to everyone's */
    QUERY_USERS,       /* sets `users` */
    QUERY_CREATE,      /* sets `found`, `files` and the `profiles` of `uid`; see store_create */
    QUERY_CALIBRATE,   /* keeps `profile` for the user, or without one forgets all of theirs */
    QUERY_OPEN,        /* sets `fd` to the reel, or to what there is of `held` */
    QUERY_LOCKED,      /* sets `locked` */
    QUERY_HISTORY,     /* sets `fd` and `found` for `history`; see host_history_open */
    QUERY_REMOVE,      /* sets `found` */
    QUERY_LISTEN,      /* calls `listen`, after the state folder has been made anew */
    QUERY_CONFINEMENT, /* sets `unconfined` for `pid` of `uid`; see process_has_plain_cgroups */

    /* For a private daemon. These may add to `recovery`, and the last three end abandoned runs. */
    QUERY_STOP,   /* takes over the run if its daemon is dead */
    QUERY_RETURN, /* the same for a returning peer, or -EBUSY; -EAGAIN if it lacks `any_gpus` */
    QUERY_CLAIM,  /* sets `foreign` to the run, if another daemon has it */
    QUERY_CLAIMS, /* sets `foreign` to all runs of other daemons */
    QUERY_KINDS,
};

/* A live run of another private daemon. */
struct foreign_run {
    struct claim claim;
    struct stored_run stored;
    bool has_reel;
    int socket; /* to that daemon, or a negative errno; only its first run has one */
};

struct listed_incident {
    struct run_key key;
    struct incident *incident;
};

struct query {
    struct disk_job job;
    enum query_kind kind;
    struct run_key key;
    struct store_creation creation;
    const struct run_files *held; /* may be NULL */
    bool any_gpus;                /* take over even a run whose daemon had GPUs that we lack */
    bool any_owner;               /* QUERY_FIND may look at other users' runs */
    const struct sensor_profile *profile;
    pid_t pid;
    user_id uid;
    struct host_history history;

    /* Gets the job's context, and a private daemon's socket or NULL. Says whether it listens anew.
     */
    bool (*listen)(void *context, const char *socket);

    int errors[QUERY_KINDS];
    struct maybe_int owner;
    struct stored_run found;
    struct session_ref nearest; /* the name's nearest run, else the nearest name with run 0 */
    stored_run_array runs;
    ARRAY_OF(struct listed_incident) incidents; /* in the order of `runs` */
    user_array users;
    struct reel_files files;
    struct stored_profiles *profiles; /* may be NULL */
    bool profiles_damaged;
    int fd;
    bool locked, unconfined;
    struct recovery recovery;
    ARRAY_OF(struct foreign_run) foreign;
};

#define QUERY_INIT ((struct query){.files = REEL_FILES_NONE, .fd = -1})

struct run_table;

/* The caller has set `job.done` and `job.context`. `account` is the user who waits, or NULL. */
void query_submit(struct query *query, enum query_kind kind, struct run_table *run_table,
                  const struct account *account);

/* What triggered a listed run; zeroed if that is no incident. */
struct incident query_find_incident(const struct query *query, const struct run_key *key);

/* The caller has taken the runs of `recovery`. */
void query_deinit(struct query *query);
