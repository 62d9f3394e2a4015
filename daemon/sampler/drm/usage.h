/* What each process uses of one GPU, from its DRM clients. A zeroed usage is ready. */
#pragma once

#include "daemon/sampler/backend.h"
#include "daemon/sampler/drm/fdinfo.h"
#include "daemon/sampler/pace.h"

/* Searching /proc on a large host can take seconds. */
#define DRM_USAGE_TIMEOUT_NS (10 * NS_PER_S)

struct drm_process {
    int pid;
    double memory; /* bytes, or NAN */
    double busy;   /* of its busiest class of engines since the read before, or NAN */
    bool worked;   /* it has ever run anything */
    double shares[DRM_ENGINES_MAX];
};

typedef ARRAY_OF(struct drm_client) drm_client_array;

struct drm_usage {
    bool uses_host_memory; /* an integrated GPU, whose processes' memory includes the host's */
    bool is_summed;        /* it is read for drm_usage_busiest */

    ARRAY_OF(struct drm_process) processes;
    const char *untimed; /* why none of them has a `busy`, if that will last */

    struct pace pace;
    int64_t elapsed_ns;
    drm_client_array clients, earlier;
    struct drm_client classes; /* its engines give their places in `shares` and `engines_busy` */
    double engines_busy[DRM_ENGINES_MAX]; /* the mean number, for all processes together */
    bool has_newcomer;                    /* a client that the read before did not see has worked */
};

/* Fills `processes` for the GPU at `pci`, whose nodes are in the comma-separated list. With xe this
 * wakes the GPU. Gives 0 or a negative errno. */
int drm_usage_read(struct drm_usage *usage, const char *pci, const char *nodes);

/* The steps of that: begin, then add each open file's client. */
void drm_usage_begin(struct drm_usage *usage, int64_t now);
int drm_usage_add(struct drm_usage *usage, int pid, struct drm_client *client);

/* The entry of a process, added if it is new. NULL if memory has run out. */
struct drm_process *drm_usage_process(struct drm_usage *usage, int pid);

/* How many engines of the busiest class worked since the read before, on average. NAN if that is
 * not known for every client. */
double drm_usage_busiest(const struct drm_usage *usage);

void drm_usage_deinit(struct drm_usage *usage);

/* Adds a source of both by-process metrics, whose `read` ends with drm_usage_report. */
void drm_usage_add_source(struct sampled_gpu *gpu, const char *name,
                          void (*read)(struct reading *, void *));

/* Reports those that use the GPU: runtimes open every one. `result` is that of drm_usage_read. */
void drm_usage_report(const struct drm_usage *usage, struct reading *reading, int result);
