#include "daemon/sampler/procfs/process_tree.h"

#include "proto/base/cleanup.h"

/* Past this many numbers, listing /proc is likely to be cheaper than trying each. */
#define NUMBERS_TRIED_MAX 32768

/* In a longer time the numbers may have gone all the way round. */
#define NUMBERS_ORDERED_NS (30 * NS_PER_S)

/* Updates that follow each other this closely leave the newest numbers to the next one. By then
 * most short-lived processes have gone, and none is still half made. */
#define FREQUENT_NS (750 * NS_PER_MS)

/* For each user, with those that are watched only for the sake of their descendants. */
#define WATCHED_MAX (2 * USER_PROCESSES_MAX)

struct found_process {
    pid_t pid, parent;
};

typedef ARRAY_OF(struct found_process) found_process_array;

static struct watched_process *tree_find(const struct process_tree *tree, pid_t pid)
{
    ARRAY_FOREACH(process, &tree->processes)
        if ((*process)->pid == pid)
            return *process;
    return NULL;
}

/* The last field of /proc/loadavg, or 0 if that is not known. */
static pid_t tree_read_latest_pid(const struct process_tree *tree)
{
    char text[128];
    file_read_start(tree->loadavg_fd, text, sizeof(text));
    return (pid_t)strtol(strrchr(text, ' ') ?: "", NULL, 10);
}

static int tree_consider(const struct process_tree *tree, pid_t pid,
                         found_process_array *candidates)
{
    struct process_stat stat;
    if (tree_find(tree, pid) || !process_stat_read(tree->proc, pid, &stat))
        return 0;
    return ARRAY_PUSH(candidates, (struct found_process){pid, stat.parent});
}

static int tree_consider_all(const struct process_tree *tree, found_process_array *candidates)
{
    CLEANUP(closedirp) DIR *folder = opendir("/proc");
    int r = 0;
    for (const struct dirent *entry; r == 0 && folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        r = pid > 0 ? tree_consider(tree, pid, candidates) : 0;
    }
    return r;
}

/* A process is in the terminal session of its parent, or in one that is as new as itself. That is
 * far cheaper to ask than who its parent is. */
static bool tree_may_have(const struct process_tree *tree, pid_t pid, pid_t after)
{
    pid_t session = getsid(pid);
    bool may = session > after;
    if (session < 0)
        return false;
    ARRAY_FOREACH(process, &tree->processes)
        may |= session == (*process)->stat.session || session == (*process)->pid;
    return may && process_exists(pid);
}

static int tree_consider_between(const struct process_tree *tree, pid_t after, pid_t until,
                                 found_process_array *candidates)
{
    if (after <= 0 || until < after || until - after > NUMBERS_TRIED_MAX)
        return tree_consider_all(tree, candidates);
    int r = 0;
    for (pid_t pid = after + 1; r == 0 && pid <= until; pid++)
        r = tree_may_have(tree, pid, after) ? tree_consider(tree, pid, candidates) : 0;
    return r;
}

static size_t tree_count_of_user(const struct process_tree *tree, uid_t uid)
{
    size_t count = 0;
    ARRAY_FOREACH(process, &tree->processes)
        count += (*process)->uid == uid;
    return count;
}

/* Gives 1 if it was added. */
static int tree_add(struct process_tree *tree, pid_t pid)
{
    struct watched_process *process = process_open(tree->proc, pid, tree->updated_at);
    if (!process)
        return 0;
    bool room = tree_count_of_user(tree, process->uid) < WATCHED_MAX;
    int r = room ? ARRAY_PUSH(&tree->processes, process) : 0;
    if (!room || r < 0) {
        process_close(process);
        return r;
    }

    /* A new root may be the parent of an earlier one. */
    process->ancestor = tree_find(tree, process->stat.parent);
    ARRAY_FOREACH(other, &tree->processes)
        if (!(*other)->ancestor && (*other)->stat.parent == pid &&
            !process_descends_from(process, (*other)->pid))
            (*other)->ancestor = process;
    return 1;
}

/* Adds the candidates that descend from a watched process, and gives how many. */
static int tree_adopt(struct process_tree *tree, found_process_array *candidates)
{
    int added = 0;
    for (int before = -1; before < added;) {
        before = added;
        ARRAY_FOREACH(candidate, candidates) {
            if (!candidate->parent || !tree_find(tree, candidate->parent))
                continue;
            int r = tree_add(tree, candidate->pid);
            if (r < 0)
                return r;
            added += r;
            candidate->parent = 0;
        }
    }
    return added;
}

/* Adds the roots that are not watched yet, and moves `after` back to where their descendants'
 * numbers begin: to 0 if they could have any. */
static int tree_add_roots(struct process_tree *tree, int64_t now, pid_t *after)
{
    ARRAY_FOREACH(root, &tree->roots) {
        pid_t pid = (pid_t)root->pid;
        int r = tree_find(tree, pid) ? 0 : tree_add(tree, pid);
        if (r < 0)
            return r;
        if (r == 0)
            continue;
        int64_t started = tree_find(tree, pid)->stat.started;
        bool ordered = now - started < NUMBERS_ORDERED_NS && pid <= tree->latest_pid;
        *after = ordered ? MIN(*after, pid) : 0;
    }
    return 0;
}

static void tree_remove(struct process_tree *tree, size_t index)
{
    struct watched_process *process = tree->processes.items[index], *ancestor = process->ancestor;
    ARRAY_REMOVE(&tree->processes, index, 1);
    ARRAY_FOREACH(other, &tree->processes)
        if ((*other)->ancestor == process)
            (*other)->ancestor = ancestor;
    if (ancestor && process->gone) {
        ancestor->io_of_children.read += process->io_raw.read + process->io_of_children.read;
        ancestor->io_of_children.written +=
            process->io_raw.written + process->io_of_children.written;
    }
    process_close(process);
}

/* Drops the processes that are under no root any more, and says which of the rest are wanted. */
static void tree_review(struct process_tree *tree)
{
    for (size_t i = tree->processes.count; i-- > 0;) {
        struct watched_process *process = tree->processes.items[i];
        bool rooted = false;
        process->wanted = false;
        ARRAY_FOREACH(root, &tree->roots) {
            bool under = process_descends_from(process, (pid_t)root->pid);
            rooted |= under;
            process->wanted |= under && root->uid == process->uid && !process->is_setuid;
        }
        if (!rooted)
            tree_remove(tree, i);
    }
    ARRAY_FOREACH(root, &tree->roots) {
        size_t count = 0;
        ARRAY_FOREACH(process, &tree->processes)
            if ((*process)->wanted && (*process)->uid == root->uid)
                (*process)->wanted = ++count <= USER_PROCESSES_MAX;
    }
}

void process_tree_drop_gone(struct process_tree *tree)
{
    size_t before = tree->processes.count;
    for (size_t i = before; i-- > 0;)
        if (tree->processes.items[i]->gone)
            tree_remove(tree, i);
    if (tree->processes.count < before)
        tree_review(tree);
}

int process_tree_update(struct process_tree *tree, bool roots_changed, int64_t now)
{
    CLEANUP(array_cleanup) found_process_array candidates = {0};
    bool frequent = now - tree->updated_at < FREQUENT_NS;
    process_tree_drop_gone(tree);

    pid_t latest = tree_read_latest_pid(tree);
    pid_t until = frequent && !roots_changed ? tree->latest_pid : latest;
    pid_t after = tree->processes.count == 0                    ? until
                  : now - tree->updated_at < NUMBERS_ORDERED_NS ? tree->searched_until
                                                                : 0;
    tree->updated_at = now;
    tree->searched_until = until;
    tree->latest_pid = latest;

    int r = roots_changed ? tree_add_roots(tree, now, &after) : 0;
    if (r == 0 && tree->processes.count > 0)
        r = tree_consider_between(tree, after, until, &candidates) ?: tree_adopt(tree, &candidates);
    if (roots_changed || r > 0)
        tree_review(tree);
    return MIN(r, 0);
}
