/* From what the user calls a run (NAME, NAME@RUN, NAME@all or a path) to its reel. */
#pragma once

#include "ctl/commands/client/connection.h"
#include "ctl/commands/client/reel_files.h"
#include "proto/session_name.h"

typedef ARRAY_OF(int64_t) run_numbers;

bool ref_is_path(const char *text);

/* These three print what is wrong with the text. The first takes a bare NAME. */
int name_check(const char *text);

/* NAME, NAME@RUN or NAME@all. */
int ref_parse(const char *text, struct session_ref *ref);

/* NAME or NAME@RUN. */
int ref_parse_one(const char *text, struct session_ref *ref);

/* Appends the numbers of the runs that `ref` stands for, oldest first. Fails if there is none. */
int ref_expand(struct connection *connection, const struct session_ref *ref, run_numbers *runs);

/* Appends one run's reel, which the daemon first brings up to date. */
int reel_open(struct connection *connection, const char *name, int64_t run, opened_reels *reels);

/* Appends what the caller may see of the whole host's runs, from about that time on. */
int history_open(struct connection *connection, int64_t since_unix_ns, opened_reels *reels);

/* Appends the reels of all the REFs, in order, and last a warning for each file in their folders
 * that may be a reel but is not read. A path leaves the connection unused. */
int refs_open(struct connection *connection, const char *const *refs, size_t count,
              opened_reels *reels);
