/* What the shims call in the ROCm adapter. */
#pragma once

#include <stdint.h>

#define ROCM_ADAPTER "libgpureel-rocm.so"

#pragma GCC visibility push(default)

/* Takes the calls of libroctx64, given its roctxRegisterTracerCallback. */
void gpureel_rocm_attach(void *register_callback);

/* Takes the calls of librocprofiler-sdk-roctx, given the tables that it has registered. */
void gpureel_rocm_wrap(void **tables, uint64_t count);

/* For --trace hip, before the first runtime registers: has rocprofiler-register start our tool, if
 * that can do no harm. `in_register` is an address in that library. */
void gpureel_rocm_offer_tool(void *in_register);

#pragma GCC visibility pop
