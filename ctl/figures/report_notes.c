#include "ctl/figures/report_notes.h"

#include "proto/tracers.h"

static void report_add_note(struct report *report, report_notes *notes, struct report_note note)
{
    note.run = report_latest(report);
    note.gpu = texts_keep(&report->texts, note.gpu);
    note.gpu_label = texts_keep(&report->texts, note.gpu_label);
    note.name = texts_keep(&report->texts, note.name);
    note.text = texts_keep(&report->texts, note.text);
    ARRAY_PUSH(notes, note);
}

void report_add_gap(struct report *report, const struct run *run, const struct gap *gap)
{
    if (!windows_touch(&run->recording, gap->start, gap->end))
        return;

    struct report_note note = {
        .start_s = seconds(MAX(gap->start, run->from) - run->start),
        .end_s = seconds(MIN(gap->end, run->to) - run->start),
        .gpu = gap_gpu(run, gap),
        .gpu_label = run_gpu_label(run, gap->gpu),
        .name = gap_metric(run, gap),
        .text = gap->reason,
    };
    report_add_note(report, &report->gaps, note);
}

/* What to check if an adapter saw nothing. */
static const struct {
    const char *missed, *remedy;
} adapter_checks[TRACER_COUNT] = {
    [TRACER_OPENCL] = {"kernel", "uses an ICD loader with layers, such as ocl-icd 2.3, and that "
                                 "OPENCL_LAYERS reaches it"},
    [TRACER_CUDA] = {"kernel", "uses CUDA, that CUPTI is installed and has no other user, and "
                               "that CUDA_INJECTION64_PATH reaches it"},
    [TRACER_LEVEL_ZERO] = {"kernel", "uses Level Zero, that the loader's tracing layer is "
                                     "installed, and that LD_PRELOAD reaches it"},
    [TRACER_HIP] = {"kernel", "uses ROCm 6.2 or later with rocprofiler-sdk installed, that "
                              "HSA_TOOLS_LIB is unset, and that LD_PRELOAD reaches it"},
    [TRACER_NVTX] = {"range", "is built with NVTX, and that NVTX_INJECTION64_PATH reaches it"},
    [TRACER_ITT] = {"task", "is built with ITT, and that INTEL_LIBITTNOTIFY64 reaches it"},
    [TRACER_ROCTX] = {"range", "calls ROCTx of ROCm 5.4 or later, and that LD_PRELOAD reaches it"},
    [TRACER_PYTHON] = {"stack", "runs CPython 3.8 or later without -I, -S or -E, and that "
                                "PYTHONPATH reaches it"},
    [TRACER_CALLS] = {"API call", "uses a runtime that --trace names too: cuda, hip, level-zero or "
                                  "opencl"},
};

static void report_warn_of_trace(struct report *report, const struct run *run, const char *label,
                                 const struct trace_record *trace)
{
    enum tracer tracer = tracer_find(trace->word);
    if (trace->reason)
        report_warn(report, "%s: --trace %s was left out: %s", label, trace->word, trace->reason);
    else if (tracer != TRACER_COUNT && !(run->traced & INT64_C(1) << tracer))
        report_warn(report, "%s: --trace %s %s no %s%s; check that the program %s", label,
                    trace->word, run->stop ? "saw" : "has seen", adapter_checks[tracer].missed,
                    run->stop ? "" : " so far", adapter_checks[tracer].remedy);
}

static void report_warn_of_run(struct report *report, const struct run *run)
{
    const struct report_run *added = &report->runs.items[report_latest(report)];
    ARRAY_FOREACH(warning, &run->unread)
        report_warn(report, "%s", *warning);
    ARRAY_FOREACH(warning, &run->warnings)
        report_warn(report, "%s: %s", added->label, *warning);
    ARRAY_FOREACH(trace, &run->traces)
        report_warn_of_trace(report, run, added->label, trace);
    ARRAY_FOREACH(refusal, &run->refusals)
        report_warn(report, "%s: process %lld (%s) could not join, nor perhaps others: %s",
                    added->label, (long long)refusal->pid, refusal->name ?: "unknown",
                    refusal->reason);
    if (run->recording.count > 0)
        return;

    if (run->changes.count == 0)
        report_warn(report, "%s: the reel does not say when it was recording", added->label);
    else if (!run->ever_recorded)
        report_warn(report,
                    "%s was never resumed, so nothing is recorded; while it is live, run "
                    "'gpureel resume %s' or call gpureel_resume(), or with --trace have the "
                    "program set PTI_ENABLE_COLLECTION=1",
                    added->label, run->header->name);
    else
        report_warn(report, "%s recorded nothing in the chosen time; it spans %.3f s", added->label,
                    added->duration_s);
}

static void report_note_untraced(struct report *report, const struct run *run)
{
    double recorded_s = seconds(windows_length(&run->recording));
    double traced_s = seconds(windows_length(&run->work.traced_time));
    const char *label = report->runs.items[report_latest(report)].label;
    report->totals.untraced_s += recorded_s - traced_s;
    if (run->work.is_filtered)
        report_warn(report,
                    "%s left out kernels by their names; shares, categories and the GPU "
                    "time of ranges cover only the others",
                    label);
    if (traced_s < recorded_s)
        report_warn(report,
                    "%s traced kernels for only %.1f s of %.1f s, to stay cheap; the figures of "
                    "kernels and copies, and the GPU time of ranges, cover only that part",
                    label, traced_s, recorded_s);
}

void report_add_notes(struct report *report, const struct run *run)
{
    struct report_run *added = &report->runs.items[report_latest(report)];
    added->lacks_end = run->lacks_end;
    added->losses = run->losses;
    report->totals.losses |= run->losses | (run->unread.count > 0 ? LOSS_REEL : 0);
    ARRAY_FOREACH(trace, &run->traces)
        added->tracers |= trace->reason ? 0 : INT64_C(1) << tracer_find(trace->word);

    report_warn_of_run(report, run);
    if (run->work.is_partial)
        report_note_untraced(report, run);
    ARRAY_FOREACH(mark, &run->marks) {
        struct report_note note = {.start_s = seconds(MAX(mark->time - run->start, 0)),
                                   .text = mark->text};
        report_add_note(report, &report->marks, note);
    }
    ARRAY_FOREACH(event, &run->events) {
        struct report_note note = {.start_s = seconds(MAX(event->time - run->start, 0)),
                                   .gpu = run->gpus.items[event->gpu].id,
                                   .gpu_label = run_gpu_label(run, event->gpu),
                                   .name = event->name,
                                   .text = event->text,
                                   .code = event->code};
        report_add_note(report, &report->events, note);
    }
    ARRAY_FOREACH(gap, &run->gaps)
        report_add_gap(report, run, gap);
}
