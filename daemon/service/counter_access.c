#include "daemon/service/counter_access.h"

#include "daemon/hardware/counters.h"
#include "proto/base/text.h"

/* A vendor's library may first have to wake every GPU of the host. */
#define START_WAIT_NS (30 * NS_PER_S)

#define REFUSAL "hardware counters can reveal other users' work, so they need "

const char *counter_access_refusal(const struct call *call)
{
    gid_t group = call->run_table->config->counters_group;
    if (call_is_from_admin(call) || call_is_from_group(call, group))
        return NULL;
    if (user_is_in_pod(call->caller->account->uid))
        return REFUSAL "an administrator, and no pod is one; record them from the daemon's own pod "
                       "or the host";
    if (group == NO_GROUP)
        return REFUSAL "an administrator; use sudo, or have `counters_group` set in gpureeld.conf";
    return REFUSAL "the group that `counters_group` names in gpureeld.conf; ask to be added to it, "
                   "and log in again";
}

static int call_refuse_counter_conflict(struct call *call, const struct live_run *holder,
                                        size_t index)
{
    CLEANUP(buffer_deinit) struct buffer who = {0};
    if (holder->key.uid == call->caller->account->uid)
        buffer_printf(&who, "session '%s'", holder->key.ref.name);
    else if (call_is_from_admin(call))
        buffer_printf(&who, "session '%s' of %s", holder->key.ref.name, holder->owner->name);
    else
        buffer_printf(&who, "another user's session");
    return FAIL(&call->why, -EBUSY,
                "GPU %zu counts one set at a time, and %s is recording '%s' on it; ask for that "
                "with --counter-set, choose other --gpus, or wait for the session to stop",
                index, buffer_text(&who), holder->selection.counter_set);
}

int counter_access_check(struct call *call, struct selection *selection, const struct live_run *own)
{
    const struct inventory *inventory = &call->run_table->hardware->inventory;
    const char *refusal = counter_access_refusal(call);
    if (!selection->counter_set)
        return 0;
    if (counter_set_is_light(selection->counter_set))
        return refusal ? selection_set_counters(selection, NULL, 0) : 0;
    if (refusal)
        return FAIL(&call->why, -EPERM, "%s", refusal);
    if (call->run_table->counters_pending)
        return -EINPROGRESS;

    ARRAY_FOREACH(slot, &call->run_table->runs) {
        const struct live_run *run = *slot;
        if (run == own || !run_holds_counters(run) ||
            counter_set_is_light(run->selection.counter_set) ||
            text_equal(run->selection.counter_set, selection->counter_set))
            continue;
        for (size_t i = 0; i < inventory->gpus.count; i++) {
            const char *id = inventory->gpus.items[i]->record->id;
            if (selection_has_gpu(selection, id) && selection_has_gpu(&run->selection, id))
                return run_goes_on(run) ? call_refuse_counter_conflict(call, run, i) : -EINPROGRESS;
        }
    }
    return 0;
}

bool call_counters_are_settled(struct call *call, const struct selection *selection)
{
    const struct inventory *inventory = &call->run_table->hardware->inventory;
    if (counter_set_is_light(selection->counter_set))
        return true;
    if (!counters_are_settled(inventory, selection) &&
        !alarm_due(call->alarm, call->start_by ?: call->began + START_WAIT_NS))
        return false;
    counters_remark(inventory, selection, &call->notes);
    return true;
}
