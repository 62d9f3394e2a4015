#include "ctl/commands/top/dashboard.h"

#include <inttypes.h>
#include <math.h>
#include <pwd.h>

#include "ctl/commands/client/gpu_health.h"
#include "ctl/commands/client/session_status.h"
#include "ctl/reel/workload.h"
#include "ctl/stats/quantity.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/health/events.h"

#define SCHEMA_VERSION 1

static double dashboard_read(const struct dashboard *dashboard, const char *gpu, enum metric metric,
                             int64_t pid)
{
    const struct gauges *gauges = &dashboard->gauges;
    return gauge_value(gauges_find(gauges, gpu, catalogue[metric].name, pid), gauges_now(gauges));
}

double dashboard_value(const struct dashboard *dashboard, const struct gpu_record *gpu,
                       enum metric metric)
{
    return dashboard_read(dashboard, gpu->id, metric, 0);
}

bool dashboard_is_throttled(const struct dashboard *dashboard, const struct gpu_record *gpu)
{
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        if (throttle_reason(catalogue[metric].name) && dashboard_value(dashboard, gpu, metric) > 0)
            return true;
    return false;
}

void dashboard_describe_trouble(const struct dashboard *dashboard, const struct gpu_record *gpu,
                                struct buffer *text)
{
    ARRAY_FOREACH(event, &dashboard->events)
        if (text_equal((*event)->gpu, gpu->id))
            buffer_printf(text, "%s %" PRId64 ": %s", (*event)->name ?: "event", (*event)->code,
                          event_meaning((*event)->name, (*event)->code).text);
    gpu_health_describe(&dashboard->gauges, gpu->id, text);
}

static void dashboard_add_event(struct dashboard *dashboard, const struct event_record *event)
{
    enum health_level level = event_meaning(event->name, event->code).level;
    if (level < HEALTH_WARNING)
        return;
    ARRAY_FOREACH(kept, &dashboard->events) {
        if (!text_equal((*kept)->gpu, event->gpu))
            continue;
        if (level > event_meaning((*kept)->name, (*kept)->code).level) {
            codec_free(*kept);
            *kept = codec_clone(&event_schema, event);
        }
        return;
    }
    ARRAY_PUSH(&dashboard->events, codec_clone(&event_schema, event));
}

static void dashboard_add_process(struct dashboard *dashboard, size_t gpu,
                                  const struct series_record *series)
{
    ARRAY_FOREACH(process, &dashboard->processes)
        if (process->gpu == gpu && process->pid == series->pid)
            return;
    struct dashboard_process added = {
        gpu,
        series->pid,
        series->process,
        dashboard_read(dashboard, series->gpu, METRIC_PROCESS_BUSY, series->pid),
        dashboard_read(dashboard, series->gpu, METRIC_PROCESS_MEMORY, series->pid),
        &series->workload};
    ARRAY_PUSH(&dashboard->processes, added);
}

static int process_compare(const void *left, const void *right)
{
    const struct dashboard_process *a = left, *b = right;
    int order = ORDER(fmax(b->memory, 0), fmax(a->memory, 0));
    return order ?: ORDER(a->gpu, b->gpu) ?: ORDER(a->pid, b->pid);
}

static bool user_is(const char *wanted, const char *user)
{
    const struct passwd *entry =
        text_is_number(wanted) ? getpwuid((uid_t)strtoul(wanted, NULL, 10)) : NULL;
    return text_equal(entry ? entry->pw_name : wanted, user);
}

int dashboard_take(struct dashboard *dashboard, const struct reply *reply)
{
    struct reply *kept = codec_clone(&reply_schema, reply);
    codec_free(dashboard->reply);
    dashboard->reply = kept;
    dashboard->processes.count = dashboard->sessions.count = 0;

    int r = gauges_take(&dashboard->gauges, kept);
    ARRAY_FOREACH(gpu, &kept->gpus)
        ARRAY_FOREACH(series, &kept->metrics)
            if (series->pid != 0 && text_equal(series->gpu, gpu->id))
                dashboard_add_process(dashboard, (size_t)(gpu - kept->gpus.items), series);
    ARRAY_SORT(&dashboard->processes, process_compare);
    ARRAY_FOREACH(event, &kept->events)
        dashboard_add_event(dashboard, event);
    ARRAY_FOREACH(run, &kept->runs)
        if (run->name && (!dashboard->user || user_is(dashboard->user, run->user)))
            ARRAY_PUSH(&dashboard->sessions, run);
    return r;
}

void dashboard_forget(struct dashboard *dashboard)
{
    dashboard->processes.count = dashboard->sessions.count = 0;
    gauges_deinit(&dashboard->gauges);
    dashboard->gauges = (struct gauges){0};
}

void dashboard_deinit(struct dashboard *dashboard)
{
    codec_free(dashboard->reply);
    gauges_deinit(&dashboard->gauges);
    ARRAY_FOREACH(event, &dashboard->events)
        codec_free(*event);
    ARRAY_FREE(&dashboard->events);
    ARRAY_FREE(&dashboard->processes);
    ARRAY_FREE(&dashboard->sessions);
}

void dashboard_describe(const struct dashboard *dashboard, const struct connection *connection,
                        struct buffer *line)
{
    size_t count = dashboard->reply->gpus.count;
    const char *model = count > 0 ? dashboard->reply->gpus.items[0].name : NULL;
    ARRAY_FOREACH(gpu, &dashboard->reply->gpus)
        model = text_equal(gpu->name, model) ? model : NULL;
    buffer_printf(line, "%s, %zu %sGPU%s%s", connection->hello->host ?: "this host", count,
                  connection_is_simulated(connection) ? "simulated " : "", plural(count),
                  count == 0 ? "; 'gpureel doctor' says why" : "");
    if (model && !connection_is_simulated(connection))
        buffer_printf(line, " (%s)", model);
}

/* Rounded to a whole number, which is steadier to watch. */
static void cell_add_whole(struct table *table, double value, const char *unit)
{
    if (isnan(value))
        table_add(table, NULL);
    else
        table_addf(table, "%.0f%s", value, unit);
}

static void cell_add_share(struct table *table, double value, double most, int decimals,
                           const char *unit)
{
    if (isnan(value))
        table_add(table, NULL);
    else if (isnan(most))
        table_addf(table, "%.*f %s", decimals, value, unit);
    else
        table_addf(table, "%.*f/%.0f %s", decimals, value, most, unit);
}

static void cell_add_throttle(struct table *table, const struct dashboard *dashboard,
                              const struct gpu_record *gpu)
{
    CLEANUP(buffer_deinit) struct buffer reasons = {0};
    bool known = false;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *reason = throttle_reason(catalogue[metric].name);
        double flag = reason ? dashboard_value(dashboard, gpu, metric) : NAN;
        known |= !isnan(flag);
        if (flag > 0)
            buffer_printf(&reasons, "%s%s", reasons.size ? "," : "", reason);
    }
    table_add(table, reasons.size ? buffer_text(&reasons) : known ? "no" : NULL);
}

void dashboard_list_gpus(const struct dashboard *dashboard, struct table *table)
{
    table->alignment = "rlrrrrrl";
    TABLE_ROW(table, "GPU", "NAME", "BUSY", "POWER", "MEMORY", "TEMP", "CLOCK", "THROTTLE");
    ARRAY_FOREACH(gpu, &dashboard->reply->gpus) {
        table_addf(table, "%td", gpu - dashboard->reply->gpus.items);
        table_add(table, gpu->name);
        cell_add_whole(table, 100 * dashboard_value(dashboard, gpu, METRIC_BUSY), "%");
        cell_add_share(table, dashboard_value(dashboard, gpu, METRIC_POWER),
                       dashboard_value(dashboard, gpu, METRIC_POWER_LIMIT), 0, "W");
        cell_add_share(table, dashboard_value(dashboard, gpu, METRIC_MEMORY_USED) / 0x1p30,
                       dashboard_value(dashboard, gpu, METRIC_MEMORY_TOTAL) / 0x1p30, 1, "GiB");
        cell_add_whole(table, dashboard_value(dashboard, gpu, METRIC_TEMPERATURE), "°C");
        cell_add_whole(table, dashboard_value(dashboard, gpu, METRIC_CLOCK) / 1e6, " MHz");
        cell_add_throttle(table, dashboard, gpu);
    }
}

void dashboard_list_processes(const struct dashboard *dashboard, struct table *table)
{
    bool labelled = false;
    ARRAY_FOREACH(process, &dashboard->processes)
        labelled |= workload_is_known(process->workload);
    table->alignment = labelled ? "lrrrrl" : "lrrrr";
    TABLE_ROW(table, "PROCESS", "PID", "GPU", "BUSY", "MEMORY");
    if (labelled)
        table_add(table, "RUNS IN");
    ARRAY_FOREACH(process, &dashboard->processes) {
        table_add(table, process->name);
        table_addf(table, "%" PRId64, process->pid);
        table_addf(table, "%zu", process->gpu);
        cell_add_whole(table, 100 * process->busy, "%");
        table_add(table, quantity(process->memory, "B").text);
        AUTO_FREE char *label = workload_label(process->workload);
        if (labelled)
            table_add(table, label);
    }
}

void dashboard_list_sessions(const struct dashboard *dashboard, struct table *table)
{
    table->alignment = "lllrrl";
    TABLE_ROW(table, "SESSION", "USER", "STATE", "AGE", "GPUS", "RANGE");
    ARRAY_FOREACH(slot, &dashboard->sessions) {
        const struct run_status *run = *slot;
        double age_s =
            floor(((double)clock_read(CLOCK_REALTIME) - (double)run->start_unix_ns) / NS_PER_S);
        table_addf(table, "%s@%" PRId64, run->name, run->run);
        table_add(table, run->user);
        table_addf(table, "%s%s", run->state ?: "-", run->locked ? ", locked" : "");
        if (age_s < 100)
            cell_add_whole(table, fmax(age_s, 0), " s");
        else
            table_add(table, quantity(age_s, "s").text);
        table_addf(table, "%zu", run->gpus.count);
        table_add(table, run->range);
    }
}

static json_t *gpu_json(const struct dashboard *dashboard, const struct gpu_record *gpu)
{
    json_t *metrics = json_object(), *absent = json_object();
    ARRAY_FOREACH(gauge, &dashboard->gauges.all) {
        const struct series_record *series = gauge->series;
        int known = catalogue_find(series->metric);
        if (!text_equal(series->gpu, gpu->id) || catalogue_is_total(series->metric) ||
            (known >= 0 && catalogue[known].scope == SCOPE_PROCESS))
            continue;
        double value = gauge_value(gauge, dashboard->gauges.time);
        if (isnan(value))
            json_put(&absent, series->metric, json_text(series->reason ?: "no recent reading"));
        else
            json_put(&metrics, series->metric, json_figure(value));
    }
    CLEANUP(buffer_deinit) struct buffer trouble = {0};
    dashboard_describe_trouble(dashboard, gpu, &trouble);
    return json_pack("{sI ss? ss? ss? ss? ss? so so so so}", "index",
                     (json_int_t)(gpu - dashboard->reply->gpus.items), "id", gpu->id, "pci",
                     gpu->pci, "vendor", gpu->vendor, "name", gpu->name, "reason", gpu->reason,
                     "metrics", metrics, "absent", absent, "health",
                     gpu_health_json(&dashboard->gauges, gpu->id), "trouble",
                     json_text(text_or_null(buffer_text(&trouble))));
}

static json_t *process_json(const struct dashboard *dashboard,
                            const struct dashboard_process *process)
{
    const struct workload *in = process->workload;
    return json_pack("{sI ss? ss? ss* ss* ss* ss* ss* so* s{so so}}", "pid",
                     (json_int_t)process->pid, "name", process->name, "gpu",
                     dashboard->reply->gpus.items[process->gpu].id, "namespace", in->namespace,
                     "pod", in->pod, "pod_uid", in->pod_uid, "container", in->container,
                     "container_id", in->container_id, "slurm_job",
                     in->slurm_job ? json_integer(in->slurm_job) : NULL, "metrics", "process.busy",
                     json_figure(process->busy), "process.memory", json_figure(process->memory));
}

json_t *dashboard_json(const struct dashboard *dashboard, const struct connection *connection)
{
    bool simulated = connection_is_simulated(connection);
    json_t *gpus = JSON_LIST(gpu, &dashboard->reply->gpus, gpu_json(dashboard, gpu));
    json_t *sessions = json_array();
    json_t *processes = JSON_LIST(process, &dashboard->processes, process_json(dashboard, process));
    ARRAY_FOREACH(run, &dashboard->sessions) {
        json_t *session = session_status_json(*run, simulated);
        json_put(&session, "range", json_text((*run)->range));
        json_push(&sessions, session);
    }
    return json_pack("{si ss? sb so so so}", "schema", SCHEMA_VERSION, "host",
                     connection->hello->host, "simulated", simulated, "gpus", gpus, "processes",
                     processes, "sessions", sessions);
}
