/* Keeps NVML from opening the device files of GPUs that this sampler must leave alone.
 *
 * nvmlInit opens every /dev/nvidiaN, which blocks each GPU's reset and waits for one that has hung,
 * and no flag prevents it. But NVML leaves out a GPU whose file it may not open, as in a container.
 * So the sampler exports an open() that refuses those files. */
#pragma once

#include "daemon/sampler/nvidia/nvml.h"
#include "daemon/sampler/reason.h"

/* Has this file refused from now on. Call it before NVML starts. */
void node_hide(const char *path);

/* Starts NVML. Each file is opened under a note of its own on the board, and one whose note is set
 * aside is refused too, with the reason in `aside`. */
enum nv_status nodes_start_nvml(const struct nvml *nvml, struct reason *aside);

/* Whether NVML has been refused this file, and how many files in all. */
bool node_was_refused(const char *path);
size_t nodes_count_refused(void);
