/* The width and generation of a card's PCIe link, from the kernel's files. */
#pragma once

#include "daemon/sampler/backend.h"
#include "daemon/sampler/drm/device.h"

/* The source's `read` is given the back end's device, so this takes the offset in that of its
 * struct drm_device. */
void pcie_link_add(struct sampled_gpu *gpu, size_t drm_offset);
