/* The one table of GPU vendors, for the daemon, the samplers, the library and the control tool. */
#pragma once

#include <stdbool.h>

/* Whose rules say which GPUs a process may use: see daemon/hardware/visibility.c. */
enum numbering {
    NUMBERING_NONE,
    NUMBERING_CUDA,
    NUMBERING_ROCM,
    NUMBERING_LEVEL_ZERO,
};

#define VENDOR_VARIABLES_MAX 3

struct vendor {
    const char *name; /* as in records, and as its sampler is called */
    unsigned pci_id;  /* 0 for the simulator */

    const char *counter_sampler; /* the name of its sampler of hardware counters */
    bool has_light_counters;     /* that sampler can serve the set "light" */
    bool holds_gpus_open;        /* its library keeps every GPU open for as long as it is loaded */
    bool means_are_gapless;      /* a mean covers all the time since the previous sample */
    bool lists_whole_as_part;    /* a GPU that is not partitioned has one part */
    bool makes_npus;             /* its PCI devices of the accelerator class are no GPUs */

    /* The environment variables that choose among its GPUs, and those that change their numbers. */
    enum numbering numbering;
    const char *choosing_variables[VENDOR_VARIABLES_MAX];
    const char *ordering_variables[VENDOR_VARIABLES_MAX];

    const char *integrated_pci; /* the address of the GPU in its processors, or NULL */
    const char *nodes;          /* a glob of its GPUs' device files */
    const char *control_node;   /* what its library opens, if not the GPU's render node */
    const char *drivers; /* the kernel drivers that its back end works with, comma-separated */
    const char *driver_remedy;
    const char *library; /* the soname that its back end cannot do without, or NULL */
    const char *library_remedy;
};

/* Each row is a vendor's name and then its other members. The sampler must have a NAME_backend. */
/* clang-format off */
#define VENDORS(ROW)                                                                               \
    ROW(nvidia,                                                                                    \
        .pci_id = 0x10de,                                                                          \
        .counter_sampler = "nvidia-counters",                                                      \
        .has_light_counters = true,                                                                \
        .holds_gpus_open = true,                                                                   \
        .numbering = NUMBERING_CUDA,                                                               \
        .choosing_variables = {"CUDA_VISIBLE_DEVICES"},                                            \
        .ordering_variables = {"CUDA_DEVICE_ORDER"},                                               \
        .nodes = "/dev/nvidia[0-9]*",                                                              \
        .control_node = "/dev/nvidiactl",                                                          \
        .drivers = "nvidia",                                                                       \
        .driver_remedy = "install NVIDIA's driver, and load it with 'modprobe nvidia'",            \
        .library = "libnvidia-ml.so.1",                                                            \
        .library_remedy = "install the NVML of your driver (Debian: libnvidia-ml1; Ubuntu: "       \
                          "libnvidia-compute-VERSION), or start the container with its GPUs")      \
    ROW(amd,                                                                                       \
        .pci_id = 0x1002,                                                                          \
        .counter_sampler = "amd-counters",                                                         \
        .means_are_gapless = true,                                                                 \
        .lists_whole_as_part = true,                                                               \
        .numbering = NUMBERING_ROCM,                                                               \
        .choosing_variables = {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"},                     \
        .nodes = "/dev/dri/renderD*",                                                              \
        .drivers = "amdgpu",                                                                       \
        .driver_remedy = "load the driver with 'modprobe amdgpu'; a recent card needs a recent "   \
                         "kernel and firmware")                                                    \
    ROW(intel,                                                                                     \
        .pci_id = 0x8086,                                                                          \
        .counter_sampler = "intel-counters",                                                       \
        .means_are_gapless = true,                                                                 \
        .lists_whole_as_part = true,                                                               \
        .integrated_pci = "0000:00:02.0",                                                          \
        .makes_npus = true,                                                                        \
        .numbering = NUMBERING_LEVEL_ZERO,                                                         \
        .choosing_variables = {"ZE_AFFINITY_MASK"},                                                \
        .ordering_variables = {"ZE_FLAT_DEVICE_HIERARCHY", "ZE_ENABLE_PCI_ID_DEVICE_ORDER"},       \
        .nodes = "/dev/dri/renderD*",                                                              \
        .drivers = "i915,xe",                                                                      \
        .driver_remedy = "load the driver with 'modprobe xe' or 'modprobe i915'; a recent card "   \
                         "needs a recent kernel and firmware",                                     \
        .library = "libze_loader.so.1",                                                            \
        .library_remedy = "install the Level Zero loader and Intel's driver for it (libze1 and "   \
                          "libze-intel-gpu1)")                                                     \
    ROW(sim, .counter_sampler = "sim-counters", .has_light_counters = true)
/* clang-format on */

#define VENDOR_CONSTANT(vendor, ...) VENDOR_##vendor,
enum {
    VENDORS(VENDOR_CONSTANT) VENDOR_COUNT,
};

extern const struct vendor vendors[VENDOR_COUNT];

/* The vendor of that name. An unknown name gives a vendor whose members are all zero. */
const struct vendor *vendor_find(const char *name);
