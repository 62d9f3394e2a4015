/* The files of KFD, the part of amdgpu that ROCm computes through. Reading them wakes no GPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/array.h"

/* A GPU, or one partition of it, as ROCm sees it. */
struct kfd_node {
    uint32_t number; /* the name of its folder */
    uint64_t gpu_id, unique_id, render_minor;
    uint64_t domain, location; /* its PCI address; partitions put their number in the function */
};

typedef ARRAY_OF(struct kfd_node) kfd_node_array;

/* Appends those that we may see, in ROCm's order. Gives 0 or -ENOMEM. */
int kfd_nodes_find(kfd_node_array *nodes);

/* Bytes, or 0 where KFD does not tell. `used` is the whole card's, and needs AMD's own module. */
struct kfd_memory {
    int64_t size, used;
};

struct kfd_memory kfd_memory_read(uint32_t node_number);

struct kfd_process {
    int pid;
    double memory; /* bytes */
    bool computes; /* it has a queue on one of the nodes */
};

typedef ARRAY_OF(struct kfd_process) kfd_process_array;

/* Appends every ROCm process, with what it uses of these nodes. Gives 0 or -ENOMEM. */
int kfd_processes_find(const uint32_t *gpu_ids, size_t count, kfd_process_array *processes);
