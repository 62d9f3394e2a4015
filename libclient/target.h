/* Which session to join, on what terms, and where. The environment is read here, once, on the
 * application's own thread: elsewhere it would race with setenv. */
#pragma once

#include "libclient/include/gpureel.h"
#include "proto/control.h"
#include "proto/session_name.h"
#include "proto/visibility.h"

struct target {
    struct session_ref ref; /* its run is RUN_LATEST until one is joined */
    bool paused;            /* for a new pool */
    char *gpus, *metrics;
    int64_t interval_ns;
    struct visibility visibility;
    char *socket;
    char *private_socket;      /* for when `socket` does not exist; may be NULL */
    const char *joined_socket; /* which of the two numbered the run, once one is joined */
};

/* Whether GPUREEL_SESSION names a session. */
bool target_is_imposed(void);

/* Takes the arguments of gpureel_open, and gives its errors. */
int target_create(struct target **result, const char *name, const struct gpureel_options *options);
void target_destroy(struct target *target);
DEFINE_CLEANUP(struct target *, target_destroy)

/* The socket to try now, or NULL if there is none. */
const char *target_socket(const struct target *target);
