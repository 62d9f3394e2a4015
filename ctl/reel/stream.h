/* A run's samples, values and counts, in catalogue units and in file order. */
#pragma once

#include "ctl/reel/budget.h"
#include "ctl/reel/run.h"
#include "proto/samples.h"

#define READINGS_MAX 256

/* A record holds a long stretch of one series, and then of the next. So one channel's readings may
 * come up to this much later than another's of the same time. */
#define STREAM_SKEW_NS (30 * NS_PER_S)

/* Consecutive readings of one channel, with nothing missing between them. They reach a little
 * outside recording time.
 *
 * A reading's time is the middle of what it measured, and a level changes linearly from one reading
 * to the next. `energy` is such a level: joules since its first reading, through wraps and resets.
 * Any other accumulator gives `rates`: each value is the mean since the reading before. */
struct readings {
    const struct reel_series *series;
    const int64_t *times;
    const double *values;
    size_t count;   /* at most READINGS_MAX */
    bool continued; /* the first was the last of the channel's previous readings */
    bool rates;     /* unless `continued`, the first value is then meaningless */
};

/* The index of the first reading that is new and has a value. */
static inline size_t readings_first(const struct readings *readings)
{
    return readings->continued || readings->rates;
}

/* The value at `back_ns` before reading `i`, and after the reading before that one. */
static inline double readings_level(const struct readings *readings, size_t i, double back_ns)
{
    double slope = (readings->values[i] - readings->values[i - 1]) /
                   (double)(readings->times[i] - readings->times[i - 1]);
    return readings->values[i] - (readings->rates ? 0 : slope * back_ns);
}

/* What an accumulator did between two samples that no readings join. */
struct increment {
    const struct reel_series *series;
    int64_t start, end;
    double increase; /* NAN if it was reset, or may have wrapped unseen */
};

struct number {
    int64_t time;
    int name; /* in the run's `names` */
    const struct process *process;
    double value;
    bool is_count;
};

/* Each pointer may be NULL. */
struct stream_visitor {
    void (*readings)(void *context, const struct readings *readings);
    void (*increment)(void *context, const struct increment *increment);
    void (*number)(void *context, const struct number *number);
    void (*hole)(void *context, const struct gap *gap); /* a gap that the reel does not declare */

    /* Readings other than power, its limit and energy wait until there are READINGS_MAX of them. */
    bool gathers;

    bool uncorrected; /* matrix.flops comes as the reel has it; see precision.h */

    /* The readings of the run's `device_channels`, which `readings` never gets. */
    void (*device_readings)(void *context, const struct readings *readings);

    const int *error; /* once the visitor makes this negative, the stream ends and gives it */
};

/* Reads a loaded run's reel again. Numbers and holes outside recording time are left out. What
 * cannot be read adds to the run's warnings. Gives 0 or a negative errno. */
int run_stream(struct run *run, const struct stream_visitor *visitor, void *context);

/* The state of run_stream, which can also be read in parts, for a reel that is still growing. Set
 * the first four members. */
struct stream {
    struct run *run;
    const struct stream_visitor *visitor;
    void *context;
    struct budget budget;

    bool loaded; /* the run has been through run_load, and so knows its `describing` frames */
    struct samples_reader reader;
    ARRAY_OF(struct series_decoder) decoders; /* by channel */

    /* By device channel. Processes come and go, so each exists only while its series lasts. */
    ARRAY_OF(struct series_decoder *) device_decoders;
    size_t device_decoders_held;
    int64_t bad_records, stray_samples;
};

/* Reads the frames that begin between two offsets. Gives -EFBIG once the budget is used up. */
int stream_read(struct stream *stream, int64_t from, int64_t to);
void stream_deinit(struct stream *stream);
