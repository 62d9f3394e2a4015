/* CUDA's injection hook, and the API callbacks that tell who launched what, and when. The runtime's
 * launches pass through the driver's, under the same correlation id. */
#include "libclient/adapters/cuda/activity.h"
#include "libclient/adapters/cuda/collecting.h"
#include "libclient/adapters/cuda/cupti.h"
#include "libclient/adapters/kernels/tracer.h"
#include "libclient/include/gpureel.h"
#include "proto/base/array.h"
#include "proto/base/text.h"

#define CALLBACK_IDS 4096

enum meaning {
    MEANS_NOTHING,
    MEANS_KERNEL,
    MEANS_WORK, /* which may leave any number of records, or none */
    MEANS_CAPTURE_BEGINS,
    MEANS_CAPTURE_ENDS,
    MEANS_RESUME,
    MEANS_PAUSE,
};

static uint8_t meanings[CALLBACK_IDS]; /* of the driver's functions */
static bool calls_wanted;

/* While a graph is being captured, a launch may only be added to it. */
static _Atomic int captures;

static enum meaning function_meaning(const char *name)
{
    static const struct {
        const char *prefix;
        enum meaning meaning;
    } prefixes[] = {
        {"cuLaunchHostFunc", MEANS_NOTHING},
        {"cuLaunch", MEANS_KERNEL},
        {"cuGraphLaunch", MEANS_WORK},
        {"cuMemcpy", MEANS_WORK},
        {"cuMemset", MEANS_WORK},
        {"cuStreamBeginCapture", MEANS_CAPTURE_BEGINS},
        {"cuStreamEndCapture", MEANS_CAPTURE_ENDS},
        {"cuProfilerStart", MEANS_RESUME},
        {"cuProfilerStop", MEANS_PAUSE},
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_after(name, prefixes[i].prefix))
            return prefixes[i].meaning;
    return MEANS_NOTHING;
}

/* A launch is noted on entry, since the record may come before the call returns. An unwanted launch
 * is noted too, so that its record does not count as a lost event. */
static void launch_note(const struct cu_call *call, enum meaning meaning)
{
    struct launch launch;
    activity_keep_flushing();

    /* The scratch word tells the call's exit whether to release the hold. */
    *call->scratch = tracer_stamp(&launch) && !gpureel_tracing_skip_in_pause();
    if (!*call->scratch) {
        launch = (struct launch){0};
        collecting_note_unwanted();
    } else if (!collecting_hold()) {
        gpureel_tracing_drop(&launch);
        launch = (struct launch){0};
    } else if (meaning == MEANS_KERNEL && captures == 0) {
        gpureel_tracing_await(&launch);
    }
    launches_add(&cuda_launches, call->correlation, &launch);
}

static void driver_enter(const struct cu_call *call, enum meaning meaning)
{
    if (meaning == MEANS_KERNEL || meaning == MEANS_WORK)
        launch_note(call, meaning);
    else if (meaning == MEANS_CAPTURE_BEGINS)
        collecting_hold(); /* until it ends, since a switch might make the capture fail */
    else if (meaning == MEANS_RESUME)
        gpureel_resume();
    else if (meaning == MEANS_PAUSE)
        gpureel_pause();
}

static void driver_exit(const struct cu_call *call, enum meaning meaning)
{
    struct launch launch;
    bool failed = call->result && *call->result != CU_SUCCESS;
    if (((meaning == MEANS_KERNEL || meaning == MEANS_WORK) && *call->scratch) ||
        (meaning == MEANS_CAPTURE_BEGINS && failed) ||
        (meaning == MEANS_CAPTURE_ENDS && captures > 0))
        collecting_release();

    if (meaning == MEANS_KERNEL && failed &&
        launches_take(&cuda_launches, call->correlation, &launch))
        gpureel_tracing_cancel(&launch);
    else if (meaning == MEANS_CAPTURE_BEGINS && !failed)
        captures++;
    else if (meaning == MEANS_CAPTURE_ENDS && captures > 0)
        captures--;
}

static void api_callback(void *unused, uint32_t domain, uint32_t id, const struct cu_call *call)
{
    (void)unused;
    if (domain != CU_CB_DOMAIN_DRIVER_API && domain != CU_CB_DOMAIN_RUNTIME_API)
        return;
    if (calls_wanted && call->site == CU_API_ENTER)
        tracer_call_enter();
    else if (calls_wanted)
        tracer_call_exit(call->function, call->result ? *call->result : 0);
    if (domain == CU_CB_DOMAIN_DRIVER_API && id < CALLBACK_IDS)
        (call->site == CU_API_ENTER ? driver_enter : driver_exit)(call, meanings[id]);
}

/* By name, so that functions that are newer than this file are found too. */
static int callbacks_enable(void *subscriber)
{
    int result = CU_SUCCESS;
    for (uint32_t id = 1; result == CU_SUCCESS && id < CALLBACK_IDS; id++) {
        const char *name = NULL;
        if (cupti.cuptiGetCallbackName(CU_CB_DOMAIN_DRIVER_API, id, &name) == CU_SUCCESS && name &&
            (meanings[id] = function_meaning(name)) != MEANS_NOTHING)
            result = cupti.cuptiEnableCallback(1, subscriber, CU_CB_DOMAIN_DRIVER_API, id);
    }
    if (result != CU_SUCCESS || !calls_wanted)
        return result;
    return cupti.cuptiEnableDomain(1, subscriber, CU_CB_DOMAIN_DRIVER_API)
               ?: cupti.cuptiEnableDomain(1, subscriber, CU_CB_DOMAIN_RUNTIME_API);
}

static void result_explain(int result)
{
    const char *text = NULL;
    cupti.cuptiGetResultString(result, &text);
    if (result == CU_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        tracer_complain("CUDA is not traced: another profiler is using CUPTI; run without it");
    else
        tracer_complain("CUDA is not traced: CUPTI says %s; check that it suits the driver",
                        text ?: "nothing");
}

/* The driver calls this within cuInit. Whatever happens, the application goes on. */
EXPORT int InitializeInjection(void);
int InitializeInjection(void)
{
    if (!tracer_start(TRACER_CUDA) || !cupti_load())
        return 1;

    void *subscriber = NULL;
    calls_wanted = tracer_wants_calls();
    int result = cupti.cuptiSubscribe(&subscriber, api_callback, NULL);
    if (result == CU_SUCCESS && (result = callbacks_enable(subscriber) ?: activity_start()))
        cupti.cuptiUnsubscribe(subscriber);
    if (result != CU_SUCCESS)
        result_explain(result);
    return 1;
}
