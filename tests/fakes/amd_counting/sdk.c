/* Device counting as rocprofiler-sdk 0.6 and 1.0 do it, over the GPUs in KFD's topology. Like them
 * it takes KFD's lock when a service is configured, ignores a refusal, and never gives it back. */
#include "tests/fakes/amd_counting/sdk.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base/clock.h"
#include "tests/fakes/amd_counting/definitions.h"
#include "tests/fakes/amd_counting/kfd.h"

#define ERROR(name) ROCPROFILER_STATUS_ERROR_##name
#define AGENTS_MAX 16
#define COUNTERS_MAX 64
#define DEFINITIONS_MAX 128
#define COUNTER_SHIFT 48

/* Its handle is its address. */
struct config {
    uint64_t agent, counters[COUNTERS_MAX];
    size_t count;
};

/* Handles of agents are their nodes' numbers, and those of contexts start at 1. */
static struct {
    rocprofiler_agent_v0_t agents[AGENTS_MAX];
    rocprofiler_agent_mem_bank_t banks[AGENTS_MAX];
    char names[AGENTS_MAX][16];
    size_t agent_count, context_count;
    bool configuring, configured, hsa_started;
    struct context {
        uint64_t agent;
        rocprofiler_device_counting_service_cb_t ask;
        void *data;
        struct config config;
        int64_t started;
    } contexts[AGENTS_MAX];
} sdk;

int rocprofiler_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch)
{
    *major = SDK_MAJOR;
    *minor = SDK_MAJOR ? 0 : getenv("FAKE_ROCM_6_3") ? 5 : 6;
    *patch = 0;
    return 0;
}

const char *rocprofiler_get_status_string(int status)
{
    return status == ERROR(AGENT_ARCH_NOT_SUPPORTED) ? "Agent HW architecture is not supported"
                                                     : "General error";
}

/* Gives -1 if the file is missing. A `key` of NULL stands for a file of one number. */
static long node_read(size_t node, const char *file, const char *key)
{
    char path[128], text[1024] = "";
    snprintf(path, sizeof(path), "/sys/class/kfd/kfd/topology/nodes/%zu/%s", node, file);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0 || close(fd) < 0)
        return -1;
    const char *found = key ? strstr(text, key) : text;
    return found ? strtol(found + strlen(key ?: ""), NULL, 10) : 0;
}

__attribute__((constructor)) static void agents_read(void)
{
    for (size_t i = 0; i < AGENTS_MAX && node_read(i, "gpu_id", NULL) >= 0; i = ++sdk.agent_count) {
        unsigned gfx = node_read(i, "properties", "gfx_target_version");
        snprintf(sdk.names[i], sizeof(sdk.names[i]), "gfx%u%u%x", gfx / 10000, gfx / 100 % 100,
                 gfx % 100);
        sdk.banks[i].width = node_read(i, "mem_banks/0/properties", "width");
        sdk.banks[i].mem_clk_max = node_read(i, "mem_banks/0/properties", "mem_clk_max");
        sdk.agents[i] = (rocprofiler_agent_v0_t){
            .size = sizeof(*sdk.agents),
            .id = i,
            .type = i ? ROCPROFILER_AGENT_TYPE_GPU : ROCPROFILER_AGENT_TYPE_CPU,
            .simd_count = node_read(i, "properties", "simd_count"),
            .simd_per_cu = 4,
            .gfx_target_version = gfx,
            .location_id = node_read(i, "properties", "location_id"),
            .gpu_id = node_read(i, "gpu_id", NULL),
            .mem_banks_count = 1,
            .mem_banks = &sdk.banks[i],
            .name = sdk.names[i]};
    }
}

int rocprofiler_query_available_agents(int version, rocprofiler_query_available_agents_cb_t take,
                                       size_t agent_size, void *data)
{
    const void *agents[AGENTS_MAX];
    if (version != ROCPROFILER_AGENT_INFO_VERSION_0 || agent_size > sizeof(*sdk.agents))
        return ERROR(INCOMPATIBLE_ABI);
    for (size_t i = 0; i < sdk.agent_count; i++)
        agents[i] = &sdk.agents[i];
    return take(version, agents, sdk.agent_count, data);
}

static bool agent_has(uint64_t agent, uint64_t counter)
{
    return strstr(definitions[counter].architectures, sdk.agents[agent].name);
}

int rocprofiler_iterate_agent_supported_counters(uint64_t agent,
                                                 rocprofiler_available_counters_cb_t take,
                                                 void *data)
{
    uint64_t ids[DEFINITIONS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < definition_count; i++)
        if (agent_has(agent, i))
            ids[count++] = i;
    return count ? take(agent, ids, count, data) : ERROR(AGENT_ARCH_NOT_SUPPORTED);
}

int rocprofiler_query_counter_info(uint64_t counter, int version, void *info)
{
    const struct definition *own = &definitions[counter];
    if (version != ROCPROFILER_COUNTER_INFO_VERSION_0)
        return ERROR(INCOMPATIBLE_ABI);
    *(rocprofiler_counter_info_v0_t *)info =
        (rocprofiler_counter_info_v0_t){counter, own->name, "", own->block, own->expression, 0};
    return 0;
}

int rocprofiler_query_record_counter_id(uint64_t instance, uint64_t *counter)
{
    *counter = instance >> COUNTER_SHIFT;
    return 0;
}

int rocprofiler_force_configure(rocprofiler_configure_func_t configure)
{
    uint64_t client[3] = {0};
    if (sdk.configured)
        return ERROR(CONFIGURATION_LOCKED);
    sdk.configured = sdk.configuring = true;
    rocprofiler_tool_configure_result_t *tool = configure(10000 * SDK_MAJOR, "", 0, client);
    tool->initialize(NULL, tool->tool_data);
    sdk.configuring = false;
    return 0;
}

/* rocprofiler-register aborts if a tool is announced and it cannot see the SDK. */
int hsa_init(void)
{
    if (sdk.configured && !dlsym(RTLD_DEFAULT, "rocprofiler_force_configure"))
        abort();
    sdk.hsa_started = sdk.configured && !getenv("ROCR_VISIBLE_DEVICES");
    return 0;
}

int rocprofiler_create_context(uint64_t *context)
{
    if (*context != 0)
        return ERROR(CONTEXT_ID_NOT_ZERO);
    if (!sdk.configuring)
        return ERROR(CONFIGURATION_LOCKED);
    *context = ++sdk.context_count;
    return 0;
}

int rocprofiler_configure_device_counting_service(uint64_t context, uint64_t buffer, uint64_t agent,
                                                  rocprofiler_device_counting_service_cb_t ask,
                                                  void *data)
{
    (void)buffer;
    static int kfd;
    kfd = kfd ?: open("/dev/kfd", O_RDWR | O_CLOEXEC);
    struct kfd_ioctl_profiler_args lock = {KFD_IOC_PROFILER_PMC,
                                           .pmc = {sdk.agents[agent].gpu_id, 1, 1}};
    ioctl(kfd, AMDKFD_IOC_PROFILER, &lock);
    sdk.contexts[context] = (struct context){agent, ask, .data = data};
    return 0;
}

/* Only counters of the hardware: this fake does not work out derived ones. */
int rocprofiler_create_counter_config(uint64_t agent, uint64_t *counters, size_t count,
                                      uint64_t *config)
{
    struct config made = *config ? *(struct config *)*config : (struct config){.agent = agent};
    for (size_t i = 0; i < count; i++) {
        if (!agent_has(agent, counters[i]))
            return ERROR(METRIC_NOT_VALID_FOR_AGENT);
        const struct block *block = block_find(definitions[counters[i]].block);
        if (!block)
            abort();
        made.counters[made.count++] = counters[i];
        int used = 0;
        for (size_t j = 0; j < made.count; j++)
            used += block_find(definitions[made.counters[j]].block) == block;
        if (used > block->counters)
            return ERROR(EXCEEDS_HW_LIMIT);
    }
    *config = (uintptr_t)memcpy(malloc(sizeof(made)), &made, sizeof(made));
    return 0;
}

int rocprofiler_destroy_counter_config(uint64_t config)
{
    free((void *)config);
    return 0;
}

static int context_set_config(uint64_t context, uint64_t config)
{
    if (!config)
        return ERROR(PROFILE_NOT_FOUND);
    if (((struct config *)config)->agent != sdk.contexts[context].agent)
        return ERROR(AGENT_MISMATCH);
    sdk.contexts[context].config = *(struct config *)config;
    return 0;
}

/* SDK 1.0 asserts that no other thread is starting a context. */
int rocprofiler_start_context(uint64_t context)
{
    static atomic_bool starting;
    struct context *own = &sdk.contexts[context];
    if (!own->ask)
        return ERROR(CONTEXT_NOT_FOUND);
    if (!sdk.hsa_started)
        return SDK_MAJOR ? ERROR(HSA_NOT_LOADED) : 0;
    if (own->started)
        return 0;
    if (atomic_exchange(&starting, true) && SDK_MAJOR)
        abort();
    own->ask(context, own->agent, context_set_config, own->data);
    usleep(20000);
    own->started = clock_now();
    starting = false;
    return 0;
}

int rocprofiler_stop_context(uint64_t context)
{
    bool running = sdk.contexts[context].started;
    sdk.contexts[context].started = 0;
    return running ? 0 : ERROR(CONTEXT_NOT_FOUND);
}

/* Of each instance. SQ sees other processes' waves only while KFD has switched them on. */
static double counter_value(const struct definition *counter, const rocprofiler_agent_v0_t *agent,
                            double cycles)
{
    __typeof__(fake_kfd_counts_all) *counts_all = dlsym(RTLD_DEFAULT, "fake_kfd_counts_all");
    double value = cycles * counter->per_cycle / block_find(counter->block)->instances;
    if (strcmp(counter->block, "SQ") == 0)
        value *= counts_all(agent->gpu_id) ? agent->simd_count / agent->simd_per_cu : 0;
    return floor(counter->wrap ? fmod(value, counter->wrap) : value);
}

int rocprofiler_sample_device_counting_service(uint64_t context, uint64_t user_data, int flags,
                                               rocprofiler_counter_record_t *records, size_t *count)
{
    const struct context *own = &sdk.contexts[context];
    double cycles = (double)(clock_now() - own->started) / NS_PER_S * CLOCK_HZ;
    (void)flags;
    if (!own->started)
        return ERROR(CONTEXT_NOT_STARTED);

    size_t room = *count;
    *count = 0;
    for (size_t i = 0; i < own->config.count; i++) {
        uint64_t id = own->config.counters[i];
        const struct definition *counter = &definitions[id];
        double value = counter_value(counter, &sdk.agents[own->agent], cycles);
        for (int j = 0; counter->per_cycle >= 0 && j < block_find(counter->block)->instances; j++)
            if ((*count)++ < room)
                records[*count - 1] = (rocprofiler_counter_record_t){id << COUNTER_SHIFT | j, value,
                                                                     0, user_data, own->agent};
    }
    return *count > room ? ERROR(OUT_OF_RESOURCES) : 0;
}
