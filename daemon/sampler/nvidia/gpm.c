#include "daemon/sampler/nvidia/gpm.h"

#include <math.h>

#include "proto/base/text.h"

#define NEEDS_CUPTI "NVML's GPM stands in for CUPTI here, and "

static const struct {
    const char *name;
    unsigned id;
} known[] = {
    {"SM_UTIL", NV_GPM_METRIC_SM_UTIL},
    {"SM_OCCUPANCY", NV_GPM_METRIC_SM_OCCUPANCY},
    {"ANY_TENSOR_UTIL", NV_GPM_METRIC_ANY_TENSOR_UTIL},
    {"DRAM_BW_UTIL", NV_GPM_METRIC_DRAM_BW_UTIL},
    {"FP64_UTIL", NV_GPM_METRIC_FP64_UTIL},
    {"FP32_UTIL", NV_GPM_METRIC_FP32_UTIL},
    {"FP16_UTIL", NV_GPM_METRIC_FP16_UTIL},
};

static const struct recipe recipes[COUNTER_COUNT] = {
    [COUNTER_COMPUTE_ACTIVE] = {.terms = {"SM_UTIL"}},
    [COUNTER_COMPUTE_OCCUPANCY] = {.terms = {"SM_OCCUPANCY"}},
    [COUNTER_MATRIX_ACTIVE] = {.terms = {"ANY_TENSOR_UTIL"}},
    [COUNTER_MEMORY_READ] = {.lacking =
                                 NEEDS_CUPTI "gives reads only with writes, as memory.throughput"},
    [COUNTER_MEMORY_WRITE] = {.lacking =
                                  NEEDS_CUPTI "gives writes only with reads, as memory.throughput"},
    [COUNTER_COMPUTE_THROUGHPUT] = {.terms = {"ANY_TENSOR_UTIL", "FP64_UTIL", "FP32_UTIL",
                                              "FP16_UTIL"},
                                    .largest = true},
    [COUNTER_MEMORY_THROUGHPUT] = {.terms = {"DRAM_BW_UTIL"}},
    [COUNTER_MATRIX_FLOPS] = {.lacking = NEEDS_CUPTI
                              "counts no cycles; matrix.active is the share of the peak"},
    [COUNTER_VECTOR_ACTIVE] = {.terms = {"FP32_UTIL", "FP64_UTIL"}},
    [COUNTER_VECTOR_FLOPS] = {.lacking = NEEDS_CUPTI
                              "counts no cycles; vector.active is the share of the peak"},
};

struct gpm {
    const struct nvml *nvml;
    nv_device handle;
    struct nv_gpm_query *query; /* its `sample1` was taken at `since` */
    int64_t since;
};

static bool gpm_is_supported(const struct nvml *nvml, nv_device handle)
{
    struct nv_gpm_support support = {.version = NV_GPM_SUPPORT_VERSION};
    return nvml->gpm_alloc && nvml->gpm_free && nvml->gpm_sample && nvml->gpm_metrics &&
           NV_CALL(nvml, gpm_support, handle, &support) == NV_SUCCESS &&
           support.is_supported_device;
}

struct nv_gpm_query *gpm_query_new(const struct nvml *nvml, nv_device handle)
{
    struct nv_gpm_query *query = gpm_is_supported(nvml, handle) ? calloc(1, sizeof(*query)) : NULL;
    if (!query || nvml->gpm_alloc(&query->sample1) != NV_SUCCESS ||
        nvml->gpm_alloc(&query->sample2) != NV_SUCCESS) {
        gpm_query_free(nvml, query);
        return NULL;
    }
    query->version = NV_GPM_METRICS_GET_VERSION;
    return query;
}

void gpm_query_free(const struct nvml *nvml, struct nv_gpm_query *query)
{
    if (query && query->sample1)
        nvml->gpm_free(query->sample1);
    if (query && query->sample2)
        nvml->gpm_free(query->sample2);
    free(query);
}

void gpm_query_advance(struct nv_gpm_query *query)
{
    nv_gpm_sample older = query->sample1;
    query->sample1 = query->sample2;
    query->sample2 = older;
}

static unsigned gpm_id(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (text_equal(known[i].name, name))
            return known[i].id;
    return 0;
}

static int gpm_admit(void *context, struct input *input, struct buffer *why)
{
    (void)context;
    snprintf(input->unit, sizeof(input->unit), "%s", UNIT_PERCENT);
    return gpm_id(input->name) ? 0 : FAIL(why, -ENOENT, NEEDS_CUPTI "has no such counter");
}

int gpm_plan(const struct nvml *nvml, nv_device handle, const struct stream_order *order,
             struct plan *plan, struct buffer *why)
{
    if (!gpm_is_supported(nvml, handle))
        return -EOPNOTSUPP;
    plan->interval_ns = GPM_PERIOD_NS;
    return plan_fill(plan, order->set, &(struct vocabulary){recipes, gpm_admit, NULL}, why);
}

static int gpm_fail(const struct nvml *nvml, enum nv_status status, struct buffer *why)
{
    return FAIL(why, -EIO, "NVML's GPM fails: %s", nvml_explain(nvml, status));
}

int gpm_start(const struct nvml *nvml, nv_device handle, const struct plan *plan, struct gpm **made,
              struct buffer *why)
{
    struct gpm *gpm = malloc(sizeof(*gpm));
    if (!gpm)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
    struct nv_gpm_query *query = gpm_query_new(nvml, handle);
    enum nv_status status = query ? nvml->gpm_sample(handle, query->sample1) : NV_ERROR_MEMORY;
    *gpm = (struct gpm){nvml, handle, query, clock_now()};
    if (status != NV_SUCCESS) {
        gpm_stop(gpm);
        return gpm_fail(nvml, status, why);
    }
    ARRAY_FOREACH(input, &plan->inputs)
        query->metrics[query->num_metrics++].metric_id = gpm_id(input->name);
    *made = gpm;
    return 0;
}

int gpm_read(struct gpm *gpm, struct rows *rows, struct buffer *why)
{
    struct nv_gpm_query *query = gpm->query;
    int64_t now = clock_now(), elapsed = now - gpm->since;
    if (elapsed < GPM_PERIOD_NS * 9 / 10)
        return 0;
    enum nv_status status =
        gpm->nvml->gpm_sample(gpm->handle, query->sample2) ?: gpm->nvml->gpm_metrics(query);
    if (status != NV_SUCCESS)
        return gpm_fail(gpm->nvml, status, why);

    double values[COUNT_OF(known)];
    bool moved = false;
    for (unsigned i = 0; i < query->num_metrics; i++) {
        values[i] = query->metrics[i].nvml_return == NV_SUCCESS ? query->metrics[i].value : NAN;
        moved |= values[i] > 0;
    }
    if (!moved && elapsed < GPM_SURE_NS)
        return 0;

    /* Readers take each sample for one period's, so a mean over two is given for both. */
    int64_t middle = elapsed < GPM_SURE_NS || elapsed > 3 * GPM_PERIOD_NS ? now : now - elapsed / 2;
    rows_add(rows, gpm->since, middle, values);
    if (middle < now)
        rows_add(rows, middle, now, values);

    gpm_query_advance(query);
    gpm->since = now;
    return 0;
}

void gpm_stop(struct gpm *gpm)
{
    gpm_query_free(gpm->nvml, gpm->query);
    free(gpm);
}
