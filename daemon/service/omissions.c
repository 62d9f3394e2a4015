#include "daemon/service/omissions.h"

#include "daemon/process_info.h"
#include "proto/base/text.h"
#include "proto/tracers.h"

void omissions_note_traces(const struct call *call)
{
    unsigned noted = 0;
    ARRAY_FOREACH(trace, &call->request.traces) {
        enum tracer tracer = tracer_find(trace->key);
        if (tracer == TRACER_COUNT || noted & 1u << tracer ||
            !reel_output_has_room(&call->run->output))
            continue;
        noted |= 1u << tracer;
        struct trace_record record = {trace->key, *trace->value ? trace->value : NULL};
        reel_output_note(&call->run->output, &trace_schema, &record);
    }
}

/* A refused library keeps asking, and a job may have thousands of processes, so only the first
 * refusal is noted. */
static void run_note_refusal(struct live_run *run, const struct process_info *process,
                             const char *reason)
{
    if (run->phase != RUN_LIVE || run->processes.refusal_noted ||
        !reel_output_has_room(&run->output))
        return;
    run->processes.refusal_noted = true;
    struct refusal_record record = {.time = clock_now(),
                                    .pid = process->pids[0],
                                    .name = process->known ? process->name : NULL,
                                    .reason = reason};
    reel_output_note(&run->output, &refusal_schema, &record);
    reel_output_flush(&run->output);
}

void omissions_note_refusal(const struct call *call)
{
    const struct request *request = &call->request;
    if (!text_equal(request->type, "open") || !(request->join || request->run) ||
        call->unproved.count > 0 || call->caller->run ||
        call->key.uid != call->caller->account->uid)
        return;
    struct live_run *run = run_table_find(call->run_table, &call->key);
    if (!run || run->processes.refusal_noted)
        return;
    struct process_info process;
    process_info_read_alone(&process, call->caller->pid);
    run_note_refusal(run, &process, buffer_text(&call->why));
}

static bool run_is_ancestor(const struct live_run *run, const struct process_info *process)
{
    ARRAY_FOREACH(member, &run->members)
        if (!(*member)->record.left && process_info_includes(process, (pid_t)(*member)->record.pid))
            return true;
    return process_info_includes(process, (pid_t)run->header->until_pid);
}

void omissions_note_turned_away(struct run_table *run_table, const struct caller *caller,
                                const char *reason)
{
    struct process_info process = {0};
    ARRAY_FOREACH(run, &run_table->runs) {
        if ((*run)->owner != caller->account || (*run)->processes.refusal_noted || !caller->pid)
            continue;
        if (process.depth == 0)
            process_info_read(&process, caller->pid);
        if (run_is_ancestor(*run, &process))
            run_note_refusal(*run, &process, reason);
    }
}
