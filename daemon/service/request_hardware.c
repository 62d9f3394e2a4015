/* "gpus" and "metrics": which GPUs this host has, and what they can measure. */
#include "daemon/hardware/counters.h"
#include "daemon/service/counter_access.h"
#include "daemon/service/requests.h"
#include "proto/base/text.h"

#define DISCOVERY_WAIT_NS (25 * NS_PER_S)
#define OFFER_WAIT_NS (20 * NS_PER_S)

int call_describe_gpus(struct call *call)
{
    const struct hardware *hardware = call->run_table->hardware;
    struct gpu_record *gpus = call_allocate(call, hardware->inventory.gpus.count, sizeof(*gpus));
    struct backend_status *backends = call_allocate(call, hardware->count, sizeof(*backends));
    if (!gpus || !backends)
        return -ENOMEM;

    call->reply.gpus.items = gpus;
    ARRAY_FOREACH(gpu, &hardware->inventory.gpus) {
        gpus[call->reply.gpus.count] = *(*gpu)->record;
        gpus[call->reply.gpus.count++].reason = hardware_gpu_trouble(hardware, *gpu);
    }
    call->reply.backends.items = backends;
    HARDWARE_FOREACH(supervisor, hardware)
        if (supervisor->status)
            backends[call->reply.backends.count++] = *supervisor->status;
    return 0;
}

/* A driver that takes longer is shown as still starting, beside the other vendors' GPUs. */
static bool call_has_discovery(struct call *call)
{
    return hardware_discover(call->run_table->hardware, call->began) ||
           alarm_due(call->alarm, call->began + DISCOVERY_WAIT_NS);
}

int request_gpus(struct call *call)
{
    return call_has_discovery(call) ? call_describe_gpus(call) : -EINPROGRESS;
}

/* Series of single processes are left out: they would name other users' work. */
static size_t gpu_list_metrics(const struct hardware *hardware, const struct gpu *gpu,
                               struct series_record *records)
{
    size_t count = 0;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        ARRAY_FOREACH(slot, &gpu->series) {
            const struct series *series = *slot;
            if (series->ended || series->record->pid ||
                !text_equal(series->record->metric, catalogue[metric].name))
                continue;
            records[count++] = hardware_describe_series(hardware, series);
        }
    return count;
}

/* Why the GPU has no hardware counters to offer, or NULL if it has. */
static const char *gpu_why_no_counters(const struct call *call, const struct gpu *gpu)
{
    const struct offer_message *offer = gpu->counters.offer;
    if (!offer || gpu->counters.offered < call->began)
        return "the sampler of counters has not answered; try again";
    return offer->reason;
}

static size_t gpu_list_counters(struct call *call, const struct gpu *gpu,
                                struct series_record *records)
{
    const char *obstacle = gpu_why_no_counters(call, gpu);
    const struct offer_message *offer = gpu->counters.offer;
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        struct series_record *record = &records[counter];
        *record = (struct series_record){.gpu = gpu->record->id,
                                         .metric = counter_catalogue[counter].name,
                                         .unit = counter_catalogue[counter].unit,
                                         .reason = obstacle,
                                         .counter_set = COUNTER_SET_DEFAULT};
        for (size_t i = 0; !obstacle && i < offer->metrics.count; i++)
            if (text_equal(offer->metrics.items[i].metric, record->metric))
                *record = offer->metrics.items[i];
        record->reason = record->reason ?: counter_access_refusal(call);
    }
    return COUNTER_COUNT;
}

static int call_list_sets(struct call *call)
{
    const struct inventory *inventory = &call->run_table->hardware->inventory;
    size_t room = 0;
    ARRAY_FOREACH(gpu, &inventory->gpus)
        if (!gpu_why_no_counters(call, *gpu))
            room += COUNTER_SET_COUNT + (*gpu)->counters.offer->groups.count;
    struct counter_set *sets = call_allocate(call, room, sizeof(*sets));
    if (!sets)
        return -ENOMEM;

    call->reply.sets.items = sets;
    call->reply.sets.count = room;
    ARRAY_FOREACH(gpu, &inventory->gpus) {
        const struct offer_message *offer = (*gpu)->counters.offer;
        if (gpu_why_no_counters(call, *gpu))
            continue;
        for (size_t i = 0; i < COUNTER_SET_COUNT + offer->groups.count; i++, sets++) {
            *sets = i < COUNTER_SET_COUNT ? counter_sets[i]
                                          : offer->groups.items[i - COUNTER_SET_COUNT];
            sets->gpu = (*gpu)->record->id;
        }
    }
    return 0;
}

static bool call_has_offers(struct call *call)
{
    bool all = true;
    ARRAY_FOREACH(gpu, &call->run_table->hardware->inventory.gpus)
        all &= counters_discover(*gpu, call->began);
    return all || alarm_due(call->alarm, call->began + OFFER_WAIT_NS);
}

int request_metrics(struct call *call)
{
    struct hardware *hardware = call->run_table->hardware;
    bool counters = call->request.options.counters;
    if (!call_has_discovery(call) || (counters && !call_has_offers(call)))
        return -EINPROGRESS;
    int r = call_describe_gpus(call);
    if (r < 0)
        return r;

    size_t room = 0, count = 0;
    ARRAY_FOREACH(gpu, &hardware->inventory.gpus)
        room += (*gpu)->series.count + COUNTER_COUNT;
    struct series_record *metrics = call_allocate(call, room, sizeof(*metrics));
    if (!metrics)
        return -ENOMEM;

    ARRAY_FOREACH(gpu, &hardware->inventory.gpus) {
        count += gpu_list_metrics(hardware, *gpu, &metrics[count]);
        if (counters)
            count += gpu_list_counters(call, *gpu, &metrics[count]);
    }
    call->reply.metrics.items = metrics;
    call->reply.metrics.count = count;
    return counters ? call_list_sets(call) : 0;
}
