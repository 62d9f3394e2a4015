/* Which line of the program's own code was running in some time, by its Python stacks. */
#pragma once

#include "ctl/reel/run.h"
#include "ctl/stats/quantity.h"

struct code_line {
    const char *file, *function; /* `file` is NULL if the line is not known */
    int line;
    double share; /* of that time */
};

/* Such as "train.py:22". */
struct quantity code_line_text(struct code_line line);

/* The stack samples of the threads that feed one GPU. */
typedef ARRAY_OF(const struct stack_sample *) stack_sample_array;

/* The innermost line that has half of the time `during`. Where several lines share it, this is the
 * call that leads to them and is seldom made in the rest of `whole`, or else the commonest. */
struct code_line code_line_during(const struct run *run, const stack_sample_array *samples,
                                  const windows *during, const windows *whole);

typedef ARRAY_OF(struct code_line) code_line_array;

/* The innermost lines that have at least a hundredth of a time. */
code_line_array code_lines_busiest(const struct run *run, const stack_sample_array *samples,
                                   const windows *time);
