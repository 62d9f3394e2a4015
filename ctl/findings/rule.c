#include "ctl/findings/rule.h"

#include "proto/base/text.h"

/* A finding names a GPU that has this share of the time that all lost. */
#define ONE_GPU_SHARE 0.75

void draft_publish(struct draft *draft)
{
    draft->finding.text = texts_keep(draft->texts, buffer_text(&draft->text));
    draft->finding.advice = texts_keep(draft->texts, buffer_text(&draft->advice));
    const windows *steady = &draft->structure->steady;
    if (draft->finding.moment.end_unix_ns == 0 && steady->count > 0)
        draft->finding.moment =
            (struct moment){.start_unix_ns = steady->items->start,
                            .end_unix_ns = steady->items[steady->count - 1].end};
    draft->finding.number = draft->findings->list.count;
    ARRAY_PUSH(&draft->findings->list, draft->finding);
    draft->finding = finding_blank(draft->finding.kind);
    buffer_clear(&draft->text);
    buffer_clear(&draft->advice);
}

void draft_set_cost(struct draft *draft, double cost_s, double cost_j)
{
    struct finding *finding = &draft->finding;
    finding->cost_s = cost_s;
    finding->cost_j = cost_j;
    finding->share = cost_s / structure_steady_s(draft->structure);
    finding->severity = finding->share >= CRITICAL_SHARE ? SEVERITY_CRITICAL : SEVERITY_WARNING;
}

void draft_name_gpu(struct draft *draft, int gpu)
{
    draft->finding.gpu = gpu == NOT_SAMPLED ? NULL : draft->report->gpus.items[gpu].id;
    draft->gpu_label = gpu == NOT_SAMPLED ? NULL : draft->report->gpus.items[gpu].label;
}

const struct gpu_time *draft_charge(struct draft *draft,
                                    struct cause_time (*lost)(const struct gpu_time *time))
{
    const struct gpu_time *worst = NULL;
    double gpu_s = 0, lost_s = 0, lost_j = 0, worst_s = 0;
    DRAFT_FOREACH_GPU(time, draft) {
        struct cause_time spent = lost(time);
        gpu_s += time->steady_s;
        lost_s += spent.seconds;
        lost_j += spent.joules;
        worst = spent.seconds > worst_s ? time : worst;
        worst_s = fmax(worst_s, spent.seconds);
    }
    if (!worst || (lost_s < WARNING_SHARE * gpu_s && worst_s < CRITICAL_SHARE * worst->steady_s))
        return NULL;

    draft_set_cost(draft, lost_s / gpu_s * structure_steady_s(draft->structure), lost_j);
    draft->finding.moment = lost(worst).longest;
    draft->worst_share = worst_s / worst->steady_s;
    if (worst_s >= ONE_GPU_SHARE * lost_s) {
        draft_name_gpu(draft, worst->gpu);
        draft->finding.rank = worst->rank;
    }
    draft_add_text(draft, "source",
                   worst->by_kernels                  ? "kernels"
                   : isnan(worst->means[BINNED_BUSY]) ? "ranges"
                                                      : "busy");
    if (worst->seen_s < worst->steady_s)
        draft_add_number(draft, "traced_s", worst->seen_s);
    return worst;
}

void draft_open(struct draft *draft, const char *what, struct code_line where)
{
    struct finding *finding = &draft->finding;
    finding->where = where;
    buffer_printf(&draft->text, "%s of the steady time %s (%s", share_text(finding->share).text,
                  what, quantity(finding->cost_s, "s").text);
    if (!isnan(finding->cost_j))
        buffer_printf(&draft->text, ", %s", quantity(finding->cost_j, "J").text);
    buffer_printf(&draft->text, ")");
    if (draft->report->gpus.count > 1 && finding->gpu)
        buffer_printf(&draft->text, ", on %s", draft->gpu_label);
    if (draft->worst_share > finding->share + WARNING_SHARE)
        buffer_printf(&draft->text, " (%s of the worst GPU's time)",
                      share_text(draft->worst_share).text);
    if (where.file)
        buffer_printf(&draft->text, ", at %s", code_line_text(where).text);
}

static void draft_add(struct draft *draft, struct evidence evidence)
{
    if (draft->finding.evidence_count == EVIDENCE_MAX)
        abort();
    draft->finding.evidence[draft->finding.evidence_count++] = evidence;
}

void draft_add_number(struct draft *draft, const char *key, double value)
{
    if (isfinite(value))
        draft_add(draft, (struct evidence){key, value, NULL});
}

void draft_add_text(struct draft *draft, const char *key, const char *text)
{
    if (text)
        draft_add(draft, (struct evidence){key, NAN, texts_keep(draft->texts, text)});
}

bool draft_has_kernels(const struct draft *draft)
{
    DRAFT_FOREACH_GPU(time, draft)
        if (time->by_kernels)
            return true;
    return false;
}

struct quantity share_text(double share)
{
    struct quantity text;
    snprintf(text.text, sizeof(text.text), "%.0f%%", 100 * share);
    return text;
}

struct quantity gpu_text(const struct report *report, int gpu)
{
    struct quantity text = {"the GPU"};
    if (report->gpus.count > 1 && gpu != NOT_SAMPLED)
        snprintf(text.text, sizeof(text.text), "%s", report->gpus.items[gpu].label);
    return text;
}
