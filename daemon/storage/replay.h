/* Reads the runs that were live when their daemon ended, each from its reel's last checkpoint. A
 * run that can go on is handed to the caller. Any other is ended as interrupted or, with a line in
 * the log, left as it is. */
#pragma once

#include "daemon/storage/store.h"
#include "proto/samples.h"

/* What the end of a reel says of its run. */
struct replay {
    struct header_record *header; /* NULL until a checkpoint is met */
    struct options_record *options;
    struct buffer processes; /* the process and cursor records, in order */
    int64_t state_time;      /* of the latest pause or resume */
    bool recording, stopped;
    int64_t next_id, progress, sampled_until;
    int64_t intact_end;
    int64_t touched_unix_ns; /* the spool's modification time */
    struct samples_reader samples;

    /* From the standby folder: what had happened, and was not yet in the reel. */
    int standby_fd; /* or -1 */
    struct buffer notes;
    struct state_record *unwritten_stop;
};

struct recovered_run {
    struct run_key key;
    struct reel_files files;
    struct replay replay;
    bool live; /* otherwise it has stopped, and waits for room for its last frame or its files */
};

struct recovery {
    const char *boot; /* the ID of this boot; a run of an earlier one cannot go on */
    ARRAY_OF(struct recovered_run) runs;
};

void recovered_run_deinit(struct recovered_run *run);

/* For a daemon that is starting: the runs of its predecessor. */
void replay_own_runs(struct recovery *recovery, const struct store *store);

/* For a private daemon: ends the runs of killed jobs. Those are the runs whose daemon is dead, and
 * which no `gpureel run` is left to continue. */
void replay_abandoned_runs(struct recovery *recovery, const struct store *store);

/* Takes over a run of another private daemon. Fails unless that daemon is dead. */
int replay_foreign_run(struct recovery *recovery, const struct store *store,
                       const struct claim *claim);
