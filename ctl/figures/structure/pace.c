#include "ctl/figures/structure/pace.h"

#include <math.h>

#include "proto/base/cleanup.h"

#define LATE_STEPS 16

/* A step of this multiple of the median holds a stall. */
#define STALLED_STEP 2

/* A milestone is in this share of the steps. */
#define MILESTONE_SHARE_MIN 0.9

/* Workers whose steps differ by less than this share wait for each other. */
#define LOCKSTEP_SHARE 0.03

/* Where workers meet, they are nearer than this share of the delay. */
#define MEETING_SHARE 0.25

struct name_offsets {
    size_t step, steps; /* `step` is the latest that had the name, from 1 */
    double latest, sum;
};

static void offsets_add(struct map *by_name, uint32_t name, size_t step, int64_t offset)
{
    struct name_offsets *offsets =
        map_get(by_name, name) ?: map_add_new(by_name, name, sizeof(*offsets));
    offsets->sum += seconds(offset) - (offsets->step == step ? offsets->latest : 0);
    offsets->steps += offsets->step != step;
    offsets->step = step;
    offsets->latest = seconds(offset);
}

static int milestone_compare(const void *left, const void *right)
{
    const struct milestone *a = left, *b = right;
    return ORDER((uintptr_t)a->name, (uintptr_t)b->name);
}

static void pace_add_step(struct worker_pace *pace, struct map *by_name,
                          const struct gpu_worker *worker, const struct step *step,
                          const struct kernel_class *classes)
{
    size_t number = (size_t)++pace->steps;
    pace->step_s += seconds(step->end - step->start);
    for (size_t i = worker_kernels_before(worker, step->start);
         i < worker->kernels.count && worker->kernels.items[i]->start < step->end; i++) {
        const struct kernel *kernel = worker->kernels.items[i];
        offsets_add(by_name, kernel->name, number, kernel->start - step->start);
        bool communicates = classes[kernel->name].category == KERNEL_COMMUNICATION;
        *(communicates ? &pace->communication_s : &pace->kernel_s) +=
            seconds(kernel->end - kernel->start);
    }
    for (size_t i = ARRAY_BISECT(range, &worker->ranges, (*range)->end <= step->start);
         worker->kernels.count == 0 && i < worker->ranges.count &&
         worker->ranges.items[i]->end <= step->end;
         i++)
        offsets_add(by_name, worker->ranges.items[i]->name, number,
                    worker->ranges.items[i]->end - step->start);
}

void pace_measure(struct worker_pace *pace, const struct run *run, const struct gpu_worker *worker,
                  const struct kernel_class *classes, struct texts *texts)
{
    CLEANUP(map_free_all) struct map by_name = {0};
    const step_array *steps = &worker->steps;
    const windows *seen =
        worker->kernels.count > 0 ? &worker->process->traced_time : &run->recording;
    ARRAY_FOREACH(step, steps)
        if (step->end - step->start <= STALLED_STEP * worker->median_ns &&
            windows_overlap(seen, step->start, step->end) == step->end - step->start)
            pace_add_step(pace, &by_name, worker, step, classes);
    MAP_FOREACH(entry, &by_name) {
        const struct name_offsets *offsets = entry->value;
        if ((double)offsets->steps >= MILESTONE_SHARE_MIN * pace->steps)
            ARRAY_PUSH(&pace->milestones,
                       (struct milestone){texts_keep(texts, texts_get(&run->names, entry->key)),
                                          offsets->sum / (double)offsets->steps});
    }
    ARRAY_SORT(&pace->milestones, milestone_compare);
    pace->step_s /= pace->steps;
    pace->kernel_s = worker->kernels.count > 0 ? pace->kernel_s / pace->steps : NAN;
    pace->communication_s = worker->kernels.count > 0 ? pace->communication_s / pace->steps : NAN;
    pace->steps = (double)steps->count;

    int64_t end = steps->items[steps->count - 1].end, late = (int64_t)MIN(steps->count, LATE_STEPS);
    pace->span.end = run_unix_ns(run, end);
    pace->span.start = pace->span.end - (end - steps->items[0].start);
    int64_t middle = (steps->items[0].start + end) / 2;
    int64_t reach = pace->step_s > 0 ? llround(pace->step_s * NS_PER_S) : 0;
    pace->middle = moment_of(run, pace->run, middle - reach, middle + reach);
    pace->middle.pid = pace->pid;
    pace->late_ends_ns = pace->span.end;
    for (size_t i = steps->count - (size_t)late; i < steps->count; i++)
        pace->late_ends_ns -= (end - steps->items[i].end) / late;
}

static double steps_share(const step_array *steps, const struct run *run,
                          const struct host_activities *activities,
                          const stack_sample_array *samples, enum host_activity activity)
{
    CLEANUP(array_cleanup) windows time = host_activity_time(activities, samples, activity);
    int64_t start = steps->items[0].start, end = steps->items[steps->count - 1].end;
    return samples->count > 0 ? (double)windows_overlap(&time, start, end) /
                                    (double)windows_overlap(&run->recording, start, end)
                              : NAN;
}

void pace_measure_waits(struct worker_pace *pace, const struct run *run,
                        const struct gpu_worker *worker, const struct host_activities *activities,
                        const stack_sample_array *samples)
{
    pace->collective_share =
        steps_share(&worker->steps, run, activities, samples, HOST_AWAITS_RANKS);
    pace->loading_share = steps_share(&worker->steps, run, activities, samples, HOST_LOADS);
}

bool paces_keep_step(const struct worker_pace *pace, const struct worker_pace *other)
{
    return fabs(pace_mean_step_s(pace) - pace_mean_step_s(other)) <=
           2 * LOCKSTEP_SHARE * pace_mean_step_s(other);
}

void pace_deinit(struct worker_pace *pace)
{
    ARRAY_FREE(&pace->milestones);
    ARRAY_FREE(&pace->lines);
}

double pace_delay(const struct worker_pace *pace, const struct worker_pace *other)
{
    CLEANUP(array_cleanup) ARRAY_OF(double) lags = {0};
    ARRAY_FOREACH(own, &pace->milestones) {
        size_t i = ARRAY_BISECT(theirs, &other->milestones, milestone_compare(theirs, own) < 0);
        if (i < other->milestones.count && other->milestones.items[i].name == own->name)
            ARRAY_PUSH(&lags, own->offset_s - other->milestones.items[i].offset_s);
    }
    if (lags.count == 0 || pace->span.start >= other->span.end ||
        other->span.start >= pace->span.end)
        return 0;

    /* Ranks that never wait for each other hold up only the job's end. */
    if (fabs(pace->step_s - other->step_s) > LOCKSTEP_SHARE * other->step_s)
        return pace->rank >= 0 && other->rank >= 0 && pace->rank != other->rank &&
                       fabs(pace->steps - other->steps) <= STEPS_MIN + 1
                   ? fmax(pace->step_s - other->step_s, 0)
                   : 0;

    /* A worker may use a name once more than the others do, so the extremes are not trusted. */
    ARRAY_SORT(&lags, double_compare);
    size_t trimmed = lags.count / 10;
    double least = fmin(lags.items[MIN(trimmed, 1)], 0);
    double most = fmax(lags.items[lags.count - 1 - trimmed], 0);

    /* The later worker is level with the other where its lag is least. Different hosts' clocks are
     * too far apart to tell, so there the workers are taken to meet at the end of each step. */
    double ends =
        pace->machine == other->machine ? seconds(pace->late_ends_ns - other->late_ends_ns) : 0;
    double apart = fabs(remainder(least + ends, pace->step_s));
    bool meets = apart < MEETING_SHARE * (most - least) &&
                 apart < fabs(remainder(most + ends, pace->step_s));
    return meets ? most - least : 0;
}
