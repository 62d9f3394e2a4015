/* Merges the records of consecutive short frames into a few. Each short frame repeats every key
 * and every constant value, which together weigh more than its readings. */
#pragma once

#include "proto/base/buffer.h"

/* Appends to `out` records that a reader takes as it would take `records`: one of samples for each
 * unit of time, one of each kind of event for each process, and only the last of those that replace
 * each other. What cannot be compacted is appended as it is. */
void compact_records(struct buffer *out, struct bytes records);
