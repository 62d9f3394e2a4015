#include "daemon/service/call.h"

#include "daemon/service/relay.h"

/* A sampler that hangs in its first readings delays a run by this much, and then leaves a gap. */
#define FIRST_SAMPLES_WAIT_NS (5 * NS_PER_S)

static void call_on_queried(void *context)
{
    struct call *call = context;
    run_table_resume(call->run_table, &call->query.recovery);
}

/* Creation has a queue of its own for each owner, so that an owner's flood of other requests cannot
 * keep a locked session from starting. */
int call_query(struct call *call, enum query_kind kind)
{
    struct run_table *run_table = call->run_table;
    struct query *query = &call->query;
    if (call->queried & 1u << kind)
        return query->errors[kind];

    call->queried |= 1u << kind;
    query->job = (struct disk_job){.done = call_on_queried, .context = call};
    query->kind = kind;
    query->key = call->key;
    query->recovery.boot = run_table->boot;
    const void *queue = kind == QUERY_CREATE ? &call->creating->creating
                        : query->held        ? &run_table->write_scratch
                                             : run_table_queue(run_table, call->caller->account);
    disk_submit(&run_table->disk, &query->job, queue, query_perform);
    return -EINPROGRESS;
}

void call_forget_query(struct call *call, enum query_kind kind)
{
    call->queried &= ~(1u << kind);
}

void call_end_creation(struct call *call)
{
    if (!call->creating)
        return;
    TAKE(call->creating)->creating = false;
    if (call->selection.counter_set)
        call->run_table->counters_pending = false;
    call_forget_query(call, QUERY_CREATE);
}

void call_deinit(struct call *call)
{
    call_end_creation(call);
    query_deinit(&call->query);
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

static int call_report_writing(struct call *call, int outcome)
{
    if (outcome == 0 || outcome == -EINPROGRESS)
        return outcome ?: call_describe_session(call);

    CLEANUP(buffer_deinit) struct buffer cause = {0};
    frames_explain_loss(call->run, outcome, &cause);
    return FAIL(&call->why, -ENOSPC, "done, but not yet in the reel of %s@%jd: %s",
                call->run->key.ref.name, (intmax_t)call->run->key.ref.run, buffer_text(&cause));
}

int call_await_frame(struct call *call)
{
    return call_report_writing(call, frames_outcome(call->run, call->frame));
}

int call_await_end(struct call *call)
{
    return call_report_writing(call, frames_end_outcome(call->run));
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
        status->size = run->output.size;
        status->warning = call_keep_text(call, &warning);
    }
    return run && run->phase == RUN_LIVE ? call_describe_live(call, run, status) : 0;
}

int call_describe_session(struct call *call)
{
    const struct live_run *run = call->run;
    struct stored_run stored = call->query.found;
    if (run)
        stored = (struct stored_run){run->key, run->output.size, run->output.written_unix_ns};
    return call_describe(call, &stored, call->run, &call->reply.session);
}
