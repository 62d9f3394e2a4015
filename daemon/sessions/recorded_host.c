#include "daemon/sessions/recorded_host.h"

#include "daemon/sessions/run.h"
#include "proto/base/text.h"

#define OVERFULL "the user's sessions had more processes than the 512 that are read"

static int roots_add(process_root_array *roots, int64_t pid, const struct live_run *run)
{
    return pid > 0 ? ARRAY_PUSH(roots, (struct process_root){pid, account_process_uid(run->owner)})
                   : 0;
}

int run_list_roots(const struct live_run *run, process_root_array *roots)
{
    int r = roots_add(roots, run->header->until_pid, run);
    ARRAY_FOREACH(member, &run->members)
        r = r ?: roots_add(roots, (*member)->record.pid, run);
    ARRAY_FOREACH(root, &run->series_set.host.gpu_pids)
        r = r ?: ARRAY_PUSH(roots, *root);
    return r;
}

bool recorded_host_follow_gpus(struct recorded_host *host,
                               const struct recorded_series_frame *frame)
{
    size_t before = host->gpu_pids.count;
    bool changed = false;
    host->gpu_pids.count = 0;
    ARRAY_FOREACH(recorded, &frame->run->series_set.all) {
        const struct series *series = recorded->series;
        if (!series->process_info || series->ended || recorded->role != RECORDED_SERIES_RECORDED ||
            series_is_of_host(series) || !run_owns(frame->run, series->process_info))
            continue;
        struct process_root root = {series->record->pid, series->process_info->uid};
        size_t place = host->gpu_pids.count;
        changed |= place >= before || host->gpu_pids.items[place].pid != root.pid;
        frame->out->failed |= ARRAY_PUSH(&host->gpu_pids, root) < 0;
    }
    changed |= host->gpu_pids.count != before;
    frame->run->run_table->wants_changed |= changed;
    return changed;
}

bool recorded_host_has(const struct recorded_host *host, const struct live_run *run,
                       const struct series *series)
{
    const struct process_info *process = series->process_info;
    if (!process || !run_owns(run, process))
        return !process;
    ARRAY_FOREACH(root, &host->gpu_pids)
        if (process_info_includes(process, (pid_t)root->pid))
            return true;
    return run_includes(run, process);
}

static size_t series_count_same_user_and_metric(const struct series *series)
{
    size_t count = 0;
    ARRAY_FOREACH(other, &series->gpu->series)
        count += !(*other)->ended && (*other)->process_info &&
                 (*other)->process_info->uid == series->process_info->uid &&
                 text_equal((*other)->record->metric, series->record->metric);
    return count;
}

void recorded_host_take(struct recorded_host *host, const struct series *series)
{
    double allowed = job_cpus_count(&host->cpus);
    if (series->process_info)
        job_cpus_add(&host->cpus, (pid_t)series->record->pid);
    if (series->process_info && !host->overfull &&
        series_count_same_user_and_metric(series) >= USER_PROCESSES_MAX)
        host->overfull = host->changed = true;
    host->changed |= !host->present || allowed != job_cpus_count(&host->cpus);
    host->present = true;
}

/* Such ids are negative, and leave the header's `next_id` alone: a reader of a window may skip only
 * stretches in which that stays the same, and many a job starts processes all the time. They count
 * down with the clock, so a restarted daemon repeats none. */
int64_t recorded_host_new_id(struct recorded_host *host, int64_t now)
{
    return host->last_id = MIN(host->last_id - 1, -now / NS_PER_US);
}

void recorded_host_describe(struct recorded_host *host, const struct recorded_series_frame *frame)
{
    const struct backend_status *status = frame->run->run_table->hardware->host.status;
    const char *failure = !host->present && status && status->failed ? status->reason : NULL;
    host->changed |= (failure && !host->failure_told) ||
                     (frame->checkpoint && (host->present || host->failure_told));
    if (!host->changed)
        return;

    struct gpu_record record = {.id = DEVICE_HOST,
                                .kind = DEVICE_HOST,
                                .cpus = sysconf(_SC_NPROCESSORS_ONLN),
                                .allowed_cpus = job_cpus_count(&host->cpus),
                                .reason = host->overfull ? OVERFULL : failure};
    codec_encode(frame->out, &component_schema, &record);
    host->changed = false;
    host->failure_told = failure;
}

void recorded_host_deinit(struct recorded_host *host)
{
    ARRAY_FREE(&host->gpu_pids);
    job_cpus_deinit(&host->cpus);
}
