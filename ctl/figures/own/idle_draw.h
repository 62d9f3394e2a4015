/* What a GPU draws without work, and at most. */
#pragma once

#include "ctl/energy/tenancy.h"
#include "ctl/figures/own/tracks.h"

enum rest {
    REST_NONE,
    REST_EMPTY,    /* no process had the GPU open */
    REST_OCCUPIED, /* some process had, which keeps its clocks up */
};

/* `rests` has an enum rest for each cell. */
struct card_draw idle_draw_find(const struct track *power, const struct track *limit,
                                const uint8_t *rests);
