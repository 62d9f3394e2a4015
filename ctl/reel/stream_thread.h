/* Hands readings and increments to a visitor, which for a large reel works on a second thread while
 * the first decodes more.
 *
 * The visitor gets copies of the series, which last as long as the worker thread. Of the run it may
 * read only what streaming does not change: its times, windows and gaps, and what each channel is.
 */
#pragma once

#include "ctl/reel/batch_queue.h"
#include "ctl/reel/stream.h"

/* A zeroed one may be given to stream_thread_deinit. */
struct stream_thread {
    const struct stream_visitor *visitor;
    void *context;
    struct stream_thread_sent *sent; /* by channel */
    struct reel_series *copies;      /* by channel; the thread's, as is `result` */
    int result;
    bool threaded;
    struct batch_queue queue;
};

/* For the channels that the run has now. Gives 0 or -ENOMEM. */
int stream_thread_init(struct stream_thread *worker, const struct run *run,
                       const struct stream_visitor *visitor, void *context);

/* These give 0 or a negative errno. */
int stream_thread_readings(struct stream_thread *worker, const struct readings *readings);
int stream_thread_increment(struct stream_thread *worker, const struct increment *increment);

/* Waits until the visitor has had all, and gives its failure or 0. */
int stream_thread_finish(struct stream_thread *worker);
void stream_thread_deinit(struct stream_thread *worker);
