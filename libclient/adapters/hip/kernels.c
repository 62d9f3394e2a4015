/* Dispatches and copies, and the agents and symbols that they refer to. */
#include "libclient/adapters/hip/tool.h"
#include "libclient/adapters/kernels/launches.h"
#include "libclient/adapters/kernels/symbols.h"
#include "libclient/adapters/kernels/tracer.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/lock.h"
#include "proto/base/map.h"

#define DESCRIPTOR_SUFFIX ".kd"

struct agent {
    uint64_t id;
    struct pool_device device;
};

static ARRAY_OF(struct agent) gpus;
static struct launches dispatches;

/* By kernel id. They are kept whether or not the session is recording, and after their code is
 * unloaded, since a dispatch may be reported later still. */
static struct map symbols;
static pthread_mutex_t symbols_lock = PTHREAD_MUTEX_INITIALIZER;

int agents_take(int version, const struct rp_agent **agents, size_t count, void *data)
{
    (void)version, (void)data;
    for (size_t i = 0; i < count; i++) {
        const struct rp_agent *agent = agents[i];
        if (agent->type != RP_AGENT_GPU)
            continue;

        /* A partition has its number where its card has function 0. */
        struct agent gpu = {.id = agent->id};
        device_set_name(&gpu.device, agent->product ?: "");
        pci_address_format(gpu.device.pci, agent->domain, agent->location >> 8,
                           agent->location >> 3, 0);
        if (ARRAY_PUSH(&gpus, gpu) < 0)
            break;
    }
    return 0;
}

static const struct pool_device *gpu_find(uint64_t id)
{
    ARRAY_FOREACH(gpu, &gpus)
        if (gpu->id == id)
            return &gpu->device;
    return NULL;
}

void symbol_take(const struct rp_event *event)
{
    const struct rp_symbol *symbol = event->payload;
    if (event->operation != RP_KERNEL_SYMBOL_REGISTER || event->phase != RP_PHASE_ENTER ||
        !symbol->name)
        return;

    const char *dot = strrchr(symbol->name, '.');
    bool suffixed = dot && strcmp(dot, DESCRIPTOR_SUFFIX) == 0;
    char *name = strndup(symbol->name, suffixed ? (size_t)(dot - symbol->name) : SIZE_MAX);
    LOCKED(&symbols_lock);
    if (name && (map_get(&symbols, symbol->kernel) || map_put(&symbols, symbol->kernel, name) < 0))
        free(name);
}

static const char *symbol_find(uint64_t kernel)
{
    LOCKED(&symbols_lock);
    return map_get(&symbols, kernel);
}

void dispatch_take(const struct rp_event *event)
{
    static const struct pool_device unknown;
    const struct rp_dispatch *dispatch = event->payload;
    struct launch launch;
    if (event->operation == RP_ENQUEUE && event->phase == RP_PHASE_ENTER && tracer_stamp(&launch)) {
        gpureel_tracing_await(&launch);
        launches_add(&dispatches, (uint32_t)dispatch->dispatch, &launch);
    } else if (event->operation == RP_COMPLETE &&
               launches_take(&dispatches, (uint32_t)dispatch->dispatch, &launch)) {
        struct work work = {.name = symbol_name(symbol_find(dispatch->kernel)),
                            .device = gpu_find(dispatch->agent) ?: &unknown,
                            .queue = (uint32_t)dispatch->queue,
                            .start = (int64_t)dispatch->start,
                            .end = (int64_t)dispatch->end};
        gpureel_tracing_record(&launch, &work);
    }
}

static const char *copy_name(int operation, const struct rp_copy *copy)
{
    if (operation == RP_DEVICE_TO_DEVICE)
        return copy->source == copy->destination ? COPY_ON_DEVICE : COPY_BETWEEN_DEVICES;
    return operation == RP_HOST_TO_DEVICE ? COPY_TO_DEVICE : COPY_TO_HOST;
}

/* The exit comes when the copy has finished, on another thread. */
void copy_take(const struct rp_event *event, void **scratch)
{
    const struct rp_copy *copy = event->payload;
    const struct pool_device *device = gpu_find(copy->source) ?: gpu_find(copy->destination);
    if (event->phase == RP_PHASE_ENTER) {
        struct launch *launch = *scratch = device ? malloc(sizeof(*launch)) : NULL;
        if (launch && tracer_stamp(launch))
            gpureel_tracing_await(launch);
    } else if (*scratch) {
        AUTO_FREE struct launch *launch = TAKE(*scratch);
        struct transfer transfer = {copy->size >= sizeof(*copy) ? (int64_t)copy->bytes
                                                                : TRANSFER_UNKNOWN,
                                    TRANSFER_UNKNOWN};
        struct work work = {.name = copy_name(event->operation, copy),
                            .device = device,
                            .start = (int64_t)copy->start,
                            .end = (int64_t)copy->end,
                            .copy = &transfer};
        gpureel_tracing_record(launch, &work);
    }
}
