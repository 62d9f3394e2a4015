/* Starting the HIP tool only where rocprofiler-sdk can be had. rocprofiler-register hands the
 * runtimes to the SDK once any library that it can see defines rocprofiler_configure. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "libclient/adapters/kernels/tracer.h"
#include "libclient/adapters/rocm/rocm.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define SDK_ENTRY "rocprofiler_set_api_table"
#define TOOL_FILE "libgpureel-rocprofiler.so"
#define VISIBLE (RTLD_LAZY | RTLD_GLOBAL)

static void *library_open_beside(void *address, const char *file)
{
    Dl_info found;
    const char *slash = dladdr(address, &found) ? strrchr(found.dli_fname, '/') : NULL;
    AUTO_FREE char *path =
        slash ? text_format("%.*s/%s", (int)(slash - found.dli_fname), found.dli_fname, file)
              : NULL;
    return path ? dlopen(path, VISIBLE) : NULL;
}

static bool sdk_is_visible(void)
{
    return dlsym(RTLD_DEFAULT, SDK_ENTRY);
}

/* The program's own copy, else the one that belongs with its runtime, else the system's. */
static bool sdk_load(void *in_register)
{
    static const char *const files[] = {"librocprofiler-sdk.so.1", "librocprofiler-sdk.so"};
    for (size_t i = 0; !sdk_is_visible() && i < COUNT_OF(files); i++)
        if (!dlopen(files[i], VISIBLE | RTLD_NOLOAD))
            library_open_beside(in_register, files[i]);
    if (!sdk_is_visible())
        dlopen(getenv("ROCPROFILER_REGISTER_LIBRARY") ?: "librocprofiler-sdk.so", VISIBLE);
    return sdk_is_visible();
}

void gpureel_rocm_offer_tool(void *in_register)
{
    static _Atomic bool offered;
    if (atomic_exchange(&offered, true) || !text_equal(getenv("GPUREEL_TRACE_HIP"), "1"))
        return;

    /* The HSA runtime skips these tools once the SDK has taken its table. */
    if (text_or_null(getenv("HSA_TOOLS_LIB")))
        tracer_complain("HIP is not traced: that would switch off the tool in HSA_TOOLS_LIB; "
                        "unset it to trace");
    else if (!sdk_load(in_register))
        tracer_complain("HIP is not traced: librocprofiler-sdk.so cannot be loaded; install "
                        "rocprofiler-sdk, and add its folder to LD_LIBRARY_PATH");
    else
        library_open_beside(&offered, TOOL_FILE);
}
