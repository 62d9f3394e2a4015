/* Memory errors, remapped rows, the PCIe link's state, and NVLink. */
#pragma once

#include "daemon/sampler/backend.h"

void nvidia_attach_health(struct sampled_gpu *gpu);
