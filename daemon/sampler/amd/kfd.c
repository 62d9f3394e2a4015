#include "daemon/sampler/amd/kfd.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"

#define KFD "/sys/class/kfd/kfd"

/* Each line of `text` is a name and a number. Gives 0 for a name that it lacks. */
static uint64_t property_find(const char *text, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = text; (at = strstr(at, name)); at += length)
        if ((at == text || at[-1] == '\n') && at[length] == ' ')
            return strtoull(at + length, NULL, 10);
    return 0;
}

static int path_compare(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

int kfd_nodes_find(kfd_node_array *nodes)
{
    CLEANUP(globfree) glob_t folders = {0};
    int result = glob(KFD "/topology/nodes/*", GLOB_NOSORT, NULL, &folders);
    if (result != 0)
        return result == GLOB_NOSPACE ? -ENOMEM : 0;
    qsort(folders.gl_pathv, folders.gl_pathc, sizeof(*folders.gl_pathv), path_compare);

    for (size_t i = 0; i < folders.gl_pathc && result == 0; i++) {
        char text[4096];
        int64_t gpu_id; /* 0 for a CPU */
        if (sysfs_read_number(folders.gl_pathv[i], "gpu_id", &gpu_id) < 0 || gpu_id == 0 ||
            sysfs_read_text(folders.gl_pathv[i], "properties", text, sizeof(text)) < 0)
            continue;

        struct kfd_node node = {
            .number = strtoul(basename(folders.gl_pathv[i]), NULL, 10),
            .gpu_id = gpu_id,
            .unique_id = property_find(text, "unique_id"),
            .render_minor = property_find(text, "drm_render_minor"),
            .domain = property_find(text, "domain"),
            .location = property_find(text, "location_id"),
        };
        result = ARRAY_PUSH(nodes, node);
    }
    return result;
}

/* A GPU's node has one bank. */
struct kfd_memory kfd_memory_read(uint32_t node_number)
{
    char folder[80], text[512];
    struct kfd_memory memory = {0};
    snprintf(folder, sizeof(folder), KFD "/topology/nodes/%u/mem_banks/0", node_number);
    if (sysfs_read_text(folder, "properties", text, sizeof(text)) == 0)
        memory.size = (int64_t)property_find(text, "size_in_bytes");
    sysfs_read_number(folder, "used_memory", &memory.used);
    return memory;
}

static bool process_has_queue(const char *folder, const uint32_t *gpu_ids, size_t count)
{
    char pattern[PATH_MAX];
    CLEANUP(globfree) glob_t queues = {0};
    snprintf(pattern, sizeof(pattern), "%s/queues/*", folder);
    glob(pattern, GLOB_NOSORT, NULL, &queues);

    for (size_t queue = 0; queue < queues.gl_pathc; queue++) {
        int64_t gpu_id = 0;
        sysfs_read_number(queues.gl_pathv[queue], "gpuid", &gpu_id);
        for (size_t i = 0; i < count; i++)
            if (gpu_ids[i] == gpu_id)
                return true;
    }
    return false;
}

int kfd_processes_find(const uint32_t *gpu_ids, size_t count, kfd_process_array *processes)
{
    CLEANUP(globfree) glob_t folders = {0};
    if (glob(KFD "/proc/[1-9]*", GLOB_NOSORT, NULL, &folders) == GLOB_NOSPACE)
        return -ENOMEM;

    for (size_t i = 0; i < folders.gl_pathc; i++) {
        const char *folder = folders.gl_pathv[i];
        struct kfd_process process = {.pid = (int)strtol(basename(folder), NULL, 10)};
        for (size_t node = 0; node < count; node++) {
            char name[24];
            int64_t bytes;
            snprintf(name, sizeof(name), "vram_%u", gpu_ids[node]);
            if (sysfs_read_number(folder, name, &bytes) == 0 && bytes > 0)
                process.memory += (double)bytes;
        }
        process.computes = process_has_queue(folder, gpu_ids, count);
        if (ARRAY_PUSH(processes, process) < 0)
            return -ENOMEM;
    }
    return 0;
}
