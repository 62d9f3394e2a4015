#include "ctl/render/report/json.h"

#define SCHEMA_VERSION 1

static json_t *runs_json(const struct report *report, const run_set *runs)
{
    json_t *array = json_array();
    ARRAY_FOREACH(run, runs)
        json_push(&array, json_text(report->runs.items[*run].label));
    return array;
}

static json_t *tally_json(const struct tally *tally)
{
    return json_pack("{sI so so so}", "count", (json_int_t)tally->count, "mean",
                     json_figure(tally_mean(tally)), "min", json_figure(tally_min(tally)), "max",
                     json_figure(tally_max(tally)));
}

static json_t *metric_json(const struct tally *tally)
{
    json_t *object = tally_json(tally);
    if (tally_lacks_mean(tally))
        json_put(&object, "reason", json_text(COVERAGE_REASON));
    return object;
}

static void account_put(json_t **object, const struct energy_account *account)
{
    json_put(object, "energy_j", json_figure(account_joules(account)));
    json_put(object, "energy_error_j", json_figure(account_error(account)));
    json_put(object, "energy_complete", json_boolean(account_is_complete(account)));
}

static void idle_put(json_t **object, const struct idle *idle)
{
    json_put(object, "idle_s", json_figure(tally_integral(&idle->time)));
    json_put(object, "idle_source", json_text(idle_source_name(idle)));
}

static json_t *run_json(const struct report *report, size_t index)
{
    const struct report_run *run = &report->runs.items[index];
    const struct header_record *header = run->header;
    bool exited = run->stop && run->stop->exit_status.set;
    json_t *object = json_pack(
        "{ss sI ss ss ss? so ss ss? so so so so so}", "name", header->name, "run",
        (json_int_t)header->run, "ref", run->label, "host", header->host, "user", header->user,
        "started", json_date(header->start_unix_ns), "state", run_state_name(run->state),
        "stop_reason", run->stop ? run->stop->reason : NULL, "exit_status",
        exited ? json_integer(run->stop->exit_status.value) : json_null(), "labels",
        json_pairs(run->options ? run->options->options.labels : (pair_list){0}), "command",
        json_texts(header->command), "duration_s", json_figure(run->duration_s), "recorded_s",
        json_figure(seconds(windows_length(&run->recording))));
    int64_t offset = header->start_unix_ns - report->runs.items[0].header->start_unix_ns;
    json_put(&object, "offset_s", json_figure((double)offset / NS_PER_S));
    account_put(&object, &run->energy);
    return object;
}

static json_t *host_json(const struct report *report, size_t index)
{
    const struct report_host *host = &report->hosts.items[index];
    json_t *object = json_pack("{ss sI so}", "name", host->name, "gpu_count",
                               (json_int_t)host->gpus, "recorded_s", json_figure(host->recorded_s));
    account_put(&object, &host->energy);
    json_put(&object, "busy", json_figure(tally_mean(&host->busy)));
    idle_put(&object, &host->idle);
    json_put(&object, "runs", runs_json(report, &host->runs));
    return object;
}

static json_t *metrics_json(const struct report *report, const report_metrics *metrics)
{
    json_t *object = json_object();
    ARRAY_FOREACH(metric, metrics) {
        if (metric->runs.count == 0)
            continue;
        const struct metric_name *named = &report->metrics.items[metric->metric];
        json_t *figures = metric_json(&metric->tally);
        json_put(&figures, "unit", json_text(named->unit));
        json_put(&figures, "covered_s", json_figure(metric->tally.seconds));
        json_put(&figures, "rate_hz", json_figure(tally_rate_hz(&metric->tally)));
        json_put(&figures, "runs", runs_json(report, &metric->runs));
        json_put(&object, named->name, figures);
    }
    return object;
}

static json_t *gpu_json(const struct report *report, size_t index)
{
    const struct report_gpu *gpu = &report->gpus.items[index];
    json_t *absent = json_object(), *throttled = json_object(), *processes = json_array();
    ARRAY_FOREACH(metric, &gpu->metrics) {
        const char *name = report->metrics.items[metric->metric].name;
        if (report_metric_absence(metric))
            json_put(&absent, name, json_text(report_metric_absence(metric)));
        else if (throttle_reason(name))
            json_put(&throttled, throttle_reason(name),
                     json_figure(tally_integral(&metric->tally)));
    }
    ARRAY_FOREACH(process, &gpu->processes)
        json_push(&processes,
                  json_pack("{sI ss? so}", "pid", (json_int_t)process->pid, "name", process->name,
                            "metrics", metrics_json(report, &process->metrics)));

    json_t *object = json_pack("{ss ss ss? ss? ss? so}", "id", gpu->id, "host", gpu->host, "pci",
                               gpu->pci, "vendor", gpu->vendor, "name", gpu->name, "shared",
                               gpu->shared == SHARED_YES  ? json_true()
                               : gpu->shared == SHARED_NO ? json_false()
                                                          : json_null());
    json_put(&object, "partitioned", json_boolean(gpu->partitioned));
    account_put(&object, &gpu->energy.account);
    json_put(&object, "energy_method", json_text(energy_method_name(&gpu->energy)));
    json_put(&object, "energy_note", json_text(gpu->energy.fault));
    json_put(&object, "power_to_counter",
             json_figure(gpu->energy.power_joules / gpu->energy.counter_joules));
    idle_put(&object, &gpu->idle);
    json_put(&object, "throttled_s", throttled);
    json_put(&object, "metrics", metrics_json(report, &gpu->metrics));
    json_put(&object, "absent", absent);
    json_put(&object, "processes", processes);
    json_put(&object, "runs", runs_json(report, &gpu->runs));
    return object;
}

static json_t *range_json(const struct report *report, size_t index)
{
    const struct report_range *range = &report->ranges.items[index];
    json_t *metrics = json_object();
    ARRAY_FOREACH(tally, &range->metrics)
        if (!tally_is_empty(tally))
            json_put(&metrics, report->metrics.items[tally - range->metrics.items].name,
                     metric_json(tally));

    double total_s = range->durations.sum / NS_PER_S;
    json_t *object = json_pack(
        "{ss ss? sI sI so so so so so}", "name", range->name, "parent",
        range->parent == NO_PARENT ? NULL : report->ranges.items[range->parent].name, "count",
        (json_int_t)range->durations.count, "unfinished", (json_int_t)range->unfinished, "total_s",
        json_figure(total_s), "wall_s", json_figure(range->wall_s), "mean_s",
        json_figure(total_s / (double)range->durations.count), "median_s",
        json_figure(range->median_s), "p95_s", json_figure(range->p95_s));
    account_put(&object, &range->energy);
    json_put(&object, "energy_resolved", json_boolean(account_is_resolved(&range->energy)));
    json_put(&object, "energy_note", json_text(account_note(&range->energy)));
    json_put(&object, "energy_j_per", json_figure(report_range_per(report, range)));
    const struct divisor *divisor = &range->divisor;
    double units = report_range_units(report, range);
    json_put(&object, "per_total", json_figure(units));
    json_put(&object, "per_basis", json_text(isnan(units) ? NULL : per_basis_name(divisor->basis)));
    json_put(&object, "per_around",
             json_text(isnan(units) || divisor->around < 0
                           ? NULL
                           : report->ranges.items[divisor->around].name));
    json_put(&object, "gpu_s", json_figure(range->traced ? range->gpu_s : NAN));
    const struct energy_account *energy = &range->gpu_energy;
    bool idle = report_range_is_idle(range);
    json_put(&object, "gpu_energy_j", json_figure(idle ? 0 : account_joules(energy)));
    json_put(&object, "gpu_energy_error_j", json_figure(idle ? 0 : account_error(energy)));
    json_put(&object, "gpu_energy_complete", json_boolean(idle || account_is_complete(energy)));
    json_put(&object, "gpu_upper_bound", json_boolean(range->gpu_upper_bound));
    struct straggler slowest = report_range_straggler(report, range);
    json_put(&object, "slowest_host", json_text(slowest.host));
    json_put(&object, "slowest_host_mean_s", json_figure(slowest.mean_s));
    json_put(&object, "other_hosts_mean_s", json_figure(slowest.typical_s));
    json_put(&object, "metrics", metrics);
    json_put(&object, "runs", runs_json(report, &range->runs));
    return object;
}

static json_t *activity_json(const struct report *report, const struct report_activity *activity)
{
    double total_s = activity->durations.sum / NS_PER_S;
    return json_pack("{ss sI so so so so so}", "name", activity->name, "count",
                     (json_int_t)activity->durations.count, "total_s", json_figure(total_s),
                     "mean_s", json_figure(total_s / (double)activity->durations.count), "median_s",
                     json_figure(activity->median_s), "p95_s", json_figure(activity->p95_s), "runs",
                     runs_json(report, &activity->runs));
}

static json_t *launched_json(const struct report *report, const struct report_activity *activity)
{
    json_t *object = activity_json(report, activity);
    json_put(&object, "upper_bound", json_boolean(activity->upper_bound));
    return object;
}

static json_t *kernel_json(const struct report *report, size_t index)
{
    return launched_json(report, &report->kernels.list.items[index]);
}

static json_t *copy_json(const struct report *report, size_t index)
{
    return launched_json(report, &report->copies.list.items[index]);
}

static json_t *call_json(const struct report *report, size_t index)
{
    const struct report_activity *call = &report->calls.list.items[index];
    json_t *object = activity_json(report, call), *results = json_object();
    ARRAY_FOREACH(result, &call->results) {
        char code[24];
        snprintf(code, sizeof(code), "%lld", (long long)result->code);
        json_put(&results, code, json_integer(result->count));
    }
    json_put(&object, "results", results);
    return object;
}

static json_t *device_json(const struct report *report, size_t index)
{
    const struct report_device *device = &report->devices.items[index];
    return json_pack("{ss ss ss? sb}", "id", device->id, "host", device->host, "name", device->name,
                     "sampled", device->sampled);
}

static void not_finite_put(json_t **object, const struct report *report,
                           const struct report_number *number)
{
    bool any = number->not_finite > 0;
    json_put(object, "not_finite", json_integer(number->not_finite));
    json_put(object, "first_not_finite_s", json_figure(any ? number->turned.time_s : NAN));
    json_put(object, "first_not_finite_run",
             json_text(any ? report->runs.items[number->turned.run].label : NULL));
}

static json_t *value_json(const struct report *report, size_t index)
{
    const struct report_number *value = &report->values.items[index];
    json_t *object = json_pack("{ss}", "name", value->name);
    if (json_object_update_new(object, tally_json(&value->tally)) < 0)
        json_decref(TAKE(object));
    json_put(&object, "last", json_figure(value->last));
    not_finite_put(&object, report, value);
    json_put(&object, "runs", runs_json(report, &value->runs));
    return object;
}

static json_t *count_json(const struct report *report, size_t index)
{
    const struct report_number *count = &report->counts.items[index];
    double total = count->tally.sum;
    json_t *object = json_pack("{ss so so so so}", "name", count->name, "total", json_figure(total),
                               "per_s", json_figure(total / count->recorded_s), "energy_j_per",
                               json_figure(account_joules(&count->energy) / total), "runs",
                               runs_json(report, &count->runs));
    not_finite_put(&object, report, count);
    return object;
}

static json_t *mark_json(const struct report *report, size_t index)
{
    const struct report_note *mark = &report->marks.items[index];
    return json_pack("{sf ss ss}", "time_s", mark->start_s, "text", mark->text, "run",
                     report->runs.items[mark->run].label);
}

static json_t *event_json(const struct report *report, size_t index)
{
    const struct report_note *event = &report->events.items[index];
    return json_pack("{sf ss ss sI ss ss}", "time_s", event->start_s, "gpu", event->gpu, "name",
                     event->name, "code", (json_int_t)event->code, "text", event->text, "run",
                     report->runs.items[event->run].label);
}

static json_t *gap_json(const struct report *report, size_t index)
{
    const struct report_note *gap = &report->gaps.items[index];
    return json_pack("{sf sf ss? ss? ss ss}", "start_s", gap->start_s, "end_s", gap->end_s, "gpu",
                     gap->gpu, "metric", gap->name, "reason", gap->text, "run",
                     report->runs.items[gap->run].label);
}

static json_t *warning_json(const struct report *report, size_t index)
{
    return json_text(report->warnings.items[index]);
}

json_t *drops_json(struct report_drops drops)
{
    json_t *list = json_array();
    for (const struct report_drop *drop = drops.items; drop < drops.items + drops.count; drop++)
        json_push(&list, json_pack("{ss sI ss ss}", "cause", drop->cause, "count",
                                   (json_int_t)fmin(drop->count, 0x1p62), "reason", drop->reason,
                                   "remedy", drop->remedy));
    return list;
}

json_t *report_summary_json(const struct report *report)
{
    json_t *object = json_pack("{si sb so}", "schema", SCHEMA_VERSION, "simulated",
                               report->simulated, "recorded_s", json_figure(report->recorded_s));
    account_put(&object, &report->energy);
    json_put(&object, "dropped_events",
             json_integer((json_int_t)fmin(report->dropped_events, 0x1p62)));
    json_put(&object, "drops", drops_json(report_drops(report)));
    json_put(&object, "names_folded", json_boolean(report->folding_note));
    json_put(&object, "per",
             !report->per
                 ? json_null()
                 : json_pack("{ss so so}", "name", report->per, "total",
                             json_figure(report->per_total), "energy_j_per",
                             json_figure(account_joules(&report->per_energy) / report->per_total)));
    return object;
}

struct report_lists report_lists(const struct report *report)
{
    return (struct report_lists){{
        {"warnings", report->warnings.count, warning_json},
        {"runs", report->runs.count, run_json},
        {"hosts", report->hosts.count, host_json},
        {"gpus", report->gpus.count, gpu_json},
        {"ranges", report->ranges.count, range_json},
        {"kernels", report->kernels.list.count, kernel_json},
        {"copies", report->copies.list.count, copy_json},
        {"calls", report->calls.list.count, call_json},
        {"devices", report->devices.count, device_json},
        {"values", report->values.count, value_json},
        {"counts", report->counts.count, count_json},
        {"marks", report->marks.count, mark_json},
        {"events", report->events.count, event_json},
        {"gaps", report->gaps.count, gap_json},
    }};
}

int report_print_json(const struct report *report, FILE *out)
{
    struct report_lists lists = report_lists(report);
    fputs("{\n  ", out);
    int r = json_print_part(out, report_summary_json(report), JSON_EMBED);
    for (const struct report_list *list = lists.all; r == 0 && list->key; list++) {
        fprintf(out, ",\n  \"%s\": [", list->key);
        for (size_t index = 0; r == 0 && index < list->count; index++) {
            fputs(index > 0 ? ",\n    " : "\n    ", out);
            r = json_print_part(out, list->item(report, index), JSON_ENCODE_ANY);
        }
        fputs(list->count > 0 ? "\n  ]" : "]", out);
    }
    fputs("\n}\n", out);
    return r;
}
