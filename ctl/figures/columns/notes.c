/* The columns of counts, values, marks, events and gaps. */
#include "ctl/figures/columns/columns.h"
#include "proto/base/text.h"

/* For a figure of a value or a count, which leaves out the instances that are not finite. */
static struct figure of_finite(const struct report_number *number, struct figure figure)
{
    if (number->not_finite > 0)
        figure.flaw = "it turned NaN or infinite";
    return figure;
}

static void add_not_finite(struct figure_row *row, const struct report_number *number)
{
    bool any = number->not_finite > 0;
    store(row, "not_finite", integer(number->not_finite));
    store(row, "first_not_finite_s", known_if(any, real(number->first_not_finite.time_s)));
    store(row, "first_not_finite_run",
          known_if(any, run_label(row->table->report, number->first_not_finite.run)));
}

void count_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_number *count = item;
    double total = count->tally.sum, noise = noise_of_sum(&count->noise, report->totals.in_step);
    struct figure rate = divided(noisy(noise, real(total)), count->recorded_s);
    struct figure joules = energy_figure(&count->energy);
    joules.noise = joules.value * hypot(noise / total, count->noises.power_share);
    row->flood_sample = count->flood_sample;
    add_name(row, "Count", count->name);
    add(row, "total", "", "Total", STORED | SHOWN | IN_COMPARE,
        of_finite(count, of_all_events(report, real(total))));
    add(row, "per_s", "", "A second", STORED | SHOWN | COMPARED,
        of_finite(count, of_all_events(report, rate)));
    add(row, "energy_j_per", "J", "Energy each", STORED | SHOWN | COMPARED,
        of_finite(count, of_all_events(report, divided(joules, total))));
    add_not_finite(row, count);
    add_runs(row, &count->runs);
}

void value_row(struct figure_row *row, const void *item)
{
    const struct report_number *value = item;
    const struct tally *tally = &value->tally;
    double noise =
        noise_of_sum(&value->noise, row->table->report->totals.in_step) / (double)tally->count;
    row->flood_sample = value->flood_sample;
    add_name(row, "Value", value->name);
    add(row, "count", "", "Count", STORED | SHOWN, integer(tally->count));
    add(row, "mean", "", "Mean", STORED | SHOWN | COMPARED,
        of_finite(value, noisy(noise, real(tally_mean(tally)))));
    add(row, "min", "", "Min", STORED | SHOWN | IN_COMPARE,
        of_finite(value, noisy(value->min_noise, real(tally_min(tally)))));
    add(row, "max", "", "Max", STORED | SHOWN | IN_COMPARE,
        of_finite(value, noisy(value->max_noise, real(tally_max(tally)))));
    add(row, "last", "", "Last", STORED | SHOWN | COMPARED,
        of_finite(value, noisy(value->last_noise, real(value->last))));
    add_not_finite(row, value);
    add_runs(row, &value->runs);
}

/* `key` is that of the time since its run's start. The text has the time since its job's. The page
 * lists marks, events and gaps together, so those have the same columns there. */
static void add_note(struct figure_row *row, const struct report_note *note, const char *key,
                     const char *kind)
{
    const struct report *report = row->table->report;
    static const struct report_run no_run;
    const struct report_run *run =
        note->run < report->runs.count ? &report->runs.items[note->run] : &no_run;
    bool is_gap = text_equal(key, "start_s");
    add(row, "run", "", NULL, IN_JSON, run_label(report, note->run));
    add(row, "run_id", "", NULL, IN_SQL, integer(note->run + 1));
    store(row, key, real(note->start_s));
    add(row, "job_time_s", "s", "At", IN_TEXT, real(run->lead_s + note->start_s));
    add(row, "kind", "", "Kind", IN_PAGE, text(kind));
    add(row, "text", "", "Text", IN_PAGE, text(note->text));
    add(row, "gpu", "", "GPU", IN_PAGE, text(note->gpu));
    add(row, "metric", "", "Metric", IN_PAGE, text(is_gap ? note->name : NULL));
    add(row, "run", "", "Run", report->runs.count > 1 ? IN_PAGE : 0, text(run->label));
    add(row, "at", "s", "At", IN_PAGE, real(run->offset_s + note->start_s));
    struct moment moment =
        report_moment(report, note->run, note->start_s, is_gap ? note->end_s : note->start_s);
    moment.gpu = note->gpu;
    add_moment(row, &moment);
    add(row, "length_s", "s", "Length", IN_PAGE, real(is_gap ? note->end_s - note->start_s : NAN));
}

void mark_row(struct figure_row *row, const void *item)
{
    const struct report_note *mark = item;
    add_note(row, mark, "time_s", "mark");
    add(row, "text", "", "Mark", STORED | IN_TEXT, text(mark->text));
}

void event_row(struct figure_row *row, const void *item)
{
    const struct report_note *event = item;
    add_note(row, event, "time_s", event->name);
    store(row, "gpu", text(event->gpu));
    add(row, "label", "", "GPU", IN_TEXT, text(event->gpu_label));
    store(row, "name", text(event->name));
    store(row, "code", integer(event->code));
    add(row, "text", "", "Driver event", STORED | IN_TEXT, text(event->text));
    add(row, "severity", "", NULL, IN_JSON,
        text(health_level_name(event_meaning(event->name, event->code).level)));
}

void gap_row(struct figure_row *row, const void *item)
{
    const struct report_note *gap = item;
    add_note(row, gap, "start_s", "gap");
    store(row, "end_s", real(gap->end_s));
    add(row, "length_s", "s", "Gap", IN_TEXT, real(gap->end_s - gap->start_s));
    store(row, "gpu", text(gap->gpu));
    add(row, "label", "", "GPU", IN_TEXT, text(gap->gpu_label));
    store(row, "metric", text(gap->name));
    add(row, "metric", "", "Metric", IN_TEXT, text(gap->name ?: "all"));
    add(row, "reason", "", "Reason", STORED | IN_TEXT, text(gap->text));
}
