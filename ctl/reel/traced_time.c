#include "ctl/reel/traced_time.h"

#include "proto/tracers.h"

/* Of all processes together. Past it, a process counts as untraced to the end. */
#define WINDOWS_MAX (1 << 21)

bool traced_time_schedule(struct process *process, const struct trace_schedule *schedule)
{
    if (schedule->spent == 0)
        return true;
    if (!time_is_sane(schedule->spent) || !time_is_sane(schedule->stretch) ||
        !time_is_sane(schedule->period_ns) || schedule->period_ns <= 0 || schedule->length_ns < 0 ||
        schedule->length_ns > schedule->period_ns)
        return false;
    process->schedule = *schedule;
    return true;
}

static void process_find_untraced(struct process *process, const struct run *run, int64_t *room)
{
    const struct trace_schedule *schedule = &process->schedule;
    int64_t from = MAX(schedule->spent, run->from), to = MIN(process->left ?: run->to, run->to);
    int64_t period = schedule->period_ns;
    if (from >= to)
        return;

    *room -= (to - from) / period + 1;
    if (*room < 0) {
        windows_add(&process->untraced, from, to);
        return;
    }
    int64_t stretch = from - ((from - schedule->stretch) % period + period) % period;
    for (; stretch < to; stretch += period) {
        int64_t start = MAX(stretch + schedule->length_ns, from), end = MIN(stretch + period, to);
        if (start < end)
            windows_add(&process->untraced, start, end);
    }
}

void traced_time_settle(struct run *run)
{
    int64_t room = WINDOWS_MAX;
    run->work.traced_time = windows_copy(&run->recording);
    ARRAY_FOREACH(slot, &run->processes) {
        struct process *process = *slot;
        process->traced_time = run->recording;
        if (process->schedule.spent)
            process_find_untraced(process, run, &room);
        if (process->untraced.count == 0)
            continue;

        process->traced_time = (windows){0};
        if ((room -= 2 * (int64_t)run->recording.count) < 0) {
            run->work.traced_time.count = 0;
            continue;
        }
        windows_keep(&process->untraced, &run->recording, true);
        if (process->untraced.count == 0) {
            process->traced_time = run->recording;
            continue;
        }
        process->traced_time = windows_select(&run->recording, &process->untraced, false);
        windows_keep(&run->work.traced_time, &process->untraced, false);
    }
    run->work.is_filtered = run->traced & 1 << TRACED_FILTERED;
    run->work.is_partial = run->work.is_filtered ||
                           windows_length(&run->work.traced_time) < windows_length(&run->recording);
}

void traced_time_deinit(struct run *run)
{
    ARRAY_FOREACH(process, &run->processes) {
        if ((*process)->untraced.count > 0)
            ARRAY_FREE(&(*process)->traced_time);
        ARRAY_FREE(&(*process)->untraced);
    }
    ARRAY_FREE(&run->work.traced_time);
}
