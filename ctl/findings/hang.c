#include <inttypes.h>

#include "ctl/findings/rule.h"
#include "proto/base/cleanup.h"

/* Saving may take minutes, and it may be the job's first. */
#define SAVING_S_MIN 600

/* GPUs alone tell less than ranges do, so they must stand for longer. */
#define GPUS_ALONE_S_MIN 30

#define NEEDS_LAST_PROGRESS                                                                        \
    "the job's last steps (an earlier --from, or a rolling session's incident)"

typedef ARRAY_OF(const struct last_progress *) progress_array;

static bool progress_is_long_past(const struct last_progress *progress)
{
    return progress->silent_s >= (progress->saves ? SAVING_S_MIN
                                  : progress->pid ? HANG_S_MIN
                                                  : GPUS_ALONE_S_MIN) &&
           !progress->stack_moves && progress->activity.state != GPU_WORKS;
}

/* Whether a process shows that it should have gone on, which an idle server does not. One that may
 * be in a long kernel is stuck only if it has peers, for which that kernel could be waiting. */
static bool progress_is_stuck(const struct last_progress *progress, bool has_peers)
{
    enum gpu_state state = progress->activity.state;
    bool in_kernel = state == GPU_SPINS || (state == GPU_UNKNOWN && progress->awaits_gpu);
    if (!progress_is_long_past(progress) || (in_kernel && !has_peers && !progress->awaits_ranks))
        return false;
    return progress->is_overdue ||
           (progress->is_unusual &&
            ((state == GPU_SPINS && !progress->is_helper) || progress->in_loop ||
             (progress->trains && progress->awaits_ranks)));
}

static bool progress_are_ranks(const struct last_progress *a, const struct last_progress *b)
{
    return a->rank != NO_RANK && b->rank != NO_RANK;
}

static bool progress_left_early(const struct last_progress *other,
                                const struct last_progress *stuck)
{
    return other->has_left && other->until_unix_ns < stuck->until_unix_ns &&
           other->silent_s < HANG_S_MIN;
}

/* Where a fellow rank works on, the stuck one may only be waiting for that. */
static bool progress_works_on(const struct last_progress *other, const struct last_progress *stuck)
{
    return progress_are_ranks(other, stuck) && !other->is_helper &&
           other->until_unix_ns > stuck->unix_ns && other->begin_unix_ns < stuck->until_unix_ns &&
           !progress_left_early(other, stuck) && !progress_is_long_past(other);
}

static bool progress_stopped_along(const struct last_progress *other,
                                   const struct last_progress *stuck)
{
    return fabs(seconds(other->unix_ns - stuck->unix_ns)) < stuck->silent_s / 3 &&
           (!other->is_helper || progress_is_stuck(other, true)) &&
           (progress_is_long_past(other) ||
            (progress_are_ranks(other, stuck) && progress_left_early(other, stuck)));
}

/* A score for how clearly a process only waits for others; negative if it has left. */
static int progress_waiting(const struct last_progress *progress)
{
    if (progress->silent_s < HANG_S_MIN)
        return -1;
    return 2 * (progress->awaits_ranks || progress->awaits_gpu) +
           (progress->activity.state == GPU_SPINS);
}

/* Negative if the first has begun fewer of the ranges that both have, and none more often. */
static int progress_compare_ranges(const struct last_progress *a, const struct last_progress *b)
{
    bool fewer = false, more = false;
    ARRAY_FOREACH(own, &a->begun)
        ARRAY_FOREACH(other, &b->begun)
            if (own->name == other->name) {
                fewer |= own->count < other->count;
                more |= own->count > other->count;
            }
    return more - fewer;
}

/* The first to stop is the one that got least far. Times are only the last resort, since hosts'
 * clocks differ and the others may stop a moment later. */
static bool progress_stopped_before(const struct last_progress *a, const struct last_progress *b)
{
    return (ORDER(progress_waiting(a), progress_waiting(b))
                ?: progress_compare_ranges(a, b) ?: ORDER(a->unix_ns, b->unix_ns)) < 0;
}

static void describe_place(const struct last_progress *progress, struct buffer *text)
{
    if (progress->range)
        buffer_printf(text, " in %s", progress->range);
    if (progress->line.file)
        buffer_printf(text, " at %s", code_line_text(progress->line).text);
}

static void describe_gpu(const struct last_progress *progress, struct buffer *text)
{
    const struct gpu_activity *activity = &progress->activity;
    if (activity->state == GPU_IDLE)
        buffer_printf(text, ", with the GPU idle");
    else if (activity->state == GPU_SPINS)
        buffer_printf(text, ", with the GPU %s busy at only %s", share_text(activity->busy).text,
                      quantity(activity->watts, "W").text);
}

static void describe(struct draft *draft, const progress_array *group,
                     const struct last_progress *first, double silent_s)
{
    const struct report *report = draft->report;
    const struct report_run *run = &report->runs.items[first->run];
    struct buffer *text = &draft->text;
    buffer_printf(text, "Progress stopped at %s (%s), and stood for %s. ",
                  quantity(run->lead_s + first->time_s, "s").text,
                  quantity_date(first->unix_ns).text, quantity(silent_s, "s").text);
    if (first->rank != NO_RANK)
        buffer_printf(text, "Rank %" PRId64, first->rank);
    else if (first->pid)
        buffer_printf(text, "Process %" PRId64, first->pid);
    else
        buffer_printf(text, "%s", report->gpus.items[first->gpu].label);
    if (first->pid && report->totals.many_hosts)
        buffer_printf(text, " on %s", run->header->host);
    bool has_ended = progress_waiting(first) < 0;
    buffer_printf(text, has_ended          ? " ended first"
                        : group->count > 1 ? " stopped first"
                                           : " stopped");
    describe_place(first, text);
    describe_gpu(first, text);

    const struct last_progress *other = NULL;
    ARRAY_FOREACH(member, group)
        if (*member != first && (!other || progress_waiting(*member) > progress_waiting(other)))
            other = *member;
    if (other) {
        buffer_printf(text,
                      group->count > 2 ? ". %zu more stopped, one of them" : ". %zu more stopped",
                      group->count - 1);
        describe_place(other, text);
        describe_gpu(other, text);
    }
    buffer_printf(text, ".");

    bool all_wait =
        other && progress_waiting(first) > 0 && progress_waiting(first) == progress_waiting(other);
    buffer_printf(&draft->advice, "%s",
                  has_ended  ? "The others wait for a rank that is gone: see its output for why it "
                               "ended, and whether it had less data."
                  : all_wait ? "All wait alike, so check that every rank calls the same "
                               "collectives in the same order, and check the links between them."
                  : other    ? "The others wait for it. Look there for a lock, a read that never "
                               "returns, or a branch that only it takes."
                             : "Look there for a lock, or for a read that never returns.");
    if (!first->stack && !has_ended)
        buffer_printf(&draft->advice, " For a Python job, --trace python gives the line.");
}

static void draft_hang(struct draft *draft, const progress_array *group)
{
    const struct report *report = draft->report;
    const struct last_progress *first = group->items[0];
    AUTO_FREE bool *counted = calloc(report->gpus.count + 1, sizeof(*counted));
    double silent_s = 0, joules = NAN;
    ARRAY_FOREACH(slot, group) {
        const struct last_progress *member = *slot;
        first = progress_stopped_before(member, first) ? member : first;
        silent_s = fmax(silent_s,
                        member->activity.state == GPU_SPINS || member->pid ? member->silent_s : 0);
    }
    ARRAY_FOREACH(slot, group) {
        const struct last_progress *member = *slot;
        if (member->gpu != NOT_SAMPLED && !counted[member->gpu] && !isnan(member->activity.watts)) {
            counted[member->gpu] = true;
            joules = fmax(joules, 0) + member->activity.watts * fmin(member->silent_s, silent_s);
        }
    }

    static const char *const states[] = {[GPU_IDLE] = "idle", [GPU_SPINS] = "spinning"};
    const struct report_run *run = &report->runs.items[first->run];
    struct finding *finding = &draft->finding;
    finding->severity = SEVERITY_CRITICAL;
    finding->cost_s = silent_s;
    finding->cost_j = joules;
    finding->rank = first->rank;
    draft_name_gpu(draft, first->gpu);
    finding->where = first->line;
    finding->moment = first->silence;
    finding->moment.pid = first->pid;
    finding->moment.gpu = finding->gpu;
    describe(draft, group, first, silent_s);
    draft_add_number(draft, "stopped_s", run->offset_s + first->time_s);
    draft_add_text(draft, "host", run->header->host);
    draft_add_number(draft, "pid", first->pid ? (double)first->pid : NAN);
    draft_add_text(draft, "range", first->range);
    draft_add_text(draft, "stack", first->stack);
    draft_add_text(draft, "gpu_state", states[first->activity.state]);
    draft_add_number(draft, "busy", first->activity.busy);
    draft_add_number(draft, "power_w", first->activity.watts);
    draft_add_number(draft, "stopped", (double)group->count);
}

const char *check_hang(struct draft *draft)
{
    const struct structure *structure = draft->structure;

    /* One working rank excuses all its fellows, so it is remembered and not sought for each. */
    const struct last_progress *working = NULL;
    for (size_t i = structure->progress.count; i-- > 0;) {
        const struct last_progress *stuck = &structure->progress.items[i];
        if (!progress_is_stuck(stuck, true) || (working && progress_works_on(working, stuck)))
            continue;
        CLEANUP(array_cleanup) progress_array group = {0};
        working = NULL;
        ARRAY_FOREACH(other, &structure->progress)
            if (progress_works_on(other, stuck))
                working = other;
            else if (progress_stopped_along(other, stuck))
                ARRAY_PUSH(&group, other);
        if (!working && group.count > 0 && progress_is_stuck(stuck, group.count > 1)) {
            draft_hang(draft, &group);
            return NULL;
        }
    }
    return structure->lacks_last_progress   ? NEEDS_LAST_PROGRESS
           : structure->progress.count == 0 ? NEEDS_STEADY
                                            : NULL;
}
