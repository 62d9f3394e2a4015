/* Warnings of what a run was meant to record and did not. The reel is whole all the same. */
#include "ctl/figures/report_parts.h"
#include "proto/tracers.h"

static const struct {
    const char *missed, *remedy;
} silences[TRACER_COUNT] = {
    [TRACER_OPENCL] = {"kernel", "uses an ICD loader with layers, such as ocl-icd 2.3, and that "
                                 "OPENCL_LAYERS reaches it"},
    [TRACER_CUDA] = {"kernel", "uses CUDA, that CUPTI is installed and has no other user, and "
                               "that CUDA_INJECTION64_PATH reaches it"},
    [TRACER_LEVEL_ZERO] = {"kernel", "calls zeInit in libze_loader.so.1 directly, that the tracing "
                                     "layer is installed, and that LD_PRELOAD reaches it"},
    [TRACER_HIP] = {"kernel", "uses ROCm 6.2 or later with rocprofiler-sdk installed, that "
                              "HSA_TOOLS_LIB is unset, and that LD_PRELOAD reaches it"},
    [TRACER_NVTX] = {"range", "is built with NVTX, and that NVTX_INJECTION64_PATH reaches it"},
    [TRACER_ITT] = {"task", "is built with ITT, and that INTEL_LIBITTNOTIFY64 reaches it"},
    [TRACER_ROCTX] = {"range", "calls ROCTx of ROCm 5.4 or later, and that LD_PRELOAD reaches it"},
    [TRACER_CALLS] = {"API call", "uses a runtime that --trace names too: cuda, hip, level-zero or "
                                  "opencl"},
};

static int report_warn_of_trace(struct report *report, const struct run *run, const char *label,
                                const struct trace_record *trace)
{
    enum tracer tracer = tracer_find(trace->word);
    if (trace->reason)
        return report_warn(report, "%s: --trace %s was left out: %s", label, trace->word,
                           trace->reason);
    if (tracer == TRACER_COUNT || run->traced & INT64_C(1) << tracer)
        return 0;
    return report_warn(report, "%s: --trace %s %s no %s%s; check that the program %s", label,
                       trace->word, run->stop ? "saw" : "has seen", silences[tracer].missed,
                       run->stop ? "" : " so far", silences[tracer].remedy);
}

int report_warn_of_omissions(struct report *report, const struct run *run, const char *label)
{
    int r = 0;
    ARRAY_FOREACH(trace, &run->traces)
        r = r ?: report_warn_of_trace(report, run, label, trace);
    ARRAY_FOREACH(refusal, &run->refusals)
        r = r
                ?: report_warn(
                       report, "%s: process %lld (%s) could not join, nor perhaps others: %s",
                       label, (long long)refusal->pid, refusal->name ?: "unknown", refusal->reason);
    return r;
}
