#include "libclient/adapters/python/cuda_spans.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

#include "libclient/adapters/kernels/tracer.h"
#include "libclient/listener.h"
#include "proto/base/array.h"
#include "proto/base/lock.h"

#define CUDA_SUCCESS 0
#define CUDA_ERROR_NOT_READY 600
#define CU_STREAM_CAPTURE_MODE_RELAXED 2

#define DEVICES_MAX 64
#define EDGES_MAX 32768  /* that wait on one GPU; later ranges have no span */
#define DRIFT_PART 10000 /* two clocks drift apart by at most 1 part in this many */

/* Reading events can hold up the program's own calls of the driver, which costs time only while the
 * GPU keeps up with the host. So they are read more often while the GPU is behind, which is also
 * when the clocks' offset is least certain. */
#define READ_EVERY_NS (20 * NS_PER_MS)
#define READ_BEHIND_EVERY_NS (10 * NS_PER_MS)

/* An edge on an idle stream happens at once, so it needs no event, which costs far more than
 * asking. But such an event ties the two clocks most closely, so one is still made this often. */
#define IDLE_EVENT_EVERY_NS (50 * NS_PER_MS)

static struct cuda_driver {
    int (*cuCtxGetCurrent)(void **context);
    int (*cuCtxGetDevice)(int *device);
    int (*cuCtxSetCurrent)(void *context);
    int (*cuDeviceGetName)(char *name, int size, int device);
    int (*cuDeviceGetPCIBusId)(char *address, int size, int device);
    int (*cuDeviceGetUuid)(uint8_t *uuid, int device);
    int (*cuEventCreate)(void **event, unsigned flags);
    int (*cuEventElapsedTime)(float *ms, void *start, void *end);
    int (*cuEventQuery)(void *event);
    int (*cuEventRecord)(void *event, void *stream);
    int (*cuStreamIsCapturing)(void *stream, int *status);
    int (*cuStreamQuery)(void *stream);
    int (*cuThreadExchangeStreamCaptureMode)(int *mode);
} driver;

struct cuda_span {
    int device;
    struct launch launch;
    int64_t start; /* as its edge's `time`, once that is measured */
    bool starts_idle, untimed;
    char name[];
};

/* The beginning or the end of a span. */
struct span_edge {
    struct cuda_span *span;
    void *event;  /* NULL if it is idle, or has the time of the edge before */
    int64_t time; /* on the host, before it happened; once measured, on the GPU unless it is idle */
    uint32_t queue;
    bool is_end, is_idle, failed;
};

struct cuda_timer {
    void *context;
    struct pool_device device;
    ARRAY_OF(void *) spare; /* events */
    ARRAY_OF(struct span_edge) submitted;
    pthread_t submitter;    /* of the latest edge; 0 if that failed */
    int64_t latest_idle_at; /* the time of the latest edge if that was idle, and else 0 */
    _Atomic int64_t idle_event_at;

    /* The rest is the reader's. The driver gives only the time between two events, as a float. So
     * each is measured from the one before. */
    ARRAY_OF(struct span_edge) pending;
    void *latest;
    int64_t latest_ns;
    int64_t least, most, offset; /* of the host's time minus `latest_ns` */
    int64_t bounded_at;
};

static struct {
    pthread_mutex_t lock;    /* for all but the reader's members; held only briefly */
    pthread_mutex_t reading; /* taken before `lock` */
    struct cuda_timer *_Atomic timers[DEVICES_MAX];
    _Atomic pid_t process; /* that has the reader; a forked child cannot use CUDA */
    _Atomic bool over;
} spans = {.lock = PTHREAD_MUTEX_INITIALIZER, .reading = PTHREAD_MUTEX_INITIALIZER};

/* An event happened after the host queued it or saw it unfinished, and before the host saw it
 * finished. An idle GPU meets the lower bound within microseconds, so the estimate starts there. */
static void timer_bound(struct cuda_timer *timer, int64_t gpu_ns, int64_t after, int64_t before)
{
    int64_t loosening = (before - timer->bounded_at) / DRIFT_PART;
    int64_t least = after - gpu_ns - (before - after) / DRIFT_PART, most = before - gpu_ns;
    timer->least = MAX(timer->least - loosening, least);
    timer->most = MIN(timer->most + loosening, most);
    if (timer->bounded_at == 0 || timer->least > timer->most) {
        timer->offset = timer->least = least;
        timer->most = most;
    }
    timer->bounded_at = before;
    timer->offset = MIN(MAX(timer->offset, timer->least), timer->most);
}

/* False if the edge has not happened yet. Else its event is replaced by one that is free. */
static bool timer_measure(struct cuda_timer *timer, struct span_edge *edge)
{
    float ms = 0;
    int64_t asked_at = clock_now();
    int result = !edge->event    ? CUDA_SUCCESS
                 : timer->latest ? driver.cuEventElapsedTime(&ms, timer->latest, edge->event)
                                 : driver.cuEventQuery(edge->event);
    if (result == CUDA_ERROR_NOT_READY) {
        edge->time = asked_at;
        return false;
    }
    edge->failed |= result != CUDA_SUCCESS;
    if (edge->event && !edge->failed) {
        void *before = timer->latest;
        timer->latest = edge->event;
        edge->event = before;
        timer->latest_ns += (int64_t)((double)ms * NS_PER_MS);
        timer_bound(timer, timer->latest_ns, edge->time, clock_now());
    }
    edge->time = edge->is_idle ? edge->time : timer->latest_ns;
    return true;
}

static void timer_settle(struct cuda_timer *timer, const struct span_edge *edge)
{
    struct cuda_span *span = edge->span;
    span->untimed |= edge->failed;
    if (!edge->is_end) {
        span->start = edge->time;
        span->starts_idle = edge->is_idle;
        return;
    }
    int64_t start = span->start + (span->starts_idle ? 0 : timer->offset);
    int64_t end = edge->time + (edge->is_idle ? 0 : timer->offset);
    if (!span->untimed)
        gpureel_tracing_record(&span->launch, &(struct work){.name = span->name,
                                                             .device = &timer->device,
                                                             .queue = edge->queue,
                                                             .start = start,
                                                             .end = MAX(start, end),
                                                             .is_span = true});
    free(span);
}

static void timer_take_submitted(struct cuda_timer *timer)
{
    LOCKED(&spans.lock);
    size_t taken = 0;
    while (taken < timer->submitted.count && timer->pending.count < EDGES_MAX &&
           ARRAY_PUSH(&timer->pending, timer->submitted.items[taken]) == 0)
        taken++;
    if (taken > 0)
        ARRAY_REMOVE(&timer->submitted, 0, taken);
}

/* All that has happened is measured before any is placed, since each edge improves the offset. */
static void timer_read(struct cuda_timer *timer)
{
    size_t done = 0;
    if (timer->pending.count == 0 || driver.cuCtxSetCurrent(timer->context) != CUDA_SUCCESS)
        return;
    while (done < timer->pending.count && timer_measure(timer, &timer->pending.items[done]))
        done++;
    for (size_t i = 0; i < done; i++)
        timer_settle(timer, &timer->pending.items[i]);

    LOCKED(&spans.lock);
    for (size_t i = 0; i < done; i++)
        if (timer->pending.items[i].event)
            (void)ARRAY_PUSH(&timer->spare, timer->pending.items[i].event);
    ARRAY_REMOVE(&timer->pending, 0, done);
}

static bool spans_are_pending(void)
{
    for (size_t i = 0; i < DEVICES_MAX; i++)
        if (spans.timers[i] && spans.timers[i]->pending.count > 0)
            return true;
    return false;
}

/* In any mode but the relaxed one, asking about an event spoils another thread's capture. */
bool cuda_spans_read(bool last)
{
    if (spans.process != getpid())
        return false;
    LOCKED(&spans.reading);
    for (size_t i = 0; i < DEVICES_MAX; i++)
        if (spans.timers[i])
            timer_take_submitted(spans.timers[i]);

    int mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    void *context = NULL;
    if (!spans.over && spans_are_pending() && driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS &&
        driver.cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS) {
        for (size_t i = 0; i < DEVICES_MAX; i++)
            if (spans.timers[i])
                timer_read(spans.timers[i]);
        driver.cuThreadExchangeStreamCaptureMode(&mode);
        driver.cuCtxSetCurrent(context);
    }
    spans.over |= last;
    return spans_are_pending();
}

static void *reader_run(void *unused)
{
    pthread_setname_np(pthread_self(), "gpureel-spans");
    for (bool behind = true; !spans.over; behind = cuda_spans_read(false))
        nanosleep(&(struct timespec){0, behind ? READ_BEHIND_EVERY_NS : READ_EVERY_NS}, NULL);
    return unused;
}

static void spans_forget_in_child(void)
{
    spans.over = true;
}

static void spans_start(void)
{
    static const struct import imports[] = {
        IMPORT(cuda_driver, cuCtxGetCurrent),
        IMPORT(cuda_driver, cuCtxGetDevice),
        IMPORT(cuda_driver, cuCtxSetCurrent),
        IMPORT(cuda_driver, cuDeviceGetName),
        IMPORT(cuda_driver, cuDeviceGetPCIBusId),
        IMPORT(cuda_driver, cuDeviceGetUuid),
        IMPORT(cuda_driver, cuEventCreate),
        IMPORT(cuda_driver, cuEventElapsedTime),
        IMPORT(cuda_driver, cuEventQuery),
        IMPORT(cuda_driver, cuEventRecord),
        IMPORT(cuda_driver, cuStreamIsCapturing),
        IMPORT(cuda_driver, cuStreamQuery),
        IMPORT(cuda_driver, cuThreadExchangeStreamCaptureMode),
    };
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    pthread_t reader;
    if (!library || tracer_import(library, &driver, imports, COUNT_OF(imports)) ||
        pthread_atfork(NULL, NULL, spans_forget_in_child) != 0 ||
        !background_thread_start(&reader, reader_run)) {
        spans.over = true;
        return;
    }
    spans.process = getpid();
    pthread_detach(reader);
}

static void timer_add(int device, void *context)
{
    LOCKED(&spans.lock);
    struct cuda_timer *timer = spans.timers[device] ? NULL : calloc(1, sizeof(*timer));
    if (!timer)
        return;
    timer->context = context;
    timer->device = device_of_cuda(device, driver.cuDeviceGetName, driver.cuDeviceGetUuid,
                                   driver.cuDeviceGetPCIBusId);
    spans.timers[device] = timer;
}

int cuda_spans_device(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, spans_start);
    void *context = NULL;
    int device;
    if (spans.over || driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS || !context)
        return -1;
    for (device = 0; device < DEVICES_MAX; device++)
        if (spans.timers[device] && spans.timers[device]->context == context)
            return device;
    if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS || device >= DEVICES_MAX)
        return -1;
    if (!spans.timers[device])
        timer_add(device, context);
    return spans.timers[device] && spans.timers[device]->context == context ? device : -1;
}

/* Gives 1 if the edge is queued, with the time of the edge before; 0 if it needs an event, and has
 * a spare one if there was any; or a negative errno. */
static int timer_repeat_edge(struct cuda_timer *timer, struct span_edge *edge, bool repeated)
{
    LOCKED(&spans.lock);
    if (!edge->is_end && timer->submitted.count >= EDGES_MAX) {
        timer->submitter = 0;
        return -ENOSPC;
    }
    if (repeated && pthread_equal(timer->submitter, pthread_self())) {
        edge->is_idle = timer->latest_idle_at > 0;
        edge->time = timer->latest_idle_at;
        return ARRAY_PUSH(&timer->submitted, *edge) ?: 1;
    }
    if (timer->spare.count > 0)
        edge->event = timer->spare.items[--timer->spare.count];
    return 0;
}

/* See cuda_spans_read for the mode. */
static bool timer_may_skip_event(struct cuda_timer *timer, void *stream, int64_t now)
{
    int mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    if (driver.cuThreadExchangeStreamCaptureMode(&mode) != CUDA_SUCCESS)
        return false;
    bool is_idle = driver.cuStreamQuery(stream) == CUDA_SUCCESS;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    if (!is_idle || now - timer->idle_event_at < IDLE_EVENT_EVERY_NS)
        return is_idle;
    timer->idle_event_at = now;
    return false;
}

/* False if the reader will not see the edge. */
static bool timer_submit(struct cuda_timer *timer, struct span_edge edge, struct cuda_place place)
{
    int capturing, r = edge.failed ? 0 : timer_repeat_edge(timer, &edge, place.repeated);
    if (r != 0)
        return r > 0;
    edge.failed = edge.failed || driver.cuStreamIsCapturing(place.stream, &capturing) || capturing;
    edge.is_idle = !edge.failed && timer_may_skip_event(timer, place.stream, clock_now());
    edge.time = clock_now();
    if (!edge.failed && !edge.is_idle)
        edge.failed = (!edge.event && driver.cuEventCreate(&edge.event, 0)) ||
                      driver.cuEventRecord(edge.event, place.stream);

    LOCKED(&spans.lock);
    if ((edge.failed || edge.is_idle) && edge.event)
        (void)ARRAY_PUSH(&timer->spare, edge.event);
    edge.event = edge.failed || edge.is_idle ? NULL : edge.event;
    bool queued = ARRAY_PUSH(&timer->submitted, edge) == 0;
    timer->submitter = queued && !edge.failed ? pthread_self() : 0;
    timer->latest_idle_at = edge.is_idle ? edge.time : 0;
    return queued;
}

struct cuda_span *cuda_span_begin(const char *name, struct cuda_place place)
{
    struct launch launch;
    size_t size = strlen(name) + 1;
    AUTO_FREE struct cuda_span *span =
        gpureel_tracing_stamp_span(&launch) ? malloc(sizeof(*span) + size) : NULL;
    if (!span)
        return NULL;
    *span = (struct cuda_span){.device = place.device, .launch = launch};
    memcpy(span->name, name, size);
    return timer_submit(spans.timers[place.device], (struct span_edge){.span = span}, place)
               ? TAKE(span)
               : NULL;
}

bool cuda_span_end(struct cuda_span *span, struct cuda_place place)
{
    struct span_edge edge = {span, .queue = queue_number(place.stream), .is_end = true,
                             .failed = place.device != span->device};
    return !spans.over && timer_submit(spans.timers[span->device], edge, place) && !edge.failed;
}
