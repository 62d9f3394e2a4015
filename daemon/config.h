/* The administrator's settings. units/gpureeld.conf describes each. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include "proto/base/buffer.h"

#define CONFIG_DEFAULT_PATH "/etc/gpureel/gpureeld.conf"
#define NO_GROUP ((gid_t)-1)
#define KEEP_FREE_AUTO (-1)

struct config {
    gid_t admin_group;
    gid_t observer_group;
    gid_t counters_group;

    /* For each user. */
    int64_t connections;
    int64_t sessions;
    int64_t mapped_memory;
    int64_t event_rate;
    int64_t disk;
    int64_t runs;

    /* Bytes of the state folder's file system that reels leave free, 0 or KEEP_FREE_AUTO. */
    int64_t keep_free;

    /* Retention; 0 is off. */
    int64_t max_age_ns;
    int64_t max_size;
};

/* Reads `path`, or with NULL the default file if that exists. On failure it leaves `config` as it
 * was, and `why` names the file, the line and the cause.
 *
 * Jobs fail without a daemon. So for one that is `starting`, a value with two readings is only
 * logged, and its setting keeps the default, which deletes nothing. */
int config_load(struct config *config, const char *path, bool starting, struct buffer *why);

/* Prints the settings in force, in the form of the file. */
void config_print(const struct config *config, FILE *out);
