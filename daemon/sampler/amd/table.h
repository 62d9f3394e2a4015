/* amdgpu's gpu_metrics file: a binary table whose layout depends on the chip and the kernel. */
#pragma once

#include <stdint.h>

#include "proto/base/buffer.h"

#define AMD_TABLE_SIZE_MAX 8192
#define AMD_JOULES_PER_TICK (1.0 / 65536)

enum amd_throttle {
    AMD_THROTTLE_POWER,
    AMD_THROTTLE_THERMAL,
    AMD_THROTTLE_CURRENT,
    AMD_THROTTLE_HARDWARE,
    AMD_THROTTLE_COUNT,
};

struct amd_field {
    bool present;
    uint64_t value;
};

struct amd_table {
    unsigned format, content; /* its version, as in 1.3 */
    struct amd_field energy;  /* ticks */

    /* With `residency`, counters that grow while a limit acts. Otherwise non-zero while it does. */
    bool residency;
    struct amd_field throttles[AMD_THROTTLE_COUNT];

    /* The hotspot's flag is kept out of `throttles`, as it needs the temperature, in °C. */
    bool hotspot_flag;
    struct amd_field hotspot;

    struct amd_field replays;                           /* of PCIe */
    struct amd_field link_read, link_written, links_up; /* of all xGMI links; data is in KiB */
};

/* Gives 0; -EBADMSG if the file is cut short; -ENOTSUP, with the version set, for an unknown
 * one. */
int amd_table_parse(struct amd_table *table, struct bytes file);
