#include "daemon/hardware/inventory.h"

#include "daemon/hardware/notices.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/health/events.h"

#define VANISHED "the GPU is no longer listed by its driver; look for the cause in dmesg"

bool gpu_is_of(const struct gpu *gpu, const char *vendor)
{
    return text_equal(gpu->record->vendor, vendor);
}

bool gpu_is_from(const struct gpu *gpu, struct origin origin)
{
    gpu = gpu->parent ?: gpu;
    return origin.sampler == (origin.counters ? gpu->counters.sampler : gpu->sampler) &&
           gpu_is_of(gpu, origin.vendor);
}

static void gpu_free(struct gpu *gpu)
{
    ARRAY_FOREACH(series, &gpu->series)
        series_unref(*series);
    ARRAY_FREE(&gpu->series);
    free(gpu->counters.set);
    free(gpu->counters.trouble);
    codec_free(gpu->counters.offer);
    free(gpu->trouble);
    free(gpu->key);
    free(gpu->former_id);
    codec_free(gpu->record);
    free(gpu);
}

/* A GPU with no address comes right after its neighbour, or first if it has none. */
static int gpu_compare(const void *a, const void *b)
{
    const struct gpu *first = *(struct gpu *const *)a, *second = *(struct gpu *const *)b;
    const char *first_pci = first->record->pci, *second_pci = second->record->pci;
    return pci_address_compare(first_pci ?: first->neighbour, second_pci ?: second->neighbour)
               ?: ORDER(!first_pci, !second_pci)
                      ?: strverscmp(first->record->id, second->record->id);
}

void inventory_sort(struct inventory *inventory)
{
    ARRAY_SORT(&inventory->gpus, gpu_compare);
    inventory->generation++;
}

static void gpu_open_gap(struct inventory *inventory, struct gpu *gpu, const char *reason)
{
    notices_open_gap(inventory, gpu, NULL, gpu->sampled_until ?: clock_now(), reason);
}

struct gpu *inventory_find_gpu(struct inventory *inventory, const char *id)
{
    ARRAY_FOREACH(gpu, &inventory->devices)
        if (text_equal((*gpu)->record->id, id))
            return *gpu;
    return NULL;
}

static void gpu_update_gap(struct inventory *inventory, struct gpu *gpu)
{
    const char *reason = gpu->trouble ?: gpu->record->reason;
    if (reason)
        gpu_open_gap(inventory, gpu, reason);
    else
        notices_close_gap(inventory, gpu, NULL, clock_now());
}

struct gpu *inventory_put_gpu(struct inventory *inventory, const struct gpu_record *record)
{
    CLEANUP(codec_freep) struct gpu_record *copy = codec_clone(&gpu_schema, record);
    if (!copy)
        return NULL;

    struct gpu *gpu = inventory_find_gpu(inventory, copy->id);
    if (!gpu) {
        gpu = calloc(1, sizeof(*gpu));
        if (!gpu || ARRAY_RESERVE(&inventory->gpus, inventory->gpus.count + 1) < 0 ||
            ARRAY_PUSH(&inventory->devices, gpu) < 0) {
            free(gpu);
            return NULL;
        }
        if (!copy->kind)
            inventory->gpus.items[inventory->gpus.count++] = gpu;
    }
    if (gpu->record && !reason_is_loss(gpu->record->reason) && reason_is_loss(copy->reason))
        notices_note_fault(inventory, gpu, clock_now(), "%s", copy->reason);
    codec_free(gpu->record);
    gpu->record = TAKE(copy);
    gpu->confirmed = true;
    gpu->lost_since = gpu->record->reason ? gpu->lost_since ?: clock_now() : 0;
    inventory_sort(inventory);
    gpu_update_gap(inventory, gpu);
    return gpu;
}

int inventory_put_partition(struct inventory *inventory, struct origin origin,
                            const struct gpu_record *record)
{
    /* Virtual GPUs may share ids, so a partition never takes over another device's entry. */
    struct gpu *parent = inventory_find_gpu(inventory, record->parent);
    const struct gpu *known = inventory_find_gpu(inventory, record->id);
    if (!parent || !gpu_is_from(parent, origin) || (known && known->parent != parent))
        return 0;
    struct gpu *partition = inventory_put_gpu(inventory, record);
    if (!partition)
        return -ENOMEM;
    partition->parent = parent;
    return 0;
}

void inventory_set_trouble(struct inventory *inventory, struct gpu *gpu, const char *trouble)
{
    if (text_equal(gpu->trouble, trouble))
        return;
    free(gpu->trouble);
    gpu->trouble = trouble ? strdup(trouble) : NULL;
    gpu_update_gap(inventory, gpu);
}

/* A process or a partition that is still there gets new series from the next sampler. */
static void gpu_lose_sampler(struct inventory *inventory, struct gpu *gpu)
{
    gpu->confirmed = false;
    ARRAY_FOREACH(series, &gpu->series) {
        if (!(*series)->record->counter_set)
            (*series)->sampler_id = 0;
        if ((*series)->record->pid && !(*series)->ended)
            series_end(inventory, *series, clock_now());
    }
    ARRAY_FOREACH(device, &inventory->devices)
        ARRAY_FOREACH(series, &(*device)->series)
            if ((*device)->parent == gpu && !(*series)->ended)
                series_end(inventory, *series, clock_now());
}

void inventory_hand_over(struct inventory *inventory, struct gpu *gpu, struct origin origin)
{
    if (gpu->sampler != origin.sampler)
        gpu_lose_sampler(inventory, gpu);
    gpu->sampler = origin.sampler;
}

static int inventory_put_series(struct inventory *inventory, struct origin origin,
                                const struct series_record *record)
{
    struct gpu *gpu = inventory_find_gpu(inventory, record->gpu);
    if (!record->metric || origin.counters != (record->counter_set != NULL))
        return -EBADMSG;

    /* The sampler may not have heard yet that the GPU or the stream is no longer wanted of it. */
    if (!gpu || !gpu_is_from(gpu, origin) ||
        (origin.counters && !text_equal(record->counter_set, gpu->counters.set)))
        return 0;
    return series_put(inventory, gpu, record);
}

static bool series_is_from(const struct series *series, struct origin origin)
{
    return origin.counters == (series->record->counter_set != NULL);
}

/* A batch has each device's series together, so the search starts at the `device` of the last find,
 * which it updates. */
static struct series *inventory_find_series(struct inventory *inventory, struct origin origin,
                                            int64_t sampler_id, size_t *device)
{
    for (size_t tried = 0; tried < inventory->devices.count; tried++) {
        const struct gpu *gpu = inventory->devices.items[*device];
        if (gpu_is_from(gpu, origin))
            ARRAY_FOREACH(series, &gpu->series)
                if ((*series)->sampler_id == sampler_id && series_is_from(*series, origin))
                    return *series;
        *device = (*device + 1) % inventory->devices.count;
    }
    return NULL;
}

static int inventory_put_samples(struct inventory *inventory, struct origin origin,
                                 const struct samples_record *record)
{
    size_t device = 0;
    int64_t id;
    int r;
    samples_reader_start(&inventory->reader, record);
    while ((r = samples_reader_next(&inventory->reader, &id)) > 0) {
        struct series *series = id ? inventory_find_series(inventory, origin, id, &device) : NULL;
        if (series && (r = series_append(inventory, series, &inventory->reader.samples)) < 0)
            break;
    }
    return r;
}

/* A gap that names no device is of all that the sampler serves. A GPU's covers its partitions. */
static void inventory_put_gap(struct inventory *inventory, struct origin origin,
                              struct gap_record gap)
{
    const char *named = gap.gpu;
    gap.metric = origin.counters ? GAP_OF_COUNTERS : gap.metric;
    ARRAY_FOREACH(gpu, &inventory->devices) {
        gap.gpu = (*gpu)->record->id;
        if (gpu_is_from(*gpu, origin) && (named ? text_equal(named, gap.gpu) : !(*gpu)->parent))
            notices_add(inventory, *gpu, &gap, NULL);
    }
}

int inventory_receive(struct inventory *inventory, struct origin origin, struct parsed *message)
{
    union {
        struct series_record series;
        struct samples_record samples;
        struct gap_record gap;
        struct event_record event;
    } as;
    struct gpu *gpu;
    int r = 0;

    if (codec_is(message, &samples_schema)) {
        if ((r = codec_decode(message, &samples_schema, &as)) == 0)
            r = inventory_put_samples(inventory, origin, &as.samples);
    } else if (codec_is(message, &series_schema)) {
        if ((r = codec_decode(message, &series_schema, &as)) == 0)
            r = inventory_put_series(inventory, origin, &as.series);
    } else if (codec_is(message, &gap_schema)) {
        r = codec_decode(message, &gap_schema, &as);
        if (r == 0 && as.gap.end)
            inventory_put_gap(inventory, origin, as.gap);
    } else if (codec_is(message, &event_schema)) {
        r = codec_decode(message, &event_schema, &as);
        if (r == 0 && (gpu = inventory_find_gpu(inventory, as.event.gpu)) &&
            gpu_is_from(gpu, origin) && !gpu->record->kind)
            notices_add(inventory, gpu, NULL, &as.event);
    }
    return r;
}

void inventory_sampler_down(struct inventory *inventory, struct origin origin, const char *reason)
{
    ARRAY_FOREACH(slot, &inventory->devices) {
        struct gpu *gpu = *slot;
        if (!gpu_is_from(gpu, origin) || gpu->parent)
            continue;
        if (reason && !gpu->record->reason)
            gpu_open_gap(inventory, gpu, reason);
        gpu_lose_sampler(inventory, gpu);
    }
}

void inventory_sampler_up(struct inventory *inventory, struct origin origin)
{
    ARRAY_FOREACH(gpu, &inventory->devices) {
        if (!gpu_is_from(*gpu, origin) || (*gpu)->confirmed || (*gpu)->parent)
            continue;
        struct gpu_record lost = *(*gpu)->record;
        lost.reason = VANISHED;
        (void)inventory_put_gpu(inventory, &lost);
    }
}

void inventory_prune(struct inventory *inventory, int64_t time)
{
    notices_prune(inventory, time);
    ARRAY_FOREACH(slot, &inventory->devices) {
        struct gpu *gpu = *slot;
        size_t kept = 0;
        ARRAY_FOREACH(series, &gpu->series) {
            series_prune(*series, time);
            if ((*series)->ended && (*series)->ended < time)
                series_unref(*series);
            else
                gpu->series.items[kept++] = *series;
        }
        gpu->series.count = kept;
    }
}

void inventory_deinit(struct inventory *inventory)
{
    notices_prune(inventory, TIME_NEVER);
    ARRAY_FREE(&inventory->notices);
    ARRAY_FOREACH(gpu, &inventory->devices)
        gpu_free(*gpu);
    ARRAY_FREE(&inventory->devices);
    ARRAY_FREE(&inventory->gpus);
    samples_reader_deinit(&inventory->reader);
    inventory->generation++;
}
