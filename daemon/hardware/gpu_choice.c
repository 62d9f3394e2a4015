#include "daemon/hardware/gpu_choice.h"

#include "daemon/hardware/roster.h"
#include "proto/base/text.h"

#define EMPTY_LIST "the list of GPUs is empty; give all, visible, or numbers or ids"

/* A list of GPUs with all that gives it its meaning. A selection keeps deferred lists encoded. */
struct gpu_choice {
    const char *gpus;
    pair_list environment;
    text_list devices;
    bool restricted; /* to the GPUs whose device files are `allowed` */
    text_list allowed;
};

static const struct field choice_fields[] = {
    FIELD(gpu_choice, gpus),       FIELD(gpu_choice, environment), FIELD(gpu_choice, devices),
    FIELD(gpu_choice, restricted), FIELD(gpu_choice, allowed),
};
static const struct schema choice_schema = SCHEMA(NULL, gpu_choice, choice_fields);

static struct gpu_choice choice_of(const struct request *request)
{
    return (struct gpu_choice){.gpus = request->options.gpus ?: "all",
                               .environment = request->environment,
                               .devices = request->devices};
}

/* Steps to the next of the encoded choices in `rest`. */
static bool choice_next(struct bytes *rest, struct parsed *parsed, struct gpu_choice *choice)
{
    return rest->size > 0 && codec_parse(parsed, rest) == 0 &&
           codec_decode(parsed, &choice_schema, choice) == 0;
}

static bool item_is_number(const char *item)
{
    return text_is_number(item) && strlen(item) < 4;
}

static bool item_names_one_gpu(const char *item)
{
    return strcasecmp(item, "all") != 0 && strcasecmp(item, "visible") != 0;
}

/* Takes DOMAIN:BUS:DEVICE.FUNCTION with a domain of any width or none, as the tools print it. */
static bool pci_matches(const char *pci, const char *item)
{
    if (!pci || !strchr(item, ':'))
        return false;
    if (strchr(item, ':') == strrchr(item, ':'))
        return strncmp(pci, "0000:", 5) == 0 && strcasecmp(pci + 5, item) == 0;
    return strcasecmp(pci + strspn(pci, "0"), item + strspn(item, "0")) == 0;
}

static int gpu_refuse(const char *item, const struct inventory *inventory, struct buffer *why)
{
    if (inventory->gpus.count == 0)
        return FAIL(why, -EINVAL, "no GPU '%s': none was found here; `gpureel doctor` says why",
                    item);
    if (text_is_number(item))
        return FAIL(why, -EINVAL,
                    "no GPU '%s': the nearest is %zu, the last that `gpureel gpus` lists", item,
                    inventory->gpus.count - 1);

    struct nearest nearest = {.word = item};
    ARRAY_FOREACH(gpu, &inventory->gpus) {
        nearest_offer(&nearest, (*gpu)->record->id);
        if ((*gpu)->record->pci)
            nearest_offer(&nearest, (*gpu)->record->pci);
    }
    /* The keywords are matched apart: being short, they would seem nearest to any mistyped id. */
    struct nearest word = {.word = item};
    nearest_offer(&word, "all");
    nearest_offer(&word, "visible");
    return FAIL(why, -EINVAL, "no GPU '%s'; did you mean '%s'? `gpureel gpus` lists them", item,
                word.distance <= 4 ? word.best : nearest.best);
}

static int selection_add_named(struct selection *selection, const char *item,
                               const struct inventory *inventory, struct buffer *why)
{
    const char *found = NULL;
    size_t matches = 0;
    bool index = item_is_number(item);

    for (size_t i = 0; i < inventory->gpus.count; i++) {
        const struct gpu_record *gpu = inventory->gpus.items[i]->record;
        if (index ? strtoul(item, NULL, 10) == i
                  : strcasecmp(gpu->id, item) == 0 || pci_matches(gpu->pci, item) ||
                        text_equal(gpu->node, item))
            return selection_add_gpu(selection, gpu->id);
        if (!index && gpu_has_id_prefix(gpu, item)) {
            found = gpu->id;
            matches++;
        }
    }
    if (matches > 1)
        return FAIL(why, -EINVAL, "'%s' begins the ids of %zu GPUs, such as '%s'; give more of it",
                    item, matches, found);
    if (found)
        return selection_add_gpu(selection, found);

    /* A GPU that has never answered has no known id, so it may be the one that is meant. */
    int r = gpu_refuse(item, inventory, why);
    ARRAY_FOREACH(gpu, &inventory->gpus)
        if (r != -ENOMEM && gpu_is_unidentified((*gpu)->record) &&
            (text_after(item, "GPU-") || text_after(item, "MIG-") ||
             (strchr(item, ':') && !(*gpu)->record->pci)))
            r = selection_add_gpu(selection, (*gpu)->record->id);
    return r;
}

static int selection_add_item(struct selection *selection, const char *item,
                              const struct gpu_choice *choice, const struct inventory *inventory,
                              note_array *notes, struct buffer *why)
{
    if (item_names_one_gpu(item)) {
        selection->chosen = true;
        selection_note_parts(selection, item);
        return selection_add_named(selection, item, inventory, why);
    }
    if (strcasecmp(item, "visible") == 0) {
        selection_note_parts(selection, pair_list_get(choice->environment, "CUDA_VISIBLE_DEVICES"));
        return visibility_select(selection, choice->environment, choice->devices, inventory, notes);
    }
    selection->all = true;
    return 0;
}

int gpu_choice_apply(struct selection *selection, const struct request *request,
                     const struct inventory *inventory, note_array *notes, struct buffer *why)
{
    struct gpu_choice choice = choice_of(request);
    char item[LIST_ITEM_MAX];
    int r = FAIL(why, -EINVAL, EMPTY_LIST);

    selection_clear_gpus(selection);
    for (const char *list = choice.gpus; text_list_next(&list, item, sizeof(item));)
        if ((r = selection_add_item(selection, item, &choice, inventory, notes, why)) < 0)
            break;
    return r;
}

static bool list_names_unknown_part(const char *list, const struct inventory *inventory)
{
    char item[LIST_ITEM_MAX];
    while (list && text_list_next(&list, item, sizeof(item))) {
        bool known = strncasecmp(item, "MIG-", 4) != 0 || text_after(item, "MIG-GPU-");
        ARRAY_FOREACH(gpu, &inventory->gpus)
            known = known || gpu_has_id_prefix((*gpu)->record, item);
        if (!known)
            return true;
    }
    return false;
}

bool gpu_choice_names_unknown_part(const struct request *request, const struct inventory *inventory)
{
    return list_names_unknown_part(request->options.gpus, inventory) ||
           list_names_unknown_part(pair_list_get(request->environment, "CUDA_VISIBLE_DEVICES"),
                                   inventory);
}

int gpu_choice_defer(struct selection *selection, const struct request *request, struct buffer *why)
{
    struct gpu_choice choice = choice_of(request);
    char item[LIST_ITEM_MAX];
    size_t items = 0;

    selection_clear_gpus(selection);
    for (const char *list = choice.gpus; text_list_next(&list, item, sizeof(item)); items++)
        selection->chosen |= item_names_one_gpu(item);
    if (items == 0)
        return FAIL(why, -EINVAL, EMPTY_LIST);
    codec_encode(&selection->deferred, &choice_schema, &choice);
    return selection->deferred.failed ? -ENOMEM : 0;
}

static int selection_add_choice(struct selection *selection, const struct gpu_choice *choice,
                                const struct inventory *inventory, bool complete,
                                note_array *problems)
{
    CLEANUP(selection_deinit) struct selection found = {0};
    CLEANUP(buffer_deinit) struct buffer why = {0};
    char item[LIST_ITEM_MAX];
    bool all = false;
    for (const char *list = choice->gpus ?: ""; text_list_next(&list, item, sizeof(item));) {
        all |= strcasecmp(item, "all") == 0;
        if (!complete && item_is_number(item))
            continue;
        int r = selection_add_item(&found, item, choice, inventory, problems, &why);
        if (r == -ENOMEM)
            return r;
        if (r < 0)
            notes_add(problems, "%s", buffer_text(&why));
    }

    /* A GPU whose driver is still starting may be hidden, even if all the others are visible. */
    found.all &= complete || all;
    size_t wanted = found.gpus.count;
    int r = choice->restricted ? gpu_choice_restrict(&found, inventory, choice->allowed) : 0;
    if (found.chosen && found.gpus.count < wanted)
        notes_add(problems, "the job could not open all the GPUs in '%.200s'", choice->gpus);
    return r ?: selection_add_gpus(selection, &found);
}

int gpu_choice_resolve(struct selection *selection, const struct inventory *inventory,
                       bool complete, note_array *problems)
{
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    struct bytes rest = buffer_bytes(&selection->deferred);
    int r = 0;
    for (struct gpu_choice choice; r == 0 && choice_next(&rest, &parsed, &choice);)
        r = selection_add_choice(selection, &choice, inventory, complete, problems);
    if (r == 0 && complete)
        buffer_deinit(&selection->deferred);
    return r;
}

int gpu_choice_restrict(struct selection *selection, const struct inventory *inventory,
                        text_list allowed)
{
    CLEANUP(selection_deinit) struct selection kept = {0};
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    struct bytes rest = buffer_bytes(&selection->deferred);
    for (struct gpu_choice choice; choice_next(&rest, &parsed, &choice);) {
        choice.restricted = true;
        choice.allowed = allowed;
        codec_encode(&kept.deferred, &choice_schema, &choice);
    }

    int r = kept.deferred.failed ? -ENOMEM : 0;
    ARRAY_FOREACH(gpu, &inventory->gpus) {
        const struct gpu_record *record = (*gpu)->record;
        if (r == 0 && selection_has_gpu(selection, record->id) && texts_have(allowed, record->node))
            r = selection_add_gpu(&kept, record->id);
    }
    ARRAY_FOREACH(part, &selection->parts)
        selection_note_parts(&kept, *part);
    bool chosen = selection->chosen;
    selection_clear_gpus(selection);
    selection->chosen = chosen;
    return r ?: selection_add_gpus(selection, &kept);
}
