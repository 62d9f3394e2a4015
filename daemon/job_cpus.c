#include "daemon/job_cpus.h"

#include <math.h>

#include "daemon/process_info.h"
#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

#define QUOTAS_MAX 1024

/* INFINITY if the cgroup has no quota, in either version's files. */
static double cgroup_read_quota(const char *folder)
{
    char text[64], *rest;
    int64_t quota = 0, period = 0;
    if (sysfs_read_text(folder, "cpu.max", text, sizeof(text)) == 0) {
        quota = strtoll(text, &rest, 10);
        period = strtoll(rest, NULL, 10);
    } else if (sysfs_read_number(folder, "cpu.cfs_quota_us", &quota) == 0) {
        (void)sysfs_read_number(folder, "cpu.cfs_period_us", &period);
    }
    return quota > 0 && period > 0 ? (double)quota / (double)period : INFINITY;
}

/* A container may have only its own cgroup, at the top, so the way up passes missing folders. */
static struct cpu_quota cgroup_find_quota(char *folder)
{
    struct cpu_quota tightest = {.cpus = INFINITY};
    for (; strlen(folder) >= strlen(CGROUPS); *strrchr(folder, '/') = '\0') {
        double cpus = cgroup_read_quota(folder);
        if (cpus <= tightest.cpus)
            tightest = (struct cpu_quota){text_hash(folder, strlen(folder)), cpus};
    }
    return tightest;
}

void job_cpus_add(struct job_cpus *job, pid_t pid)
{
    cpu_set_t affinity[COUNT_OF(job->affinity)];
    if (sched_getaffinity(pid, sizeof(affinity), affinity) < 0)
        return;
    CPU_OR_S(sizeof(affinity), job->affinity, job->affinity, affinity);

    struct process_cgroups cgroups;
    if (job->unlimited || !process_cgroups_read(&cgroups, pid))
        return;
    AUTO_FREE char *folder = *cgroups.cpu ? text_format(CGROUPS "/cpu%s", cgroups.cpu)
                                          : text_format(CGROUPS "%s", cgroups.unified);
    if (!folder)
        return;
    struct cpu_quota quota = cgroup_find_quota(folder);
    ARRAY_FOREACH(known, &job->quotas)
        if (known->cgroup == quota.cgroup && isfinite(quota.cpus)) {
            *known = quota;
            return;
        }
    job->unlimited =
        isinf(quota.cpus) || job->quotas.count == QUOTAS_MAX || ARRAY_PUSH(&job->quotas, quota) < 0;
}

double job_cpus_count(const struct job_cpus *job)
{
    double quotas = job->unlimited || job->quotas.count == 0 ? INFINITY : 0;
    ARRAY_FOREACH(quota, &job->quotas)
        quotas += quota->cpus;
    double cpus = CPU_COUNT_S(sizeof(job->affinity), job->affinity);
    return MIN(cpus, quotas);
}

void job_cpus_deinit(struct job_cpus *job)
{
    ARRAY_FREE(&job->quotas);
}
