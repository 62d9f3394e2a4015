#include "daemon/hardware/hub.h"

#include "daemon/hardware/counters.h"
#include "daemon/hardware/gpu_choice.h"

/* How long a batch is waited for. */
#define BATCH_PATIENCE_NS (SAMPLING_GRACE_NS + 20 * NS_PER_MS)

#define NO_COUNTERS "gpureel cannot record the hardware counters of AMD GPUs; use rocprofv3"

struct vendor {
    const char *name;
    const char *counters; /* the name of its sampler of counters, if it has one */
    bool holds_gpus_open; /* as in struct supervisor */
};

static const struct vendor simulator[] = {{"sim", "sim-counters", false}};
static const struct vendor vendors[HUB_VENDORS_MAX] = {
    {"nvidia", "nvidia-counters", true},
    {"amd", NULL, false},
    {"intel", "intel-counters", false},
};

void hub_init(struct hub *hub, sd_event *event, int simulate, const char *socket_dir)
{
    *hub = (struct hub){.count = simulate ? COUNT_OF(simulator) : COUNT_OF(vendors)};
    for (size_t i = 0; i < MIN(hub->count, HUB_VENDORS_MAX); i++) {
        const struct vendor *vendor = simulate ? simulator : &vendors[i];
        struct launcher launcher = {vendor->name, .socket_dir = simulate ? NULL : socket_dir};
        supervisor_init(&hub->supervisors[i], event, &hub->inventory,
                        (struct origin){vendor->name, .counters = false}, launcher, simulate);
        hub->supervisors[i].holds_gpus_open = vendor->holds_gpus_open;
        launcher.name = vendor->counters;
        supervisor_init(&hub->counters[i], event, &hub->inventory,
                        (struct origin){vendor->name, .counters = true}, launcher, simulate);
    }
}

void hub_deinit(struct hub *hub)
{
    for (size_t i = 0; i < hub->count; i++) {
        supervisor_deinit(&hub->counters[i]);
        supervisor_deinit(&hub->supervisors[i]);
    }
    inventory_deinit(&hub->inventory);
}

bool hub_survey(struct hub *hub, int64_t since)
{
    bool surveyed = true;
    HUB_FOREACH(supervisor, hub) {
        if (supervisor->ready || (supervisor->surveyed && supervisor->surveyed >= since))
            continue;
        /* One that keeps failing has its answer already, and is tried again in its own time. */
        if (supervisor->surveyed && supervisor->shared.failures_unready &&
            supervisor->shared.restart_at > clock_now() + NS_PER_S)
            continue;
        supervisor->survey_asked = true;
        surveyed = false;
    }
    return surveyed;
}

bool hub_is_scanning(const struct hub *hub)
{
    HUB_FOREACH(supervisor, hub)
        if (supervisor->holds_gpus_open && supervisor_is_running(supervisor) &&
            supervisor->synced < hub->scan_id && !supervisor->shared.failures_unready)
            return true;
    return false;
}

bool hub_survey_for(struct hub *hub, const struct request *request, int64_t since, int64_t began)
{
    if (!gpu_choice_names_unknown_part(request, &hub->inventory))
        return hub_survey(hub, since);

    if (hub->scan_asked < began) {
        hub->scan_asked = clock_now();
        hub->scan_id = hub_sync(hub, false);
        HUB_FOREACH(supervisor, hub)
            supervisor->sync_asked.scan |= supervisor->holds_gpus_open;
    }
    return hub_survey(hub, began) && !hub_is_scanning(hub);
}

static void gpu_gather_wants(const struct gpu *gpu, const struct selection *const *selections,
                             size_t count, int64_t wanted_ns[METRIC_COUNT])
{
    for (size_t i = 0; i < count; i++) {
        const struct selection *selection = selections[i];
        if (!selection_has_gpu(selection, gpu->record->id))
            continue;
        for (int metric = 0; metric < METRIC_COUNT; metric++)
            if ((!wanted_ns[metric] || selection->interval_ns < wanted_ns[metric]) &&
                catalogue_list_selects(selection->metrics, catalogue[metric].name))
                wanted_ns[metric] = selection->interval_ns;
    }
}

void hub_want(struct hub *hub, const struct selection *const *selections, size_t count)
{
    HUB_FOREACH(supervisor, hub) {
        supervisor->sampling = false;
        ARRAY_FOREACH(slot, &hub->inventory.gpus) {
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
}

void hub_want_counters(struct hub *hub, const struct selection *const *selections, size_t count)
{
    ARRAY_FOREACH(gpu, &hub->inventory.gpus)
        counters_want(&hub->inventory, *gpu, selections, count);
}

int64_t hub_sync(struct hub *hub, bool settle)
{
    hub->sync_id++;
    HUB_FOREACH(supervisor, hub) {
        supervisor->sync_asked.id = hub->sync_id;
        supervisor->sync_asked.settle |= settle;
    }
    for (size_t i = 0; i < hub->count; i++)
        hub->counters[i].sync_asked.id = hub->sync_id;
    return hub->sync_id;
}

bool hub_is_synced(const struct hub *hub, int64_t id)
{
    HUB_FOREACH(supervisor, hub)
        if ((supervisor->sampling || supervisor->survey_asked) && supervisor->synced < id &&
            !(supervisor->surveyed && supervisor->shared.failures_unready))
            return false;
    return id <= hub->sync_passed_on;
}

bool hub_counters_are_synced(const struct hub *hub, int64_t id)
{
    for (size_t i = 0; i < hub->count; i++)
        if (hub->counters[i].sampling && hub->counters[i].ready && hub->counters[i].synced < id)
            return false;
    return true;
}

/* Why a sampler of counters can serve none of its GPUs, or NULL. */
static const char *counters_obstacle(const struct supervisor *supervisor)
{
    if (!supervisor->shared.launcher.name)
        return NO_COUNTERS;
    bool current = supervisor->ready || supervisor->shared.failures_unready;
    return current && supervisor->status ? supervisor->status->reason : NULL;
}

static void hub_step_counters(struct hub *hub, struct supervisor *supervisor, struct alarm *alarm)
{
    const char *obstacle = counters_obstacle(supervisor);
    supervisor->sampling = false;
    ARRAY_FOREACH(slot, &hub->inventory.gpus) {
        struct gpu *gpu = *slot;
        if (!gpu_is_of(gpu, supervisor->origin.vendor))
            continue;
        supervisor->sampling |=
            supervisor->shared.launcher.name && counters_order(gpu, &(struct stream_order){0});

        /* Nobody waits for the counters of a GPU that does not answer. */
        const char *trouble = obstacle ?: gpu->counters.live ? NULL : gpu->trouble;
        if (trouble && counters_fail(&hub->inventory, gpu, trouble))
            alarm_again(alarm);
        supervisor->want_changed |= gpu->counters.changed;
        gpu->counters.changed = false;
    }
    supervisor_step(supervisor, alarm);
}

static bool hub_has_gpus_of(const struct hub *hub, const char *vendor)
{
    ARRAY_FOREACH(gpu, &hub->inventory.gpus)
        if (gpu_is_of(*gpu, vendor))
            return true;
    return false;
}

void hub_step(struct hub *hub, bool in_use, struct alarm *alarm)
{
    bool running = false;
    if (hub->sync_passed_on < hub->sync_id)
        alarm_again(alarm);
    hub->sync_passed_on = hub->sync_id;

    HUB_FOREACH(supervisor, hub) {
        /* A vendor's first GPU may come with a driver that is loaded later. */
        if (in_use && !supervisor->ready && alarm->now - supervisor->surveyed > SURVEY_AGE_MAX_NS &&
            !hub_has_gpus_of(hub, supervisor->origin.vendor))
            supervisor->survey_asked = true;
        supervisor->survey_asked &= in_use;
        supervisor_step(supervisor, alarm);
        running |= supervisor_is_running(supervisor);
    }
    for (size_t i = 0; i < hub->count; i++) {
        hub_step_counters(hub, &hub->counters[i], alarm);
        running |= supervisor_is_running(&hub->counters[i]);
    }

    if (running) {
        (void)hub_batch_is_in(hub, hub_next_batch(hub, alarm->now), alarm);
    } else if (!in_use) {
        inventory_deinit(&hub->inventory);
        HUB_FOREACH(supervisor, hub)
            supervisor->surveyed = 0;
    }
}

void hub_reap(struct hub *hub)
{
    for (size_t i = 0; i < hub->count; i++) {
        supervisor_reap(&hub->supervisors[i]);
        supervisor_reap(&hub->counters[i]);
    }
}

/* The latest batch that every sampler at work has sent, or 0 if none is at work. */
static int64_t hub_batched(const struct hub *hub)
{
    int64_t batched = TIME_NEVER;
    for (size_t i = 0; i < hub->count; i++) {
        if (hub->supervisors[i].sampling)
            batched = MIN(batched, hub->supervisors[i].batched);
        if (hub->counters[i].sampling)
            batched = MIN(batched, hub->counters[i].batched);
    }
    return batched == TIME_NEVER ? 0 : batched;
}

int64_t hub_next_batch(const struct hub *hub, int64_t now)
{
    int64_t past = MAX(now - BATCH_PATIENCE_NS, hub_batched(hub));
    return (past / SAMPLING_BATCH_NS + 1) * SAMPLING_BATCH_NS;
}

bool hub_batch_is_in(const struct hub *hub, int64_t batch, struct alarm *alarm)
{
    return hub_batched(hub) >= batch || alarm_due(alarm, batch + BATCH_PATIENCE_NS);
}

const char *hub_gpu_trouble(const struct hub *hub, const struct gpu *gpu)
{
    HUB_FOREACH(supervisor, hub)
        if (gpu_is_of(gpu, supervisor->origin.vendor) && supervisor->shared.failures_unready &&
            supervisor->status && supervisor->status->reason)
            return supervisor->status->reason;
    return gpu->trouble ?: gpu->record->reason;
}

struct series_record hub_describe_series(const struct hub *hub, const struct series *series)
{
    const char *trouble = hub_gpu_trouble(hub, series->gpu);
    struct series_record record = *series->record;
    record.id = series->serial;
    record.reason = trouble ? trouble : series->available ? NULL : record.reason;
    return record;
}
