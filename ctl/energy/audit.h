/* Checks a GPU's energy counter, its power sensor and its power limit against each other. Where
 * they differ and nothing tells which is right, one gives the figure, and its error reaches the
 * other. */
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

/* Power readings against the power limit. The energy counter decides between the two. */
struct limit_check {
    double watts;       /* the limit, or LIMIT_UNKNOWN_WATTS */
    double false_above; /* a higher reading is a glitch; INFINITY if there is none */
    bool exceeded;      /* the counter confirms the readings above the limit */
    bool reads_zero;    /* some reading is of 0 W */
};

/* `limit_watts` is 0 if it is not known. */
struct limit_check limit_check(const segment_array *power, const segment_array *counter,
                               double limit_watts);

/* Points `*power` to a copy in `kept` without the segments of glitches and of readings of 0 W, if
 * it has any. Sets `*note` then. */
void limit_drop_false(const struct limit_check *check, const segment_array **power,
                      segment_array *kept, const char **note);

/* Gives an error of 100% to the segments that pass the limit by more, or for longer, than a card
 * does. Says whether there were any. */
bool limit_widen_errors(const struct limit_check *check, segment_array *segments);
