/* The metrics that gpureel knows by name, the same for every vendor. */
#pragma once

#include <stdbool.h>

enum metric {
    METRIC_POWER,
    METRIC_ENERGY,
    METRIC_POWER_LIMIT,
    METRIC_BUSY,
    METRIC_MEMORY_BUSY,
    METRIC_MEMORY_USED,
    METRIC_MEMORY_TOTAL,
    METRIC_TEMPERATURE,
    METRIC_MEMORY_TEMPERATURE,
    METRIC_CLOCK,
    METRIC_MEMORY_CLOCK,
    METRIC_THROTTLE_POWER,
    METRIC_THROTTLE_THERMAL,
    METRIC_THROTTLE_CURRENT,
    METRIC_THROTTLE_HARDWARE,
    METRIC_THROTTLE_SETTING,
    METRIC_PCIE_RX,
    METRIC_PCIE_TX,
    METRIC_PROCESS_MEMORY,
    METRIC_PROCESS_BUSY,
    METRIC_COUNT,
};

struct metric_info {
    const char *name;
    const char *unit; /* "1" for a fraction or a flag */
    int decimals;     /* the precision to store, unless a source knows better */
    bool by_process;
    const char *summary;
};

extern const struct metric_info catalogue[METRIC_COUNT];

/* The metric of that name, or -ENOENT. */
int catalogue_find(const char *name);

/* "power" for "throttle.power", and so on; NULL for any other metric. */
const char *throttle_reason(const char *metric);

/* Whether one item of a --metrics list selects `metric`: its name, "all", or a family such as
 * "throttle" that is not a metric itself. Letter case does not matter. */
bool catalogue_item_selects(const char *item, const char *metric);

/* The same for a whole list, where NULL selects all. */
bool catalogue_list_selects(const char *list, const char *metric);
