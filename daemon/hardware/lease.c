#include "daemon/hardware/lease.h"

#include "daemon/confinement.h"
#include "proto/base/text.h"

/* A lease is the text "DEVICE JOB". Gives its job if it is for `device`, and otherwise NULL. */
static const char *lease_job(const char *lease, const char *device)
{
    const char *rest = device ? text_after(lease, device) : NULL;
    return rest && *rest == ' ' ? rest + 1 : NULL;
}

int lease_add(struct selection *selection, const char *device, const char *job)
{
    CLEANUP(buffer_deinit) struct buffer lease = {0};
    buffer_printf(&lease, "%s %s", device, job);
    return lease.failed ? -ENOMEM : selection_add_lease(selection, buffer_text(&lease));
}

bool lease_covers(const struct selection *selection, const char *device, const char *job)
{
    bool leased = false;
    ARRAY_FOREACH(lease, &selection->leases) {
        const char *holder = lease_job(*lease, device);
        if (text_equal(holder, job) || text_equal(holder, LEASE_LASTING))
            return true;
        leased |= holder != NULL;
    }
    return !leased;
}

static bool leases_name(const note_array *leases, const char *device)
{
    ARRAY_FOREACH(lease, leases)
        if (lease_job(*lease, device))
            return true;
    return false;
}

static const char *lease_holder(const char *lease)
{
    const char *space = strchr(lease, ' ');
    return space ? space + 1 : "";
}

void leases_list_pods(const struct selection *selection, note_array *pods)
{
    ARRAY_FOREACH(lease, &selection->leases) {
        const char *pod = text_after(lease_holder(*lease), JOB_OF_POD);
        if (pod)
            notes_add(pods, "%s", pod);
    }
}

static bool lease_has_expired(const char *lease, const note_array *gone_pods)
{
    const char *job = lease_holder(lease), *pod = text_after(job, JOB_OF_POD);
    return pod ? texts_have(notes_list(gone_pods), pod)
               : !text_equal(job, LEASE_LASTING) && !job_cgroup_exists(job);
}

void leases_expire(struct selection *selection, const struct inventory *inventory,
                   const note_array *gone_pods, note_array *dropped)
{
    CLEANUP(notes_clear) note_array expired = {0};
    note_array *leases = &selection->leases;
    for (size_t i = leases->count; i-- > 0;) {
        if (lease_has_expired(leases->items[i], gone_pods) &&
            ARRAY_PUSH(&expired, leases->items[i]) == 0)
            leases->items[i] = leases->items[--leases->count];
    }

    ARRAY_FOREACH(gpu, &inventory->gpus) {
        const struct gpu_record *record = (*gpu)->record;
        if (leases_name(&expired, record->node) && !leases_name(leases, record->node) &&
            selection_remove_gpu(selection, record->id))
            notes_add(dropped, "%s", record->id);
    }
}
