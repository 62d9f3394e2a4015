#include "ctl/figures/report_parts.h"
#include "ctl/reel/name_folding.h"
#include "proto/tracers.h"

int report_add_number(struct report *report, const struct run *run, const struct number *number)
{
    report_numbers *numbers = number->is_count ? &report->counts : &report->values;
    struct texts *keys = number->is_count ? &report->count_keys : &report->value_keys;
    int place = texts_add(keys, texts_get(&run->names, number->name));
    if (place < 0)
        return place;
    if ((size_t)place == numbers->count) {
        struct report_number added = {.name = texts_get(keys, place),
                                      .last_unix_ns = INT64_MIN,
                                      .min_noise = NAN,
                                      .max_noise = NAN,
                                      .last_noise = NAN};
        added.flood_sample = name_folding_is_sample(run->folding, added.name);
        if (ARRAY_PUSH(numbers, added) < 0)
            return -ENOMEM;
    }

    struct report_number *figures = &numbers->items[place];
    double value = number->value;
    if (isfinite(value))
        tally_merge(&figures->tally,
                    &(struct tally){.count = 1, .sum = value, .min = value, .max = value});
    if (isfinite(value) && report->wants_noise && report_batch_number(figures, run, number) < 0)
        return -ENOMEM;
    int64_t unix_ns = run->header->start_unix_ns + (number->time - run->start);
    if (!isfinite(value) && (figures->not_finite++ == 0 || unix_ns < figures->turned.unix_ns)) {
        figures->turned.run = report_latest(report);
        figures->turned.unix_ns = unix_ns;
        figures->turned.time_s = seconds(number->time - run->start);
        figures->turned.value = value;
    }
    if (unix_ns >= figures->last_unix_ns) {
        figures->last = value;
        figures->last_unix_ns = unix_ns;
    }
    return run_set_add(&figures->runs, report_latest(report));
}

static int report_add_note(struct report *report, report_notes *notes, struct report_note note)
{
    note.run = report_latest(report);
    if (texts_keep(&report->texts, &note.gpu) < 0 ||
        texts_keep(&report->texts, &note.gpu_label) < 0 ||
        texts_keep(&report->texts, &note.name) < 0 || texts_keep(&report->texts, &note.text) < 0)
        return -ENOMEM;
    return ARRAY_PUSH(notes, note);
}

int report_add_gap(struct report *report, const struct run *run, const struct gap *gap)
{
    if (!windows_touch(&run->recording, gap->start, gap->end))
        return 0;

    struct report_note note = {
        .start_s = seconds(MAX(gap->start, run->from) - run->start),
        .end_s = seconds(MIN(gap->end, run->to) - run->start),
        .gpu = gap_gpu(run, gap),
        .gpu_label = run_gpu_label(run, gap->gpu),
        .name = gap_metric(run, gap),
        .text = gap->reason,
    };
    return report_add_note(report, &report->gaps, note);
}

static int report_warn_of_run(struct report *report, const struct run *run)
{
    const struct report_run *added = &report->runs.items[report_latest(report)];
    const char *name = run->header->name;
    int r = 0;
    ARRAY_FOREACH(warning, &run->unread)
        r = r ?: report_warn(report, "%s", *warning);
    ARRAY_FOREACH(warning, &run->warnings)
        r = r ?: report_warn(report, "%s: %s", added->label, *warning);
    r = r ?: report_warn_of_omissions(report, run, added->label);
    if (r < 0 || run->recording.count > 0)
        return r;

    if (run->changes.count == 0)
        return report_warn(report, "%s: the reel does not say when it was recording", added->label);
    if (!run->ever_recorded)
        return report_warn(report,
                           "%s was never resumed, so nothing is recorded; while it is live, run "
                           "'gpureel resume %s' or call gpureel_resume(), or with --trace have the "
                           "program set PTI_ENABLE_COLLECTION=1",
                           added->label, name);
    return report_warn(report, "%s recorded nothing in the chosen time; it spans %.3f s",
                       added->label, added->duration_s);
}

int report_add_notes(struct report *report, const struct run *run)
{
    struct report_run *added = &report->runs.items[report_latest(report)];
    added->lacks_end = run->lacks_end;
    added->losses = run->losses;
    report->losses |= run->losses | (run->unread.count > 0 ? LOSS_REEL : 0);
    ARRAY_FOREACH(trace, &run->traces)
        added->tracers |= trace->reason ? 0 : INT64_C(1) << tracer_find(trace->word);

    int r = report_warn_of_run(report, run);
    ARRAY_FOREACH(mark, &run->marks) {
        struct report_note note = {.start_s = seconds(MAX(mark->time - run->start, 0)),
                                   .text = mark->text};
        r = r ?: report_add_note(report, &report->marks, note);
    }
    ARRAY_FOREACH(event, &run->events) {
        struct report_note note = {.start_s = seconds(MAX(event->time - run->start, 0)),
                                   .gpu = run->gpus.items[event->gpu].id,
                                   .gpu_label = run_gpu_label(run, event->gpu),
                                   .name = event->name,
                                   .text = event->text,
                                   .code = event->code};
        r = r ?: report_add_note(report, &report->events, note);
    }
    ARRAY_FOREACH(gap, &run->gaps)
        r = r ?: report_add_gap(report, run, gap);
    return r;
}
