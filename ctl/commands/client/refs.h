/* From what the user calls a run (NAME, NAME@RUN, NAME@all or a path) to its reel. */
#pragma once

#include "ctl/commands/client/connection.h"
#include "proto/session_name.h"

struct opened_reel {
    char *label;     /* for messages: NAME@RUN, or the path */
    int fd;          /* read-only, of a regular file; -1 for a folder's file that is not read */
    int64_t copied;  /* its bytes, if the file is a copy in memory */
    char *shortfall; /* if the reel has no stop: why it lacks its latest part, or NULL. For a file
                        that is not read: the warning. */
};

/* A zeroed one is empty. */
typedef ARRAY_OF(struct opened_reel) opened_reels;
typedef ARRAY_OF(int64_t) run_numbers;

bool ref_is_path(const char *text);

/* A bare NAME. */
int name_check(const char *text);

/* NAME, NAME@RUN or NAME@all. */
int ref_parse(const char *text, struct session_ref *ref);

/* NAME or NAME@RUN. */
int ref_parse_one(const char *text, struct session_ref *ref);

/* Appends the numbers of the runs that `ref` stands for, oldest first. Fails if there is none. */
int ref_expand(struct connection *connection, const struct session_ref *ref, run_numbers *runs);

/* Appends one run's reel, which the daemon first brings up to date. */
int reel_open(struct connection *connection, const char *name, int64_t run, opened_reels *reels);

/* Appends the reel in one regular file. */
int reel_open_path(const char *path, opened_reels *reels);

/* Appends the reels of all the REFs, in order. A path leaves the connection unused, and if it is
 * a folder stands for the .reel files in it. Its other files that may be reels come last, unread.
 */
int refs_open(struct connection *connection, const char *const *refs, size_t count,
              opened_reels *reels);
void opened_reels_deinit(opened_reels *reels);
