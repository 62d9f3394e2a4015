/* The daemon in this process, with no listener and no sampler, and two GPUs that give no
 * samples. */
#pragma once

#include "daemon/service/peer.h"
#include "tests/fuzz/fuzz.h"

struct stage {
    char folder[256];
    struct config config;
    struct hardware hardware;
    struct run_table run_table;
    struct peer *peers[2]; /* NULL where there is none */
};

/* Makes the state folder, under TMPDIR. */
void stage_init(struct stage *stage);

/* Starts the daemon, which takes up what is in the folder. */
void stage_start(struct stage *stage);

/* Runs the daemon until it has nothing to do before `duration` has passed on the made-up clock. */
void stage_run(struct stage *stage, int64_t duration);

/* Ends it as a kill would. It can be started again. */
void stage_stop(struct stage *stage);

/* Stops it, requires that every reel in the folder is whole if `whole`, and removes the folder. */
void stage_finish(struct stage *stage, bool whole);
