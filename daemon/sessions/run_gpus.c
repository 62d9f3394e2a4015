/* The part of run.h that gives a run the GPUs that it could not have when it began. */
#include "daemon/hardware/gpu_choice.h"
#include "daemon/hardware/lease.h"
#include "daemon/sessions/run.h"

/* Readers fill in a wait for the first reading that is shorter than this, so it needs no gap. */
#define BRIDGED_NS (2 * NS_PER_S)

#define DRIVER_STARTING "the GPU's driver was still starting"

/* Unlike a change by `set`, this gives the run the readings from before now. */
static void run_note_added_gpus(struct live_run *run)
{
    run->frames.options_changed = run->run_table->wants_changed = true;
    run->series_set.generation = 0;
    reel_output_flush(&run->output);
}

int run_add_gpus(struct live_run *run, const struct selection *added)
{
    int r = selection_add_gpus(&run->selection, added);
    run_note_added_gpus(run);
    return r;
}

void run_warn(struct live_run *run, const char *text)
{
    if (reel_output_has_room(&run->output))
        reel_output_note(&run->output, &warning_schema,
                         &(struct warning_record){clock_now(), text, NULL});
}

void run_note_failed_vendors(struct live_run *run)
{
    const struct hardware *hardware = run->run_table->hardware;
    if (run->selection.chosen && !run->selection.all)
        return;
    for (size_t i = 0; i < hardware->count; i++) {
        const struct supervisor *supervisor = &hardware->supervisors[i];
        const char *trouble = hardware_vendor_trouble(hardware, supervisor);
        if (!trouble || run->sampling.failed_vendors[i])
            continue;

        CLEANUP(buffer_deinit) struct buffer text = {0};
        buffer_printf(&text, "this host's %s GPUs are not recorded: %s", supervisor->origin.vendor,
                      trouble);
        reel_output_note(&run->output, &warning_schema,
                         &(struct warning_record){clock_now(), buffer_text(&text), LACKS_GPUS});
        run->sampling.failed_vendors[i] = true;
    }
}

static void run_note_late_gpus(struct live_run *run)
{
    int64_t now = clock_now();
    int64_t start = run->header->start;
    ARRAY_FOREACH(gpu, &run->run_table->hardware->inventory.gpus) {
        struct gap_record gap = {start, now, (*gpu)->record->id, .reason = DRIVER_STARTING};
        if (now - start > BRIDGED_NS && (*gpu)->sampled_until < start &&
            selection_has_gpu(&run->selection, gap.gpu))
            reel_output_note(&run->output, &gap_schema, &gap);
    }
}

/* A GPU that was chosen before it had answered is recorded under its own id once it has. */
static void run_follow_identified_gpus(struct live_run *run)
{
    struct selection *selection = &run->selection;
    ARRAY_FOREACH(gpu, &run->run_table->hardware->inventory.gpus) {
        const char *id = (*gpu)->record->id;
        if ((*gpu)->former_id && selection_has_gpu(selection, (*gpu)->former_id) &&
            !selection_has_gpu(selection, id) && selection_add_gpu(selection, id) == 0)
            run_note_options(run);
    }
}

static bool hardware_has_discovered(const struct hardware *hardware, const struct gpu *gpu,
                                    int64_t since)
{
    HARDWARE_FOREACH(supervisor, hardware)
        if (gpu_is_of(gpu, supervisor->origin.vendor))
            return supervisor->ready || (supervisor->discovered && supervisor->discovered >= since);
    return false;
}

/* A lease names a device file, so it can expire only once the inventory knows that file's GPU. */
static void run_expire_leases(struct live_run *run)
{
    CLEANUP(notes_clear) note_array dropped = {0};
    CLEANUP(buffer_deinit) struct buffer warning = {0};
    struct hardware *hardware = run->run_table->hardware;
    int64_t now = clock_now();
    if (run->selection.leases.count == 0 ||
        now - run->sampling.leases_checked_at < SAMPLING_BATCH_NS ||
        !hardware_discover(hardware, 0))
        return;

    run->sampling.leases_checked_at = now;
    leases_expire(&run->selection, &hardware->inventory, &run->run_table->pod_lookup.gone,
                  &dropped);
    ARRAY_FOREACH(id, &dropped) {
        buffer_explain(&warning,
                       "GPU %s was no longer recorded from %.0f s on, since the job that could "
                       "open it had ended",
                       *id, (double)(now - run->header->start) / NS_PER_S);
        run_warn(run, buffer_text(&warning));
        run_note_options(run);
    }
}

void run_resolve_gpus(struct live_run *run)
{
    struct hardware *hardware = run->run_table->hardware;
    struct selection *selection = &run->selection;
    run_follow_identified_gpus(run);
    if (selection->deferred.size == 0) {
        run_expire_leases(run);
        return;
    }

    /* The vendors that have answered are recorded without waiting for the others. */
    CLEANUP(notes_clear) note_array problems = {0};
    int64_t since = run->header->start - DISCOVERY_AGE_MAX_NS;
    bool complete = hardware_discover(hardware, since) && !hardware_is_scanning(hardware);
    struct inventory known = {0};
    int r = 0;
    ARRAY_FOREACH(gpu, &hardware->inventory.gpus)
        if (r == 0 && (complete || hardware_has_discovered(hardware, *gpu, since)))
            r = ARRAY_PUSH(&known.gpus, *gpu);

    size_t listed = selection->gpus.count;
    bool all = selection->all;
    r = r ?: gpu_choice_resolve(selection, &known, complete, &problems);
    ARRAY_FREE(&known.gpus);
    if (complete || listed != selection->gpus.count || all != selection->all)
        run_note_added_gpus(run);
    if (r < 0 || !complete)
        return;

    run_note_late_gpus(run);
    ARRAY_FOREACH(problem, &problems)
        run_warn(run, *problem);
}
