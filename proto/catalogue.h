/* The metrics that gpureel knows by name, the same for every vendor. */
#pragma once

#include <stdbool.h>

/* A GPU's memory counts as full from this share on. */
#define MEMORY_FULL_SHARE 0.95

/* What a metric's value means. A source may serve a rate as a raw counter, which readers turn into
 * its increase per second. A running total is always a raw counter, and readers add up its rises.
 */
enum metric_kind {
    KIND_LEVEL,
    KIND_RATE,
    KIND_TOTAL,
};

/* What a metric describes. A metric of processes has a series for each process. A GPU has a series
 * for every metric but the host's, with a reason if it has no value; any other device has series
 * only for the metrics that its sources offer. */
enum metric_scope {
    SCOPE_DEVICE,
    SCOPE_LINK,
    SCOPE_PROCESS,
    SCOPE_HOST,
    SCOPE_HOST_PROCESS,
};

struct metric_info {
    const char *name;
    const char *unit; /* "1" for a fraction, also one that is only 0 or 1; "" for a count */
    int decimals;     /* the precision to store, unless a source knows better */

    /* The range of plausible values. It leaves out vendors' marks for "no value", such as 65535. */
    double least, most;
    enum metric_kind kind;
    enum metric_scope scope;
    const char *summary;
};

/* Each row is a metric's constant, and then the members of its metric_info. */
/* clang-format off */
#define METRICS(ROW)                                                                               \
    ROW(POWER, "power", "W", 2, 0, 2e4, KIND_LEVEL, SCOPE_DEVICE,                                  \
        "Power drawn by the whole device")                                                         \
    ROW(ENERGY, "energy", "J", 3, 0, 9e15, KIND_TOTAL, SCOPE_DEVICE,                               \
        "The device's own energy counter")                                                         \
    ROW(POWER_LIMIT, "power.limit", "W", 3, 1e-3, 2e4, KIND_LEVEL, SCOPE_DEVICE,                   \
        "The power limit in force")                                                                \
    ROW(BUSY, "busy", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,                                      \
        "Share of time in which the GPU ran work")                                                 \
    ROW(MEMORY_BUSY, "memory.busy", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,                        \
        "Share of time in which memory was accessed")                                              \
    ROW(MEMORY_USED, "memory.used", "B", 0, 0, 1e15, KIND_LEVEL, SCOPE_DEVICE,                     \
        "Device memory allocated")                                                                 \
    ROW(MEMORY_TOTAL, "memory.total", "B", 0, 1, 1e15, KIND_LEVEL, SCOPE_DEVICE,                   \
        "Device memory installed")                                                                 \
    ROW(TEMPERATURE, "temperature", "°C", 2, 1e-3, 200, KIND_LEVEL, SCOPE_DEVICE,                  \
        "Temperature of the GPU")                                                                  \
    ROW(MEMORY_TEMPERATURE, "memory.temperature", "°C", 2, 1e-3, 200, KIND_LEVEL, SCOPE_DEVICE,    \
        "Temperature of device memory")                                                            \
    ROW(CLOCK, "clock", "Hz", -6, 0, 5e10, KIND_LEVEL, SCOPE_DEVICE,                               \
        "Clock of the compute units")                                                              \
    ROW(MEMORY_CLOCK, "memory.clock", "Hz", -6, 0, 5e10, KIND_LEVEL, SCOPE_DEVICE,                 \
        "Clock of device memory")                                                                  \
    ROW(THROTTLE_POWER, "throttle.power", "1", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,                  \
        "Slowed by the power limit")                                                               \
    ROW(THROTTLE_THERMAL, "throttle.thermal", "1", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,              \
        "Slowed by temperature")                                                                   \
    ROW(THROTTLE_CURRENT, "throttle.current", "1", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,              \
        "Slowed by a current limit or the power supply")                                           \
    ROW(THROTTLE_HARDWARE, "throttle.hardware", "1", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,            \
        "Slowed by the hardware's own protection")                                                 \
    ROW(THROTTLE_SETTING, "throttle.setting", "1", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,              \
        "Slowed by a clock setting")                                                               \
    ROW(PCIE_RX, "pcie.rx", "B/s", 0, 0, 9e18, KIND_RATE, SCOPE_LINK,                              \
        "PCIe traffic into the GPU")                                                               \
    ROW(PCIE_TX, "pcie.tx", "B/s", 0, 0, 9e18, KIND_RATE, SCOPE_LINK,                              \
        "PCIe traffic out of the GPU")                                                             \
    ROW(PROCESS_MEMORY, "process.memory", "B", 0, 0, 1e15, KIND_LEVEL, SCOPE_PROCESS,              \
        "Device memory held by a process")                                                         \
    ROW(PROCESS_BUSY, "process.busy", "1", 4, 0, 1, KIND_LEVEL, SCOPE_PROCESS,                     \
        "Share of time in which the GPU ran a process's work")                                     \
    ROW(PCIE_REPLAYS, "pcie.replays", "", 0, 0, 1e15, KIND_TOTAL, SCOPE_LINK,                      \
        "PCIe packets that were sent again after an error")                                        \
    ROW(PCIE_WIDTH, "pcie.width", "", 0, 1, 32, KIND_LEVEL, SCOPE_LINK,                            \
        "Lanes that the PCIe link uses")                                                           \
    ROW(PCIE_WIDTH_MAX, "pcie.width.max", "", 0, 1, 32, KIND_LEVEL, SCOPE_LINK,                    \
        "Lanes that the card and its slot both have")                                              \
    ROW(PCIE_GENERATION, "pcie.generation", "", 0, 1, 15, KIND_LEVEL, SCOPE_LINK,                  \
        "The PCIe generation in use, which falls while the GPU is idle")                           \
    ROW(PCIE_GENERATION_MAX, "pcie.generation.max", "", 0, 1, 15, KIND_LEVEL, SCOPE_LINK,          \
        "The latest PCIe generation that the card and its slot both have")                         \
    ROW(LINK_RX, "link.rx", "B/s", 0, 0, 9e18, KIND_RATE, SCOPE_LINK,                              \
        "Traffic from other GPUs, over NVLink, xGMI or Xe Link")                                   \
    ROW(LINK_TX, "link.tx", "B/s", 0, 0, 9e18, KIND_RATE, SCOPE_LINK,                              \
        "Traffic to other GPUs, over NVLink, xGMI or Xe Link")                                     \
    ROW(LINK_ACTIVE, "link.active", "", 0, 0, 254, KIND_LEVEL, SCOPE_LINK,                         \
        "Links to other GPUs that are up")                                                         \
    ROW(LINK_ERRORS, "link.errors", "", 0, 0, 1e15, KIND_TOTAL, SCOPE_LINK,                        \
        "Errors on the links to other GPUs")                                                       \
    ROW(ERRORS_CORRECTED, "errors.corrected", "", 0, 0, 1e15, KIND_TOTAL, SCOPE_DEVICE,            \
        "Errors in memory and caches that the GPU corrected")                                      \
    ROW(ERRORS_UNCORRECTED, "errors.uncorrected", "", 0, 0, 1e15, KIND_TOTAL, SCOPE_DEVICE,        \
        "Errors in memory and caches that the GPU could not correct")                              \
    ROW(REMAP_ROWS, "remap.rows", "", 0, 0, 1e9, KIND_LEVEL, SCOPE_DEVICE,                         \
        "Faulty rows or pages of memory that were ever taken out of use")                          \
    ROW(REMAP_PENDING, "remap.pending", "", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,                     \
        "Faulty memory waits to be taken out of use")                                              \
    ROW(REMAP_FAILED, "remap.failed", "", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,                       \
        "Faulty memory could not be taken out of use")                                             \
    ROW(RESET_NEEDED, "reset.needed", "", 0, 0, 1, KIND_LEVEL, SCOPE_DEVICE,                       \
        "The driver asks for a reset of the GPU, or a reboot")                                     \
    ROW(HOST_CPU, "host.cpu", "1", 4, 0, 1e14, KIND_RATE, SCOPE_HOST,                              \
        "Share of the host's CPUs that were busy")                                                 \
    ROW(HOST_MEMORY, "host.memory", "B", 0,  0, 1e16, KIND_LEVEL, SCOPE_HOST,                      \
        "Host memory in use, without what the kernel can take back")                               \
    ROW(CPU_POWER, "cpu.power", "W", 0, 0, 9e15, KIND_RATE, SCOPE_HOST,                            \
        "Power drawn by the host's CPU sockets")                                                   \
    ROW(CPU_ENERGY, "cpu.energy", "J", 0, 0, 9e15, KIND_TOTAL, SCOPE_HOST,                         \
        "Energy used by the host's CPU sockets")                                                   \
    ROW(PROCESS_CPU, "process.cpu", "1", 3, 0, 1e14, KIND_RATE, SCOPE_HOST_PROCESS,                \
        "CPUs that a process kept busy, with all its threads")                                     \
    ROW(PROCESS_RSS, "process.rss", "B", 0, 0, 1e16, KIND_LEVEL, SCOPE_HOST_PROCESS,               \
        "Host memory that a process has resident")                                                 \
    ROW(PROCESS_READ, "process.read", "B/s", 0, 0, 9e18, KIND_RATE, SCOPE_HOST_PROCESS,            \
        "Bytes that a process read from files and pipes")                                          \
    ROW(PROCESS_WRITE, "process.write", "B/s", 0, 0, 9e18, KIND_RATE, SCOPE_HOST_PROCESS,          \
        "Bytes that a process wrote to files and pipes")
/* clang-format on */

#define METRIC_CONSTANT(constant, ...) METRIC_##constant,
enum metric {
    METRICS(METRIC_CONSTANT) METRIC_COUNT,
};

extern const struct metric_info catalogue[METRIC_COUNT];

/* The family of cpu.power and cpu.energy, and their source where those come from samples of power.
 */
#define CPU_METRICS "cpu"
#define CPU_SOURCE_SAMPLED "Grace's power sensors"

static inline bool metric_is_of_host(enum metric metric)
{
    return catalogue[metric].scope == SCOPE_HOST || catalogue[metric].scope == SCOPE_HOST_PROCESS;
}

static inline bool metric_is_by_process(enum metric metric)
{
    return catalogue[metric].scope == SCOPE_PROCESS ||
           catalogue[metric].scope == SCOPE_HOST_PROCESS;
}

/* The metric of that name, or -ENOENT. */
int catalogue_find(const char *name);

/* Whether readers add up the rises of this metric's raw counter, rather than give its rate. */
bool catalogue_is_total(const char *name);

/* "power" for "throttle.power", and so on; NULL for any other metric. */
const char *throttle_reason(const char *metric);

/* Whether one item of a --metrics list selects `metric`: its name, "all", or a family such as
 * "throttle" that is not a metric itself. Letter case does not matter. */
bool catalogue_item_selects(const char *item, const char *metric);

/* The same for a whole list, where NULL selects all. */
bool catalogue_list_selects(const char *list, const char *metric);
