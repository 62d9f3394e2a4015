/* What the adapters that trace kernels share. */
#pragma once

#include "libclient/tracing.h"
#include "proto/gpu_id.h"

#define EXPORT __attribute__((visibility("default")))

/* Joins the session that the environment names, for the life of the process, so that the
 * application's own gpureel_close cannot leave it with kernels under way. False if there is none,
 * or if another copy of the adapter is at work. */
bool tracer_start(enum tracer tracer);

/* gpureel_tracing_stamp, for a kernel or copy of the adapter that was started. It is false also
 * for a launch that is outside the budget, if the environment sets one. */
bool tracer_stamp(struct launch *launch);

/* False if the environment's filters leave out the kernel of this name; the reel then tells that
 * some were. */
bool tracer_wants_kernel(const char *name);

/* gpureel_tracing_record, unless the work is such a kernel. */
void tracer_record(struct launch *launch, const struct work *work);

/* For a runtime that counts the threads of the whole grid, not its blocks. */
static inline uint32_t blocks_for(uint64_t threads, uint64_t per_block)
{
    return per_block ? (uint32_t)((threads + per_block - 1) / per_block) : 0;
}

/* Whether --trace has the word "calls". */
bool tracer_wants_calls(void);

/* For a runtime that tells of a call's entry and exit apart. Only the application's own call is
 * recorded, not those that the runtime makes for it. */
void tracer_call_enter(void);
void tracer_call_exit(const char *name, int64_t result);

/* One member of a structure of function pointers, which bears its function's name. */
struct import {
    const char *name;
    size_t offset;
};

/* clang-format off */
#define IMPORT(structure, function) {#function, offsetof(struct structure, function)}
/* clang-format on */

/* Fills in those members. Gives the name of a function that the library lacks, or NULL. */
const char *tracer_import(void *library, void *structure, const struct import *imports,
                          size_t count);

/* Says why what was asked for cannot be traced: on stderr, and as a mark. */
void tracer_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Tells queues apart by their handles. */
static inline uint32_t queue_number(const void *handle)
{
    return (uint32_t)((uintptr_t)handle >> 4);
}

/* For a zeroed device. */
void device_set_name(struct pool_device *device, const char *name);

/* Describes a CUDA device with cuDeviceGetName, cuDeviceGetUuid and cuDeviceGetPCIBusId. */
struct pool_device device_of_cuda(int handle, int (*get_name)(char *, int, int),
                                  int (*get_uuid)(uint8_t *, int),
                                  int (*get_address)(char *, int, int));

/* Demangles a C++ symbol, if the process has libstdc++; anything else comes back as it is. A
 * demangled name is kept for the life of the process, so each costs only once. Thread-safe. */
const char *symbol_name(const char *symbol);
