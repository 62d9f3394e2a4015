#include "daemon/service/requests.h"

#include "daemon/service/relay.h"
#include "proto/base/text.h"

/* Two readings of the offset between the clocks differ by far less, and namespaces by far more. */
#define SAME_CLOCK_NS (50 * NS_PER_US)
#define CLOCK_OFFSET_MAX_NS (INT64_MAX / 4)

static int64_t hello_clock_offset(const struct request *hello)
{
    int64_t offset;
    if (!hello->unix_offset_ns ||
        (hello->time_namespace && hello->time_namespace == clock_namespace()) ||
        __builtin_sub_overflow(hello->unix_offset_ns, clock_unix_offset(), &offset) ||
        offset > CLOCK_OFFSET_MAX_NS || offset < -CLOCK_OFFSET_MAX_NS)
        return 0;
    return llabs(offset) < SAME_CLOCK_NS ? 0 : offset;
}

static int request_hello(struct call *call)
{
    if (call->request.version < 1)
        return FAIL(&call->why, -EPROTONOSUPPORT,
                    "hello needs a version; this daemon speaks 1 to %d", PROTOCOL_VERSION);

    call->caller->greeted = true;
    call->caller->clock_offset = hello_clock_offset(&call->request);
    call->reply.version = MIN(call->request.version, PROTOCOL_VERSION);
    call->reply.release = GPUREEL_RELEASE;
    call->reply.host = call->run_table->host;
    call->reply.simulated_gpus = call->run_table->simulated;
    return 0;
}

static const struct {
    const char *type;
    int (*handle)(struct call *call);
} handlers[] = {
    {"hello", request_hello},         {"gpus", request_gpus},
    {"metrics", request_metrics},     {"open", request_open},
    {"leave", request_leave},         {"set", request_set},
    {"pause", request_pause},         {"resume", request_resume},
    {"mark", request_mark},           {"stop", request_stop},
    {"list", request_list},           {"reel", request_reel},
    {"watch", request_watch},         {"rm", request_rm},
    {"monitor", request_monitor},     {"history", request_history},
    {"calibrate", request_calibrate},
};

int requests_dispatch(struct call *call)
{
    struct nearest nearest = {.word = call->request.type ? call->request.type : ""};
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (strcmp(handlers[i].type, nearest.word) == 0)
            call->handle = handlers[i].handle;

    if (call->handle != request_hello && !call->caller->greeted)
        return FAIL(&call->why, -EINVAL, "the first request must be hello");
    if (call->handle)
        return call->run_table->is_private ? relay_attach(call) : 0;
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        nearest_offer(&nearest, handlers[i].type);
    return FAIL(&call->why, -EPROTONOSUPPORT,
                "no request '%.64s' in gpureeld " GPUREEL_RELEASE "; the nearest is '%s'",
                nearest.word, nearest.best);
}
