#include "daemon/hardware/selection.h"

#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/sampling.h"

#define LIST_MAX 16384
#define PARTS_MAX 256
#define LEASES_MAX 1024
#define DEFERRED_MAX (256 << 10)

bool selection_is_empty(const struct selection *selection)
{
    return !selection->all && selection->gpus.count == 0 && selection->deferred.size == 0;
}

bool selection_has_gpu(const struct selection *selection, const char *id)
{
    return selection->all || texts_have(notes_list(&selection->gpus), id);
}

bool selection_has_device(const struct selection *selection, const struct gpu *device)
{
    const struct gpu_record *whole = (device->parent ?: device)->record;
    return whole->kind || selection_has_gpu(selection, whole->id);
}

int64_t series_asked_interval(const struct series *series, const struct selection *selection)
{
    return MIN(selection->interval_ns,
               sampling_longest_interval(series->record->wrap, series->record->rate_max));
}

int64_t series_interval(const struct series *series, const struct selection *selection)
{
    const struct series_record *record = series->record;
    return record->buffered ? record->interval_ns
                            : MAX(record->interval_ns, series_asked_interval(series, selection));
}

/* Adds a text that the list does not have yet. */
static int list_add(note_array *list, const char *text, size_t count_max)
{
    size_t count = list->count;
    if (texts_have(notes_list(list), text))
        return 0;
    if (count >= count_max)
        return -EDQUOT;
    notes_add(list, "%s", text);
    return list->count > count ? 0 : -ENOMEM;
}

int selection_add_gpu(struct selection *selection, const char *id)
{
    return list_add(&selection->gpus, id, SIZE_MAX);
}

/* A part that cannot be noted only leaves the session's own energy to be told by its processes. */
void selection_note_parts(struct selection *selection, const char *list)
{
    char item[LIST_ITEM_MAX];
    while (list && text_list_next(&list, item, sizeof(item)))
        if (strncasecmp(item, "MIG-", 4) == 0)
            (void)list_add(&selection->parts, item, PARTS_MAX);
}

bool selection_names_part(const struct selection *selection, const char *id)
{
    ARRAY_FOREACH(part, &selection->parts)
        if (strncasecmp(id, *part, strlen(*part)) == 0)
            return true;
    return false;
}

bool selection_remove_gpu(struct selection *selection, const char *id)
{
    ARRAY_FOREACH(listed, &selection->gpus) {
        if (strcmp(*listed, id) == 0) {
            free(*listed);
            *listed = selection->gpus.items[--selection->gpus.count];
            return true;
        }
    }
    return false;
}

int selection_add_lease(struct selection *selection, const char *lease)
{
    return list_add(&selection->leases, lease, LEASES_MAX);
}

int selection_add_gpus(struct selection *to, const struct selection *from)
{
    ARRAY_FOREACH(lease, &from->leases) {
        int r = selection_add_lease(to, *lease);
        if (r < 0)
            return r;
    }

    const struct buffer *deferred = &from->deferred;
    bool known = to->deferred.size > 0 && deferred->size > 0 &&
                 memmem(to->deferred.data, to->deferred.size, deferred->data, deferred->size);
    if (!known && to->deferred.size + deferred->size > DEFERRED_MAX)
        return -EDQUOT;
    if (!known)
        buffer_append(&to->deferred, deferred->data, deferred->size);
    if (to->deferred.failed)
        return -ENOMEM;

    to->all |= from->all;
    ARRAY_FOREACH(part, &from->parts)
        selection_note_parts(to, *part);
    ARRAY_FOREACH(id, &from->gpus)
        if (selection_add_gpu(to, *id) < 0)
            return -ENOMEM;
    return 0;
}

static int selection_set_metrics(struct selection *selection, const char *metrics)
{
    free(selection->metrics);
    selection->metrics = metrics ? strdup(metrics) : NULL;
    return metrics && !selection->metrics ? -ENOMEM : 0;
}

int selection_set_counters(struct selection *selection, const char *set, int64_t interval_ns)
{
    char *copy = set ? strdup(set) : NULL;
    free(selection->counter_set);
    selection->counter_set = copy;
    selection->counter_interval_ns = interval_ns ?: COUNTER_INTERVAL_DEFAULT_NS;
    return set && !copy ? -ENOMEM : 0;
}

int selection_copy(struct selection *to, const struct selection *from)
{
    to->chosen = from->chosen;
    to->interval_ns = from->interval_ns;
    to->keep = from->keep;
    int r = selection_add_gpus(to, from) ?: selection_set_metrics(to, from->metrics);
    return r ?: selection_set_counters(to, from->counter_set, from->counter_interval_ns);
}

void selection_clear_gpus(struct selection *selection)
{
    notes_clear(&selection->gpus);
    notes_clear(&selection->parts);
    buffer_deinit(&selection->deferred);
    notes_clear(&selection->leases);
    selection->all = selection->chosen = false;
}

void selection_deinit(struct selection *selection)
{
    selection_clear_gpus(selection);
    free(TAKE(selection->metrics));
    free(TAKE(selection->counter_set));
}

static int metrics_check(const char *list, struct buffer *why)
{
    char item[LIST_ITEM_MAX];
    int r = FAIL(why, -EINVAL, "the list of metrics is empty; `gpureel metrics` lists them");

    while (text_list_next(&list, item, sizeof(item))) {
        struct nearest nearest = {.word = item};
        r = -EINVAL;
        for (int metric = 0; metric < METRIC_COUNT; metric++) {
            nearest_offer(&nearest, catalogue[metric].name);
            if (catalogue_item_selects(item, catalogue[metric].name))
                r = 0;
        }
        if (counter_find(item) >= 0)
            return FAIL(why, r, "'%s' is a hardware counter; choose it with --counter-set", item);
        if (r < 0)
            return FAIL(why, r, "no metric '%s'; did you mean '%s'? `gpureel metrics` lists them",
                        item, nearest.best);
    }
    return r;
}

static int selection_apply_counters(struct selection *selection, const struct options *options,
                                    struct buffer *why)
{
    CLEANUP(buffer_deinit) struct buffer set = {0};
    int64_t interval_ns = options->counter_interval_ns ?: selection->counter_interval_ns;
    if (interval_ns &&
        (interval_ns < COUNTER_INTERVAL_MIN_NS || interval_ns > COUNTER_INTERVAL_MAX_NS))
        return FAIL(why, -EINVAL, "a counter interval of %g s is out of range; use 50us to 100ms",
                    (double)interval_ns / NS_PER_S);
    if (text_equal(options->counter_set, COUNTER_SET_NONE))
        return selection_set_counters(selection, NULL, interval_ns);

    const char *list = options->counter_set ?: selection->counter_set ?: COUNTER_SET_DEFAULT;
    int r = counter_set_normalise(list, &set, why) ?: set.failed ? -ENOMEM : 0;
    return r ?: selection_set_counters(selection, buffer_text(&set), interval_ns);
}

/* The age and the size are replaced together. */
static int keep_apply(struct keep *keep, const struct keep *given, struct buffer *why)
{
    if ((given->age_ns > 0 && given->age_ns < KEEP_AGE_MIN_NS) || given->age_ns > KEEP_AGE_MAX_NS)
        return FAIL(why, -EINVAL, "cannot keep %g s; use 1s to 3650d",
                    (double)given->age_ns / NS_PER_S);
    if (given->size > 0 && given->size < KEEP_SIZE_MIN)
        return FAIL(why, -EINVAL, "cannot keep only %jd bytes; use 32KB or more",
                    (intmax_t)given->size);
    if (given->stall_ns > 0 && given->stall_ns < KEEP_STALL_MIN_NS)
        return FAIL(why, -EINVAL, "a stall of %g s is too short to tell; use 1s or more",
                    (double)given->stall_ns / NS_PER_S);

    if (given->age_ns || given->size)
        *keep = (struct keep){MAX(given->age_ns, 0), MAX(given->size, 0), keep->stall_ns};
    keep->stall_ns = MAX(given->stall_ns, KEEP_OFF) ?: keep->stall_ns;
    if (given->stall_ns > 0 && !keep_rolls(keep))
        return FAIL(why, -EINVAL, "only a rolling session keeps a stall; add --keep");
    return 0;
}

int selection_apply(struct selection *selection, const struct options *options, struct buffer *why)
{
    int r = keep_apply(&selection->keep, &options->keep, why);
    if (r < 0)
        return r;
    if (options->interval_ns) {
        if (options->interval_ns < INTERVAL_MIN_NS || options->interval_ns > INTERVAL_MAX_NS)
            return FAIL(why, -EINVAL, "an interval of %g s is out of range; use 1ms to 1h",
                        (double)options->interval_ns / NS_PER_S);
        selection->interval_ns = options->interval_ns;
    }
    if ((options->metrics && strlen(options->metrics) > LIST_MAX) ||
        (options->gpus && strlen(options->gpus) > LIST_MAX))
        return FAIL(why, -EINVAL, "a list of GPUs or metrics may be at most %d bytes", LIST_MAX);
    if (options->metrics && (r = metrics_check(options->metrics, why)) == 0)
        r = selection_set_metrics(selection, options->metrics);
    if (r == 0 && options_touch_counters(options))
        r = selection_apply_counters(selection, options, why);
    return r == -ENOMEM ? FAIL(why, r, "the daemon is out of memory") : r;
}

void selection_to_record(const struct selection *selection, struct options_record *record,
                         struct buffer *ids)
{
    ARRAY_FOREACH(id, &selection->gpus)
        buffer_printf(ids, "%s%s", ids->size ? "," : "", *id);
    record->options.gpus = selection->all ? NULL : buffer_text(ids);
    record->options.metrics = selection->metrics;
    record->options.interval_ns = selection->interval_ns;
    record->options.keep = selection->keep;
    record->options.counter_set = selection->counter_set;
    if (selection->counter_set)
        record->options.counter_interval_ns = selection->counter_interval_ns;
    record->chosen = selection->chosen;
    record->leases = notes_list(&selection->leases);
    record->partitions = notes_list(&selection->parts);
    record->deferred = buffer_bytes(&selection->deferred);
}

int selection_from_record(struct selection *selection, const struct options_record *record)
{
    const char *list = record->options.gpus;
    char id[LIST_ITEM_MAX];

    selection_clear_gpus(selection);
    selection->all = !list;
    selection->chosen = record->chosen;
    selection->keep = record->options.keep;
    selection->interval_ns = MAX(record->options.interval_ns, INTERVAL_MIN_NS);
    buffer_append(&selection->deferred, record->deferred.data, record->deferred.size);
    ARRAY_FOREACH(part, &record->partitions)
        selection_note_parts(selection, *part);
    ARRAY_FOREACH(lease, &record->leases)
        if (selection_add_lease(selection, *lease) == -ENOMEM)
            return -ENOMEM;
    while (list && text_list_next(&list, id, sizeof(id)))
        if (selection_add_gpu(selection, id) < 0)
            return -ENOMEM;
    return selection_set_metrics(selection, record->options.metrics)
               ?: selection_set_counters(selection, record->options.counter_set,
                                         record->options.counter_interval_ns);
}
