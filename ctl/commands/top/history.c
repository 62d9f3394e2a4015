#include "ctl/commands/top/history.h"

#include <math.h>

#include "ctl/reel/spacing.h"
#include "proto/base/text.h"

/* One GPU's. Slots are numbered by our clock, and kept in a ring. */
struct past {
    struct {
        int64_t number;
        double peak;
    } slots[PLOTS][HISTORY_SLOTS];
    double limit_watts, peak_watts;
    char id[];
};

static const enum metric plotted[PLOTS] = {[PLOT_BUSY] = METRIC_BUSY, [PLOT_POWER] = METRIC_POWER};

static struct past *history_find(const struct history *history, const char *id)
{
    ARRAY_FOREACH(past, &history->gpus)
        if (text_equal((*past)->id, id))
            return *past;
    return NULL;
}

static struct past *history_add(struct history *history, const char *id)
{
    AUTO_FREE struct past *past = calloc(1, sizeof(*past) + strlen(id) + 1);
    if (!past || ARRAY_PUSH(&history->gpus, past) < 0)
        return NULL;
    memcpy(past->id, id, strlen(id) + 1);
    return TAKE(past);
}

static void past_note(struct past *past, enum plot plot, int64_t time, double value)
{
    int64_t number = time / HISTORY_SLOT_NS;
    if (number <= 0 || isnan(value))
        return;
    __auto_type slot = &past->slots[plot][number % HISTORY_SLOTS];
    slot->peak = slot->number == number ? fmax(slot->peak, value) : value;
    slot->number = number;
    if (plot == PLOT_POWER)
        past->peak_watts = fmax(past->peak_watts, value);
}

static void past_take(struct past *past, enum plot plot, const struct gauges *gauges)
{
    const struct gauge *gauge = gauges_find(gauges, past->id, catalogue[plotted[plot]].name, 0);
    if (!gauge)
        return;
    ARRAY_FOREACH(reading, &gauge->fresh)
        past_note(past, plot, reading->time - gauges->time + gauges->taken_at, reading->value);

    /* A slow source's value stands until the next. */
    int64_t before = gauges->taken_at - HISTORY_SLOT_NS, number = before / HISTORY_SLOT_NS;
    if (series_spacing(gauge->series) >= HISTORY_SLOT_NS / 2 &&
        past->slots[plot][number % HISTORY_SLOTS].number != number)
        past_note(past, plot, before, gauge_value(gauge, gauges->time));
}

int history_take(struct history *history, const struct dashboard *dashboard)
{
    ARRAY_FOREACH(gpu, &dashboard->reply->gpus) {
        if (!gpu->id)
            continue;
        struct past *past = history_find(history, gpu->id) ?: history_add(history, gpu->id);
        if (!past)
            return -ENOMEM;
        for (enum plot plot = 0; plot < PLOTS; plot++)
            past_take(past, plot, &dashboard->gauges);
        double limit_watts = dashboard_value(dashboard, gpu, METRIC_POWER_LIMIT);
        past->limit_watts = limit_watts > 0 ? limit_watts : past->limit_watts;
    }
    return 0;
}

void history_deinit(struct history *history)
{
    ARRAY_FOREACH(past, &history->gpus)
        free(*past);
    ARRAY_FREE(&history->gpus);
}

void history_read(const struct history *history, const struct gpu_record *gpu, enum plot plot,
                  double *shares, int count)
{
    const struct past *past = history_find(history, gpu->id);
    double most = past && plot == PLOT_POWER ? past->limit_watts ?: fmax(past->peak_watts, 1) : 1;

    /* The readings of the slot that has just ended may still be on their way. */
    int64_t number = (clock_now() - HISTORY_SLOT_NS / 2) / HISTORY_SLOT_NS - count;
    for (int i = 0; i < count; i++, number++) {
        bool held =
            past && number > 0 && past->slots[plot][number % HISTORY_SLOTS].number == number;
        shares[i] = held ? past->slots[plot][number % HISTORY_SLOTS].peak / most : NAN;
    }
}
