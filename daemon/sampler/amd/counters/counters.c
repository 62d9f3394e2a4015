/* AMD's hardware counters: rocprofiler-sdk's device counting, polled from this process. */
#include <math.h>

#include "daemon/sampler/amd/counters/choice.h"
#include "daemon/sampler/amd/counters/profiler_lock.h"
#include "daemon/sampler/watchdog.h"
#include "proto/base/lock.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"
#include "proto/gpu_id.h"

#define GFX_RDNA3 110000
#define LATE_INTERVALS_MAX 8
#define LATE "the sampler was held up, and AMD's counters keep no history"

struct counted_agent {
    const struct rp_device *info; /* the SDK keeps it */
    char pci[PCI_ADDRESS_SIZE];
    uint64_t context, config;
    int status; /* of making the context */
};

struct amd_counters {
    /* Constant after `open`, but for the agents' contexts. */
    struct counting_sdk sdk;
    struct profiler_lock lock;
    ARRAY_OF(struct counted_agent) agents;

    /* The SDK asserts that no two contexts start at once. */
    pthread_mutex_t starting;
    bool configured, started;
};

typedef ARRAY_OF(struct rp_count) rp_count_array;

struct amd_stream {
    struct amd_counters *amd;
    struct counted_agent *agent;
    struct counter_choice choice;
    int64_t interval_ns;

    rp_count_array counts, earlier;
    int64_t since; /* when `earlier` was taken */
    struct increase *increases;
    double *values;
};

/* The SDK's way into a tool takes no argument of ours. */
static struct amd_counters process_state = {.starting = PTHREAD_MUTEX_INITIALIZER};

static int agents_take(int version, const struct rp_device **agents, size_t count, void *data)
{
    struct amd_counters *amd = data;
    (void)version;
    for (size_t i = 0; i < count; i++) {
        /* A partition has its number where its card has function 0. */
        struct counted_agent agent = {.info = agents[i]};
        uint32_t location = agents[i]->location_id;
        pci_address_format(agent.pci, agents[i]->domain, location >> 8, location >> 3, 0);
        if (agents[i]->type == RP_AGENT_TYPE_GPU && ARRAY_PUSH(&amd->agents, agent) < 0)
            return RP_STATUS_ERROR_OUT_OF_RESOURCES;
    }
    return RP_STATUS_SUCCESS;
}

static int amd_counters_open(struct host *host, void **state)
{
    /* A private daemon has the environment of whichever job started it. */
    static const char *const inherited[] = {"ROCR_VISIBLE_DEVICES", "ROCP_TOOL_LIBRARIES",
                                            "HSA_TOOLS_LIB", "HSA_OVERRIDE_GFX_VERSION",
                                            "HSA_TOOLS_DISABLE_REGISTER"};
    for (size_t i = 0; i < COUNT_OF(inherited); i++)
        unsetenv(inherited[i]);

    CLEANUP(buffer_deinit) struct buffer why = {0};
    struct amd_counters *amd = *state = &process_state;
    int r = sdk_load(&amd->sdk, &why) ?: profiler_lock_open(&amd->lock, &why);
    int status = r < 0 ? RP_STATUS_SUCCESS
                       : amd->sdk.agents(RP_AGENT_INFO_VERSION_0, agents_take,
                                         sizeof(struct rp_device), amd);
    if (status != RP_STATUS_SUCCESS)
        r = sdk_fail(&amd->sdk, status, "list the GPUs", &why);
    if (r < 0)
        host_set_reason(host, "%s", buffer_text(&why));
    return r;
}

/* In its other power states, such a card switches its counters off. */
static int agent_check_power_state(const struct counted_agent *agent, struct buffer *why)
{
    char folder[64], level[32] = "";
    snprintf(folder, sizeof(folder), "/sys/bus/pci/devices/%s", agent->pci);
    if (agent->info->gfx_target_version < GFX_RDNA3)
        return 0;
    sysfs_read_text(folder, "power_dpm_force_performance_level", level, sizeof(level));
    return text_after(level, "profile_")
               ? 0
               : FAIL(why, -EAGAIN,
                      "this GPU counts only in a stable power state, which lowers its clock: "
                      "`amd-smi set -g GPU -l stable_std`");
}

static int amd_find_agent(struct amd_counters *amd, const struct stream_order *order,
                          struct counted_agent **found, struct buffer *why)
{
    size_t count = 0;
    ARRAY_FOREACH(agent, &amd->agents)
        if (text_equal(agent->pci, order->pci) && count++ == 0)
            *found = agent;
    if (count == 0)
        return FAIL(why, -ENODEV, "rocprofiler-sdk does not list this GPU");

    /* The card has one lock, and taking it switches counting on for one partition. */
    if (count > 1)
        return FAIL(why, -EOPNOTSUPP, "amdgpu cannot count all of a partitioned GPU");
    return agent_check_power_state(*found, why);
}

/* Starting the SDK would take every GPU's counters, so this does not learn which fit together. */
static int amd_counters_discover(void *state, const struct stream_order *order, struct plan *plan,
                                 struct buffer *why)
{
    struct amd_counters *amd = state;
    struct counted_agent *agent = NULL;
    int r = amd_find_agent(amd, order, &agent, why);
    if (r < 0)
        return r;
    CLEANUP(choice_deinit)
    struct counter_choice choice = {&amd->sdk, .formulas.agent = agent->info};
    return choice_fill(&choice, order, plan, why);
}

static void agent_give_config(uint64_t context, uint64_t id, rp_set_config *set, void *data)
{
    (void)id;
    set(context, ((const struct counted_agent *)data)->config);
}

/* Contexts can be made only here, once in a process, so every GPU gets one. */
static int tool_initialize(void *finalizer, void *data)
{
    struct amd_counters *amd = data;
    (void)finalizer;
    ARRAY_FOREACH(agent, &amd->agents) {
        agent->status = amd->sdk.create_context(&agent->context)
                            ?: amd->sdk.add_counting(agent->context, 0, agent->info->id,
                                                     agent_give_config, agent);
        profiler_lock_release(&amd->lock, agent->info->gpu_id);
    }
    return 0;
}

static struct rp_setup *tool_configure(uint32_t version, const char *version_text,
                                       uint32_t priority, void *client)
{
    static struct rp_setup setup = {sizeof(setup), tool_initialize, .data = &process_state};
    (void)version, (void)version_text, (void)priority, (void)client;
    return &setup;
}

static int amd_start_libraries(struct amd_counters *amd, struct buffer *why)
{
    int status = amd->configured ? RP_STATUS_SUCCESS : amd->sdk.force_configure(tool_configure);
    if (status != RP_STATUS_SUCCESS)
        return sdk_fail(&amd->sdk, status, "start", why);
    amd->configured = true;
    if (!amd->started && (status = amd->sdk.hsa_init()) != 0)
        return FAIL(why, -EIO, "ROCm's HSA runtime cannot start, with status %#x; see `rocminfo`",
                    status);
    amd->started = true;
    return 0;
}

/* The SDK says how much room it needs only by failing. */
static int stream_sample(struct amd_stream *stream, int64_t *time, struct buffer *why)
{
    const struct counting_sdk *sdk = &stream->amd->sdk;
    rp_count_array *counts = &stream->counts;
    int status = RP_STATUS_ERROR_OUT_OF_RESOURCES;
    counts->count = MAX(stream->earlier.count, 1);
    for (int tries = 0; status == RP_STATUS_ERROR_OUT_OF_RESOURCES && tries < 2; tries++) {
        if (ARRAY_RESERVE(counts, counts->count) < 0)
            return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
        *time = clock_now();
        status = sdk->sample(stream->agent->context, 0, 0, counts->items, &counts->count);
    }
    return status == RP_STATUS_SUCCESS ? 0 : sdk_fail(sdk, status, "read the counters", why);
}

static void stream_advance(struct amd_stream *stream, int64_t time)
{
    rp_count_array spare = stream->earlier;
    stream->earlier = stream->counts;
    stream->counts = spare;
    stream->since = time;
}

static int stream_begin(struct amd_stream *stream, const struct stream_order *order,
                        struct plan *plan, struct buffer *why)
{
    const struct counting_sdk *sdk = &stream->amd->sdk;
    struct counted_agent *agent = stream->agent;
    if (agent->status != RP_STATUS_SUCCESS)
        return sdk_fail(sdk, agent->status, "count on this GPU", why);
    int r = choice_fill(&stream->choice, order, plan, why)
                ?: profiler_lock_take(&stream->amd->lock, agent->info->gpu_id, why);
    if (r < 0)
        return r;

    stream->interval_ns = plan->interval_ns;
    stream->increases = calloc(stream->choice.formulas.hardware.count, sizeof(struct increase));
    stream->values = calloc(plan->inputs.count, sizeof(double));
    if (!stream->increases || !stream->values)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
    int status = choice_configure(&stream->choice, &agent->config) ?: sdk->start(agent->context);
    if (status != RP_STATUS_SUCCESS)
        return sdk_fail(sdk, status, "start the counters", why);

    int64_t time;
    if ((r = stream_sample(stream, &time, why)) == 0)
        stream_advance(stream, time);
    return r;
}

static int amd_counters_start(void *state, const struct stream_order *order, struct plan *plan,
                              void **device, struct buffer *why)
{
    struct amd_counters *amd = state;
    struct counted_agent *agent = NULL;
    int r = amd_find_agent(amd, order, &agent, why);
    if (r < 0)
        return r;
    struct amd_stream *stream = *device = malloc(sizeof(*stream));
    if (!stream)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
    *stream =
        (struct amd_stream){amd, agent, .choice = {&amd->sdk, true, .formulas.agent = agent->info}};

    /* Waiting for a turn, and starting ROCm for all GPUs, are no sign that this GPU has hung. */
    watchdog_suspend();
    LOCKED(&amd->starting);
    const char *aside = call_begin("", "ROCm's start-up", START_TIMEOUT_NS / 2);
    r = aside ? FAIL(why, -ECANCELED, "%s", aside) : amd_start_libraries(amd, why);
    call_end();
    return r ?: stream_begin(stream, order, plan, why);
}

/* An instance that has wrapped, or has changed its place, leaves its counter without a value. */
static void stream_find_increases(struct amd_stream *stream)
{
    const struct formulas *formulas = &stream->choice.formulas;
    for (size_t i = 0; i < formulas->hardware.count; i++)
        stream->increases[i] = (struct increase){.least = INFINITY};

    for (size_t i = 0; i < stream->counts.count; i++) {
        const struct rp_count *now = &stream->counts.items[i];
        const struct rp_count *before =
            i < stream->earlier.count ? &stream->earlier.items[i] : NULL;
        double rise = before && before->id == now->id && before->counter_value <= now->counter_value
                          ? now->counter_value - before->counter_value
                          : NAN;
        uint64_t counter = 0;
        stream->amd->sdk.counter_of(now->id, &counter);
        ARRAY_FOREACH(id, &formulas->hardware) {
            struct increase *own = &stream->increases[id - formulas->hardware.items];
            if (*id == counter)
                *own = (struct increase){own->sum + rise, fmin(own->least, rise),
                                         fmax(own->most, rise), own->instances + 1};
        }
    }
}

/* Readers take each sample for one interval's, so a late one's mean is given for each that it
 * covers. One that is much later leaves a gap. */
static void stream_deliver(struct amd_stream *stream, int64_t time, struct rows *rows)
{
    const struct counter_choice *choice = &stream->choice;
    int64_t elapsed = time - stream->since;
    int64_t parts = MAX((elapsed + stream->interval_ns / 2) / stream->interval_ns, 1);
    for (size_t i = 0; i < choice->roots.count; i++)
        stream->values[i] =
            formulas_evaluate(&choice->formulas, choice->roots.items[i], stream->increases) /
            (rows->plan->inputs.items[i].amount ? (double)parts : 1);

    rows_expect_loss(rows, LATE);
    for (int64_t i = 0; i < parts && parts <= LATE_INTERVALS_MAX; i++)
        rows_add(rows, stream->since + elapsed * i / parts,
                 stream->since + elapsed * (i + 1) / parts, stream->values);
}

static int amd_counters_read(void *device, struct rows *rows, struct buffer *why)
{
    struct amd_stream *stream = device;
    if (clock_now() - stream->since < stream->interval_ns * 3 / 4)
        return 0;
    int64_t time;
    int r = agent_check_power_state(stream->agent, why) ?: stream_sample(stream, &time, why);
    if (r < 0)
        return r;

    stream_find_increases(stream);
    stream_deliver(stream, time, rows);
    stream_advance(stream, time);
    return 0;
}

static void amd_counters_stop(void *device)
{
    AUTO_FREE struct amd_stream *stream = device;
    struct counted_agent *agent = stream->agent;
    if (agent->config) {
        stream->amd->sdk.stop(agent->context);
        stream->amd->sdk.destroy_config(agent->config);
        agent->config = 0;
    }
    profiler_lock_release(&stream->amd->lock, agent->info->gpu_id);
    choice_deinit(&stream->choice);
    ARRAY_FREE(&stream->counts);
    ARRAY_FREE(&stream->earlier);
    free(stream->increases);
    free(stream->values);
}

const struct backend amd_counters_backend = {
    .vendor = "amd-counters",
    .open = amd_counters_open,
    .counters = &(const struct counter_operations){amd_counters_discover, amd_counters_start,
                                                   amd_counters_read, amd_counters_stop},
};
