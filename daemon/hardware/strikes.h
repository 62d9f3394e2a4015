/* Which of a vendor's sources have brought its sampler down, and which are set aside for it. */
#pragma once

#include "daemon/alarm.h"
#include "proto/sampling.h"

struct strike {
    char gpu[BOARD_KEY_MAX], source[BOARD_KEY_MAX];
    char reason[2 * BOARD_KEY_MAX + 128];
    unsigned count;
    int64_t last;
    int64_t aside_until; /* 0 while it may be called */
};

struct strikes {
    ARRAY_OF(struct strike) all;
    ARRAY_OF(struct set_aside) listed;
};

/* Counts a failure against the call that `slot` notes; `failure` is "crashed" or "hung". */
void strikes_add(struct strikes *strikes, const struct board_slot *slot, const char *failure,
                 int64_t now);

/* Whether a strike that still counts is against the GPU with this id or key. */
bool strikes_name(const struct strikes *strikes, const char *gpu, int64_t now);

/* Gives sources whose time is up another try, and says whether there were any. */
bool strikes_expire(struct strikes *strikes, int64_t now);

/* Valid until the next call on `strikes`. */
set_aside_list strikes_list(struct strikes *strikes);
void strikes_deinit(struct strikes *strikes);
