#include "daemon/sessions/recorded_series.h"

#include "daemon/sessions/run.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* A process often opens the GPU a little before it opens the session. */
#define JOINING_GRACE_NS (10 * NS_PER_S)

/* How old the sample that precedes a recorded series' beginning may be. */
#define LEAD_IN_NS NS_PER_S

/* Enough to have the middle of one window beyond each edge of recording time. */
#define COUNTER_MARGIN_WINDOWS 2

static bool series_is_selected(const struct series *series, const struct selection *selection)
{
    const struct series_record *record = series->record;
    return selection_has_device(selection, series->gpu) &&
           (record->counter_set ? text_equal(record->counter_set, selection->counter_set)
                                : catalogue_list_selects(selection->metrics, record->metric));
}

/* The inventory keeps a partition that has gone, but a run that never had it does not list it. */
static bool frame_has_device(const struct recorded_series_frame *frame, const struct gpu *device)
{
    if (gpu_is_of(device, DEVICE_HOST))
        return false; /* recorded_host_describe has more to say of it */
    bool present = !device->parent;
    ARRAY_FOREACH(series, &device->series)
        present = present || !(*series)->ended || (*series)->began >= frame->run_start;
    return present && selection_has_device(frame->selection, device);
}

static void series_set_write_devices(struct series_set *series_set,
                                     const struct recorded_series_frame *frame)
{
    uint64_t selected = 0;
    ARRAY_FOREACH(device, &frame->inventory->devices) {
        const char *id = (*device)->record->id;
        selected += frame_has_device(frame, *device)
                        ? text_hash(id, strlen(id)) + selection_names_part(frame->selection, id)
                        : 0;
    }
    if (selected == series_set->devices_described && !frame->checkpoint &&
        !series_set->selection_changed)
        return;

    series_set->devices_described = selected;
    ARRAY_FOREACH(gpu, &frame->inventory->gpus) {
        struct gpu_record record = *(*gpu)->record;
        record.former_id = (*gpu)->former_id;
        if (frame_has_device(frame, *gpu))
            codec_encode(frame->out, &gpu_schema, &record);
    }
    ARRAY_FOREACH(device, &frame->inventory->devices) {
        struct gpu_record record = *(*device)->record;
        record.chosen = selection_names_part(frame->selection, record.id);
        if (record.kind && frame_has_device(frame, *device))
            codec_encode(frame->out, &component_schema, &record);
    }
}

static bool series_set_have(const struct series_set *series_set, const struct series *series)
{
    ARRAY_FOREACH(recorded, &series_set->all)
        if (recorded->series == series)
            return true;
    return false;
}

static void series_set_adopt_device(struct series_set *series_set,
                                    const struct recorded_series_frame *frame,
                                    const struct gpu *device, int64_t from)
{
    bool of_host = gpu_is_of(device, DEVICE_HOST);

    /* A series' serial is the generation in which it came, so earlier ones have been considered. */
    int64_t considered = series_set->selection_changed ? 0 : (int64_t)series_set->generation;
    ARRAY_FOREACH(slot, &device->series) {
        struct series *series = *slot;
        if (series->serial <= considered)
            continue;
        bool passed = series->ended && series->began < MAX(series_set->written_at, from);
        if (passed || (of_host && !recorded_host_has(&series_set->host, frame->run, series)) ||
            !series_is_selected(series, frame->selection) || series_set_have(series_set, series))
            continue;
        if (of_host)
            recorded_host_take(&series_set->host, series);

        struct recorded_series recorded = {
            .series = series,
            .of_gpu = !device->record->kind,
            .role = series->process_info && !of_host ? RECORDED_SERIES_UNPLACED
                                                     : RECORDED_SERIES_RECORDED,
            .interval_ns = series_interval(series, frame->selection),
            .from =
                series_set->written_at ? MAX(from, series->record->from ?: series->began) : from,
        };
        recorded.written_until = MAX(recorded.from - LEAD_IN_NS, series_set->resumed_after);
        if (ARRAY_PUSH(&series_set->all, recorded) == 0)
            series_ref(series);
        else
            frame->out->failed = true;
    }
}

static void series_set_adopt(struct series_set *series_set,
                             const struct recorded_series_frame *frame)
{
    int64_t from = MAX(frame->run_start, series_set->resumed_after);
    if (series_set->selection_changed && series_set->written_at)
        from = frame->now;

    /* The GPUs come first, in the order of their numbers. */
    ARRAY_FOREACH(gpu, &frame->inventory->gpus)
        series_set_adopt_device(series_set, frame, *gpu, from);
    ARRAY_FOREACH(device, &frame->inventory->devices)
        if ((*device)->record->kind)
            series_set_adopt_device(series_set, frame, *device, from);
}

static void recorded_series_describe(struct series_set *series_set,
                                     struct recorded_series *recorded,
                                     const struct recorded_series_frame *frame, int64_t until)
{
    struct series_record record = *recorded->series->record;
    bool of_host_process = record.pid && series_is_of_host(recorded->series);
    if (!recorded->id)
        recorded->id = of_host_process ? recorded_host_new_id(&series_set->host, frame->now)
                                       : (*frame->next_id)++;
    record.id = recorded->id;
    record.parent_pid = of_host_process ? recorded->series->process_info->pids[1] : 0;
    record.process = recorded->series->process_info && recorded->series->process_info->known
                         ? recorded->series->process_info->name
                         : NULL;
    if (record.process && frame->run->header->whole_host)
        record.uid = (struct maybe_int){true, (int64_t)recorded->series->process_info->user};
    record.workload = series_workload(recorded->series);
    record.interval_ns = recorded->interval_ns;
    record.from = recorded->from;
    record.until = until;
    codec_encode(frame->out, recorded->of_gpu ? &series_schema : &device_series_schema, &record);
    recorded->explained = record.reason;
    recorded->renamings = recorded->series->renamings;
}

/* A series that fails before its first sample has no gap, so its description must say why. */
static bool recorded_series_needs_description(const struct recorded_series *recorded)
{
    return !recorded->id || recorded->renamings != recorded->series->renamings ||
           (!recorded->sampled && !recorded->explained && recorded->series->record->reason);
}

/* Sampling follows the shortest interval of all runs, so a run with a longer one skips samples. */
static bool sample_is_due(int64_t before, int64_t time, int64_t written_until, int64_t asked_ns)
{
    return time + (time - before) / 2 >= written_until + asked_ns;
}

/* Outside recording time only what a reader needs for its edges is stored: a sample on each side,
 * and as many more as a lagging sensor takes to show the edge. */
static bool recorded_series_wants(const struct recorded_series *recorded,
                                  const struct recorded_series_frame *frame, size_t index)
{
    const struct series_record *record = recorded->series->record;
    const sample_array *history = &recorded->series->history;
    bool newest = index + 1 == history->count;
    int64_t time = history->items[index].time;
    if (record->counter_set)
        return timeline_overlaps(frame->timeline, time - COUNTER_MARGIN_WINDOWS * record->window_ns,
                                 time + COUNTER_MARGIN_WINDOWS * record->window_ns);

    /* A buffered series starts anew when its pace changes, so its first sample may have had one
     * before it. */
    int64_t before = index > 0 ? history->items[index - 1].time
                               : time - (record->buffered ? record->interval_ns : 0);
    int64_t after = newest ? MAX(frame->now, time) : history->items[index + 1].time;
    int64_t margin =
        record->lag_ns + record->window_ns + (record->smoothing > 0 ? 2 * record->period_ns : 0);

    if (!timeline_overlaps(frame->timeline, before - margin, after + margin))
        return false;
    return record->buffered || (newest && frame->fresh) || !recorded->sampled ||
           before < recorded->from ||
           sample_is_due(before, time, recorded->written_until,
                         series_asked_interval(recorded->series, frame->selection)) ||
           !timeline_covers(frame->timeline, before, after);
}

void frame_write_samples(const struct recorded_series_frame *frame, bool of_gpus)
{
    struct samples_record record;
    frame->out->failed |= samples_writer_finish(frame->samples, &record) < 0;
    if (frame->samples->rows > 0)
        codec_encode(frame->out, of_gpus ? &samples_schema : &device_samples_schema, &record);
    samples_writer_clear(frame->samples);
}

/* Counters bring thousands of samples a frame, which a paused run need not judge one by one. */
static bool recorded_series_is_past_recording(const struct recorded_series *recorded,
                                              const struct recorded_series_frame *frame,
                                              size_t index)
{
    const sample_array *history = &recorded->series->history;
    int64_t margin = COUNTER_MARGIN_WINDOWS * recorded->series->record->window_ns;
    return !timeline_overlaps(frame->timeline, history->items[index].time - margin, TIME_NEVER);
}

/* Whether the samples from `index` on are far from every edge, as nearly all are. Then
 * recorded_series_wants comes down to sample_is_due. */
static bool recorded_series_is_in_mid_recording(const struct recorded_series *recorded,
                                                const struct recorded_series_frame *frame,
                                                size_t index)
{
    const sample_array *history = &recorded->series->history;
    return recorded->sampled && !frame->fresh && index > 0 &&
           history->items[index - 1].time >= recorded->from &&
           timeline_covers(frame->timeline, history->items[index - 1].time, TIME_NEVER);
}

static void frame_add_samples(const struct recorded_series_frame *frame,
                              struct recorded_series *recorded, const struct sample *samples,
                              size_t count)
{
    if (frame->samples->rows + count > RECORD_ROWS_MAX)
        frame_write_samples(frame, recorded->of_gpu);
    samples_writer_add(frame->samples, recorded->id, samples, count);
    recorded->written_until = samples[count - 1].time;
}

/* Whether the run takes all `count` samples from `index` on, as it mostly does. */
static bool recorded_series_wants_all(const struct recorded_series *recorded,
                                      const struct recorded_series_frame *frame, size_t index,
                                      size_t count)
{
    const struct series *series = recorded->series;
    if (!recorded_series_is_in_mid_recording(recorded, frame, index))
        return false;
    if (series->record->buffered || series->record->counter_set)
        return true;

    int64_t asked_ns = series_asked_interval(series, frame->selection);
    const struct sample *samples = series->history.items + index;
    bool due = sample_is_due(samples[-1].time, samples[0].time, recorded->written_until, asked_ns);
    for (size_t i = 1; i < count; i++)
        due &= sample_is_due(samples[i - 1].time, samples[i].time, samples[i - 1].time, asked_ns);
    return due;
}

/* Says whether any sample was taken. `taken` is scratch space. */
static bool recorded_series_take_samples(struct recorded_series *recorded,
                                         const struct recorded_series_frame *frame,
                                         sample_array *taken)
{
    const struct series *series = recorded->series;
    const struct sample *samples = series->history.items;
    size_t index = series->history.count;
    while (index > 0 && samples[index - 1].time > recorded->written_until)
        index--;

    size_t most = MIN(series->history.count - index, RECORD_ROWS_MAX);
    if (most == 0 ||
        (series->record->counter_set && recorded_series_is_past_recording(recorded, frame, index)))
        return false;
    if (recorded_series_wants_all(recorded, frame, index, most)) {
        frame_add_samples(frame, recorded, samples + index, most);
        return true;
    }

    for (taken->count = 0; index < series->history.count && taken->count < most; index++) {
        if (!recorded_series_wants(recorded, frame, index))
            continue;
        frame->out->failed |= ARRAY_PUSH(taken, samples[index]) < 0;
        recorded->written_until = samples[index].time;
        recorded->sampled = true;
    }
    if (taken->count > 0)
        frame_add_samples(frame, recorded, taken->items, taken->count);
    return taken->count > 0;
}

/* Writes a series' end at once, since the series that replaces it may come next, and a reader takes
 * a metric's series one after another. */
static void recorded_series_end(struct series_set *series_set, struct recorded_series *recorded,
                                const struct recorded_series_frame *frame)
{
    frame_write_samples(frame, recorded->of_gpu);
    recorded_series_describe(series_set, recorded, frame, recorded->series->ended);
    recorded->id = 0;
}

static void recorded_series_judge(struct series_set *series_set, struct recorded_series *recorded,
                                  const struct recorded_series_frame *frame)
{
    const struct series *series = recorded->series;
    enum membership membership =
        run_judge_process(frame->run, series->process_info, series->gpu->record->id);
    recorded->presumed = membership == MEMBERSHIP_PRESUMED || membership == MEMBERSHIP_CONTESTED;
    if (membership == MEMBERSHIP_INSIDE || recorded->presumed) {
        recorded->role = RECORDED_SERIES_RECORDED;
    } else {
        recorded->role =
            membership == MEMBERSHIP_UNNAMED ? RECORDED_SERIES_IGNORED : RECORDED_SERIES_UNPLACED;
        if (recorded->id)
            recorded_series_describe(series_set, recorded, frame, frame->now);
        recorded->id = 0;
    }
    if (recorded->role != RECORDED_SERIES_UNPLACED &&
        (membership != MEMBERSHIP_CONTESTED || recorded->contested))
        return;

    int64_t end = series->ended ? series->ended : frame->now;
    bool waited = series->ended || frame->fresh || frame->now - series->began > JOINING_GRACE_NS;
    if (!waited || !timeline_overlaps(frame->timeline, series->began, end))
        return;
    struct shared_record shared = {MAX(series->began, frame->run_start), series->gpu->record->id,
                                   membership != MEMBERSHIP_OUTSIDE};

    /* A process whose series was replaced by one of another pace may still join. */
    bool replaced = series->ended && series_find(series->gpu, series->record);
    if (!series->gpu->record->kind && !replaced)
        codec_encode(frame->out, &shared_schema, &shared);
    if (membership == MEMBERSHIP_CONTESTED)
        recorded->contested = true;
    else
        recorded->role = RECORDED_SERIES_OUTSIDE;
}

static void recorded_series_deinit(struct recorded_series *recorded)
{
    series_unref(recorded->series);
    ARRAY_FREE(&recorded->held);
}

/* Ends recorded series that are over. A series whose interval has changed goes on under a new id.
 */
static void series_set_retire(struct series_set *series_set,
                              const struct recorded_series_frame *frame)
{
    size_t kept = 0;
    ARRAY_FOREACH(recorded, &series_set->all) {
        struct series *series = recorded->series;
        int64_t interval_ns = series_interval(series, frame->selection);
        bool over = series->ended || (series_set->selection_changed &&
                                      !series_is_selected(series, frame->selection));

        if (recorded->id && (over || interval_ns != recorded->interval_ns)) {
            recorded_series_describe(series_set, recorded, frame, frame->now);
            recorded->id = 0;
            recorded->from = frame->now;
        }
        recorded->interval_ns = interval_ns;
        if (over)
            recorded_series_deinit(recorded);
        else
            series_set->all.items[kept++] = *recorded;
    }
    series_set->all.count = kept;
}

/* The processes that come and go in a pause are not described, so that the reel does not grow. */
static bool recorded_series_awaits_resume(const struct recorded_series *recorded,
                                          const struct recorded_series_frame *frame)
{
    return !recorded->id && series_is_of_host(recorded->series) &&
           !timeline_overlaps(frame->timeline, recorded->from, TIME_NEVER);
}

/* Writes the series of the GPUs, or those of the other devices. */
static void series_set_write_samples(struct series_set *series_set,
                                     const struct recorded_series_frame *frame, bool of_gpus)
{
    CLEANUP(array_cleanup) sample_array taken = {0};
    ARRAY_FOREACH(recorded, &series_set->all) {
        if (recorded->of_gpu != of_gpus)
            continue;
        if (recorded->role == RECORDED_SERIES_UNPLACED || recorded->presumed)
            recorded_series_judge(series_set, recorded, frame);
        if (recorded->role != RECORDED_SERIES_RECORDED ||
            recorded_series_awaits_resume(recorded, frame))
            continue;
        if (frame->checkpoint || recorded_series_needs_description(recorded))
            recorded_series_describe(series_set, recorded, frame, 0);
        if (recorded_series_take_samples(recorded, frame, &taken))
            series_set->sampled_until = MAX(series_set->sampled_until, recorded->written_until);
        if (recorded->series->ended)
            recorded_series_end(series_set, recorded, frame);
    }
    frame_write_samples(frame, of_gpus);
}

void series_set_write(struct series_set *series_set, const struct recorded_series_frame *frame)
{
    series_set_write_devices(series_set, frame);
    bool changed =
        series_set->selection_changed || series_set->generation != frame->inventory->generation;
    if (changed)
        series_set_adopt(series_set, frame);

    series_set_write_samples(series_set, frame, true);
    recorded_host_describe(&series_set->host, frame);
    series_set_write_samples(series_set, frame, false);
    outside_loads_write(series_set, frame);
    frame_write_samples(frame, false);
    series_set_write_notices(series_set, frame);
    if (changed)
        series_set_retire(series_set, frame);

    series_set->generation =
        recorded_host_follow_gpus(&series_set->host, frame) ? 0 : frame->inventory->generation;
    series_set->selection_changed = false;
    series_set->written_at = frame->now;
}

void series_set_deinit(struct series_set *series_set)
{
    ARRAY_FOREACH(recorded, &series_set->all)
        recorded_series_deinit(recorded);
    ARRAY_FOREACH(load, &series_set->outside_loads) {
        series_unref(load->model);
        ARRAY_FREE(&load->sums);
    }
    ARRAY_FREE(&series_set->outside_loads);
    ARRAY_FREE(&series_set->all);
    recorded_host_deinit(&series_set->host);
}
