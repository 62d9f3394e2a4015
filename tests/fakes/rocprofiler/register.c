/* It looks for tools and for the SDK as rocprofiler-register does in ROCm 6.1 to 7.0, and aborts
 * where that does. */
#include "tests/fakes/rocprofiler/register.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SDK_FILE "librocprofiler-sdk.so"
#define SDK_ENTRY "rocprofiler_set_api_table"

static bool tool_is_present(void)
{
    const char *tools = getenv("ROCP_TOOL_LIBRARIES");
    const char *force = getenv("ROCPROFILER_REGISTER_FORCE_LOAD");
    return dlsym(RTLD_DEFAULT, "rocprofiler_configure") ||
           (force ? strcmp(force, "0") != 0 : tools && *tools);
}

static void *sdk_find_entry(void)
{
    Dl_info self;
    char beside[PATH_MAX];
    dladdr(sdk_find_entry, &self);
    snprintf(beside, sizeof(beside), "%.*s" SDK_FILE,
             (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname);
    if (!dlsym(RTLD_DEFAULT, SDK_ENTRY) && !dlopen(SDK_FILE, RTLD_GLOBAL | RTLD_LAZY))
        dlopen(beside, RTLD_GLOBAL | RTLD_LAZY);
    return dlsym(RTLD_DEFAULT, SDK_ENTRY);
}

int rocprofiler_register_library_api_table(const char *name, uint32_t (*import)(void),
                                           uint32_t version, void **tables, uint64_t count,
                                           uint64_t *identifier)
{
    (void)import;
    *identifier = 0;
    if (!tool_is_present())
        return ROCP_REG_NO_TOOLS;

    __typeof__(rocprofiler_set_api_table) *entry = sdk_find_entry();
    if (!entry) {
        fputs(SDK_ENTRY " not found. Tried to dlopen " SDK_FILE "\n", stderr);
        abort();
    }
    return entry(name, version, 0, tables, count);
}
