#include "ctl/analysis/relay.h"

/* What the thread's copy of a channel's series was made from. */
struct relay_sent {
    const struct series *series;
    uint64_t edition;
};

enum parcel_kind {
    PARCEL_SERIES,
    PARCEL_READINGS,
    PARCEL_LEAP,
};

/* What it holds follows it; after readings come their times, and then their values. */
struct parcel {
    enum parcel_kind kind;
    size_t channel;
};

static int relay_deliver(struct relay *relay, const struct parcel *parcel)
{
    struct series *series = &relay->copies[parcel->channel];
    if (parcel->kind == PARCEL_SERIES) {
        *series = *(const struct series *)(parcel + 1);
        return 0;
    }
    if (parcel->kind == PARCEL_LEAP) {
        struct leap leap = *(const struct leap *)(parcel + 1);
        leap.series = series;
        return relay->visitor->leap(relay->context, &leap);
    }

    const struct readings *sent = (const struct readings *)(parcel + 1);
    struct readings readings = *sent;
    readings.series = series;
    readings.times = (const int64_t *)(sent + 1);
    readings.values = (const double *)(readings.times + readings.count);
    return relay->visitor->readings(relay->context, &readings);
}

static void *relay_run(void *context)
{
    struct relay *relay = context;
    int r = 0;
    for (const struct parcel *parcel; r >= 0 && (parcel = belt_take(&relay->belt));)
        r = relay_deliver(relay, parcel);
    relay->result = MIN(r, 0);
    belt_refuse(&relay->belt);
    return NULL;
}

/* Gives the room for what the parcel holds, or NULL. */
static void *relay_pack(struct relay *relay, enum parcel_kind kind, size_t channel, size_t size)
{
    struct parcel *parcel = belt_give(&relay->belt, sizeof(*parcel) + size);
    if (!parcel)
        return NULL;
    *parcel = (struct parcel){kind, channel};
    return parcel + 1;
}

/* The same, after a copy of the series if the thread's is out of date. */
static void *relay_pack_for(struct relay *relay, enum parcel_kind kind, const struct series *series,
                            size_t size)
{
    size_t channel = series->channel->number;
    if (relay->sent[channel].series != series || relay->sent[channel].edition != series->edition) {
        struct series *copy = relay_pack(relay, PARCEL_SERIES, channel, sizeof(*copy));
        if (!copy)
            return NULL;
        *copy = *series;
        relay->sent[channel].series = series;
        relay->sent[channel].edition = series->edition;
    }
    return relay_pack(relay, kind, channel, size);
}

int relay_readings(struct relay *relay, const struct readings *readings)
{
    if (!relay->threaded)
        return relay->visitor->readings(relay->context, readings);

    size_t size = readings->count * sizeof(*readings->times);
    struct readings *copy =
        relay_pack_for(relay, PARCEL_READINGS, readings->series, sizeof(*copy) + 2 * size);
    if (!copy)
        return -ENOMEM;
    *copy = *readings;
    memcpy(mempcpy(copy + 1, readings->times, size), readings->values, size);
    return 0;
}

int relay_leap(struct relay *relay, const struct leap *leap)
{
    if (!relay->threaded)
        return relay->visitor->leap(relay->context, leap);

    struct leap *copy = relay_pack_for(relay, PARCEL_LEAP, leap->series, sizeof(*copy));
    if (!copy)
        return -ENOMEM;
    *copy = *leap;
    return 0;
}

int relay_init(struct relay *relay, const struct run *run, const struct stream_visitor *visitor,
               void *context)
{
    *relay = (struct relay){.visitor = visitor,
                            .context = context,
                            .sent = calloc(run->channels.count + 1, sizeof(*relay->sent)),
                            .copies = calloc(run->channels.count + 1, sizeof(*relay->copies))};
    if (!relay->sent || !relay->copies)
        return -ENOMEM;
    relay->threaded = run->size >= BELT_REEL_MIN && belt_start(&relay->belt, relay_run, relay);
    return 0;
}

int relay_finish(struct relay *relay)
{
    if (relay->threaded) {
        belt_end(&relay->belt);
        belt_join(&relay->belt);
    }
    relay->threaded = false;
    return relay->result;
}

void relay_deinit(struct relay *relay)
{
    relay_finish(relay);
    free(TAKE(relay->sent));
    free(TAKE(relay->copies));
}
