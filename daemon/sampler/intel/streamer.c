#include "daemon/sampler/intel/streamer.h"

#include <math.h>

#include "daemon/sampler/privilege.h"
#include "proto/base/sysfs.h"

#define READ_REPORTS 1024

/* The driver's buffer holds twice the reports of this time, within the hardware's limit. */
#define NOTIFY_NS (2 * NS_PER_S)

/* Comparing the clocks again moves windows a little against each other. */
#define COVERED_MIN 0.7

#define DROPPED "the GPU's buffer overflowed: " COUNTERS_BEHIND

int streamer_check_access(struct buffer *why)
{
    int64_t i915 = 0, xe = 0;
    (void)sysfs_read_number("/proc/sys/dev/i915", "perf_stream_paranoid", &i915);
    (void)sysfs_read_number("/proc/sys/dev/xe", "observation_paranoid", &xe);
    if ((i915 || xe) && !process_may_profile())
        return FAIL(why, -EPERM,
                    "the kernel keeps the GPU's counters for CAP_PERFMON; use the system's gpureel "
                    "service, or set dev.i915.perf_stream_paranoid or dev.xe.observation_paranoid "
                    "to 0");
    return 0;
}

/* The driver gives one error both for a busy GPU and for a lack of privilege. */
static int streamer_refuse(ze_result_t result, struct buffer *why)
{
    if (result != ZE_RESULT_ERROR_UNKNOWN && result != ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE)
        return ze_fail(result, "start the counters", why);
    return streamer_check_access(why) ?: FAIL(why, -EBUSY, COUNTERS_HELD);
}

static int streamer_find_inputs(struct streamer *streamer, const char *group_name,
                                const struct plan *plan, struct buffer *why)
{
    CLEANUP(groups_deinit) group_array groups = {0};
    int r = groups_list(streamer->ze, streamer->device, &groups, why);
    if (r < 0)
        return r;

    const struct metric_group *group = groups_choose(&groups, group_name);
    streamer->group = group->handle;
    streamer->report_size = group->metrics.count;
    streamer->time_place = (size_t)group_find(group, GROUP_TIME);
    ARRAY_FOREACH(input, &plan->inputs) {
        int place = group_find(group, input->name);
        if (place < 0 || ARRAY_PUSH(&streamer->places, (size_t)place) < 0)
            return FAIL(why, -ENOENT, "one of the GPU's tiles cannot count %s", input->name);
    }
    return 0;
}

int streamer_open(struct streamer *streamer, const char *group_name, const struct plan *plan,
                  struct buffer *why)
{
    const struct ze_functions *ze = streamer->ze;
    int r = streamer_find_inputs(streamer, group_name, plan, why);
    if (r < 0)
        return r;

    zet_metric_group_handle_t group = streamer->group;
    zet_metric_streamer_handle_t handle = NULL;
    zet_metric_streamer_desc_t description = {
        .stype = ZET_STRUCTURE_TYPE_METRIC_STREAMER_DESC,
        .notifyEveryNReports = MAX(NOTIFY_NS / plan->interval_ns, READ_REPORTS),
        .samplingPeriod = plan->interval_ns,
    };
    ze_result_t result =
        ze->zetContextActivateMetricGroups(streamer->context, streamer->device, 1, &group);
    streamer->active = result == ZE_RESULT_SUCCESS;
    if (streamer->active)
        result = ze->zetMetricStreamerOpen(streamer->context, streamer->device, group, &description,
                                           NULL, &handle);
    if (result != ZE_RESULT_SUCCESS)
        return streamer_refuse(result, why);

    streamer->handle = handle;
    streamer->period_ns = description.samplingPeriod ?: plan->interval_ns;
    streamer->clock =
        (struct metric_clock){ze, streamer->device, group, .slew_ns = streamer->period_ns / 4};
    size_t size = 0;
    result = metric_clock_start(&streamer->clock);
    result = result ?: ze->zetMetricStreamerReadData(handle, READ_REPORTS, &size, NULL);
    if (result != ZE_RESULT_SUCCESS || size == 0 || !buffer_reserve(&streamer->raw, size))
        return ze_fail(result ?: ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY, "set up the counters", why);
    streamer->raw.size = size;
    return 0;
}

static double value_read(const zet_typed_value_t *typed)
{
    switch (typed->type) {
    case ZET_VALUE_TYPE_UINT32:
        return typed->value.ui32;
    case ZET_VALUE_TYPE_UINT64:
        return (double)typed->value.ui64;
    case ZET_VALUE_TYPE_FLOAT32:
        return typed->value.fp32;
    case ZET_VALUE_TYPE_FLOAT64:
        return typed->value.fp64;
    default:
        return NAN;
    }
}

/* A report holds the difference from the one before. Over a loss, its counters may have wrapped. */
static int streamer_take_report(struct streamer *streamer, const zet_typed_value_t *report)
{
    uint64_t report_ns = report[streamer->time_place].value.ui64;
    struct metric_window window = {metric_clock_convert(&streamer->clock, streamer->previous_ns),
                                   metric_clock_convert(&streamer->clock, report_ns)};
    bool usable = streamer->primed && window.end > window.start &&
                  window.end - window.start < streamer->period_ns * 3 / 2;
    streamer->primed = true;
    streamer->previous_ns = report_ns;
    if (!usable)
        return 0;

    int r = 0;
    ARRAY_FOREACH(place, &streamer->places)
        r = r ?: ARRAY_PUSH(&streamer->values, value_read(&report[*place]));
    return r ?: ARRAY_PUSH(&streamer->windows, window);
}

/* The driver remembers the last report, so each read is calculated once, in order. */
static ze_result_t streamer_calculate(struct streamer *streamer, size_t size)
{
    const zet_metric_group_calculation_type_t type =
        ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES;
    const struct ze_functions *ze = streamer->ze;
    uint32_t count = 0;
    ze_result_t result = ze->zetMetricGroupCalculateMetricValues(streamer->group, type, size,
                                                                 streamer->raw.data, &count, NULL);
    if (result != ZE_RESULT_SUCCESS || count == 0)
        return result;
    if (ARRAY_RESERVE(&streamer->calculated, count) < 0)
        return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;

    result = ze->zetMetricGroupCalculateMetricValues(
        streamer->group, type, size, streamer->raw.data, &count, streamer->calculated.items);
    if (result != ZE_RESULT_SUCCESS && result != ZE_RESULT_WARNING_DROPPED_DATA)
        return result;
    for (size_t at = 0; at + streamer->report_size <= count; at += streamer->report_size)
        if (streamer_take_report(streamer, &streamer->calculated.items[at]) < 0)
            return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    return ZE_RESULT_SUCCESS;
}

int streamer_read(struct streamer *streamer, struct rows *rows, struct buffer *why)
{
    size_t size = streamer->raw.size;
    ze_result_t result = streamer->ze->zetMetricStreamerReadData(streamer->handle, READ_REPORTS,
                                                                 &size, streamer->raw.data);
    if (result == ZE_RESULT_WARNING_DROPPED_DATA) {
        rows_expect_loss(rows, DROPPED);
        result = ZE_RESULT_SUCCESS;
    }
    result = result ?: metric_clock_update(&streamer->clock);
    if (result == ZE_RESULT_SUCCESS && size > 0)
        result = streamer_calculate(streamer, size);
    if (result != ZE_RESULT_SUCCESS)
        return ze_fail(result, "read the counters", why);
    return size == streamer->raw.size;
}

bool streamer_resample(const struct streamer *streamer, const struct plan *plan,
                       struct metric_window window, size_t *first, double *values)
{
    const struct metric_window *windows = streamer->windows.items;
    size_t count = plan->inputs.count;
    double covered = 0, length = (double)(window.end - window.start);
    memset(values, 0, count * sizeof(*values));
    while (*first < streamer->windows.count && windows[*first].end <= window.start)
        ++*first;

    for (size_t i = *first; i < streamer->windows.count && windows[i].start < window.end; i++) {
        double overlap =
            (double)MAX(MIN(windows[i].end, window.end) - MAX(windows[i].start, window.start), 0);
        double stretch = length / (double)(windows[i].end - windows[i].start);
        covered += overlap;
        for (size_t input = 0; input < count; input++)
            values[input] += streamer->values.items[i * count + input] * overlap *
                             (plan->inputs.items[input].amount ? stretch : 1);
    }
    if (covered < COVERED_MIN * length)
        return false;
    for (size_t input = 0; input < count; input++)
        values[input] /= covered;
    return true;
}

void streamer_drop(struct streamer *streamer, size_t count)
{
    ARRAY_REMOVE(&streamer->windows, 0, count);
    ARRAY_REMOVE(&streamer->values, 0, count * streamer->places.count);
}

void streamer_close(struct streamer *streamer)
{
    if (streamer->handle)
        streamer->ze->zetMetricStreamerClose(streamer->handle);
    if (streamer->active)
        streamer->ze->zetContextActivateMetricGroups(streamer->context, streamer->device, 0, NULL);
    ARRAY_FREE(&streamer->places);
    ARRAY_FREE(&streamer->calculated);
    ARRAY_FREE(&streamer->windows);
    ARRAY_FREE(&streamer->values);
    buffer_deinit(&streamer->raw);
}
