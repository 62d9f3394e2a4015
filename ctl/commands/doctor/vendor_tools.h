/* What a vendor's own tool says of its GPUs: nvidia-smi, amd-smi or rocm-smi, and xpu-smi. */
#pragma once

#include "proto/base/array.h"
#include "proto/base/buffer.h"
#include "proto/catalogue.h"
#include "proto/gpu_id.h"

/* One GPU at one time. */
struct tool_row {
    char pci[PCI_ADDRESS_SIZE];
    double index;                /* the tool's own number for it, or NAN */
    double values[METRIC_COUNT]; /* in the catalogue's units; NAN where the tool has none */
};

typedef ARRAY_OF(struct tool_row) tool_row_array;

/* Zero it before the first tool_readings_take. */
struct tool_readings {
    const char *program; /* NULL until one has answered */
    const struct vendor_tool *tool;
    tool_row_array listed, rows;
    struct buffer problem;
};

/* Runs the vendor's tool once more, and appends its rows. After a failure, which sets `problem`,
 * it does nothing. */
void tool_readings_take(struct tool_readings *readings, const char *vendor);

void tool_readings_deinit(struct tool_readings *readings);
