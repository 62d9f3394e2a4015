/* NVIDIA's GPUs, through NVML. */
#include "daemon/sampler/drm/device.h"
#include "daemon/sampler/nvidia/cards.h"
#include "daemon/sampler/nvidia/gpm.h"
#include "proto/health/events.h"

#define EVENT_WAIT_MS 5000

static int nvidia_open(struct host *host, void **state)
{
    AUTO_FREE struct cards *cards = malloc(sizeof(*cards));
    if (!cards)
        return -ENOMEM;
    *cards = (struct cards){.lock = PTHREAD_MUTEX_INITIALIZER};

    struct nvml *nvml = &cards->nvml;
    CLEANUP(buffer_deinit) struct buffer why = {0};
    int r = nvml_load(nvml, &why);
    if (r < 0) {
        host_set_reason(host, "%s; %s the NVIDIA driver to sample NVIDIA GPUs", buffer_text(&why),
                        r == -ENOENT ? "install" : "reinstall");
        return r;
    }

    host_set_library(host, "NVML");
    enum nv_status status = cards_start(cards, host);
    if (status != NV_SUCCESS) {
        host_set_reason(host, "NVML cannot start: %s", nvml_explain(nvml, status));
        return status == NV_ERROR_DRIVER_NOT_LOADED ? -ENODEV : -EIO;
    }
    if (NV_CALL(nvml, driver_version, cards->driver, sizeof(cards->driver)) == NV_SUCCESS)
        host_set_library(host, "NVML of driver %s", cards->driver);
    if (!nvml->event_wait || NV_CALL(nvml, event_set_create, &cards->events) != NV_SUCCESS)
        cards->events = NULL;

    /* The GPUs are counted last, because starting NVML may be what loads the kernel driver. */
    cards->driver_gpus = driver_count_gpus();
    *state = TAKE(cards);
    return 0;
}

static int nvidia_scan(void *state, struct host *host)
{
    /* NVML sees only the GPUs that were there when it started. */
    struct cards *cards = state;
    size_t present = driver_count_gpus();
    if (present > cards->driver_gpus)
        return -ESTALE;
    cards->driver_gpus = present;
    return cards_scan(cards, host);
}

static int nvidia_attach(void *state, struct sampled_gpu *gpu, void *device)
{
    (void)state;

    /* The quickest sources come first, so that most values of a pass get the same timestamp. */
    nvidia_attach_status(gpu, device);
    nvidia_attach_power(gpu, device);
    nvidia_attach_processes(gpu);
    nvidia_attach_pcie(gpu, device);
    nvidia_attach_health(gpu);
    nvidia_attach_slices(gpu, device);
    return 0;
}

/* Any call of NVML's would wake the GPU. */
static const char *nvidia_obstacle(const void *handle)
{
    const struct nvidia_device *device = handle;
    return pci_device_obstacle(device->folder);
}

static void nvidia_detach(void *handle)
{
    struct nvidia_device *device = handle;
    gpm_query_free(device->nvml, device->traffic.query);
    for (size_t i = 0; i < device->slice_count; i++)
        gpm_query_free(device->nvml, device->slices[i].query);
    ARRAY_FREE(&device->power.samples);
    ARRAY_FREE(&device->processes);
    ARRAY_FREE(&device->loads);
}

static int nvidia_listen(void *state, struct host *host)
{
    struct cards *cards = state;
    if (!cards->events)
        return -EOPNOTSUPP;

    struct nv_event event = {0};
    struct card card;
    enum nv_status status = cards->nvml.event_wait(cards->events, &event, EVENT_WAIT_MS);
    if (status == NV_SUCCESS && event.event_type == NV_EVENT_XID)
        host_event(host, &(struct event_record){
                             .gpu = cards_find(cards, event.device, &card) ? card.id : NULL,
                             .name = EVENT_XID,
                             .code = (int64_t)event.event_data,
                             .text = event_meaning(EVENT_XID, (int64_t)event.event_data).text});

    /* While a GPU is lost, the wait fails at once. */
    if (status != NV_SUCCESS && status != NV_ERROR_TIMEOUT)
        sleep(1);
    return 0;
}

extern const struct backend nvidia_counters_backend;

const struct backend nvidia_backend = {
    .vendor = "nvidia",
    .counting = &nvidia_counters_backend,
    .open = nvidia_open,
    .scan = nvidia_scan,
    .attach = nvidia_attach,
    .obstacle = nvidia_obstacle,
    .detach = nvidia_detach,
    .listen = nvidia_listen,
};
