#include "ctl/commands/run/adapters.h"

#include <limits.h>
#include <stdio.h>

#include "proto/base/cleanup.h"
#include "proto/base/program.h"

#define FILE_NAME "libgpureel-%s.so"

static const struct adapter table[] = {
    {.name = "nvtx", .library = "nvtx", .variable = "NVTX_INJECTION64_PATH", .by_default = true},
    {.name = "itt", .library = "itt", .variable = "INTEL_LIBITTNOTIFY64", .by_default = true},
    /* Preloading reaches every process of the job, so it is not done where it cannot be of use. */
    {.name = "roctx",
     .library = "roctx",
     .variable = "LD_PRELOAD",
     .shared = true,
     .by_default = true,
     .device = "/dev/kfd"},
    {.name = "roctx", .library = "rocprofiler", .variable = ROCM_TOOLS, .shared = true},
    {.name = "opencl",
     .library = "opencl",
     .variable = "OPENCL_LAYERS",
     .shared = true,
     .needs = "the OpenCL headers (opencl-c-headers)"},
    {.name = "cuda", .library = "cuda", .variable = "CUDA_INJECTION64_PATH"},
    {.name = "hip", .library = "roctx", .variable = "LD_PRELOAD", .shared = true},
    {.name = "hip",
     .library = "rocprofiler",
     .variable = ROCM_TOOLS,
     .shared = true,
     .setting = {"GPUREEL_TRACE_HIP", "1"}},
    {.name = "level-zero",
     .library = "level-zero",
     .variable = "LD_PRELOAD",
     .shared = true,
     .setting = {"ZE_ENABLE_TRACING_LAYER", "1"}},
    {.name = "calls", .setting = {"GPUREEL_TRACE_CALLS", "1"}},
};

const adapter_list adapters = {table, COUNT_OF(table)};

char *adapter_path(const struct adapter *adapter)
{
    char relative[PATH_MAX];
    snprintf(relative, sizeof(relative), GPUREEL_ADAPTER_DIR "/" FILE_NAME, adapter->library);
    return program_path(relative);
}

bool adapter_is_built(const struct adapter *adapter)
{
    if (!adapter->library)
        return true;
    AUTO_FREE char *path = adapter_path(adapter);
    return path && access(path, R_OK) == 0;
}

bool adapter_is_default(const struct adapter *adapter)
{
    return adapter->by_default && (!adapter->device || access(adapter->device, F_OK) == 0);
}

bool adapter_is_at(const struct adapter *adapter, const char *path, size_t length)
{
    char name[NAME_MAX];
    size_t size = (size_t)snprintf(name, sizeof(name), FILE_NAME, adapter->library);
    return length >= size && memcmp(path + length - size, name, size) == 0 &&
           (length == size || path[length - size - 1] == '/');
}

const char *adapter_rival(const struct adapter *adapter)
{
    const char *value = adapter->library && !adapter->shared ? getenv(adapter->variable) : NULL;
    return value && *value && !adapter_is_at(adapter, value, strlen(value)) ? value : NULL;
}
