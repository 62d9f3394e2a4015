/* A GPU that a confined job has chosen stays in a selection only while that job lasts. Otherwise a
 * session that outlived the job would go on to record the GPU's next user.
 *
 * A lease ties a GPU's device file to a job, as process_job() names it, or to LEASE_LASTING. A GPU
 * without any lease, such as one that an administrator chose, stays for good. */
#pragma once

#include "daemon/hardware/selection.h"

#define LEASE_LASTING "-"

int lease_add(struct selection *selection, const char *device, const char *job);

/* Whether the selection, if it has the GPU with this device file, keeps it while `job` lasts. */
bool lease_covers(const struct selection *selection, const char *device, const char *job);

/* Appends the UIDs of the pods that are named as jobs. */
void leases_list_pods(const struct selection *selection, note_array *pods);

/* Forgets the leases of jobs that have ended, and drops the GPUs that this leaves without one.
 * Appends their ids to `dropped`. */
void leases_expire(struct selection *selection, const struct inventory *inventory,
                   const note_array *gone_pods, note_array *dropped);
