#include "libclient/tracing.h"

#include <sys/prctl.h>

#include "libclient/include/gpureel.h"
#include "libclient/thread.h"

/* How far a device's clock may be thought to run ahead of ours. */
#define CALIBRATION_ERROR_MAX_NS NS_PER_S

#define AUTOGRAD_THREAD "pt_autograd"

bool gpureel_tracing_claim(enum tracer tracer)
{
    static _Atomic unsigned claimed;
    return !(atomic_fetch_or(&claimed, 1u << tracer) & 1u << tracer);
}

/* Programs written for unitrace switch collection on and off with it. */
#define COLLECTION_VARIABLE "PTI_ENABLE_COLLECTION"

static bool collection_is_set(void)
{
    GUARD(guard);
    return getenv(COLLECTION_VARIABLE);
}

static int collection_is_on(struct environment_place *place)
{
    GUARD(guard);
    return environment_is_on(place, COLLECTION_VARIABLE "=");
}

/* A process's first call joins without waiting, and so cannot tell whether the run started paused.
 * If the process has the variable, this waits once for the daemon, as gpureel_open does. */
static void collection_await_daemon(void)
{
    static _Atomic bool asked;
    if (!asked && !atomic_exchange(&asked, true) && collection_is_set() &&
        gpureel_open(NULL, NULL) == 0)
        gpureel_close();
}

/* Resumes if the variable has become 1, and pauses if it has ceased to be. */
static void collection_follow(struct environment_place *place)
{
    /* `followed` is stored after the request, so that no other thread launches before the request.
     * Two threads may both ask, which is harmless. It is loaded before the variable is read, so
     * that an old reading is never compared with a newer request. */
    static _Atomic bool followed;
    bool was_on = followed;
    int on = collection_is_on(place);
    if (on < 0 || on == was_on)
        return;
    if (on)
        gpureel_resume();
    else
        gpureel_pause();
    followed = on;
}

/* Gives the calling thread's writer, or NULL. */
static struct writer *thread_poll(void)
{
    if (thread_writer())
        collection_await_daemon();
    struct writer *writer = thread_writer();
    if (writer && atomic_load_explicit(&writer->pool->started_paused, memory_order_relaxed))
        collection_follow(&writer->collection);
    return thread_writer();
}

static void writer_notice(struct writer *writer, enum tracer tracer)
{
    if (writer &&
        !(atomic_load_explicit(&writer->pool->traced, memory_order_relaxed) & 1u << tracer))
        writer->pool->traced |= 1u << tracer;
}

void gpureel_tracing_poll(void)
{
    thread_poll();
}

void gpureel_tracing_notice(enum tracer tracer)
{
    writer_notice(thread_writer(), tracer);
}

void gpureel_tracing_enter(enum tracer tracer)
{
    writer_notice(thread_poll(), tracer);
}

static enum thread_role writer_role(struct writer *writer)
{
    if (LIKELY(writer->role_known))
        return writer->role;

    GUARD(guard);
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    writer->role = writer->thread == (uint32_t)getpid() ? ROLE_MAIN : ROLE_WORKER;
    if (strncmp(name, AUTOGRAD_THREAD, strlen(AUTOGRAD_THREAD)) == 0)
        writer->role = ROLE_DELEGATE;
    writer->role_known = true;
    return writer->role;
}

/* Never 0, since tokens are odd. */
static uint32_t writer_pool_mark(const struct writer *writer)
{
    return (uint32_t)writer->recorder->offer.token;
}

static bool writer_stamp(struct writer *writer, struct launch *launch)
{
    *launch = (struct launch){0};
    if (!writer)
        return false;

    uint64_t tick = pool_tick(writer->cycles);
    if (pool_is_quiet(writer->pool, tick))
        return false;
    *launch = (struct launch){.tick = tick,
                              .pool = writer_pool_mark(writer),
                              .thread = writer->thread,
                              .role = writer_role(writer)};
    return true;
}

bool gpureel_tracing_stamp(struct launch *launch, enum tracer tracer)
{
    struct writer *writer = thread_poll();
    writer_notice(writer, tracer);
    return writer_stamp(writer, launch);
}

bool gpureel_tracing_stamp_span(struct launch *launch)
{
    return writer_stamp(thread_writer(), launch);
}

/* The calling thread's writer, if it writes to the pool that the launch was stamped for. */
static struct writer *launch_writer(const struct launch *launch)
{
    struct writer *writer = launch->pool ? thread_writer() : NULL;
    return writer && writer_pool_mark(writer) == launch->pool ? writer : NULL;
}

void gpureel_tracing_await(struct launch *launch)
{
    /* A paused process that shares its session still writes its events, but their loss is no
     * drop. */
    struct writer *writer = launch_writer(launch);
    if (writer && !launch->awaited && recorder_is_recording(writer->recorder)) {
        launch->awaited = true;
        writer->pool->in_flight++;
    }
}

void gpureel_tracing_cancel(struct launch *launch)
{
    struct writer *writer = launch_writer(launch);
    if (writer && launch->awaited)
        writer->pool->in_flight--;
    launch->awaited = false;
}

static void launch_drop(struct launch *launch, enum drop_cause cause)
{
    struct writer *writer = launch_writer(launch);
    if (writer)
        recorder_count_drop(writer->recorder, cause);
    gpureel_tracing_cancel(launch);
}

void gpureel_tracing_drop(struct launch *launch)
{
    launch_drop(launch, DROP_UNTIMED);
}

void gpureel_tracing_record(struct launch *launch, const struct work *work)
{
    struct writer *writer = launch_writer(launch);
    if (!writer)
        return;
    int device = recorder_place_device(writer->recorder, work->device);
    if (device < 0 || work->start <= 0 || work->end < work->start ||
        work->end > clock_now() + CALIBRATION_ERROR_MAX_NS) {
        launch_drop(launch, device < 0 ? DROP_TOO_MANY_DEVICES : DROP_UNTIMED);
        return;
    }

    struct pool_event event = {.kind = work->is_span ? POOL_SPAN
                                       : work->copy  ? POOL_COPY
                                                     : POOL_KERNEL,
                               .role = launch->role,
                               .thread = launch->thread,
                               .tick = launch->tick,
                               .shaped = work->shape.grid[0] > 0};
    union pool_detail details[] = {
        {.start = work->start, .end = work->end, .device = device, .queue = work->queue},
        {.shape = work->shape}};
    writer_work(writer, event, work->name, details, work->copy);
    if (event.kind == POOL_KERNEL)
        gpureel_tracing_charge_budget();
    gpureel_tracing_cancel(launch);
}

void gpureel_tracing_call(const struct launch *start, const char *name, int64_t result)
{
    struct writer *writer = launch_writer(start);
    if (!writer)
        return;
    struct pool_event event = {.kind = POOL_CALL,
                               .thread = start->thread,
                               .tick = pool_tick(writer->cycles),
                               .start = start->tick};
    writer_work(writer, event, name, &(union pool_detail){.result = result}, NULL);
}

uint64_t gpureel_tracing_nest(const char *name, const void *task)
{
    struct writer *writer = thread_writer();
    return writer ? writer_nest(writer, name, task) : 0;
}

void gpureel_tracing_unnest(uint64_t range)
{
    struct writer *writer = thread_writer();
    if (writer)
        writer_unnest(writer, range);
}

void gpureel_tracing_discard(uint64_t range)
{
    struct writer *writer = thread_writer();
    if (writer)
        writer_discard(writer, range);
}

unsigned gpureel_tracing_depth(void)
{
    const struct writer *writer = thread_writer();
    return writer ? writer->depth : 0;
}

void gpureel_tracing_stacks(const void *record, size_t size)
{
    struct writer *writer = thread_writer();
    if (writer && size > POOL_STACKS_MAX)
        recorder_count_drop(writer->recorder, DROP_RING_FULL);
    else if (writer)
        writer_stacks(writer, record, size);
}
