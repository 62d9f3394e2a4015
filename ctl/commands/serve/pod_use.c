#include "ctl/commands/serve/pod_use.h"

#include "ctl/energy/tenancy.h"
#include "ctl/energy/tolerances.h"
#include "proto/base/text.h"
#include "proto/catalogue.h"

/* Loads and power are not read in step, so shares go by the loads nearby. Where those show no work,
 * the search goes further. */
#define NEAR_NS (200 * NS_PER_MS)
#define FAR_NS NS_PER_S

/* A pod that has left the GPU stays this long, so that every scraper sees its last joules. */
#define LINGER_NS (600 * NS_PER_S)

/* The estimate of idle draw is a moving mean over about this much idle time. */
#define REST_MEMORY_S 5.0

/* The mean load from `start` to `end`, or NAN if there is no reading. */
static double spans_mean(const load_spans *spans, int64_t start, int64_t end)
{
    double sum = NAN;
    ARRAY_FOREACH(span, spans) {
        int64_t overlap = MIN(span->end, end) - MAX(span->start, start);
        if (overlap > 0)
            sum = fmax(sum, 0) + span->load * (double)overlap;
    }
    return sum / (double)(end - start);
}

/* A reading stands for the time since the one before, and the first for one interval. With a long
 * interval, energy is divided before the next reading comes, so the latest is presumed to hold. */
static void spans_take(load_spans *spans, const struct gauge *gauge, int64_t now)
{
    const struct series_record *series = gauge->series;
    int64_t delay = series->lag_ns + MAX(series->window_ns - series->interval_ns, 0) / 2;
    ARRAY_FOREACH(reading, &gauge->fresh) {
        int64_t length = series->interval_ns, end = reading->time - delay;
        if (reading > gauge->fresh.items)
            length = MIN(reading->time - reading[-1].time, 2 * length);
        ARRAY_PUSH(spans, (struct load_span){end - length, end, .load = reading->value});
    }
    double latest = gauge_value(gauge, now);
    if (!isnan(latest))
        ARRAY_PUSH(spans,
                   (struct load_span){gauge->latest.time - delay, now, latest, .presumed = true});
}

static void spans_forget(load_spans *spans, int64_t before)
{
    size_t kept = 0;
    ARRAY_FOREACH(span, spans)
        if (span->end >= before && !span->presumed)
            spans->items[kept++] = *span;
    spans->count = kept;
}

static char *text_copy(const char *text)
{
    return text ? strdup(text) : NULL;
}

static struct pod_tenant *pod_use_get(struct pod_use *use, const struct workload *workload)
{
    const char *pod = workload->pod ?: workload->pod_uid;
    ARRAY_FOREACH(tenant, &use->tenants)
        if (text_equal(tenant->pod, pod) && text_equal(tenant->namespace, workload->namespace) &&
            text_equal(tenant->container, workload->container))
            return tenant;
    ARRAY_PUSH(&use->tenants,
               (struct pod_tenant){text_copy(workload->namespace), text_copy(pod),
                                   text_copy(workload->container), .busy = NAN, .bytes = NAN});
    return &use->tenants.items[use->tenants.count - 1];
}

static void pod_tenant_deinit(struct pod_tenant *tenant)
{
    free(tenant->namespace);
    free(tenant->pod);
    free(tenant->container);
    ARRAY_FREE(&tenant->loads);
}

static void sum_add(double *sum, double value)
{
    if (!isnan(value))
        *sum = fmax(*sum, 0) + value;
}

void pod_use_take(struct pod_use *use, const struct gauges *gauges, const char *gpu)
{
    size_t kept = 0;
    int64_t before = gauges->time - 2 * (ENERGY_TOTAL_DELAY_NS + FAR_NS);
    spans_forget(&use->busy, before);
    ARRAY_FOREACH(tenant, &use->tenants) {
        tenant->busy = tenant->bytes = NAN;
        spans_forget(&tenant->loads, before);
        if (tenant->pod && gauges->time - tenant->seen > LINGER_NS)
            pod_tenant_deinit(tenant);
        else
            use->tenants.items[kept++] = *tenant;
    }
    use->tenants.count = kept;

    ARRAY_FOREACH(gauge, &gauges->all) {
        int metric =
            text_equal(gauge->series->gpu, gpu) ? catalogue_find(gauge->series->metric) : -1;
        if (metric == METRIC_BUSY)
            spans_take(&use->busy, gauge, gauges->time);
        if (metric < 0 || !gauge->series->pid)
            continue;
        struct pod_tenant *tenant = pod_use_get(use, &gauge->series->workload);
        tenant->seen = gauges->time;
        if (metric == METRIC_PROCESS_MEMORY)
            sum_add(&tenant->bytes, gauge_value(gauge, gauges->time));
        if (metric == METRIC_PROCESS_BUSY) {
            sum_add(&tenant->busy, gauge_value(gauge, gauges->time));
            spans_take(&tenant->loads, gauge, gauges->time);
        }
    }
}

/* The sum of the tenants' mean loads, or NAN if none has a reading. */
static double pod_use_load(const struct pod_use *use, int64_t start, int64_t end)
{
    double all = NAN;
    ARRAY_FOREACH(tenant, &use->tenants)
        sum_add(&all, spans_mean(&tenant->loads, start, end));
    return all;
}

/* A GPU that a process has open keeps its clocks up, so that idle draw is preferred to the draw of
 * an unused GPU. */
static void pod_use_note_rest(struct pod_use *use, bool occupied, double watts, double length_s)
{
    if (occupied < use->rested_occupied)
        return;
    bool first = use->resting_watts == 0 || occupied > use->rested_occupied;
    use->resting_watts +=
        (watts - use->resting_watts) * (first ? 1 : fmin(length_s / REST_MEMORY_S, 1));
    use->rested_occupied = occupied;
}

static void pod_use_allocate(struct pod_use *use, const struct card_draw *card, int64_t start,
                             int64_t end, double joules)
{
    double length_s = (double)(end - start) / NS_PER_S;
    int64_t reach = pod_use_load(use, start - NEAR_NS, end + NEAR_NS) > 0 ? NEAR_NS : FAR_NS;
    double all = pod_use_load(use, start - reach, end + reach);
    double busy = spans_mean(&use->busy, start - reach, end + reach);
    struct allocation whole =
        tenant_allocate(card, (struct tenant_share){.part = 1}, joules, length_s);

    if (all > 0) {
        use->idle_joules += whole.idle;
        ARRAY_FOREACH(tenant, &use->tenants)
            tenant->joules +=
                whole.own * fmax(spans_mean(&tenant->loads, start - reach, end + reach), 0) / all;
    } else if (busy <= WORKING_BUSY || (isnan(busy) && all == 0)) {
        use->idle_joules += joules;
        if (!(busy > 0))
            pod_use_note_rest(use, all == 0, joules / length_s, length_s);
    } else {
        use->idle_joules += whole.idle;
        use->unknown_joules += whole.own;
    }
}

void pod_use_divide(struct pod_use *use, const struct energy_total *total)
{
    int64_t start = use->through, end = total->through;
    double joules = total->joules - use->joules;
    use->joules = total->joules;
    use->through = end;
    if (!(joules > 0))
        return;

    /* The GPU's own counter fills a hole all at once, and nothing tells who worked in it. */
    double watts = joules * NS_PER_S / (double)(end - start);
    double limit = total->limit_watts ?: LIMIT_UNKNOWN_WATTS;
    if (!start || end - start > ENERGY_TOTAL_DELAY_NS || watts > LIMIT_BRIEF * limit) {
        use->unknown_joules += joules;
        return;
    }

    use->lowest_watts = fmin(use->lowest_watts ?: INFINITY, total->watts ?: watts);
    double guess = fmin(IDLE_USUAL_SHARE * (total->limit_watts ?: watts), use->lowest_watts);
    pod_use_allocate(use, &(struct card_draw){.idle_watts = use->resting_watts ?: guess}, start,
                     end, joules);
}

const struct pod_tenant *pod_use_sole_tenant(const struct pod_use *use, int64_t time)
{
    const struct pod_tenant *sole = NULL;
    ARRAY_FOREACH(tenant, &use->tenants) {
        if (!tenant->pod || tenant->seen != time)
            continue;
        if (sole)
            return NULL;
        sole = tenant;
    }
    return sole;
}

void pod_use_deinit(struct pod_use *use)
{
    ARRAY_FOREACH(tenant, &use->tenants)
        pod_tenant_deinit(tenant);
    ARRAY_FREE(&use->tenants);
    ARRAY_FREE(&use->busy);
}
