/* NVIDIA's hardware counters. NVML's GPM gives them where it can give all that is asked, or where
 * CUPTI cannot be used. CUPTI's sampling draws power and keeps other profilers out, and GPM does
 * neither. */
#include "daemon/sampler/nvidia/gpm.h"
#include "daemon/sampler/nvidia/pm_config.h"
#include "daemon/sampler/nvidia/pm_stream.h"
#include "daemon/sampler/privilege.h"
#include "daemon/sampler/watchdog.h"
#include "proto/base/lock.h"
#include "proto/base/sysfs.h"

#define CUDA_KEY "CUDA's start-up"
#define CUPTI_KEY "CUPTI's start-up"
#define CAPABILITY_FIRST 75 /* Turing */

struct nvidia_counters {
    /* Constant after `open`. */
    struct nvml nvml;
    struct cupti cupti;
    struct reason cupti_absence;

    /* Nothing says that CUPTI may start several GPUs at once. A hang in here holds up the other
     * GPUs' starts until the daemon has given the GPU a sampler of its own. */
    pthread_mutex_t starting;
    bool cupti_started;
};

/* A stream comes from either CUPTI or GPM; the other member is NULL. */
struct nvidia_stream {
    struct pm_stream *pm;
    struct gpm *gpm;
};

static int nvidia_counters_open(struct host *host, void **state)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    AUTO_FREE struct nvidia_counters *nvidia = malloc(sizeof(*nvidia));
    if (!nvidia)
        return -ENOMEM;
    *nvidia = (struct nvidia_counters){.starting = PTHREAD_MUTEX_INITIALIZER};

    int r = nvml_load(&nvidia->nvml, &why);
    enum nv_status status = r < 0 ? NV_SUCCESS : nvidia->nvml.init();
    if (r < 0 || status != NV_SUCCESS) {
        host_set_reason(host, "NVML cannot start: %s",
                        r < 0 ? buffer_text(&why) : nvml_explain(&nvidia->nvml, status));
        return -EIO;
    }

    /* A private daemon has the environment of whichever job started it. */
    unsetenv("CUDA_VISIBLE_DEVICES");
    unsetenv("CUDA_INJECTION64_PATH");
    const char *aside = call_begin("", "loading CUPTI", START_TIMEOUT_NS);
    reason_set(&nvidia->cupti_absence, aside);
    if (!aside) {
        if (cupti_load(&nvidia->cupti, &why) < 0)
            reason_set(&nvidia->cupti_absence, buffer_text(&why));
        call_end();
    }
    *state = TAKE(nvidia);
    return 0;
}

static int nvidia_find(const struct nvidia_counters *nvidia, const struct stream_order *order,
                       nv_device *handle, struct buffer *why)
{
    enum nv_status status =
        order->pci ? NV_CALL(&nvidia->nvml, handle_by_pci, order->pci, handle) : NV_ERROR_NOT_FOUND;
    if (status != NV_SUCCESS)
        return FAIL(why, -ENODEV, "NVML cannot open the GPU: %s",
                    nvml_explain(&nvidia->nvml, status));
    return 0;
}

/* What rules CUPTI out before it is tried. */
static int nvidia_check_cupti(const struct nvidia_counters *nvidia, nv_device handle,
                              struct buffer *why)
{
    int major = 0, minor = 0;
    unsigned mode = 0, pending = 0;
    if (NV_CALL(&nvidia->nvml, capability, handle, &major, &minor) == NV_SUCCESS &&
        10 * major + minor < CAPABILITY_FIRST)
        return FAIL(why, -EOPNOTSUPP, "CUPTI samples counters only on Turing and later GPUs");
    if (NV_CALL(&nvidia->nvml, mig_mode, handle, &mode, &pending) == NV_SUCCESS &&
        mode == NV_DEVICE_MIG_ENABLE)
        return FAIL(why, -EOPNOTSUPP, "CUPTI cannot sample a whole GPU while MIG is on");
    if (reason_get(&nvidia->cupti_absence))
        return FAIL(why, -ENOENT, "%s", nvidia->cupti_absence.text);
    return 0;
}

/* The 16-bit operations of a multiprocessor's tensor cores in a cycle, from NVIDIA's white papers;
 * 0 if unknown. It goes by the product's name, because other products with the same chips, such as
 * the H20, are slower. */
static double nvidia_matrix_flop(const struct nvidia_counters *nvidia, nv_device handle)
{
    static const struct {
        const char *product;
        double flop;
    } known[] = {{"H100", 4096},  {"H200", 4096}, {"H800", 4096},
                 {"GH200", 4096}, {"A100", 2048}, {"A800", 2048}};
    char name[NV_DEVICE_NAME_V2_BUFFER_SIZE] = "", *rest = name;
    if (NV_CALL(&nvidia->nvml, name, handle, name, sizeof(name)) != NV_SUCCESS)
        return 0;
    for (const char *word; (word = strsep(&rest, " -"));)
        for (size_t i = 0; i < COUNT_OF(known); i++)
            if (strcmp(word, known[i].product) == 0)
                return known[i].flop;
    return 0;
}

static bool driver_denies_counters(void)
{
    char parameters[8192];
    return sysfs_read_text("/proc/driver/nvidia", "params", parameters, sizeof(parameters)) == 0 &&
           strstr(parameters, "RmProfilingAdminOnly: 1") && !process_may_profile();
}

/* `why` says what is wrong with CUPTI, and stays if there is no GPM either. */
static int nvidia_plan_gpm(const struct nvidia_counters *nvidia, nv_device handle,
                           const struct stream_order *order, struct plan *plan, struct buffer *why)
{
    plan_deinit(plan);
    snprintf(plan->source.text, sizeof(plan->source.text), "NVML GPM (%s)", buffer_text(why));
    return gpm_plan(&nvidia->nvml, handle, order, plan, why);
}

static int nvidia_choose_gpm(const struct nvidia_counters *nvidia, nv_device handle,
                             const struct stream_order *order, struct plan *plan,
                             struct buffer *why)
{
    reason_set(&plan->source, "NVML GPM");
    int r = gpm_plan(&nvidia->nvml, handle, order, plan, why);
    return r == -EOPNOTSUPP ? FAIL(why, -ENODATA, "this GPU has no GPM") : r;
}

/* Starts GPM if it gives every counter of the order, often enough. Otherwise `plan` stays empty. */
static bool nvidia_try_gpm(const struct nvidia_counters *nvidia, nv_device handle,
                           const struct stream_order *order, struct plan *plan, struct gpm **gpm)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    bool serves = order->interval_ns >= GPM_PERIOD_NS &&
                  nvidia_choose_gpm(nvidia, handle, order, plan, &why) == 0;
    ARRAY_FOREACH(column, &plan->columns)
        serves &= !reason_get(&column->absence);
    if (serves && gpm_start(&nvidia->nvml, handle, plan, gpm, &why) == 0)
        return true;
    plan_deinit(plan);
    return false;
}

/* Starting CUDA takes a second, and CUPTI cannot list a GPU's counters without taking them. */
static int nvidia_counters_discover(void *state, const struct stream_order *order,
                                    struct plan *plan, struct buffer *why)
{
    nv_device handle = NULL;
    int r = nvidia_find(state, order, &handle, why);
    if (r < 0)
        return r;
    r = nvidia_check_cupti(state, handle, why);
    if (r == 0 && driver_denies_counters())
        r = FAIL(why, -EPERM, CUPTI_DENIED);
    plan->interval_ns = order->interval_ns;
    plan->matrix_flop = nvidia_matrix_flop(state, handle);
    return r < 0 ? nvidia_plan_gpm(state, handle, order, plan, why)
                 : pm_plan_guess(plan, order->set, why);
}

static int nvidia_start_libraries(struct nvidia_counters *nvidia, struct buffer *why)
{
    const struct cupti *cupti = &nvidia->cupti;
    if (nvidia->cupti_started)
        return 0;
    int error = cupti->cuda_init(0);
    if (error != 0)
        return FAIL(why, -EIO, "CUDA cannot start, with error %d; is nvidia-uvm loaded?", error);
    enum pm_result result = cupti->initialize(&PM_PARAMETERS(pm_initialize));
    nvidia->cupti_started = result == PM_SUCCESS;
    return nvidia->cupti_started ? 0 : cupti_fail(cupti, result, "start", why);
}

static int nvidia_start_cupti(struct nvidia_counters *nvidia, const struct stream_order *order,
                              struct plan *plan, struct pm_stream **stream, struct buffer *why)
{
    /* Waiting for a turn, and starting CUDA for all GPUs, are no sign that this GPU has hung. */
    watchdog_suspend();
    LOCKED(&nvidia->starting);
    const char *aside = call_begin("", CUDA_KEY, START_TIMEOUT_NS / 2);
    int r = aside ? 0 : nvidia_start_libraries(nvidia, why);
    call_end();
    if (r == 0 && !aside)
        aside = call_begin(order->gpu, CUPTI_KEY, START_TIMEOUT_NS / 2);
    if (aside)
        return FAIL(why, -ECANCELED, "%s", aside);
    r = r ?: pm_stream_start(&nvidia->cupti, order, plan, stream, why);
    call_end();
    return r;
}

static int nvidia_counters_start(void *state, const struct stream_order *order, struct plan *plan,
                                 void **device, struct buffer *why)
{
    struct nvidia_counters *nvidia = state;
    nv_device handle = NULL;
    int r = nvidia_find(nvidia, order, &handle, why);
    if (r < 0)
        return r;
    struct nvidia_stream *stream = *device = calloc(1, sizeof(*stream));
    if (!stream)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);

    if (counter_set_is_light(order->set))
        return nvidia_choose_gpm(nvidia, handle, order, plan, why)
                   ?: gpm_start(&nvidia->nvml, handle, plan, &stream->gpm, why);
    if (nvidia_try_gpm(nvidia, handle, order, plan, &stream->gpm))
        return 0;
    plan->matrix_flop = nvidia_matrix_flop(nvidia, handle);

    /* GPM uses the same hardware, so it does not stand in while another profiler has that. */
    r = nvidia_check_cupti(nvidia, handle, why);
    r = r ?: nvidia_start_cupti(nvidia, order, plan, &stream->pm, why);
    if (r == 0 || r == -EBUSY || r == -ENODATA)
        return r;
    r = nvidia_plan_gpm(nvidia, handle, order, plan, why);
    return r ?: gpm_start(&nvidia->nvml, handle, plan, &stream->gpm, why);
}

static int nvidia_counters_read(void *device, struct rows *rows, struct buffer *why)
{
    const struct nvidia_stream *stream = device;
    return stream->pm ? pm_stream_read(stream->pm, rows, why) : gpm_read(stream->gpm, rows, why);
}

static void nvidia_counters_stop(void *device)
{
    AUTO_FREE struct nvidia_stream *stream = device;
    if (stream->pm)
        pm_stream_stop(stream->pm);
    if (stream->gpm)
        gpm_stop(stream->gpm);
}

const struct backend nvidia_counters_backend = {
    .vendor = "nvidia-counters",
    .open = nvidia_counters_open,
    .counters = &(const struct counter_operations){nvidia_counters_discover, nvidia_counters_start,
                                                   nvidia_counters_read, nvidia_counters_stop},
};
