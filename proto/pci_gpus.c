#include "proto/pci_gpus.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

#define DEVICES "/sys/bus/pci/devices"

#define CLASS_DISPLAY 0x03
#define CLASS_ACCELERATOR 0x12

/* 0 if it cannot be read. */
static unsigned number_read(const char *address, const char *file)
{
    char name[PATH_MAX];
    int64_t number = 0;
    snprintf(name, sizeof(name), "%s/%s", address, file);
    sysfs_read_number(DEVICES, name, &number);
    return (unsigned)number;
}

static void pci_gpu_find_driver(struct pci_gpu *gpu)
{
    char path[PATH_MAX], target[PATH_MAX] = "";
    snprintf(path, sizeof(path), DEVICES "/%s/driver", gpu->address);
    if (readlink(path, target, sizeof(target) - 1) < 0)
        return;
    snprintf(gpu->driver, sizeof(gpu->driver), "%.63s", basename(target));
    snprintf(path, sizeof(path), "/sys/module/%s", gpu->driver);
    sysfs_read_text(path, "version", gpu->driver_version, sizeof(gpu->driver_version));
}

static void pci_gpu_find_node(struct pci_gpu *gpu)
{
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof(pattern), DEVICES "/%s/drm/renderD*", gpu->address);
    if (gpu->vendor->control_node) {
        snprintf(gpu->node, sizeof(gpu->node), "%s", gpu->vendor->control_node);
    } else if (glob(pattern, 0, NULL, &found) == 0) {
        snprintf(gpu->node, sizeof(gpu->node), "/dev/dri/%s", basename(found.gl_pathv[0]));
        globfree(&found);
    }
}

static int pci_gpus_consider(pci_gpus *gpus, const char *address)
{
    unsigned class = number_read(address, "class") >> 16;
    if (class != CLASS_DISPLAY && class != CLASS_ACCELERATOR)
        return 0;

    struct pci_gpu gpu = {.device = number_read(address, "device"),
                          .displays = class == CLASS_DISPLAY};
    unsigned vendor = number_read(address, "vendor");
    for (size_t i = 0; i < VENDOR_COUNT; i++)
        if (vendor && vendors[i].pci_id == vendor)
            gpu.vendor = &vendors[i];
    if (!gpu.vendor)
        return 0;

    snprintf(gpu.address, sizeof(gpu.address), "%.31s", address);
    pci_gpu_find_driver(&gpu);
    pci_gpu_find_node(&gpu);
    return ARRAY_PUSH(gpus, gpu);
}

int pci_gpus_find(pci_gpus *gpus)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(DEVICES, &entries, NULL, alphasort);
    int r = count < 0 ? -errno : 0;
    for (int i = 0; i < count; i++) {
        if (r == 0)
            r = pci_gpus_consider(gpus, entries[i]->d_name);
        free(entries[i]);
    }
    return r;
}

bool pci_gpu_is_passed_through(const struct pci_gpu *gpu)
{
    return strstr(gpu->driver, "vfio") || text_list_has("pci-stub,pciback", gpu->driver);
}

/* Leaves out GPUs that no job would miss: those in Intel processors, the old Radeons of servers'
 * consoles, and those passed to a virtual machine. */
static bool pci_gpu_is_for_work(const struct pci_gpu *gpu)
{
    if ((gpu->vendor->makes_npus && !gpu->displays) ||
        text_equal(gpu->address, gpu->vendor->integrated_pci))
        return false;
    return !pci_gpu_is_passed_through(gpu) && !text_equal(gpu->driver, "radeon");
}

bool pci_has_gpu_for_work(const char *vendor)
{
    CLEANUP(array_cleanup) pci_gpus gpus = {0};
    (void)pci_gpus_find(&gpus);
    ARRAY_FOREACH(gpu, &gpus)
        if (text_equal(gpu->vendor->name, vendor) && pci_gpu_is_for_work(gpu))
            return true;
    return false;
}
