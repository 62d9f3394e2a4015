/* Keeps one vendor's samplers running while they are needed, and replaces those that crash or hang.
 * To the hardware layer they look like one. */
#pragma once

#include "daemon/hardware/quarantine.h"
#include "daemon/hardware/roster.h"
#include "daemon/hardware/sampler.h"

/* How long a sampler outlasts its use: one command often follows another. */
#define LINGER_NS (2 * NS_PER_S)

struct supervisor {
    sd_event *event;
    struct inventory *inventory;
    struct origin origin;
    quarantine_array quarantine;
    struct roster roster;
    int64_t simulate;
    bool holds_gpus_open; /* its samplers block the reset of their GPUs: see closing.h */

    struct sampler shared;
    ARRAY_OF(struct sampler *) isolated; /* see isolation.h */
    int64_t last_sampler;                /* the number in the newest one's origin */
    bool isolating_all; /* an opening was late, so the next shared sampler only lists the GPUs */

    /* How long a discovery waits for slow GPUs depends on how slow the rest was. */
    int64_t library_took;  /* from the shared sampler's start to its roster */
    int64_t isolated_took; /* the longest that an isolated sampler took to get ready */
    bool slow_to_open;     /* all GPUs were isolated, because an opening was late */
    int64_t progressed;    /* when an isolated sampler was last added, started or got ready */

    bool ready;                    /* the inventory has all the vendor's GPUs, and is kept so */
    struct backend_status *status; /* the latest for the vendor as a whole, or NULL */
    int64_t discovered;            /* when the inventory last matched the hardware, or 0 */
    bool discovery_asked;
    int64_t restarts;
    int64_t needed_until;

    bool sampling; /* something of this vendor's is wanted */
    bool want_changed;
    process_root_array roots; /* for the host's sampler */
    struct sync_message sync_asked;
    int64_t synced, batched; /* the least among the samplers at work */
};

void supervisor_init(struct supervisor *supervisor, sd_event *event, struct inventory *inventory,
                     struct origin origin, struct launcher launcher, int64_t simulate);
void supervisor_deinit(struct supervisor *supervisor);

/* Starts, checks, instructs and dismisses the samplers, as the members above now require. */
void supervisor_step(struct supervisor *supervisor, struct alarm *alarm);
void supervisor_reap(struct supervisor *supervisor);
bool supervisor_is_running(const struct supervisor *supervisor);
