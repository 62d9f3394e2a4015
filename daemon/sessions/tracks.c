#include "daemon/sessions/tracks.h"

#include "daemon/sessions/track_notices.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* A process often opens the GPU a little before it opens the session. */
#define JOINING_GRACE_NS (10 * NS_PER_S)

/* How old the sample that precedes a track's beginning may be. */
#define LEAD_IN_NS NS_PER_S

/* Enough to have the middle of one window beyond each edge of recording time. */
#define COUNTER_MARGIN_WINDOWS 2

static bool series_is_selected(const struct series *series, const struct selection *selection)
{
    const struct series_record *record = series->record;
    return selection_has_gpu(selection, series->gpu->record->id) &&
           (record->counter_set ? text_equal(record->counter_set, selection->counter_set)
                                : catalogue_list_selects(selection->metrics, record->metric));
}

static void tracks_write_gpus(struct tracks *tracks, const struct track_frame *frame)
{
    uint64_t selected = 0;
    ARRAY_FOREACH(gpu, &frame->inventory->gpus) {
        const char *id = (*gpu)->record->id;
        selected += selection_has_gpu(frame->selection, id) ? text_hash(id, strlen(id)) : 0;
    }
    if (selected == tracks->gpus_described && !frame->checkpoint && !tracks->selection_changed)
        return;

    tracks->gpus_described = selected;
    ARRAY_FOREACH(gpu, &frame->inventory->gpus)
        if (selection_has_gpu(frame->selection, (*gpu)->record->id))
            codec_encode(frame->out, &gpu_schema, (*gpu)->record);
}

static bool tracks_have(const struct tracks *tracks, const struct series *series)
{
    ARRAY_FOREACH(track, &tracks->all)
        if (track->series == series)
            return true;
    return false;
}

static void tracks_adopt(struct tracks *tracks, const struct track_frame *frame)
{
    int64_t from = MAX(frame->run_start, tracks->resumed_after);
    if (tracks->selection_changed && tracks->written_at)
        from = frame->now;

    ARRAY_FOREACH(gpu, &frame->inventory->gpus)
        ARRAY_FOREACH(slot, &(*gpu)->series) {
            struct series *series = *slot;
            bool passed = series->ended && series->began < MAX(tracks->written_at, from);
            if (passed || !series_is_selected(series, frame->selection) ||
                tracks_have(tracks, series))
                continue;

            struct track track = {
                .series = series,
                .role = series->lineage ? TRACK_UNPLACED : TRACK_RECORDED,
                .interval_ns = series_interval(series, frame->selection),
                .from = tracks->written_at ? MAX(from, series->began) : from,
            };
            track.written_until = MAX(track.from - LEAD_IN_NS, tracks->resumed_after);
            if (ARRAY_PUSH(&tracks->all, track) == 0)
                series_ref(series);
            else
                frame->out->failed = true;
        }
}

static void track_describe(struct track *track, const struct track_frame *frame, int64_t until)
{
    struct series_record record = *track->series->record;
    if (!track->id)
        track->id = (*frame->next_id)++;
    record.id = track->id;
    record.process = track->series->lineage && track->series->lineage->known
                         ? track->series->lineage->name
                         : NULL;
    record.interval_ns = track->interval_ns;
    record.from = track->from;
    record.until = until;
    codec_encode(frame->out, &series_schema, &record);
    track->explained = record.reason;
}

/* One that fails before its first sample gets no gap to say why. */
static bool track_needs_description(const struct track *track)
{
    return !track->id || (!track->sampled && !track->explained && track->series->record->reason);
}

/* A run that asked for less than the busiest one gets only its own share. */
static bool sample_is_due(int64_t before, int64_t time, int64_t written_until, int64_t asked_ns)
{
    return time + (time - before) / 2 >= written_until + asked_ns;
}

/* Outside recording time only what a reader needs for its edges is stored: a sample on each side,
 * and as many more as a lagging sensor takes to show the edge. */
static bool track_wants(const struct track *track, const struct track_frame *frame, size_t index)
{
    const struct series_record *record = track->series->record;
    const sample_array *history = &track->series->history;
    bool newest = index + 1 == history->count;
    int64_t time = history->items[index].time;
    if (record->counter_set)
        return timeline_overlaps(frame->timeline, time - COUNTER_MARGIN_WINDOWS * record->window_ns,
                                 time + COUNTER_MARGIN_WINDOWS * record->window_ns);

    /* A buffer's series may be new because its pace has changed, with a sample before this one. */
    int64_t before = index > 0 ? history->items[index - 1].time
                               : time - (record->buffered ? record->interval_ns : 0);
    int64_t after = newest ? MAX(frame->now, time) : history->items[index + 1].time;
    int64_t margin =
        record->lag_ns + record->window_ns + (record->smoothing > 0 ? 2 * record->period_ns : 0);

    if (!timeline_overlaps(frame->timeline, before - margin, after + margin))
        return false;
    return record->buffered || (newest && frame->fresh) || !track->sampled ||
           before < track->from ||
           sample_is_due(before, time, track->written_until,
                         series_asked_interval(track->series, frame->selection)) ||
           !timeline_covers(frame->timeline, before, after);
}

static void frame_write_samples(const struct track_frame *frame)
{
    struct samples_record record;
    frame->out->failed |= samples_writer_finish(frame->samples, &record) < 0;
    if (frame->samples->rows > 0)
        codec_encode(frame->out, &samples_schema, &record);
    samples_writer_clear(frame->samples);
}

/* Counters bring thousands of samples a frame, which a paused run need not judge one by one. */
static bool track_is_far_from_recording(const struct track *track, const struct track_frame *frame,
                                        size_t index)
{
    const sample_array *history = &track->series->history;
    int64_t margin = COUNTER_MARGIN_WINDOWS * track->series->record->window_ns;
    return !timeline_overlaps(frame->timeline, history->items[index].time - margin, TIME_NEVER);
}

/* Whether the samples from `index` on are far from every edge, as nearly all are. Then track_wants
 * comes down to sample_is_due. */
static bool track_is_in_mid_recording(const struct track *track, const struct track_frame *frame,
                                      size_t index)
{
    const sample_array *history = &track->series->history;
    return track->sampled && !frame->fresh && index > 0 &&
           history->items[index - 1].time >= track->from &&
           timeline_covers(frame->timeline, history->items[index - 1].time, TIME_NEVER);
}

static void frame_add_samples(const struct track_frame *frame, struct track *track,
                              const struct sample *samples, size_t count)
{
    if (frame->samples->rows + count > RECORD_ROWS_MAX)
        frame_write_samples(frame);
    samples_writer_add(frame->samples, track->id, samples, count);
    track->written_until = samples[count - 1].time;
}

/* Whether the run takes all these samples, as it mostly does. */
static bool track_wants_all(const struct track *track, const struct track_frame *frame,
                            size_t index, size_t count)
{
    const struct series *series = track->series;
    if (!track_is_in_mid_recording(track, frame, index))
        return false;
    if (series->record->buffered || series->record->counter_set)
        return true;

    int64_t asked_ns = series_asked_interval(series, frame->selection);
    const struct sample *samples = series->history.items + index;
    bool due = sample_is_due(samples[-1].time, samples[0].time, track->written_until, asked_ns);
    for (size_t i = 1; i < count; i++)
        due &= sample_is_due(samples[i - 1].time, samples[i].time, samples[i - 1].time, asked_ns);
    return due;
}

/* Says whether it took any. `taken` is for its own use. */
static bool track_take_samples(struct track *track, const struct track_frame *frame,
                               sample_array *taken)
{
    const struct series *series = track->series;
    const struct sample *samples = series->history.items;
    size_t index = series->history.count;
    while (index > 0 && samples[index - 1].time > track->written_until)
        index--;

    size_t most = MIN(series->history.count - index, RECORD_ROWS_MAX);
    if (most == 0 ||
        (series->record->counter_set && track_is_far_from_recording(track, frame, index)))
        return false;
    if (track_wants_all(track, frame, index, most)) {
        frame_add_samples(frame, track, samples + index, most);
        return true;
    }

    for (taken->count = 0; index < series->history.count && taken->count < most; index++) {
        if (!track_wants(track, frame, index))
            continue;
        frame->out->failed |= ARRAY_PUSH(taken, samples[index]) < 0;
        track->written_until = samples[index].time;
        track->sampled = true;
    }
    if (taken->count > 0)
        frame_add_samples(frame, track, taken->items, taken->count);
    return taken->count > 0;
}

/* At once, since its successor may be next: a reader takes a metric's series one after another. */
static void track_end(struct track *track, const struct track_frame *frame)
{
    frame_write_samples(frame);
    track_describe(track, frame, track->series->ended);
    track->id = 0;
}

static void track_place(struct track *track, const struct track_frame *frame)
{
    const struct series *series = track->series;
    enum standing standing = frame->place(frame->context, series->lineage, series->gpu->record->id);
    track->presumed = standing == STANDING_PRESUMED || standing == STANDING_CONTESTED;
    if (standing == STANDING_INSIDE || track->presumed) {
        track->role = TRACK_RECORDED;
    } else {
        track->role = standing == STANDING_UNNAMED ? TRACK_IGNORED : TRACK_UNPLACED;
        if (track->id)
            track_describe(track, frame, frame->now);
        track->id = 0;
    }
    if (track->role != TRACK_UNPLACED && (standing != STANDING_CONTESTED || track->contested))
        return;

    int64_t end = series->ended ? series->ended : frame->now;
    bool waited = series->ended || frame->fresh || frame->now - series->began > JOINING_GRACE_NS;
    if (!waited || !timeline_overlaps(frame->timeline, series->began, end))
        return;
    struct shared_record shared = {MAX(series->began, frame->run_start), series->gpu->record->id,
                                   standing != STANDING_OUTSIDE};
    codec_encode(frame->out, &shared_schema, &shared);
    if (standing == STANDING_CONTESTED)
        track->contested = true;
    else
        track->role = TRACK_IGNORED;
}

/* Ends tracks that are over. One whose interval has changed goes on under a new id. */
static void tracks_retire(struct tracks *tracks, const struct track_frame *frame)
{
    size_t kept = 0;
    ARRAY_FOREACH(track, &tracks->all) {
        struct series *series = track->series;
        int64_t interval_ns = series_interval(series, frame->selection);
        bool over = series->ended ||
                    (tracks->selection_changed && !series_is_selected(series, frame->selection));

        if (track->id && (over || interval_ns != track->interval_ns)) {
            track_describe(track, frame, frame->now);
            track->id = 0;
            track->from = frame->now;
        }
        track->interval_ns = interval_ns;
        if (over)
            series_unref(series);
        else
            tracks->all.items[kept++] = *track;
    }
    tracks->all.count = kept;
}

void tracks_write(struct tracks *tracks, const struct track_frame *frame)
{
    CLEANUP(array_cleanup) sample_array taken = {0};
    tracks_write_gpus(tracks, frame);
    bool changed = tracks->selection_changed || tracks->generation != frame->inventory->generation;
    if (changed)
        tracks_adopt(tracks, frame);

    ARRAY_FOREACH(track, &tracks->all) {
        if (track->role == TRACK_UNPLACED || track->presumed)
            track_place(track, frame);
        if (track->role != TRACK_RECORDED)
            continue;
        if (frame->checkpoint || track_needs_description(track))
            track_describe(track, frame, 0);
        if (track_take_samples(track, frame, &taken))
            tracks->sampled_until = MAX(tracks->sampled_until, track->written_until);
        if (track->series->ended)
            track_end(track, frame);
    }
    frame_write_samples(frame);
    tracks_write_notices(tracks, frame);
    if (changed)
        tracks_retire(tracks, frame);

    tracks->generation = frame->inventory->generation;
    tracks->selection_changed = false;
    tracks->written_at = frame->now;
}

void tracks_deinit(struct tracks *tracks)
{
    ARRAY_FOREACH(track, &tracks->all)
        series_unref(track->series);
    ARRAY_FREE(&tracks->all);
}
