/* A report's dropped events by cause, with what to do about each. */
#pragma once

#include "ctl/reel/run.h"

struct report_drop {
    const char *cause; /* for programs */
    const char *reason, *remedy;
    double count;
};

struct report_drops {
    struct report_drop items[DROP_CAUSES + 1]; /* the most frequent first */
    size_t count;
};

/* `counts` are those of the `total` whose cause is known. */
struct report_drops drops_explain(double total, const double counts[static DROP_CAUSES]);

/* The same for what one process has dropped so far. */
struct report_drops process_drops(const struct process *process);
