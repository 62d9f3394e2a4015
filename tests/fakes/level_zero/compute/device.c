/* The driver and its device; and the tables that a loader wants besides. */
#include "tests/fakes/level_zero/compute/compute.h"
#include "tests/fakes/pretend_kernel.h"

#define DRIVER_VERSION (1u << 24 | 15u << 16 | 39000)

static char the_driver, the_device;

ze_result_t call_succeed(void)
{
    return ZE_RESULT_SUCCESS;
}

uint64_t device_ticks(void)
{
    static int64_t epoch;
    int64_t now = clock_read(CLOCK_MONOTONIC);
    epoch = epoch ?: now;
    return (UINT64_C(3) << TIMESTAMP_BITS) - TICKS_PER_S / 40 +
           (uint64_t)((double)(now - epoch) * TICKS_PER_S / NS_PER_S);
}

static ze_result_t driver_get(uint32_t *count, ze_driver_handle_t *drivers)
{
    if (drivers)
        *drivers = (void *)&the_driver;
    *count = 1;
    return ZE_RESULT_SUCCESS;
}

TABLE(Global, global)
{
    pDdiTable->pfnInit = SUCCEED;
    LATER_SLOT(1, 10, driver_get);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_api(UNUSED ze_driver_handle_t driver, ze_api_version_t *version)
{
    *version = (ze_api_version_t)ZE_MAKE_VERSION(1, 15);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_properties(UNUSED ze_driver_handle_t driver,
                                     ze_driver_properties_t *properties)
{
    properties->driverVersion = DRIVER_VERSION;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_extensions(UNUSED ze_driver_handle_t driver, uint32_t *count,
                                     ze_driver_extension_properties_t *extensions)
{
    static const ze_driver_extension_properties_t all[] = {
        {"ZE_experimental_event_pool_counter_based", ZE_MAKE_VERSION(1, 0)},
        {"ZE_experimental_global_offset", ZE_MAKE_VERSION(1, 0)},
        {"ZE_experimental_immediate_command_list_append", ZE_MAKE_VERSION(1, 0)},
        {"ZE_experimental_module_program", ZE_MAKE_VERSION(1, 0)},
        {"ZE_experimental_record_replay_graph", ZE_MAKE_VERSION(1, 0)},
    };
    *count = sizeof(all) / sizeof(*all);
    if (extensions)
        memcpy(extensions, all, sizeof(all));
    return ZE_RESULT_SUCCESS;
}

static ze_result_t driver_function(UNUSED ze_driver_handle_t driver, const char *name,
                                   void **address)
{
    *address = events_extension(name) ?: graphs_extension(name);
    return *address ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

TABLE(Driver, driver)
{
    pDdiTable->pfnGet = driver_get;
    pDdiTable->pfnGetApiVersion = driver_api;
    pDdiTable->pfnGetProperties = driver_properties;
    pDdiTable->pfnGetExtensionProperties = driver_extensions;
    pDdiTable->pfnGetExtensionFunctionAddress = driver_function;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_get(UNUSED ze_driver_handle_t driver, uint32_t *count,
                              ze_device_handle_t *devices)
{
    if (devices)
        *devices = (void *)&the_device;
    *count = 1;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_properties(UNUSED ze_device_handle_t device,
                                     ze_device_properties_t *properties)
{
    *properties = (ze_device_properties_t){
        .stype = properties->stype,
        .pNext = properties->pNext,
        .type = ZE_DEVICE_TYPE_GPU,
        .vendorId = 0x8086,
        .maxMemAllocSize = 1 << 30,
        .timestampValidBits = 64,
        .timerResolution = properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2
                               ? TICKS_PER_S
                               : NS_PER_S / TICKS_PER_S,
        .kernelTimestampValidBits = TIMESTAMP_BITS,
        .uuid = {{0x86, 0x80}},
        .name = "Fake Arc"};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_address(UNUSED ze_device_handle_t device, ze_pci_ext_properties_t *pci)
{
    pci->address = (ze_pci_address_ext_t){.domain = PRETEND_DOMAIN, .bus = PRETEND_BUS};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_timestamps(UNUSED ze_device_handle_t device, uint64_t *host,
                                     uint64_t *ticks)
{
    *host = clock_read(CLOCK_MONOTONIC_RAW);
    *ticks = device_ticks();
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_parts(UNUSED ze_device_handle_t device, uint32_t *count,
                                UNUSED ze_device_handle_t *parts)
{
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_root(UNUSED ze_device_handle_t device, ze_device_handle_t *root)
{
    *root = NULL;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_queues(UNUSED ze_device_handle_t device, uint32_t *count,
                                 ze_command_queue_group_properties_t *groups)
{
    *count = 1;
    if (groups) {
        groups->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE |
                        ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        groups->maxMemoryFillPatternSize = 128;
        groups->numQueues = 1;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_limits(UNUSED ze_device_handle_t device,
                                 ze_device_compute_properties_t *limits)
{
    limits->maxTotalGroupSize = 1024;
    limits->maxGroupSizeX = limits->maxGroupSizeY = limits->maxGroupSizeZ = 1024;
    limits->maxGroupCountX = limits->maxGroupCountY = limits->maxGroupCountZ = UINT32_MAX;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_memories(UNUSED ze_device_handle_t device, uint32_t *count,
                                   ze_device_memory_properties_t *memories)
{
    *count = 1;
    if (memories)
        memories->totalSize = 1 << 30;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_access(UNUSED ze_device_handle_t device,
                                 ze_device_memory_access_properties_t *access)
{
    access->hostAllocCapabilities = access->deviceAllocCapabilities =
        access->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    return ZE_RESULT_SUCCESS;
}

TABLE(Device, device)
{
    pDdiTable->pfnGet = device_get;
    pDdiTable->pfnGetProperties = device_properties;
    pDdiTable->pfnPciGetPropertiesExt = device_address;
    pDdiTable->pfnGetGlobalTimestamps = device_timestamps;
    pDdiTable->pfnGetSubDevices = device_parts;
    pDdiTable->pfnGetCommandQueueGroupProperties = device_queues;
    pDdiTable->pfnGetComputeProperties = device_limits;
    pDdiTable->pfnGetMemoryProperties = device_memories;
    pDdiTable->pfnGetMemoryAccessProperties = device_access;
    pDdiTable->pfnGetModuleProperties = SUCCEED;
    LATER_SLOT(18, 7, device_root);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t table_leave_empty(UNUSED int version, UNUSED void *table)
{
    return ZE_RESULT_SUCCESS;
}

#define EMPTY(name)                                                                                \
    __attribute__((visibility("default"),                                                          \
                   alias("table_leave_empty"))) __typeof__(table_leave_empty)                      \
        empty_##name __asm__(#name "ProcAddrTable");

/* clang-format off */
EMPTY(zeGetImage) EMPTY(zeGetPhysicalMem) EMPTY(zeGetSampler) EMPTY(zeGetVirtualMem)
EMPTY(zetGetCommandList) EMPTY(zetGetContext) EMPTY(zetGetDebug) EMPTY(zetGetDevice)
EMPTY(zetGetKernel) EMPTY(zetGetMetric) EMPTY(zetGetMetricGroup) EMPTY(zetGetMetricQuery)
EMPTY(zetGetMetricQueryPool) EMPTY(zetGetMetricStreamer) EMPTY(zetGetModule) EMPTY(zetGetTracerExp)
EMPTY(zesGetDevice) EMPTY(zesGetDiagnostics) EMPTY(zesGetDriver) EMPTY(zesGetEngine)
EMPTY(zesGetFabricPort) EMPTY(zesGetFan) EMPTY(zesGetFirmware) EMPTY(zesGetFrequency)
EMPTY(zesGetLed) EMPTY(zesGetMemory) EMPTY(zesGetOverclock) EMPTY(zesGetPerformanceFactor)
EMPTY(zesGetPower) EMPTY(zesGetPsu) EMPTY(zesGetRas) EMPTY(zesGetScheduler) EMPTY(zesGetStandby)
EMPTY(zesGetTemperature)
    /* clang-format on */
