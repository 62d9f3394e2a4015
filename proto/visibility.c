#include "proto/visibility.h"

#include <glob.h>

static int visibility_gather_devices(struct visibility *visibility, const char *pattern)
{
    glob_t found;
    int r = 0;
    if (glob(pattern, 0, NULL, &found) != 0)
        return 0;

    /* access(2) also asks the device controller, through which Slurm and Docker hide GPUs. */
    for (size_t i = 0; r == 0 && i < found.gl_pathc; i++) {
        if (access(found.gl_pathv[i], R_OK | W_OK) < 0)
            continue;
        char *path = strdup(found.gl_pathv[i]);
        r = path ? ARRAY_PUSH(&visibility->devices, path) : -ENOMEM;
        if (r < 0)
            free(path);
    }
    globfree(&found);
    return r;
}

int visibility_gather(struct visibility *visibility)
{
    static const char *const variables[] = {
        "CUDA_VISIBLE_DEVICES",          "CUDA_DEVICE_ORDER", "ROCR_VISIBLE_DEVICES",
        "HIP_VISIBLE_DEVICES",           "ZE_AFFINITY_MASK",  "ZE_FLAT_DEVICE_HIERARCHY",
        "ZE_ENABLE_PCI_ID_DEVICE_ORDER",
    };

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        if (!value)
            continue;
        char *copy = strdup(value);
        if (!copy || ARRAY_PUSH(&visibility->environment, (struct pair){variables[i], copy}) < 0) {
            free(copy);
            return -ENOMEM;
        }
    }
    int r = visibility_gather_devices(visibility, "/dev/nvidia[0-9]*");
    return r < 0 ? r : visibility_gather_devices(visibility, "/dev/dri/renderD*");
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
