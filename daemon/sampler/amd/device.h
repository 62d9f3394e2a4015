/* One AMD GPU, as its thread holds it, and the files that give it sources. */
#pragma once

#include "daemon/sampler/amd/rsmi.h"
#include "daemon/sampler/amd/table.h"
#include "daemon/sampler/backend.h"
#include "daemon/sampler/drm/usage.h"

/* Where a GPU's working memory lies. */
enum amd_memory {
    AMD_MEMORY_VRAM,
    AMD_MEMORY_VRAM_AND_GTT, /* a Ryzen APU */
    AMD_MEMORY_GTT,          /* an MI300A */
};

struct amd_device {
    struct amd_card card;
    const struct rsmi *rsmi; /* NULL if the library does not have this card */
    int rsmi_index;
    uint32_t readable; /* a bit for each of gauges.c's files that has read well */
    enum amd_memory memory;

    double hotspot_near_limit; /* °C */
    bool hardware_flag_known;  /* the kernel passes on the chip's VRHOT or PROCHOT flag */
    struct pace table_pace;
    struct amd_table earlier_table;

    struct drm_usage usage;
};

void amd_add_gauges(struct sampled_gpu *gpu, const struct amd_device *device);
void amd_add_apu_memory(struct sampled_gpu *gpu, const struct amd_device *device);
void amd_add_table(struct sampled_gpu *gpu, struct amd_device *device);
void amd_add_processes(struct sampled_gpu *gpu);
void amd_add_health(struct sampled_gpu *gpu);

/* Passes on the cards' events for as long as KFD gives any, and then gives a negative errno. */
int amd_pass_events(const amd_card_array *cards, struct host *host);

enum amd_memory amd_memory_find(const struct amd_card *card);

/* Reads gpu_metrics, which wakes the card. Gives 0, or a negative errno as amd_table_parse does. */
int amd_table_load(const struct amd_card *card, struct amd_table *table);

/* False too if `folder` is empty. */
bool amd_file_exists(const char *folder, const char *file);

/* Reports why a file of amdgpu's gave the negative errno `error`. */
void amd_file_failed(struct reading *reading, const char *file, int error);

/* Reports power, its limit or energy as absent, since it reads 0. */
void amd_power_is_zero(const struct amd_device *device, struct reading *reading,
                       enum metric metric);
