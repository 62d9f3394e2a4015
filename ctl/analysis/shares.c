#include "ctl/analysis/shares.h"

/* A reading this far into a pause tells of other work, and yields to a recorded neighbour. */
#define FAR_NS (250 * NS_PER_MS)

_Static_assert(READINGS_MAX <= UINT16_MAX, "a share numbers its readings in 16 bits");

struct name_place {
    uint32_t open;   /* its index in `open`, while it is there */
    uint32_t latest; /* the index of its latest share, if that share has its name */
    int64_t since;
    size_t low; /* the first reading at or after `since` */
};

int shares_init(struct shares *shares, const struct run *run, const edge_array *edges)
{
    size_t names = edges->count > 0 ? run->names.all.count : 1;
    *shares = (struct shares){.recorded = &run->recording,
                              .edges = edges,
                              .allowance = allowance_for(run->size),
                              .open = calloc(names, sizeof(*shares->open)),
                              .places = calloc(names, sizeof(*shares->places))};
    return shares->open && shares->places ? 0 : -ENOMEM;
}

void shares_deinit(struct shares *shares)
{
    ARRAY_FREE(&shares->recording);
    ARRAY_FREE(&shares->by_name);
    free(TAKE(shares->open));
    free(TAKE(shares->places));
}

static inline void shares_toggle(struct shares *shares, uint32_t name, bool open)
{
    if (open) {
        shares->places[name].open = (uint32_t)shares->open_count;
        shares->open[shares->open_count++] = name;
    } else {
        uint32_t last = shares->open[--shares->open_count];
        shares->open[shares->places[name].open] = last;
        shares->places[last].open = shares->places[name].open;
    }
}

/* Channels take turns at about the same time, so the way back is short. */
static void shares_seek(struct shares *shares, int64_t time)
{
    const struct edge *edges = shares->edges->items;
    size_t from = shares->passed, at = from;
    for (; at > 0 && edges[at - 1].time > time; at--)
        shares_toggle(shares, edges[at - 1].name, !edges[at - 1].opens);
    for (; at < shares->edges->count && edges[at].time <= time; at++)
        shares_toggle(shares, edges[at].name, edges[at].opens);
    shares->passed = at;
    allowance_spend(&shares->allowance, MAX(at, from) - MIN(at, from));
}

static bool shares_is_near(const struct shares *shares, size_t i)
{
    return windows_touch(shares->recorded, shares->times[i] - FAR_NS, shares->times[i] + FAR_NS);
}

/* Of the time from `start` to `end`, which lies between reading `i` and the one before. */
static inline struct split shares_split(const struct shares *shares, size_t i, int64_t start,
                                        int64_t end)
{
    int64_t wait = shares->times[i] - shares->times[i - 1];
    double length = (double)(end - start);
    double middle = (double)(start - shares->times[i - 1]) + length / 2;
    double late = shares->rates ? length : length * middle / (double)wait;
    if (!shares->unbroken && wait > FAR_NS && !shares->rates &&
        shares_is_near(shares, i) != shares_is_near(shares, i - 1))
        late = shares_is_near(shares, i) ? length : 0;
    return (struct split){length - late, late};
}

static void shares_split_all(struct shares *shares)
{
    const int64_t *times = shares->times;
    double part = shares->rates ? 1 : 0.5;
    for (size_t i = 1; i < shares->count; i++) {
        double length = (double)(times[i] - times[i - 1]);
        shares->splits[i] = shares->unbroken ? (struct split){(1 - part) * length, part * length}
                                             : shares_split(shares, i, times[i - 1], times[i]);
    }
}

/* The first reading at or after `time`, from `i` on; or the count. */
static size_t shares_find(const struct shares *shares, size_t i, int64_t time)
{
    while (i + 8 < shares->count && shares->times[i + 8] < time)
        i += 8;
    while (i < shares->count && shares->times[i] < time)
        i++;
    return i;
}

/* Time that is to be a name's, with what shares_find gives for its start and its end. */
struct claim {
    uint32_t name;
    int64_t start, end;
    size_t low, high;
};

static inline int shares_add(struct shares *shares, share_array *all, uint32_t *latest,
                             struct claim claim)
{
    const int64_t *times = shares->times;
    struct share share = {.name = claim.name,
                          .low = (uint16_t)claim.low,
                          .high = (uint16_t)claim.high,
                          .length = MIN(claim.end, times[shares->count - 1]) - claim.start};
    bool holds = claim.low < claim.high;
    if (!holds && share.length <= 0)
        return 0;
    if (holds && claim.low > 0)
        share.front = shares_split(shares, claim.low, claim.start, times[claim.low]);
    if (claim.high < shares->count)
        share.back =
            shares_split(shares, claim.high, MAX(claim.start, times[claim.high - 1]), claim.end);

    /* However many ranges lie between two readings, they make one share. */
    struct share *before = *latest < all->count ? &all->items[*latest] : NULL;
    if (!holds && before && before->name == claim.name && before->high == claim.high) {
        before->length += share.length;
        before->back.early += share.back.early;
        before->back.late += share.back.late;
        return 0;
    }
    *latest = (uint32_t)all->count;
    return ARRAY_PUSH(all, share);
}

static int shares_add_recorded(struct shares *shares, share_array *all, uint32_t *latest,
                               struct claim claim)
{
    if (shares->unbroken)
        return shares_add(shares, all, latest, claim);

    const windows *recorded = shares->recorded;
    struct claim part = {.name = claim.name, .high = claim.low};
    int r = 0;
    for (size_t i = windows_find(recorded, claim.start);
         r == 0 && i < recorded->count && recorded->items[i].start < claim.end; i++) {
        part.start = MAX(claim.start, recorded->items[i].start);
        part.end = MIN(claim.end, recorded->items[i].end);
        part.low = shares_find(shares, part.high, part.start);
        part.high = shares_find(shares, part.low, part.end);
        r = shares_add(shares, all, latest, part);
        allowance_spend(&shares->allowance, 1);
    }
    return r;
}

static int shares_credit(struct shares *shares, uint32_t name, int64_t end, size_t high)
{
    struct name_place *place = &shares->places[name];
    if (!allowance_spend(&shares->allowance, STEPS_PER_ROW) ||
        !allowance_hold(&shares->allowance, shares->by_name.count * sizeof(struct share)))
        return 0;
    return shares_add_recorded(shares, &shares->by_name, &place->latest,
                               (struct claim){name, place->since, end, place->low, high});
}

static int shares_sweep(struct shares *shares)
{
    int64_t end = shares->times[shares->count - 1] + 1;
    shares_seek(shares, shares->times[0]);
    for (size_t i = 0; i < shares->open_count; i++) {
        shares->places[shares->open[i]].since = shares->times[0];
        shares->places[shares->open[i]].low = 0;
    }

    for (size_t later = 0; shares->passed < shares->edges->count; shares->passed++) {
        struct edge edge = shares->edges->items[shares->passed];
        if (edge.time >= end)
            break;
        later = shares_find(shares, later, edge.time);
        if (!edge.opens && shares_credit(shares, edge.name, edge.time, later) < 0)
            return -ENOMEM;
        shares->places[edge.name].since = edge.time;
        shares->places[edge.name].low = later;
        shares_toggle(shares, edge.name, edge.opens);
    }
    for (size_t i = 0; i < shares->open_count; i++)
        if (shares_credit(shares, shares->open[i], end, shares->count) < 0)
            return -ENOMEM;
    return 0;
}

static int shares_renew(struct shares *shares, const struct readings *readings)
{
    struct claim all = {.start = readings->times[0],
                        .end = readings->times[readings->count - 1] + 1,
                        .high = readings->count};
    memcpy(shares->times, readings->times, readings->count * sizeof(*shares->times));
    shares->count = readings->count;
    shares->rates = readings->rates;
    shares->unbroken = windows_overlap(shares->recorded, all.start, all.end) == all.end - all.start;
    shares_split_all(shares);

    shares->recording.count = shares->by_name.count = 0;
    int r = shares_add_recorded(shares, &shares->recording, &(uint32_t){0}, all);
    return r < 0 || shares->gave_up ? r : shares_sweep(shares);
}

int shares_update(struct shares *shares, const struct readings *readings)
{
    bool same = readings->count == shares->count && readings->rates == shares->rates &&
                memcmp(readings->times, shares->times, shares->count * sizeof(*shares->times)) == 0;
    if (!same && shares_renew(shares, readings) < 0)
        return -ENOMEM;

    /* A share takes time for each of its readings, but far less than a step. */
    size_t steps = 4 * shares->by_name.count;
    ARRAY_FOREACH(share, &shares->by_name)
        steps += (size_t)(share->high - share->low) / 8;
    shares->gave_up |= !allowance_spend(&shares->allowance, steps);
    if (shares->gave_up)
        shares->by_name.count = 0;
    return 0;
}

struct values {
    const double *items;
    const struct split *splits;
    size_t count, first;
    bool constant; /* as limits, clocks and flags mostly are */

    /* Ranges that last for all the readings are usual, and they share one result. */
    size_t low, high;
    struct tally inside; /* its integral is in nanoseconds */
};

static inline double values_weigh(const struct values *values, size_t i, struct split split)
{
    return split.early * values->items[i - 1] + split.late * values->items[i];
}

static inline struct tally values_inside(struct values *values, size_t low, size_t high)
{
    if (low == values->low && high == values->high)
        return values->inside;

    struct tally inside = {.min = INFINITY, .max = -INFINITY};
    if (low < high && low >= values->first)
        inside.sum = inside.min = inside.max = values->items[low];
    for (size_t i = low + 1; i < high; i++) {
        double value = values->items[i];
        inside.integral += values_weigh(values, i, values->splits[i]);
        inside.sum += value;
        inside.min = MIN(inside.min, value);
        inside.max = MAX(inside.max, value);
    }
    values->low = low;
    values->high = high;
    return values->inside = inside;
}

static inline void share_apply(const struct share *share, struct values *values,
                               struct tally *tally)
{
    size_t low = share->low, high = share->high;
    int64_t count = (int64_t)(high - MIN(MAX(low, values->first), high));
    struct tally added;
    if (values->constant) {
        added.min = added.max = values->items[0];
        added.integral = (double)share->length * added.min;
        added.sum = (double)count * added.min;
    } else {
        added = values_inside(values, low, high);
        if (low > 0)
            added.integral += values_weigh(values, low, share->front);
        if (high < values->count)
            added.integral += values_weigh(values, high, share->back);
    }
    added.count = count;
    added.seconds = seconds(share->length);
    added.integral *= seconds(1);
    tally_merge(tally, &added);
}

void shares_apply(const struct shares *shares, const struct readings *readings,
                  struct tally *recording, struct tally *by_name, size_t stride)
{
    const double *items = readings->values;
    struct values values = {
        .items = items,
        .splits = shares->splits,
        .count = readings->count,
        .first = readings_first(readings),
        .constant = memcmp(items, items + 1, (readings->count - 1) * sizeof(*items)) == 0};
    for (size_t i = 0; by_name && i < shares->by_name.count; i++)
        share_apply(&shares->by_name.items[i], &values,
                    &by_name[shares->by_name.items[i].name * stride]);
    ARRAY_FOREACH(share, &shares->recording)
        share_apply(share, &values, recording);
}
