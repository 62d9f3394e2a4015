/* The memory and work that reading a reel may take. Run lengths and compression let a few bytes
 * stand for any amount of data, so both are tied to the file's size, far above what a recording of
 * that size needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h>

/* A step is about the work of one sample. */
#define STEPS_PER_ROW 8
#define STEPS_PER_RECORD 64
#define STEPS_PER_HOLE 1024 /* a hole is kept and printed, so it costs more */

#define BUDGET_MEMORY_MAX (INT64_C(4) << 30)
#define BUDGET_WARNING "the reel expands past the limit for its size; the rest is left out"

struct budget {
    size_t memory; /* bytes */
    int64_t steps;
};

static inline struct budget budget_for(int64_t file_size)
{
    int64_t size = MIN(file_size, INT64_C(1) << 46);
    return (struct budget){.memory = MIN((64 << 20) + 1024 * size, BUDGET_MEMORY_MAX),
                           .steps = (64 << 20) + 16384 * size};
}

/* False once more has been spent than there was. */
static inline bool budget_spend(struct budget *budget, size_t steps)
{
    budget->steps -= (int64_t)steps;
    return budget->steps >= 0;
}

/* False, and nothing is left to spend, if `bytes` is more than may be held. */
static inline bool budget_hold(struct budget *budget, size_t bytes)
{
    if (bytes > budget->memory)
        budget->steps = -1;
    return budget->steps >= 0;
}
