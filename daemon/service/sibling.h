/* One request to another of the user's private daemons, made without blocking. It is sent only once
 * that daemon has answered a hello, so a suspended daemon does not carry it out hours later. */
#pragma once

#include "daemon/sessions/run_table.h"
#include "proto/wire.h"

struct sibling {
    struct daemon_id id;
    struct wire wire; /* a descriptor that came with the reply waits in `descriptor_in` */
    sd_event_source *source;
    bool greeted;
    int outcome;         /* -EINPROGRESS, 0 once there is a reply, or why there will be none */
    struct reply *reply; /* which may be an error */
};

/* Takes `fd`, which is a connection or a negative errno. A failure shows in `outcome`. */
void sibling_init(struct sibling *sibling, const struct run_table *run_table,
                  const struct daemon_id *id, int fd);
void sibling_deinit(struct sibling *sibling);

/* Moves the exchange on, and gives `outcome`. The daemon makes a pass when there is more to do. */
int sibling_ask(struct sibling *sibling, const struct request *request);
