/* The state folder:
 *
 *   UID/NAME@RUN.reel         a run
 *   UID/NAME@RUN.reel.spool   its latest frames, while it is live
 *   UID/NAME@RUN.reel.part    a copy of its latest part, while that is being made
 *   UID/.NAME                 a symbolic link to the last number given out, which outlives `rm`
 *   UID/sensors               see profiles.h
 *   live/UID@NAME@RUN         an empty file for each run that a restarted daemon must take up
 *   lock                      held by the one daemon that uses the folder
 *
 * UID is a user_id, and so a pod's runs have folders of their own.
 *
 * A user's private daemons share a folder, and so keep the last two as claims.h says.
 *
 * Once the daemon listens, only the jobs of disk.h call these functions, several at a time.
 * Callers pass only valid session names. All functions give negative errnos. */
#pragma once

#include <sys/types.h>

#include "daemon/storage/write_job.h"
#include "proto/base/array.h"
#include "proto/private_folder.h"

#define REEL_SUFFIX ".reel"
#define DRAFT_SUFFIX ".new"

struct store {
    int fd, lock;
    const char *path;
    struct daemon_id id;    /* empty unless this is a private daemon */
    char standby[PATH_MAX]; /* the folder of standby.h */
};

/* Relative to the state folder. */
struct store_path {
    char text[SESSION_NAME_MAX + 80];
};

struct run_key {
    user_id uid;
    struct session_ref ref;
};

struct stored_run {
    struct run_key key;
    int64_t size;
    int64_t written_unix_ns;
};

typedef ARRAY_OF(struct stored_run) stored_run_array;
typedef ARRAY_OF(user_id) user_array;

/* Makes the folder if need be, and keeps `path`. The caller has set `id`. Gives
 * -EWOULDBLOCK if a daemon of that ID holds the folder. */
int store_open(struct store *store, const char *path);
void store_close(struct store *store);

/* Makes and opens the folder anew, and gives 1, if it or its lock has been removed, renamed or
 * replaced. A private daemon may get another ID by that. `fd` keeps its number, so copies of the
 * store stay valid. On failure the old folder stays in use. */
int store_refresh(struct store *store);

struct store_path store_path_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct store_path store_reel_path(const struct run_key *key);
struct store_path store_spool_path(const struct run_key *key);
struct store_path store_part_path(const struct run_key *key);

/* Puts the copy of a run's latest part in the place of its reel. */
int store_install_part(const struct store *store, const struct run_key *key);

/* Whether `path` still names the open file `fd`. */
bool store_holds(const struct store *store, struct store_path path, int fd);

/* Makes the user's folder and that of the live runs, if they are missing. */
int store_make_folders(const struct store *store, user_id uid);

/* Makes whatever is missing of a live run's folders, claim and counter. */
int store_register(const struct store *store, const struct run_key *key);

/* Whether this is a user's own daemon, which `gpureel` started. */
static inline bool store_is_private(const struct store *store)
{
    return *store->id.text;
}

/* Makes or replaces a symbolic link in one step. */
int store_put_link(const struct store *store, struct store_path path, const char *target);

struct store_creation {
    int64_t last_run;  /* the name's, as far as the daemon remembers */
    int64_t keep_free; /* the setting */
    bool sole;         /* give -EEXIST if the name is live at another private daemon */
};

/* Numbers the name's next run in `key`, notes it as live, and opens its empty files. Without room
 * for the files, or without a folder, it still gives a number, and leaves `files` closed. */
int store_create(const struct store *store, struct run_key *key,
                 const struct store_creation *creation, struct reel_files *files);

/* Opens a live run's files for writing, leaves their sizes alone, and removes a copy that was left
 * unfinished. The caller closes them, also on failure. */
int store_open_files(const struct store *store, const struct run_key *key,
                     struct reel_files *files);

/* The run is no longer live, and its spool goes. */
void store_retire(const struct store *store, const struct run_key *key);

/* These give a descriptor. A file that they create is for our user only. */
int store_open_at(const struct store *store, struct store_path path, int flags);
int store_open_reel(const struct store *store, const struct run_key *key, int flags);
int store_open_folder(const struct store *store, user_id uid);

/* Looks up `found->key`, turning RUN_LATEST into a number. */
int store_find(const struct store *store, struct stored_run *found);

/* Also retires the run, in case it could not be taken up. Gives -EBUSY for another daemon's. */
int store_remove(const struct store *store, const struct run_key *key);

/* Orders keys, or stored runs, by user, name and number. */
int run_key_compare(const void *a, const void *b);

/* Searches runs that are in that order; NULL if the key is not among them. */
struct stored_run *stored_runs_find(const stored_run_array *runs, const struct run_key *key);

/* Appends the runs that a folder has files for, by names of the form NAME@RUN and `suffix`; with
 * NO_USER, UID@NAME@RUN. It takes `opened`, which is the folder's descriptor or the error of
 * opening it. A missing folder has no runs. */
#define NO_USER ((user_id)-1)
int store_scan(int opened, user_id uid, const char *suffix, stored_run_array *runs);

/* Each appends what it finds; a user's runs come sorted by name and number. */
int store_list(const struct store *store, user_id uid, stored_run_array *runs);
int store_list_users(const struct store *store, user_array *users);
