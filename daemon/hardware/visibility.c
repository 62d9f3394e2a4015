#include "daemon/hardware/visibility.h"

#include "daemon/hardware/view.h"
#include "proto/base/text.h"

struct rule {
    const char *vendor;
    int (*narrow)(struct view *view, pair_list environment);
};

static int cuda_narrow(struct view *view, pair_list environment)
{
    if (!text_equal(pair_list_get(environment, "CUDA_DEVICE_ORDER"), "PCI_BUS_ID"))
        view_rank(view);
    return view_narrow(view, environment, "CUDA_VISIBLE_DEVICES", REPEAT_IS_SKIPPED);
}

/* Where ROCm can use some of the GPUs, those without a rank are the ones that it cannot. */
static void rocm_drop_unranked(struct view *view)
{
    size_t kept = 0;
    ARRAY_FOREACH(seat, &view->seats)
        if (seat->gpu->rank.set)
            view->seats.items[kept++] = *seat;
    if (kept > 0)
        view->seats.count = kept;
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
                      : variable_has_text(environment, "CUDA_VISIBLE_DEVICES")
                          ? "CUDA_VISIBLE_DEVICES"
                          : NULL;
    if (!hip && !pair_list_get(environment, "ROCR_VISIBLE_DEVICES"))
        return 0;

    rocm_drop_unranked(view);
    view_rank(view);
    int r = view_split(view);
    if (r == 0)
        r = view_narrow(view, environment, "ROCR_VISIBLE_DEVICES", REPEAT_ENDS_LIST);
    if (r == 0 && hip)
        r = view_narrow(view, environment, hip, REPEAT_IS_SKIPPED);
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
    ARRAY_FOREACH(seat, &view->seats)
        if (mask_names(mask, seat - view->seats.items, flat ? 0 : MAX(seat->gpu->tiles, 1)))
            view->seats.items[kept++] = *seat;
    view->seats.count = kept;
    return r;
}

/* Simulated GPUs answer to no variable: one that was set for the host's real GPUs must not hide
 * them. */
static const struct rule rules[] = {
    {"nvidia", cuda_narrow},
    {"amd", rocm_narrow},
    {"intel", level_zero_narrow},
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
            ARRAY_PUSH(&view->seats, (struct seat){.gpu = record}) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int rule_select(const struct rule *rule, struct selection *selection, pair_list environment,
                       text_list devices, const struct inventory *inventory, note_array *notes)
{
    struct view view = {.ordered = true};
    int r = view_fill(&view, rule->vendor, devices, inventory);
    if (r == 0 && view.seats.count > 0)
        r = rule->narrow(&view, environment);
    if (view.unsure)
        notes_add(notes,
                  "cannot tell which GPUs the numbers in %s mean, so all %s GPUs are recorded; "
                  "choose with --gpus",
                  view.unsure, rule->vendor);
    ARRAY_FOREACH(seat, &view.seats)
        if (r == 0)
            r = selection_add_gpu(selection, seat->gpu->id);
    ARRAY_FREE(&view.seats);
    return r;
}

static bool gpu_has_rule(const struct gpu *gpu)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (gpu_is_of(gpu, rules[i].vendor))
            return true;
    return false;
}

int visibility_select(struct selection *selection, pair_list environment, text_list devices,
                      const struct inventory *inventory, note_array *notes)
{
    int r = 0;
    for (size_t i = 0; r == 0 && i < COUNT_OF(rules); i++)
        r = rule_select(&rules[i], selection, environment, devices, inventory, notes);
    ARRAY_FOREACH(gpu, &inventory->gpus)
        if (r == 0 && !gpu_has_rule(*gpu))
            r = selection_add_gpu(selection, (*gpu)->record->id);

    if (environment.count == 0 && selection->gpus.count == inventory->gpus.count)
        selection->all = true;
    else if (selection->gpus.count == 0 && inventory->gpus.count > 0)
        notes_add(notes, "the visibility variables hide every GPU, so none is recorded; use --gpus "
                         "all to record them anyway");
    return r;
}
