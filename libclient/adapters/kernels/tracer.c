#include "libclient/adapters/kernels/tracer.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libclient/include/gpureel.h"
#include "libclient/stderr_line.h"
#include "proto/base/text.h"

static enum tracer started;
static struct trace_budget budget; /* its `period_ns` is 0 if there is none */

static char *included, *excluded; /* NULL without such a filter */

/* GPUREEL_TRACE_BUDGET is 1, or for tests the members of a budget, with times in milliseconds. */
static void budget_read(void)
{
    const char *text = getenv("GPUREEL_TRACE_BUDGET") ?: "";
    int first_ms = 60000, kernels = 1000000, length_ms = 5000, period_ms = 240000;
    if ((text_equal(text, "1") ||
         sscanf(text, "%d,%d,%d,%d", &first_ms, &kernels, &length_ms, &period_ms) == 4) &&
        length_ms >= 0 && length_ms < period_ms)
        budget = (struct trace_budget){first_ms * NS_PER_MS, kernels, length_ms * NS_PER_MS,
                                       period_ms * NS_PER_MS};
}

/* A copy, since the program may change its environment. */
static char *filter_read(const char *variable)
{
    const char *list = text_or_null(getenv(variable));
    return list ? strdup(list) : NULL;
}

bool tracer_start(enum tracer tracer)
{
    started = tracer;
    budget_read();
    included = included ?: filter_read(INCLUDE_KERNELS_VARIABLE);
    excluded = excluded ?: filter_read(EXCLUDE_KERNELS_VARIABLE);
    return text_or_null(secure_getenv("GPUREEL_SESSION")) && gpureel_tracing_claim(tracer) &&
           gpureel_open(NULL, NULL) == 0;
}

bool tracer_stamp(struct launch *launch)
{
    if (budget.period_ns == 0)
        return gpureel_tracing_stamp(launch, started);

    int64_t before = clock_now();
    if (gpureel_tracing_stamp(launch, started) && gpureel_tracing_is_in_budget(&budget, before))
        return true;
    *launch = (struct launch){0};
    return false;
}

static bool filter_matches(const char *list, const char *name)
{
    for (size_t length; *(list += strspn(list, ",")); list += length) {
        length = strcspn(list, ",");
        if (name && memmem(name, strlen(name), list, length))
            return true;
    }
    return false;
}

bool tracer_wants_kernel(const char *name)
{
    if ((!included || filter_matches(included, name)) &&
        !(excluded && filter_matches(excluded, name)))
        return true;
    gpureel_tracing_notice(started);
    gpureel_tracing_notice(TRACED_FILTERED);
    return false;
}

void tracer_record(struct launch *launch, const struct work *work)
{
    if (work->copy || tracer_wants_kernel(work->name))
        gpureel_tracing_record(launch, work);
    else
        gpureel_tracing_cancel(launch);
}

bool tracer_wants_calls(void)
{
    return text_equal(getenv("GPUREEL_TRACE_CALLS"), "1");
}

static _Thread_local struct launch call_start;
static _Thread_local unsigned call_depth;

void tracer_call_enter(void)
{
    if (call_depth++ == 0)
        gpureel_tracing_stamp(&call_start, TRACER_CALLS);
}

void tracer_call_exit(const char *name, int64_t result)
{
    if (call_depth > 0 && --call_depth == 0 && name)
        gpureel_tracing_call(&call_start, name, result);
}

const char *tracer_import(void *library, void *structure, const struct import *imports,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(library, imports[i].name);
        if (!address)
            return imports[i].name;
        memcpy((char *)structure + imports[i].offset, &address, sizeof(address));
    }
    return NULL;
}

void tracer_complain(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    gpureel_mark(text);
    stderr_line_write(text);
}

void device_set_name(struct pool_device *device, const char *name)
{
    memcpy(device->name, name, text_cut(name, strlen(name), sizeof(device->name) - 1));
}

struct pool_device device_of_cuda(int handle, int (*get_name)(char *, int, int),
                                  int (*get_uuid)(uint8_t *, int),
                                  int (*get_address)(char *, int, int))
{
    struct pool_device device = {0};
    char text[256];
    uint8_t uuid[16];
    unsigned domain, bus, slot;
    if (get_name(text, sizeof(text), handle) == 0)
        device_set_name(&device, text);
    if (get_uuid(uuid, handle) == 0)
        uuid_format(device.uuid, uuid);
    if (get_address(text, sizeof(text), handle) == 0 &&
        sscanf(text, "%x:%x:%x", &domain, &bus, &slot) == 3)
        pci_address_format(device.pci, domain, bus, slot, 0);
    return device;
}
