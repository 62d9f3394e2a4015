/* Reads the kubelet's log folders, whose file names tell which pods exist, and their names. */
#pragma once

#include "daemon/container.h"
#include "daemon/notes.h"
#include "daemon/storage/disk.h"

struct named_container {
    struct container container;
    struct container_names names; /* the job sets them */
};

struct pod_logs {
    struct disk_job job;
    ARRAY_OF(struct named_container) containers;
    note_array pods; /* UIDs; the job leaves only those of the pods that have gone */
};

void pod_logs_read(struct disk_job *job, const struct store *store);
