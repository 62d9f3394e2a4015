/* What decides the GPUs that this process can see, as a request carries it to the daemon. */
#pragma once

#include <glob.h>

#include "proto/control.h"
#include "proto/wire.h"

/* Under WSL2 this one device file stands for all GPUs. */
#define WSL_DEVICE "/dev/dxg"

/* Finds the GPUs' device files in /dev. The caller calls globfree. */
void gpu_devices_find(glob_t *found);

/* A zeroed visibility is empty. */
struct visibility {
    ARRAY_OF(struct pair) environment;
    ARRAY_OF(const char *) devices;
};

/* Reads the environment and /dev. Gives 0 or -ENOMEM. */
int visibility_gather(struct visibility *visibility);

/* Points the request's `environment` and `devices` into `visibility`. */
void visibility_apply(const struct visibility *visibility, struct request *request);
void visibility_deinit(struct visibility *visibility);

#define PROOF_DEVICES_MAX 128

/* A client shows the daemon that it may use a GPU by opening the device file and sending the
 * descriptor; docs/protocol.md describes the exchange. A zeroed proof has no descriptors. */
struct device_proof {
    int fds[PROOF_DEVICES_MAX];
    size_t count;
};

/* Opens those of `paths` that are GPUs' device files. A driver may take seconds over each. */
void device_proof_open(struct device_proof *proof, text_list paths);

/* Sends the descriptors, and then word that they are all. It waits for no reply. */
int device_proof_send(const struct device_proof *proof, struct wire *wire, int64_t deadline);

void device_proof_close(struct device_proof *proof);
