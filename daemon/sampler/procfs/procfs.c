/* The back end of `gpureel-sampler host`: the host's CPU and memory, and sessions' processes. */
#include <fcntl.h>
#include <linux/magic.h>
#include <math.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "daemon/sampler/backend.h"
#include "daemon/sampler/procfs/cpu_meter.h"
#include "daemon/sampler/procfs/process_tree.h"
#include "daemon/sampler/reason.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define CPU_SPACING_NS (500 * NS_PER_MS)
#define DETAILS_SPACING_NS NS_PER_S

/* With more processes, each is read two or four times as rarely, which keeps 20 busy ones within
 * 0.05% of a core: see tests/bench/host.py. Readers take a longer wait than that for a hole. */
#define CPU_PROCESSES_PER_STEP 16
#define DETAILS_PROCESSES_PER_STEP 8
#define STEPS_MAX 4

/* A process that is new is read every time, since it may not last. */
#define NEW_NS (1200 * NS_PER_MS)

/* /proc/stat costs more with each CPU, so its interval grows by a second for every so many. */
#define CPUS_PER_STEP 64

/* The kernel counts CPU time in ticks, so a rate over a shorter time would be mostly noise. */
#define RATE_SPAN_MIN_NS (100 * NS_PER_MS)

/* A younger process may not have its own program, name and affinity yet. */
#define AGE_MIN_NS (50 * NS_PER_MS)

/* Finer changes of the host's memory would only take room in the reel. */
#define MEMORY_GRAIN (1 << 20)

struct procfs {
    struct host *host;
    int stat_fd, meminfo_fd;
    struct process_tree tree;
    size_t listed; /* of its processes */
    int64_t details_at;

    /* From the last read of /proc/stat. `busy_s` adds up the share of CPUs that were busy. */
    int64_t ticks_at, busy_ticks, all_ticks;
    double busy_s;
    int64_t host_cpu_reads;

    struct cpu_meter cpu_meter;
};

struct procfs_device {
    struct procfs *procfs;
};

static struct procfs *procfs_of(void *device)
{
    return ((struct procfs_device *)device)->procfs;
}

static void read_host_cpu(struct reading *reading, void *device)
{
    enum {
        USER,
        NICE,
        SYSTEM,
        IDLE,
        IOWAIT,
        IRQ,
        SOFTIRQ,
        STEAL,
        COLUMNS
    };
    struct procfs *procfs = procfs_of(device);
    int64_t now = clock_now(), all = 0, busy = 0;
    char text[256], *at = text + strlen("cpu");
    file_read_start(procfs->stat_fd, text, sizeof(text));
    for (int column = USER; column < COLUMNS && text_after(text, "cpu "); column++) {
        int64_t ticks = strtoll(at, &at, 10);
        all += ticks;
        busy += column == IDLE || column == IOWAIT ? 0 : ticks;
    }
    if (all == 0) {
        reading_failed(reading, "/proc/stat counts no CPU time here, as in some sandboxes");
        return;
    }

    /* The read that probes the source is not recorded, so the next one must give a value. */
    if (procfs->host_cpu_reads++ > 1 && now - procfs->ticks_at < RATE_SPAN_MIN_NS)
        return;
    if (procfs->ticks_at && all > procfs->all_ticks) {
        double share = (double)(busy - procfs->busy_ticks) / (double)(all - procfs->all_ticks);
        procfs->busy_s += fmin(fmax(share, 0), 1) * (double)(now - procfs->ticks_at) / NS_PER_S;
    }
    procfs->ticks_at = now;
    procfs->busy_ticks = busy;
    procfs->all_ticks = all;
    reading_at(reading, now);
    reading_value(reading, METRIC_HOST_CPU, procfs->busy_s);
}

static double meminfo_bytes(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    return line ? 1024 * (double)strtoll(line + strlen(key), NULL, 10) : NAN;
}

static void read_host_memory(struct reading *reading, void *device)
{
    char text[256];
    file_read_start(procfs_of(device)->meminfo_fd, text, sizeof(text));
    double used = meminfo_bytes(text, "MemTotal:") - meminfo_bytes(text, "MemAvailable:");
    if (used >= 0)
        reading_value(reading, METRIC_HOST_MEMORY, rint(used / MEMORY_GRAIN) * MEMORY_GRAIN);
    else
        reading_failed(reading, "/proc/meminfo does not tell the memory in use");
}

static void read_cpu_energy(struct reading *reading, void *device)
{
    cpu_meter_read(&procfs_of(device)->cpu_meter, reading);
}

/* `gpureel run` is its command's parent, and may have started a private daemon. */
static bool process_is_listed(const struct watched_process *process, int64_t now)
{
    return process->wanted && !process->gone && now - process->stat.started >= AGE_MIN_NS &&
           !text_equal(process->stat.name, "gpureel") &&
           !text_equal(process->stat.name, "gpureeld") &&
           !text_equal(process->stat.name, "gpureel-sampler");
}

/* Whether a multiple of the stretched spacing lies between the two times. */
static bool procfs_round_is_due(const struct procfs *procfs, int64_t before, int64_t now,
                                int64_t spacing_ns, size_t processes_per_step)
{
    int64_t steps = 1;
    while (steps < STEPS_MAX && procfs->listed > (size_t)steps * processes_per_step)
        steps *= 2;
    return steps == 1 || before / (steps * spacing_ns) != now / (steps * spacing_ns);
}

/* Reads the CPU clocks that are due, which also tells who has gone, and finds new processes. Says
 * whether that worked. */
static bool procfs_update(struct procfs *procfs, struct reading *reading)
{
    struct process_tree *tree = &procfs->tree;
    int64_t now = clock_now(), before = tree->updated_at;
    int r = host_take_roots(procfs->host, &tree->roots);
    if (r > 0 || (r == 0 && now - before >= RATE_SPAN_MIN_NS)) {
        bool due = procfs_round_is_due(procfs, before, now, CPU_SPACING_NS, CPU_PROCESSES_PER_STEP);
        ARRAY_FOREACH(process, &tree->processes)
            if (due || now - (*process)->found_at < NEW_NS)
                process_read_cpu(*process, now);
        r = process_tree_update(tree, r > 0, now);

        procfs->listed = 0;
        ARRAY_FOREACH(process, &tree->processes)
            procfs->listed += process_is_listed(*process, now);
    }
    if (r < 0)
        reading_failed(reading, REASON_NO_MEMORY);
    return r == 0;
}

static void process_report(const struct watched_process *process, struct reading *reading,
                           enum metric metric, double value)
{
    struct process_identity identity = {process->pid, process->stat.name, process->stat.started};
    reading_named_process(reading, metric, &identity, value);
}

/* The core takes no value from the same time twice. */
static void read_process_cpu(struct reading *reading, void *device)
{
    struct procfs *procfs = procfs_of(device);
    const struct process_tree *tree = &procfs->tree;
    if (!procfs_update(procfs, reading))
        return;
    reading_at(reading, tree->updated_at);
    ARRAY_FOREACH(slot, &tree->processes) {
        struct watched_process *process = *slot;

        /* Only the details tell of a new name, and they may not be wanted. */
        bool is_fresh = process->cpu_at == tree->updated_at;
        if (is_fresh && process->wanted && !process->details_at)
            process_read_stat(process);
        if (process_is_listed(process, tree->updated_at))
            process_report(process, reading, METRIC_PROCESS_CPU,
                           is_fresh ? (double)process->cpu_ns / NS_PER_S : NAN);
    }
}

static void read_process_details(struct reading *reading, void *device)
{
    struct procfs *procfs = procfs_of(device);
    struct process_tree *tree = &procfs->tree;
    if (!procfs_update(procfs, reading))
        return;
    bool due = procfs_round_is_due(procfs, procfs->details_at, tree->updated_at, DETAILS_SPACING_NS,
                                   DETAILS_PROCESSES_PER_STEP);
    procfs->details_at = tree->updated_at;

    /* A child's end must be known before its parent's I/O is read. */
    ARRAY_FOREACH(process, &tree->processes)
        if (due && (*process)->cpu_at != tree->updated_at)
            process_read_cpu(*process, tree->updated_at);
    process_tree_drop_gone(tree);

    reading_at(reading, tree->updated_at);
    ARRAY_FOREACH(slot, &tree->processes) {
        struct watched_process *process = *slot;
        bool is_fresh = due || tree->updated_at - process->found_at < NEW_NS;
        if (is_fresh && process->wanted)
            process_read_details(process, tree->updated_at);
        if (!process_is_listed(process, tree->updated_at))
            continue;
        process_report(process, reading, METRIC_PROCESS_RSS, is_fresh ? process->stat.rss : NAN);
        process_report(process, reading, METRIC_PROCESS_READ,
                       is_fresh && process->has_io ? (double)process->io.read : NAN);
        process_report(process, reading, METRIC_PROCESS_WRITE,
                       is_fresh && process->has_io ? (double)process->io.written : NAN);
    }
}

static int procfs_open(struct host *host, void **state)
{
    static struct procfs procfs;
    int proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (proc < 0)
        return -errno;
    procfs = (struct procfs){.host = host,
                             .stat_fd = openat(proc, "stat", O_RDONLY | O_CLOEXEC),
                             .meminfo_fd = openat(proc, "meminfo", O_RDONLY | O_CLOEXEC),
                             .tree = {proc, openat(proc, "loadavg", O_RDONLY | O_CLOEXEC)}};

    /* LXCFS puts a file of its own there, with a number that is not the latest. */
    struct statfs system;
    if (fstatfs(procfs.tree.loadavg_fd, &system) < 0 || system.f_type != PROC_SUPER_MAGIC)
        fd_close(&procfs.tree.loadavg_fd);

    /* Each process keeps two files open. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    *state = &procfs;
    return 0;
}

static int procfs_scan(void *state, struct host *host)
{
    struct gpu_record record = {.id = DEVICE_HOST, .kind = DEVICE_HOST};
    return host_add_gpu(host, &record, &(struct procfs_device){state},
                        sizeof(struct procfs_device));
}

static int procfs_attach(void *state __attribute__((unused)), struct sampled_gpu *gpu, void *device)
{
    long steps = howmany(MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), CPUS_PER_STEP);
    const struct source sources[] = {
        {"/proc/stat", read_host_cpu, .rest_ns = steps * NS_PER_S,
         SENSORS({METRIC_HOST_CPU, .accumulator = true})},
        {"CPU clock", read_process_cpu, .rest_ns = CPU_SPACING_NS,
         SENSORS({METRIC_PROCESS_CPU, .accumulator = true})},
        {"/proc/meminfo", read_host_memory, .rest_ns = DETAILS_SPACING_NS,
         SENSORS({.metric = METRIC_HOST_MEMORY})},
        {"/proc/PID", read_process_details, .rest_ns = DETAILS_SPACING_NS,
         SENSORS({.metric = METRIC_PROCESS_RSS}, {METRIC_PROCESS_READ, .accumulator = true},
                 {METRIC_PROCESS_WRITE, .accumulator = true})},
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        gpu_add_source(gpu, &sources[i]);
    return cpu_meter_attach(&procfs_of(device)->cpu_meter, gpu, read_cpu_energy);
}

const struct backend host_backend = {
    .vendor = DEVICE_HOST,
    .open = procfs_open,
    .scan = procfs_scan,
    .attach = procfs_attach,
};
