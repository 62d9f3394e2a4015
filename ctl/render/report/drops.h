/* A report's dropped events by cause, with what to do about each. */
#pragma once

#include "ctl/figures/report.h"

struct report_drop {
    const char *cause; /* for programs */
    const char *reason, *remedy;
    double count;
};

struct report_drops {
    struct report_drop items[DROP_CAUSES + 1]; /* the most frequent first */
    size_t count;
};

struct report_drops report_drops(const struct report *report);

/* The same for what one process has dropped so far. */
struct report_drops process_drops(const struct process *process);
