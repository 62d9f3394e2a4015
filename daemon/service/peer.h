/* One connection to the control socket. A peer that misbehaves is closed, and costs nobody else. */
#pragma once

#include "daemon/service/call.h"
#include "proto/wire.h"

struct peer {
    struct run_table *run_table;
    struct wire wire;
    sd_event_source *source;
    struct caller caller;
    struct call *call; /* while a request waits */

    bool ready;   /* it may have something to read or room to write */
    bool hung_up; /* it will read no more; what it has sent still counts */
    bool closed;
    int64_t stalled_since; /* since when it has left a message unfinished or unread; or 0 */
    int64_t buffered;      /* its part of the account's `buffered` */
    unsigned descriptors_unread;
    int64_t recheck_at; /* set if it is kept only until it reads those descriptors; or 0 */
};

/* Takes `fd`, also on failure. A user who is past the limit is told so, and refused. */
int peer_new(struct peer **made, struct run_table *run_table, int fd, uint64_t connection);

/* Unless the peer is `closed`, its session stays as it is, for the next daemon to continue. */
void peer_free(struct peer *peer);

/* Whether the peer should be freed. A closed peer stays until its query is done. */
bool peer_is_over(const struct peer *peer);

/* Whether the peer waits for the disk to learn which run it opens. Only a private daemon's peers
 * do. */
bool peer_may_be_joining(const struct peer *peer);

void peer_step(struct peer *peer, struct alarm *alarm);
