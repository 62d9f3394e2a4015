/* Each host's totals, and for each range the host that is slowest. */
#include "ctl/figures/report_parts.h"

/* Ends the latest run's part of each distribution. With several hosts or ranks, the runs' durations
 * may vary together, and so their noises add up; see distribution_end_part. */
static void report_end_parts(struct report *report)
{
    struct report_activities *kinds[] = {&report->kernels, &report->copies, &report->calls};
    if (!report->totals.in_step)
        return;
    ARRAY_FOREACH(range, &report->ranges) {
        const struct batches *part = &range->durations.part;
        if (part->count > 0)
            range->hosts.items[range->hosts.count - 1].noise_ns +=
                batches_student(part) * batches_deviation(part);
        distribution_end_part(&range->durations);
        distribution_end_part(&range->launched);
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        ARRAY_FOREACH(activity, &kinds[i]->list)
            distribution_end_part(&activity->durations);
}

void report_add_host(struct report *report, struct report_run *run)
{
    size_t place = (size_t)texts_add(&report->host_keys, run->header->host);
    if (place == report->hosts.count)
        ARRAY_PUSH(&report->hosts,
                   (struct report_host){.name = texts_get(&report->host_keys, place)});
    run->host = (uint32_t)place;
    report->totals.in_step |= place > 0;
    report_end_parts(report);
    run_set_add(&report->hosts.items[place].runs, report_latest(report));
}

void report_begin_share(struct report *report, struct report_range *range)
{
    struct host_share share = {.host = report->runs.items[report_latest(report)].host};
    for (size_t i = 0; i < range->hosts.count; i++) {
        if (range->hosts.items[i].host == share.host) {
            share = range->hosts.items[i];
            ARRAY_REMOVE(&range->hosts, i, 1);
            break;
        }
    }
    ARRAY_PUSH(&range->hosts, share);
}

static void host_add_gpu(const struct report *report, struct report_host *host,
                         const struct report_gpu *gpu)
{
    if (host->last_gpu == gpu)
        return;
    host->last_gpu = gpu;
    host->gpus++;
    tally_merge(&host->busy, report_tally(report, &gpu->metrics, "busy"));
    idle_merge(&host->idle, &gpu->idle);
}

static double host_share_mean_s(const struct host_share *share)
{
    return share->total_ns / NS_PER_S / (double)share->count;
}

static int share_compare_slowest_first(const void *left, const void *right)
{
    const struct host_share *a = left, *b = right;
    return ORDER(host_share_mean_s(b), host_share_mean_s(a)) ?: ORDER(a->host, b->host);
}

static struct straggler range_find_straggler(const struct report *report,
                                             struct report_range *range)
{
    ARRAY_SORT(&range->hosts, share_compare_slowest_first);
    const struct host_share *shares = range->hosts.items;
    size_t count = range->hosts.count;
    if (count < 2)
        return (struct straggler){NULL, NAN, NAN, NAN};
    return (struct straggler){
        report->hosts.items[shares[0].host].name, host_share_mean_s(&shares[0]),
        (host_share_mean_s(&shares[count / 2]) + host_share_mean_s(&shares[(count + 1) / 2])) / 2,
        shares[0].noise_ns / NS_PER_S / (double)shares[0].count};
}

void report_finish_hosts(struct report *report)
{
    report_end_parts(report);
    ARRAY_FOREACH(host, &report->hosts) {
        host->energy = report_energy(report, &host->runs);
        host->recorded_s = report_recorded_s(report, &host->runs);
        host->noises = report_run_noises(report, &host->runs);
    }
    ARRAY_FOREACH(gpu, &report->gpus)
        ARRAY_FOREACH(run, &gpu->runs)
            host_add_gpu(report, &report->hosts.items[report->runs.items[*run].host], gpu);
    ARRAY_FOREACH(range, &report->ranges) {
        range->slowest = range_find_straggler(report, range);
        if (range->slowest.mean_s > range->slowest.typical_s)
            report->hosts.items[range->hosts.items[0].host].slowest_in++;
    }
}
