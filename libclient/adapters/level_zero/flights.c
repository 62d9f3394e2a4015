#include "libclient/adapters/level_zero/flights.h"

#include "libclient/adapters/level_zero/events.h"

static ARRAY_OF(struct flight) flights;

bool flight_prepare(struct flight *flight)
{
    const struct level_zero_command *command = &flight->command;
    flight->launched = clock_now();
    if (!tracer_stamp(&flight->launch))
        return false;
    if (command->event) {
        flights_end(command->event);
        flight->was_signalled = event_read(command->event, &flight->stale);
    }
    if (flight->was_signalled && command->own)
        flight->was_signalled = ze.zeEventHostReset(command->event) != ZE_RESULT_SUCCESS;
    return true;
}

void flights_add(const struct flight *flight)
{
    struct launch launch = flight->launch;
    if (flight->command.event && flight->list->device && ARRAY_PUSH(&flights, *flight) == 0)
        gpureel_tracing_await(&flights.items[flights.count - 1].launch);
    else
        gpureel_tracing_drop(&launch);
}

/* False if it has not finished. */
static bool flight_land(struct flight *flight)
{
    const struct level_zero_command *command = &flight->command;
    ze_kernel_timestamp_data_t ticks;
    if (!event_read(command->event, &ticks) ||
        (flight->was_signalled && (ticks.kernelStart == flight->stale.kernelStart ||
                                   ticks.kernelEnd == flight->stale.kernelEnd)))
        return false;

    struct work work = {.name = command->name,
                        .device = &flight->list->device->description,
                        .queue = flight->queue,
                        .copy = command->is_copy ? &command->transfer : NULL};
    if (device_place(flight->list->device, &ticks, flight->launched, &work))
        gpureel_tracing_record(&flight->launch, &work);
    else
        gpureel_tracing_drop(&flight->launch);
    if (command->own && flight->list->immediate)
        events_return(flight->list->context, command->event);
    return true;
}

void flights_land(bool all)
{
    size_t kept = 0, seen = 0;
    for (; seen < flights.count && (all || kept == 0); seen++)
        if (!flight_land(&flights.items[seen]))
            flights.items[kept++] = flights.items[seen];
    if (seen > kept)
        ARRAY_REMOVE(&flights, kept, seen - kept);
}

void flights_end(const void *dependency)
{
    size_t kept = 0;
    ARRAY_FOREACH(flight, &flights) {
        if (dependency != flight->command.event && dependency != flight->list &&
            dependency != flight->list->context)
            flights.items[kept++] = *flight;
        else if (!flight_land(flight))
            gpureel_tracing_drop(&flight->launch);
    }
    flights.count = kept;
}
