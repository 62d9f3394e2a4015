#include "daemon/service/call.h"

#include "daemon/service/relay.h"
#include "daemon/sessions/frames.h"

/* A sampler that hangs in its first readings delays a run by this much, and then leaves a gap. */
#define FIRST_SAMPLES_WAIT_NS (5 * NS_PER_S)

void call_deinit(struct call *call)
{
    call->run_table->wants_changed |= call->wants_selection;
    if (call->pool)
        call->caller->account->mapped -= (int64_t)POOL_BYTES;
    pool_unmap(call->pool);
    relay_free(call->relay);
    run_unref(call->run);
    selection_deinit(&call->selection);
    notes_clear(&call->notes);
    notes_clear(&call->unproved);
    notes_clear(&call->warnings);
    call->caller->access.answered = false;
    ARRAY_FOREACH(memory, &call->owned)
        free(*memory);
    ARRAY_FREE(&call->owned);
    buffer_deinit(&call->why);
    fd_close(&call->descriptor_out);
}

void *call_allocate(struct call *call, size_t count, size_t size)
{
    void *memory = calloc(MAX(count, 1), size);
    if (memory && ARRAY_PUSH(&call->owned, memory) == 0)
        return memory;
    free(memory);
    return NULL;
}

const char *call_keep_text(struct call *call, struct buffer *buffer)
{
    if (buffer->size == 0 || buffer->failed || ARRAY_PUSH(&call->owned, buffer->data) < 0)
        buffer_deinit(buffer);
    return (const char *)buffer->data;
}

static int call_refuse_unwritten(struct call *call, int error)
{
    CLEANUP(buffer_deinit) struct buffer cause = {0};
    frames_explain_loss(call->run, error, &cause);
    return FAIL(&call->why, -ENOSPC, "done, but not yet in the reel of %s@%jd: %s",
                call->run->key.ref.name, (intmax_t)call->run->key.ref.run, buffer_text(&cause));
}

int call_await_frame(struct call *call)
{
    int r = call->run->phase == RUN_DONE ? 0 : reel_output_outcome(&call->run->output, call->frame);
    if (r == 0)
        return call_describe_session(call);
    return r == -EINPROGRESS ? r : call_refuse_unwritten(call, r);
}

int call_await_end(struct call *call)
{
    const struct live_run *run = call->run;
    if (run->phase == RUN_DONE || (run->ended && !run->output.busy && !run->output.due))
        return call_describe_session(call);
    if (run->phase == RUN_CLOSING && run->output.error && !run->output.busy && !run->output.due)
        return call_refuse_unwritten(call, run->output.error);
    return -EINPROGRESS;
}

void call_sample(struct call *call)
{
    call->wants_selection = call->run_table->wants_changed = true;
    call->sync = hardware_sync(call->run_table->hardware, false);
    call->deadline = MIN(call->alarm->now + FIRST_SAMPLES_WAIT_NS, call->start_by ?: TIME_NEVER);
}

bool call_is_synced(struct call *call)
{
    return hardware_is_synced(call->run_table->hardware, call->sync) ||
           alarm_due(call->alarm, call->deadline);
}

static int call_describe_live(struct call *call, struct live_run *run, struct run_status *status)
{
    const struct inventory *inventory = &call->run_table->hardware->inventory;
    const char **gpus = call_allocate(call, inventory->gpus.count, sizeof(*gpus));
    if (!gpus)
        return -ENOMEM;
    status->gpus.items = gpus;
    ARRAY_FOREACH(gpu, &inventory->gpus)
        if (selection_has_gpu(&run->selection, (*gpu)->record->id))
            gpus[status->gpus.count++] = (*gpu)->record->id;

    run_collect(run);
    status->state = run_state(run);
    status->locked = run->header->locked;
    status->start_unix_ns = run->header->start_unix_ns;
    status->labels = run->labelled->options.labels;
    ARRAY_FOREACH(member, &run->members)
        status->process_count += !member_is_command(*member) && !(*member)->record.left;
    return 0;
}

int call_describe(struct call *call, const struct stored_run *stored, struct live_run *run,
                  struct run_status *status)
{
    const struct account *owner = accounts_get(&call->run_table->accounts, stored->key.uid);
    char *name = call_allocate(call, strlen(stored->key.ref.name) + 1, 1);
    if (!owner || !name)
        return -ENOMEM;

    *status = (struct run_status){
        .name = memcpy(name, stored->key.ref.name, strlen(stored->key.ref.name) + 1),
        .run = stored->key.ref.run,
        .user = owner->name,
        .state = STATE_STOPPED,
        .size = stored->size,
        .written_unix_ns = stored->written_unix_ns,
    };
    if (run && run->phase != RUN_DONE) {
        struct buffer warning = {0};
        frames_explain_trouble(run, &warning);
        if (run->placement.error)
            status->size = run->output.job.files.size;
        status->warning = call_keep_text(call, &warning);
    }
    return run && run->phase == RUN_LIVE ? call_describe_live(call, run, status) : 0;
}

int call_describe_session(struct call *call)
{
    struct stored_run stored = {.key = call->run ? call->run->key : call->key};
    (void)store_find(&call->run_table->store, &stored);
    return call_describe(call, &stored, call->run, &call->reply.session);
}
