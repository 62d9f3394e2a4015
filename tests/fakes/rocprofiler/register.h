/* rocprofiler-register, to which ROCm's runtimes announce their tables of functions. */
#pragma once

#include <stdint.h>

enum {
    ROCP_REG_SUCCESS,
    ROCP_REG_NO_TOOLS,
};

int rocprofiler_register_library_api_table(const char *name, uint32_t (*import)(void),
                                           uint32_t version, void **tables, uint64_t count,
                                           uint64_t *identifier);

/* The SDK's entry, to which they are passed on. */
int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables,
                              uint64_t count);
