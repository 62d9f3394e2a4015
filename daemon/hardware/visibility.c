#include "daemon/hardware/visibility.h"

#include "daemon/hardware/view.h"
#include "proto/base/text.h"
#include "proto/vendors.h"

#define CUDA_VARIABLE "CUDA_VISIBLE_DEVICES"

static int cuda_narrow(struct view *view, pair_list environment)
{
    if (!text_equal(pair_list_get(environment, "CUDA_DEVICE_ORDER"), "PCI_BUS_ID"))
        view_rank(view);
    return view_narrow(view, environment, CUDA_VARIABLE, RUNTIME_CUDA);
}

/* Where ROCm can use some of the GPUs, those without a rank are the ones that it cannot. */
static void rocm_drop_unranked(struct view *view)
{
    size_t kept = 0;
    ARRAY_FOREACH(device, &view->devices)
        if (device->gpu->rank.set)
            view->devices.items[kept++] = *device;
    if (kept > 0)
        view->devices.count = kept;
}

static bool variable_has_text(pair_list environment, const char *variable)
{
    const char *value = pair_list_get(environment, variable);
    return value && value[0];
}

/* ROCr numbers partitions, and HIP then numbers what ROCr has left. An empty variable hides every
 * GPU from some versions of HIP and none from others, so it is taken to hide none. */
static int rocm_narrow(struct view *view, pair_list environment)
{
    const char *hip = variable_has_text(environment, "HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES"
                      : variable_has_text(environment, CUDA_VARIABLE)       ? CUDA_VARIABLE
                                                                            : NULL;
    if (!hip && !pair_list_get(environment, "ROCR_VISIBLE_DEVICES"))
        return 0;

    rocm_drop_unranked(view);
    view_rank(view);
    int r = view_split(view);
    if (r == 0)
        r = view_narrow(view, environment, "ROCR_VISIBLE_DEVICES", RUNTIME_ROCR);
    if (r == 0 && hip)
        r = view_narrow(view, environment, hip, RUNTIME_HIP);
    return r;
}

/* Whether a mask has the item INDEX or, where it may name tiles, INDEX.TILE. */
static bool mask_names(const char *mask, size_t index, int64_t tiles)
{
    char item[VIEW_ITEM_MAX];
    while (text_list_next(&mask, item, sizeof(item))) {
        char *tile = item;
        const char *device = strsep(&tile, ".");
        if (text_is_number(device) && strtoul(device, NULL, 10) == index &&
            (!tile || (text_is_number(tile) && strtoll(tile, NULL, 10) < tiles)))
            return true;
    }
    return false;
}

/* Unless told, Intel's driver is flat for GPUs with tiles, but older ones were composite. A mask
 * with a dot can only be meant for those. Without tiles both number alike. */
static bool hierarchy_is_flat(const char *hierarchy, const char *mask)
{
    if (text_equal(hierarchy, "FLAT") || text_equal(hierarchy, "COMBINED"))
        return true;
    return !text_equal(hierarchy, "COMPOSITE") && !strchr(mask, '.');
}

/* Unlike the lists, a mask skips an item that names nothing, and has no order. */
static int level_zero_narrow(struct view *view, pair_list environment)
{
    const char *mask = pair_list_get(environment, "ZE_AFFINITY_MASK");
    if (!mask || !mask[0] || text_equal(mask, "default"))
        return 0;

    if (!text_equal(pair_list_get(environment, "ZE_ENABLE_PCI_ID_DEVICE_ORDER"), "1"))
        view_rank(view);
    if (!view->ordered) {
        view->unsure = "ZE_AFFINITY_MASK";
        return 0;
    }

    bool flat = hierarchy_is_flat(pair_list_get(environment, "ZE_FLAT_DEVICE_HIERARCHY"), mask);
    int r = flat ? view_split(view) : 0;
    size_t kept = 0;
    ARRAY_FOREACH(device, &view->devices)
        if (mask_names(mask, device - view->devices.items, flat ? 0 : MAX(device->gpu->tiles, 1)))
            view->devices.items[kept++] = *device;
    view->devices.count = kept;
    return r;
}

static int (*const narrowers[])(struct view *view, pair_list environment) = {
    [NUMBERING_CUDA] = cuda_narrow,
    [NUMBERING_ROCM] = rocm_narrow,
    [NUMBERING_LEVEL_ZERO] = level_zero_narrow,
};

/* A container or job that was given some of the device files numbers only those GPUs. With none of
 * them in sight the list says nothing: the peer may simply have no /dev. */
static int view_fill(struct view *view, const char *vendor, text_list devices,
                     const struct inventory *inventory)
{
    bool confined = false;
    ARRAY_FOREACH(gpu, &inventory->gpus)
        confined |= gpu_is_of(*gpu, vendor) && texts_have(devices, (*gpu)->record->node);

    ARRAY_FOREACH(gpu, &inventory->gpus) {
        const struct gpu_record *record = (*gpu)->record;
        bool hidden = confined && record->node && !texts_have(devices, record->node);
        if (gpu_is_of(*gpu, vendor) && !hidden &&
            ARRAY_PUSH(&view->devices, (struct numbered_device){.gpu = record}) < 0)
            return -ENOMEM;
    }
    return 0;
}

/* Whether the process can open any GPU of the view, as far as its list of devices tells. */
static bool view_is_reachable(const struct view *view, text_list devices)
{
    ARRAY_FOREACH(device, &view->devices)
        if (devices.count == 0 || texts_have(devices, device->gpu->node))
            return true;
    return false;
}

/* For a job that has named GPUs of another vendor, and none of this one. HIP would obey CUDA's
 * variable too, but it was meant for CUDA; and the job does not mean the CPU's own graphics. */
static void view_drop_unmeant(struct view *view, const struct vendor *vendor, note_array *notes)
{
    size_t kept = 0;
    bool usable = false;
    ARRAY_FOREACH(device, &view->devices) {
        if (vendor->numbering == NUMBERING_ROCM)
            usable |= device->gpu->rank.set;
        else if (!text_equal(device->gpu->pci, vendor->integrated_pci) || !device->gpu->pci)
            view->devices.items[kept++] = *device;
    }
    if (usable)
        notes_add(notes,
                  CUDA_VARIABLE " is taken to mean NVIDIA's GPUs, so AMD's are not recorded; "
                                "for a ROCm job, set HIP_VISIBLE_DEVICES or use --gpus");
    view->devices.count = kept;
    view->unsure = kept > 0 ? view->unsure : NULL;
}

/* `named` says whether an earlier vendor's own variable has named a GPU, and is kept up to date. */
static int vendor_select(const struct vendor *vendor, struct selection *selection,
                         pair_list environment, text_list devices,
                         const struct inventory *inventory, bool *named, note_array *notes)
{
    bool has_variable = false;
    for (size_t i = 0; i < VENDOR_VARIABLES_MAX && vendor->choosing_variables[i]; i++)
        has_variable |= variable_has_text(environment, vendor->choosing_variables[i]);
    struct view view = {.ordered = true};
    int r = view_fill(&view, vendor->name, devices, inventory);
    if (r == 0 && view.devices.count > 0)
        r = narrowers[vendor->numbering](&view, environment);
    if (*named && !has_variable)
        view_drop_unmeant(&view, vendor, notes);
    *named |= has_variable && view_is_reachable(&view, devices);
    if (view.unsure)
        notes_add(notes,
                  "cannot tell which GPUs the items of %s mean, so all %s GPUs are recorded; "
                  "choose with --gpus",
                  view.unsure, vendor->name);
    ARRAY_FOREACH(device, &view.devices)
        if (r == 0)
            r = selection_add_gpu(selection, device->gpu->id);
    ARRAY_FREE(&view.devices);
    return r;
}

int visibility_select(struct selection *selection, pair_list environment, text_list devices,
                      const struct inventory *inventory, note_array *notes)
{
    int r = 0;
    bool named = false;
    for (size_t i = 0; r == 0 && i < VENDOR_COUNT; i++)
        if (vendors[i].numbering != NUMBERING_NONE)
            r = vendor_select(&vendors[i], selection, environment, devices, inventory, &named,
                              notes);

    /* A variable that was set for the host's real GPUs must not hide simulated ones. */
    ARRAY_FOREACH(gpu, &inventory->gpus)
        if (r == 0 && vendor_find((*gpu)->record->vendor)->numbering == NUMBERING_NONE)
            r = selection_add_gpu(selection, (*gpu)->record->id);

    if (environment.count == 0 && selection->gpus.count == inventory->gpus.count)
        selection->all = true;
    else if (selection->gpus.count == 0 && inventory->gpus.count > 0)
        notes_add(notes, "the visibility variables hide every GPU, so none is recorded; use --gpus "
                         "all to record them anyway");
    return r;
}
