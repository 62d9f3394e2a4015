/* What a GPU draws without work, and at most. */
#pragma once

#include "ctl/energy/tenancy.h"
#include "ctl/figures/own/channel_means.h"

enum rest {
    REST_NONE,
    REST_EMPTY,    /* no process had the GPU open */
    REST_OCCUPIED, /* some process had, which keeps its clocks up */
};

/* `rests` has an enum rest for each bin. */
struct card_draw idle_draw_find(const struct binned_channel *power,
                                const struct binned_channel *limit, const uint8_t *rests);
