#include "libclient/include/gpureel.h"

#include "libclient/thread.h"

/* Programs get a pointer to the gate, so that a copy relocation copies only that pointer. */
const void *const *const gpureel_gate = (const void *const *)&session_gate;

int gpureel_open(const char *name, const struct gpureel_options *options)
{
    GUARD(guard);
    int r = guard.entered ? thread_register() : -EDEADLK;
    return r < 0 ? r : session_open(name, options);
}

int gpureel_close(void)
{
    GUARD(guard);
    if (!guard.entered)
        return -EDEADLK;
    session_close();
    thread_detach();
    return 0;
}

static int state_request(bool recording)
{
    struct writer *writer = thread_writer();
    if (!writer)
        return session_has_ended() ? -ESHUTDOWN : 0;

    GUARD(guard);
    int r = guard.entered ? recorder_request(writer->recorder, recording) : -EDEADLK;
    if (r > 0)
        session_wake();
    return MIN(r, 0);
}

int gpureel_pause(void)
{
    return state_request(false);
}

int gpureel_resume(void)
{
    return state_request(true);
}

bool gpureel_recording(void)
{
    struct writer *writer = thread_writer();
    return writer && recorder_is_recording(writer->recorder);
}

/* These two are not inlined, so that without a session their callers save no register. */
__attribute__((noinline)) static void range_push(const char *name)
{
    struct writer *writer = thread_writer();
    if (LIKELY(writer))
        writer_push(writer, name);
}

__attribute__((noinline)) static void range_pop(void)
{
    struct writer *writer = thread_writer();
    if (LIKELY(writer))
        writer_pop(writer);
}

void gpureel_push(const char *name)
{
    if (session_gate)
        range_push(name);
}

void gpureel_pop(void)
{
    if (session_gate)
        range_pop();
}

uint64_t gpureel_begin(const char *name)
{
    struct writer *writer = thread_writer();
    return writer ? writer_begin(writer, name) : 0;
}

void gpureel_end(uint64_t range)
{
    struct writer *writer = thread_writer();
    if (writer)
        writer_end(writer, range);
}

void gpureel_end_weighted(uint64_t range, double weight)
{
    struct writer *writer = thread_writer();
    if (writer)
        writer_end_weighted(writer, range, weight);
}

void gpureel_mark(const char *text)
{
    struct writer *writer = thread_writer();
    if (writer)
        writer_mark(writer, text ?: "");
}

void gpureel_value(const char *name, double level)
{
    struct writer *writer = thread_writer();
    if (writer)
        writer_number(writer, POOL_VALUE, name, level);
}

void gpureel_count(const char *name, double delta)
{
    struct writer *writer = thread_writer();
    if (writer)
        writer_number(writer, POOL_COUNT, name, delta);
}
