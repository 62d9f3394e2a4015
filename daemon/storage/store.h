/* The state folder:
 *
 *   UID/NAME@RUN.reel         a run
 *   UID/NAME@RUN.reel.spool   its latest frames, while it is live
 *   UID/.NAME                 a symbolic link to the last number given out, which outlives `rm`
 *   live/UID@NAME@RUN         an empty file for each run that a restarted daemon must take up
 *   lock                      held by the one daemon that uses the folder
 *
 * A user's private daemons share a folder, and so keep the last two as claims.h says.
 *
 * Callers pass only valid session names. All functions give negative errnos. */
#pragma once

#include <sys/types.h>

#include "daemon/config.h"
#include "daemon/storage/write_job.h"
#include "proto/base/array.h"
#include "proto/base/map.h"
#include "proto/private_folder.h"

struct store {
    int fd, lock;
    const char *path;
    struct daemon_id id; /* empty unless this is a private daemon */
    const struct config *config;
    char standby[PATH_MAX]; /* the folder of standby.h */
    unsigned reopenings;    /* by store_refresh */
    struct map numbers;     /* each name's last run, which outlives the folder's counters */
};

/* Relative to the state folder. */
struct store_path {
    char text[SESSION_NAME_MAX + 64];
};

struct run_key {
    uid_t uid;
    struct session_ref ref;
};

struct stored_run {
    struct run_key key;
    int64_t size;
    int64_t written_unix_ns;
};

typedef ARRAY_OF(struct stored_run) stored_run_array;
typedef ARRAY_OF(uid_t) uid_array;

/* Makes the folder if need be, and keeps `path`. The caller has set `id` and `config`. Gives
 * -EWOULDBLOCK if a daemon of that ID holds the folder. */
int store_open(struct store *store, const char *path);
void store_close(struct store *store);

/* Makes and opens the folder anew if it, or its lock, has been removed, renamed or replaced. A
 * private daemon may get another ID by that. On failure the old folder stays in use. */
int store_refresh(struct store *store);

struct store_path store_reel_path(const struct run_key *key);
struct store_path store_spool_path(const struct run_key *key);

/* Whether `path` still names the open file `fd`. */
bool store_holds(const struct store *store, struct store_path path, int fd);

/* Makes whatever is missing of a live run's folders, claim and counter. */
int store_register(const struct store *store, const struct run_key *key);

/* The run's number will not be given out again while this daemon runs. */
void store_note_number(struct store *store, const struct run_key *key);

/* Whether this is a user's own daemon, which `gpureel` started. */
static inline bool store_is_private(const struct store *store)
{
    return *store->id.text;
}

/* Makes or replaces a symbolic link in one step. */
int store_put_link(const struct store *store, struct store_path path, const char *target);

/* Numbers the name's next run in `key`, notes it as live, and opens its empty files. If `sole`,
 * gives -EEXIST when the name is live at another private daemon. Without room for the files, or
 * without a folder, it still gives a number, and leaves `files` closed. */
int store_create(const struct store *store, struct run_key *key, bool sole,
                 struct reel_files *files);

/* Opens a live run's files for writing, and leaves their sizes alone. The caller closes them, also
 * on failure. */
int store_open_files(const struct store *store, const struct run_key *key,
                     struct reel_files *files);

/* The run is no longer live, and its spool goes. */
void store_retire(const struct store *store, const struct run_key *key);

int store_open_reel(const struct store *store, const struct run_key *key, int flags);
int store_open_folder(const struct store *store, uid_t uid);

/* Looks up `found->key`, turning RUN_LATEST into a number. */
int store_find(const struct store *store, struct stored_run *found);

/* Also retires the run, in case it could not be taken up. Gives -EBUSY for another daemon's. */
int store_remove(const struct store *store, const struct run_key *key);

/* Orders stored runs by user, name and number. */
int stored_run_compare(const void *a, const void *b);

/* Each appends what it finds; a user's runs come sorted by name and number. */
int store_list(const struct store *store, uid_t uid, stored_run_array *runs);
int store_list_users(const struct store *store, uid_array *users);
