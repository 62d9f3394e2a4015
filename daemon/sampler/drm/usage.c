#include "daemon/sampler/drm/usage.h"

#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "proto/base/lock.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

#define USAGE_PERIOD_NS (500 * NS_PER_MS)
#define NODE_FOLDER "/dev/dri/"
#define LIST_AGAIN_NS (250 * NS_PER_MS)
#define LOOK_AGAIN_MAX_NS (16 * NS_PER_S)

struct drm_file {
    int pid, fd;
    char node[DRM_NODE_SIZE];
};

typedef ARRAY_OF(struct drm_file) drm_file_array;

struct known_process {
    int pid;
    int64_t since, due;
    off_t file_count; /* of all kinds; only while `watching` */
    drm_file_array files;
};

typedef ARRAY_OF(struct known_process) known_process_array;

/* Which processes have which DRM nodes open. One list serves the threads of all GPUs.
 *
 * Looking through every descriptor on a host is costly, and most processes open their GPU early or
 * never. So a process is looked at again after as long as it has been known, up to 16 s. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_process_array processes; /* by pid */
static int64_t refresh_due;

/* A sum over all processes must not miss one for 16 s. So while a sum is wanted, a process is also
 * looked at whenever its number of descriptors has changed, which Linux tells from 6.2 on. */
static bool watching;

static bool process_has_changed(struct known_process *process)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof(path), "/proc/%d/fd", process->pid);
    if (stat(path, &status) < 0 || status.st_size == process->file_count)
        return false;
    process->file_count = status.st_size;
    return true;
}

/* Reads the links, since asking a file itself what it is can hang on a dead file server. */
static void process_list_files(struct known_process *process, int64_t now)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", process->pid);
    process->due = now + MIN(now - process->since, LOOK_AGAIN_MAX_NS);
    process->files.count = 0;

    CLEANUP(closedirp) DIR *folder = opendir(path);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[sizeof(NODE_FOLDER) - 1 + DRM_NODE_SIZE] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) < 0 ||
            !text_after(target, NODE_FOLDER))
            continue;

        struct drm_file file = {.pid = process->pid, .fd = (int)strtol(entry->d_name, NULL, 10)};
        memcpy(file.node, target + strlen(NODE_FOLDER), sizeof(file.node));
        if (ARRAY_PUSH(&process->files, file) < 0)
            process->due = now;
    }
}

static void processes_free(known_process_array *array)
{
    ARRAY_FOREACH(process, array)
        ARRAY_FREE(&process->files);
    ARRAY_FREE(array);
}

/* /proc lists processes by pid, so one pass pairs them with those already known. */
static int processes_refresh(int64_t now)
{
    CLEANUP(closedirp) DIR *proc = opendir("/proc");
    if (!proc)
        return -errno;

    CLEANUP(processes_free) known_process_array old = processes;
    processes = (known_process_array){0};
    size_t next = 0;
    for (struct dirent *entry; (entry = readdir(proc));) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        if (pid <= 0 || pid == getpid())
            continue;
        if (ARRAY_PUSH(&processes, (struct known_process){.pid = pid, .since = now}) < 0)
            return -ENOMEM;

        struct known_process *process = &processes.items[processes.count - 1];
        while (next < old.count && old.items[next].pid < pid)
            next++;
        if (next < old.count && old.items[next].pid == pid) {
            *process = old.items[next];
            old.items[next++].files = (drm_file_array){0};
        }
        if ((watching && process_has_changed(process)) || process->due <= now)
            process_list_files(process, now);
    }
    refresh_due = now + LIST_AGAIN_NS;
    return 0;
}

/* Appends the open files, by pid, of the nodes in a comma-separated list. Only processes that we
 * may inspect are found. Gives 0 or a negative errno. */
static int drm_files_list(const char *nodes, bool watches, drm_file_array *found)
{
    LOCKED(&lock);
    int64_t now = clock_now();
    watching |= watches;
    int result = refresh_due <= now ? processes_refresh(now) : 0;
    ARRAY_FOREACH(process, &processes)
        ARRAY_FOREACH(file, &process->files)
            if (result == 0 && text_list_has(nodes, file->node))
                result = ARRAY_PUSH(found, *file);
    return result;
}

static struct drm_client *clients_find(drm_client_array *clients, uint64_t id)
{
    ARRAY_FOREACH(client, clients)
        if (client->id == id)
            return client;
    return NULL;
}

struct drm_process *drm_usage_process(struct drm_usage *usage, int pid)
{
    ARRAY_FOREACH(process, &usage->processes)
        if (process->pid == pid)
            return process;
    if (ARRAY_PUSH(&usage->processes, (struct drm_process){pid, .memory = NAN, .busy = NAN}) < 0)
        return NULL;
    return &usage->processes.items[usage->processes.count - 1];
}

static void usage_compare(struct drm_usage *usage, struct drm_process *process,
                          struct drm_client *client, struct drm_client *earlier)
{
    if (usage->elapsed_ns > 0)
        process->busy = fmax(process->busy, 0);

    for (size_t i = 0; i < client->engine_count; i++) {
        struct drm_engine *engine = &client->engines[i];
        const struct drm_engine *before = drm_client_engine(earlier, engine->name);
        const struct drm_engine *class = drm_client_engine(&usage->classes, engine->name);
        if (!before || !class)
            continue;

        /* The kernel lets a counter step back for a while; it must not be counted twice. */
        engine->busy = MAX(engine->busy, before->busy);
        int64_t span = engine->total ? (int64_t)(engine->total - before->total) : usage->elapsed_ns;
        if (usage->elapsed_ns == 0 || span <= 0)
            continue;

        double engines = (double)(engine->busy - before->busy) / span;
        double *share = &process->shares[class - usage->classes.engines];
        usage->engines_busy[class - usage->classes.engines] += engines;
        *share += engines / MAX(engine->capacity, 1);
        process->busy = fmin(fmax(process->busy, *share), 1);
    }
}

void drm_usage_begin(struct drm_usage *usage, int64_t now)
{
    drm_client_array spare = usage->earlier;
    usage->earlier = usage->clients;
    usage->clients = spare;
    usage->clients.count = usage->processes.count = 0;
    usage->elapsed_ns = pace_step(&usage->pace, now);
    usage->has_newcomer = false;
    memset(usage->engines_busy, 0, sizeof(usage->engines_busy));
}

int drm_usage_add(struct drm_usage *usage, int pid, struct drm_client *client)
{
    if (clients_find(&usage->clients, client->id))
        return 0;
    struct drm_process *process = drm_usage_process(usage, pid);
    if (!process)
        return -ENOMEM;

    struct drm_client *earlier = clients_find(&usage->earlier, client->id);
    if (earlier && client->timed)
        usage_compare(usage, process, client, earlier);
    for (size_t i = 0; i < client->engine_count; i++) {
        process->worked |= client->engines[i].busy > 0;
        usage->has_newcomer |= !earlier && client->engines[i].busy > 0;
    }
    if (!isnan(client->memory))
        process->memory = fmax(process->memory, 0) + client->memory;
    if (usage->uses_host_memory && !isnan(client->host_memory))
        process->memory = fmax(process->memory, 0) + client->host_memory;
    return ARRAY_PUSH(&usage->clients, *client);
}

int drm_usage_read(struct drm_usage *usage, const char *pci, const char *nodes)
{
    CLEANUP(array_cleanup) drm_file_array found = {0};
    int result = drm_files_list(nodes, usage->is_summed, &found);
    bool described = false, timed = false;

    drm_usage_begin(usage, clock_now());
    for (size_t i = 0; i < found.count && result == 0; i++) {
        char name[48], text[8192];
        struct drm_client client;
        snprintf(name, sizeof(name), "%d/fdinfo/%d", found.items[i].pid, found.items[i].fd);
        if (sysfs_read_text("/proc", name, text, sizeof(text)) < 0)
            continue;

        /* The descriptor may have been closed, and its number used again, since it was found. */
        if (!drm_client_parse(&client, text) || (client.pci[0] && !text_equal(client.pci, pci)))
            continue;
        described = true;
        timed |= client.timed;
        result = drm_usage_add(usage, found.items[i].pid, &client);
    }
    usage->untimed =
        described && !timed ? "this kernel does not time work by process; upgrade it" : NULL;
    return result;
}

double drm_usage_busiest(const struct drm_usage *usage)
{
    double most = 0;
    for (size_t i = 0; i < DRM_ENGINES_MAX; i++)
        most = fmax(most, usage->engines_busy[i]);
    return usage->elapsed_ns == 0 || usage->has_newcomer ? NAN : most;
}

void drm_usage_deinit(struct drm_usage *usage)
{
    ARRAY_FREE(&usage->processes);
    ARRAY_FREE(&usage->clients);
    ARRAY_FREE(&usage->earlier);
}

void drm_usage_add_source(struct sampled_gpu *gpu, const char *name,
                          void (*read)(struct reading *, void *))
{
    struct source source = {
        .name = name,
        .read = read,
        .period_ns = USAGE_PERIOD_NS,
        .timeout_ns = DRM_USAGE_TIMEOUT_NS,
        SENSORS({.metric = METRIC_PROCESS_MEMORY},
                {.metric = METRIC_PROCESS_BUSY, .window_ns = USAGE_PERIOD_NS}),
    };
    gpu_add_source(gpu, &source);
}

void drm_usage_report(const struct drm_usage *usage, struct reading *reading, int result)
{
    if (result < 0) {
        reading_failed(reading, "cannot list processes: %s", strerror(-result));
        return;
    }
    if (usage->untimed)
        reading_absent(reading, METRIC_PROCESS_BUSY, "%s", usage->untimed);

    ARRAY_FOREACH(process, &usage->processes) {
        if (!process->worked && !(process->memory > 0))
            continue;
        reading_process(reading, METRIC_PROCESS_MEMORY, process->pid, process->memory);
        if (!usage->untimed)
            reading_process(reading, METRIC_PROCESS_BUSY, process->pid, process->busy);
    }
}
