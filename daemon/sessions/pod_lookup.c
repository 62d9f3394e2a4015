#include "daemon/sessions/pod_lookup.h"

#include "daemon/hardware/lease.h"
#include "daemon/sessions/run.h"

#define LOOK_SPACING_NS NS_PER_S
#define NAMES_WAIT_NS (500 * NS_PER_MS)

static void pod_lookup_on_read(void *context)
{
    struct run_table *run_table = context;
    struct pod_lookup *lookup = &run_table->pod_lookup;
    ARRAY_FOREACH(gpu, &run_table->hardware->inventory.devices)
        ARRAY_FOREACH(series, &(*gpu)->series)
            ARRAY_FOREACH(named, &lookup->logs.containers)
                series_name_pod(*series, &named->container, &named->names);
    ARRAY_FREE(&lookup->logs.containers);

    notes_clear(&lookup->gone);
    lookup->gone = lookup->logs.pods;
    lookup->logs.pods = (note_array){0};
}

void pod_lookup_step(struct run_table *run_table, int64_t now)
{
    const struct inventory *inventory = &run_table->hardware->inventory;
    struct pod_lookup *lookup = &run_table->pod_lookup;
    struct pod_logs *logs = &lookup->logs;
    if (logs->job.busy || run_table->closing ||
        (lookup->generation == inventory->generation && now - lookup->looked_at < LOOK_SPACING_NS))
        return;

    lookup->generation = inventory->generation;
    lookup->looked_at = now;
    ARRAY_FOREACH(gpu, &inventory->devices)
        ARRAY_FOREACH(series, &(*gpu)->series)
            if (series_lacks_pod_names(*series))
                (void)ARRAY_PUSH(
                    &logs->containers,
                    (struct named_container){.container = (*series)->process_info->container});
    ARRAY_FOREACH(run, &run_table->runs)
        leases_list_pods(&(*run)->selection, &logs->pods);
    if (logs->containers.count == 0 && logs->pods.count == 0) {
        notes_clear(&lookup->gone);
        return;
    }
    logs->job =
        (struct disk_job){.done = pod_lookup_on_read, .context = run_table, .needs_no_store = true};
    disk_submit(&run_table->disk, &logs->job, logs, pod_logs_read);
}

bool pod_lookup_is_awaited(const struct inventory *inventory, struct alarm *alarm)
{
    ARRAY_FOREACH(gpu, &inventory->devices)
        ARRAY_FOREACH(series, &(*gpu)->series)
            if (series_lacks_pod_names(*series) &&
                !alarm_due(alarm, (*series)->began + NAMES_WAIT_NS))
                return true;
    return false;
}

void pod_lookup_deinit(struct pod_lookup *lookup)
{
    notes_clear(&lookup->gone);
}
