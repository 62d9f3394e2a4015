/* The recent past of each GPU, for plots. A zeroed one is empty. */
#pragma once

#include "ctl/commands/top/dashboard.h"
#include "proto/base/clock.h"

#define HISTORY_SLOTS 256
#define HISTORY_SLOT_NS (NS_PER_S / 2)

enum plot {
    PLOT_BUSY,
    PLOT_POWER,
    PLOTS,
};

struct history {
    ARRAY_OF(struct gpu_history *) gpus;
};

/* Adds the readings of the dashboard's latest reply. */
void history_take(struct history *history, const struct dashboard *dashboard);
void history_deinit(struct history *history);

/* Gives the highest value in each of the last `count` slots, oldest first, or NAN. They lie between
 * 0 and 1: power is a share of its limit, or else of its peak. */
void history_read(const struct history *history, const struct gpu_record *gpu, enum plot plot,
                  double *shares, int count);
