#include "proto/catalogue.h"

#include <errno.h>
#include <string.h>

#include "proto/base/text.h"

const struct metric_info catalogue[METRIC_COUNT] = {
    [METRIC_POWER] = {"power", "W", 2, false, "Power drawn by the whole device"},
    [METRIC_ENERGY] = {"energy", "J", 3, false, "The device's own energy counter"},
    [METRIC_POWER_LIMIT] = {"power.limit", "W", 3, false, "The power limit in force"},
    [METRIC_BUSY] = {"busy", "1", 4, false, "Share of time in which the GPU ran work"},
    [METRIC_MEMORY_BUSY] = {"memory.busy", "1", 4, false,
                            "Share of time in which memory was accessed"},
    [METRIC_MEMORY_USED] = {"memory.used", "B", 0, false, "Device memory allocated"},
    [METRIC_MEMORY_TOTAL] = {"memory.total", "B", 0, false, "Device memory installed"},
    [METRIC_TEMPERATURE] = {"temperature", "°C", 2, false, "Temperature of the GPU"},
    [METRIC_MEMORY_TEMPERATURE] = {"memory.temperature", "°C", 2, false,
                                   "Temperature of device memory"},
    [METRIC_CLOCK] = {"clock", "Hz", -6, false, "Clock of the compute units"},
    [METRIC_MEMORY_CLOCK] = {"memory.clock", "Hz", -6, false, "Clock of device memory"},
    [METRIC_THROTTLE_POWER] = {"throttle.power", "1", 0, false, "Slowed by the power limit"},
    [METRIC_THROTTLE_THERMAL] = {"throttle.thermal", "1", 0, false, "Slowed by temperature"},
    [METRIC_THROTTLE_CURRENT] = {"throttle.current", "1", 0, false,
                                 "Slowed by a current limit or the power supply"},
    [METRIC_THROTTLE_HARDWARE] = {"throttle.hardware", "1", 0, false,
                                  "Slowed by the hardware's own protection"},
    [METRIC_THROTTLE_SETTING] = {"throttle.setting", "1", 0, false, "Slowed by a clock setting"},
    [METRIC_PCIE_RX] = {"pcie.rx", "B/s", 0, false, "PCIe traffic into the GPU"},
    [METRIC_PCIE_TX] = {"pcie.tx", "B/s", 0, false, "PCIe traffic out of the GPU"},
    [METRIC_PROCESS_MEMORY] = {"process.memory", "B", 0, true, "Device memory held by a process"},
    [METRIC_PROCESS_BUSY] = {"process.busy", "1", 4, true,
                             "Share of time in which the GPU ran a process's work"},
};

int catalogue_find(const char *name)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (text_equal(catalogue[metric].name, name))
            return metric;
    return -ENOENT;
}

const char *throttle_reason(const char *metric)
{
    return text_after(metric, "throttle.");
}

bool catalogue_item_selects(const char *item, const char *metric)
{
    if (strcasecmp(item, "all") == 0 || strcasecmp(item, metric) == 0)
        return true;

    size_t length = strlen(item);
    for (int other = 0; other < METRIC_COUNT; other++)
        if (strcasecmp(item, catalogue[other].name) == 0)
            return false;
    return strncasecmp(item, metric, length) == 0 && metric[length] == '.';
}

bool catalogue_list_selects(const char *list, const char *metric)
{
    if (!list)
        return true;

    char item[256];
    while (text_list_next(&list, item, sizeof(item)))
        if (catalogue_item_selects(item, metric))
            return true;
    return false;
}
