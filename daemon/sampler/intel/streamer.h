/* One tile's metric streamer, and the windows that it has delivered. */
#pragma once

#include "daemon/sampler/counters/counters.h"
#include "daemon/sampler/intel/groups.h"
#include "daemon/sampler/intel/metric_clock.h"

struct metric_window {
    int64_t start, end;
};

/* The caller sets the first three, and zeroes the rest. */
struct streamer {
    const struct ze_functions *ze;
    void *context, *device;

    void *group, *handle;
    bool active;
    int64_t period_ns;
    struct metric_clock clock;
    size_t report_size;      /* in values */
    size_t time_place;       /* in a report */
    ARRAY_OF(size_t) places; /* of the plan's inputs */
    struct buffer raw;
    ARRAY_OF(zet_typed_value_t) calculated;
    bool primed;
    uint64_t previous_ns;

    /* Waiting to be taken, with a value for each input in each. */
    ARRAY_OF(struct metric_window) windows;
    ARRAY_OF(double) values;
};

/* Gives -EPERM, with `why`, if the kernel's settings keep this process from streaming. */
int streamer_check_access(struct buffer *why);

/* These are as `start`, `read` and `stop` in struct counter_operations. Every tile streams the
 * group of the same name. */
int streamer_open(struct streamer *streamer, const char *group_name, const struct plan *plan,
                  struct buffer *why);
int streamer_read(struct streamer *streamer, struct rows *rows, struct buffer *why);
void streamer_close(struct streamer *streamer);

/* Gives each input's value in `window`, from the windows that overlap it; false if those do not
 * cover it. `first` begins at 0, and moves past those that no later window needs. */
bool streamer_resample(const struct streamer *streamer, const struct plan *plan,
                       struct metric_window window, size_t *first, double *values);

/* Forgets the first `count` windows. */
void streamer_drop(struct streamer *streamer, size_t count);
