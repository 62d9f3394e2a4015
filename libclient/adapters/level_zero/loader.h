/* The application's Level Zero loader, and its tracing layer. What the adapter itself calls from
 * within a hook is not traced. */
#pragma once

#include <level_zero/layers/zel_tracing_api.h>
#include <level_zero/layers/zel_tracing_register_cb.h>
#include <level_zero/ze_api.h>

#include "libclient/adapters/forks.h"
#include "libclient/adapters/kernels/tracer.h"
#include "proto/base/lock.h"

#define LOADER_FUNCTIONS(X)                                                                        \
    X(zeCommandListAppendBarrier)                                                                  \
    X(zeCommandListAppendSignalEvent)                                                              \
    X(zeDeviceGetGlobalTimestamps)                                                                 \
    X(zeDeviceGetProperties)                                                                       \
    X(zeDevicePciGetPropertiesExt)                                                                 \
    X(zeDriverGetExtensionFunctionAddress)                                                         \
    X(zeEventCreate)                                                                               \
    X(zeEventDestroy)                                                                              \
    X(zeEventHostReset)                                                                            \
    X(zeEventPoolCreate)                                                                           \
    X(zeEventPoolDestroy)                                                                          \
    X(zeEventQueryKernelTimestamp)                                                                 \
    X(zeEventQueryStatus)                                                                          \
    X(zeKernelGetName)                                                                             \
    X(zeMemGetAllocProperties)

struct loader {
#define DECLARE(function) __typeof__(function) *(function);
    LOADER_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern struct loader ze;

/* NULL for a function that this loader lacks. */
void *loader_find(const char *function);

/* Guards all of the adapter's state, which a forked child finds empty. It is never held during the
 * application's own call. */
extern pthread_mutex_t level_zero_lock;

/* Set while the adapter calls the loader from outside a hook. The layer traces such calls, and the
 * hooks must ignore them. */
extern _Thread_local bool call_is_own;

/* Holds the lock and sets `call_is_own` until the end of the enclosing block. */
#define LOCKED_OUTSIDE_HOOK                                                                        \
    LOCKED(&level_zero_lock);                                                                      \
    CLEANUP(own_calls_end) __attribute__((unused)) bool own_calls = call_is_own = true

static inline void own_calls_end(__attribute__((unused)) const bool *own_calls)
{
    call_is_own = false;
}

/* `call` points to pointers to the call's arguments, which a prologue may change. `note` goes from
 * a prologue to its epilogue. */
#define HOOK_PARAMETERS(Call)                                                                      \
    __typeof__(Call) *call __attribute__((unused)), ze_result_t result __attribute__((unused)),    \
        void *user __attribute__((unused)), void **note __attribute__((unused))

typedef void any_hook(void);
#define HOOK(function) ((any_hook *)(function))

struct hook {
    const char *function;          /* without "ze"; one that the layer lacks is left out */
    any_hook *prologue, *epilogue; /* either may be NULL */
};

void loader_register(zel_tracer_handle_t tracer, const struct hook *hooks, size_t count);

/* Each file of hooks has one. */
void objects_register(zel_tracer_handle_t tracer);
void appends_register(zel_tracer_handle_t tracer);
void graphs_register(zel_tracer_handle_t tracer);
void calls_register(zel_tracer_handle_t tracer);

/* The driver hands out its own extensions by name, and the layer sees no call to them. If
 * `*address` is that of the first driver's `function`, this keeps it in `*real`, and gives the
 * application `wrapper` instead. */
void extension_wrap(const char *name, void **address, const char *function, void *real,
                    any_hook *wrapper);
