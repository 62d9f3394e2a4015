/* Each GPU that had trouble gets a finding. What a program did wrong is no fault of its GPU's. */
#include <inttypes.h>

#include "ctl/findings/rule.h"
#include "proto/base/cleanup.h"

#define TROUBLES_NAMED_MAX 4

/* A damaged reel may have any number of codes, and each is compared with those before it. */
#define TROUBLES_MAX 4096

/* A loss is dated at the last reading before it, and so up to this much before its cause. */
#define LOSS_EARLY_S 1

/* The first time that a GPU showed a symptom, raised one code of event, or was lost. */
struct trouble {
    const struct report_gpu *gpu;
    enum health_level level;
    const struct report_run *run;
    double time_s; /* since the start of that run */
    const char *advice;

    /* One of these is set. */
    const struct report_symptom *symptom;
    const struct report_note *event, *loss;
};

typedef ARRAY_OF(struct trouble) trouble_array;

static bool note_is_of(const struct report_note *note, const struct report_gpu *gpu)
{
    for (size_t i = 0; note->gpu == gpu->id && i < gpu->runs.count; i++)
        if (gpu->runs.items[i] == note->run)
            return true;
    return false;
}

static bool trouble_is_earlier_loss(const struct trouble *trouble)
{
    return trouble->loss && trouble->time_s <= trouble->run->from_s &&
           !trouble->gpu->health.was_readable;
}

/* Adds the trouble of a note to the note's GPU, unless that has had the same before. */
static void troubles_add_note(trouble_array *troubles, const struct report *report,
                              const struct report_note *note, struct trouble added)
{
    ARRAY_FOREACH(known, troubles)
        if (note_is_of(note, known->gpu) &&
            (added.loss ? known->loss != NULL
                        : known->event && known->event->name == note->name &&
                              known->event->code == note->code))
            return;

    added.run = &report->runs.items[note->run];
    added.time_s = note->start_s;
    ARRAY_FOREACH(gpu, &report->gpus)
        added.gpu = note_is_of(note, gpu) ? gpu : added.gpu;
    if (!added.gpu)
        return;
    if (trouble_is_earlier_loss(&added))
        added.level = HEALTH_WARNING;
    ARRAY_PUSH(troubles, added);
}

static void troubles_gather(trouble_array *troubles, const struct report *report)
{
    ARRAY_FOREACH(event, &report->events) {
        struct event_meaning meaning = event_meaning(event->name, event->code);
        if (meaning.level >= HEALTH_WARNING && troubles->count < TROUBLES_MAX)
            troubles_add_note(
                troubles, report, event,
                (struct trouble){.level = meaning.level, .advice = meaning.advice, .event = event});
    }
    ARRAY_FOREACH(gap, &report->gaps)
        if (!gap->name && reason_is_loss(gap->text))
            troubles_add_note(
                troubles, report, gap,
                (struct trouble){.level = HEALTH_CRITICAL, .advice = ADVICE_LOST, .loss = gap});
    ARRAY_FOREACH(gpu, &report->gpus)
        ARRAY_FOREACH(seen, &gpu->health.symptoms)
            if (seen->present)
                ARRAY_PUSH(troubles, (struct trouble){gpu, seen->symptom->level,
                                                      &report->runs.items[seen->run], seen->time_s,
                                                      seen->symptom->advice, .symptom = seen});
}

static double trouble_time(const struct trouble *trouble)
{
    return trouble->run->offset_s + trouble->time_s + (trouble->loss ? LOSS_EARLY_S : 0);
}

/* The gravest come first, and of those the earliest, which may have caused the rest. */
static int trouble_compare(const void *left, const void *right)
{
    const struct trouble *a = left, *b = right;
    return ORDER(b->level, a->level)
               ?: ORDER(trouble_time(a), trouble_time(b)) ?: ORDER(a->gpu, b->gpu);
}

static void symptom_describe(const struct report_symptom *seen, struct buffer *text)
{
    const struct symptom *symptom = seen->symptom;
    if (symptom->kind == SYMPTOM_BELOW)
        buffer_printf(text, "%s %.0f of %.0f for %s under load, first", symptom->text, seen->value,
                      seen->best, quantity(seen->loaded_s, "s").text);
    else if (symptom->kind == SYMPTOM_COUNT)
        buffer_printf(text, "%.0f %s%s", seen->count, symptom->text, seen->count == 1 ? "" : "s");
    else
        buffer_printf(text, "%s", symptom->text);
    if (symptom->harmless_per_minute > 0)
        buffer_printf(text, ", over %.0f a minute", symptom->harmless_per_minute);
    else if (symptom->kind == SYMPTOM_COUNT && seen->count > 1)
        buffer_printf(text, ", first");
}

static void trouble_describe(const struct trouble *trouble, struct buffer *text)
{
    const struct report_note *event = trouble->event;
    if (trouble_is_earlier_loss(trouble)) {
        buffer_printf(text, "it was already lost when this recording began");
        return;
    }
    if (trouble->loss)
        buffer_printf(text, "it was lost");
    else if (!event)
        symptom_describe(trouble->symptom, text);
    else if (text_equal(event->name, EVENT_RESET))
        buffer_printf(text, "%s", event_meaning(event->name, event->code).text);
    else
        buffer_printf(text, "%s (%.16s %" PRId64 ")", event_meaning(event->name, event->code).text,
                      text_equal(event->name, EVENT_XID) ? "XID" : event->name, event->code);

    buffer_printf(text, " at %s", quantity(trouble->run->lead_s + trouble->time_s, "s").text);
    if (trouble->gpu->runs.count > 1)
        buffer_printf(text, " in %s", trouble->run->label);
}

static void draft_add_trouble(struct draft *draft, const struct trouble *trouble)
{
    const struct report_symptom *seen = trouble->symptom;
    draft_add_text(draft, "host", trouble->gpu->host);
    draft_add_text(draft, "pci", trouble->gpu->pci);
    draft_add_text(draft, "run", trouble->run->label);
    draft_add_number(draft, "time_s", trouble->time_s);
    if (seen) {
        bool is_level = seen->symptom->kind == SYMPTOM_BELOW;
        draft_add_text(draft, "cause", catalogue[seen->symptom->metric].name);
        draft_add_number(draft, is_level ? "value" : "count", is_level ? seen->value : seen->count);
        draft_add_number(draft, "best", is_level ? seen->best : NAN);
    } else if (trouble->event) {
        draft_add_text(draft, "cause", trouble->event->name);
        draft_add_number(draft, "code", (double)trouble->event->code);
    } else if (trouble->loss) {
        draft_add_text(draft, "cause", "lost");
        draft_add_text(draft, "reason", trouble->loss->text);
    }
}

/* Writes the finding of the GPU whose gravest trouble is `first`, and clears `gpu` in all its
 * troubles. */
static void fault_write(struct draft *draft, struct trouble *first, const struct trouble *end)
{
    const struct report *report = draft->report;
    const struct report_gpu *gpu = first->gpu;
    struct finding *finding = &draft->finding;
    finding->severity = first->level == HEALTH_CRITICAL ? SEVERITY_CRITICAL : SEVERITY_WARNING;
    finding->gpu = gpu->id;
    finding->moment = report_moment(report, (uint32_t)(first->run - report->runs.items),
                                    first->time_s, first->time_s);
    finding->moment.gpu = gpu->id;
    DRAFT_FOREACH_GPU(time, draft)
        finding->rank = time->gpu == gpu - report->gpus.items ? time->rank : finding->rank;
    draft_add_trouble(draft, first);
    buffer_printf(&draft->advice, "%s", first->advice);

    size_t count = 0;
    buffer_printf(&draft->text, "GPU %s on %s", gpu_label(gpu->id, gpu->pci), gpu->host);
    for (struct trouble *trouble = first; trouble < end; trouble++) {
        if (trouble->gpu != gpu)
            continue;
        if (count++ < TROUBLES_NAMED_MAX) {
            buffer_printf(&draft->text, "%s ", count > 1 ? ";" : ":");
            trouble_describe(trouble, &draft->text);
        }
        trouble->gpu = NULL;
    }
    if (count > TROUBLES_NAMED_MAX)
        buffer_printf(&draft->text, "; and %zu more", count - TROUBLES_NAMED_MAX);
    buffer_printf(&draft->text, ".");
    draft_publish(draft);
}

const char *check_fault(struct draft *draft)
{
    CLEANUP(array_cleanup) trouble_array troubles = {0};
    troubles_gather(&troubles, draft->report);
    ARRAY_SORT(&troubles, trouble_compare);
    ARRAY_FOREACH(trouble, &troubles)
        if (trouble->gpu)
            fault_write(draft, trouble, troubles.items + troubles.count);

    bool measured = troubles.count > 0;
    ARRAY_FOREACH(gpu, &draft->report->gpus)
        measured |= gpu->health.symptoms.count > 0;
    return measured ? NULL : "the metrics of health, for more than driver events and lost GPUs";
}
