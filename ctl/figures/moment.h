/* When and where something happened, so that the page can show it. */
#pragma once

#include "ctl/reel/run.h"

/* A zeroed moment is not known. */
struct moment {
    int64_t start_unix_ns, end_unix_ns;
    uint32_t run;    /* a place in the report's `runs` */
    int64_t pid;     /* 0 if it is of no one process */
    const char *gpu; /* its id, which belongs to the report; NULL if it is of no one GPU */
};

/* Takes times of a loaded run, which has that place in the report, and cuts them to its window. */
static inline struct moment moment_of(const struct run *run, uint32_t place, int64_t start,
                                      int64_t end)
{
    int64_t shift = run_unix_offset(run);
    start = MIN(MAX(start, run->from), run->to);
    return (struct moment){start + shift, MAX(MIN(end, run->to), start) + shift, .run = place};
}

/* The same for what a thread did, by one of its stack levels. */
static inline struct moment moment_of_thread(const struct run *run, uint32_t place,
                                             uint32_t stack_level, int64_t start, int64_t end)
{
    struct moment moment = moment_of(run, place, start, end);
    moment.pid = run_process_at(run, stack_level)->pid;
    return moment;
}
