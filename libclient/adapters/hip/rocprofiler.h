/* The little of rocprofiler-sdk that the adapter needs, from ROCm 6.2 on. It is declared here so
 * that one build serves every host. Its times are CLOCK_BOOTTIME, like ours. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum rp_kind {
    RP_HIP_RUNTIME_API = 5,
    RP_MARKER_CORE_API = 7,
    RP_MARKER_CONTROL_API = 8,
    RP_CODE_OBJECT = 10,
    RP_KERNEL_DISPATCH = 12,
    RP_MEMORY_COPY = 13,
};

enum rp_phase {
    RP_PHASE_NONE,
    RP_PHASE_ENTER, /* also a load */
    RP_PHASE_EXIT,
};

/* Operations, by kind. */
enum {
    RP_MARK,
    RP_PUSH,
    RP_POP,
    RP_START,
    RP_STOP
};
enum {
    RP_PAUSE,
    RP_RESUME
};
enum {
    RP_KERNEL_SYMBOL_REGISTER = 2
};
enum {
    RP_ENQUEUE = 1,
    RP_COMPLETE
};
enum {
    RP_HOST_TO_DEVICE = 2,
    RP_DEVICE_TO_HOST,
    RP_DEVICE_TO_DEVICE
};

enum {
    RP_AGENT_INFO_VERSION_0 = 1,
    RP_AGENT_GPU = 2
};

struct rp_event {
    uint32_t kind;
    int32_t operation;
    uint32_t phase;
    void *payload;
};

/* ROCm 7 has one more word of correlation than ROCm 6. */
struct rp_record {
    uint64_t context, thread, correlation[2];
    union {
        struct rp_event older;
        struct {
            uint64_t ancestor;
            struct rp_event newer;
        };
    };
};

/* The newer layout has its kind where the older has its phase, and every kind that we use is higher
 * than any phase. */
static inline const struct rp_event *rp_record_event(const struct rp_record *record)
{
    return record->newer.kind > RP_PHASE_EXIT ? &record->newer : &record->older;
}

struct rp_marker {
    uint64_t size;
    union {
        const char *message;
        uint64_t id;
    };
    uint64_t second_argument;
    uint64_t result;
};

/* A HIP call's payload begins with its size, and ends with a result of so many bytes. */
#define RP_HIP_RESULT_SIZE 24

struct rp_symbol {
    uint64_t size, kernel, code_object;
    const char *name;
};

struct rp_extent {
    uint32_t x, y, z;
};

struct rp_dispatch {
    uint64_t size, start, end;
    uint64_t info_size, agent, queue, kernel, dispatch;
    uint32_t unused_segments[2];
    struct rp_extent workgroup_size, grid_size; /* both in work-items */
};

struct rp_copy {
    uint64_t size, start, end;
    uint64_t destination, source; /* agents */
    uint64_t bytes;               /* only if `size` reaches this far */
};

struct rp_agent {
    uint64_t size, id;
    uint32_t type;
    uint32_t unused[22];
    uint32_t location, domain;
    uint32_t also_unused[15];
    uint64_t still_unused[11];
    const char *product;
};

struct rp_tool {
    size_t size;
    int (*initialize)(void *finalizer, void *data);
    void (*finalize)(void *data);
    void *data;
};

/* `scratch` is the same at an operation's entry and exit. */
typedef void rp_callback(struct rp_record record, void **scratch, void *data);
typedef int rp_agents_callback(int version, const struct rp_agent **agents, size_t count,
                               void *data);

struct rocprofiler {
    int (*rocprofiler_create_context)(uint64_t *context);
    int (*rocprofiler_start_context)(uint64_t context);
    int (*rocprofiler_configure_callback_tracing_service)(uint64_t context, uint32_t kind,
                                                          const int32_t *operations, size_t count,
                                                          rp_callback *callback, void *data);
    int (*rocprofiler_query_available_agents)(int version, rp_agents_callback *callback,
                                              size_t agent_size, void *data);
    int (*rocprofiler_query_callback_tracing_kind_operation_name)(uint32_t kind, int32_t operation,
                                                                  const char **name,
                                                                  uint64_t *length);
};
