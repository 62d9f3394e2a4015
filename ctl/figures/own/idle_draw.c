#include "ctl/figures/own/idle_draw.h"

#include "ctl/energy/tolerances.h"

/* A warm chip leaks more than a resting one: this share of the idle draw. */
#define WARMTH_ERROR 0.05

/* An H100 draws 70 W when empty, and 115 W once a process has it open. */
#define EMPTY_ERROR 0.7

/* The least and the most of their power limit that data-centre and desktop cards draw at rest. */
#define LEAST_SHARE 0.03
#define MOST_SHARE 0.4

/* Work that has the GPU for milliseconds at a time draws up to this many times the power limit. */
#define BURST_LIMITS 1.4

static int watts_compare(const void *left, const void *right)
{
    return ORDER(*(const float *)left, *(const float *)right);
}

struct card_draw idle_draw_find(const struct binned_channel *power,
                                const struct binned_channel *limit, const uint8_t *rests)
{
    double lowest = INFINITY, highest = 0, limit_watts = NAN;
    enum rest best = REST_EMPTY;
    CLEANUP(array_cleanup) ARRAY_OF(float) resting = {0};
    for (size_t i = power->first; i < power->first + power->count; i++) {
        double watts = binned_mean(power, i, 0);
        if (!(watts > 0))
            continue;
        lowest = fmin(lowest, watts);
        highest = fmax(highest, watts);
        limit_watts = fmax(limit_watts, binned_mean(limit, i, 0));
        if (rests[i] > best)
            resting.count = 0;
        best = MAX(best, rests[i]);
        if (rests[i] == best)
            ARRAY_PUSH(&resting, (float)watts);
    }

    double ceiling = isnan(limit_watts) ? LIMIT_UNKNOWN_WATTS : limit_watts;
    struct card_draw card = {.most_watts = fmax(BURST_LIMITS * ceiling, highest)};
    if (resting.count > 0) {
        ARRAY_SORT(&resting, watts_compare);
        const float *watts = resting.items;
        card.idle_watts = watts[resting.count / 2];
        card.idle_error_watts = (watts[resting.count * 9 / 10] - watts[resting.count / 10]) / 2 +
                                card.idle_watts * (best == REST_EMPTY ? EMPTY_ERROR : WARMTH_ERROR);
        return card;
    }

    double scale = isnan(limit_watts) ? highest : limit_watts;
    card.idle_watts = fmin(IDLE_USUAL_SHARE * scale, lowest);
    card.idle_error_watts = fmax(fmin(MOST_SHARE * ceiling, lowest) - card.idle_watts,
                                 card.idle_watts - LEAST_SHARE * scale);
    return card;
}
