/* The page that a scrape gets, in Prometheus's text format: our own series, those of pods and
 * sessions, and those of dcgm-exporter. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "ctl/commands/serve/snapshot.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

/* The daemon answers twice a second. After a longer silence, its figures are not shown. */
#define SILENCE_MAX_NS (5 * NS_PER_S)

#define ENERGY_HELP "Energy used since the endpoint started"

struct page {
    struct snapshot *snapshot;
    int64_t now; /* on the daemon's clock */
    struct buffer *out;
    struct buffer *labels; /* for each of the snapshot's GPUs */
};

/* The series of one metric name. Set the first four members. Without series, nothing is written. */
struct family {
    struct buffer *out;
    const char *name;
    const char *help;
    bool counter;
    bool begun;
};

static const struct pair unit_suffixes[] = {
    {"W", "_watts"},    {"B", "_bytes"}, {"B/s", "_bytes_per_second"}, {"Hz", "_hertz"},
    {"°C", "_celsius"}, {"1", "_ratio"}, {"FLOP/s", "_per_second"},
};

/* Adds a series, unless its value is NAN. `labels` may be NULL. */
static void family_add(struct family *family, const struct buffer *labels, double value)
{
    struct buffer *out = family->out;
    if (isnan(value))
        return;
    if (!family->begun)
        buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                      family->counter ? "counter" : "gauge");
    family->begun = true;

    buffer_append(out, family->name, strlen(family->name));
    if (labels && labels->size > 0) {
        buffer_append(out, "{", 1);
        buffer_append(out, labels->data, labels->size);
        buffer_append(out, "}", 1);
    }
    buffer_printf(out, " %.15g\n", value);
}

/* The format has an escape for a newline, but would pass other control characters raw. */
static void labels_append_line(struct buffer *labels, const char *text, size_t length)
{
    CLEANUP(buffer_deinit) struct buffer line = {0}, printable = {0};
    buffer_printf(&line, "%.*s", (int)length, text);
    text_append_printable(&printable, buffer_text(&line));
    for (text = buffer_text(&printable); *text; text++) {
        if (*text == '\\' || *text == '"')
            buffer_append(labels, "\\", 1);
        buffer_append(labels, text, 1);
    }
}

/* Appends a label, unless its value is NULL. What could steer a terminal is spelled out. */
static void labels_add(struct buffer *labels, const char *name, const char *value)
{
    if (!value)
        return;

    buffer_printf(labels, "%s%s=\"", labels->size > 0 ? "," : "", name);
    for (const char *newline; (newline = strchr(value, '\n')); value = newline + 1) {
        labels_append_line(labels, value, (size_t)(newline - value));
        buffer_printf(labels, "\\n");
    }
    labels_append_line(labels, value, strlen(value));
    buffer_printf(labels, "\"");
}

static void labels_add_number(struct buffer *labels, const char *name, int64_t value)
{
    buffer_printf(labels, "%s%s=\"%jd\"", labels->size > 0 ? "," : "", name, (intmax_t)value);
}

/* Makes `labels` a copy of `other`, to add to. */
static void labels_copy(struct buffer *labels, const struct buffer *other)
{
    buffer_clear(labels);
    buffer_append(labels, other->data, other->size);
}

/* Appends `text` with an underscore for each byte that a name may not have. */
static void name_append(struct buffer *name, const char *text)
{
    for (; *text; text++)
        buffer_printf(name, "%c", isalnum((unsigned char)*text) ? *text : '_');
}

static void gpu_label(const struct gpu_record *gpu, struct buffer *labels)
{
    labels_add(labels, "gpu", gpu->id);
    labels_add(labels, "pci", gpu->pci);
    labels_add(labels, "vendor", gpu->vendor);
    labels_add(labels, "model", gpu->name);
    labels_add(labels, "simulated", text_equal(gpu->vendor, "sim") ? "true" : NULL);
}

/* Adds each GPU's value of a metric, times `factor`. */
static void page_add_metric(const struct page *page, struct family *family, enum metric metric,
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

static void page_add_counter(const struct page *page, const char *name, enum counter counter)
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

/* These are dcgm-exporter's labels. */
static void labels_add_pod(struct buffer *labels, const struct pod_tenant *tenant)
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

/* Users choose the text of gpureel_session_info, and Prometheus refuses a whole page that is too
 * large or repeats a label, so no session may cause either.
 *
 * This is the most that one user's sessions add to the page. Only administrators lock a session, so
 * those are exempt. */
#define USER_BYTES_MAX ((size_t)256 << 10)

struct user_usage {
    const char *user;
    size_t bytes;
};

typedef ARRAY_OF(struct user_usage) user_usages;

static struct user_usage *usages_get(user_usages *usages, const char *user)
{
    ARRAY_FOREACH(usage, usages)
        if (text_equal(usage->user, user))
            return usage;
    ARRAY_PUSH(usages, (struct user_usage){user, 0});
    return &usages->items[usages->count - 1];
}

/* Of keys that give the same name, the first stays. */
static void run_label(const struct run_status *run, struct buffer *labels)
{
    labels_add(labels, "session", run->name);
    labels_add_number(labels, "run", run->run);
    labels_add(labels, "user", run->user);
    labels_add(labels, "state", run->state);
    labels_add(labels, "locked", run->locked ? "true" : "false");

    CLEANUP(buffer_deinit) struct buffer name = {0}, used = {0};
    ARRAY_FOREACH(label, &run->labels) {
        buffer_clear(&name);
        buffer_printf(&name, " label_");
        name_append(&name, label->key);
        buffer_printf(&name, " ");
        if (strstr(buffer_text(&used), buffer_text(&name)))
            continue;
        buffer_printf(&used, "%s", buffer_text(&name));
        name.data[name.size - 1] = '\0';
        labels_add(labels, buffer_text(&name) + 1, label->value);
    }
}

/* Unless the daemon lists everyone's sessions, all are our own, whatever it calls us in a pod. */
static bool snapshot_may_name(const struct snapshot *snapshot, const struct run_status *run)
{
    return run->user &&
           (!snapshot->user || !snapshot->status->all_users ||
            text_equal(run->user, snapshot->user) || text_equal(run->user, snapshot->uid));
}

static void page_add_run(const struct page *page, struct family *family,
                         const struct run_status *run, const struct buffer *own)
{
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    ARRAY_FOREACH(id, &run->gpus) {
        for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
            if (!text_equal(page->snapshot->gpus.items[i].record->id, *id))
                continue;
            labels_copy(&labels, &page->labels[i]);
            buffer_printf(&labels, ",%s", buffer_text(own));
            family_add(family, &labels, 1);
        }
    }
}

static void page_add_sessions(const struct page *page)
{
    struct family family = {page->out, "gpureel_session_info",
                            .help = "A live session has this GPU"};
    CLEANUP(array_cleanup) user_usages usages = {0};
    CLEANUP(buffer_deinit) struct buffer own = {0};
    int omitted = 0;

    ARRAY_FOREACH(run, &page->snapshot->status->runs) {
        if (!snapshot_may_name(page->snapshot, run))
            continue;
        struct user_usage *usage = usages_get(&usages, run->user);
        if (!run->locked && usage->bytes >= USER_BYTES_MAX) {
            omitted++;
            continue;
        }
        size_t before = page->out->size;
        buffer_clear(&own);
        run_label(run, &own);
        page_add_run(page, &family, run, &own);
        usage->bytes += run->locked ? 0 : page->out->size - before;
    }
    family_add(&(struct family){page->out, "gpureel_sessions_omitted",
                                .help = "Sessions left out because their user has too many"},
               NULL, omitted);
}

#define PER_MIB (1.0 / (1 << 20))

/* dcgm-exporter's default series, under its names up to release 4.8 and those from 4.9 on. */
static const struct dcgm_series {
    enum metric metric;
    const char *old_name;
    double old_factor;
    const char *new_name; /* in our unit */
} aliases[] = {
    {METRIC_CLOCK, "DCGM_FI_DEV_SM_CLOCK", 1e-6, "DCGM_FI_DEV_SM_CLOCK_HERTZ"},
    {METRIC_MEMORY_CLOCK, "DCGM_FI_DEV_MEM_CLOCK", 1e-6, "DCGM_FI_DEV_MEMORY_CLOCK_HERTZ"},
    {METRIC_MEMORY_TEMPERATURE, "DCGM_FI_DEV_MEMORY_TEMP", 1, "DCGM_FI_DEV_MEMORY_TEMP_CELSIUS"},
    {METRIC_TEMPERATURE, "DCGM_FI_DEV_GPU_TEMP", 1, "DCGM_FI_DEV_GPU_TEMP_CELSIUS"},
    {METRIC_POWER, "DCGM_FI_DEV_POWER_USAGE", 1, "DCGM_FI_DEV_BOARD_POWER_WATTS"},
    {METRIC_ENERGY, "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", 1e3,
     "DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL"},
    {METRIC_BUSY, "DCGM_FI_DEV_GPU_UTIL", 100, "DCGM_FI_DEV_GPU_UTIL_RATIO"},
    {METRIC_MEMORY_BUSY, "DCGM_FI_DEV_MEM_COPY_UTIL", 100, "DCGM_FI_DEV_MEMORY_UTIL_RATIO"},
    {METRIC_MEMORY_USED, "DCGM_FI_DEV_FB_USED", PER_MIB, "DCGM_FI_DEV_FB_USED_BYTES"},
    {METRIC_MEMORY_TOTAL, NULL, 0, "DCGM_FI_DEV_FB_CAPACITY_BYTES"},
    {METRIC_PCIE_TX, "DCGM_FI_PROF_PCIE_TX_BYTES", 1, "DCGM_FI_PROF_PCIE_TX_BYTES_PER_SECOND"},
    {METRIC_PCIE_RX, "DCGM_FI_PROF_PCIE_RX_BYTES", 1, "DCGM_FI_PROF_PCIE_RX_BYTES_PER_SECOND"},
    {METRIC_PCIE_REPLAYS, "DCGM_FI_DEV_PCIE_REPLAY_COUNTER", 1, "DCGM_FI_DEV_PCIE_REPLAY_TOTAL"},
    {METRIC_REMAP_FAILED, "DCGM_FI_DEV_ROW_REMAP_FAILURE", 1, "DCGM_FI_DEV_ROW_REMAP_FAILED"},
};

/* As NVML writes it: in capitals, with a domain of eight digits. */
static void labels_add_pci(struct buffer *labels, const char *pci)
{
    if (!pci)
        return;
    char text[32];
    int missing = 8 - (int)MIN(strcspn(pci, ":"), 8);
    snprintf(text, sizeof(text), "%.*s%s", missing, "00000000", pci);
    for (char *letter = text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    labels_add(labels, "pci_bus_id", text);
}

/* dcgm-exporter's releases differ on the host's and the driver's label, so both are given. */
static void gpu_label_as_dcgm(const struct snapshot_gpu *gpu, const char *host,
                              struct buffer *labels)
{
    const struct gpu_record *record = gpu->record;
    const char *slash = record->node ? strrchr(record->node, '/') : NULL;

    buffer_clear(labels);
    labels_add_number(labels, "gpu", gpu->index.value);
    labels_add(labels, "UUID", record->id);
    labels_add_pci(labels, record->pci);
    labels_add(labels, "device", slash ? slash + 1 : NULL);
    labels_add(labels, "modelName", record->name);
    labels_add(labels, "Hostname", host);
    labels_add(labels, "hostname", host);
    labels_add(labels, "DCGM_FI_DRIVER_VERSION", record->driver);
    labels_add(labels, "DCGM_FI_SYSTEM_DRIVER_VERSION", record->driver);
    labels_add(labels, "simulated", text_equal(record->vendor, "sim") ? "true" : NULL);
}

static void page_add_alias(const struct page *page, const char *name, enum metric metric,
                           double factor)
{
    bool is_energy = metric == METRIC_ENERGY;
    struct family family = {page->out, name, is_energy ? ENERGY_HELP : catalogue[metric].summary,
                            .counter = catalogue[metric].kind == KIND_TOTAL};
    if (name)
        page_add_metric(page, &family, metric, factor);
}

static void page_add_xid(const struct page *page, const char *name)
{
    struct family family = {page->out, name, .help = "The code of the latest XID error"};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        const struct snapshot_gpu *gpu = &page->snapshot->gpus.items[i];
        family_add(&family, &page->labels[i], gpu->xid.set ? (double)gpu->xid.value : NAN);
    }
}

/* This figure, unlike dcgm-exporter's, it includes what the driver reserves. */
static void page_add_free_memory(const struct page *page, const char *name, double factor)
{
    struct family family = {page->out, name, .help = "Device memory that is not allocated"};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        struct snapshot_gpu *gpu = &page->snapshot->gpus.items[i];
        double bytes = snapshot_gpu_value(gpu, METRIC_MEMORY_TOTAL, page->now) -
                       snapshot_gpu_value(gpu, METRIC_MEMORY_USED, page->now);
        family_add(&family, &page->labels[i], bytes * factor);
    }
}

/* This replaces the page's `labels` with dcgm-exporter's. */
static void page_add_dcgm(const struct page *page)
{
    const struct snapshot *snapshot = page->snapshot;
    for (size_t i = 0; i < snapshot->gpus.count; i++) {
        const struct snapshot_gpu *gpu = &snapshot->gpus.items[i];
        const struct pod_tenant *sole = pod_use_sole_tenant(&gpu->pod_use, snapshot->gauges.time);
        gpu_label_as_dcgm(gpu, snapshot->status->host, &page->labels[i]);
        if (sole)
            labels_add_pod(&page->labels[i], sole);
    }

    for (const struct dcgm_series *alias = aliases; alias < aliases + COUNT_OF(aliases); alias++) {
        page_add_alias(page, alias->old_name, alias->metric, alias->old_factor);
        page_add_alias(page, alias->new_name, alias->metric, 1);
    }
    page_add_free_memory(page, "DCGM_FI_DEV_FB_FREE", PER_MIB);
    page_add_free_memory(page, "DCGM_FI_DEV_FB_FREE_BYTES", 1);
    page_add_xid(page, "DCGM_FI_DEV_XID_ERRORS");
    page_add_xid(page, "DCGM_FI_DEV_XID_ERROR");
    page_add_counter(page, "DCGM_FI_PROF_SM_ACTIVE", COUNTER_COMPUTE_ACTIVE);
    page_add_counter(page, "DCGM_FI_PROF_SM_OCCUPANCY", COUNTER_COMPUTE_OCCUPANCY);
    page_add_counter(page, "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", COUNTER_MATRIX_ACTIVE);
    page_add_counter(page, "DCGM_FI_PROF_TENSOR_UTIL_RATIO", COUNTER_MATRIX_ACTIVE);
    page_add_counter(page, "DCGM_FI_PROF_DRAM_ACTIVE", COUNTER_MEMORY_THROUGHPUT);
    page_add_counter(page, "DCGM_FI_PROF_DRAM_UTIL_RATIO", COUNTER_MEMORY_THROUGHPUT);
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
        gpu_label(snapshot->gpus.items[i].record, &page.labels[i]);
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
