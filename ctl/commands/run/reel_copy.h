/* The copy of the reel that `run -o` asks for, which all the ranks of a job may name.
 *
 * No rank waits for another. Each copies the reel as it is when its command has ended, and a longer
 * copy of a run replaces a shorter one, so the last rank leaves the whole run. Another run of the
 * same job, as from another host, goes into a file beside it. */
#pragma once

#include "ctl/commands/client/refs.h"
#include "ctl/render/output_file.h"

/* The caller sets the first three members, and zeroes the rest. */
struct reel_copy {
    const char *path; /* a file or a folder; NULL if no copy is wanted */
    bool force;
    bool joins; /* other ranks may write to the path too */

    bool is_folder;
    struct output_file pipe;       /* open from the start, or its reader would see the end */
    struct header_record *earlier; /* of an earlier job's reel at the path */
    pid_t standby;
    int standby_socket;
};

/* Refuses, before the job starts, a path that cannot be written or that holds an earlier job's
 * file. `ref` is the session that will be opened. */
int reel_copy_prepare(struct reel_copy *copy, struct connection *connection,
                      const struct session_ref *ref);

/* For a rank, starts a process that writes the copy if `run` is killed before reel_copy_deinit.
 * Otherwise the file would stay as an earlier rank left it. */
void reel_copy_start_standby(struct reel_copy *copy, struct connection *connection,
                             const struct session_ref *ref, pid_t command);

int reel_copy_write(struct reel_copy *copy, const struct opened_reel *source);
void reel_copy_deinit(struct reel_copy *copy);
