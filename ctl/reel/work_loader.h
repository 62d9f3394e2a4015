/* Takes devices, kernels, copies and calls into a run. */
#pragma once

#include "ctl/reel/run.h"

/* These take a record as run_load_record does, but give -EBADMSG for one that makes no sense. */
int work_load_device(struct run *run, const struct device_record *record);
int work_load_kernels(struct run *run, const struct kernels_record *record, bool copies,
                      struct budget *budget);
int work_load_calls(struct run *run, const struct calls_record *record, struct budget *budget);

/* Keeps what lies in recording time, and gives it its names. */
void work_cut(struct run *run);

/* Cuts, and ties each kernel to the settled ranges that launched it. */
void work_settle(struct run *run);

void work_deinit(struct traced_work *work);
