#include "daemon/hardware/counters.h"

#include "daemon/hardware/notices.h"
#include "daemon/hardware/roster.h"
#include "proto/base/text.h"
#include "proto/vendors.h"

#define STARTING "the counters were starting"
#define RESTARTING "the counters were restarted, because their sessions' shortest interval changed"

static bool series_counts(const struct series *series)
{
    return series->record->counter_set && !series->ended;
}

static void counters_stop(struct inventory *inventory, struct gpu *gpu)
{
    ARRAY_FOREACH(series, &gpu->series)
        if (series_counts(*series))
            series_end(inventory, *series, clock_now());
    notices_close_gap(inventory, gpu, GAP_OF_COUNTERS, clock_now());
    free(TAKE(gpu->counters.set));
}

static bool selection_counts_on(const struct selection *selection, const struct gpu *gpu)
{
    if (counter_set_is_light(selection->counter_set) &&
        !vendor_find(gpu->record->vendor)->has_light_counters)
        return false;
    return selection->counter_set && selection_has_gpu(selection, gpu->record->id);
}

static const char *counters_pick_set(const struct gpu *gpu,
                                     const struct selection *const *selections, size_t count)
{
    const char *set = NULL, *yielding = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *wanted = selections[i]->counter_set;
        const char **picked = selections[i]->counters_yield ? &yielding : &set;
        bool holds_gpu = text_equal(wanted, gpu->counters.set) && !counter_set_is_light(wanted);
        if (selection_counts_on(selections[i], gpu) &&
            (!*picked || counter_set_is_light(*picked) || holds_gpu))
            *picked = wanted;
    }
    return set ?: yielding;
}

void counters_want(struct inventory *inventory, struct gpu *gpu,
                   const struct selection *const *selections, size_t count)
{
    struct counters *counters = &gpu->counters;
    const char *set = counters_pick_set(gpu, selections, count);
    int64_t interval_ns = set ? COUNTER_INTERVAL_MAX_NS : 0;
    counters->contested = false;
    for (size_t i = 0; i < count; i++) {
        if (!selection_counts_on(selections[i], gpu))
            continue;
        if (!text_equal(selections[i]->counter_set, set))
            counters->contested = true;
        else if (!counter_set_is_light(set))
            interval_ns = MIN(interval_ns, selections[i]->counter_interval_ns);
    }

    bool same_set = text_equal(set, counters->set);
    if (same_set && interval_ns == counters->interval_ns)
        return;
    if (!same_set) {
        counters_stop(inventory, gpu);
        counters->set = set ? strdup(set) : NULL;
    }
    if (counters->set && !counter_set_is_light(set) && (!same_set || counters->live))
        notices_open_gap(inventory, gpu, GAP_OF_COUNTERS, clock_now(),
                         same_set ? RESTARTING : STARTING);
    counters->interval_ns = interval_ns;
    counters->number = ++inventory->stream_number;
    counters->changed = true;
    counters->live = false;
    free(TAKE(counters->trouble));
}

bool counters_discover(struct gpu *gpu, int64_t since)
{
    struct counters *counters = &gpu->counters;
    if (counters->offered >= since)
        return true;
    if (!counters->discovery) {
        counters->discovery = clock_now();
        counters->changed = true;
    }
    return false;
}

bool counters_order(const struct gpu *gpu, struct stream_order *order)
{
    const struct counters *counters = &gpu->counters;
    *order = (struct stream_order){
        .gpu = gpu->record->id,
        .pci = gpu->record->pci,
        .number = counters->set ? counters->number : 0,
        .set = counters->set,
        .interval_ns = counters->interval_ns,
        .discovery = counters->discovery,
    };
    return (order->set || order->discovery) && !gpu_is_unidentified(gpu->record);
}

static void counters_take_offer(struct counters *counters, const struct offer_message *offer)
{
    codec_free(counters->offer);
    counters->offer = codec_clone(&offer_schema, offer);
    counters->offered = clock_now();
    counters->discovery = 0;
    counters->changed = true;
}

/* A stream that does not start describes nothing, but the default set's names are known, and a
 * report lists them as absent. */
static void counters_describe_absent(struct inventory *inventory, struct gpu *gpu)
{
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        struct series_record record = {
            .gpu = gpu->record->id,
            .metric = counter_catalogue[counter].name,
            .unit = counter_catalogue[counter].unit,
            .reason = gpu->counters.trouble,
            .counter_set = gpu->counters.set,
        };
        const struct series *known = series_find(gpu, &record);
        if (!known || !known->record->source)
            (void)series_put(inventory, gpu, &record);
    }
}

static bool counters_interrupt(struct inventory *inventory, struct gpu *gpu, const char *reason)
{
    struct counters *counters = &gpu->counters;
    if (!counters->set || text_equal(counters->trouble, reason))
        return false;

    int64_t start = 0;
    ARRAY_FOREACH(series, &gpu->series)
        if ((*series)->record->counter_set && counters->live)
            start = MAX(start, series_sampled_until(*series));
    notices_open_gap(inventory, gpu, GAP_OF_COUNTERS, start ?: clock_now(), reason);

    free(counters->trouble);
    counters->trouble = strdup(reason);
    counters->live = false;
    if (counters->trouble && text_equal(counters->set, COUNTER_SET_DEFAULT))
        counters_describe_absent(inventory, gpu);
    return counters->trouble;
}

bool counters_fail(struct inventory *inventory, struct gpu *gpu, const char *reason)
{
    bool discovering = gpu->counters.discovery;
    if (discovering)
        counters_take_offer(&gpu->counters, &(struct offer_message){.reason = reason});
    return counters_interrupt(inventory, gpu, reason) || discovering;
}

static void counters_take_status(struct inventory *inventory, struct gpu *gpu,
                                 const struct stream_status *status)
{
    if (status->reason) {
        counters_interrupt(inventory, gpu, status->reason);
    } else {
        notices_close_gap(inventory, gpu, GAP_OF_COUNTERS, status->since);
        gpu->counters.live = true;
        free(TAKE(gpu->counters.trouble));
    }
}

int counters_receive(struct inventory *inventory, struct origin origin, struct parsed *message)
{
    union {
        struct stream_status status;
        struct offer_message offer;
    } as;
    struct gpu *gpu;
    int r;

    if (codec_is(message, &stream_status_schema)) {
        r = codec_decode(message, &stream_status_schema, &as);
        if (r == 0 && (gpu = inventory_find_gpu(inventory, as.status.gpu)) && gpu->counters.set &&
            gpu->counters.number == as.status.number)
            counters_take_status(inventory, gpu, &as.status);
    } else if (codec_is(message, &offer_schema)) {
        r = codec_decode(message, &offer_schema, &as);
        if (r == 0 && (gpu = inventory_find_gpu(inventory, as.offer.gpu)))
            counters_take_offer(&gpu->counters, &as.offer);
    } else {
        r = inventory_receive(inventory, origin, message);
    }
    return r;
}

void counters_sampler_down(struct inventory *inventory, struct origin origin, const char *reason)
{
    ARRAY_FOREACH(gpu, &inventory->gpus) {
        if (!gpu_is_from(*gpu, origin))
            continue;
        ARRAY_FOREACH(series, &(*gpu)->series)
            if (series_counts(*series))
                (*series)->sampler_id = 0;
        if (reason)
            counters_fail(inventory, *gpu, reason);
    }
}

bool counters_are_settled(const struct inventory *inventory, const struct selection *selection)
{
    ARRAY_FOREACH(gpu, &inventory->gpus) {
        const struct counters *counters = &(*gpu)->counters;
        if (!selection_counts_on(selection, *gpu))
            continue;
        if (text_equal(counters->set, selection->counter_set)
                ? !counters->live && !counters->trouble
                : !counters->contested)
            return false;
    }
    return true;
}

static void counters_remark_on(const struct gpu *gpu, int64_t interval_ns, note_array *notes)
{
    const char *id = gpu->record->id;
    const struct series_record *slow = NULL;
    if (!gpu->counters.live)
        notes_add(notes, "%s has no counters for now: %s", id,
                  gpu->counters.trouble ?: "they are still starting");

    /* A counter that is missing from one of our own sets is not the user's mistake, and the report
     * names it. */
    ARRAY_FOREACH(series, &gpu->series) {
        const struct series_record *record = (*series)->record;
        if (!series_counts(*series))
            continue;
        if (record->reason && counter_find(record->metric) < 0)
            notes_add(notes, "%s is left out on %s: %s", record->metric, id, record->reason);
        if (!record->reason && record->interval_ns > interval_ns * 3 / 2)
            slow = record;
    }
    if (slow)
        notes_add(notes, "%s gives counters only every %g ms, from %s", id,
                  (double)slow->interval_ns / NS_PER_MS, slow->source);
}

void counters_remark(const struct inventory *inventory, const struct selection *selection,
                     note_array *notes)
{
    ARRAY_FOREACH(gpu, &inventory->gpus)
        if (selection_counts_on(selection, *gpu) &&
            text_equal((*gpu)->counters.set, selection->counter_set))
            counters_remark_on(*gpu, selection->counter_interval_ns, notes);
}
