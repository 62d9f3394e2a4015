/* Where each range and kernel lies under the GPU's peaks, for the formats that show that. */
#pragma once

#include "ctl/figures/roofline.h"
#include "ctl/render/json.h"

/* The points that docs/exports.md describes, or NULL without memory. Of ranges and of kernels, it
 * has the `limit` with the most time. */
json_t *roofline_json(const struct roofline *roofline, const struct report *report, size_t limit);
