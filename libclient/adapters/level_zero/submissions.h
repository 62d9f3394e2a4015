/* Commands that have been submitted and not yet recorded. Level Zero tells nobody when a command
 * has finished, so its event is checked during the application's later calls. Use under
 * `level_zero_lock`. */
#pragma once

#include "libclient/adapters/level_zero/lists.h"

struct submission {
    struct level_zero_command command;
    struct command_list *list;
    uint32_t queue;
    struct launch launch;
    int64_t launched;

    /* If the list itself resets the event, that is still signalled from its last use when the list
     * is submitted. */
    bool was_signalled;
    ze_kernel_timestamp_data_t stale;
};

typedef ARRAY_OF(struct submission) submission_array;

/* Just before the submission: stamps the launch, and makes the event ready. False if the launch is
 * not wanted. */
bool submission_prepare(struct submission *submission);

/* After a submission that succeeded. A command that cannot be timed is counted. */
void submissions_add(const struct submission *submission);

/* The same two for all the commands of a list that is not immediate. A list that is NULL, since the
 * adapter did not see it made, counts as one command. The second frees `prepared`. */
void submissions_prepare_list(struct command_list *list, const void *queue,
                              submission_array *prepared);
void submissions_add_prepared(submission_array *prepared, ze_result_t result);

/* Records the submissions that have finished: all, or only those that are quickly found. */
void submissions_collect(bool all);

/* Records or drops the submissions that depend on an event, a list or a context, before that is
 * changed. */
void submissions_end(const void *dependency);

/* Before a command is given this event of the application's, or NULL, to signal. */
void submissions_yield_event(ze_event_handle_t event);
