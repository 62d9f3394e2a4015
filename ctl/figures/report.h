/* The figures of one or more runs. docs/reports.md gives the meaning of each, and tables.h shows
 * them as columns.
 *
 * Add runs one at a time, oldest first, and finish; a run need not outlive its call. Nothing
 * changes a finished report. A figure that is not known is NAN. All text belongs to the report. A
 * zeroed report is empty. */
#pragma once

#include "ctl/energy/meter.h"
#include "ctl/figures/cpu_energy.h"
#include "ctl/figures/drops.h"
#include "ctl/figures/finding.h"
#include "ctl/figures/health.h"
#include "ctl/figures/idle.h"
#include "ctl/figures/kernels/kernel_names.h"
#include "ctl/figures/overlap.h"
#include "ctl/figures/own/own_energy.h"
#include "ctl/figures/per.h"
#include "ctl/figures/roofline/roofline.h"
#include "ctl/figures/running_totals.h"
#include "ctl/figures/structure/structure.h"
#include "ctl/stats/distribution.h"
#include "ctl/stats/noise.h"
#include "ctl/stats/tally.h"
#include "proto/catalogue.h"

#define NO_PARENT (-1)
#define RESULTS_MAX 64

#define COVERAGE_REASON                                                                            \
    "no mean: its readings saw under a tenth of the time; only their extremes are known"

/* The runs that a figure comes from, as places in the report's `runs`. */
typedef ARRAY_OF(uint32_t) run_set;

static inline void run_set_add(run_set *runs, uint32_t run)
{
    if (runs->count == 0 || runs->items[runs->count - 1] != run)
        ARRAY_PUSH(runs, run);
}

/* Counts one vote by Boyer and Moore's method. If most votes are for one choice, that ends up in
 * `winner`. */
static inline void vote_add(int *winner, int64_t *lead, int choice)
{
    if (*lead == 0)
        *winner = choice;
    *lead += *winner == choice ? 1 : -1;
}

/* With `wants_noise`: half a 95% confidence interval for each figure of some runs together. */
struct run_noises {
    double recorded_s, energy_j, busy;
    double power_share; /* for their mean power, as a share of it */
};

/* The noises are there only with `wants_noise`. */
struct quantiles {
    double median_s, p95_s, median_noise_s, p95_noise_s;
};

struct report_run {
    struct header_record *header;
    struct options_record *options; /* may be NULL */
    struct state_record *stop;      /* NULL if it has not stopped */
    const char *label;              /* NAME@RUN; once finished, HOST/NAME@RUN if hosts differ */
    uint32_t host;                  /* a place in the report's `hosts` */
    enum run_state state;
    const char *outcome; /* once finished: such as "failed after 3 s with status 1" */
    bool ever_recorded;
    bool lacks_end, overlapped;
    unsigned losses;
    int64_t tracers;     /* that --trace asked for; see proto/tracers.h */
    double duration_s;   /* of the whole run */
    double offset_s;     /* from the oldest run's start to its own */
    double lead_s;       /* from its job's start to its own */
    double from_s, to_s; /* the cut, within the run */
    windows recording;   /* in Unix time */
    struct energy_account energy;
    struct tally busy;               /* over its GPUs */
    double energy_noise, busy_noise; /* with `wants_noise`: of the joules and of the integral */
};

/* One metric over all GPUs. Its place in the report's `metrics` is its number. */
struct report_pooled_metric {
    const char *name, *unit;
    struct tally tally;
    size_t lacking;     /* so many GPUs have no mean */
    const char *reason; /* why the first of those has none */
};

struct report_metric {
    int metric;
    struct tally tally;
    const char *reason; /* why it has no value, if it has none; see report_metric_absence */
    run_set runs;
};

typedef ARRAY_OF(struct report_metric) report_metrics;

/* Why the metric has no mean, or NULL if it has one. */
static inline const char *report_metric_absence(const struct report_metric *metric)
{
    return tally_lacks_mean(&metric->tally) ? COVERAGE_REASON
           : metric->runs.count == 0        ? metric->reason
                                            : NULL;
}

struct report_process {
    int64_t pid;
    const char *name;
    struct workload workload;
    const char *workload_label; /* for people, or NULL */
    report_metrics metrics;
    struct own_energy own;
};

/* Whether others used a GPU. Of several runs, the highest value counts. */
enum sharing {
    SHARED_NO,
    SHARED_UNKNOWN, /* processes were not recorded, or the card is partitioned */
    SHARED_MAYBE,   /* it ran a process that may or may not be the session's */
    SHARED_YES,
};

struct report_gpu {
    const char *id, *host, *pci, *vendor, *name;
    const char *label;   /* for people; after its host if hosts differ */
    const char *machine; /* of its latest run; see run_machine */
    enum sharing shared;
    bool partitioned;
    struct metered energy;
    struct own_energy own;
    struct idle idle;
    report_metrics metrics;
    struct report_health health;
    ARRAY_OF(struct report_process) processes;
    run_set runs;
};

/* A device that is no GPU. */
struct report_component {
    const char *id, *host, *kind, *name;
    const char *gpu;  /* the id of the GPU that it is a part of, or NULL */
    const char *note; /* why some of its time is missing, or NULL */
    int64_t cpus;     /* these two are of the host, and 0 if they are not known */
    double allowed_cpus;
    report_metrics metrics;
};

/* One process's use of its host in one run. */
struct report_host_process {
    uint32_t run;
    int64_t pid, parent_pid;
    int64_t rank, world_size; /* as in struct process */
    const char *name;
    double cpu_s; /* once finished */
    report_metrics metrics;
};

/* A host's figures are set when the report is finished. */
struct report_host {
    const char *name;
    run_set runs;
    size_t gpus;
    const struct report_gpu *last_gpu; /* the latest to be added, so that none counts twice */
    double recorded_s;
    struct energy_account energy;
    struct tally busy; /* over its GPUs */
    struct idle idle;
    struct energy_account cpu_energy;
    size_t slowest_in; /* the number of ranges in which it is the slowest host */
    struct run_noises noises;
};

/* One host's instances of a range. */
struct host_share {
    uint32_t host;
    int64_t count;
    double total_ns, noise_ns;
};

/* The host whose instances of a range take longest on average. */
struct straggler {
    const char *host; /* NULL unless several hosts have the range */
    double mean_s;
    double typical_s; /* the median of the other hosts' means */
    double noise_s;   /* of `mean_s` */
};

/* How much longer the slowest host takes than the others, as a share. */
static inline double straggler_lag(const struct straggler *slowest)
{
    return slowest->mean_s / slowest->typical_s - 1;
}

/* One rank's instances of one of the program's ranges. */
struct range_rank {
    size_t range; /* a place in the report's `ranges` */
    int64_t rank, count, max_ns;
    double total_ns;
    struct moment longest;
};

struct report_range {
    const char *name;
    struct distribution durations;
    int64_t unfinished;
    bool flood_sample; /* see name_folding_is_sample */
    double wall_s;
    struct quantiles quantiles;
    struct energy_account energy;
    struct energy_account cpu_energy;
    struct own_energy own;
    ARRAY_OF(struct tally) metrics;    /* by metric number, over all GPUs; may end early */
    ARRAY_OF(struct host_share) hosts; /* once finished, the slowest first */
    struct straggler slowest;
    struct divisor divisor; /* with `per` */
    double units; /* the divisor's total; NAN unless each of its runs has the unit of `per` */
    run_set runs;

    /* Of the kernels that it launched. */
    bool traced;          /* one of its runs has kernels */
    bool gpu_partial;     /* some instances were open while kernels were not collected */
    bool gpu_upper_bound; /* some ran on a GPU that had other tenants */
    double gpu_s;
    struct energy_account gpu_energy;
    struct distribution launched; /* with `wants_noise`: each instance's kernel time */

    /* Of its time on a GPU's clock; see gpu_spans.h. */
    bool spanned;          /* one of its runs has such spans */
    bool span_upper_bound; /* runs may have had the same time on a GPU */
    double span_s;
    struct energy_account span_energy;
    struct distribution spans;

    /* The range that most of its instances lie directly in, as a place in `ranges`. */
    int parent;
    int64_t parent_lead;

    /* The first of its longest instances. */
    struct moment longest;
    double longest_start_s; /* since the start of its run; it may lie before the cut */
    int64_t longest_rank;   /* or NO_RANK */

    /* See frameworks.h. */
    const char *framework; /* NULL for the program's own, which has none of the rest */
    int holder;            /* the program's range around most instances, or NO_PARENT */
    int64_t holder_lead;
    int64_t outermost; /* so many instances lie in no other range of a framework */
    bool folded;       /* people see it only if they ask */
};

struct report_result {
    int64_t code, count;
};

#define SHAPES_MAX 64

/* Those kernels of one name that had one shape. */
struct report_shape {
    struct kernel_shape sides;
    const char *grid, *block; /* as text */
    int64_t count;
    double total_ns;
};

#define LAUNCHERS_MAX 16

/* The time of those kernels or copies of one name that one range, as the innermost, launched. */
struct report_launcher {
    const char *range;
    double total_ns;
};

/* The kernels, copies or API calls of one name, or of several together. */
struct report_activity {
    const char *name, *short_name;
    enum kernel_category category; /* of kernels, as is the next; see struct kernel_class */
    bool avoids_matrix_units;
    double bytes, pageable_bytes; /* of copies; NAN unless each of them tells */
    ARRAY_OF(size_t) groups;      /* the places of the patterns that select it */
    size_t members;               /* of a group: the names in it */
    struct distribution durations;
    struct quantiles quantiles;
    struct moment longest;
    ARRAY_OF(struct report_launcher) launchers; /* as `shapes`, up to LAUNCHERS_MAX */
    double delays_ns;                           /* from launch to start: summed, */
    int64_t delay_max;                          /* and the longest */
    ARRAY_OF(struct report_shape) shapes;   /* the first SHAPES_MAX; once finished, by their time */
    bool upper_bound;                       /* some ran on a GPU that had other tenants */
    struct energy_account energy;           /* of kernels */
    ARRAY_OF(struct report_result) results; /* of calls; the first RESULTS_MAX codes */
    run_set runs;
};

typedef ARRAY_OF(struct report_activity) activity_array;

struct report_activities {
    activity_array list;   /* once finished, the longest in all first */
    struct texts keys;     /* numbers `list` until then */
    activity_array groups; /* all that each of the report's `patterns` selects; may be empty */
    double total_ns;
    bool has_bytes;
    bool has_energy; /* that of some name is resolved */
};

/* Where kernels or copies ran. */
struct report_device {
    const char *id, *host, *name;
    bool sampled; /* it is one of the report's `gpus` */
};

/* A value or a count. */
struct report_number {
    const char *name;
    struct tally tally;
    bool flood_sample; /* see name_folding_is_sample */
    double last;
    int64_t last_unix_ns;

    /* The instances that are NaN or infinite, which the tally leaves out, and the first of them. */
    int64_t not_finite;
    struct {
        uint32_t run;
        int64_t unix_ns;
        double time_s, value;
    } first_not_finite;

    run_set runs;
    double recorded_s; /* of those runs, once finished */
    struct run_noises noises;
    struct energy_account energy;

    /* With `wants_noise`. */
    struct noise noise;                      /* of the tally's sum */
    double min_noise, max_noise, last_noise; /* of a value */
    struct number_batches *batches;          /* of the run that is being added */
};

/* A mark, a driver's event or a gap. Times are since the start of its run. */
struct report_note {
    uint32_t run;
    double start_s, end_s;
    const char *gpu, *gpu_label;
    const char *name, *text; /* `name` is an event's, or a gap's metric */
    int64_t code;
};

typedef ARRAY_OF(struct report_number) report_numbers;
typedef ARRAY_OF(struct report_note) report_notes;

/* Of all runs and GPUs together. */
struct report_totals {
    bool simulated;
    bool many_hosts;
    bool in_step;        /* the runs are of several hosts or ranks, so they are not independent */
    bool has_frameworks; /* some range is a framework's */
    bool precision_told; /* some kernel's name has corrected matrix.flops */
    bool spanned;        /* some range has spans */
    bool ranges_overlap; /* some range's instances overlap each other */
    bool ranges_divided, processes_divided; /* some one's own energy is not the whole */
    bool has_workloads; /* some process on a GPU ran in a pod, a container or a Slurm job */
    unsigned losses;    /* see enum loss */
    double recorded_s;
    struct energy_account energy;
    struct own_energy own;
    struct idle idle;
    struct run_noises noises;
    struct energy_account cpu_energy;
    const char *cpu_energy_note; /* why some run has none, or NULL */
    double dropped_events;
    double cupti_s;    /* as in struct metered, summed */
    double untraced_s; /* recording time in which some process's kernels were not collected */
    struct report_drops drops;
    const char *folding_note; /* set if some run's names are folded */

    /* With `per`. `per_runs` is NULL if no count or range has that name. */
    const run_set *per_runs;
    double per_total;
    struct energy_account per_energy;
};

/* What a report keeps only to add further runs, and to finish. */
struct report_builder {
    struct texts gpu_keys;       /* numbers the report's `gpus` by host and id */
    struct map rank_places;      /* from a range's place and a rank, to a size_t in `range_ranks` */
    struct texts component_keys; /* the same for its `components` */
    struct overlaps overlaps;
    struct cpu_counted cpu_counted;
    struct own_claims own_claims;
    double drop_counts[DROP_CAUSES]; /* of the dropped events whose cause is known */
};

struct report {
    /* Set these before adding runs. */
    const char *per;           /* the name of the unit of work, or NULL; borrowed */
    bool wants_noise;          /* it costs time for each reading */
    bool wants_running_totals; /* likewise */
    text_list patterns;        /* borrowed short names and wildcards, of which `groups` are made */

    struct report_builder builder;

    struct report_totals totals;
    ARRAY_OF(struct report_run) runs;
    ARRAY_OF(struct report_host) hosts;
    ARRAY_OF(struct report_pooled_metric) metrics;
    ARRAY_OF(struct report_gpu) gpus;
    ARRAY_OF(struct report_range) ranges;    /* in order of first appearance */
    ARRAY_OF(struct range_rank) range_ranks; /* once finished, by range and then rank */
    struct report_activities kernels, categories, copies, calls;
    ARRAY_OF(struct report_device) devices;
    ARRAY_OF(struct report_component) components;
    ARRAY_OF(struct report_host_process) processes; /* once finished, the most CPU time first */
    report_numbers values, counts;
    report_notes marks, events, gaps;
    ARRAY_OF(const char *) warnings;
    struct structure structure;
    struct findings findings; /* see report_conclude */
    struct roofline roofline;
    struct running_totals running_totals;

    /* These number the arrays above by name, and own those names. `texts` owns all other text. */
    struct texts metric_keys, range_keys, value_keys, count_keys, warning_keys, host_keys, texts;
};

/* Streams a loaded run. The run stays whole, and gains only warnings and the names of its values
 * and counts, so it can be read or reported again. Gives 0 or a negative errno. */
int report_add(struct report *report, struct run *run);

void report_finish(struct report *report);
void report_deinit(struct report *report);

/* The Unix time at which the oldest run started, or 0 for an empty report. */
static inline int64_t report_origin(const struct report *report)
{
    return report->runs.count > 0 ? report->runs.items->header->start_unix_ns : 0;
}

/* Takes seconds since the start of the run at that place. */
static inline struct moment report_moment(const struct report *report, uint32_t run, double start_s,
                                          double end_s)
{
    if (run >= report->runs.count)
        return (struct moment){0};
    int64_t start = report->runs.items[run].header->start_unix_ns;
    return (struct moment){start + llround(start_s * NS_PER_S), start + llround(end_s * NS_PER_S),
                           .run = run};
}

/* The place in `runs` of the run that is being added. */
static inline uint32_t report_latest(const struct report *report)
{
    return (uint32_t)report->runs.count - 1;
}

/* Gives a metric's number, and adds it to the report's `metrics` if it is new. */
int report_place_metric(struct report *report, const char *name, const char *unit);

/* Adds the latest run's tally of a metric, or if that is empty, the reason. */
void report_add_metric(struct report *report, report_metrics *metrics, int number,
                       const struct tally *tally, const char *reason);
void report_metrics_free(report_metrics *metrics);

/* Adds a warning, unless the report has the same. */
void report_warn(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends the latest run's part of each distribution. With several hosts or ranks, the runs' durations
 * may vary together, and so their noises add up; see distribution_end_part. */
void report_end_parts(struct report *report);

struct quantiles report_quantiles(const struct report *report, struct distribution *durations);

/* An empty tally if the metric has no value. */
const struct tally *report_tally(const struct report *report, const report_metrics *metrics,
                                 const char *name);

/* A metric's tally over all GPUs. */
const struct tally *report_pooled_tally(const struct report *report, const char *name);

/* A metric's tally over all GPUs, while the range was open. */
const struct tally *report_range_tally(const struct report *report,
                                       const struct report_range *range, const char *metric);

/* The mean of one GPU while the range was open, or NAN. */
double report_range_mean(const struct report *report, const struct report_range *range,
                         const char *metric);

/* Whether the name of any kernel tells its category. */
static inline bool report_has_categories(const struct report *report)
{
    ARRAY_FOREACH(kernel, &report->kernels.list)
        if (kernel->category != KERNEL_OTHER)
            return true;
    return false;
}

/* What matrix.flops assumes, as a literal; NULL if the report has no such figure. */
const char *report_matrix_note(const struct report *report);

/* These three give NAN unless the account has energy for some of its time. */
static inline double account_joules(const struct energy_account *account)
{
    return account->covered_s > 0 ? account->joules : NAN;
}

static inline double account_error(const struct energy_account *account)
{
    return account->covered_s > 0 ? account->error : NAN;
}

static inline double account_watts(const struct energy_account *account)
{
    return account_joules(account) / account->covered_s;
}

/* A loss of unknown length counts as this much missing time. */
#define MISSING_UNKNOWN_S 1e-9

static inline void account_mark_incomplete(struct energy_account *account)
{
    account->missing_s = fmax(account->missing_s, MISSING_UNKNOWN_S);
}

static inline bool account_is_complete(const struct energy_account *account)
{
    return account->covered_s > 0 && account->missing_s == 0;
}

/* Whether the sensor could tell this time from its surroundings. */
static inline bool account_is_resolved(const struct energy_account *account)
{
    return account->covered_s > 0 && account->error <= account->joules / 2;
}

/* "power", "counter" or "power+counter"; NULL if no energy was measured. */
const char *energy_method_name(const struct metered *energy);
