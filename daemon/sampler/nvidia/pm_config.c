#include "daemon/sampler/nvidia/pm_config.h"

#include "proto/base/text.h"

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"

/* The "realtime" counters are coarser, and take so little room that all fit one pass. */
#define TENSOR                                                                                     \
    "sm__pipe_tensor_cycles_active_realtime" OF_PEAK ",sm__pipe_tensor_cycles_active" OF_PEAK
#define FP32                                                                                       \
    "TPC.TriageCompute.sm__inst_executed_pipe_fma_realtime" OF_PEAK                                \
    ",sm__inst_executed_pipe_fma_realtime" OF_PEAK
#define FP64                                                                                       \
    "TPC.TriageCompute.sm__pipe_fp64_cycles_active_realtime" OF_PEAK                               \
    ",sm__pipe_fp64_cycles_active" OF_PEAK
#define CYCLES "sm__cycles_elapsed.sum"

static const struct recipe recipes[COUNTER_COUNT] = {
    [COUNTER_COMPUTE_ACTIVE] = {.terms = {"sm__cycles_active" OF_PEAK}},
    [COUNTER_COMPUTE_OCCUPANCY] = {.terms = {"sm__warps_active_realtime" OF_PEAK}},
    [COUNTER_MATRIX_ACTIVE] = {.terms = {TENSOR}},
    [COUNTER_MEMORY_READ] = {.terms = {"dram__bytes_read.sum,dram__bytes_op_read.sum"}},
    [COUNTER_MEMORY_WRITE] = {.terms = {"dram__bytes_write.sum,dram__bytes_op_write.sum"}},
    [COUNTER_COMPUTE_THROUGHPUT] = {.terms = {TENSOR, "sm__inst_executed_realtime" OF_PEAK},
                                    .largest = true},
    [COUNTER_MEMORY_THROUGHPUT] = {.terms = {"dram__bytes.sum.pct_of_peak_sustained_elapsed"}},
    [COUNTER_MATRIX_FLOPS] = {.terms = {TENSOR, CYCLES},
                              .product = true,
                              .lacking = "gpureel does not know how fast this GPU's matrix units "
                                         "are; matrix.active is the share of their peak"},
    [COUNTER_VECTOR_ACTIVE] = {.terms = {FP32, FP64}},

    /* On the A100 and on Hopper alike, these units have a 16th and a 32nd of the tensor cores'
     * 16-bit speed. */
    [COUNTER_VECTOR_FLOPS] = {.terms = {FP32, FP64, CYCLES},
                              .weights = {1.0 / 16, 1.0 / 32},
                              .product = true,
                              .lacking = "gpureel does not know how fast this GPU's FP32 and FP64 "
                                         "units are"},
};

static const struct counter_set groups[] = {
    {NULL, "pcie", "Traffic on the PCIe link", "pcie__read_bytes.sum,pcie__write_bytes.sum"},
    {NULL, "nvlink", "Traffic on the NVLinks", "nvlrx__bytes.sum,nvltx__bytes.sum"},
};

struct admission {
    struct pm_setup *setup;
    const struct plan *plan;
};

static void pm_setup_close(struct pm_setup *setup)
{
    if (setup->host)
        setup->cupti->host_close(&PM_PARAMETERS(pm_host_close, .host = TAKE(setup->host)));
}

/* A host object that has been offered an unknown name refuses known ones too, so every attempt
 * begins with a new one. */
static enum pm_result pm_setup_open(struct pm_setup *setup)
{
    pm_setup_close(setup);
    struct pm_host_open open =
        PM_PARAMETERS(pm_host_open, .profiler_type = PM_PROFILER_TYPE_PM_SAMPLING,
                      .chip = setup->chip, .availability = setup->availability.data);
    enum pm_result result = setup->cupti->host_open(&open);
    setup->host = result == PM_SUCCESS ? open.host : NULL;
    return result;
}

/* Configures the plan's inputs, and `more` if it is not NULL. */
static enum pm_result pm_setup_schedule(struct pm_setup *setup, const struct plan *plan,
                                        const char *more, size_t *passes)
{
    const struct cupti *cupti = setup->cupti;
    if (ARRAY_RESERVE(&setup->names, plan->inputs.count + 1) < 0)
        return PM_ERROR_OUT_OF_MEMORY;
    setup->names.count = 0;
    ARRAY_FOREACH(input, &plan->inputs)
        setup->names.items[setup->names.count++] = input->name;
    if (more)
        setup->names.items[setup->names.count++] = more;

    struct pm_config_size size = PM_PARAMETERS(pm_config_size, .host = setup->host);
    enum pm_result result = cupti->add_metrics(&PM_PARAMETERS(pm_add_metrics, .host = setup->host,
                                                              .names = setup->names.items,
                                                              .count = setup->names.count));
    result = result ?: cupti->config_size(&size);
    buffer_clear(&setup->config);
    if (result != PM_SUCCESS || !buffer_reserve(&setup->config, size.config_size))
        return result ?: PM_ERROR_OUT_OF_MEMORY;

    setup->config.size = size.config_size;
    struct pm_passes counted =
        PM_PARAMETERS(pm_passes, .config_size = size.config_size, .config = setup->config.data);
    result = cupti->config(&PM_PARAMETERS(pm_config, .host = setup->host,
                                          .config_size = size.config_size,
                                          .config = setup->config.data));
    result = result ?: cupti->passes(&counted);
    *passes = counted.passes;
    return result;
}

/* NAME.ROLLUP of a plain counter is an amount. What is derived from one has a longer name. Some
 * names have a prefix with dots, such as TPC.TriageCompute. */
static void input_describe(struct input *input, const struct pm_properties *properties)
{
    const char *unit = properties->unit ?: "";
    snprintf(input->unit, sizeof(input->unit), "%s",
             text_equal(unit, "percent")       ? UNIT_PERCENT
             : text_equal(unit, "byte")        ? UNIT_BYTES
             : text_equal(unit, "byte/second") ? UNIT_BYTES "/s"
                                               : unit);
    const char *name = strstr(input->name, "__") ?: input->name;
    input->amount =
        properties->type == PM_METRIC_TYPE_COUNTER && strchr(name, '.') == strrchr(name, '.');
}

static int pm_admit(void *context, struct input *input, struct buffer *why)
{
    const struct admission *admission = context;
    struct pm_setup *setup = admission->setup;
    enum pm_result result = pm_setup_open(setup);
    if (result != PM_SUCCESS)
        return cupti_fail(setup->cupti, result, "describe this GPU", why);

    struct pm_properties properties =
        PM_PARAMETERS(pm_properties, .host = setup->host, .name = input->name);
    if (setup->cupti->properties(&properties) != PM_SUCCESS)
        return FAIL(why, -ENOENT, "CUPTI can sample no counter of that name on this GPU");
    input_describe(input, &properties);

    size_t passes = 0;
    result = pm_setup_schedule(setup, admission->plan, input->name, &passes);
    if (result != PM_SUCCESS && !strchr(input->name, '.'))
        return FAIL(why, -EINVAL, "the name needs an ending, such as .sum or .avg");
    if (result != PM_SUCCESS)
        return cupti_fail(setup->cupti, result, "schedule it", why);
    if (passes > 1)
        return FAIL(why, -ENOSPC, "the GPU cannot count it in one pass%s",
                    admission->plan->inputs.count > 0 ? " with the others; ask for fewer" : "");
    return 0;
}

static int pm_plan(struct plan *plan, const char *set, const struct vocabulary *vocabulary,
                   struct buffer *why)
{
    reason_set(&plan->source, COUNTER_SOURCE_CUPTI);
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (plan_add_group(plan, &groups[i]) < 0)
            return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
    return plan_fill(plan, set, vocabulary, why);
}

static int pm_admit_any(void *context, struct input *input, struct buffer *why)
{
    (void)context, (void)input, (void)why;
    return 0;
}

int pm_plan_guess(struct plan *plan, const char *set, struct buffer *why)
{
    return pm_plan(plan, set, &(struct vocabulary){recipes, pm_admit_any, NULL}, why);
}

int pm_setup_make(struct pm_setup *setup, struct plan *plan, const char *set, struct buffer *why)
{
    struct admission admission = {setup, plan};
    enum pm_result result = pm_setup_open(setup);
    if (result != PM_SUCCESS)
        return cupti_fail(setup->cupti, result, "describe this GPU", why);
    int r = pm_plan(plan, set, &(struct vocabulary){recipes, pm_admit, &admission}, why);
    if (r < 0)
        return r;

    result = pm_setup_open(setup) ?: pm_setup_schedule(setup, plan, NULL, &(size_t){0});
    return result == PM_SUCCESS ? 0 : cupti_fail(setup->cupti, result, "schedule counters", why);
}

void pm_setup_deinit(struct pm_setup *setup)
{
    pm_setup_close(setup);
    ARRAY_FREE(&setup->names);
    buffer_deinit(&setup->availability);
    buffer_deinit(&setup->config);
}
