/* The inventory's list of gaps and events. A notice that finds no memory is lost: readers still see
 * the hole in the samples. */
#pragma once

#include "daemon/hardware/inventory.h"

/* Begins a gap in one metric, or in all if `metric` is NULL. An open gap with another reason
 * ends here. */
void notices_open_gap(struct inventory *inventory, struct gpu *gpu, const char *metric,
                      int64_t start, const char *reason);
void notices_close_gap(struct inventory *inventory, const struct gpu *gpu, const char *metric,
                       int64_t end);

/* Adds a finished gap, or an event; the other is NULL. */
void notices_add(struct inventory *inventory, struct gpu *gpu, const struct gap_record *gap,
                 const struct event_record *event);

/* Sets the GPU's `fault`, for a critical event, a critical symptom or the GPU's loss. */
void notices_note_fault(struct inventory *inventory, struct gpu *gpu, int64_t time,
                        const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Forgets those that were over before `time`; with TIME_NEVER, all. */
void notices_prune(struct inventory *inventory, int64_t time);

static inline bool notice_goes_on(const struct notice *notice)
{
    return notice->gap && notice->gap->end == 0;
}
