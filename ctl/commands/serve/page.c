#include "ctl/commands/serve/page.h"

#include <math.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

/* The daemon answers twice a second. After a longer silence, its figures are not shown. */
#define SILENCE_MAX_NS (5 * NS_PER_S)

static const struct pair unit_suffixes[] = {
    {"W", "_watts"},    {"B", "_bytes"}, {"B/s", "_bytes_per_second"}, {"Hz", "_hertz"},
    {"°C", "_celsius"}, {"1", "_ratio"}, {"FLOP/s", "_per_second"},
};

static void labels_add_gpu(const struct gpu_record *gpu, struct buffer *labels)
{
    labels_add(labels, "gpu", gpu->id);
    labels_add(labels, "pci", gpu->pci);
    labels_add(labels, "vendor", gpu->vendor);
    labels_add(labels, "model", gpu->name);
    labels_add(labels, "simulated", text_equal(gpu->vendor, "sim") ? "true" : NULL);
}

void page_add_metric(const struct page *page, struct family *family, enum metric metric,
                     double factor)
{
    for (size_t i = 0; i < page->snapshot->gpus.count; i++)
        family_add(family, &page->labels[i],
                   snapshot_gpu_value(&page->snapshot->gpus.items[i], metric, page->now) * factor);
}

static void page_add_identities(const struct page *page)
{
    struct family up = {page->out, "gpureel_gpu_up", .help = "Whether the GPU can be read"};
    struct family info = {page->out, "gpureel_gpu_info", .help = "The GPU's number and driver"};
    const struct snapshot_gpu *gpus = page->snapshot->gpus.items;
    for (size_t i = 0; i < page->snapshot->gpus.count; i++)
        family_add(&up, &page->labels[i], snapshot_gpu_is_up(&gpus[i]));

    CLEANUP(buffer_deinit) struct buffer labels = {0};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        labels_copy(&labels, &page->labels[i]);
        labels_add_number(&labels, "index", gpus[i].index.value);
        labels_add(&labels, "driver", gpus[i].record->driver);
        family_add(&info, &labels, gpus[i].index.set ? 1 : NAN);
    }
}

/* A vendor of which the host has no hardware has no series. */
static void page_add_drivers(const struct page *page)
{
    struct family up = {page->out, "gpureel_driver_up",
                        .help = "Whether the vendor's driver and library list its GPUs"};
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    ARRAY_FOREACH(backend, &page->snapshot->status->backends) {
        bool present = backend->failed;
        ARRAY_FOREACH(gpu, &page->snapshot->gpus)
            present |= text_equal(gpu->record->vendor, backend->vendor);
        buffer_clear(&labels);
        labels_add(&labels, "vendor", backend->vendor);
        family_add(&up, &labels, present ? (double)!backend->failed : NAN);
    }
}

static void name_of_metric(struct buffer *name, const struct metric_info *info)
{
    const char *unit =
        pair_list_get((pair_list){unit_suffixes, COUNT_OF(unit_suffixes)}, info->unit);
    buffer_clear(name);
    buffer_printf(name, "gpureel_");
    name_append(name, info->name);
    buffer_printf(name, "%s%s", unit ?: "", info->kind == KIND_TOTAL ? "_total" : "");
}

static void page_add_metrics(const struct page *page)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = &catalogue[metric];
        if (metric == METRIC_ENERGY || throttle_reason(info->name))
            continue;

        bool total = info->kind == KIND_TOTAL;
        name_of_metric(&name, info);
        page_add_metric(page,
                        &(struct family){page->out, buffer_text(&name), .help = info->summary,
                                         .counter = total},
                        metric, 1);
    }
}

/* The mean of the latest batch, since one sample may cover only a millisecond. */
static double counter_value(const struct gauge *gauge, int64_t now)
{
    double latest = gauge_value(gauge, now), sum = 0;
    if (isnan(latest) || gauge->fresh.count == 0)
        return latest;
    ARRAY_FOREACH(reading, &gauge->fresh)
        sum += reading->value;
    return sum / (double)gauge->fresh.count;
}

void page_add_counter(const struct page *page, const char *name, enum counter counter)
{
    const struct metric_info *info = &counter_catalogue[counter];
    struct family family = {page->out, name, .help = info->summary};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        const char *id = page->snapshot->gpus.items[i].record->id;
        family_add(
            &family, &page->labels[i],
            counter_value(gauges_find(&page->snapshot->gauges, id, info->name, 0), page->now));
    }
}

static void page_add_counters(const struct page *page)
{
    CLEANUP(buffer_deinit) struct buffer name = {0}, labels = {0};
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        name_of_metric(&name, &counter_catalogue[counter]);
        page_add_counter(page, buffer_text(&name), counter);
    }

    struct family family = {page->out, "gpureel_vendor_counter",
                            .help = "A hardware counter under its vendor's name"};
    ARRAY_FOREACH(gauge, &page->snapshot->gauges.all) {
        const struct series_record *series = gauge->series;
        if (!series->counter_set || counter_find(series->metric) >= 0)
            continue;
        for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
            if (!text_equal(page->snapshot->gpus.items[i].record->id, series->gpu))
                continue;
            labels_copy(&labels, &page->labels[i]);
            labels_add(&labels, "name", series->metric);
            family_add(&family, &labels, counter_value(gauge, page->now));
        }
    }
}

static void page_add_throttling(const struct page *page)
{
    struct family family = {page->out, "gpureel_throttled",
                            .help = "Whether the GPU is slowed for that reason"};
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *reason = throttle_reason(catalogue[metric].name);
        for (size_t i = 0; reason && i < page->snapshot->gpus.count; i++) {
            labels_copy(&labels, &page->labels[i]);
            labels_add(&labels, "reason", reason);
            family_add(&family, &labels,
                       snapshot_gpu_value(&page->snapshot->gpus.items[i], metric, page->now));
        }
    }
}

/* Prometheus sees no increase in a series' first sample, so alerts need sums that start at 0. */
static void page_add_event_sums(const struct page *page)
{
    struct family family = {page->out, "gpureel_driver_errors_total",
                            "Events from the driver, such as XID errors, by severity",
                            .counter = true};
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        int64_t sums[HEALTH_LEVELS] = {0};
        ARRAY_FOREACH(event, &page->snapshot->gpus.items[i].events)
            sums[event_meaning(event->name, event->code).level] += event->count;
        for (enum health_level level = 0; level < HEALTH_LEVELS; level++) {
            labels_copy(&labels, &page->labels[i]);
            labels_add(&labels, "severity", health_level_name(level));
            family_add(&family, &labels, (double)sums[level]);
        }
    }
}

static void page_add_events(const struct page *page)
{
    struct family family = {page->out, "gpureel_driver_events_total",
                            "Events from the driver, such as XID errors, by code", .counter = true};
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        ARRAY_FOREACH(event, &page->snapshot->gpus.items[i].events) {
            struct event_meaning meaning = event_meaning(event->name, event->code);
            labels_copy(&labels, &page->labels[i]);
            labels_add(&labels, "event", event->name);
            labels_add_number(&labels, "code", event->code);
            labels_add(&labels, "severity", health_level_name(meaning.level));
            labels_add(&labels, "meaning", meaning.text);
            family_add(&family, &labels, (double)event->count);
        }
    }
}

static void page_add_energy(const struct page *page, int64_t interval_ns)
{
    struct family energy = {page->out, "gpureel_energy_joules_total", ENERGY_HELP, .counter = true};
    page_add_metric(page, &energy, METRIC_ENERGY, 1);

    struct family error = {page->out, "gpureel_energy_error_joules_total",
                           "By how much power and the GPU's energy counter have disagreed",
                           .counter = true};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        struct snapshot_gpu *gpu = &page->snapshot->gpus.items[i];
        bool compared = gpu->energy_total.has_counter &&
                        !isnan(snapshot_gpu_value(gpu, METRIC_ENERGY, page->now));
        family_add(&error, &page->labels[i], compared ? gpu->energy_total.error_joules : NAN);
    }

    struct family peak = {page->out, "gpureel_power_peak_watts",
                          .help = "The highest power sample of the last scrape interval"};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++)
        family_add(&peak, &page->labels[i],
                   snapshot_gpu_peak(&page->snapshot->gpus.items[i], page->now, interval_ns));
}

void labels_add_pod(struct buffer *labels, const struct pod_tenant *tenant)
{
    labels_add(labels, "namespace", tenant->namespace);
    labels_add(labels, "pod", tenant->pod);
    labels_add(labels, "container", tenant->container);
}

/* Adds a series of a pod's `tenant`, or else of the `rest` that is no pod's. */
static void page_add_part(const struct page *page, struct family *family, size_t gpu,
                          const struct pod_tenant *tenant, const char *rest, double value)
{
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    labels_copy(&labels, &page->labels[gpu]);
    labels_add(&labels, "UUID", page->snapshot->gpus.items[gpu].record->id);
    if (tenant && tenant->pod)
        labels_add_pod(&labels, tenant);
    else
        labels_add(&labels, "rest", rest);
    family_add(family, &labels, value);
}

static void page_add_pods(const struct page *page)
{
    struct family busy = {page->out, "gpureel_pod_busy_ratio",
                          .help = "Share of time in which the GPU ran the pod's work"};
    struct family memory = {page->out, "gpureel_pod_memory_bytes",
                            .help = "Device memory of the pod's processes"};
    struct family energy = {page->out, "gpureel_pod_energy_joules_total",
                            "The pod's own part of the GPU's energy", .counter = true};
    struct snapshot_gpu *gpus = page->snapshot->gpus.items;
    size_t count = page->snapshot->gpus.count;
    for (size_t i = 0; i < count; i++)
        ARRAY_FOREACH(tenant, &gpus[i].pod_use.tenants)
            page_add_part(page, &busy, i, tenant, "host", tenant->busy);
    for (size_t i = 0; i < count; i++)
        ARRAY_FOREACH(tenant, &gpus[i].pod_use.tenants)
            page_add_part(page, &memory, i, tenant, "host", tenant->bytes);

    for (size_t i = 0; i < count; i++) {
        struct pod_use *use = &gpus[i].pod_use;
        if (isnan(snapshot_gpu_value(&gpus[i], METRIC_ENERGY, page->now)))
            continue;
        pod_use_divide(use, &gpus[i].energy_total);
        ARRAY_FOREACH(tenant, &use->tenants)
            page_add_part(page, &energy, i, tenant, "host", tenant->joules);
        page_add_part(page, &energy, i, NULL, "idle", use->idle_joules);
        page_add_part(page, &energy, i, NULL, "unknown", use->unknown_joules);
    }
}

/* A counter that has never moved, as in some virtual machines, has no series. */
static void page_add_cpu(const struct page *page)
{
    const struct gauges *gauges = &page->snapshot->gauges;
    const struct metric_info *power = &catalogue[METRIC_CPU_POWER];
    const struct metric_info *energy = &catalogue[METRIC_CPU_ENERGY];
    double joules = gauge_value(gauges_find(gauges, DEVICE_HOST, energy->name, 0), page->now);
    if (!(joules > 0))
        return;
    family_add(&(struct family){page->out, "gpureel_cpu_energy_joules_total", energy->summary,
                                .counter = true},
               NULL, joules);
    family_add(&(struct family){page->out, "gpureel_cpu_power_watts", .help = power->summary}, NULL,
               gauge_value(gauges_find(gauges, DEVICE_HOST, power->name, 0), page->now));
}

static void count_write(struct buffer *out, const char *name, const char *help, int64_t count)
{
    family_add(&(struct family){out, name, help, .counter = true}, NULL, (double)count);
}

static void page_add_totals(const struct page *page)
{
    const struct service_totals *totals = &page->snapshot->status->totals;
    count_write(page->out, "gpureel_gaps_total", "Gaps in sampling or recording", totals->gaps);
    count_write(page->out, "gpureel_dropped_events_total",
                "Applications' ranges, marks and values that were dropped", totals->dropped_events);
    count_write(page->out, "gpureel_sampler_restarts_total",
                "Samplers replaced after a crash or hang", totals->sampler_restarts);
}

void page_write(struct snapshot *snapshot, int64_t interval_ns, bool dcgm, struct buffer *out)
{
    struct page page = {.snapshot = snapshot, .now = gauges_now(&snapshot->gauges), .out = out};
    bool current = snapshot->connected && page.now - snapshot->gauges.time <= SILENCE_MAX_NS;
    family_add(&(struct family){out, "gpureel_up", .help = "Whether the daemon answers"}, NULL,
               current);
    if (!current)
        return;

    page.labels = calloc(snapshot->gpus.count + 1, sizeof(*page.labels));
    for (size_t i = 0; i < snapshot->gpus.count; i++)
        labels_add_gpu(snapshot->gpus.items[i].record, &page.labels[i]);
    page_add_totals(&page);
    page_add_drivers(&page);
    page_add_identities(&page);
    page_add_energy(&page, interval_ns);
    page_add_cpu(&page);
    page_add_metrics(&page);
    page_add_counters(&page);
    page_add_throttling(&page);
    page_add_event_sums(&page);
    page_add_events(&page);
    page_add_sessions(&page);
    if (snapshot_names_pods(snapshot))
        page_add_pods(&page);
    if (dcgm)
        page_add_dcgm(&page);

    for (size_t i = 0; i < snapshot->gpus.count; i++)
        buffer_deinit(&page.labels[i]);
    free(page.labels);
}
