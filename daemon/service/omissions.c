#include "daemon/service/omissions.h"

#include "daemon/lineage.h"
#include "proto/base/text.h"
#include "proto/tracers.h"

void omissions_note_traces(const struct call *call)
{
    unsigned noted = 0;
    ARRAY_FOREACH(trace, &call->request.traces) {
        enum tracer tracer = tracer_find(trace->key);
        if (tracer == TRACER_COUNT || noted & 1u << tracer || !tape_has_room(&call->run->tape))
            continue;
        noted |= 1u << tracer;
        struct trace_record record = {trace->key, *trace->value ? trace->value : NULL};
        tape_note(&call->run->tape, &trace_schema, &record);
    }
}

/* A refused library asks again and again, and a job may have thousands, so only the first counts.
 */
static void run_note_refusal(struct run *run, const struct lineage *process, const char *reason)
{
    if (run->phase != RUN_LIVE || run->refusal_noted || !tape_has_room(&run->tape))
        return;
    run->refusal_noted = true;
    struct refusal_record record = {.time = clock_now(),
                                    .pid = process->pids[0],
                                    .name = process->known ? process->name : NULL,
                                    .reason = reason};
    tape_note(&run->tape, &refusal_schema, &record);
    tape_flush(&run->tape);
}

void omissions_note_refusal(const struct call *call)
{
    const struct request *request = &call->request;
    if (!text_equal(request->type, "open") || !(request->join || request->run) ||
        call->unproved.count > 0 || call->caller->run ||
        call->key.uid != call->caller->account->uid)
        return;
    struct run *run = deck_find(call->deck, &call->key);
    if (!run || run->refusal_noted)
        return;
    struct lineage process;
    lineage_read(&process, call->caller->pid);
    run_note_refusal(run, &process, buffer_text(&call->why));
}

static bool run_is_ancestor(const struct run *run, const struct lineage *process)
{
    ARRAY_FOREACH(member, &run->members)
        if (!(*member)->record.left && lineage_includes(process, (pid_t)(*member)->record.pid))
            return true;
    return lineage_includes(process, (pid_t)run->header->until_pid);
}

void omissions_note_turned_away(struct deck *deck, const struct caller *caller, const char *reason)
{
    struct lineage process = {0};
    ARRAY_FOREACH(run, &deck->runs) {
        if ((*run)->owner != caller->account || (*run)->refusal_noted || !caller->pid)
            continue;
        if (process.depth == 0)
            lineage_read(&process, caller->pid);
        if (run_is_ancestor(*run, &process))
            run_note_refusal(*run, &process, reason);
    }
}
