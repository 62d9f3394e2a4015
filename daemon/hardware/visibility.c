/* Which GPUs a process can see, by the rules of each vendor's runtime. */
#include <ctype.h>
#include <stdio.h>

#include "daemon/hardware/gpu_choice.h"
#include "daemon/hardware/roster.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"
#include "proto/records.h"
#include "proto/vendors.h"

/* A whole GPU, or after view_split one of its tiles or partitions. */
struct numbered_device {
    const struct gpu_record *gpu;
    const char *id; /* of the part, if it has its own; else NULL */
    int64_t tile;
};

typedef ARRAY_OF(struct numbered_device) numbered_device_array;

/* One vendor's devices as its runtime would number them for a process. */
struct view {
    numbered_device_array devices; /* at first in PCI order */
    bool ordered;                  /* false if the runtime's order cannot be told */
    const char *unsure;            /* a variable whose GPUs cannot be told */
};

/* Each runtime reads its list in a way of its own. */
enum runtime {
    RUNTIME_CUDA,
    RUNTIME_ROCR,
    RUNTIME_HIP,
};

#define TILES_MAX 64

static bool id_has_prefix(const char *id, const char *prefix)
{
    const char *tag_end = strchr(id, '-');
    size_t length = strlen(prefix);
    return strncasecmp(id, prefix, length) == 0 ||
           (tag_end && tag_end - id <= 5 && strncasecmp(tag_end + 1, prefix, length) == 0);
}

bool gpu_has_id_prefix(const struct gpu_record *gpu, const char *prefix)
{
    ARRAY_FOREACH(part, &gpu->parts)
        if (id_has_prefix(*part, prefix))
            return true;
    return id_has_prefix(gpu->id, prefix);
}

static int rank_compare(const void *a, const void *b)
{
    int64_t first = ((const struct numbered_device *)a)->gpu->rank.value;
    int64_t second = ((const struct numbered_device *)b)->gpu->rank.value;
    return ORDER(first, second);
}

/* Sorts into the runtime's own order, or finds that it cannot be told. A GPU that has gone keeps
 * its last rank, which another may have taken. */
static void view_rank(struct view *view)
{
    ARRAY_FOREACH(device, &view->devices) {
        view->ordered &= device->gpu->rank.set || view->devices.count == 1;
        for (const struct numbered_device *earlier = view->devices.items; earlier < device;
             earlier++)
            view->ordered &= rank_compare(earlier, device) != 0;
    }
    if (view->ordered)
        ARRAY_SORT(&view->devices, rank_compare);
}

/* Gives each tile or partition a device. Gives 0 or -ENOMEM. */
static int view_split(struct view *view)
{
    CLEANUP(array_cleanup) numbered_device_array whole = view->devices;
    view->devices = (numbered_device_array){0};
    ARRAY_FOREACH(device, &whole) {
        const struct gpu_record *gpu = device->gpu;
        for (int64_t tile = 0; tile == 0 || tile < MIN(gpu->tiles, TILES_MAX); tile++) {
            const char *id = (size_t)tile < gpu->parts.count ? gpu->parts.items[tile] : NULL;
            if (ARRAY_PUSH(&view->devices, (struct numbered_device){gpu, id, tile}) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

/* Copies the next item, which may be empty. All but HIP strip the white space around it. */
static bool list_next(const char **list, enum runtime runtime, char item[static LIST_ITEM_MAX])
{
    if (!*list)
        return false;
    const char *start = *list, *end = strchrnul(start, ',');
    *list = *end ? end + 1 : NULL;
    while (runtime != RUNTIME_HIP && start < end && isspace((unsigned char)*start))
        start++;
    while (runtime != RUNTIME_HIP && start < end && isspace((unsigned char)end[-1]))
        end--;
    snprintf(item, LIST_ITEM_MAX, "%.*s", (int)MIN(end - start, LIST_ITEM_MAX), start);
    return true;
}

/* The number that an item stands for, or a negative one. CUDA ignores what follows the digits, ROCr
 * reads a literal of C, and HIP takes only the plainest spelling. */
static long item_number(const char *item, enum runtime runtime)
{
    char *end;
    long number = strtol(item, &end, runtime == RUNTIME_ROCR ? 0 : 10);
    bool plain = text_is_number(item) && (item[0] != '0' || !item[1]);
    bool valid = runtime == RUNTIME_CUDA || (runtime == RUNTIME_ROCR ? !*end : plain);
    return end > item && valid ? number : -1;
}

static bool item_is_id(const char *item)
{
    return strncasecmp(item, "GPU-", 4) == 0 || strncasecmp(item, "MIG-", 4) == 0;
}

static bool ids_have_same_uuid(const char *a, const char *b)
{
    size_t length = strchrnul(a, GPU_ID_TWIN_MARK) - a;
    return strncmp(a, b, length) == 0 && (b[length] == GPU_ID_TWIN_MARK || !b[length]);
}

/* Gives how many GPUs the id may mean, and the first. A prefix that begins different UUIDs means
 * none, except to HIP. */
static size_t view_find_id(const struct view *view, char *item, enum runtime runtime,
                           const struct numbered_device **found)
{
    /* Older drivers name a MIG device MIG-GPU-UUID/INSTANCE/INSTANCE. */
    if (strncmp(item, "MIG-GPU-", 8) == 0) {
        item += strlen("MIG-");
        item[strcspn(item, "/")] = '\0';
    }
    const struct numbered_device *first = NULL;
    size_t count = 0;
    ARRAY_FOREACH(device, &view->devices) {
        if (!(device->id ? id_has_prefix(device->id, item)
                         : gpu_has_id_prefix(device->gpu, item)) ||
            (first && (first->gpu == device->gpu || runtime == RUNTIME_HIP)))
            continue;
        if (first && !ids_have_same_uuid(first->gpu->id, device->gpu->id))
            return 0;
        first = first ?: device;
        count++;
    }
    *found = first;
    return count;
}

/* A UUID that no GPU is known to have may be that of one that has not answered. Gives how many have
 * not, and one of them. */
static size_t view_find_unidentified(const struct view *view, const struct numbered_device **found)
{
    size_t count = 0;
    ARRAY_FOREACH(device, &view->devices) {
        if (gpu_is_unidentified(device->gpu)) {
            *found = device;
            count++;
        }
    }
    return count;
}

/* Gives how many GPUs an item may mean, and one of them. */
static size_t view_find(const struct view *view, char *item, enum runtime runtime,
                        const struct numbered_device **found)
{
    if (item_is_id(item))
        return view_find_id(view, item, runtime, found) ?: view_find_unidentified(view, found);

    long number = item_number(item, runtime);
    if (number < 0 || (size_t)number >= view->devices.count)
        return 0;
    *found = &view->devices.items[number];
    return view->ordered ? 1 : SIZE_MAX;
}

static bool devices_have(const numbered_device_array *devices, const struct numbered_device *wanted)
{
    ARRAY_FOREACH(device, devices)
        if (device->gpu == wanted->gpu && device->tile == wanted->tile)
            return true;
    return false;
}

/* Applies `variable`, if it is set: a list of numbers and ids, which ends at the first item that
 * names no device. What it names is numbered anew, in its order. */
static int view_narrow(struct view *view, pair_list environment, const char *variable,
                       enum runtime runtime)
{
    const char *list = pair_list_get(environment, variable);
    if (!list || view->unsure)
        return 0;

    CLEANUP(array_cleanup) numbered_device_array named = {0};
    char item[LIST_ITEM_MAX];
    while (list_next(&list, runtime, item)) {
        const struct numbered_device *device = NULL;
        size_t candidates = view_find(view, item, runtime, &device);
        if (candidates == 0)
            break;
        if (candidates > 1) {
            view->unsure = variable;
            return 0;
        }
        if (!devices_have(&named, device)) {
            if (ARRAY_PUSH(&named, *device) < 0)
                return -ENOMEM;
            continue;
        }

        /* A repeat makes CUDA refuse the list, and ends it for ROCr. Different MIG devices of one
         * GPU are no repeat, but have one device. */
        if (runtime == RUNTIME_CUDA && strncasecmp(item, "MIG-", 4) == 0)
            continue;
        if (runtime == RUNTIME_CUDA)
            named.count = 0;
        if (runtime != RUNTIME_HIP)
            break;
    }
    ARRAY_FREE(&view->devices);
    view->devices = named;
    view->ordered = true;
    named.items = NULL;
    return 0;
}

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
    char item[LIST_ITEM_MAX];
    while (text_list_next(&mask, item, sizeof(item))) {
        char *tile = item;
        const char *device = strsep(&tile, ".");
        if (text_is_number(device) && strtoul(device, NULL, 10) == index &&
            (!tile || (text_is_number(tile) && strtoll(tile, NULL, 10) < tiles)))
            return true;
    }
    return false;
}

/* By default Intel's driver numbers each tile (flat), but older drivers numbered whole GPUs
 * (composite). A mask with a dot can only be meant for those. Without tiles both number alike. */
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
static void view_drop_unintended(struct view *view, const struct vendor *vendor, note_array *notes)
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

/* `named` is true if an earlier vendor's variable has named a GPU, and is set if this one's has. */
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
        view_drop_unintended(&view, vendor, notes);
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
