/* The rule by which tenants divide one GPU's energy. The idle draw is nobody's, and the rest goes
 * by each one's time on the GPU. It keeps no state, so it serves a live total as well as a report.
 */
#pragma once

/* What a GPU draws. */
struct card_draw {
    double idle_watts, idle_error_watts;
    double most_watts; /* while it runs the most demanding work */
};

/* A tenant's part of the energy above idle, from 0 to 1, and a bound on the error of that. */
struct tenant_share {
    double part, error;
};

/* `own` and `all` are the shares of some time in which the GPU ran the tenant's work, and anyone's.
 * It drew `watts` on average. The parts of all tenants add up to 1, unless `all` is 0. */
struct tenant_share tenant_share(const struct card_draw *card, double own, double all,
                                 double watts);

struct allocation {
    double own, error, idle; /* in joules */
};

/* Divides the `joules` that the GPU drew in `length_s`. */
struct allocation tenant_allocate(const struct card_draw *card, struct tenant_share share,
                                  double joules, double length_s);
