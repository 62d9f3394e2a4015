/* How a client shows the daemon that it may use a GPU: it opens the device file, and sends the
 * descriptor. docs/protocol.md describes the exchange. */
#pragma once

#include "proto/wire.h"

#define PROOF_DEVICES_MAX 128

/* The descriptors of the device files that could be opened. A zeroed one has none. */
struct device_proof {
    int fds[PROOF_DEVICES_MAX];
    size_t count;
};

/* Opens those of `paths` that are GPUs' device files. A driver may take seconds over each. */
void device_proof_open(struct device_proof *proof, text_list paths);

/* Sends the descriptors, and then word that they are all. It waits for no reply. */
int device_proof_send(const struct device_proof *proof, struct wire *wire, int64_t deadline);

void device_proof_close(struct device_proof *proof);
