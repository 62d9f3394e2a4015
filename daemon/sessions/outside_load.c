/* The load that processes outside a session put on each of its GPUs, as one series, OUTSIDE_BUSY.
 * It tells neither who they are nor how many. */
#include "daemon/sessions/recorded_series.h"

#include "proto/base/text.h"

static bool recorded_series_is_load(const struct recorded_series *recorded)
{
    const struct series *series = recorded->series;
    return series->process_info &&
           text_equal(series->record->metric, catalogue[METRIC_PROCESS_BUSY].name);
}

/* Copies a process's samples, since the inventory forgets them before it is known whether the
 * process is outside the session. */
static int recorded_series_hold(struct recorded_series *recorded,
                                const struct recorded_series_frame *frame)
{
    int64_t interval_ns = recorded->interval_ns;
    ARRAY_FOREACH(sample, &recorded->series->history) {
        if (sample->time <= MAX(recorded->held_until, recorded->written_until) ||
            !timeline_overlaps(frame->timeline, sample->time - interval_ns, sample->time))
            continue;
        if (ARRAY_PUSH(&recorded->held, *sample) < 0)
            return -ENOMEM;
        recorded->held_until = sample->time;
    }
    return 0;
}

static struct outside_load *outside_load_for(struct series_set *series_set, struct series *series)
{
    ARRAY_FOREACH(load, &series_set->outside_loads)
        if (load->model->gpu == series->gpu)
            return load;
    if (ARRAY_PUSH(&series_set->outside_loads, (struct outside_load){.model = series_ref(series)}) <
        0)
        return NULL;
    return &series_set->outside_loads.items[series_set->outside_loads.count - 1];
}

static int sample_compare(const void *a, const void *b)
{
    return ORDER(((const struct sample *)a)->time, ((const struct sample *)b)->time);
}

static void outside_load_describe(const struct outside_load *load,
                                  const struct recorded_series_frame *frame)
{
    struct series_record record = *load->model->record;
    record.id = load->id;
    record.metric = OUTSIDE_BUSY;
    record.pid = 0;
    record.process = record.reason = NULL;
    record.interval_ns = series_interval(load->model, frame->selection);
    record.from = frame->run_start;
    codec_encode(frame->out, &device_series_schema, &record);
}

/* Writes the sums from before `until`. One read gives all of a GPU's processes the same time. */
static void outside_load_write(struct outside_load *load, const struct recorded_series_frame *frame,
                               int64_t until)
{
    int64_t whole = (int64_t)samples_scale(load->model->record->decimals);
    int64_t spacing = load->model->record->buffered
                          ? 0
                          : series_asked_interval(load->model, frame->selection) * 3 / 4;
    struct sample *samples = load->sums.items;
    size_t taken = 0, count = 0;
    ARRAY_SORT(&load->sums, sample_compare);
    while (taken < load->sums.count && samples[taken].time < until) {
        struct sample sum = samples[taken++];
        while (taken < load->sums.count && samples[taken].time == sum.time)
            sum.value += samples[taken++].value;
        if (load->written_until && sum.time <= load->written_until + spacing)
            continue;
        samples[count++] = (struct sample){sum.time, MIN(sum.value, whole)};
        load->written_until = sum.time;
    }

    bool is_new = !load->id && count > 0;
    if (is_new)
        load->id = (*frame->next_id)++;
    if (is_new || (load->id && frame->checkpoint))
        outside_load_describe(load, frame);
    if (count > 0)
        samples_writer_add(frame->samples, load->id, samples, count);
    if (taken > 0)
        ARRAY_REMOVE(&load->sums, 0, taken);
}

/* The sampler reads a shared GPU more often. Sums at the former pace keep their description. */
static void outside_load_follow_pace(struct outside_load *load, struct series *series,
                                     const struct recorded_series_frame *frame)
{
    if (series->record->window_ns == load->model->record->window_ns ||
        series->serial < load->model->serial)
        return;
    outside_load_write(load, frame, TIME_NEVER);
    frame_write_samples(frame, false);
    series_unref(load->model);
    load->model = series_ref(series);
    if (load->id)
        outside_load_describe(load, frame);
}

/* Call it after the frame's processes have been judged, and before their series are retired. It
 * leaves samples in the frame's writer, for a "device_samples" record. */
void outside_loads_write(struct series_set *series_set, const struct recorded_series_frame *frame)
{
    ARRAY_FOREACH(recorded, &series_set->all) {
        bool outside = recorded->role == RECORDED_SERIES_OUTSIDE;
        bool unplaced = recorded->role == RECORDED_SERIES_UNPLACED;
        if ((outside || unplaced) && recorded_series_is_load(recorded))
            frame->out->failed |= recorded_series_hold(recorded, frame) < 0;
        if (unplaced || recorded->held.count == 0)
            continue;

        struct outside_load *load = outside ? outside_load_for(series_set, recorded->series) : NULL;
        if (load)
            outside_load_follow_pace(load, recorded->series, frame);
        ARRAY_FOREACH(sample, &recorded->held)
            frame->out->failed |= outside && (!load || ARRAY_PUSH(&load->sums, *sample) < 0);
        recorded->held.count = 0;
    }

    /* A sum waits for every unplaced process that may have a part in it. */
    ARRAY_FOREACH(load, &series_set->outside_loads) {
        int64_t until = TIME_NEVER;
        ARRAY_FOREACH(recorded, &series_set->all)
            if (recorded->held.count > 0 && recorded->series->gpu == load->model->gpu)
                until = MIN(until, recorded->held.items[0].time);
        outside_load_write(load, frame, until);
    }
}
