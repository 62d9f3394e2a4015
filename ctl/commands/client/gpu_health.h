/* A GPU's health as the latest readings show it, for top and doctor. */
#pragma once

#include "ctl/commands/client/gauges.h"
#include "ctl/render/json.h"

/* Appends what is wrong, each part after "; " unless `text` is empty. A sound GPU adds nothing. */
void gpu_health_describe(const struct gauges *gauges, const char *gpu, struct buffer *text);

/* The latest value of each metric of health that is no rate. Counts are the driver's own, and so
 * include what came before the first reading. */
json_t *gpu_health_json(const struct gauges *gauges, const char *gpu);
