/* The columns of hosts, GPUs, other devices, and their metrics and processes. */
#include "ctl/figures/columns/columns.h"
#include "proto/base/text.h"
#include "proto/health/symptoms.h"

static struct figure idle_time(const struct idle *idle, const struct tally *busy)
{
    struct figure time = real(tally_integral(&idle->time));
    time.bound = idle_misses_waits(idle, busy) ? BOUND_AT_LEAST : BOUND_NONE;
    return time;
}

void host_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_host *host = item;
    const struct run_noises *noises = &host->noises;
    add_name(row, "Host", host->name);
    add(row, "gpu_count", "", "GPUs", STORED | SHOWN, integer((int64_t)host->gpus));
    add(row, "recorded_s", "s", "Time", STORED | SHOWN | COMPARED,
        of_whole_reels(report, noisy(noises->recorded_s, real(host->recorded_s))));
    add_energy(row, &host->energy, COMPARED,
               of_whole_reels(report, noisy(noises->energy_j, energy_figure(&host->energy))));
    add(row, "power_w", "W", "Power", IN_TEXT, real(account_watts(&host->energy)));
    add(row, "busy", "1", "Busy", STORED | SHOWN | COMPARED,
        noisy(noises->busy, real(tally_mean(&host->busy))));
    add(row, "idle_s", "s", "Idle", STORED | SHOWN, idle_time(&host->idle, &host->busy));
    add(row, "idle_source", "", "Idle by", STORED | IN_PAGE, text(idle_source_name(&host->idle)));
    add(row, "slowest_in", "", "Slowest in", IN_TEXT, integer((int64_t)host->slowest_in));
    add_cpu_energy(row, &host->cpu_energy);
    add_runs(row, &host->runs);
}

/* Of a GPU or a process. JSON has a metric without samples under `absent` instead. */
static void metric_row(struct figure_row *row, const void *item)
{
    const struct report_metric *metric = item;
    struct report_pooled_metric named = metric_at(row->table->report, (size_t)metric->metric);
    bool sampled = metric->runs.count > 0;
    row->wanted &= sampled ? ~0U : IN_SQL;
    store(row, "metric", text(named.name));
    store(row, "unit", text(sampled ? named.unit : NULL));
    add_tally(row, &metric->tally, sampled);
    store(row, "covered_s", known_if(sampled, real(metric->tally.seconds)));
    store(row, "rate_hz", real(tally_rate_hz(&metric->tally)));
    add_reason(row, report_metric_absence(metric));
    add_runs(row, &metric->runs);
}

static void gpu_metric_row(struct figure_row *row, const void *item)
{
    const struct report_gpu *gpu = row->table->owner;
    const struct report_metric *metric = item;
    const struct tally *tally = &metric->tally;
    struct report_pooled_metric named = metric_at(row->table->report, (size_t)metric->metric);

    /* The raw counter runs on through pauses and is not always believed, so it is not the energy.
     */
    if (text_equal(named.name, catalogue[METRIC_ENERGY].name))
        row->wanted &= ~(unsigned)IN_PAGE;
    add(row, "host", "", NULL, IN_SQL, text(gpu->host));
    add(row, "gpu", "", NULL, IN_SQL, text(gpu->id));
    add(row, "metric", "", "Metric", IN_PAGE, text(named.name));
    add(row, "label", "", "GPU", IN_PAGE, text(gpu->label));
    add(row, "mean", named.unit ?: "", "Mean", IN_PAGE, real(tally_mean(tally)));
    add(row, "min", named.unit ?: "", "Min", IN_PAGE, real(tally_min(tally)));
    add(row, "max", named.unit ?: "", "Max", IN_PAGE, real(tally_max(tally)));
    add(row, "count", "", "Readings", IN_PAGE,
        known_if(metric->runs.count > 0, integer(tally->count)));
    add(row, "rate_hz", "Hz", "Rate", IN_PAGE, real(tally_rate_hz(tally)));
    add(row, "reason", "", "Absent because", IN_PAGE, text(report_metric_absence(metric)));
    metric_row(row, item);
}

static void absent_row(struct figure_row *row, const void *item)
{
    const struct report_metric *metric = item;
    if (!report_metric_absence(metric))
        return;
    store(row, "metric", text(metric_at(row->table->report, (size_t)metric->metric).name));
    store(row, "reason", text(report_metric_absence(metric)));
}

static void throttled_row(struct figure_row *row, const void *item)
{
    const struct report_metric *metric = item;
    const char *name = metric_at(row->table->report, (size_t)metric->metric).name;
    if (!name || !throttle_reason(name) || report_metric_absence(metric))
        return;
    store(row, "reason", text(throttle_reason(name)));
    store(row, "time_s", real(tally_integral(&metric->tally)));
}

static void error_count_row(struct figure_row *row, const void *item)
{
    const struct report_symptom *seen = item;
    if (!seen->symptom || seen->symptom->kind != SYMPTOM_COUNT)
        return;
    store(row, "metric", text(catalogue[seen->symptom->metric].name));
    store(row, "count", integer((int64_t)fmin(seen->count, 0x1p62)));
}

static void process_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_gpu *gpu = row->table->owner;
    const struct report_process *process = item;
    add_name(row, "Process", process->name);
    add(row, "pid", "", "PID", STORED | SHOWN, integer(process->pid));
    add(row, "label", "", "GPU", SHOWN, text(gpu->label));
    add(row, "busy", "1", "Busy", SHOWN,
        real(tally_mean(report_tally(report, &process->metrics, "process.busy"))));
    add(row, "max_memory", "B", "Max memory", SHOWN,
        real(tally_max(report_tally(report, &process->metrics, "process.memory"))));
    struct figure own =
        own_figure(&process->own, gpu ? energy_figure(&gpu->energy.account) : real(NAN));
    show_own_energy(row, report->totals.processes_divided, own);
    add_own_energy(row, &process->own, 0, own);

    const struct workload *workload = &process->workload;
    add(row, "workload", "", "Runs in", report->totals.has_workloads ? SHOWN : 0,
        text(process->workload_label));
    store(row, "namespace", text(workload->namespace));
    store(row, "pod", text(workload->pod));
    store(row, "pod_uid", text(workload->pod_uid));
    store(row, "container", text(workload->container));
    store(row, "container_id", text(workload->container_id));
    store(row, "slurm_job", known_if(workload->slurm_job, integer(workload->slurm_job)));
    NESTED(row, "metrics", IN_JSON, ROWS(&process->metrics, metric_row), .shape = SHAPE_BY_KEY);
}

struct figure_table gpu_process_table(const struct report *report, const struct report_gpu *gpu)
{
    return (struct figure_table){report, gpu, ROWS(&gpu->processes, process_row),
                                 .key = "processes"};
}

void gpu_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_gpu *gpu = item;
    const struct energy_account *energy = &gpu->energy.account;
    const struct tally *busy = report_tally(report, &gpu->metrics, "busy");
    struct figure shared = known_if(gpu->shared == SHARED_YES || gpu->shared == SHARED_NO,
                                    flag(gpu->shared == SHARED_YES));
    struct figure throttled =
        SUBTABLE(row, ROWS(&gpu->metrics, throttled_row), .shape = SHAPE_BY_KEY);
    add(row, "label", "", "GPU", SHOWN, text(gpu->label));
    add(row, "id", "", NULL, IN_JSON, text(gpu->id));
    store(row, "host", text(gpu->host));
    add(row, "gpu", "", NULL, IN_SQL, text(gpu->id));
    store(row, "pci", text(gpu->pci));
    store(row, "vendor", text(gpu->vendor));
    add_name(row, "Name", gpu->name);
    store(row, "shared", shared);
    add_energy(row, energy, 0, energy_figure(energy));
    struct figure own = own_figure(&gpu->own, energy_figure(energy));
    show_own_energy(row, report->totals.own.divided && report->gpus.count > 1, own);
    add(row, "energy_method", "", "From", STORED | IN_TEXT, text(energy_method_name(&gpu->energy)));
    store(row, "energy_note", text(gpu->energy.fault));
    store(row, "power_to_counter", real(gpu->energy.power_joules / gpu->energy.counter_joules));
    add(row, "power_w", "W", "Power", SHOWN, real(account_watts(energy)));
    add(row, "busy", "1", "Busy", SHOWN, real(tally_mean(busy)));
    add(row, "idle_s", "s", "Idle", STORED | SHOWN, idle_time(&gpu->idle, busy));
    store(row, "throttled_s", throttled);
    add(row, "idle_source", "", "Idle by", STORED | IN_PAGE, text(idle_source_name(&gpu->idle)));
    store(row, "partitioned", flag(gpu->partitioned));
    add(row, "max_memory", "B", "Max memory", SHOWN,
        real(tally_max(report_tally(report, &gpu->metrics, "memory.used"))));
    add_counters_energy(row, gpu->energy.cupti_s);
    add(row, "max_temperature", "°C", "Max temp", SHOWN,
        real(tally_max(report_tally(report, &gpu->metrics, "temperature"))));
    add_own_energy(row, &gpu->own, 0, own);
    add_others_energy(row, &gpu->own, account_joules(energy));
    add(row, "throttled_s", "", "Throttled", IN_PAGE, throttled);
    add(row, "shared", "", "Shared", IN_PAGE, shared);
    add(row, "energy_note", "", "Note", IN_PAGE, text(gpu->energy.fault));
    NESTED(row, "metrics", IN_JSON, ROWS(&gpu->metrics, metric_row), .shape = SHAPE_BY_KEY);
    NESTED(row, "gpu_metrics", AS_SQL_TABLE | AS_PAGE_TABLE, ROWS(&gpu->metrics, gpu_metric_row),
           .sql_note = "Means are weighted by time. A metric without a mean has a reason.");
    NESTED(row, "errors", IN_JSON, ROWS(&gpu->health.symptoms, error_count_row),
           .shape = SHAPE_BY_KEY);
    NESTED(row, "absent", IN_JSON, ROWS(&gpu->metrics, absent_row), .shape = SHAPE_BY_KEY);
    NESTED(row, "processes", IN_JSON | AS_PAGE_TABLE, ROWS(&gpu->processes, process_row));
    add_runs(row, &gpu->runs);
}

/* Of the metrics of health, only traffic between GPUs is worth a row. */
static bool metric_is_quiet(const struct report_pooled_metric *metric)
{
    int known = catalogue_find(metric->name);
    return metric_is_of_health(known) &&
           !(catalogue[known].kind == KIND_RATE && tally_max(&metric->tally) > 0);
}

/* The headline has the energy, any throttling and any errors. */
void pooled_metric_row(struct figure_row *row, const void *item)
{
    const struct report_pooled_metric *metric = item;
    const struct tally *tally = &metric->tally;
    if (metric->name && (tally_is_empty(tally) || catalogue_is_total(metric->name) ||
                         throttle_reason(metric->name) || metric_is_quiet(metric)))
        return;
    add_name(row, row->table->report->gpus.count > 1 ? "Metric, a GPU" : "Metric", metric->name);
    add(row, "mean", metric->unit, "Mean", IN_TEXT, real(tally_mean(tally)));
    add(row, "min", metric->unit, "Min", IN_TEXT, real(tally_min(tally)));
    add(row, "max", metric->unit, "Max", IN_TEXT, real(tally_max(tally)));
    add(row, "rate_hz", "Hz", "Rate", IN_TEXT, real(tally_rate_hz(tally)));
}

void device_row(struct figure_row *row, const void *item)
{
    const struct report_device *device = item;
    add(row, "id", "", NULL, IN_JSON, text(device->id));
    store(row, "host", text(device->host));
    add(row, "gpu", "", NULL, IN_SQL, text(device->id));
    store(row, "name", text(device->name));
    store(row, "sampled", flag(device->sampled));
}

static void component_metric_row(struct figure_row *row, const void *item)
{
    const struct report_component *component = row->table->owner;
    add(row, "host", "", NULL, IN_SQL, text(component->host));
    add(row, "id", "", NULL, IN_SQL, text(component->id));
    metric_row(row, item);
}

void component_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_component *component = item;
    const report_metrics *metrics = &component->metrics;
    bool is_host = text_equal(component->kind, DEVICE_HOST);
    const char *load = is_host                                          ? "host.cpu"
                       : text_equal(component->kind, COMPONENT_OUTSIDE) ? OUTSIDE_BUSY
                                                                        : "busy";
    add(row, "device", "", "Device", SHOWN, text(is_host ? component->host : component->id));
    store(row, "id", text(component->id));
    add(row, "kind", "", "Kind", STORED | SHOWN, text(component->kind));
    store(row, "host", text(component->host));
    store(row, "gpu", text(component->gpu));
    store(row, "name", text(component->name));
    add(row, "busy", "1", "Busy", SHOWN, real(tally_mean(report_tally(report, metrics, load))));
    add(row, "max_memory", "B", "Max memory", SHOWN,
        real(tally_max(report_tally(report, metrics, is_host ? "host.memory" : "memory.used"))));
    add(row, "cpus", "", "CPUs", STORED | SHOWN,
        known_if(component->cpus > 0, integer(component->cpus)));
    add(row, "allowed_cpus", "", "Allowed", STORED | SHOWN,
        known_if(component->allowed_cpus > 0, real(component->allowed_cpus)));
    add(row, "note", "", "Note", STORED | IN_PAGE, text(component->note));
    NESTED(row, "metrics", IN_JSON, ROWS(metrics, metric_row), .shape = SHAPE_BY_KEY);
    NESTED(row, "component_metrics", AS_SQL_TABLE, ROWS(metrics, component_metric_row));
    NESTED(row, "absent", IN_JSON, ROWS(metrics, absent_row), .shape = SHAPE_BY_KEY);
}

void host_process_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_host_process *process = item;
    const report_metrics *metrics = &process->metrics;
    const struct tally *cpu = report_tally(report, metrics, "process.cpu");
    add(row, "run", "", NULL, IN_JSON, run_label(report, process->run));
    add(row, "run_id", "", NULL, IN_SQL, integer(process->run + 1));
    add(row, "name", "", "On the host", STORED | SHOWN, text(process->name));
    add(row, "pid", "", "PID", STORED | SHOWN, integer(process->pid));
    store(row, "parent_pid", known_if(process->parent_pid, integer(process->parent_pid)));
    add(row, "rank", "", "Rank", STORED | SHOWN,
        known_if(process->rank != NO_RANK, integer(process->rank)));
    store(row, "world_size", known_if(process->world_size, integer(process->world_size)));
    add(row, "cpu", "1", "CPU", STORED | SHOWN, real(tally_mean(cpu)));
    add(row, "cpu_s", "s", "CPU time", STORED | SHOWN, real(tally_integral(cpu)));
    add(row, "max_rss_bytes", "B", "Max memory", STORED | SHOWN,
        real(tally_max(report_tally(report, metrics, "process.rss"))));
    add(row, "read_bytes", "B", "Read", STORED | SHOWN,
        real(rint(tally_integral(report_tally(report, metrics, "process.read")))));
    add(row, "written_bytes", "B", "Written", STORED | SHOWN,
        real(rint(tally_integral(report_tally(report, metrics, "process.write")))));
    NESTED(row, "metrics", IN_JSON, ROWS(metrics, metric_row), .shape = SHAPE_BY_KEY);
}
