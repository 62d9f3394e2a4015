/* Prints the offset and size of all that a built application has compiled in, and its constants. */
#include <gpureel.h>
#include <stdio.h>

#include "proto/pool.h"
#include "proto/records.h"

/* A member's size counts whatever its type is. */
#define MEMBER(type, member)                                                                       \
    printf("%s.%s at %zu size %zu\n", #type, #member, offsetof(type, member),                      \
           sizeof(__typeof__(((type *)0)->member)))
#define NUMBER(expression) printf("%s = %llu\n", #expression, (unsigned long long)(expression))

/* It may grow at its end, so its size is not here. */
static void options_print(void)
{
    MEMBER(struct gpureel_options, size);
    MEMBER(struct gpureel_options, gpus);
    MEMBER(struct gpureel_options, metrics);
    MEMBER(struct gpureel_options, interval_ns);
    MEMBER(struct gpureel_options, flags);
    NUMBER(GPUREEL_START_PAUSED);
}

static void pool_print(void)
{
    NUMBER(sizeof(struct pool));
    MEMBER(struct pool, quiet_since);
    MEMBER(struct pool, requests_begun);
    MEMBER(struct pool, requests_written);
    MEMBER(struct pool, requests_applied);
    MEMBER(struct pool, requests_released);
    MEMBER(struct pool, state);
    MEMBER(struct pool, locked);
    MEMBER(struct pool, started_paused);
    MEMBER(struct pool, dropped);
    MEMBER(struct pool, names_written);
    MEMBER(struct pool, rings_used);
    MEMBER(struct pool, async_used);
    MEMBER(struct pool, devices_written);
    MEMBER(struct pool, in_flight);
    MEMBER(struct pool, rings);
    MEMBER(struct pool, requests);
    MEMBER(struct pool, async);
    MEMBER(struct pool, name_ends);
    MEMBER(struct pool, devices);
    MEMBER(struct pool, name_bytes);
    MEMBER(struct pool, slots);

    NUMBER(sizeof(struct pool_ring));
    MEMBER(struct pool_ring, position);
    MEMBER(struct pool_ring, released);
    MEMBER(struct pool_ring, stack);
    MEMBER(struct pool_open, start);
    MEMBER(struct pool_open, tag);
    MEMBER(struct pool_device, uuid);
    MEMBER(struct pool_device, pci);
    MEMBER(struct pool_device, name);
}

static void events_print(void)
{
    NUMBER(sizeof(struct pool_event));
    MEMBER(struct pool_event, kind);
    MEMBER(struct pool_event, depth);
    MEMBER(struct pool_event, role);
    MEMBER(struct pool_event, name);
    MEMBER(struct pool_event, length);
    MEMBER(struct pool_event, thread);
    MEMBER(struct pool_event, tick);
    MEMBER(struct pool_event, start);
    MEMBER(struct pool_event, number);
    MEMBER(union pool_detail, start);
    MEMBER(union pool_detail, end);
    MEMBER(union pool_detail, device);
    MEMBER(union pool_detail, queue);
    MEMBER(union pool_detail, result);
}

static void constants_print(void)
{
    NUMBER(POOL_RINGS);
    NUMBER(POOL_LARGE_RINGS);
    NUMBER(POOL_LARGE_SLOTS);
    NUMBER(POOL_MEDIUM_RINGS);
    NUMBER(POOL_MEDIUM_SLOTS);
    NUMBER(POOL_SMALL_SLOTS);
    NUMBER(POOL_TEXT_MAX);
    NUMBER(POOL_NEVER_QUIET);
    NUMBER(POOL_UNATTACHED);
    NUMBER(POOL_RECORDING);
    NUMBER(POOL_PAUSED);
    NUMBER(POOL_STOPPED);
    NUMBER(POOL_RANGE);
    NUMBER(POOL_MARK);
    NUMBER(POOL_VALUE);
    NUMBER(POOL_COUNT);
    NUMBER(POOL_KERNEL);
    NUMBER(POOL_COPY);
    NUMBER(POOL_CALL);
    NUMBER(ROLE_MAIN);
    NUMBER(ROLE_WORKER);
    NUMBER(ROLE_DELEGATE);
    NUMBER(pool_position(3, 5));
    NUMBER(pool_tag(3, 5, 7));
    NUMBER(pool_request(3, true));
    NUMBER(pool_text_slots(25));
}

int main(void)
{
    options_print();
    pool_print();
    events_print();
    constants_print();
    return 0;
}
