#include "ctl/findings/rule.h"

/* Memory is read twice a second, and a shorter time cannot tell a climb from a step. */
#define STEADY_S_MIN 2

/* A climb gains this much, and in each part at least this share of its mean gain. */
#define GROWTH_BYTES_MIN (128 << 20)
#define EVEN_SHARE 0.3

/* A climb is a warning if it fills the memory within a week, and critical within an hour. */
#define WARNING_S (7 * 86400)
#define CRITICAL_S 3600

/* Memory that grows along with the kernels' times holds more work, as a model's cache of tokens
 * does. Training has no such cache, and its kernels also grow longer as the GPU warms up. */
#define KERNEL_GROWTH_MIN 1.05
#define TRAINING_KERNEL_GROWTH_MIN 1.25

/* Bytes a second, or 0 unless the GPU's memory climbs throughout. */
static double gpu_growth(const struct gpu_time *time)
{
    const double *memory = time->memory;
    double gain = (memory[MEMORY_PARTS - 1] - memory[0]) / (MEMORY_PARTS - 1);
    bool climbs = time->steady_s >= STEADY_S_MIN && gain * MEMORY_PARTS >= GROWTH_BYTES_MIN;
    for (size_t i = 1; i < MEMORY_PARTS; i++)
        climbs &= memory[i] - memory[i - 1] >= EVEN_SHARE * gain ||
                  (i == MEMORY_PARTS - 1 &&
                   memory[i] >= MEMORY_FULL_SHARE * time->means[BINNED_MEMORY_TOTAL]);
    return climbs ? gain * MEMORY_PARTS / time->steady_s : 0;
}

const char *check_memory_growth(struct draft *draft)
{
    const struct gpu_time *worst = draft->gpus;
    bool known = false;
    DRAFT_FOREACH_GPU(time, draft) {
        worst = gpu_growth(time) > gpu_growth(worst) ? time : worst;
        known |= !isnan(time->memory[0]) && time->steady_s >= STEADY_S_MIN;
    }
    double rate = gpu_growth(worst), used = worst->memory[MEMORY_PARTS - 1];
    double total = worst->means[BINNED_MEMORY_TOTAL], full_in_s = fmax(total - used, 0) / rate;
    full_in_s = isnan(total) ? NAN : full_in_s;
    if (rate == 0 || full_in_s > WARNING_S)
        return known ? NULL : "a few seconds of memory.used, on a real GPU that nobody else uses";

    struct finding *finding = &draft->finding;
    bool holds_work = worst->kernel_growth > (draft->structure->trains ? TRAINING_KERNEL_GROWTH_MIN
                                                                       : KERNEL_GROWTH_MIN) ||
                      draft->structure->step_source == STEPS_BY_TOKENS;
    finding->severity = holds_work               ? SEVERITY_INFO
                        : full_in_s < CRITICAL_S ? SEVERITY_CRITICAL
                                                 : SEVERITY_WARNING;
    draft_name_gpu(draft, worst->gpu);
    finding->rank = worst->rank;
    double step_s = structure_step_s(draft->structure);
    buffer_printf(&draft->text, "Memory on %s climbs by %s a %s, to %s",
                  gpu_text(draft->report, worst->gpu).text,
                  quantity(isnan(step_s) ? rate : rate * step_s, "B").text,
                  isnan(step_s) ? "second" : "step", quantity(used, "B").text);
    if (used >= MEMORY_FULL_SHARE * total)
        buffer_printf(&draft->text, " of %s, which fills it", quantity(total, "B").text);
    else if (!isnan(total))
        buffer_printf(&draft->text, " of %s; at that rate it is full %s later",
                      quantity(total, "B").text, quantity(full_in_s, "s").text);
    buffer_printf(&draft->text, ".");
    buffer_printf(&draft->advice, "%s",
                  holds_work
                      ? "The work grows too, as with a cache of tokens, so this need be no leak."
                      : "Look for tensors that each step keeps, such as losses or outputs in "
                        "a list; store them with .item() or .detach().cpu().");
    draft_add_number(draft, "bytes_per_s", rate);
    draft_add_number(draft, "used_bytes", used);
    draft_add_number(draft, "total_bytes", total);
    draft_add_number(draft, "full_in_s", full_in_s);
    return NULL;
}
