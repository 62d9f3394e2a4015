#include "proto/device_proof.h"

#include <fcntl.h>

#include "proto/visibility.h"

void device_proof_open(struct device_proof *proof, text_list paths)
{
    CLEANUP(globfree) glob_t found;
    gpu_devices_find(&found);
    for (size_t i = 0; i < found.gl_pathc && proof->count < PROOF_DEVICES_MAX; i++) {
        AUTO_FREE char *path = gpu_device_host_path(found.gl_pathv[i]);
        if (!texts_have(paths, path))
            continue;
        int fd = open(found.gl_pathv[i], O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        if (fd >= 0)
            proof->fds[proof->count++] = fd;
    }
}

int device_proof_send(const struct device_proof *proof, struct wire *wire, int64_t deadline)
{
    int r = wire_flush_until(wire, deadline);
    for (size_t i = 0; r == 0 && i < proof->count; i++) {
        r = wire_queue(wire, &request_schema, &(struct request){.type = "prove"});
        r = r ?: wire_attach(wire, proof->fds[i]);
        r = r ?: wire_flush_until(wire, deadline);
    }
    r = r ?: wire_queue(wire, &request_schema, &(struct request){.type = "proved"});
    return r ?: wire_flush_until(wire, deadline);
}

void device_proof_close(struct device_proof *proof)
{
    while (proof->count > 0)
        close(proof->fds[--proof->count]);
}
