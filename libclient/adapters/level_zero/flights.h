/* Commands that have been submitted and not yet recorded. Level Zero tells nobody when one has
 * finished, so their events are looked at during the application's later calls. Use under one
 * lock. */
#pragma once

#include "libclient/adapters/level_zero/lists.h"

struct flight {
    struct level_zero_command command;
    struct command_list *list;
    uint32_t queue;
    struct launch launch;
    int64_t launched;

    /* An event that its list resets is still signalled from its last use at the submission. */
    bool was_signalled;
    ze_kernel_timestamp_data_t stale;
};

/* Just before the submission: stamps the launch, and makes the event ready. False if the launch is
 * not wanted. */
bool flight_prepare(struct flight *flight);

/* After a submission that succeeded. */
void flights_add(const struct flight *flight);

/* Records those that have finished: all, or only those ahead of the first that has not. */
void flights_land(bool all);

/* Records or drops those that depend on an event, a list or a context, before that is changed. */
void flights_end(const void *dependency);
