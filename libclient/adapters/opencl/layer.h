/* The OpenCL layer is two dispatch tables, one on the other. The lower times commands on the
 * device, and the upper, which is there only for --trace calls, times the calls themselves. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <CL/cl_layer.h>

#include "libclient/adapters/kernels/tracer.h"

/* What lies beneath this layer. An entry that the loader does not have is NULL. */
extern cl_icd_dispatch next;

/* Each replaces entries of a table that holds `next`, or what the one before made of it. */
void queues_install(cl_icd_dispatch *table);
void commands_install(cl_icd_dispatch *table);
void calls_install(cl_icd_dispatch *table);

#define INSTALL(table, function, ours) ((table)->function = (table)->function ? (ours) : NULL)
