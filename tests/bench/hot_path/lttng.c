/* _LGPL_SOURCE inlines LTTng's read locks, which is its fastest form. The analyser cannot
 * follow them. */
#ifndef __clang_analyzer__
#define _LGPL_SOURCE
#endif
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "tests/bench/hot_path/calls.h"
#include "tests/bench/hot_path/lttng_events.h"

static void push(int count)
{
    for (int i = 0; i < count; i++) {
        lttng_ust_tracepoint(bench, push, "forward");
        lttng_ust_tracepoint(bench, pop);
    }
}

const struct call calls[] = {{"push", push}, {0}};
