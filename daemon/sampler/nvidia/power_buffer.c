/* Power from the driver's buffer of samples. Its pace differs between cards, and can change with
 * their load, so every read looks for a change and has the series described anew. */
#include "daemon/sampler/nvidia/device.h"
#include "proto/samples.h"
#include "proto/sensor_profiles.h"

#define SOURCE_NAME "nvmlDeviceGetSamples"

/* On Hopper. An idle card of another kind may take a sample only once a second. */
#define USUAL_PERIOD_NS (20 * NS_PER_MS)
#define IDLE_PERIOD_NS NS_PER_S

/* Samples that are further apart than the sensor's own updates are not known to be means. */
#define AVERAGED_PERIOD_MAX_NS (100 * NS_PER_MS)

/* A longer step between samples means that the buffer stopped, not that its pace changed. */
#define PERIOD_MAX_NS (2 * NS_PER_S)

#define BUFFER_SAMPLES 120
#define BUFFER_ROOM 1024

/* How many similar steps in a row make a pace, and how many are measured. */
#define PACE_STEPS_MIN 3
#define PACE_STEPS_MAX 20

static void buffer_read(struct reading *reading, void *handle);

/* Fills the buffer's `samples`, and turns their stamps into nanoseconds on our clock. */
static enum nv_status buffer_fetch(struct nvidia_device *device, unsigned *type)
{
    struct power_buffer *buffer = &device->power;
    buffer->samples.count = 0;
    if (ARRAY_RESERVE(&buffer->samples, BUFFER_ROOM) < 0)
        return NV_ERROR_MEMORY;

    /* Always all of it: the stamps jitter, so "since the last one seen" is not reliable. */
    unsigned count = BUFFER_ROOM;
    enum nv_status status = DEVICE_CALL(device, samples, NV_TOTAL_POWER_SAMPLES, 0, type, &count,
                                        buffer->samples.items);
    buffer->samples.count = status == NV_SUCCESS ? MIN(count, BUFFER_ROOM) : 0;

    int64_t offset = clock_unix_offset();
    ARRAY_FOREACH(sample, &buffer->samples)
        sample->time_stamp =
            MIN(sample->time_stamp, INT64_MAX / 4 / NS_PER_US) * NS_PER_US - offset;
    return status == NV_ERROR_NOT_FOUND ? NV_SUCCESS : status;
}

static int64_t buffer_time(const struct power_buffer *buffer, size_t index)
{
    return (int64_t)buffer->samples.items[index].time_stamp;
}

static int64_t buffer_step(const struct power_buffer *buffer, size_t index)
{
    return buffer_time(buffer, index) - buffer_time(buffer, index - 1);
}

static bool step_fits(int64_t step, int64_t period)
{
    return step >= period * 2 / 3 && step <= period * 3 / 2;
}

/* A reader would take a wait that is a little longer than this for a gap. */
static bool wait_is_overdue(int64_t wait, int64_t period)
{
    return wait > 2 * period + 500 * NS_PER_MS;
}

static void buffer_set_pace(struct nvidia_device *device, int64_t period, int64_t since)
{
    struct power_buffer *buffer = &device->power;
    bool usual = llabs(period - USUAL_PERIOD_NS) < USUAL_PERIOD_NS / 10;
    period = usual ? USUAL_PERIOD_NS : (period + NS_PER_MS / 2) / NS_PER_MS * NS_PER_MS;
    buffer->paced_since = since;
    buffer->sensor = (struct sensor){.metric = METRIC_POWER,
                                     .window_ns = period <= AVERAGED_PERIOD_MAX_NS ? period : 0};

    struct series_record series = {.metric = catalogue[METRIC_POWER].name,
                                   .source = SOURCE_NAME,
                                   .period_ns = period,
                                   .buffered = true};
    const struct sensor_profile *profile =
        profiles_find(KNOWN_PROFILES, device->name, NULL, &series);
    if (profile)
        buffer->sensor =
            (struct sensor){METRIC_POWER, .characterised = true, .window_ns = profile->window_ns,
                            .lag_ns = profile->lag_ns, .smoothing = profile->smoothing};

    /* A slow buffer is read as often as a fast one, which it may become at any time. */
    buffer->source = (struct source){.name = SOURCE_NAME,
                                     .read = buffer_read,
                                     .cost_ns = 720 * NS_PER_US,
                                     .period_ns = period,
                                     .buffer_ns = BUFFER_SAMPLES * MIN(period, USUAL_PERIOD_NS),
                                     .sensors = &buffer->sensor,
                                     .sensor_count = 1};
}

/* Gives the index of the first sample at a new pace, with its `period`, or else the count. */
static size_t buffer_find_change(const struct power_buffer *buffer, int64_t *period)
{
    size_t count = buffer->samples.count;
    for (size_t i = 1; i < count; i++) {
        int64_t step = buffer_step(buffer, i);
        if (buffer_time(buffer, i) <= buffer->paced_since || step < NS_PER_MS ||
            step > PERIOD_MAX_NS || step_fits(step, buffer->source.period_ns))
            continue;

        size_t end = i + 1;
        while (end < MIN(count, i + PACE_STEPS_MAX) && step_fits(buffer_step(buffer, end), step))
            end++;
        *period = (buffer_time(buffer, end - 1) - buffer_time(buffer, i - 1)) / (int64_t)(end - i);

        /* Late samples are followed by early ones, so their mean is the old pace. */
        if (wait_is_overdue(step, buffer->source.period_ns) ||
            (end - i >= PACE_STEPS_MIN && !step_fits(*period, buffer->source.period_ns)))
            return i;
    }
    return count;
}

/* Half a period is added, since a stamp may come back a little later in the next fetch. */
static void buffer_change_pace(struct nvidia_device *device, size_t first, int64_t period)
{
    buffer_set_pace(device, period, buffer_time(&device->power, first) + period / 2);
}

/* A slow buffer may have no sample near the end of a run. */
static void buffer_add_instant(const struct nvidia_device *device, struct reading *reading)
{
    struct nv_field field = {.field_id = NV_FI_DEV_POWER_INSTANT};
    if (device_read_fields(device, &field, 1) != NV_SUCCESS)
        return;
    reading_at(reading, clock_now());
    device_report_value(reading, METRIC_POWER, field.value_type, field.value, 1e-3);
}

static void buffer_report(const struct power_buffer *buffer, struct reading *reading, size_t count,
                          unsigned type)
{
    for (size_t i = 0; i < count; i++) {
        /* The stamps jitter by milliseconds, so finer digits are noise that would fill the reel. */
        int64_t time = buffer_time(buffer, i);
        reading_at(reading, (time + SAMPLE_GRAIN_NS / 2) / SAMPLE_GRAIN_NS * SAMPLE_GRAIN_NS);
        device_report_value(reading, METRIC_POWER, type, buffer->samples.items[i].sample_value,
                            1e-3);
    }
}

static void buffer_read(struct reading *reading, void *handle)
{
    struct nvidia_device *device = handle;
    struct power_buffer *buffer = &device->power;
    unsigned type = 0;
    int64_t now = clock_now(), period = buffer->source.period_ns, new_period = 0;
    if (!device_succeeded(device, reading, buffer_fetch(device, &type)))
        return;

    size_t count = buffer->samples.count;
    int64_t waited = count > 0 ? now - buffer_time(buffer, count - 1) : TIME_NEVER;
    if (waited > PERIOD_MAX_NS + period) {
        reading_failed(reading, "the driver's sample buffer is not being filled");
        return;
    }

    size_t change = buffer_find_change(buffer, &new_period);
    buffer_report(buffer, reading, change, type);
    if (change < count) {
        buffer_change_pace(device, change, new_period);
        reading_change_source(reading, &buffer->source);
    } else if (period < IDLE_PERIOD_NS && wait_is_overdue(waited, period)) {
        buffer_set_pace(device, IDLE_PERIOD_NS, now);
        reading_change_source(reading, &buffer->source);
    } else if (period > AVERAGED_PERIOD_MAX_NS) {
        buffer_add_instant(device, reading);
    }
}

void nvidia_attach_power_buffer(struct sampled_gpu *gpu, struct nvidia_device *device)
{
    struct power_buffer *buffer = &device->power;
    buffer_set_pace(device, USUAL_PERIOD_NS, -TIME_NEVER);
    if (!call_begin(gpu_id(gpu), SOURCE_NAME, CALL_TIMEOUT_NS)) {
        buffer_fetch(device, &(unsigned){0});
        call_end();
    }

    int64_t period = 0;
    for (size_t change; (change = buffer_find_change(buffer, &period)) < buffer->samples.count;)
        buffer_change_pace(device, change, period);
    gpu_add_source(gpu, &buffer->source);
}
