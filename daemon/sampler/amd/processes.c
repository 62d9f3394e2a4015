/* Use by process. KFD knows every user's ROCm processes and their memory; DRM fdinfo knows graphics
 * and video too, and engine time, in which ROCm's work is missing. The library is of no use here:
 * in ROCm 5 it gives only a process's sum over all GPUs. */
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/sampler/amd/device.h"
#include "daemon/sampler/amd/kfd.h"
#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"

static int device_read_usage(struct amd_device *device)
{
    const struct amd_card *card = &device->card;
    CLEANUP(buffer_deinit) struct buffer nodes = {0};
    buffer_printf(&nodes, "%s,%s", card->drm.card, basename(card->drm.node));
    for (size_t i = 0; i < card->partition_count; i++)
        buffer_printf(&nodes, ",renderD%u", card->render_minors[i]);
    return drm_usage_read(&device->usage, card->drm.pci, buffer_text(&nodes));
}

/* The sampler of counters has a queue on every GPU, and would make each look shared. It runs the
 * same file as this process. Where we may not see a process's file, its name decides. */
static bool process_is_sampler(int pid)
{
    char folder[32], file[32], name[32];
    snprintf(folder, sizeof(folder), "/proc/%d", pid);
    if (sysfs_read_text(folder, "comm", name, sizeof(name)) < 0 ||
        strcmp(name, "gpureel-sampler") != 0)
        return false;

    struct stat ours, theirs;
    snprintf(file, sizeof(file), "/proc/%d/exe", pid);
    return stat(file, &theirs) < 0 || stat("/proc/self/exe", &ours) < 0 ||
           (theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino);
}

static int usage_add_rocm(struct drm_usage *usage, const kfd_process_array *rocm)
{
    size_t computing = 0, users = 0;
    ARRAY_FOREACH(known, rocm) {
        struct drm_process *process = drm_usage_process(usage, known->pid);
        if (!process)
            return -ENOMEM;
        if (process_is_sampler(known->pid)) {
            process->worked = false;
            process->memory = 0;
            continue;
        }

        /* Both count what KFD has allocated. ROCm also keeps a little on every GPU, which only
         * fdinfo shows; that alone is no use of this one. */
        process->worked |= known->computes;
        bool used = process->worked || known->memory > 0;
        process->memory = used ? fmax(process->memory, known->memory) : 0;
        if (known->computes) {
            process->busy = NAN;
            computing++;
        }
    }

    ARRAY_FOREACH(process, &usage->processes)
        users += process->worked;
    if (computing > 0 && computing == users)
        usage->untimed = "amdgpu does not time ROCm's work by process";
    return 0;
}

static void read_processes(struct reading *reading, void *opaque)
{
    struct amd_device *device = opaque;
    CLEANUP(array_cleanup) kfd_process_array rocm = {0};
    int result = device_read_usage(device);
    if (result == 0)
        result = kfd_processes_find(device->card.gpu_ids, device->card.partition_count, &rocm);
    if (result == 0)
        result = usage_add_rocm(&device->usage, &rocm);
    drm_usage_report(&device->usage, reading, result);
}

void amd_add_processes(struct sampled_gpu *gpu)
{
    drm_usage_add_source(gpu, "KFD and DRM fdinfo", read_processes);
}
