#include "ctl/energy/tenancy.h"

/* The least that running work adds to the idle draw, as a share of the most. */
#define LEAST_WORK_SHARE 0.05

/* How far the driver's loads misjudge a tenant's part, at most, when two have equal parts. */
#define TIMING_ERROR 0.05

/* How far the energy of the same work changes beside a neighbour, as clocks and temperature do. */
#define SHARING_ERROR 0.1

struct tenant_share tenant_share(const struct card_draw *card, double own, double all, double watts)
{
    if (!(all > 0))
        return (struct tenant_share){0};
    double part = fmin(own / all, 1), others = all * (1 - part);
    double above = watts - card->idle_watts;
    if (part == 0 || part == 1 || !(above > 0))
        return (struct tenant_share){.part = part};

    /* Time does not tell how demanding each one's work is. It may lie anywhere between the least
     * and the most, as long as all add up to what was drawn. */
    double most = fmax(card->most_watts - card->idle_watts, above / all);
    double least = fmin(LEAST_WORK_SHARE * most, above / all);
    double high = fmin(own * most, above - others * least) / above;
    double low = fmax(own * least, above - others * most) / above;
    double unlike = fmax(high - part, part - low);
    double timing = TIMING_ERROR * 2 * sqrt(part * (1 - part));
    return (struct tenant_share){part, .error = hypot(unlike, hypot(timing, SHARING_ERROR * part))};
}

struct allocation tenant_allocate(const struct card_draw *card, struct tenant_share share,
                                  double joules, double length_s)
{
    double idle = fmin(card->idle_watts * length_s, joules), above = joules - idle;
    return (struct allocation){.own = share.part * above,
                               .idle = idle,
                               .error = share.error * above +
                                        share.part * card->idle_error_watts * length_s,
                               .variance = share.variance_s * above * above / length_s};
}
