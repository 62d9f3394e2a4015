/* What the host was doing, as the names of its functions and ranges tell. */
#pragma once

#include "ctl/figures/structure/code_lines.h"

/* Several can hold at once. */
enum host_activity {
    HOST_LOADS = 1 << 0,           /* waits for a batch, or makes one */
    HOST_SAVES = 1 << 1,           /* writes a checkpoint */
    HOST_SYNCHRONISES = 1 << 2,    /* waits for the GPU, in a call that does nothing else */
    HOST_AWAITS_RANKS = 1 << 3,    /* is in a barrier or another collective */
    HOST_AWAITS_WORKERS = 1 << 4,  /* waits for a DataLoader's worker */
    HOST_RESTARTS_LOADER = 1 << 5, /* starts or ends a DataLoader's workers */
    HOST_IN_MODEL = 1 << 6,        /* is in PyTorch's layers or optimizers */
    HOST_IN_BACKWARD = 1 << 7,     /* waits for PyTorch's backward pass */
    HOST_COMPILES = 1 << 8,        /* compiles a model or an extension */
};

/* Each has bits of enum host_activity. */
struct host_activities {
    uint16_t *of_frames; /* by number, with those of the frame's callers */
    uint16_t *of_ranges; /* by name */
};

void host_activities_init(struct host_activities *activities, const struct run *run);
void host_activities_deinit(struct host_activities *activities);

/* Whether a range's name says that it waits for requests, or for other ranks. */
bool range_awaits_work(const char *name);
bool range_awaits_ranks(const char *name);

/* The time in which some stack samples show an activity. */
windows host_activity_time(const struct host_activities *activities,
                           const stack_sample_array *samples, enum host_activity wanted);

/* A key for a map, which all lines of a function share. */
uint64_t frame_function_key(const struct stack_frame *frame);
