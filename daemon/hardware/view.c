#include "daemon/hardware/view.h"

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
    int64_t first = ((const struct seat *)a)->gpu->rank.value;
    int64_t second = ((const struct seat *)b)->gpu->rank.value;
    return ORDER(first, second);
}

/* A GPU that has gone keeps its last rank, which another may have taken. */
void view_rank(struct view *view)
{
    ARRAY_FOREACH(seat, &view->seats) {
        view->ordered &= seat->gpu->rank.set || view->seats.count == 1;
        for (const struct seat *earlier = view->seats.items; earlier < seat; earlier++)
            view->ordered &= rank_compare(earlier, seat) != 0;
    }
    if (view->ordered)
        ARRAY_SORT(&view->seats, rank_compare);
}

int view_split(struct view *view)
{
    CLEANUP(array_cleanup) seat_array whole = view->seats;
    view->seats = (seat_array){0};
    ARRAY_FOREACH(seat, &whole) {
        const struct gpu_record *gpu = seat->gpu;
        for (int64_t tile = 0; tile == 0 || tile < MIN(gpu->tiles, TILES_MAX); tile++) {
            const char *id = (size_t)tile < gpu->parts.count ? gpu->parts.items[tile] : NULL;
            if (ARRAY_PUSH(&view->seats, (struct seat){gpu, id, tile}) < 0)
                return -ENOMEM;
        }
    }
    return 0;
}

static const struct seat *view_find(const struct view *view, char *item)
{
    if (text_is_number(item)) {
        size_t index = strtoul(item, NULL, 10);
        return index < view->seats.count ? &view->seats.items[index] : NULL;
    }

    /* Older drivers name a MIG device MIG-GPU-UUID/INSTANCE/INSTANCE. */
    if (strncmp(item, "MIG-GPU-", 8) == 0) {
        item += strlen("MIG-");
        item[strcspn(item, "/")] = '\0';
    }
    const struct seat *found = NULL;
    ARRAY_FOREACH(seat, &view->seats) {
        if (!(seat->id ? id_has_prefix(seat->id, item) : gpu_has_id_prefix(seat->gpu, item)))
            continue;
        if (found && found->gpu != seat->gpu)
            return NULL;
        found = found ? found : seat;
    }
    return found;
}

/* A UUID that no GPU is known to have may be that of one that has not answered. Gives how many have
 * not, and one of them. */
static size_t view_find_unidentified(const struct view *view, const char *item,
                                     const struct seat **found)
{
    size_t count = 0;
    ARRAY_FOREACH(seat, &view->seats) {
        if (gpu_is_unidentified(seat->gpu) &&
            (text_after(item, "GPU-") || text_after(item, "MIG-"))) {
            *found = seat;
            count++;
        }
    }
    return count;
}

static bool seats_have(const seat_array *seats, const struct seat *wanted)
{
    ARRAY_FOREACH(seat, seats)
        if (seat->gpu == wanted->gpu && seat->tile == wanted->tile)
            return true;
    return false;
}

int view_narrow(struct view *view, pair_list environment, const char *variable,
                enum on_repeat on_repeat)
{
    const char *list = pair_list_get(environment, variable);
    if (!list || view->unsure)
        return 0;

    CLEANUP(array_cleanup) seat_array named = {0};
    char item[VIEW_ITEM_MAX];
    while (text_list_next(&list, item, sizeof(item))) {
        const struct seat *seat = view_find(view, item);
        size_t candidates = seat ? 1 : view_find_unidentified(view, item, &seat);
        if (!seat)
            break;
        if (candidates > 1 || (text_is_number(item) && !view->ordered)) {
            view->unsure = variable;
            return 0;
        }
        if (!seats_have(&named, seat)) {
            if (ARRAY_PUSH(&named, *seat) < 0)
                return -ENOMEM;
        } else if (on_repeat == REPEAT_ENDS_LIST) {
            break;
        }
    }
    ARRAY_FREE(&view->seats);
    view->seats = named;
    view->ordered = true;
    named.items = NULL;
    return 0;
}
