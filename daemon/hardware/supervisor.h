/* Keeps one vendor's sampler running while it is needed, and replaces it when it crashes or hangs.
 * proto/sampling.h describes the conversation. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/hardware/inventory.h"
#include "daemon/hardware/launcher.h"
#include "daemon/hardware/strikes.h"
#include "proto/wire.h"

struct supervisor {
    sd_event *event;
    struct inventory *inventory;
    struct origin origin;
    struct launcher launcher;
    struct strikes strikes;
    int64_t simulate;

    /* The present sampler, if `wire.fd` is open. */
    struct wire wire;
    sd_event_source *source;
    struct board *board;
    bool ready;
    int64_t started, heard;

    struct backend_status *status; /* the latest word on the vendor as a whole, or NULL */
    int64_t surveyed;              /* when the inventory last matched the hardware, or 0 */
    bool survey_asked;
    unsigned failures;         /* in a row */
    unsigned failures_unready; /* those since a sampler last got as far as "ready" */
    int64_t restarts;
    int64_t restart_at;
    int64_t needed_until;

    bool sampling; /* something of this vendor's is wanted */
    bool want_changed;
    struct sync_message sync_asked;
    int64_t sync_sent, synced;
    int64_t batched; /* the time of the latest regular batch */
};

void supervisor_init(struct supervisor *supervisor, sd_event *event, struct inventory *inventory,
                     struct origin origin, struct launcher launcher, int64_t simulate);
void supervisor_deinit(struct supervisor *supervisor);

/* Starts, checks, instructs and dismisses the sampler, as the members above now require. */
void supervisor_step(struct supervisor *supervisor, struct alarm *alarm);

static inline bool supervisor_is_running(const struct supervisor *supervisor)
{
    return supervisor->wire.fd >= 0;
}
