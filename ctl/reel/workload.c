#include "ctl/reel/workload.h"

#include "proto/base/text.h"

struct workload workload_keep(const struct workload *workload, struct texts *texts)
{
    return (struct workload){
        .namespace = texts_keep(texts, workload->namespace),
        .pod = texts_keep(texts, workload->pod),
        .container = texts_keep(texts, workload->container),
        .pod_uid = texts_keep(texts, workload->pod_uid),
        .container_id = texts_keep(texts, workload->container_id),
        .slurm_job = workload->slurm_job,
    };
}

/* A container's id is cut as docker and podman cut it. */
char *workload_label(const struct workload *workload)
{
    if (workload->namespace && workload->pod)
        return text_format("%s/%s%s%s", workload->namespace, workload->pod,
                           workload->container ? "/" : "", workload->container ?: "");
    if (workload->pod_uid)
        return text_format("pod %s", workload->pod_uid);
    if (workload->slurm_job)
        return text_format("Slurm job %jd", (intmax_t)workload->slurm_job);
    return workload->container_id ? text_format("container %.12s", workload->container_id) : NULL;
}
