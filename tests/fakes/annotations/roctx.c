#include "tests/fakes/annotations/roctx.h"

#include <stddef.h>

enum {
    ACTIVITY_DOMAIN_ROCTX = 6,
    ROCTX_API_ID_roctxMarkA = 0,
    ROCTX_API_ID_roctxRangePushA,
    ROCTX_API_ID_roctxRangePop,
    ROCTX_API_ID_roctxRangeStartA,
    ROCTX_API_ID_roctxRangeStop,
};

static int (*_Atomic tracer)(int domain, uint32_t operation, void *data);
static _Atomic uint64_t last_id;
static _Thread_local int level;

static void tell(uint32_t operation, const char *message, uint64_t id)
{
    struct {
        const char *message;
        uint64_t id;
    } data = {message, id};
    if (tracer)
        tracer(ACTIVITY_DOMAIN_ROCTX, operation, &data);
}

void roctxRegisterTracerCallback(int (*callback)(int domain, uint32_t operation, void *data))
{
    tracer = callback;
}

void roctxMarkA(const char *message)
{
    tell(ROCTX_API_ID_roctxMarkA, message, 0);
}

int roctxRangePushA(const char *message)
{
    tell(ROCTX_API_ID_roctxRangePushA, message, 0);
    return level++;
}

/* The tracer hears of a pop that has no push too. */
int roctxRangePop(void)
{
    tell(ROCTX_API_ID_roctxRangePop, NULL, 0);
    return level > 0 ? --level : -1;
}

uint64_t roctxRangeStartA(const char *message)
{
    uint64_t id = ++last_id;
    tell(ROCTX_API_ID_roctxRangeStartA, message, id);
    return id;
}

void roctxRangeStop(uint64_t id)
{
    tell(ROCTX_API_ID_roctxRangeStop, NULL, id);
}
