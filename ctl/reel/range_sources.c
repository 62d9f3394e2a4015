#include "ctl/reel/range_sources.h"

#include "proto/base/text.h"
#include "proto/tracers.h"

#define RANGE_TRACERS (1 << TRACER_NVTX | 1 << TRACER_ITT | 1 << TRACER_ROCTX)

/* A reel tells by process which adapters it used, and an adapter names a range in a domain
 * DOMAIN:NAME. Release 0.1.0 did not tell, but `run` gave every command the adapters. */
int range_sources_settle(struct run *run)
{
    bool untold =
        text_equal(run->header->release, "0.1.0") && text_equal(run->header->origin, "run");
    if (run->work.kernels.count > 0 || !(untold || run->traced & RANGE_TRACERS))
        return 0;

    ARRAY_FOREACH(range, &run->ranges) {
        int64_t traced = run->stack_levels.items[range->stack_level]->process->traced;
        if (!(traced & 1 << TRACED_PLAIN_RANGE) &&
            !((untold || traced & RANGE_TRACERS) &&
              strchr(texts_get(&run->names, range->name), ':')))
            continue;
        if (!run->unsynchronised &&
            !(run->unsynchronised = calloc(run->names.all.count, sizeof(*run->unsynchronised))))
            return -ENOMEM;
        run->unsynchronised[range->name] = true;
    }
    return 0;
}
