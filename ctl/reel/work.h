/* What adapters traced in a run: kernels and copies, the devices that ran them, and API calls. */
#pragma once

#include "ctl/reel/budget.h"
#include "ctl/stats/windows.h"
#include "proto/base/map.h"
#include "proto/pool.h"
#include "proto/records.h"

#define NO_SCOPE 0
#define NO_SHAPE 0
#define NOT_SAMPLED (-1)

/* Processes that name the same device share one. */
struct device {
    const char *id; /* its GPU's; else its UUID, PCI address or name */
    const char *name, *pci;
    int gpu; /* a number in the run's `gpus`, or NOT_SAMPLED */
};

/* A range that was open at a launch, with those around it. */
struct scope {
    uint32_t number; /* from 1; it lies at `number` - 1 in `scopes` */
    uint32_t name;
    uint32_t outer; /* a number, or NO_SCOPE */
};

struct kernel {
    int64_t launch;       /* on the host */
    int64_t start, end;   /* on the device; not cut to recording time */
    int64_t bytes;        /* of a copy; negative if unknown */
    uint32_t name;        /* a number in the run's `names` */
    uint32_t stack_level; /* depth 0 of the thread that launched it */
    uint32_t scope;       /* the innermost range that launched it, or NO_SCOPE */
    uint32_t queue;
    uint16_t device;
    uint8_t role;   /* enum thread_role */
    bool is_copy;   /* or a fill */
    int8_t pinned;  /* of a copy: 1 if its host memory was pinned, 0 if pageable, else -1 */
    uint16_t shape; /* see work_shape */
};

/* A kernel whose name tells the precision in which it multiplies matrices; see precision.h. */
struct precision {
    int gpu;
    int64_t start, end;
    double speed; /* its operations in a cycle, as a multiple of those at 16 bits */
};

/* A range's time on a device, idle gaps included. Those of nested ranges overlap. */
struct gpu_span {
    int64_t launch;       /* when its range began on the host */
    int64_t start, end;   /* on the device; not cut to recording time */
    uint32_t name;        /* a number in the run's `names` */
    uint32_t stack_level; /* depth 0 of the thread that began it */
    uint32_t queue;
    uint16_t device;
};

struct api_call {
    int64_t start, end;
    int64_t result;
    uint32_t name, stack_level;
};

/* As with ranges, names are numbers in the run's `aliases` until work_settle. */
struct traced_work {
    ARRAY_OF(struct kernel) kernels; /* once settled: those launched in recording time, by start */
    ARRAY_OF(struct kernel) carried_over;  /* launched outside recording time but ran in it */
    ARRAY_OF(struct api_call) calls;       /* once settled: those begun in recording time, by end */
    ARRAY_OF(struct precision) precisions; /* by GPU and start; empty without matrix.flops */
    ARRAY_OF(struct gpu_span)
    spans; /* once settled: those launched or run in recording time, by start */
    ARRAY_OF(struct device) devices;
    ARRAY_OF(struct scope *) scopes;
    ARRAY_OF(struct kernel_shape) shapes;
    int64_t *launched_ns; /* once settled, by range: its kernels' time, summed; NULL without any */

    /* Once settled: the recording time in which every process's launches were collected. */
    windows traced_time;
    bool is_filtered; /* some kernels were left out for their names */
    bool is_partial;  /* for that reason, or because a budget made `traced_time` less than all */

    struct map device_numbers; /* from a process and its own number, to a uint16_t */
    struct map scopes_by_key;
    struct map shape_numbers; /* from a shape's hash, to a uint16_t */
};

/* NULL for NO_SCOPE. */
static inline const struct scope *work_scope(const struct traced_work *work, uint32_t number)
{
    return number == NO_SCOPE ? NULL : work->scopes.items[number - 1];
}

/* Gives the shape's number; NO_SHAPE if it is unknown, or the run has too many others. */
uint16_t work_add_shape(struct traced_work *work, const struct kernel_shape *shape);

/* NULL for NO_SHAPE. */
static inline const struct kernel_shape *work_shape(const struct traced_work *work, uint16_t number)
{
    return number == NO_SHAPE ? NULL : &work->shapes.items[number - 1];
}

/* Writes a shape's `grid` or `block` as in "128x4x1", and gives `text`. */
#define EXTENT_TEXT_SIZE 36
const char *extent_text(const uint32_t sides[static 3], char text[static EXTENT_TEXT_SIZE]);

/* From its launch to its start, which the clocks' calibration can put in the wrong order. */
static inline int64_t kernel_delay(const struct kernel *kernel)
{
    return kernel->start > kernel->launch ? kernel->start - kernel->launch : 0;
}

struct run;

/* Keeps the kernels and calls that lie in recording time, and resolves their names. */
void work_cut(struct run *run);

/* Does that, and ties each kernel to the ranges that launched it. The ranges must be settled. */
void work_settle(struct run *run);
void work_deinit(struct traced_work *work);
