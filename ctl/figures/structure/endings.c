#include <inttypes.h>
#include <signal.h>

#include "ctl/figures/structure/analysis.h"
#include "ctl/stats/quantity.h"
#include "proto/base/cleanup.h"

#define ENDINGS_MAX 1024 /* of a run */

/* A launcher takes up to this long to end the job after one of its processes died. */
#define LAUNCHER_LAG_NS (120 * NS_PER_S)

/* A dying process may give its memory back this long before it is gone. */
#define DYING_NS (10 * NS_PER_S)

#define CLIMB_NS (60 * NS_PER_S)

/* As shares of the GPU's memory: how far above the least reading a climb begins, and how much it
 * must gain to be reported. */
#define CLIMB_START_SHARE 0.01
#define CLIMB_SHARE_MIN 0.1

const char *status_signal(struct maybe_int exit_status)
{
#define NAMED(signal) [signal] = #signal
    static const char *const names[] = {
        NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT), NAMED(SIGILL),  NAMED(SIGTRAP),
        NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),  NAMED(SIGKILL), NAMED(SIGUSR1),
        NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM), NAMED(SIGTERM),
        NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGSYS)};
    uint64_t number = (uint64_t)exit_status.value - SIGNAL_STATUS;
    return exit_status.set && number < COUNT_OF(names) ? names[number] : NULL;
}

/* Takes a GPU's memory before a time, if that is fuller than what the ending has. */
static void ending_add_memory(struct job_ending *ending, const struct analysis *analysis, int gpu,
                              int64_t time)
{
    const struct bins *bins = analysis->bins;
    size_t end = MIN(bins_find(bins, time) + 1, bins->count), peak = end;
    double most = 0, least = INFINITY;
    for (size_t i = bins_find(bins, time - DYING_NS); i < end; i++)
        if (bins_peak(bins, gpu, BINNED_MEMORY, i) > most) {
            most = bins_peak(bins, gpu, BINNED_MEMORY, i);
            peak = i;
        }
    double total = bins_peak(bins, gpu, BINNED_MEMORY_TOTAL, peak);
    if (!(total > 0) || most / total <= ending->memory_bytes / ending->total_bytes)
        return;

    /* Several bins may lie between the fullest reading and the one before it. */
    while (peak + 1 < end && bins_first(bins, gpu, BINNED_MEMORY, peak + 1) < most &&
           bins_peak(bins, gpu, BINNED_MEMORY, peak + 1) == most)
        peak++;
    size_t start = peak;
    for (size_t i = bins_find(bins, time - CLIMB_NS); i <= peak; i++) {
        double reading = bins_first(bins, gpu, BINNED_MEMORY, i);
        if (reading < least ||
            bins_value(bins, gpu, BINNED_MEMORY, i) <= least + CLIMB_START_SHARE * total)
            start = i;
        least = fmin(least, reading);
    }
    bool climbs = most - least >= CLIMB_SHARE_MIN * total;
    ending->gpu = analysis->gpus[gpu];
    ending->memory_bytes = most;
    ending->total_bytes = total;
    ending->climb_from_bytes = climbs ? least : NAN;
    ending->climb_s = climbs ? seconds((int64_t)(peak + 1 - start) * bins->width) : NAN;
    ending->memory_full = most >= MEMORY_FULL_SHARE * total;
}

static struct job_ending ending_at(const struct analysis *analysis, int64_t time, int64_t pid,
                                   const char *name)
{
    const struct run *run = analysis->run;
    struct job_ending ending = {report_latest(analysis->report),
                                seconds(time - run->start),
                                run_unix_ns(run, time),
                                pid,
                                NO_RANK,
                                texts_keep(&analysis->report->texts, name),
                                .gpu = NOT_SAMPLED,
                                .memory_bytes = NAN,
                                .total_bytes = NAN,
                                .climb_from_bytes = NAN,
                                .climb_s = NAN};
    AUTO_FREE bool *used = run_process_gpus(run, pid);
    bool known = memchr(used, true, run->gpus.count);
    for (int gpu = 0; gpu < (int)analysis->bins->gpu_count; gpu++)
        if (used[gpu] || !known)
            ending_add_memory(&ending, analysis, gpu, time);
    return ending;
}

static const struct last_progress *process_progress(const struct analysis *analysis,
                                                    const struct process *process)
{
    const struct structure *structure = &analysis->report->structure;
    for (size_t i = structure->progress.count;
         i-- > 0 && structure->progress.items[i].run == report_latest(analysis->report);)
        if (structure->progress.items[i].pid == process->pid && process->pid)
            return &structure->progress.items[i];
    return NULL;
}

static struct job_ending ending_of(const struct analysis *analysis, const struct process *process)
{
    const struct last_progress *progress = process_progress(analysis, process);
    struct job_ending ending = ending_at(analysis, process->left, process->pid, process->name);
    ending.rank = process->rank;
    ending.exit_status = process->exit_status;
    ending.is_abrupt = process->is_abrupt;
    ending.range = progress ? progress->range : NULL;
    ending.line = progress ? progress->line : (struct code_line){0};
    return ending;
}

/* Workers of a pool or a loader end by _exit or by a signal when all is well, so an abrupt end
 * counts only within a range, for a rank, or for the last process of its run. */
static bool process_has_died(const struct analysis *analysis, const struct process *process)
{
    const struct run *run = analysis->run;
    if (process->is_command || !process->left || !run_holds(run, process->left))
        return false;
    if (!process->is_abrupt)
        return process->exit_status.value != 0;
    const struct last_progress *progress = process_progress(analysis, process);
    return progress && (progress->range || process->rank != NO_RANK ||
                        (run->stop && run->end - process->left < NS_PER_S));
}

/* A command's status tells whether its job failed, and its first process to die tells where. */
static void analysis_add_command(const struct analysis *analysis)
{
    const struct run *run = analysis->run;
    const struct process *first = NULL;
    if (!run_command_has_failed(run) || run->to < run->end)
        return;
    ARRAY_FOREACH(slot, &run->processes)
        if (process_has_died(analysis, *slot) && run->end - (*slot)->left < LAUNCHER_LAG_NS &&
            (!first || (*slot)->left < first->left))
            first = *slot;
    struct job_ending ending =
        first ? ending_of(analysis, first) : ending_at(analysis, run->end, 0, NULL);
    if (!ending.exit_status.set &&
        (ending.rank == NO_RANK || status_signal(run->stop->exit_status)))
        ending.exit_status = run->stop->exit_status;
    ARRAY_PUSH(&analysis->report->structure.endings, ending);
}

/* The run's first process, if it was also the last to leave and had status 0. The death of another
 * process of its rank, such as a worker that it killed, then did the job no harm. */
static const struct process *run_find_survivor(const struct run *run)
{
    const struct process *first = NULL;
    int64_t last_left = 0;
    ARRAY_FOREACH(process, &run->processes) {
        first = !first || (*process)->joined < first->joined ? *process : first;
        last_left = MAX(last_left, (*process)->left);
    }
    return first && first->left == last_left && first->exit_status.set &&
                   first->exit_status.value == 0 && run->stop &&
                   text_equal(run->stop->reason, STOP_FINISHED)
               ? first
               : NULL;
}

/* Of a process that never joined, only the GPU's list of processes tells that it ended. */
static void analysis_add_unjoined(const struct analysis *analysis, size_t most)
{
    const struct run *run = analysis->run;
    struct structure *structure = &analysis->report->structure;
    CLEANUP(map_deinit) struct map told = {0};
    ARRAY_FOREACH(process, &run->processes)
        if ((*process)->pid && !(*process)->is_command)
            map_put(&told, (uint64_t)(*process)->pid, *process);
    ARRAY_FOREACH(slot, &run->channels) {
        struct channel *channel = *slot;
        if (channel->known != METRIC_PROCESS_MEMORY || !channel->pid ||
            map_get(&told, (uint64_t)channel->pid) || !run_holds(run, channel->until) ||
            structure->endings.count >= most)
            continue;
        struct job_ending ending =
            ending_at(analysis, channel->until, channel->pid, channel->process);
        if (ending.memory_full) {
            map_put(&told, (uint64_t)channel->pid, channel);
            ARRAY_PUSH(&structure->endings, ending);
        }
    }
}

void analysis_add_endings(const struct analysis *analysis)
{
    const struct run *run = analysis->run;
    struct structure *structure = &analysis->report->structure;
    size_t most = structure->endings.count + ENDINGS_MAX;
    if (run->stop && run->stop->exit_status.set) {
        analysis_add_command(analysis);
        return;
    }
    const struct process *survivor = run_find_survivor(run);
    ARRAY_FOREACH(process, &run->processes)
        if (structure->endings.count < most && !(survivor && survivor->rank == (*process)->rank) &&
            process_has_died(analysis, *process))
            ARRAY_PUSH(&structure->endings, ending_of(analysis, *process));
    analysis_add_unjoined(analysis, most);
}

static void ending_describe(const struct job_ending *ending, const struct report *report,
                            struct buffer *text)
{
    const struct report_run *run = &report->runs.items[ending->run];
    const char *signal = status_signal(ending->exit_status);
    if (ending->rank != NO_RANK)
        buffer_printf(text, "Rank %" PRId64, ending->rank);
    else if (ending->pid)
        buffer_printf(text, "Process %" PRId64, ending->pid);
    else
        buffer_printf(text, "The command%s%s", report->runs.count > 1 ? " of " : "",
                      report->runs.count > 1 ? run->label : "");
    if (ending->name)
        buffer_printf(text, " (%s)", ending->name);
    if (ending->pid && report->totals.many_hosts)
        buffer_printf(text, " on %s", run->header->host);

    if (signal)
        buffer_printf(text, " was killed by %s", signal);
    else if (ending->exit_status.set)
        buffer_printf(text, " failed with status %" PRId64, ending->exit_status.value);
    else
        buffer_printf(text, ending->is_abrupt ? " ended abruptly, by a signal, _exit or exec,"
                                              : " ended");
    buffer_printf(text, " at %s (%s)", quantity(run->lead_s + ending->time_s, "s").text,
                  quantity_date(ending->unix_ns).text);
    if (ending->range)
        buffer_printf(text, ", in %s", ending->range);
    if (ending->line.file)
        buffer_printf(text, ", last seen at %s", code_line_text(ending->line).text);
    buffer_printf(text, ".");
    if (ending->gpu == NOT_SAMPLED)
        return;

    buffer_printf(text, " The memory of %s was %s: %s of %s",
                  report->gpus.count > 1 ? report->gpus.items[ending->gpu].label : "the GPU",
                  ending->memory_full ? "full" : "not full",
                  quantity(ending->memory_bytes, "B").text,
                  quantity(ending->total_bytes, "B").text);
    if (!isnan(ending->climb_s))
        buffer_printf(text, ", up from %s in %s", quantity(ending->climb_from_bytes, "B").text,
                      quantity(ending->climb_s, "s").text);
    buffer_printf(text, ".");
}

static int ending_compare(const void *left, const void *right)
{
    const struct job_ending *a = left, *b = right;
    return ORDER(a->unix_ns, b->unix_ns) ?: ORDER(a->run, b->run) ?: ORDER(a->pid, b->pid);
}

static const char *run_outcome(struct report *report, const struct report_run *run)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct maybe_int status = run->stop ? run->stop->exit_status : (struct maybe_int){0};
    const char *signal = status_signal(status), *reason = run->stop ? run->stop->reason : NULL;

    /* Outside a range, an abrupt end may be a sound job's _exit or exec. */
    bool died = false, abrupt = false;
    ARRAY_FOREACH(ending, &report->structure.endings)
        if (&report->runs.items[ending->run] == run && text_equal(reason, STOP_FINISHED)) {
            abrupt |= ending->is_abrupt;
            died |= ending->exit_status.set || ending->range;
        }

    if (!run->stop)
        buffer_printf(&text, "still %s after ", run_state_name(run->state));
    else if (text_equal(reason, STOP_EXCERPT))
        buffer_printf(&text, "an excerpt of ");
    else if (signal)
        buffer_printf(&text, "killed by %s after ", signal);
    else
        buffer_printf(&text, "%s after ",
                      status.value                                    ? "failed"
                      : died                                          ? "died"
                      : abrupt                                        ? "ended abruptly"
                      : !reason || text_equal(reason, STOP_REQUESTED) ? STATE_STOPPED
                                                                      : reason);
    buffer_printf(&text, "%s", quantity(run->duration_s, "s").text);
    if (run->header->dropped_ns > 0)
        buffer_printf(&text, " (and %s before that)",
                      quantity(seconds(run->header->dropped_ns), "s").text);
    if (status.set)
        buffer_printf(&text, " with status %" PRId64, status.value);
    return texts_keep(&report->texts, buffer_text(&text));
}

void endings_finish(struct report *report)
{
    ARRAY_SORT(&report->structure.endings, ending_compare);
    ARRAY_FOREACH(ending, &report->structure.endings) {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        ending_describe(ending, report, &text);
        ending->text = texts_keep(&report->texts, buffer_text(&text));
    }
    ARRAY_FOREACH(run, &report->runs)
        run->outcome = run_outcome(report, run);
}
