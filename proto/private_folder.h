/* How a user's private daemons share one state folder. A daemon sees only the GPUs of the job that
 * started it, and is suspended and killed with that job, so each job has a daemon of its own.
 *
 *   ID.sock, ID.lock            of each daemon, while it runs
 *   control.sock                a hard link to one of those sockets
 *   live/UID@NAME@RUN.live      a claim: a symbolic link to the ID of the daemon that has this run
 *   live/UID@NAME@RUN.ending    the same, once the run has stopped and until its reel is complete
 *
 * None of these takes a block of the disk, so a job starts in a full home too. A daemon without
 * --private has the empty ID: its files are `control.sock`, `lock` and `live/UID@NAME@RUN`. */
#pragma once

#include <sys/types.h>

#include "proto/base/array.h"
#include "proto/control.h"
#include "proto/session_name.h"
#include "proto/user_id.h"

#define LIVE_FOLDER "live"
#define CLAIM_SUFFIX_LIVE ".live"
#define CLAIM_SUFFIX_ENDING ".ending"

/* How much of /proc/PID/cgroup is read. */
#define CGROUPS_SIZE_MAX (16 << 10)

/* HASH-NVIDIA-DRM in hexadecimal: a hash of the job, and a bit for each GPU device that it can
 * open. It is short enough for a symbolic link to hold it in its inode. */
struct daemon_id {
    char text[52];
};

struct claim {
    user_id uid;
    struct session_ref ref;
    struct daemon_id owner;
    bool ending;
};

typedef ARRAY_OF(struct claim) claim_array;
typedef ARRAY_OF(struct daemon_id) daemon_id_array;

/* The ID of this process's daemon, from its cgroups, its namespaces and the device files that it
 * can open. Each value of `spare` gives another ID, for when the job's daemon hangs and cannot be
 * killed. */
struct daemon_id daemon_id_make(text_list devices, unsigned spare);

/* Reads an ID that is followed by `suffix` and nothing else. */
bool daemon_id_parse(const char *text, const char *suffix, struct daemon_id *id);

bool daemon_id_equal(const struct daemon_id *a, const struct daemon_id *b);

/* Whether that daemon can open every GPU that the job of `job` can. The empty ID always can. */
bool daemon_id_covers(const struct daemon_id *daemon, const struct daemon_id *job);

/* The path of a daemon's socket, which the caller frees; NULL without memory. */
char *private_folder_socket(const char *state_dir, const struct daemon_id *id);

/* Whether `path` is the socket of a private daemon in that folder. */
bool private_folder_has_socket(const char *state_dir, const char *path);

/* Whether a daemon listens, which a suspended one does too. It never waits. */
bool private_folder_is_listening(const char *state_dir, const struct daemon_id *id);

/* Each appends what it finds, and gives 0 or a negative errno. The daemons may be dead. */
int private_folder_list_daemons(const char *state_dir, daemon_id_array *ids);
int private_folder_list_claims(const char *state_dir, claim_array *claims);

/* Finds the daemon to share a live run with: the one that has it and still listens. For RUN_LATEST
 * it must also cover `job`, and the job's own daemon comes first. */
bool private_folder_find_owner(const char *state_dir, const struct session_ref *ref,
                               const struct daemon_id *job, struct daemon_id *owner);
