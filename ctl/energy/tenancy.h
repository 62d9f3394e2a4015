/* The rule by which tenants divide one GPU's energy. The idle draw is nobody's, and the rest goes
 * by each one's time on the GPU. It keeps no state, so it serves a live total as well as a report.
 */
#pragma once

#include <math.h>

/* A GPU that is busier than this works for someone. */
#define WORKING_BUSY 0.1

/* Until a GPU has been seen at rest, its idle draw is taken as this share of its power limit. */
#define IDLE_USUAL_SHARE 0.17

/* What a GPU draws. */
struct card_draw {
    double idle_watts, idle_error_watts;
    double most_watts; /* while it runs the most demanding work */
};

/* A tenant's part of the energy above idle, from 0 to 1, and a bound on the error of that. */
struct tenant_share {
    double part, error;
    double variance_s; /* of its mean over some seconds, times those; see tenant_spot_variance */
};

/* `own` and `all` are the shares of some time in which the GPU ran the tenant's work, and anyone's.
 * It drew `watts` on average. The parts of all tenants add up to 1, unless `all` is 0. */
struct tenant_share tenant_share(const struct card_draw *card, double own, double all,
                                 double watts);

/* For a driver that looks who has the GPU once in `spot_s`, and gave the tenant `part` of its looks
 * in `length_s`. A tenant that it never found may still have had some. */
static inline double tenant_spot_variance(double part, double spot_s, double length_s)
{
    double likely = (part * length_s + spot_s / 2) / (length_s + spot_s);
    return likely * (1 - likely) * spot_s;
}

/* In joules. All four add up over time. */
struct allocation {
    double own, idle;
    double error, variance;
};

static inline double allocation_error(double error, double variance)
{
    return hypot(error, 2 * sqrt(variance));
}

/* Divides the `joules` that the GPU drew in `length_s`. */
struct allocation tenant_allocate(const struct card_draw *card, struct tenant_share share,
                                  double joules, double length_s);
