#include "libclient/adapters/level_zero/submissions.h"

#include "libclient/adapters/level_zero/events.h"

#define BACKLOG_MIN 256

static submission_array submissions;
ZEROED_AT_FORK(submissions);

/* How many submissions may wait behind an unfinished one, before all of them are checked. */
static size_t backlog_max = BACKLOG_MIN;

bool submission_prepare(struct submission *submission)
{
    const struct level_zero_command *command = &submission->command;
    submission->launched = clock_now();
    bool wanted = !command->is_filtered && tracer_stamp(&submission->launch);
    if (command->event)
        submissions_end(command->event);
    if (!wanted || !command->event)
        return wanted;

    /* A counter-based event starts as signalled, with no times, and each submission renews it. */
    if (command->own || events_timing(command->event) != EVENT_TIMED_COUNTER)
        submission->was_signalled = event_read(command->event, &submission->stale);
    if (submission->was_signalled && command->own)
        submission->was_signalled = ze.zeEventHostReset(command->event) != ZE_RESULT_SUCCESS;
    return true;
}

void submissions_add(const struct submission *submission)
{
    struct launch launch = submission->launch;
    if (submission->command.event && submission->command.device &&
        ARRAY_PUSH(&submissions, *submission) == 0)
        gpureel_tracing_await(&submissions.items[submissions.count - 1].launch);
    else
        gpureel_tracing_drop(&launch);
}

static void submissions_prepare_one(struct submission submission, submission_array *prepared)
{
    if (submission_prepare(&submission) && ARRAY_PUSH(prepared, submission) < 0)
        gpureel_tracing_drop(&submission.launch);
}

void submissions_prepare_list(struct command_list *list, const void *queue,
                              submission_array *prepared)
{
    if (!list) {
        submissions_prepare_one((struct submission){0}, prepared);
        return;
    }
    ARRAY_FOREACH(command, &list->commands) {
        struct submission submission = {*command, list, .queue = queue_number(queue)};
        if (!command->own && events_timing(command->event) == EVENT_UNTIMED)
            submission.command.event = NULL;
        submissions_prepare_one(submission, prepared);
    }
}

void submissions_add_prepared(submission_array *prepared, ze_result_t result)
{
    ARRAY_FOREACH(submission, prepared)
        if (result == ZE_RESULT_SUCCESS)
            submissions_add(submission);
    ARRAY_FREE(prepared);
}

/* False if the command has not finished. */
static bool submission_collect(struct submission *submission)
{
    const struct level_zero_command *command = &submission->command;
    ze_kernel_timestamp_data_t ticks;
    if (!event_read(command->event, &ticks) ||
        (submission->was_signalled && (ticks.kernelStart == submission->stale.kernelStart ||
                                       ticks.kernelEnd == submission->stale.kernelEnd)))
        return false;

    struct work work = {.name = command->name,
                        .device = &command->device->description,
                        .queue = submission->queue,
                        .copy = command->is_copy ? &command->transfer : NULL,
                        .shape = command->shape};
    if (device_place(command->device, &ticks, submission->launched, &work))
        gpureel_tracing_record(&submission->launch, &work);
    else
        gpureel_tracing_drop(&submission->launch);
    if (command->own && submission->list->immediate)
        events_return(submission->list->context, command->event);
    return true;
}

void submissions_collect(bool all)
{
    size_t kept = 0, seen = 0;
    all |= submissions.count > backlog_max;
    for (; seen < submissions.count && (all || kept == 0); seen++)
        if (!submission_collect(&submissions.items[seen]))
            submissions.items[kept++] = submissions.items[seen];
    if (seen > kept)
        ARRAY_REMOVE(&submissions, kept, seen - kept);
    if (all)
        backlog_max = 2 * submissions.count + BACKLOG_MIN;
}

void submissions_end(const void *dependency)
{
    size_t kept = 0;
    ARRAY_FOREACH(submission, &submissions) {
        if (dependency != submission->command.event && dependency != submission->list &&
            dependency != submission->list->context)
            submissions.items[kept++] = *submission;
        else if (!submission_collect(submission))
            gpureel_tracing_drop(&submission->launch);
    }
    submissions.count = kept;
}

/* Any other event must be reset before it is used again, and the hook of that call sees to it. */
void submissions_yield_event(ze_event_handle_t event)
{
    if (events_timing(event) == EVENT_TIMED_COUNTER)
        submissions_end(event);
}
