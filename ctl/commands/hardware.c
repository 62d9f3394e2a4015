/* gpus and metrics: what is here, and what it can measure. */
#include <math.h>

#include "ctl/commands/client/connection.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/json.h"
#include "ctl/render/message.h"
#include "ctl/render/table.h"
#include "ctl/stats/quantity.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/catalogue.h"

static const struct option_info option_sets = {"--sets", NULL, NULL,
                                               "list the sets of hardware counters instead"};

struct listing {
    json_t *(*json)(const struct reply *reply, bool simulated);
    void (*print)(const struct reply *reply);
    bool counters;
};

static json_t *gpus_json(const struct reply *reply, bool simulated)
{
    return JSON_LIST(gpu, &reply->gpus,
                     json_pack("{sI ss? ss? ss? ss? ss? ss? sb}", "index",
                               (json_int_t)(gpu - reply->gpus.items), "id", gpu->id, "pci",
                               gpu->pci, "vendor", gpu->vendor, "name", gpu->name, "driver",
                               gpu->driver, "reason", gpu->reason, "simulated", simulated));
}

static void gpus_print(const struct reply *reply)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "rllll"};
    TABLE_ROW(&table, "GPU", "VENDOR", "NAME", "PCI", "ID");
    ARRAY_FOREACH(gpu, &reply->gpus) {
        table_addf(&table, "%td", gpu - reply->gpus.items);
        TABLE_ROW(&table, gpu->vendor, gpu->name, gpu->pci, gpu->id);
    }
    table_print(&table, stdout);
    ARRAY_FOREACH(gpu, &reply->gpus)
        if (gpu->reason)
            line_print(stdout, "GPU %td cannot be read: %s", gpu - reply->gpus.items, gpu->reason);
}

static json_t *metrics_json(const struct reply *reply, bool simulated)
{
    return JSON_LIST(
        metric, &reply->metrics,
        json_pack("{ss? ss? ss? sb ss? ss? so sb sb}", "gpu", metric->gpu, "name", metric->metric,
                  "unit", metric->unit, "available", !metric->reason, "reason", metric->reason,
                  "source", metric->source, "period_s",
                  json_figure(metric->period_ns > 0 ? (double)metric->period_ns / NS_PER_S : NAN),
                  "counter", metric->counter_set != NULL, "simulated", simulated));
}

static void metrics_add_row(struct table *table, const struct series_record *metric)
{
    bool paced = metric->period_ns > 0 && !metric->reason;
    table_addf(table, "  %s", metric->metric);
    TABLE_ROW(table,
              text_equal(metric->unit, "1")  ? "0-1"
              : text_equal(metric->unit, "") ? "count"
                                             : metric->unit,
              paced ? quantity((double)metric->period_ns / NS_PER_S, "s").text : NULL);
    if (metric->reason)
        table_addf(table, "unavailable: %s", metric->reason);
    else if (metric->counter_set)
        table_addf(table, "with --counters: %s", metric->source);
    else
        table_add(table, metric->source);
}

static void gpu_print_heading(const struct reply *reply, const struct gpu_record *gpu)
{
    if (gpu != reply->gpus.items)
        putchar('\n');
    line_print(stdout, "GPU %td: %s (%s)", gpu - reply->gpus.items, gpu->name ?: gpu->vendor,
               gpu->id);
}

static void metrics_print(const struct reply *reply)
{
    ARRAY_FOREACH(gpu, &reply->gpus) {
        CLEANUP(table_deinit) struct table table = {.alignment = "llrl"};
        TABLE_ROW(&table, "  METRIC", "UNIT", "UPDATES", "SOURCE");
        ARRAY_FOREACH(metric, &reply->metrics)
            if (text_equal(metric->gpu, gpu->id))
                metrics_add_row(&table, metric);

        gpu_print_heading(reply, gpu);
        table_print(&table, stdout);
    }

    CLEANUP(table_deinit) struct table table = {.alignment = "lll"};
    TABLE_ROW(&table, "  METRIC", "UNIT", "MEANING");
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_info *info = &catalogue[metric];
        if (!metric_is_of_host(metric))
            continue;
        table_addf(&table, "  %s", info->name);
        TABLE_ROW(&table,
                  metric == METRIC_HOST_CPU      ? "0-1"
                  : metric == METRIC_PROCESS_CPU ? "cores"
                                                 : info->unit,
                  info->summary);
    }
    puts("\nThe host, and the processes of a session");
    table_print(&table, stdout);
}

static json_t *sets_json(const struct reply *reply, bool simulated)
{
    json_t *array = json_array();
    ARRAY_FOREACH(set, &reply->sets) {
        json_t *counters = json_array();
        char name[COUNTER_NAME_SIZE];
        for (const char *rest = set->counters ?: ""; text_list_next(&rest, name, sizeof(name));)
            json_push(&counters, json_text(name));
        json_push(&array,
                  json_pack("{ss? ss? ss? so sb}", "gpu", set->gpu, "name", set->name, "summary",
                            set->summary, "counters", counters, "simulated", simulated));
    }
    return array;
}

/* Why none of a GPU's counters can be had, or NULL. */
static const char *gpu_counting_obstacle(const struct reply *reply, const struct gpu_record *gpu)
{
    const char *reason = NULL;
    ARRAY_FOREACH(metric, &reply->metrics)
        if (metric->counter_set && text_equal(metric->gpu, gpu->id) && !(reason = metric->reason))
            break;
    return reason;
}

static void sets_print(const struct reply *reply)
{
    ARRAY_FOREACH(gpu, &reply->gpus) {
        const char *obstacle = gpu_counting_obstacle(reply, gpu);
        gpu_print_heading(reply, gpu);
        if (obstacle)
            line_print(stdout, "  unavailable: %s", obstacle);
        ARRAY_FOREACH(set, &reply->sets) {
            if (!text_equal(set->gpu, gpu->id))
                continue;
            line_print(stdout, "  %s: %s", set->name ?: "", set->summary ?: "");
            line_print(stdout, "    %s", set->counters ?: "");
        }
    }
}

/* Prints why back ends failed: all of them if there is no GPU, and otherwise those of the vendors
 * whose GPUs the host has. */
static void backends_explain(const struct connection *connection, const struct reply *reply)
{
    ARRAY_FOREACH(backend, &reply->backends) {
        bool relevant = reply->gpus.count == 0;
        ARRAY_FOREACH(gpu, &reply->gpus)
            relevant |= text_equal(gpu->vendor, backend->vendor);
        if (relevant && backend->reason)
            note("%s: %s", backend->vendor, backend->reason);
    }
    if (reply->gpus.count == 0)
        note("no GPU found; 'gpureel doctor' says why, and %s",
             connection_simulation_advice(connection->state_dir != NULL));
}

/* The request is named as the verb is. */
static int listing_run(const struct invocation *invocation, const struct listing *listing)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    struct reply reply;
    struct request request = {invocation->verb->name, .options.counters = listing->counters};
    int r = connection_ask(&connection, &request, &reply);
    if (r < 0)
        return r;

    bool simulated = connection_is_simulated(&connection);
    if (invocation_has(invocation, &option_json)) {
        r = json_print(stdout, listing->json(&reply, simulated));
    } else if (reply.gpus.count > 0) {
        listing->print(&reply);
        if (simulated)
            puts(SIMULATED_NOTICE);
    }
    backends_explain(&connection, &reply);
    return r;
}

static int gpus_run(const struct invocation *invocation)
{
    return listing_run(invocation, &(struct listing){gpus_json, gpus_print, false});
}

static int metrics_run(const struct invocation *invocation)
{
    if (invocation_has(invocation, &option_sets))
        return listing_run(invocation, &(struct listing){sets_json, sets_print, true});
    return listing_run(invocation, &(struct listing){metrics_json, metrics_print, true});
}

const struct verb verb_gpus = {
    .name = "gpus",
    .summary = "List the GPUs, with the numbers that --gpus takes",
    .example = "gpureel gpus\nGPUREEL_SIMULATE=2 gpureel gpus --json",
    .run = gpus_run,
};

const struct verb verb_metrics = {
    .name = "metrics",
    .summary = "List what each GPU can measure, and why not the rest",
    .example = "gpureel metrics\ngpureel metrics --sets --json",
    .options = OPTIONS(&option_sets),
    .run = metrics_run,
};
