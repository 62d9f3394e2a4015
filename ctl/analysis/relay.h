/* Hands readings and leaps to a visitor, which for a large reel works on a second thread while the
 * first decodes more.
 *
 * The visitor gets copies of the series, which last as long as the relay. Of the run it may read
 * only what streaming does not change: its times, windows and gaps, and what each channel is. */
#pragma once

#include "ctl/analysis/belt.h"
#include "ctl/analysis/stream.h"

/* A zeroed one may be given to relay_deinit. */
struct relay {
    const struct stream_visitor *visitor;
    void *context;
    struct relay_sent *sent; /* by channel */
    struct series *copies;   /* by channel; the thread's, as is `result` */
    int result;
    bool threaded;
    struct belt belt;
};

/* For the channels that the run has now. Gives 0 or -ENOMEM. */
int relay_init(struct relay *relay, const struct run *run, const struct stream_visitor *visitor,
               void *context);

/* These give 0 or a negative errno. */
int relay_readings(struct relay *relay, const struct readings *readings);
int relay_leap(struct relay *relay, const struct leap *leap);

/* Waits until the visitor has had all, and gives its failure or 0. */
int relay_finish(struct relay *relay);
void relay_deinit(struct relay *relay);
