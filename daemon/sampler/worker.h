/* A GPU's thread, which attaches it, reads it, and waits for it while it is lost. */
#pragma once

#include <stdatomic.h>

#include "daemon/sampler/gpu.h"
#include "daemon/sampler/host.h"

/* What a scan said of a GPU. */
struct scan_result {
    struct gpu_record *record; /* a clone */
    struct buffer device;
};

struct worker {
    struct host *host;
    char *id;
    /* A futex. A condition takes a second system call at each wake-up, and before glibc 2.30 a
     * semaphore waits only on the wall clock. */
    atomic_uint woken;

    /* The scanning thread's own. */
    bool seen, started;

    /* Under the host's lock. */
    struct scan_result scanned;
    int64_t scan_number;
    bool described;
    bool given_up; /* another sampler has the GPU, so the thread ends if its call ever returns */
    int64_t synced_round;
    int64_t idle_until; /* 0 while it works */

    /* The thread's own. */
    struct sampled_gpu gpu;
    struct scan_result own;
    struct gpu_record *announced;
    bool attached;
    int64_t attach_due;
    int64_t scan_taken, want_taken, round_taken;
};

struct worker *worker_new(struct host *host, const struct gpu_record *record);

/* Passes on a scan's finding, with the host's lock held. Gives 0 or -ENOMEM. */
int worker_update(struct worker *worker, const struct gpu_record *record, struct bytes device);

/* Ends the thread's sleep, or its next one. */
void worker_wake(struct worker *worker);

/* Announces the GPU, after its first scan result, and starts the thread. */
int worker_start(struct worker *worker, size_t slot);
