/* The keys that amdgpu, i915 and xe put in /proc/PID/fdinfo/FD, as the kernel's drm-usage-stats
 * page defines them. */
#pragma once

#include "daemon/sampler/drm/device.h"

#define DRM_ENGINES_MAX 16

/* A class of engines, such as "gfx" or "ccs". */
struct drm_engine {
    char name[24];
    uint64_t busy;     /* ns, or cycles if there is a `total` */
    uint64_t total;    /* the cycles that have passed, used or not */
    uint64_t capacity; /* how many engines of the class there are */
};

/* One opening of a DRM node, which several descriptors and processes may share. */
struct drm_client {
    uint64_t id;
    char pci[PCI_ADDRESS_SIZE]; /* empty if not given */
    double memory;              /* bytes of the GPU's own memory; NAN if not given */
    double host_memory;         /* bytes of the host's; NAN if not given */
    bool timed;                 /* its engines' time is counted; amdgpu leaves out unused ones */
    size_t engine_count;
    struct drm_engine engines[DRM_ENGINES_MAX];
};

/* Cuts `text` up. False if it describes no client. */
bool drm_client_parse(struct drm_client *client, char *text);

/* The class of that name, added if it is new. NULL if there is no room. */
struct drm_engine *drm_client_engine(struct drm_client *client, const char *name);
