#include "proto/visibility.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "proto/base/text.h"
#include "proto/vendors.h"

void gpu_devices_find(glob_t *found)
{
    *found = (glob_t){0};
    (void)glob(WSL_DEVICE, 0, NULL, found);
    for (const struct vendor *vendor = vendors; vendor < vendors + VENDOR_COUNT; vendor++) {
        const struct vendor *first = vendors; /* vendors may share a pattern, which counts once */
        while (!text_equal(first->nodes, vendor->nodes))
            first++;
        if (vendor->nodes && first == vendor)
            (void)glob(vendor->nodes, found->gl_pathc > 0 ? GLOB_APPEND : 0, NULL, found);
    }
}

/* A container can give a render node another name. This gives the host's path for it, by which
 * requests and samplers know its GPU. The caller frees it; NULL without memory. */
static char *gpu_device_host_path(const char *path)
{
    struct stat status;
    char link[64], target[PATH_MAX] = "";
    if (stat(path, &status) == 0 && S_ISCHR(status.st_mode)) {
        snprintf(link, sizeof(link), "/sys/dev/char/%u:%u", major(status.st_rdev),
                 minor(status.st_rdev));
        (void)!readlink(link, target, sizeof(target) - 1);
    }
    const char *name = strrchr(target, '/');
    return name && text_after(name, "/renderD") ? text_format("/dev/dri%s", name) : strdup(path);
}

/* access(2) also asks the device controller, through which Slurm and Docker hide GPUs. */
static int visibility_gather_devices(struct visibility *visibility)
{
    CLEANUP(globfree) glob_t found;
    gpu_devices_find(&found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        if (access(found.gl_pathv[i], R_OK | W_OK) < 0)
            continue;
        char *path = gpu_device_host_path(found.gl_pathv[i]);
        if (!path || ARRAY_PUSH(&visibility->devices, path) < 0) {
            free(path);
            return -ENOMEM;
        }
    }
    return 0;
}

static int visibility_gather_variables(struct visibility *visibility, const char *const *variables)
{
    for (size_t i = 0; i < VENDOR_VARIABLES_MAX && variables[i]; i++) {
        const char *value = getenv(variables[i]);
        if (!value)
            continue;
        char *copy = strdup(value);
        if (!copy || ARRAY_PUSH(&visibility->environment, (struct pair){variables[i], copy}) < 0) {
            free(copy);
            return -ENOMEM;
        }
    }
    return 0;
}

int visibility_gather(struct visibility *visibility)
{
    for (size_t i = 0; i < VENDOR_COUNT; i++)
        if (visibility_gather_variables(visibility, vendors[i].choosing_variables) < 0 ||
            visibility_gather_variables(visibility, vendors[i].ordering_variables) < 0)
            return -ENOMEM;
    return visibility_gather_devices(visibility);
}

void visibility_apply(const struct visibility *visibility, struct request *request)
{
    request->environment =
        (pair_list){visibility->environment.items, visibility->environment.count};
    request->devices = (text_list){visibility->devices.items, visibility->devices.count};
}

void visibility_deinit(struct visibility *visibility)
{
    ARRAY_FOREACH(pair, &visibility->environment)
        free((char *)pair->value);
    ARRAY_FOREACH(path, &visibility->devices)
        free((char *)*path);
    ARRAY_FREE(&visibility->environment);
    ARRAY_FREE(&visibility->devices);
}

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
