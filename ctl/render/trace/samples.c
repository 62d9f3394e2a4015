#include <inttypes.h>

#include "ctl/reel/stream.h"
#include "ctl/render/quantity.h"
#include "ctl/render/trace/layout.h"

static bool run_recorded_throughout(const struct run *run, int64_t start, int64_t end)
{
    return start >= run->start && windows_overlap(&run->recording, start, end) == end - start;
}

static int channel_lane(struct layout *layout, const struct channel *channel,
                        struct layout_lane **lane)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    struct subject subject = {.kind = LANE_METRIC,
                              .gpu = &layout->run->gpus.items[channel->gpu],
                              .number = (uint32_t)channel->number,
                              .name = texts_get(&layout->run->metrics, channel->metric),
                              .unit = channel->unit};
    if (channel->pid != 0) {
        buffer_printf(&name, "%s of %" PRId64, subject.name, channel->pid);
        subject.name = buffer_text(&name);
    }
    return name.failed ? -ENOMEM : layout_lane(layout, &subject, lane);
}

static int layout_readings(void *context, const struct readings *readings)
{
    struct layout *layout = context;
    struct layout_lane *lane = NULL;
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        struct point point = {readings->times[i], readings->values[i], false};
        if (!windows_hold(&layout->run->recording, point.time) || !isfinite(point.value))
            continue;

        int r = lane ? 0 : channel_lane(layout, readings->series->channel, &lane);
        if (r < 0)
            return r;
        point.joined = i > 0 && readings->times[i - 1] == lane->time &&
                       run_recorded_throughout(layout->run, lane->time, point.time);
        if ((r = layout_point(layout, lane, point)) < 0)
            return r;
    }
    return 0;
}

/* A counter cannot show such a number, so each process's first one under a name is an instant. */
static int layout_not_finite(struct layout *layout, struct subject subject,
                             const struct number *number)
{
    struct layout_lane *lane;
    subject.kind = LANE_MARKS;
    subject.unit = NULL;
    int r = layout_lane(layout, &subject, &lane);
    if (r < 0 || lane->total++ > 0)
        return r;
    return layout_slice(
        layout, &subject,
        (struct slice){number->time, number->time, .name = not_finite_word(number->value)});
}

static int layout_number(void *context, const struct number *number)
{
    struct layout *layout = context;
    struct layout_lane *lane;
    struct subject subject = {.kind = number->is_count ? LANE_COUNT : LANE_VALUE,
                              .process = number->process,
                              .number = (uint32_t)number->name,
                              .name = texts_get(&layout->run->names, number->name),
                              .unit = number->is_count ? "total" : NULL};
    if (!isfinite(number->value))
        return layout_not_finite(layout, subject, number);
    int r = layout_lane(layout, &subject, &lane);
    if (r < 0)
        return r;

    /* A process's threads take turns in the reel, and a running total cannot go back in time. */
    struct point point = {number->time, number->value, false};
    if (number->is_count) {
        point.time = MAX(point.time, lane->time);
        point.value = lane->total += number->value;
    }
    point.joined = run_recorded_throughout(layout->run, MIN(lane->time, point.time), point.time);
    return isfinite(point.value) ? layout_point(layout, lane, point) : 0;
}

static int layout_hole(void *context, const struct gap *gap)
{
    struct layout *layout = context;
    return ARRAY_PUSH(&layout->gaps, *gap);
}

int layout_samples(struct layout *layout)
{
    static const struct stream_visitor visitor = {
        .readings = layout_readings, .number = layout_number, .hole = layout_hole, .gathers = true};
    return run_stream(layout->run, &visitor, layout);
}
