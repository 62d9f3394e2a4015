/* The columns of the totals, the runs, and what was found of the job as a whole. */
#include "ctl/figures/columns/columns.h"

#define SCHEMA_VERSION 1

static void label_row(struct figure_row *row, const void *item)
{
    const struct pair *label = item;
    store(row, "key", text(label->key));
    store(row, "value", text(label->value));
}

static void drop_row(struct figure_row *row, const void *item)
{
    const struct report_drop *drop = item;
    store(row, "cause", text(drop->cause));
    store(row, "count", integer((int64_t)fmin(drop->count, 0x1p62)));
    store(row, "reason", text(drop->reason));
    store(row, "remedy", text(drop->remedy));
}

struct figure_table drop_table(const struct report_drops *drops)
{
    return (struct figure_table){ROWS(drops, drop_row)};
}

static void per_row(struct figure_row *row, const void *item)
{
    const struct report_totals *totals = item;
    store(row, "name", text(row->table->report->per));
    store(row, "total", real(totals->per_total));
    store(row, "energy_j_per", real(account_joules(&totals->per_energy) / totals->per_total));
}

static void steady_row(struct figure_row *row, const void *item)
{
    const struct structure *structure = item;
    const windows *steady = &structure->steady;
    int64_t origin = report_origin(row->table->report);
    store(row, "start_s", real(steady->count > 0 ? seconds(steady->items->start - origin) : NAN));
    store(row, "end_s",
          real(steady->count > 0 ? seconds(steady->items[steady->count - 1].end - origin) : NAN));
    store(row, "recorded_s", real(structure_steady_s(structure)));
    store(row, "energy_j", real(structure->steady_j));
}

static void steps_row(struct figure_row *row, const void *item)
{
    const struct structure *structure = item;
    store(row, "count", integer((int64_t)structure->step_count));
    store(row, "median_s", real(structure->median_s));
    store(row, "mean_s", real(structure_step_s(structure)));
    store(row, "p95_s", real(structure->p95_s));
    store(row, "energy_j", real(structure_step_j(structure)));
    store(row, "source", text(structure->step_source == STEPS_BY_KERNELS ? "kernels" : "ranges"));
    store(row, "timed", integer(structure->steps.count));
}

void cause_row(struct figure_row *row, const void *item)
{
    static const struct {
        const char *key, *words;
    } causes[CAUSE_IDLE_COUNT] = {
        [CAUSE_INPUT] = {"input", "the next batch"},
        [CAUSE_STALL] = {"stall", "the end of a long pause"},
        [CAUSE_SYNC] = {"synchronisation", "the host, around a synchronisation"},
        [CAUSE_HOST] = {"host", "other work of the host"},
        [CAUSE_LAUNCH] = {"launch", "the next launch"},
        [CAUSE_DEVICE] = {"device", "a queued kernel to start"},
    };
    const struct cause_time *spent = item;
    size_t cause = row->index == NO_ROW ? 0 : row->index;
    store(row, "cause", text(causes[cause].key));
    add(row, "words", "", "The GPU waits for", IN_TEXT, text(causes[cause].words));
    add(row, "share", "1", "Share", STORED | IN_TEXT,
        real(spent->seconds / structure_steady_s(&row->table->report->structure)));
    add(row, "time_s", "s", "Time", STORED | IN_TEXT, real(spent->seconds));
    add(row, "energy_j", "J", "Energy", STORED | IN_TEXT, real(spent->joules));
}

static void where_row(struct figure_row *row, const void *item)
{
    const struct code_line *where = item;
    store(row, "file", text(where->file));
    store(row, "line", integer(where->line));
    store(row, "function", text(where->function));
}

static void add_where(struct figure_row *row, const struct code_line *where)
{
    NESTED(row, "where", IN_JSON, where, where->file ? 1 : 0, 0, where_row, SHAPE_ONE_ROW);
    add(row, "file", "", NULL, IN_SQL, text(where->file));
    add(row, "line", "", NULL, IN_SQL, known_if(where->file, integer(where->line)));
    add(row, "function", "", NULL, IN_SQL, text(where->function));
}

static void evidence_row(struct figure_row *row, const void *item)
{
    const struct evidence *evidence = item;
    store(row, "key", text(evidence->key));
    store(row, "value", evidence->text ? text(evidence->text) : real(evidence->value));
}

void finding_row(struct figure_row *row, const void *item)
{
    const struct finding *finding = item;
    store(row, "kind", text(finding->kind));
    store(row, "severity", text(severity_name(finding->severity)));
    store(row, "text", text(finding->text));
    store(row, "advice", text(finding->advice));
    store(row, "share", real(finding->share));
    store(row, "cost_s", real(finding->cost_s));
    store(row, "cost_j", real(finding->cost_j));
    store(row, "gpu", text(finding->gpu));
    store(row, "rank", known_if(finding->rank != NO_RANK, integer(finding->rank)));
    add_where(row, &finding->where);
    add_moment(row, &finding->moment);
    NESTED(row, "evidence", STORED, finding->evidence, finding->evidence_count,
           sizeof(*finding->evidence), evidence_row, SHAPE_BY_KEY);
}

void ending_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct job_ending *ending = item;
    bool has_gpu = (size_t)ending->gpu < report->gpus.count;
    store(row, "run", run_label(report, ending->run));
    store(row, "time_s", real(ending->time_s));
    store(row, "text", text(ending->text));
    store(row, "pid", known_if(ending->pid, integer(ending->pid)));
    store(row, "name", text(ending->name));
    store(row, "rank", known_if(ending->rank != NO_RANK, integer(ending->rank)));
    store(row, "exit_status",
          known_if(ending->exit_status.set, integer(ending->exit_status.value)));
    store(row, "signal", text(status_signal(ending->exit_status)));
    store(row, "range", text(ending->range));
    add_where(row, &ending->line);
    struct moment moment = report_moment(report, ending->run, ending->time_s, ending->time_s);
    moment.pid = ending->pid;
    add_moment(row, &moment);
    store(row, "gpu", text(has_gpu ? report->gpus.items[ending->gpu].id : NULL));
    store(row, "memory_full", known_if(has_gpu, flag(ending->memory_full)));
    store(row, "memory_bytes", real(ending->memory_bytes));
    store(row, "memory_total_bytes", real(ending->total_bytes));
    store(row, "climb_from_bytes", real(ending->climb_from_bytes));
    store(row, "climb_s", real(ending->climb_s));
}

void unchecked_row(struct figure_row *row, const void *item)
{
    const struct unchecked *unchecked = item;
    store(row, "kind", text(unchecked->kind));
    store(row, "needs", text(unchecked->needs));
}

/* Runs of unlike length can be compared by their steps, also if they have no ranges. */
static void totals_add_step(struct figure_row *row, const struct report_totals *totals)
{
    const struct report *report = row->table->report;
    const struct structure *structure = &report->structure;
    unsigned uses = structure->steps.count > 0 ? COMPARED : IN_COMPARE;
    struct figure time = noisy_like(&structure->steps, real(structure_step_s(structure)));
    struct figure joules = noisy_like(&structure->steps, real(structure_step_j(structure)));
    joules.error = joules.value * account_error(&totals->energy) / totals->energy.joules;
    joules.flaw = energy_figure(&totals->energy).flaw;
    add(row, "step_s", "s", "Step", uses, of_all_events(report, time));
    add(row, "step_energy_j", "J", "Step energy", uses, of_all_events(report, joules));
}

void totals_row(struct figure_row *row, const void *item)
{
    const struct report *report = row->table->report;
    const struct report_totals *totals = item;
    const struct run_noises *noises = &totals->noises;
    add(row, "schema", "", NULL, IN_JSON, integer(SCHEMA_VERSION));
    store(row, "simulated", flag(totals->simulated));
    add(row, "recorded_s", "s", "Time", STORED | COMPARED,
        of_whole_reels(report, noisy(noises->recorded_s, real(totals->recorded_s))));
    add_energy(row, &totals->energy, COMPARED,
               of_whole_reels(report, noisy(noises->energy_j, energy_figure(&totals->energy))));
    add(row, "power_w", "W", "Power", IN_PAGE, real(account_watts(&totals->energy)));
    add(row, "max_power_w", "W", "Peak power", IN_PAGE,
        real(tally_max(report_pooled_tally(report, "power"))));
    add(row, "busy", "1", "Busy", IN_PAGE, real(tally_mean(report_pooled_tally(report, "busy"))));
    store(row, "dropped_events", integer((int64_t)fmin(totals->dropped_events, 0x1p62)));
    NESTED(row, "drops", STORED, ROWS(&totals->drops, drop_row));
    store(row, "names_folded", flag(totals->folding_note));
    store(row, "matrix_flops_note", text(report_matrix_note(report)));
    store(row, "untraced_s", real(totals->untraced_s));
    NESTED(row, "per", IN_JSON, totals, report->per ? 1 : 0, 0, per_row, SHAPE_ONE_ROW);

    const struct structure *structure = &report->structure;
    NESTED(row, "steady", IN_JSON | AS_SQL_TABLE, structure, structure->steady.count > 0, 0,
           steady_row, SHAPE_ONE_ROW);
    NESTED(row, "steps", IN_JSON | AS_SQL_TABLE, structure, structure->steps.count > 0, 0,
           steps_row, SHAPE_ONE_ROW);
    store(row, "bound", text(report->findings.bound));
    add_counters_energy(row, totals->cupti_s);
    add_cpu_energy(row, &totals->cpu_energy);
    store(row, "cpu_energy_note", text(totals->cpu_energy_note));

    struct figure joules =
        of_whole_reels(report, noisy(noises->energy_j, energy_figure(&totals->energy)));
    add_own_energy(row, &totals->own, totals->own.divided ? COMPARED : IN_COMPARE,
                   own_figure(&totals->own, joules));
    add_others_energy(row, &totals->own, account_joules(&totals->energy));
    totals_add_step(row, totals);
}

void run_row(struct figure_row *row, const void *item)
{
    static const struct header_record no_header;
    const struct report_run *run = item;
    const struct header_record *header = run->header ?: &no_header;
    pair_list labels = run->options ? run->options->options.labels : (pair_list){0};
    add(row, "run_id", "", NULL, IN_SQL, integer((int64_t)row->index + 1));
    add(row, "ref", "", "Run", STORED | IN_PAGE, text(run->label));
    store(row, "name", text(header->name));
    store(row, "run", integer(header->run));
    store(row, "host", text(header->host));
    store(row, "user", text(header->user));
    add(row, "started", "", "Started", STORED | IN_PAGE,
        (struct figure){.type = FIGURE_DATE, .integer = header->start_unix_ns});
    add(row, "start_unix_ns", "", NULL, IN_SQL, integer(header->start_unix_ns));
    store(row, "offset_s", real(run->offset_s));
    store(row, "state", text(run_state_name(run->state)));
    add(row, "outcome", "", "Outcome", IN_JSON | IN_PAGE, text(run->outcome));
    store(row, "stop_reason", text(run->stop ? run->stop->reason : NULL));
    store(row, "exit_status",
          known_if(run->stop && run->stop->exit_status.set,
                   integer(run->stop ? run->stop->exit_status.value : 0)));
    store(row, "duration_s", real(run->duration_s));
    add(row, "recorded_s", "s", "Time", STORED | IN_PAGE,
        real(seconds(windows_length(&run->recording))));
    add_energy(row, &run->energy, 0, energy_figure(&run->energy));
    add(row, "labels", "", "Labels", STORED | IN_PAGE,
        SUBTABLE(row, ROWS(&labels, label_row), .shape = SHAPE_BY_KEY));
    NESTED(row, "command", STORED, ROWS(&header->command, text_row));
    store(row, "dropped_s", real(seconds(header->dropped_ns)));
}
