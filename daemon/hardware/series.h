/* One metric of one device in the inventory, with its latest samples. */
#pragma once

#include "daemon/process_info.h"
#include "proto/samples.h"

struct gpu;
struct inventory;

/* A series outlasts a restart of its sampler, for as long as its properties stay the same. */
struct series {
    unsigned references;
    struct gpu *gpu;
    const struct symptom *symptom; /* NULL unless the metric tells of health */
    struct series_record *record;
    int64_t serial;       /* never that of another series */
    int64_t sampler_id;   /* 0 while no sampler has it */
    bool available;       /* false while the record's `reason` holds */
    int64_t began, ended; /* `ended` is 0 while it lasts */
    int64_t follows;      /* samples up to this time belong to the series that it replaced */
    sample_array history;
    struct process_info *process_info; /* of a by-process series */
    struct container_names *names;     /* of that process, in a pod, once looked up */
    unsigned renamings;                /* of that process */
};

struct series *series_ref(struct series *series);
void series_unref(struct series *series);

/* The series that has not ended, of the record's metric and process; or NULL. */
struct series *series_find(struct gpu *gpu, const struct series_record *record);

/* These take in a sampler's description and its samples. They give 0 or -ENOMEM. */
int series_put(struct inventory *inventory, struct gpu *gpu, const struct series_record *record);
int series_append(struct inventory *inventory, struct series *series, const sample_array *samples);

void series_end(struct inventory *inventory, struct series *series, int64_t time);

/* What the process of a GPU's series runs in. The texts are the series'. */
struct workload series_workload(const struct series *series);

/* Whether it is of a pod's process on a GPU, and series_name_pod has yet to give it the names. */
bool series_lacks_pod_names(const struct series *series);

/* Takes the names if the series lacks them, and its process is in that container. */
void series_name_pod(struct series *series, const struct container *container,
                     const struct container_names *names);

/* Whether it is of the host, or of a process's use of the host. */
bool series_is_of_host(const struct series *series);

/* The time of its latest sample, or 0. */
int64_t series_sampled_until(const struct series *series);

/* Forgets samples from before `time`, except the last, which a resume starts from. */
void series_prune(struct series *series, int64_t time);
