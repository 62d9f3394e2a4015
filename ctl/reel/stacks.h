/* The Python stacks that were sampled in a run. */
#pragma once

#include "proto/base/map.h"
#include "proto/records.h"

#define NO_FRAME 0

/* A line of a function, reached by one chain of callers. All processes share the tree. */
struct stack_frame {
    uint32_t number;             /* from 1; it lies at `number` - 1 in `frames` */
    uint32_t caller;             /* a lower number, or NO_FRAME */
    uint32_t place;              /* the innermost frame of the chain that is `own`, or NO_FRAME */
    uint32_t depth;              /* 1 for an outermost frame, and at most STACKS_DEPTH_MAX */
    int32_t line;                /* 0 if it is not known */
    bool own;                    /* the program's own code, not a library's */
    const char *file, *function; /* the run's texts, so equal texts are equal pointers */
};

/* A time in which a thread was seen with one stack. */
struct stack_sample {
    int64_t start, end;
    uint32_t stack_level; /* depth 0 of the thread, as for its kernels */
    uint32_t frame;       /* the innermost; never NO_FRAME */
    bool main;            /* the thread is the interpreter's main one */
};

struct stacks {
    /* Once settled: by start, and cut to recording time. Those of one thread do not overlap. */
    ARRAY_OF(struct stack_sample) samples;
    ARRAY_OF(struct stack_frame *) frames;
    struct map frames_by_hash;
};

/* NULL for NO_FRAME. */
static inline const struct stack_frame *stacks_frame(const struct stacks *stacks, uint32_t number)
{
    return number == NO_FRAME ? NULL : stacks->frames.items[number - 1];
}

struct budget;
struct run;

/* False if the record makes no sense, or the budget is spent. */
bool stacks_load(struct run *run, const struct stacks_record *record, struct budget *budget);
/* Call it once the run's recording time is known. */
void stacks_settle(struct run *run);
void stacks_deinit(struct stacks *stacks);
