/* One run on its way into a trace. Times here are the run's own. */
#pragma once

#include "ctl/reel/budget.h"
#include "ctl/render/trace/trace.h"

struct layout {
    struct trace *trace;
    struct run *run;
    struct budget budget;
    gap_array gaps;
    struct map groups, lanes, packings;
    struct texts texts;
    struct map kernel_labels; /* by the number of a kernel's name */
};

/* Describes a lane. The lane is the run's own unless one of the four pointers is set. A `device`
 * that is sampled also has its `gpu`. */
struct lane_spec {
    enum lane_kind kind;
    const struct reel_gpu *gpu;
    const struct process *process;
    const struct device *device;
    const struct component *component;
    uint32_t number; /* tells it from the others of that kind and owner */
    int64_t thread;  /* of a LANE_THREAD */
    const char *name, *unit;
};

struct layout_lane {
    struct lane lane;
    int64_t time; /* of its last point */
    double total; /* of a count */
};

/* Finds the lane, or makes and announces it. */
struct layout_lane *layout_lane(struct layout *layout, const struct lane_spec *spec);

void layout_slice(struct layout *layout, const struct lane_spec *spec, struct slice slice);

/* The same for slices that may overlap in part: they get as many lanes as they need. Ignores the
 * spec's `number`. */
void layout_packed_slice(struct layout *layout, struct lane_spec spec, struct slice slice);

void layout_point(struct layout *layout, struct layout_lane *lane, struct point point);
void layout_deinit(struct layout *layout);

/* Adds the ranges and calls. */
void layout_ranges(struct layout *layout);

void layout_stacks(struct layout *layout);
