/* When a source is read. */
#pragma once

#include "daemon/sampler/backend.h"

/* The shortest spacing that a source's samples can have while one is wanted every `wanted_ns`, or
 * none is (0). */
int64_t schedule_shortest(const struct source *source, int64_t wanted_ns);

/* How often to read a source of which a sample is wanted every `wanted_ns`. */
int64_t schedule_interval(const struct source *source, int64_t wanted_ns);

/* The first deadline after `now`. All lie on one grid, so sources and batches share their
 * wake-ups. */
int64_t schedule_next(int64_t interval_ns, int64_t now);

/* How long after an instant a read first covers it. */
int64_t schedule_settling(const struct source *source, const struct sensor *sensor);
