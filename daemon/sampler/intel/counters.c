/* Intel's hardware counters: a Level Zero metric streamer on each tile, joined into one stream. */
#include "daemon/sampler/intel/streamer.h"
#include "proto/base/text.h"
#include "proto/gpu_id.h"

struct intel_counters {
    struct ze_functions ze;
    struct ze_devices devices;
};

/* What can be known of a GPU without taking its counters. */
struct counter_target {
    void *driver;
    void *tiles[INTEL_TILES_MAX]; /* the GPU itself, if it has none */
    group_array groups;
    const struct metric_group *chosen;
};

struct intel_stream {
    const struct ze_functions *ze;
    const struct plan *plan;
    ze_context_handle_t context;
    struct streamer streamers[INTEL_TILES_MAX];
    double values[]; /* of one window */
};

static int intel_counters_open(struct host *host, void **state)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    AUTO_FREE struct intel_counters *intel = calloc(1, sizeof(*intel));
    if (!intel)
        return -ENOMEM;
    int r = ze_load(&intel->ze, &why);
    if (r < 0) {
        host_set_reason(host, "%s; install the Level Zero loader (libze1)", buffer_text(&why));
        return r;
    }

    /* Without the metrics libraries it is the driver as a whole that fails to start. */
    ze_start_core(&intel->ze, "ZET_ENABLE_METRICS", &intel->devices);
    if (intel->devices.count == 0) {
        host_set_reason(host, "Intel's driver does not start with counters on; " ZE_METRICS_REMEDY);
        return -ENOENT;
    }
    *state = TAKE(intel);
    return 0;
}

/* Two GPUs may have one UUID, but an older driver gives no address. */
static bool device_is_ordered(const struct ze_functions *ze, void *device,
                              const struct stream_order *order)
{
    char text[MAX(UUID_TEXT_SIZE, PCI_ADDRESS_SIZE)];
    ze_pci_ext_properties_t pci = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
    if (ze->zeDevicePciGetPropertiesExt &&
        ze->zeDevicePciGetPropertiesExt(device, &pci) == ZE_RESULT_SUCCESS) {
        pci_address_format(text, pci.address.domain, pci.address.bus, pci.address.device,
                           pci.address.function);
        return text_equal(text, order->pci);
    }

    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    return ze->zeDeviceGetProperties(device, &properties) == ZE_RESULT_SUCCESS &&
           uuid_format(text, properties.uuid.id) && text_equal(text, order->gpu);
}

/* A tile's dense 16-bit operations in a cycle, or 0. The first byte of a PCI device id tells the
 * generation, as in compute-runtime's devices_base.inl. An Xe core does 4,096 on Max and 2,048 on
 * the others, with 16 engines on the A-series and 8 on the others. */
static double tile_matrix_flop(const struct ze_functions *ze, void *tile)
{
    static const uint16_t of_each_engine[256] = {
        [0x0b] = 512, /* Max */
        [0x56] = 128, /* Arc A-series and Flex */
        [0x64] = 256, /* Lunar Lake */
        [0xb0] = 256, /* Panther Lake */
        [0xe2] = 256, /* Arc B-series */
    };
    ze_eu_count_ext_t engines = {.stype = ZE_STRUCTURE_TYPE_EU_COUNT_EXT};
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                         .pNext = &engines};
    if (ze->zeDeviceGetProperties(tile, &properties) != ZE_RESULT_SUCCESS)
        return 0;
    return (double)engines.numTotalEUs * of_each_engine[(uint8_t)(properties.deviceId >> 8)];
}

static void target_deinit(struct counter_target *target)
{
    groups_deinit(&target->groups);
}

static int target_plan(struct counter_target *target, const struct intel_counters *intel,
                       const struct stream_order *order, struct plan *plan, struct buffer *why)
{
    const struct ze_functions *ze = &intel->ze;
    size_t i = 0;
    while (i < intel->devices.count && !device_is_ordered(ze, intel->devices.handles[i], order))
        i++;
    if (i == intel->devices.count)
        return FAIL(why, -ENODEV, "Level Zero does not list this GPU for counters");

    void *device = intel->devices.handles[i];
    uint32_t count = 0;
    ze_result_t result = ze->zeDeviceGetSubDevices(device, &count, NULL);
    count = MIN(count, INTEL_TILES_MAX);
    target->driver = intel->devices.driver_handles[intel->devices.drivers[i]];
    target->tiles[0] = device;
    if (result == ZE_RESULT_SUCCESS && count > 0)
        result = ze->zeDeviceGetSubDevices(device, &count, target->tiles);
    if (result != ZE_RESULT_SUCCESS)
        return ze_fail(result, "list the GPU's tiles", why);

    int r = groups_list(ze, target->tiles[0], &target->groups, why);
    if (r < 0)
        return r;
    plan->tiles = MAX(count, 1);
    plan->matrix_flop = tile_matrix_flop(ze, target->tiles[0]);
    plan->interval_ns = order->interval_ns;
    target->chosen = groups_choose(&target->groups, order->set);
    return groups_plan(&target->groups, target->chosen, order->set, plan, why);
}

static int intel_counters_discover(void *state, const struct stream_order *order, struct plan *plan,
                                   struct buffer *why)
{
    CLEANUP(target_deinit) struct counter_target target = {0};
    return target_plan(&target, state, order, plan, why) ?: streamer_check_access(why);
}

static int intel_counters_start(void *state, const struct stream_order *order, struct plan *plan,
                                void **device, struct buffer *why)
{
    const struct ze_functions *ze = &((const struct intel_counters *)state)->ze;
    CLEANUP(target_deinit) struct counter_target target = {0};
    int r = target_plan(&target, state, order, plan, why);
    if (r < 0)
        return r;
    struct intel_stream *stream = *device =
        calloc(1, sizeof(*stream) + plan->tiles * plan->inputs.count * sizeof(double));
    if (!stream)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);

    stream->ze = ze;
    stream->plan = plan;
    ze_context_desc_t description = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_result_t result = ze->zeContextCreate(target.driver, &description, &stream->context);
    if (result != ZE_RESULT_SUCCESS)
        return ze_fail(result, "make a context", why);
    for (size_t i = 0; r == 0 && i < plan->tiles; i++) {
        stream->streamers[i] = (struct streamer){ze, stream->context, .device = target.tiles[i]};
        r = streamer_open(&stream->streamers[i], target.chosen->properties.name, plan, why);
    }
    plan->interval_ns = stream->streamers[0].period_ns;
    return r;
}

/* The tiles' windows do not line up. The stream takes the first tile's, each as soon as every tile
 * has counted to its end. */
static void intel_stream_join(struct intel_stream *stream, struct rows *rows)
{
    const struct plan *plan = stream->plan;
    const struct streamer *lead = &stream->streamers[0];
    int64_t reached = TIME_NEVER;
    for (const struct streamer *tile = lead; tile < lead + plan->tiles; tile++)
        reached = MIN(reached,
                      tile->windows.count ? tile->windows.items[tile->windows.count - 1].end : 0);

    size_t passed[INTEL_TILES_MAX] = {0}, done = 0;
    for (; done < lead->windows.count && lead->windows.items[done].end <= reached; done++) {
        struct metric_window window = lead->windows.items[done];
        bool whole = true;
        passed[0] = done;
        for (size_t i = 0; i < plan->tiles; i++)
            whole &= streamer_resample(&stream->streamers[i], plan, window, &passed[i],
                                       &stream->values[i * plan->inputs.count]);
        if (whole)
            rows_add(rows, window.start, window.end, stream->values);
    }
    passed[0] = done;
    for (size_t i = 0; i < plan->tiles; i++)
        streamer_drop(&stream->streamers[i], passed[i]);
}

static int intel_counters_read(void *device, struct rows *rows, struct buffer *why)
{
    struct intel_stream *stream = device;
    int more = 0;
    for (size_t i = 0; i < stream->plan->tiles; i++) {
        int r = streamer_read(&stream->streamers[i], rows, why);
        if (r < 0)
            return r;
        more |= r;
    }
    intel_stream_join(stream, rows);
    return more;
}

static void intel_counters_stop(void *device)
{
    AUTO_FREE struct intel_stream *stream = device;
    for (size_t i = 0; i < INTEL_TILES_MAX; i++)
        streamer_close(&stream->streamers[i]);
    if (stream->context)
        stream->ze->zeContextDestroy(stream->context);
}

const struct backend intel_counters_backend = {
    .vendor = "intel-counters",
    .open = intel_counters_open,
    .counters = &(const struct counter_operations){intel_counters_discover, intel_counters_start,
                                                   intel_counters_read, intel_counters_stop},
};
