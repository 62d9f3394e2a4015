#include "daemon/sampler/amd/counters/rocprofiler.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>

#include "daemon/sampler/library.h"
#include "daemon/sampler/reason.h"
#include "proto/base/cleanup.h"

#define SDK_FILES "/opt/{rocm,rocm/core,rocm-[0-9]*}/{lib,lib64}/librocprofiler-sdk.so.[0-9]"
#define SDK_REMEDY "install rocprofiler-sdk from ROCm 6.4 or later"
#define SDK_MINOR_FIRST 6 /* before 0.6, `sample` has other parameters */

static const struct symbol symbols[] = {
    SYMBOL_REQUIRED(counting_sdk, version, "rocprofiler_get_version"),
    SYMBOL_REQUIRED(counting_sdk, status_string, "rocprofiler_get_status_string"),
    SYMBOL_REQUIRED(counting_sdk, agents, "rocprofiler_query_available_agents"),
    SYMBOL_REQUIRED(counting_sdk, counters, "rocprofiler_iterate_agent_supported_counters"),
    SYMBOL_REQUIRED(counting_sdk, describe, "rocprofiler_query_counter_info"),
    SYMBOL_REQUIRED(counting_sdk, force_configure, "rocprofiler_force_configure"),
    SYMBOL_REQUIRED(counting_sdk, create_context, "rocprofiler_create_context"),
    SYMBOL_REQUIRED(counting_sdk, add_counting, "rocprofiler_configure_device_counting_service"),
    SYMBOL_OPTIONAL(counting_sdk, create_config, "rocprofiler_create_counter_config"),
    SYMBOL_REQUIRED(counting_sdk, create_config, "rocprofiler_create_profile_config"),
    SYMBOL_OPTIONAL(counting_sdk, destroy_config, "rocprofiler_destroy_counter_config"),
    SYMBOL_REQUIRED(counting_sdk, destroy_config, "rocprofiler_destroy_profile_config"),
    SYMBOL_REQUIRED(counting_sdk, start, "rocprofiler_start_context"),
    SYMBOL_REQUIRED(counting_sdk, stop, "rocprofiler_stop_context"),
    SYMBOL_REQUIRED(counting_sdk, sample, "rocprofiler_sample_device_counting_service"),
    SYMBOL_REQUIRED(counting_sdk, counter_of, "rocprofiler_query_record_counter_id"),

    /* From the HSA runtime that belongs with this SDK, which needs it through aqlprofile. */
    SYMBOL_REQUIRED(counting_sdk, hsa_init, "hsa_init"),
};

int sdk_load(struct counting_sdk *sdk, struct buffer *why)
{
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    CLEANUP(globfree) glob_t files = {0};
    if (glob("librocprofiler-sdk.so.1", GLOB_NOCHECK, NULL, &files) != 0 ||
        glob("librocprofiler-sdk.so.0", GLOB_NOCHECK | GLOB_APPEND, NULL, &files) != 0)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
    glob(SDK_FILES, GLOB_BRACE | GLOB_APPEND, NULL, &files);

    struct library library = {(const char *const *)files.gl_pathv, symbols, COUNT_OF(symbols)};
    int file = library_load(&library, sdk, &cause);
    if (file < 0)
        return FAIL(why, file, "%s; " SDK_REMEDY, buffer_text(&cause));
    uint32_t major = 0, minor = 0, patch = 0;
    sdk->version(&major, &minor, &patch);
    if (major == 0 && minor < SDK_MINOR_FIRST)
        return FAIL(why, -ELIBBAD, "rocprofiler-sdk 0.%u is too old; " SDK_REMEDY, minor);

    /* rocprofiler-register looks for the SDK among the global symbols, and aborts without it. */
    dlopen(files.gl_pathv[file], RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    return 0;
}

static int counters_take(uint64_t agent, uint64_t *ids, size_t count, void *data)
{
    rp_counter_array *counters = data;
    (void)agent;
    for (size_t i = 0; i < count; i++)
        if (ARRAY_PUSH(counters, (struct rp_counter){.id = ids[i]}) < 0)
            return RP_STATUS_ERROR_OUT_OF_RESOURCES;
    return RP_STATUS_SUCCESS;
}

int sdk_list_counters(const struct counting_sdk *sdk, uint64_t agent, rp_counter_array *counters,
                      struct buffer *why)
{
    int status = sdk->counters(agent, counters_take, counters);
    if (status != RP_STATUS_SUCCESS)
        return sdk_fail(sdk, status, "list this GPU's counters", why);

    /* A counter that cannot be described stays without a name. */
    ARRAY_FOREACH(counter, counters)
        sdk->describe(counter->id, RP_COUNTER_INFO_VERSION_0, counter);
    return 0;
}

int sdk_fail(const struct counting_sdk *sdk, int status, const char *step, struct buffer *why)
{
    return FAIL(why, -EIO, "rocprofiler-sdk cannot %s: %s", step,
                sdk->status_string(status) ?: "unknown error");
}
