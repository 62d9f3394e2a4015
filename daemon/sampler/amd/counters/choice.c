#include "daemon/sampler/amd/counters/choice.h"

#include "proto/base/text.h"

#define GFX_RDNA 100000
#define GFX_MI300 90400

/* Each sample is a round trip through a queue of the GPU's, for which the SDK spins. */
#define INTERVAL_SHORTEST_NS (10 * NS_PER_MS)

#define PER_UNIT_CYCLE "/reduce(GRBM_COUNT,max)/CU_NUM"
#define MATRIX_OPS(type) "SQ_INSTS_VALU_MFMA_MOPS_" type
#define MI200_MATRIX_OPS                                                                           \
    MATRIX_OPS("F16+") MATRIX_OPS("BF16+") MATRIX_OPS("F32+") MATRIX_OPS("F64+") MATRIX_OPS("I8")
#define VECTOR_OPS(kind) "(SQ_INSTS_VALU_" kind "_F32+SQ_INSTS_VALU_" kind "_F64)"
#define VECTOR_SIMPLE_OPS VECTOR_OPS("ADD") "+" VECTOR_OPS("MUL")

/* The formulas for the catalogue's counters. The first whose names the GPU knows serves. Shares are
 * in percent, and SQ counts time in fours of cycles, for each of a compute unit's four SIMDs. */
static const struct {
    const char *name, *formula;
    bool also_radeon;
} common[] = {
    {"compute.active", .formula = "100*SQ_BUSY_CU_CYCLES" PER_UNIT_CYCLE},
    {"compute.occupancy", .formula = "100*4/32*SQ_WAVE_CYCLES" PER_UNIT_CYCLE},
    {"matrix.active", .formula = "100/4*SQ_VALU_MFMA_BUSY_CYCLES" PER_UNIT_CYCLE},
    {"vector.busy", .formula = "100*SQ_ACTIVE_INST_VALU" PER_UNIT_CYCLE},
    {"vector.active",
     .formula = "100*(" VECTOR_OPS("FMA") "+" VECTOR_SIMPLE_OPS ")" PER_UNIT_CYCLE},
    {"vector.flops", .formula = "64*(2*" VECTOR_OPS("FMA") "+" VECTOR_SIMPLE_OPS ")"},
    {"matrix.flops",
     .formula = "512*(" MI200_MATRIX_OPS "+" MATRIX_OPS("F8+") MATRIX_OPS("F6F4") ")"},
    {"matrix.flops", .formula = "512*(" MI200_MATRIX_OPS "+" MATRIX_OPS("F8") ")"},
    {"matrix.flops", .formula = "512*(" MI200_MATRIX_OPS ")"},

    /* From the MI300 on, FETCH_SIZE takes three of the cache's four counters, and WRITE_SIZE two.
     * This leaves out the third, and so takes reads of 32 bytes for reads of 64. */
    {"memory.read", .formula = "64*(TCC_EA0_RDREQ+TCC_BUBBLE)"},
    {"memory.read", .formula = "1024*FETCH_SIZE", .also_radeon = true},
    {"memory.write", .formula = "1024*WRITE_SIZE", .also_radeon = true},
};

static const struct recipe recipes[COUNTER_COUNT] = {
    [COUNTER_COMPUTE_ACTIVE] = {.terms = {"compute.active"}},
    [COUNTER_COMPUTE_OCCUPANCY] = {.terms = {"compute.occupancy"}},
    [COUNTER_MATRIX_ACTIVE] = {.terms = {"matrix.active"}},
    [COUNTER_MEMORY_READ] = {.terms = {"memory.read"}},
    [COUNTER_MEMORY_WRITE] = {.terms = {"memory.write"}},
    [COUNTER_COMPUTE_THROUGHPUT] = {.terms = {"matrix.active", "vector.busy"}, .largest = true},
    [COUNTER_MEMORY_THROUGHPUT] = {.terms = {"memory.read", "memory.write"},
                                   .of_memory_peak = true,
                                   .lacking = "the peak of this GPU's memory is not known"},
    [COUNTER_MATRIX_FLOPS] = {.terms = {"matrix.flops"}},
    [COUNTER_VECTOR_ACTIVE] = {.terms = {"vector.active"}},
    [COUNTER_VECTOR_FLOPS] = {.terms = {"vector.flops"}},
};

/* SQ has eight counters, and each kind of operation takes one. */
#define TRAFFIC "memory.read,memory.write,memory.throughput"
static const struct counter_set groups[] = {
    {NULL, "matrix", "The roofline of the matrix units", "matrix.flops,matrix.active," TRAFFIC},
    {NULL, "vector", "The roofline of the FP32 and FP64 units",
     "vector.flops,vector.active," TRAFFIC},
};

int choice_configure(const struct counter_choice *choice, uint64_t *config)
{
    const struct formulas *formulas = &choice->formulas;
    *config = 0; /* or the SDK adds that configuration's counters */
    return choice->sdk->create_config(formulas->agent->id, formulas->hardware.items,
                                      formulas->hardware.count, config);
}

/* The SDK aborts on a counter that aqlprofile rejects, so each has a note of its own. */
static int choice_check_fit(const struct counter_choice *choice, const char *name,
                            struct buffer *why)
{
    char key[WATCHDOG_KEY_MAX];
    snprintf(key, sizeof(key), "counter %.80s", name);
    const char *aside = call_begin(choice->gpu, key, FIRST_CALL_TIMEOUT_NS);
    if (aside)
        return FAIL(why, -ECANCELED, "%s", aside);
    uint64_t config;
    int status = choice_configure(choice, &config);
    if (status == RP_STATUS_SUCCESS)
        choice->sdk->destroy_config(config);
    call_end();

    if (status != RP_STATUS_ERROR_EXCEEDS_HW_LIMIT)
        return status == RP_STATUS_SUCCESS ? 0 : sdk_fail(choice->sdk, status, "count it", why);
    const char *remedy = "a smaller one";
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (text_after(name, groups[i].name) && text_list_has(groups[i].counters, name))
            remedy = groups[i].name;
    return FAIL(why, -ENOSPC,
                "it does not fit beside the rest of the set; for --counter-set, give %s", remedy);
}

/* Adds a formula, or leaves no trace of it. */
static int choice_try(struct counter_choice *choice, const char *formula, struct input *input,
                      struct buffer *why)
{
    struct formulas *formulas = &choice->formulas;
    size_t nodes = formulas->nodes.count, hardware = formulas->hardware.count;
    int root = formulas_add(formulas, formula), r = MIN(root, 0);
    if (r == -EOPNOTSUPP)
        r = FAIL(why, r, "it is a constant, or its formula has more than arithmetic and reduce()");
    else if (r == 0 && choice->checks_fit && formulas->hardware.count > hardware)
        r = choice_check_fit(choice, input->name, why);

    if (r == 0 && (r = ARRAY_PUSH(&choice->roots, root)) == 0) {
        input->amount = formulas->nodes.items[root].degree == 1;
        return 0;
    }
    formulas->nodes.count = nodes;
    formulas->hardware.count = hardware;
    return r;
}

static int choice_admit(void *context, struct input *input, struct buffer *why)
{
    struct counter_choice *choice = context;
    bool radeon = choice->formulas.agent->gfx_target_version >= GFX_RDNA;
    int r = formulas_find(&choice->formulas, input->name)
                ? choice_try(choice, input->name, input, why)
                : -ENOENT;
    for (size_t i = 0; r == -ENOENT && i < COUNT_OF(common); i++)
        if (text_equal(common[i].name, input->name) && (!radeon || common[i].also_radeon))
            r = choice_try(choice, common[i].formula, input, why);
    return r == -ENOENT ? FAIL(why, r, "this GPU has no such counter; `rocprofv3 -L` lists its own")
                        : r;
}

/* HBM2 moves data twice in a cycle of the clock that amdgpu reports, and HBM3 four times. The
 * factor for a Radeon's GDDR is not known. */
static double agent_memory_peak(const struct rp_device *agent)
{
    if (agent->mem_banks_count == 0 || agent->gfx_target_version >= GFX_RDNA)
        return 0;
    int transfers = agent->gfx_target_version >= GFX_MI300 ? 4 : 2;
    return agent->mem_banks->width / 8.0 * agent->mem_banks->mem_clk_max * 1e6 * transfers;
}

int choice_fill(struct counter_choice *choice, const struct stream_order *order, struct plan *plan,
                struct buffer *why)
{
    struct formulas *formulas = &choice->formulas;
    int r = sdk_list_counters(choice->sdk, formulas->agent->id, &formulas->known, why);
    if (r < 0)
        return r;
    for (size_t i = 0; i < COUNT_OF(groups) && formulas_find(formulas, MATRIX_OPS("F16")); i++)
        if (plan_add_group(plan, &groups[i]) < 0)
            return FAIL(why, -ENOMEM, REASON_NO_MEMORY);

    choice->gpu = order->gpu;
    reason_set(&plan->source, "rocprofiler-sdk device counting");
    plan->interval_ns = plan->read_ns = MAX(order->interval_ns, INTERVAL_SHORTEST_NS);
    plan->memory_peak = agent_memory_peak(formulas->agent);
    return plan_fill(plan, order->set, &(struct vocabulary){recipes, choice_admit, choice}, why);
}

void choice_deinit(struct counter_choice *choice)
{
    formulas_deinit(&choice->formulas);
    ARRAY_FREE(&choice->roots);
}
