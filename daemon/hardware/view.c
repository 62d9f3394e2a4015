#include "daemon/hardware/view.h"

#include <ctype.h>
#include <stdio.h>

#include "daemon/hardware/roster.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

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

/* A GPU that has gone keeps its last rank, which another may have taken. */
void view_rank(struct view *view)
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

int view_split(struct view *view)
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

/* Copies the next item, which may be empty. Only HIP minds white space around it. */
static bool list_next(const char **list, enum runtime runtime, char item[static VIEW_ITEM_MAX])
{
    if (!*list)
        return false;
    const char *start = *list, *end = strchrnul(start, ',');
    *list = *end ? end + 1 : NULL;
    while (runtime != RUNTIME_HIP && start < end && isspace((unsigned char)*start))
        start++;
    while (runtime != RUNTIME_HIP && start < end && isspace((unsigned char)end[-1]))
        end--;
    snprintf(item, VIEW_ITEM_MAX, "%.*s", (int)MIN(end - start, VIEW_ITEM_MAX), start);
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

int view_narrow(struct view *view, pair_list environment, const char *variable,
                enum runtime runtime)
{
    const char *list = pair_list_get(environment, variable);
    if (!list || view->unsure)
        return 0;

    CLEANUP(array_cleanup) numbered_device_array named = {0};
    char item[VIEW_ITEM_MAX];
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
