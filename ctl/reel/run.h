/* The timeline of one run, read from its reel.
 *
 * A reel is untrusted. Whatever is kept here has been checked: times lie within TIME_LIMIT, so
 * their sums and differences cannot overflow, and numbers index the arrays that they refer to. All
 * text belongs to the run. */
#pragma once

#include "ctl/reel/cut.h"
#include "ctl/reel/gaps.h"
#include "ctl/reel/stacks.h"
#include "ctl/reel/work.h"
#include "ctl/stats/texts.h"
#include "ctl/stats/windows.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/catalogue.h"
#include "proto/drops.h"
#include "proto/phases.h"
#include "proto/reel_file.h"

struct reel_gpu {
    const char *id, *pci, *vendor, *name, *driver;
    const char *reason;                 /* why it could not be read, when last described */
    bool renamed;                       /* `gpu_ids` has its former id */
    int64_t shared_since, unsure_since; /* TIME_NEVER if never */
    bool partitioned;                   /* as by MIG; its readings are still the whole card's */
};

/* Whether others' work may have run on the GPU before that time, and so inside the session's
 * kernels. */
static inline bool gpu_has_tenants(const struct reel_gpu *gpu, int64_t time)
{
    return gpu->partitioned || gpu->shared_since < time;
}

#define NO_GPU (-1)

/* The kind of a component that stands for all the other tenants of a GPU, whose id it has. */
#define COMPONENT_OUTSIDE "outside"

/* A device that is no GPU: the host, a CPU or a partition. */
struct component {
    size_t number;
    const char *id, *kind, *name;
    int gpu;            /* that it is a part of, or NO_GPU */
    bool chosen;        /* it is a partition that the session named */
    const char *reason; /* why it could not be read, when last described */
    const char *gap;    /* the reason for its latest gap within the cut, or NULL */
};

static inline bool component_is_host(const struct component *component)
{
    return text_equal(component->kind, DEVICE_HOST);
}

/* One metric of one device, or of one process on it, under however many series ids. */
struct channel {
    size_t number; /* in the run's `channels`; with a component, in its `device_channels` */
    const struct component *component; /* NULL for a GPU */
    const char *exported_metric;       /* with a component; see channel_metric_name */
    int64_t parent_pid;                /* of a process on the host */
    int pid_reuses;                    /* how many processes on the host had its pid before it */
    int gpu, metric;                   /* `metric` is a number in `metrics` */
    int family;  /* a metric whose gaps apply here too, such as GAP_OF_COUNTERS; or `metric` */
    int known;   /* its place in the catalogue, or negative */
    int64_t pid; /* 0 for the whole GPU */
    const char *process, *unit, *reason;
    struct workload workload; /* of a process on a GPU */
    int64_t from, until;      /* the first and last time that it was wanted */
};

/* Whether it is of the host or, with a pid, of a process's use of the host. */
static inline bool channel_is_of_host(const struct channel *channel)
{
    return channel->component && component_is_host(channel->component);
}

static inline bool channel_gives_energy(const struct channel *channel)
{
    return channel->pid == 0 && (channel->known == METRIC_POWER || channel->known == METRIC_ENERGY);
}

static inline bool channel_is_total(const struct channel *channel)
{
    return channel->known >= 0 && catalogue[channel->known].kind == KIND_TOTAL;
}

/* Whether the energy meter reads the channel. */
static inline bool channel_is_metered(const struct channel *channel)
{
    return channel_gives_energy(channel) || channel->known == METRIC_POWER_LIMIT;
}

/* How a channel is read, as of the latest description of one series id. */
struct reel_series {
    struct channel *channel;
    struct series_record record;
    bool accumulates;
    double scale;    /* a stored value is divided by this */
    int64_t delay;   /* from the middle of what a sample measures to the sample's time */
    int64_t spacing; /* to expect between samples */
    int64_t timeout; /* a longer wait for the next sample is a hole */
};

struct range {
    int64_t start, end; /* not cut to recording time */
    uint32_t name;      /* a number in `names` */
    uint32_t stack_level;
};

typedef ARRAY_OF(struct range) range_array;

/* Of the range with that end and stack level; see weights.h. */
struct weight {
    int64_t end;
    uint32_t stack_level;
    float value;
};

/* A stretch of the reel whose ranges are read together; see slices.h. */
struct range_slice {
    int64_t offset;     /* of its first frame */
    int64_t after;      /* the latest end of any range in earlier slices */
    size_t first_range; /* in the run's `ranges`, while the reel is being read */
    size_t dropped;     /* its ranges that are not in the run's `ranges` */
    uint64_t checksum;  /* of those */

    /* See edges.h. */
    struct edge *edges; /* NULL while they are not in memory */
    size_t first_edge, edge_count;
    uint64_t edges_used; /* counts up with each use of any slice's */
};

/* One process's number for a listed name. */
struct alias {
    uint32_t number; /* in the run's `aliases` */
    int name;        /* in the run's `names`; negative until it is described */
};

/* One process's number for a name that is not listed; see aliases.h. */
struct unlisted_alias {
    uint32_t generation;
    int name;
};

#define NO_RANK (-1)

struct process {
    uint32_t number;
    int64_t pid;
    const char *name;
    int64_t rank, world_size;     /* NO_RANK and 0 if its launcher did not tell */
    bool is_command;              /* it is `gpureel run`, which stands for its command */
    int64_t joined, left;         /* `left` is 0 if it had not */
    struct maybe_int exit_status; /* see struct process_record, also for the next */
    bool is_abrupt;

    /* Once loaded: the recording time in which its launches were collected, and the rest. Unless
     * some is `untraced`, the first is the run's `recording`, borrowed. */
    windows traced_time, untraced;
    struct trace_schedule schedule;

    int64_t traced; /* see proto/tracers.h */

    int64_t dropped;
    int64_t drops[DROP_CAUSES]; /* those of `dropped` whose cause is known */
    range_array open;           /* from its latest "open" record; run_load moves them to `ranges` */
    bool open_partial;          /* that record left some out */
    ARRAY_OF(struct unlisted_alias) unlisted;
};

/* One depth of one thread's stack of ranges. */
struct stack_level {
    uint32_t number;
    const struct process *process;
    int64_t thread, depth;
    bool unfinished; /* its ranges were still open when their process or the run ended */
    const struct stack_level *above; /* one level out and finished; NULL at depths 0 and 1 */
    const struct stack_level *place; /* the same thread and depth, finished */
};

struct mark {
    int64_t time;
    const char *text;
    const struct process *process; /* NULL for a mark from outside */
    int64_t thread;
};

struct event {
    int64_t time;
    int gpu;
    const char *name, *text;
    int64_t code;
};

enum run_state {
    RUN_PAUSED,
    RUN_RECORDING,
    RUN_STOPPED,
};

struct change {
    int64_t time;
    size_t order; /* in the file */
    enum run_state state;
};

/* What keeps figures from being complete, besides gaps. These are bits. */
enum loss {
    LOSS_DETAIL = 1, /* some ranges or kernels lie past a limit; energy in all is whole */
    LOSS_GPUS = 2,   /* a driver failed or was still starting */
    LOSS_END = 4,    /* the reel's end is missing, or was not read */
    LOSS_DAMAGE = 8, /* a part of the reel is unreadable, and may have held a pause or a resume */
    LOSS_REEL = 16,  /* a file that may be one more reel was not read */
};

#define LOSS_OF_DATA (LOSS_END | LOSS_DAMAGE | LOSS_REEL)

/* A callback for how far each pass through a reel has come. */
struct watcher {
    void (*reached)(void *context, int64_t offset);
    void *context;
};

struct run {
    int fd;             /* borrowed */
    int64_t size;       /* of the file when opened; once loaded, of the part that was read */
    windows skipped;    /* offsets of the file that the cut does not need; see scan.h */
    windows describing; /* offsets of the frames that say something new of a GPU's series */
    const struct watcher *watcher; /* borrowed; may be NULL */
    struct header_record *header;
    struct options_record *options; /* NULL if the reel has none */
    struct state_record *stop;      /* NULL if it has not stopped */
    bool snapshot;  /* it was exported while live, with all that it had until then */
    bool lacks_end; /* the cut reaches the reel's end, and the run had gone on */

    int64_t start, end; /* `end` is the stop, or the latest progress */
    int64_t lead;       /* from its job's start to its own, if other hosts began earlier; set before
                           loading */
    const windows *counted; /* borrowed, or NULL: time that another excerpt of this run has given,
                               which is left out of `recording`; set before loading */
    bool overlapped;        /* another of the runs that are read went on at once on its machine */
    int64_t from, to;       /* the cut, as times */
    /* The cut is the steady part, and has so many steps. A second search within the cut would miss
     * the steps at its edges. */
    bool is_steady;
    double steady_steps;
    int64_t warm_up_end; /* where the first of those steps begins */

    enum run_state state;
    bool ever_recorded; /* also outside the cut, as far as is known */
    windows recording;  /* within the cut */

    ARRAY_OF(struct reel_gpu) gpus;
    ARRAY_OF(struct channel *) channels; /* of GPUs */
    ARRAY_OF(struct component *) components;
    ARRAY_OF(struct channel *) device_channels; /* of components */
    int64_t cpus;                               /* of the host; 0 if not known */
    double allowed_cpus; /* what affinity and quotas leave the session's processes; likewise */
    ARRAY_OF(struct process *) processes;
    ARRAY_OF(struct stack_level *) stack_levels;
    struct texts metrics, names;
    struct name_folding *folding; /* NULL unless the reel has a flood of names */

    /* Once loaded: ranges that overlap recording time, by end and each before its parent; the
     * marks and events of the cut, by time; and all gaps that the reel declares, after gaps_tidy.
     */
    range_array ranges;
    ARRAY_OF(struct range_slice) slices; /* empty unless `ranges` holds only some; see slices.h */
    ARRAY_OF(struct weight) weights;
    struct traced_work work;
    struct stacks stacks;
    ARRAY_OF(struct mark) marks;
    ARRAY_OF(struct event) events;
    gap_array gaps;
    ARRAY_OF(struct change) changes;      /* by time; they may repeat a state */
    ARRAY_OF(struct trace_record) traces; /* of the whole run, as are the next two */
    int64_t traced;                       /* by any process; see proto/tracers.h */
    ARRAY_OF(struct refusal_record) refusals;
    ARRAY_OF(const char *) warnings;
    unsigned losses;
    text_list unread; /* borrowed warnings of unread files; only the first run has them */

    /* By range name: whether the work of such a range may run after it, while no kernels tell when.
     * The array ends with the last such name. */
    ARRAY_OF(bool) unsynchronised;

    /* The rest is the loader's own. */
    ARRAY_OF(struct clock_record) clocks;
    ARRAY_OF(struct alias *) aliases;
    struct texts gpu_ids, channel_keys, texts;
    struct map series_by_id, processes_by_id, aliases_by_key, stack_levels_by_key;
    struct texts component_ids, device_channel_keys;
    struct map device_series_by_id;
    struct map host_channel_by_pid; /* the newest of each pid */
    bool lacks_device_series;       /* some lay past the limit */
    size_t open_ranges, unlisted_places, slices_dropped;
    size_t slices_counted, slice_in_use; /* see edges.c */
    unsigned phase_names_taken; /* by the program, as bits 1 << phase; see run_phase_name */
    int64_t bad_records, series_changes;
};

const char *run_state_name(enum run_state state);

/* Works out `state` and `recording` from `changes`, `from` and `to`. */
void run_settle_states(struct run *run);

/* What to tell a reader if some of the run's names are folded, or NULL. */
const char *run_folding_note(const struct run *run);

/* The number in `names` of the ranges that --trace python made for a phase, or a negative one. They
 * have the phase's plain name, such as "step", unless the program has that name for something of
 * its own. Then they keep the PHASE_PREFIX that they have in the reel. */
int run_phase_name(const struct run *run, enum phase phase);

/* By the wall clock as it was then. */
int64_t run_unix_ns(const struct run *run, int64_t time);

/* Adding this to a time gives Unix time by the wall clock at the run's start. Unlike run_unix_ns,
 * it keeps the order and the distances of times when the wall clock steps. */
static inline int64_t run_unix_offset(const struct run *run)
{
    return run->header->start_unix_ns - run->start;
}

/* Adds to `losses`, and to `warnings` unless the same is there. */
void run_warn_of(struct run *run, unsigned losses, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For a warning that leaves the totals complete. */
#define run_warn(run, ...) run_warn_of(run, 0, __VA_ARGS__)

/* The same text for all runs that can have seen the same GPUs. Containers share their kernel's boot
 * id, whatever their host names. */
static inline const char *run_machine(const struct run *run)
{
    return run->header->boot && !run->header->simulated ? run->header->boot : run->header->host;
}

static inline const struct process *run_process_at(const struct run *run, uint32_t stack_level)
{
    return run->stack_levels.items[stack_level]->process;
}

/* Whether any of that time, with its ends, is in the cut. */
static inline bool run_reaches(const struct run *run, int64_t start, int64_t end)
{
    return end >= run->from && start <= run->to;
}

/* Whether the time is in the cut, recorded or paused. A mark may come just before the start. */
static inline bool run_holds(const struct run *run, int64_t time)
{
    return (time >= run->from || (run->from == run->start && !run->header->dropped_ns)) &&
           time <= run->to;
}

/* What text for people calls a GPU; --gpus takes it too. Long ids may differ only at their end. */
static inline const char *gpu_label(const char *id, const char *pci)
{
    return pci && strlen(id) > strlen(pci) ? pci : id;
}

static inline const char *run_gpu_label(const struct run *run, int gpu)
{
    return gpu == GAP_ALL ? "all" : gpu_label(run->gpus.items[gpu].id, run->gpus.items[gpu].pci);
}

/* These two give NULL if the gap is of all GPUs, or of all metrics. */
static inline const char *gap_gpu(const struct run *run, const struct gap *gap)
{
    return gap->gpu == GAP_ALL ? NULL : run->gpus.items[gap->gpu].id;
}

static inline const char *gap_metric(const struct run *run, const struct gap *gap)
{
    return gap->metric == GAP_ALL ? NULL : texts_get(&run->metrics, (size_t)gap->metric);
}

static inline bool run_command_has_failed(const struct run *run)
{
    return run->stop && run->stop->exit_status.value != 0;
}

static inline bool time_is_sane(int64_t time)
{
    return time > -TIME_LIMIT && time < TIME_LIMIT;
}

static inline bool unix_ns_is_sane(int64_t unix_ns)
{
    return unix_ns >= 0 && unix_ns < 4 * TIME_LIMIT;
}

static inline double seconds(int64_t ns)
{
    return (double)ns * 1e-9;
}
