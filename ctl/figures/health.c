#include "ctl/figures/health.h"

#include <math.h>

#define MINUTE_NS (60 * NS_PER_S)

/* A shorter break does not end a stretch of load: a link saves power only after longer. */
#define LOAD_BREAK_NS NS_PER_S

/* A link that was slow under load for less than this may only have been waking up. */
#define DEGRADED_NS_MIN NS_PER_S

/* The reading that is made for a run's start may be dated this much before it. */
#define START_SLACK_NS NS_PER_S

/* The last reading of `busy` may be dated this much before the run's stop. */
#define STOP_SLACK_NS (250 * NS_PER_MS)

/* Readings in a row that have one value. */
struct plateau {
    int64_t first, last;
    double value;
};

struct symptom_readings {
    ARRAY_OF(struct plateau) plateaus;
    int64_t spacing;
    double best; /* of the symptom's metric `best`; 0 if there is none */
};

struct gpu_health {
    struct symptom_readings symptoms[SYMPTOMS];
    bool was_readable;
    windows loaded;
    int64_t busy_at; /* the time of the latest reading under load; 0 before the first */
};

static void gpu_take_load(struct gpu_health *gpu, const struct readings *readings)
{
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        int64_t time = readings->times[i], since = time - gpu->busy_at;
        if (readings->values[i] < LOADED_BUSY)
            continue;
        if (gpu->busy_at && since <= MAX(LOAD_BREAK_NS, readings->series->spacing * 3 / 2))
            windows_add(&gpu->loaded, gpu->busy_at, time);
        gpu->busy_at = time;
    }
}

static void plateaus_extend(struct symptom_readings *known, const struct readings *readings)
{
    known->spacing = readings->series->spacing;
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        size_t count = known->plateaus.count;
        int64_t time = readings->times[i];
        if (count > 0 && known->plateaus.items[count - 1].value == readings->values[i])
            known->plateaus.items[count - 1].last = time;
        else
            ARRAY_PUSH(&known->plateaus, (struct plateau){time, time, readings->values[i]});
    }
}

void health_take_readings(struct health *health, const struct run *run,
                          const struct readings *readings)
{
    const struct channel *channel = readings->series->channel;
    if (channel->pid != 0 ||
        (channel->known != METRIC_BUSY && !metric_is_of_health(channel->known)))
        return;
    ARRAY_EXTEND(&health->gpus, run->gpus.count);
    struct gpu_health *gpu = &health->gpus.items[channel->gpu];
    gpu->was_readable |= readings->times[readings->count - 1] >= run->from - START_SLACK_NS;
    if (channel->known == METRIC_BUSY)
        gpu_take_load(gpu, readings);

    for (size_t i = 0; i < SYMPTOMS; i++) {
        struct symptom_readings *known = &gpu->symptoms[i];
        if ((int)symptoms[i].metric == channel->known)
            plateaus_extend(known, readings);
        if (symptoms[i].kind == SYMPTOM_BELOW && (int)symptoms[i].best == channel->known)
            known->best = fmax(known->best, readings->values[readings->count - 1]);
    }
}

static void symptom_show(struct report_symptom *seen, const struct run *run, uint32_t place,
                         int64_t time)
{
    if (seen->present)
        return;
    seen->present = true;
    seen->run = place;
    seen->time_s = seconds(MIN(MAX(time, run->from), run->to) - run->start);
}

/* When a change between two readings is taken to have come: in their middle. But every metric is
 * read just before a run starts, and what changes after that reading is the run's. */
static int64_t change_time(const struct run *run, int64_t before, int64_t after)
{
    int64_t middle = before + (after - before) / 2;
    bool first = before >= run->start - START_SLACK_NS && after > run->start;
    return first ? MAX(middle, run->start) : middle;
}

static void symptom_add_changes(struct report_symptom *seen, const struct symptom_readings *known,
                                const struct run *run, uint32_t place)
{
    int64_t to_unix = run_unix_offset(run), minute = -2 * TIME_LIMIT;
    double in_minute = 0;
    for (size_t i = 1; i < known->plateaus.count; i++) {
        const struct plateau *before = &known->plateaus.items[i - 1], *after = before + 1;
        int64_t length = after->first - before->last,
                time = change_time(run, before->last, after->first);
        double change = symptom_worsening(seen->symptom, before->value, after->value);
        if (change == 0 || time < run->from || time > run->to ||
            time + to_unix <= seen->counted_until)
            continue;

        if (after->first - minute > MINUTE_NS) {
            minute = before->last;
            in_minute = 0;
        }
        in_minute += change * fmin(1, (double)MINUTE_NS / (double)length);
        seen->count += change;
        seen->per_minute = fmax(seen->per_minute, in_minute);
        seen->counted_until = after->first + to_unix;
        if (in_minute > seen->symptom->harmless_per_minute)
            symptom_show(seen, run, place, after->first);
    }
}

/* The time under load in a plateau. A stretch of load counts only if a reading must have fallen in
 * it: readings in the idle time around a burst say nothing of the burst. Sets `start` to where the
 * first begins. */
static int64_t plateau_loaded_ns(const struct plateau *plateau, const windows *loaded,
                                 int64_t spacing, int64_t *start)
{
    int64_t total = 0;
    for (size_t i = windows_find(loaded, plateau->first);
         i < loaded->count && loaded->items[i].start < plateau->last; i++) {
        int64_t from = MAX(loaded->items[i].start, plateau->first);
        int64_t to = MIN(loaded->items[i].end, plateau->last);
        if (to - from < spacing && from != plateau->first && to != plateau->last)
            continue;
        *start = total > 0 ? *start : from;
        total += to - from;
    }
    return total;
}

static void symptom_add_levels(struct report_symptom *seen, const struct symptom_readings *known,
                               const windows *loaded, const struct run *run, uint32_t place)
{
    int64_t to_unix = run_unix_offset(run);
    ARRAY_FOREACH(plateau, &known->plateaus) {
        struct plateau fresh = *plateau;
        fresh.first = MAX(fresh.first, seen->counted_until - to_unix);
        fresh.last = MIN(fresh.last, run->end - STOP_SLACK_NS);
        if (fresh.value >= known->best || fresh.first >= fresh.last)
            continue;
        int64_t start = 0, length = plateau_loaded_ns(&fresh, loaded, known->spacing, &start);
        if (length < DEGRADED_NS_MIN)
            continue;
        seen->value = seen->present ? fmin(seen->value, fresh.value) : fresh.value;
        seen->best = known->best;
        seen->loaded_s += seconds(length);
        seen->counted_until = MIN(plateau->last, run->to) + to_unix;
        symptom_show(seen, run, place, start);
    }
}

static struct report_symptom *symptom_place(struct report_health *total,
                                            const struct symptom *symptom)
{
    ARRAY_FOREACH(known, &total->symptoms)
        if (known->symptom == symptom)
            return known;
    ARRAY_PUSH(&total->symptoms, (struct report_symptom){.symptom = symptom});
    return &total->symptoms.items[total->symptoms.count - 1];
}

void health_add(struct health *health, const struct run *run, size_t gpu, uint32_t place,
                struct report_health *total)
{
    if (gpu >= health->gpus.count)
        return;
    struct gpu_health *taken = &health->gpus.items[gpu];
    total->was_readable |= taken->was_readable;
    windows_keep(&taken->loaded, &run->recording, true);
    for (size_t i = 0; i < SYMPTOMS; i++) {
        const struct symptom_readings *known = &taken->symptoms[i];
        if (known->plateaus.count == 0)
            continue;
        struct report_symptom *symptom = symptom_place(total, &symptoms[i]);
        if (symptoms[i].kind == SYMPTOM_BELOW)
            symptom_add_levels(symptom, known, &taken->loaded, run, place);
        else
            symptom_add_changes(symptom, known, run, place);
    }
}

void health_deinit(struct health *health)
{
    ARRAY_FOREACH(gpu, &health->gpus) {
        for (size_t i = 0; i < SYMPTOMS; i++)
            ARRAY_FREE(&gpu->symptoms[i].plateaus);
        ARRAY_FREE(&gpu->loaded);
    }
    ARRAY_FREE(&health->gpus);
}
