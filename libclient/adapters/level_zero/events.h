/* Events that carry timestamps: the adapter's own, and those of the application's that support
 * them. Use under `level_zero_lock`. */
#pragma once

#include "libclient/adapters/level_zero/loader.h"

/* An event that is not signalled, or NULL. */
ze_event_handle_t events_borrow(ze_context_handle_t context);

/* Takes back a borrowed event that no command will signal any more. */
void events_return(ze_context_handle_t context, ze_event_handle_t event);

/* Destroys a context's own events, none of which is still wanted. */
void events_forget(ze_context_handle_t context);

/* The same for each context whose events have all been returned. */
void events_forget_unused(void);

/* What an event of the application's, or each event of a pool, can tell. */
enum event_timing {
    EVENT_UNTIMED,
    EVENT_TIMED_FOR_US,  /* it has timestamps only because the adapter added them */
    EVENT_TIMED,         /* the application asked for timestamps */
    EVENT_TIMED_COUNTER, /* the same, for a counter-based event, which is never reset */
};

void events_note(const void *handle, enum event_timing timing);
enum event_timing events_timing(const void *handle);

/* False until the event is signalled. */
bool event_read(ze_event_handle_t event, ze_kernel_timestamp_data_t *ticks);
