#include "daemon/hardware/hardware.h"

#include "daemon/hardware/counters.h"
#include "daemon/hardware/gpu_choice.h"

/* How long a batch is waited for. */
#define BATCH_TIMEOUT_NS (SAMPLING_GRACE_NS + 20 * NS_PER_MS)

void hardware_init(struct hardware *hardware, sd_event *event, int simulate, const char *socket_dir)
{
    *hardware = (struct hardware){0};
    for (const struct vendor *vendor = vendors; vendor < vendors + VENDOR_COUNT; vendor++) {
        if ((vendor == &vendors[VENDOR_sim]) != (simulate > 0))
            continue;
        size_t i = hardware->count++;
        struct launcher launcher = {vendor->name, .socket_dir = simulate ? NULL : socket_dir};
        supervisor_init(&hardware->supervisors[i], event, &hardware->inventory,
                        (struct origin){vendor->name, .counters = false}, launcher, simulate);
        hardware->supervisors[i].holds_gpus_open = vendor->holds_gpus_open;
        launcher.name = vendor->counter_sampler;
        supervisor_init(&hardware->counters[i], event, &hardware->inventory,
                        (struct origin){vendor->name, .counters = true}, launcher, simulate);
    }
    supervisor_init(&hardware->host, event, &hardware->inventory,
                    (struct origin){DEVICE_HOST, .counters = false},
                    (struct launcher){DEVICE_HOST, .socket_dir = socket_dir}, 0);
}

void hardware_deinit(struct hardware *hardware)
{
    for (size_t i = 0; i < hardware->count; i++) {
        supervisor_deinit(&hardware->counters[i]);
        supervisor_deinit(&hardware->supervisors[i]);
    }
    if (hardware->host.inventory) /* not if the daemon failed before hardware_init */
        supervisor_deinit(&hardware->host);
    inventory_deinit(&hardware->inventory);
}

bool hardware_discover(struct hardware *hardware, int64_t since)
{
    bool discovered = true;
    HARDWARE_FOREACH(supervisor, hardware) {
        if (supervisor->ready || (supervisor->discovered && supervisor->discovered >= since))
            continue;
        /* A sampler that keeps failing is not waited for; its restart is already planned. */
        if (supervisor->discovered && supervisor->shared.failures_unready &&
            supervisor->shared.restart_at > clock_now() + NS_PER_S)
            continue;
        supervisor->discovery_asked = true;
        discovered = false;
    }
    return discovered;
}

bool hardware_is_scanning(const struct hardware *hardware)
{
    HARDWARE_FOREACH(supervisor, hardware)
        if (supervisor->holds_gpus_open && supervisor_is_running(supervisor) &&
            supervisor->synced < hardware->scan_id && !supervisor->shared.failures_unready)
            return true;
    return false;
}

bool hardware_discovery_for(struct hardware *hardware, const struct request *request, int64_t since,
                            int64_t began)
{
    if (!gpu_choice_names_unknown_part(request, &hardware->inventory))
        return hardware_discover(hardware, since);

    if (hardware->scan_asked < began) {
        hardware->scan_asked = clock_now();
        hardware->scan_id = hardware_sync(hardware, false);
        HARDWARE_FOREACH(supervisor, hardware)
            supervisor->sync_asked.scan |= supervisor->holds_gpus_open;
    }
    return hardware_discover(hardware, began) && !hardware_is_scanning(hardware);
}

static bool selection_wants(const struct selection *selection, enum metric metric, bool of_host)
{
    return metric_is_of_host(metric) == of_host &&
           catalogue_list_selects(selection->metrics, catalogue[metric].name);
}

static void gpu_gather_wants(const struct gpu *gpu, const struct selection *const *selections,
                             size_t count, int64_t wanted_ns[METRIC_COUNT])
{
    for (size_t i = 0; i < count; i++) {
        const struct selection *selection = selections[i];
        if (!selection_has_device(selection, gpu))
            continue;
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            if ((!wanted_ns[metric] || selection->interval_ns < wanted_ns[metric]) &&
                selection_wants(selection, metric, gpu_is_of(gpu, DEVICE_HOST)))
                wanted_ns[metric] = selection->interval_ns;
    }
}

static void supervisor_want(struct supervisor *supervisor,
                            const struct selection *const *selections, size_t count)
{
    supervisor->sampling = false;
    ARRAY_FOREACH(slot, &supervisor->inventory->devices) {
        struct gpu *gpu = *slot;
        int64_t wanted_ns[METRIC_COUNT] = {0};
        if (!gpu_is_of(gpu, supervisor->origin.vendor))
            continue;

        gpu_gather_wants(gpu, selections, count, wanted_ns);
        supervisor->want_changed |= memcmp(gpu->wanted_ns, wanted_ns, sizeof(wanted_ns)) != 0;
        memcpy(gpu->wanted_ns, wanted_ns, sizeof(wanted_ns));
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            supervisor->sampling |= wanted_ns[metric] != 0;
    }
}

void hardware_want(struct hardware *hardware, const struct selection *const *selections,
                   size_t count)
{
    HARDWARE_FOREACH(supervisor, hardware)
        supervisor_want(supervisor, selections, count);
}

void hardware_want_host(struct hardware *hardware, const struct selection *const *selections,
                        size_t count, process_root_array *roots)
{
    struct supervisor *host = &hardware->host;
    supervisor_want(host, selections, count);
    hardware->host_is_wanted = false;
    for (size_t i = 0; i < count; i++)
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            hardware->host_is_wanted |= selection_wants(selections[i], metric, true);

    size_t size = roots->count * sizeof(*roots->items);
    host->want_changed |= roots->count != host->roots.count ||
                          (size > 0 && memcmp(roots->items, host->roots.items, size) != 0);
    ARRAY_FREE(&host->roots);
    host->roots = *roots;
    *roots = (process_root_array){0};
}

void hardware_want_counters(struct hardware *hardware, const struct selection *const *selections,
                            size_t count)
{
    ARRAY_FOREACH(gpu, &hardware->inventory.gpus)
        counters_want(&hardware->inventory, *gpu, selections, count);
}

int64_t hardware_sync(struct hardware *hardware, bool settle)
{
    hardware->sync_id++;
    HARDWARE_FOREACH(supervisor, hardware) {
        supervisor->sync_asked.id = hardware->sync_id;
        supervisor->sync_asked.settle |= settle;
    }
    for (size_t i = 0; i < hardware->count; i++)
        hardware->counters[i].sync_asked.id = hardware->sync_id;
    hardware->host.sync_asked.id = hardware->sync_id;
    return hardware->sync_id;
}

bool hardware_is_synced(const struct hardware *hardware, int64_t id)
{
    HARDWARE_FOREACH(supervisor, hardware)
        if ((supervisor->sampling || supervisor->discovery_asked) && supervisor->synced < id &&
            !(supervisor->discovered && supervisor->shared.failures_unready))
            return false;
    return id <= hardware->sync_passed_on;
}

bool hardware_counters_are_synced(const struct hardware *hardware, int64_t id)
{
    for (size_t i = 0; i < hardware->count; i++)
        if (hardware->counters[i].sampling && hardware->counters[i].ready &&
            hardware->counters[i].synced < id)
            return false;
    return true;
}

bool hardware_host_is_synced(const struct hardware *hardware, int64_t id)
{
    return !hardware->host.sampling || !hardware->host.ready || hardware->host.synced >= id;
}

/* Why a sampler of counters can serve none of its GPUs, or NULL. */
static const char *counters_obstacle(const struct supervisor *supervisor)
{
    bool current = supervisor->ready || supervisor->shared.failures_unready;
    return current && supervisor->status ? supervisor->status->reason : NULL;
}

static void hardware_step_counters(struct hardware *hardware, struct supervisor *supervisor,
                                   struct alarm *alarm)
{
    const char *obstacle = counters_obstacle(supervisor);
    supervisor->sampling = false;
    ARRAY_FOREACH(slot, &hardware->inventory.gpus) {
        struct gpu *gpu = *slot;
        if (!gpu_is_of(gpu, supervisor->origin.vendor))
            continue;
        supervisor->sampling |= counters_order(gpu, &(struct stream_order){0});

        /* Nobody waits for the counters of a GPU that does not answer. */
        const char *trouble = obstacle ?: gpu->counters.live ? NULL : gpu->trouble;
        if (trouble && counters_fail(&hardware->inventory, gpu, trouble))
            alarm_again(alarm);
        supervisor->want_changed |= gpu->counters.changed;
        gpu->counters.changed = false;
    }
    supervisor_step(supervisor, alarm);
}

static bool hardware_has_gpus_of(const struct hardware *hardware, const char *vendor)
{
    ARRAY_FOREACH(gpu, &hardware->inventory.devices)
        if (gpu_is_of(*gpu, vendor))
            return true;
    return false;
}

void hardware_step(struct hardware *hardware, bool in_use, struct alarm *alarm)
{
    bool running = false;
    if (hardware->sync_passed_on < hardware->sync_id)
        alarm_again(alarm);
    hardware->sync_passed_on = hardware->sync_id;

    HARDWARE_FOREACH(supervisor, hardware) {
        /* A vendor's first GPU may come with a driver that is loaded later. */
        if (in_use && !supervisor->ready &&
            alarm->now - supervisor->discovered > DISCOVERY_AGE_MAX_NS &&
            !hardware_has_gpus_of(hardware, supervisor->origin.vendor))
            supervisor->discovery_asked = true;
        supervisor->discovery_asked &= in_use;
        supervisor_step(supervisor, alarm);
        running |= supervisor_is_running(supervisor);
    }
    for (size_t i = 0; i < hardware->count; i++) {
        hardware_step_counters(hardware, &hardware->counters[i], alarm);
        running |= supervisor_is_running(&hardware->counters[i]);
    }
    hardware->host.discovery_asked = hardware->host_is_wanted && !hardware->host.ready;
    supervisor_step(&hardware->host, alarm);
    running |= supervisor_is_running(&hardware->host);

    if (running) {
        (void)hardware_batch_is_in(hardware, hardware_next_batch(hardware, alarm->now), alarm);
    } else if (!in_use) {
        inventory_deinit(&hardware->inventory);
        HARDWARE_FOREACH(supervisor, hardware)
            supervisor->discovered = 0;
    }
}

void hardware_reap(struct hardware *hardware)
{
    for (size_t i = 0; i < hardware->count; i++) {
        supervisor_reap(&hardware->supervisors[i]);
        supervisor_reap(&hardware->counters[i]);
    }
    supervisor_reap(&hardware->host);
}

/* The latest batch that every sampler at work has sent, or 0 if none is at work. */
static int64_t hardware_batched(const struct hardware *hardware)
{
    const struct supervisor *host = &hardware->host;
    int64_t batched = host->sampling && host->ready ? host->batched : TIME_NEVER;
    for (size_t i = 0; i < hardware->count; i++) {
        if (hardware->supervisors[i].sampling)
            batched = MIN(batched, hardware->supervisors[i].batched);
        if (hardware->counters[i].sampling)
            batched = MIN(batched, hardware->counters[i].batched);
    }
    return batched == TIME_NEVER ? 0 : batched;
}

int64_t hardware_next_batch(const struct hardware *hardware, int64_t now)
{
    int64_t past = MAX(now - BATCH_TIMEOUT_NS, hardware_batched(hardware));
    return (past / SAMPLING_BATCH_NS + 1) * SAMPLING_BATCH_NS;
}

bool hardware_batch_is_in(const struct hardware *hardware, int64_t batch, struct alarm *alarm)
{
    return hardware_batched(hardware) >= batch || alarm_due(alarm, batch + BATCH_TIMEOUT_NS);
}

const char *hardware_vendor_trouble(const struct hardware *hardware,
                                    const struct supervisor *supervisor)
{
    const struct backend_status *status = supervisor->status;
    bool settled = supervisor->discovered && !supervisor->discovery_asked;
    return settled && status && status->failed &&
                   !hardware_has_gpus_of(hardware, supervisor->origin.vendor)
               ? status->reason
               : NULL;
}

const char *hardware_gpu_trouble(const struct hardware *hardware, const struct gpu *gpu)
{
    HARDWARE_FOREACH(supervisor, hardware)
        if (gpu_is_of(gpu, supervisor->origin.vendor) && supervisor->shared.failures_unready &&
            supervisor->status && supervisor->status->reason)
            return supervisor->status->reason;
    return gpu->trouble ?: gpu->record->reason;
}

struct series_record hardware_describe_series(const struct hardware *hardware,
                                              const struct series *series)
{
    const char *trouble = hardware_gpu_trouble(hardware, series->gpu);
    struct series_record record = *series->record;
    record.id = series->serial;
    record.reason = trouble ?: series->available ? NULL : record.reason;
    return record;
}
