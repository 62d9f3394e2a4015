/* Changing what a live session records. */
#include "daemon/service/counter_access.h"
#include "daemon/service/labels.h"
#include "daemon/service/requests.h"

enum {
    STEP_CHECK,
    STEP_SELECT,
    STEP_SAMPLE,
    STEP_COUNT,
    STEP_WRITE,
};

/* Fills a zeroed `selection` from the run as it is now, and the request. */
static int set_resolve(struct call *call, struct selection *selection)
{
    const struct options *options = &call->request.options;
    notes_clear(&call->notes);
    int r = selection_copy(selection, &call->run->selection)
                ?: selection_apply(selection, options, &call->why);
    if (r == 0 && options->gpus)
        r = gpu_access_select(call, selection, true, NULL);
    if (r == 0 && (options->gpus || options_touch_counters(options)))
        r = counter_access_check(call, selection, call->run);
    return r;
}

static int set_commit(struct call *call)
{
    struct live_run *run = call->run;
    CLEANUP(selection_deinit) struct selection selection = {0};
    struct labels labels = {0};
    if (run->phase != RUN_LIVE)
        return FAIL(&call->why, -ESHUTDOWN, "'%s' stopped meanwhile", call->key.ref.name);

    /* The selection is resolved again, since a joiner may have added GPUs while this call waited.
     */
    int r = set_resolve(call, &selection);
    r = r ?: labels_apply(&labels, run->labelled->options.labels, &call->why);
    r = r ?: labels_apply(&labels, call->request.options.labels, &call->why);
    r = r ?: run_label(run, labels_list(&labels));
    if (r < 0)
        return r;
    run_select(run, &selection);
    call->frame = frames_request(run);
    return 0;
}

static int set_select(struct call *call)
{
    if (call->request.options.gpus &&
        !hardware_discovery_for(call->run_table->hardware, &call->request, 0, call->began))
        return -EINPROGRESS;

    selection_deinit(&call->selection);
    int r = set_resolve(call, &call->selection);
    if (r == 0)
        call_sample(call);
    return r;
}

/* Labels are locked too: Prometheus charges power to jobs by them. */
static int set_check(struct call *call)
{
    return call_find_live_run(call) ?: call_check_lock(call, call->run->header->locked, "change");
}

/* Counters change only at the commit, since the run may hold another set until then. The last
 * samples of that set are fetched first. */
int request_set(struct call *call)
{
    bool counters = options_touch_counters(&call->request.options);
    int r = 0;
    if (call->step == STEP_CHECK && (r = set_check(call)) == 0)
        call->step = STEP_SELECT;
    if (call->step == STEP_SELECT && (r = set_select(call)) == 0)
        call->step = STEP_SAMPLE;
    if (r < 0)
        return r;

    if (call->step == STEP_SAMPLE) {
        if (!call_is_synced(call) ||
            (counters && !hardware_counters_are_synced(call->run_table->hardware, call->sync) &&
             !alarm_due(call->alarm, call->deadline)))
            return -EINPROGRESS;
        if ((r = set_commit(call)) < 0)
            return r;
        call->step = counters ? STEP_COUNT : STEP_WRITE;
        return -EINPROGRESS;
    }
    if (call->step == STEP_COUNT && run_holds_counters(call->run) &&
        !call_counters_are_settled(call, &call->run->selection))
        return -EINPROGRESS;
    call->step = STEP_WRITE;
    return call_await_frame(call);
}
