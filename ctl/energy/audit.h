/* Checks a GPU's energy counter and its power sensor against each other. Where they differ and
 * nothing tells which is right, one gives the figure, and its error reaches the other. */
#pragma once

#include <math.h>

#include "ctl/energy/segment.h"
#include "ctl/energy/tolerances.h"

/* A stretch of time that both cover. */
struct comparison_span {
    int64_t start, end;
    double counter_joules, power_joules;
    double slack_joules; /* what their timing alone can explain */
    double variance;     /* as in struct cover */
};

struct audit {
    const char *note; /* why some or all of the counter cannot be believed, or NULL */
    bool gapped;      /* power leaves out part of one of the counter's segments */
    bool conflicts;   /* in one of the spans */
    ARRAY_OF(struct comparison_span) spans;

    /* Of all spans together. */
    double counter_joules, power_joules, slack_joules;
};

/* Whether the two differ by more than sound sensors do. */
static inline bool span_conflicts(const struct comparison_span *span)
{
    return fabs(span->counter_joules - span->power_joules) >
           span->slack_joules + SENSORS_AGREE_SHARE * span->power_joules;
}

/* Fills a zeroed audit, and removes the segments of `counter` that cannot be believed. The counter
 * is updated every `period_ns`. */
void audit_counter(struct audit *audit, segment_array *counter, const segment_array *power,
                   int64_t period_ns, double limit_watts);
void audit_deinit(struct audit *audit);

/* Reduces `counter` to the energy of the gaps in `power`. */
void counter_keep_gaps(segment_array *counter, const segment_array *power, int64_t period_ns,
                       const windows *recorded);

/* Scales `booked` toward the counter, unless it came from the counter, and sets the segments'
 * `error_watts`. `*unchecked_share` is the relative error of time that was not compared. It is
 * renewed if the audit compared any time. */
void audit_apply(segment_array *booked, const struct audit *audit, bool counter_leads,
                 double *unchecked_share);
