#include "ctl/analysis/energy/audit.h"

#include <math.h>

/* A counter and a sensor that differ by more than this factor do not measure the same thing. */
#define SCALE_FACTOR_MAX 1.5

/* A counter has stuck once it has missed this many updates, and at least this much time. */
#define FROZEN_PERIODS 3
#define FROZEN_NS (300 * NS_PER_MS)

/* What the counter's own resolution can hide. */
#define FROZEN_JOULES 1.0

/* What power says of a stretch of time. */
struct cover {
    double joules, peak_watts;
    float blur_s;
    int64_t length;
};

static inline void cover_add(struct cover *cover, const struct cell *cell, double watts,
                             int64_t length)
{
    cover->joules += watts * seconds(length);
    cover->peak_watts = MAX(cover->peak_watts, cell->watts);
    cover->blur_s = MAX(cover->blur_s, cell->blur_s);
    cover->length += length;
}

/* `*at` only moves forward, so stretches are asked for in order. */
static struct cover power_cover(const cell_array *power, size_t *at, int64_t start, int64_t end)
{
    struct cover cover = {0};
    size_t i = *at = cells_find(power, *at, start);
    for (; i < power->count && power->items[i].start < end; i++) {
        const struct cell *cell = &power->items[i];
        int64_t low = MAX(start, cell->start), high = MIN(end, cell->end);
        cover_add(&cover, cell, cell_watts(cell, low, high), high - low);

        /* Those after it lie wholly inside, but for the last. */
        for (cell++; i + 1 < power->count && cell->end < end; i++, cell++)
            cover_add(&cover, cell, cell->watts, cell->end - cell->start);
    }
    return cover;
}

/* The cell after a frozen stretch goes too: it may hold all that the stretch missed. With no power
 * to ask, a counter that stands still is still no proof that a GPU draws nothing. */
static bool counter_drop_frozen(cell_array *counter, const cell_array *power, int64_t period_ns)
{
    size_t kept = 0, at = 0, count = counter->count;
    for (size_t i = 0, end; i < count; i = end) {
        for (end = i + 1;
             end < count && counter->items[end - 1].watts == 0 && counter->items[end].watts == 0;)
            end++;

        int64_t start = counter->items[i].start, until = counter->items[end - 1].end;
        bool frozen = counter->items[i].watts == 0 &&
                      (until - start > MAX(FROZEN_PERIODS * period_ns, FROZEN_NS) ||
                       (end - i == count && until - start > period_ns));
        if (frozen) {
            struct cover cover = power_cover(power, &at, start, until);
            frozen = cover.length == 0 || cover.joules > FROZEN_JOULES;
        }
        if (frozen)
            end = MIN(end + 1, count);
        for (size_t j = i; !frozen && j < end; j++)
            counter->items[kept++] = counter->items[j];
    }
    counter->count = kept;
    return kept < count;
}

struct audit audit_counter(cell_array *counter, const cell_array *power, int64_t period_ns)
{
    struct audit audit = {0};
    if (counter_drop_frozen(counter, power, period_ns))
        audit.fault = "the energy counter stood still";

    size_t at = 0, stretches = 0;
    int64_t compared_until = -TIME_NEVER;
    double peak_watts = 0, blur_s = 0;
    ARRAY_FOREACH(cell, counter) {
        struct cover cover = power_cover(power, &at, cell->start, cell->end);
        int64_t length = cell->end - cell->start;
        /* The first and last readings may lie a moment beyond the power samples. */
        if (cover.length < length - length / 20) {
            audit.gapped = true;
            continue;
        }
        double uncovered_s = seconds(length - cover.length);
        audit.counter_joules += cell_joules(cell, cell->start, cell->end);
        audit.power_joules += cover.joules * (double)length / (double)cover.length;
        audit.slack_joules += uncovered_s * cover.peak_watts;
        peak_watts = MAX(peak_watts, cover.peak_watts);
        blur_s = MAX(blur_s, cover.blur_s);
        stretches += cell->start != compared_until;
        compared_until = cell->end;
    }
    audit.slack_joules += sqrt((double)stretches) * peak_watts * (seconds(period_ns) + blur_s);

    if (audit.power_joules > 0 &&
        (audit.counter_joules > SCALE_FACTOR_MAX * (audit.power_joules + audit.slack_joules) ||
         audit.counter_joules < (audit.power_joules - audit.slack_joules) / SCALE_FACTOR_MAX)) {
        counter->count = 0;
        return (struct audit){.fault = "the energy counter is far from what power adds up to"};
    }
    return audit;
}

double audit_gain(const struct audit *audit)
{
    double difference = audit->counter_joules - audit->power_joules;
    double unexplained = fabs(difference) - audit->slack_joules;
    if (unexplained <= 0 || audit->power_joules <= 0)
        return 1;
    return 1 + copysign(unexplained, difference) / audit->power_joules;
}

/* The recording time in the cell that the power cells from `at` on leave out. */
static int64_t gap_recorded(const cell_array *power, size_t at, const struct cell *cell,
                            const windows *recorded)
{
    int64_t length = 0, from = cell->start;
    for (; at < power->count && power->items[at].start < cell->end; at++) {
        length += windows_overlap(recorded, from, power->items[at].start);
        from = power->items[at].end;
    }
    return length + windows_overlap(recorded, from, cell->end);
}

void counter_keep_gaps(cell_array *counter, const cell_array *power, int64_t period_ns,
                       const windows *recorded)
{
    size_t kept = 0, at = 0;
    ARRAY_FOREACH(cell, counter) {
        struct cover cover = power_cover(power, &at, cell->start, cell->end);
        int64_t length = cell->end - cell->start, gap = length - cover.length;

        /* A short gap would take up all that the two disagree by, and a paused one its energy. */
        if (gap <= MAX(2 * period_ns, length / 20) ||
            gap_recorded(power, at, cell, recorded) < gap - gap / 50)
            continue;
        double joules = cell_joules(cell, cell->start, cell->end) - cover.joules;
        counter->items[kept++] = (struct cell){.start = cell->start,
                                               .end = cell->end,
                                               .watts = MAX(joules, 0) / seconds(gap),
                                               .blur_s = (float)seconds(gap) / 2,
                                               .kind = CELL_BLIND};
    }
    counter->count = kept;
}
