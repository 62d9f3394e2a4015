#include "ctl/findings/rule.h"

/* A reason that holds for less of the steady time is not reported. */
#define THROTTLED_SHARE_MIN 0.05

static const struct {
    enum binned metric;
    const char *name, *words, *advice;
} reasons[] = {
    {BINNED_THERMAL, "thermal", "Heat",
     "Check the card's cooling, and the temperature of the air that reaches it."},
    {BINNED_CURRENT, "current", "A current limit or the power supply",
     "Check the card's power cables and the host's supplies."},
    {BINNED_PROTECTION, "hardware", "The hardware's own protection",
     "Check the card's cooling and power supply, and the driver's log."},
};

/* The reason that holds longest on a GPU. */
static size_t gpu_reason(const struct gpu_time *time)
{
    size_t longest = 0;
    for (size_t i = 1; i < COUNT_OF(reasons); i++)
        longest =
            fmax(time->means[reasons[i].metric], 0) > fmax(time->means[reasons[longest].metric], 0)
                ? i
                : longest;
    return longest;
}

static double gpu_throttled_share(const struct gpu_time *time)
{
    return fmax(time->means[reasons[gpu_reason(time)].metric], 0);
}

/* The time that the GPU would have saved at its greatest clock. Time that has another cause is left
 * out, so that no two findings charge it. */
static double gpu_lost_s(const struct gpu_time *time)
{
    double working_s = time->steady_s;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        working_s -= time->causes[cause].seconds;
    double slowed = 1 - time->means[BINNED_CLOCK] / time->greatest_clock;
    return slowed > 0 ? fmax(working_s, 0) * fmin(slowed, gpu_throttled_share(time)) : NAN;
}

static void describe_power_limit(struct draft *draft)
{
    double limited = 0;
    DRAFT_FOREACH_GPU(time, draft)
        limited += fmax(time->means[BINNED_POWER_LIMITED], 0) / (double)draft->gpu_count;
    if (limited < WARNING_SHARE)
        return;
    buffer_printf(&draft->text, "The power limit holds the clock down for %s of the steady time.",
                  share_text(limited).text);
    buffer_printf(&draft->advice, "That is usual for a GPU that is kept busy.");
    draft_add_text(draft, "reason", "power");
    draft_add_number(draft, "throttled_share", limited);
}

const char *check_throttled(struct draft *draft)
{
    const struct gpu_time *worst = draft->gpus;
    bool known = false;
    DRAFT_FOREACH_GPU(time, draft) {
        worst = gpu_throttled_share(time) > gpu_throttled_share(worst) ? time : worst;
        for (enum binned metric = BINNED_POWER_LIMITED; metric <= BINNED_PROTECTION; metric++)
            known |= !isnan(time->means[metric]);
    }
    if (gpu_throttled_share(worst) < THROTTLED_SHARE_MIN) {
        describe_power_limit(draft);
        return known ? NULL : "the throttle metrics of a real GPU";
    }

    size_t reason = gpu_reason(worst);
    double lost_s = gpu_lost_s(worst), lost_j = lost_s * worst->watts, gpu_s = 0;
    DRAFT_FOREACH_GPU(time, draft) {
        double also_s = time == worst ? 0 : fmax(gpu_lost_s(time), 0);
        lost_s += also_s;
        lost_j += also_s > 0 ? also_s * time->watts : 0;
        gpu_s += time->steady_s;
    }
    lost_s *= structure_steady_s(draft->structure) / gpu_s;
    draft_set_cost(draft, lost_s, lost_j);
    draft_name_gpu(draft, worst->gpu);
    draft->finding.rank = worst->rank;
    buffer_printf(&draft->text, "%s slows %s for %s of the steady time", reasons[reason].words,
                  gpu_text(draft->report, worst->gpu).text,
                  share_text(gpu_throttled_share(worst)).text);
    if (!isnan(lost_s))
        buffer_printf(&draft->text, ", to a mean clock of %s from %s (%s lost)",
                      quantity(worst->means[BINNED_CLOCK], "Hz").text,
                      quantity(worst->greatest_clock, "Hz").text, quantity(lost_s, "s").text);
    buffer_printf(&draft->text, ".");
    buffer_printf(&draft->advice, "%s", reasons[reason].advice);
    draft_add_text(draft, "reason", reasons[reason].name);
    draft_add_number(draft, "throttled_share", gpu_throttled_share(worst));
    draft_add_number(draft, "mean_clock_hz", worst->means[BINNED_CLOCK]);
    draft_add_number(draft, "greatest_clock_hz", worst->greatest_clock);
    return NULL;
}
