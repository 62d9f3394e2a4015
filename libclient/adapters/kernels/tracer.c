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

bool tracer_start(enum tracer tracer)
{
    started = tracer;
    const char *session = secure_getenv("GPUREEL_SESSION");
    return session && *session && gpureel_tracing_claim(tracer) && gpureel_open(NULL, NULL) == 0;
}

bool tracer_stamp(struct launch *launch)
{
    return gpureel_tracing_stamp(launch, started);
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
