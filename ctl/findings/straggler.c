#include <inttypes.h>

#include "ctl/findings/rule.h"

/* A line or the GPU is to blame if it has this share of the delay more than on another worker. */
#define BLAME_SHARE 0.5

/* A second of stack samples can show this much difference in a share by chance. */
#define SHARE_NOISE 0.3

/* The others wait in these ways, the likeliest first. */
static const enum cause waits[] = {CAUSE_HOST, CAUSE_SYNC, CAUSE_INPUT, CAUSE_LAUNCH, CAUSE_DEVICE};

struct lateness {
    const struct worker_pace *other;
    double delay_s, step_s;
    bool by_input;
    bool overall; /* the figures are means over all steps, also those that hold a stall */
};

static int lateness_compare(const void *left, const void *right)
{
    return ORDER(((const struct lateness *)left)->delay_s,
                 ((const struct lateness *)right)->delay_s);
}

static bool paces_overlap(const struct worker_pace *a, const struct worker_pace *b)
{
    return a != b && a->span.start < b->span.end && b->span.start < a->span.end;
}

/* Without a trace, nothing tells which of a run's GPUs is a worker's. */
static bool gpu_serves(const struct gpu_time *time, const struct worker_pace *pace)
{
    return time->run == pace->run && (time->device == pace->device || !time->by_kernels);
}

/* The share of its steady time that a worker's GPU lost to CAUSE_INPUT, or with CAUSE_STALL to
 * checkpoints. */
static double pace_gpu_share(const struct structure *structure, const struct worker_pace *pace,
                             enum cause cause)
{
    ARRAY_FOREACH(time, &structure->gpus)
        if (gpu_serves(time, pace) && (cause == CAUSE_INPUT || time->saves))
            return time->causes[cause].seconds / time->steady_s;
    return 0;
}

/* A worker is late if it comes later to the same work, or if the other waits longer in collectives.
 * A loader runs dry in bursts, which only the shares of the whole time show. Those shares also hold
 * the late worker's checkpoints, which are another rule's. */
static struct lateness pace_against(const struct structure *structure,
                                    const struct worker_pace *pace, const struct worker_pace *other)
{
    struct lateness usual = {other, pace_delay(pace, other), .step_s = pace->step_s};
    if (!paces_overlap(pace, other) || !paces_keep_step(pace, other))
        return usual;

    usual.delay_s = fmax(usual.delay_s, other->communication_s - pace->communication_s);
    double awaited = other->collective_share - pace->collective_share -
                     pace_gpu_share(structure, pace, CAUSE_STALL);
    if (awaited < SHARE_NOISE / sqrt(seconds(pace->span.end - pace->span.start)))
        awaited = 0;
    double loading = pace->loading_share - other->loading_share;
    double starved = pace->rank != other->rank && loading > 0
                         ? fmin(loading, pace_gpu_share(structure, pace, CAUSE_INPUT))
                         : 0;
    struct lateness overall = {other, fmax(awaited, starved) * pace_mean_step_s(pace),
                               .step_s = pace_mean_step_s(pace), .overall = true};
    struct lateness *most = usual.delay_s >= overall.delay_s ? &usual : &overall;
    most->by_input = starved * most->step_s > BLAME_SHARE * most->delay_s;
    return *most;
}

/* The latest worker's delay against the median of those that ran beside it. */
static struct lateness pace_lateness(const struct structure *structure,
                                     const struct worker_pace *late)
{
    CLEANUP(array_cleanup) ARRAY_OF(struct lateness) all = {0};
    ARRAY_FOREACH(other, &structure->paces)
        if (paces_overlap(late, other))
            ARRAY_PUSH(&all, pace_against(structure, late, other));
    ARRAY_SORT(&all, lateness_compare);
    return all.count > 0 ? all.items[all.count / 2] : (struct lateness){0};
}

static double gpu_waiting_s(const struct gpu_time *time)
{
    double sum = 0;
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        sum += time->causes[waits[i]].seconds;
    return sum;
}

/* Takes up to `owed_s` from a cause, and gives the energy of that. */
static double cause_take(struct cause_time *spent, double *owed_s)
{
    double part = spent->seconds > 0 ? fmin(*owed_s / spent->seconds, 1) : 0;
    double joules = part > 0 ? part * spent->joules : 0;
    *owed_s -= part * spent->seconds;
    spent->seconds *= 1 - part;
    spent->joules *= 1 - part;
    return joules;
}

static bool lateness_is_by_gpu(const struct worker_pace *late, struct lateness with)
{
    return late->kernel_s - with.other->kernel_s >= BLAME_SHARE * with.delay_s;
}

/* Takes a share of each GPU's steady time from its waits, and gives the energy of that. A GPU that
 * waits in a kernel, as in a collective, draws its mean. */
static double draft_take_waits(struct draft *draft, const struct worker_pace *late,
                               struct lateness with, double share)
{
    double joules = 0;
    DRAFT_FOREACH_GPU(time, draft) {
        double owed_s = share * time->steady_s;
        bool is_late = gpu_serves(time, late);
        if (with.by_input)
            joules += cause_take(&time->causes[is_late ? CAUSE_INPUT : CAUSE_STALL], &owed_s);
        for (size_t i = 0; i < COUNT_OF(waits); i++)
            joules += cause_take(&time->causes[waits[i]], &owed_s);
        if (with.overall && !time->saves)
            joules += cause_take(&time->causes[CAUSE_STALL], &owed_s);
        if (is_late && lateness_is_by_gpu(late, with))
            joules += cause_take(&time->causes[CAUSE_PLAIN], &owed_s);
        joules += owed_s > 0 ? owed_s * time->watts : 0;
    }
    return joules;
}

/* The line in which the late worker spends most time that the other does not. */
static struct code_line pace_extra_line(const struct worker_pace *late,
                                        const struct worker_pace *other)
{
    struct code_line extra = {0};
    ARRAY_FOREACH(line, &late->lines) {
        struct code_line own = *line;
        ARRAY_FOREACH(theirs, &other->lines)
            own.share -= theirs->file == own.file && theirs->line == own.line ? theirs->share : 0;
        extra = own.share > extra.share ? own : extra;
    }
    return extra;
}

static void describe(struct draft *draft, const struct worker_pace *late, struct lateness with)
{
    const struct report *report = draft->report;
    double extra_kernel_s = late->kernel_s - with.other->kernel_s;
    bool by_gpu = lateness_is_by_gpu(late, with);
    struct code_line line = pace_extra_line(late, with.other);
    bool by_line = !by_gpu && line.share * with.step_s >= BLAME_SHARE * with.delay_s;

    CLEANUP(buffer_deinit) struct buffer what = {0};
    buffer_printf(&what, "the others wait for ");
    if (late->rank != NO_RANK && late->rank != with.other->rank)
        buffer_printf(&what, "rank %" PRId64, late->rank);
    else
        buffer_printf(&what, "process %" PRId64, late->pid);
    if (report->totals.many_hosts)
        buffer_printf(&what, " of %s", report->runs.items[late->run].header->host);
    draft->finding.rank = late->rank;
    draft_name_gpu(draft, late->gpu);
    draft_open(draft, buffer_text(&what), by_line ? line : (struct code_line){0});
    buffer_printf(&draft->text, ": it is %s late in a mean step of %s.",
                  quantity(with.delay_s, "s").text, quantity(with.step_s, "s").text);
    if (by_gpu)
        buffer_printf(&draft->advice,
                      "Its kernels take %s a step, and the others' %s: even out the "
                      "work, or check that GPU's clocks and cooling.",
                      quantity(late->kernel_s, "s").text, quantity(with.other->kernel_s, "s").text);
    else if (with.by_input)
        buffer_printf(&draft->advice,
                      "It waits longer than the others for its batches: look at its "
                      "share of the data, its loader's workers and its storage.");
    else
        buffer_printf(&draft->advice,
                      "%sLook for work that only it does, such as logging, for "
                      "slower input, or for a busier CPU.",
                      isnan(extra_kernel_s)
                          ? ""
                          : "Its kernels are no slower, so the time goes on its host. ");

    /* Every step shows the delay, so a few from the middle will do. */
    draft->finding.moment = late->middle;
    draft_add_number(draft, "delay_s", with.delay_s);
    draft_add_number(draft, "step_s", with.step_s);
    draft_add_number(draft, "extra_kernel_s", extra_kernel_s);
    draft_add_number(draft, "pid", (double)late->pid);
    draft_add_text(draft, "host", report->runs.items[late->run].header->host);
}

const char *check_straggler(struct draft *draft)
{
    const struct structure *structure = draft->structure;
    const struct worker_pace *late = structure->paces.items;
    if (structure->paces.count < 2)
        return draft->gpu_count > 1 && !draft_has_kernels(draft) ? NEEDS_HOST_TRACE : NULL;
    ARRAY_FOREACH(pace, &structure->paces)
        if (pace_against(structure, pace, late).delay_s >
            pace_against(structure, late, pace).delay_s)
            late = pace;
    struct lateness with = pace_lateness(structure, late);
    if (!with.other || !(with.delay_s > 0))
        return NULL;

    /* On a GPU that two workers keep busy, one of them must come later, and that costs nothing. */
    double steady_s = structure_steady_s(structure);
    double share =
        fmin(with.delay_s / with.step_s, 1) * fmin(late->steps * with.step_s / steady_s, 1);
    DRAFT_FOREACH_GPU(time, draft)
        if (time->by_kernels && time->gpu == late->gpu && late->gpu == with.other->gpu &&
            late->gpu != NOT_SAMPLED && gpu_waiting_s(time) < WARNING_SHARE * time->steady_s &&
            !lateness_is_by_gpu(late, with))
            return NULL;

    /* Where every rank's loader is at its limit, the one that happens to be last is not to blame.
     */
    bool all_load = with.by_input;
    DRAFT_FOREACH_GPU(time, draft)
        all_load &= time->host.workers >= 1 + (time->rank == NO_RANK) &&
                    time->host.worker_cores >= WORKER_BEHIND_CORES;
    if (share < WARNING_SHARE || all_load)
        return NULL;
    draft_set_cost(draft, share * steady_s, draft_take_waits(draft, late, with, share));
    describe(draft, late, with);
    return NULL;
}
