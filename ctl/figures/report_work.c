/* The figures of kernels, copies and API calls. */
#include "ctl/figures/report_parts.h"

/* The result moves when another name is added. */
static struct report_activity *activities_add(struct report_activities *all, uint32_t run,
                                              const char *name, int64_t duration)
{
    size_t place = (size_t)texts_add(&all->keys, name);
    if (place == all->list.count)
        ARRAY_PUSH(&all->list, (struct report_activity){.name = texts_get(&all->keys, place)});

    struct report_activity *activity = &all->list.items[place];
    run_set_add(&activity->runs, run);
    distribution_add(&activity->durations, duration);
    return activity;
}

static void activity_count_result(struct report_activity *activity, int64_t code)
{
    ARRAY_FOREACH(result, &activity->results)
        if (result->code == code) {
            result->count++;
            return;
        }
    if (activity->results.count < RESULTS_MAX)
        ARRAY_PUSH(&activity->results, (struct report_result){code, 1});
}

static void report_add_device(struct report *report, const struct run *run,
                              const struct device *device)
{
    struct report_device added = {device->id, run->header->host, device->name,
                                  device->gpu != NOT_SAMPLED};
    texts_keep(&report->texts, &added.id);
    texts_keep(&report->texts, &added.host);
    texts_keep(&report->texts, &added.name);
    ARRAY_FOREACH(known, &report->devices)
        if (known->id == added.id && known->host == added.host)
            return;
    ARRAY_PUSH(&report->devices, added);
}

static bool device_has_tenants(const struct run *run, int device, int64_t time)
{
    int gpu = run->work.devices.items[device].gpu;
    return gpu != NOT_SAMPLED && gpu_has_tenants(&run->gpus.items[gpu], time);
}

void report_add_work(struct report *report, const struct run *run)
{
    uint32_t latest = report_latest(report);
    ARRAY_FOREACH(device, &run->work.devices)
        report_add_device(report, run, device);
    ARRAY_FOREACH(kernel, &run->work.kernels) {
        struct report_activity *activity =
            activities_add(kernel->is_copy ? &report->copies : &report->kernels, latest,
                           texts_get(&run->names, kernel->name), kernel->end - kernel->start);
        activity->upper_bound |= device_has_tenants(run, kernel->device, kernel->end);
    }
    ARRAY_FOREACH(call, &run->work.calls) {
        struct report_activity *activity = activities_add(
            &report->calls, latest, texts_get(&run->names, call->name), call->end - call->start);
        activity_count_result(activity, call->result);
    }
}

void report_add_occupancy(struct report *report, const struct occupancy *occupancy,
                          const int *places, bool repeats)
{
    ARRAY_FOREACH(occupied, &occupancy->all) {
        struct report_range *range = &report->ranges.items[places[(*occupied)->name]];
        struct energy_account energy = occupancy_energy(occupancy, *occupied);
        range->gpu_upper_bound |= repeats && range->runs.count > 1;
        range->gpu_s += seconds((*occupied)->length);
        range->gpu_upper_bound |=
            device_has_tenants(occupancy->run, (*occupied)->device, (*occupied)->until);
        account_add(&range->gpu_energy, &energy);
    }
}

static int activity_compare_total(const void *left, const void *right)
{
    const struct report_activity *a = left, *b = right;
    return ORDER(b->durations.sum, a->durations.sum) ?: strcmp(a->name, b->name);
}

static void activities_finish(const struct report *report, struct report_activities *all)
{
    ARRAY_FOREACH(activity, &all->list) {
        activity->quantiles = report_quantiles(report, &activity->durations);
        all->total_ns += activity->durations.sum;
    }
    ARRAY_SORT(&all->list, activity_compare_total);
}

void report_finish_work(struct report *report)
{
    activities_finish(report, &report->kernels);
    activities_finish(report, &report->copies);
    activities_finish(report, &report->calls);
}

static void activities_deinit(struct report_activities *all)
{
    ARRAY_FOREACH(activity, &all->list) {
        distribution_deinit(&activity->durations);
        ARRAY_FREE(&activity->results);
        ARRAY_FREE(&activity->runs);
    }
    ARRAY_FREE(&all->list);
    texts_deinit(&all->keys);
}

void report_deinit_work(struct report *report)
{
    activities_deinit(&report->kernels);
    activities_deinit(&report->copies);
    activities_deinit(&report->calls);
    ARRAY_FREE(&report->devices);
}
