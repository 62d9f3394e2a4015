#include "daemon/storage/store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/storage/claims.h"
#include "daemon/storage/free_space.h"
#include "daemon/storage/standby.h"
#include "proto/base/folder.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"

struct store_path store_path_format(const char *format, ...)
{
    struct store_path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof(path.text), format, arguments);
    va_end(arguments);
    return path;
}

struct store_path store_reel_path(const struct run_key *key)
{
    return store_path_format("%" PRIu64 "/%s@%" PRId64 REEL_SUFFIX, key->uid, key->ref.name,
                             key->ref.run);
}

struct store_path store_spool_path(const struct run_key *key)
{
    return store_path_format("%s" REEL_SPOOL_SUFFIX, store_reel_path(key).text);
}

struct store_path store_part_path(const struct run_key *key)
{
    return store_path_format("%s.part", store_reel_path(key).text);
}

int store_install_part(const struct store *store, const struct run_key *key)
{
    return renameat(store->fd, store_part_path(key).text, store->fd, store_reel_path(key).text) < 0
               ? -errno
               : 0;
}

static struct store_path counter_path(const struct run_key *key)
{
    return store_path_format("%" PRIu64 "/.%s", key->uid, key->ref.name);
}

static int folder_make(int parent, const char *path)
{
    return mkdirat(parent, path, 0700) < 0 && errno != EEXIST ? -errno : 0;
}

int store_open(struct store *store, const char *path)
{
    int r = folder_make_private(path, 0755);
    if (r < 0)
        return r;
    store->path = path;
    if ((store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return -errno;
    standby_init(store);
    store->lock = claims_lock(store, &store->id);
    return store->lock < 0 ? store->lock : folder_make(store->fd, LIVE_FOLDER);
}

static bool file_is_at(int folder, const char *path, int fd)
{
    struct stat named, held;
    return fstatat(folder, path, &named, 0) == 0 && fstat(fd, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

bool store_holds(const struct store *store, struct store_path path, int fd)
{
    return file_is_at(store->fd, path.text, fd);
}

int store_refresh(struct store *store)
{
    bool moved = !file_is_at(AT_FDCWD, store->path, store->fd);
    if (!moved && store_holds(store, claims_lock_path(&store->id), store->lock))
        return 0;

    /* Once the socket of a private daemon has gone, `gpureel` starts another with the same ID. */
    struct store fresh = {.fd = -1, .lock = -1, .id = store->id};
    int r = store_open(&fresh, store->path);
    if (r == -EWOULDBLOCK && store_is_private(store)) {
        fd_close(&fresh.fd);
        snprintf(fresh.id.text, sizeof(fresh.id.text), "%016" PRIx64 "%s", (uint64_t)clock_now(),
                 strchr(store->id.text, '-'));
        r = store_open(&fresh, store->path);
    }
    AUTO_CLOSE int folder = fresh.fd, lock = fresh.lock;
    if (r < 0)
        return r;
    if (dup3(folder, store->fd, O_CLOEXEC) < 0)
        return -errno;
    fd_close(&store->lock);
    store->lock = fd_take(&lock);
    store->id = fresh.id;
    return 1;
}

void store_close(struct store *store)
{
    if (store_is_private(store) && store->lock >= 0) {
        claims_remove_daemon(store, &store->id);
        claims_link_socket(store);
    }
    fd_close(&store->fd);
    fd_close(&store->lock);
}

int store_open_at(const struct store *store, struct store_path path, int flags)
{
    int fd = openat(store->fd, path.text, flags | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd;
}

int store_open_reel(const struct store *store, const struct run_key *key, int flags)
{
    return store_open_at(store, store_reel_path(key), flags);
}

int store_open_files(const struct store *store, const struct run_key *key, struct reel_files *files)
{
    (void)unlinkat(store->fd, store_part_path(key).text, 0);
    if ((files->fd = store_open_reel(store, key, O_RDWR)) < 0)
        return files->fd;
    files->spool_fd = store_open_at(store, store_spool_path(key), O_RDWR | O_CREAT);
    return MIN(files->spool_fd, 0);
}

int store_open_folder(const struct store *store, user_id uid)
{
    return store_open_at(store, store_path_format("%" PRIu64, uid), O_RDONLY | O_DIRECTORY);
}

/* Takes `opened`, as store_scan does. Leaves `folder` NULL if that is missing. */
static int folder_adopt(int opened, DIR **folder)
{
    AUTO_CLOSE int fd = opened;
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;
    if (!(*folder = fdopendir(fd)))
        return -errno;
    fd_take(&fd);
    return 0;
}

int store_scan(int opened, user_id uid, const char *suffix, stored_run_array *runs)
{
    CLEANUP(closedirp) DIR *folder = NULL;
    int r = folder_adopt(opened, &folder);
    for (struct dirent *entry; folder && r == 0 && (entry = readdir(folder));) {
        struct stored_run run = {.key.uid = uid};
        char *name = entry->d_name, *dot = strrchr(name, '.');
        if (!text_equal(dot, suffix))
            continue;
        *dot = '\0';
        if (uid == NO_USER)
            run.key.uid = strtoull(name, &name, 10);
        if ((uid != NO_USER || *name++ == '@') && session_ref_parse(name, &run.key.ref) == 0 &&
            run.key.ref.run > 0)
            r = ARRAY_PUSH(runs, run);
    }
    return r;
}

/* The highest run of the name that has a reel, 0 for none, or a negative errno. */
static int64_t store_scan_latest(const struct store *store, const struct run_key *key)
{
    CLEANUP(array_cleanup) stored_run_array runs = {0};
    int64_t latest = store_scan(store_open_folder(store, key->uid), key->uid, REEL_SUFFIX, &runs);
    ARRAY_FOREACH(run, &runs)
        if (latest >= 0 && text_equal(run->key.ref.name, key->ref.name))
            latest = MAX(latest, run->key.ref.run);
    return latest;
}

static int64_t counter_read(const struct store *store, const struct run_key *key)
{
    char number[19] = "";
    if (readlinkat(store->fd, counter_path(key).text, number, sizeof(number) - 1) < 0)
        return 0;
    return text_is_number(number) ? strtoll(number, NULL, 10) : 0;
}

/* A short link takes no data block, so this works on a full disk too. */
int store_put_link(const struct store *store, struct store_path path, const char *target)
{
    static pthread_mutex_t draft_mutex = PTHREAD_MUTEX_INITIALIZER;
    struct store_path draft = store_path_format("%s" DRAFT_SUFFIX, store->id.text);
    LOCKED(&draft_mutex);
    (void)unlinkat(store->fd, draft.text, 0);
    bool put = symlinkat(target, store->fd, draft.text) == 0 &&
               renameat(store->fd, draft.text, store->fd, path.text) == 0;
    return put ? 0 : -errno;
}

static bool store_has_reel(const struct store *store, const struct run_key *key)
{
    return faccessat(store->fd, store_reel_path(key).text, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Raises the name's counter to the key's run. Another daemon or thread may have raised it further
 * just before we replace it. That higher run has a reel by then, so the counter is raised past
 * every reel that follows. */
static int counter_raise(const struct store *store, struct run_key key)
{
    int r = 0;
    for (bool exists = true; r == 0 && exists && counter_read(store, &key) < key.ref.run;) {
        do
            key.ref.run++;
        while (store_has_reel(store, &key));

        r = store_put_link(store, counter_path(&key),
                           store_path_format("%" PRId64, key.ref.run - 1).text);
        exists = store_has_reel(store, &key);
    }
    return r;
}

/* Sets the key's run to the lowest number that is not known to have been given out. */
static int store_choose_number(const struct store *store, struct run_key *key, int64_t remembered)
{
    int64_t last = counter_read(store, key);
    if (last == 0 && (last = store_scan_latest(store, key)) < 0)
        return (int)last;

    /* A reel can be ahead of its counter after a power failure, or when it was copied in. */
    key->ref.run = MAX(last, remembered) + 1;
    while (store_has_reel(store, key) || standby_has(store, key))
        key->ref.run++;
    return 0;
}

int store_make_folders(const struct store *store, user_id uid)
{
    return folder_make(store->fd, LIVE_FOLDER)
               ?: folder_make(store->fd, store_path_format("%" PRIu64, uid).text);
}

int store_register(const struct store *store, const struct run_key *key)
{
    int r = store_make_folders(store, key->uid);
    if (r == 0 && !claims_has(store, key))
        r = claims_add(store, key);
    return r ?: counter_raise(store, *key);
}

/* Private daemons race for a number by claiming it. Each looks for a live run of the name only
 * after choosing its number, so the loser either sees the winner's claim or fails to make its own.
 */
static int store_claim_number(const struct store *store, struct run_key *key, bool sole)
{
    struct run_key name = *key;
    name.ref.run = RUN_LATEST;
    for (;; key->ref.run++) {
        if (store_has_reel(store, key))
            continue;
        if (sole && claims_find_foreign(store, &name, NULL))
            return -EEXIST;
        int r = claims_add(store, key);
        if (r == -EEXIST)
            continue;
        if (r < 0 || (!store_has_reel(store, key) && counter_read(store, key) < key->ref.run))
            return r;
        claims_remove(store, key);
    }
}

static int store_create_files(const struct store *store, struct run_key *key,
                              const struct store_creation *creation, struct reel_files *files)
{
    int r = free_space_check_inodes(store->fd, creation->keep_free)
                ?: store_make_folders(store, key->uid);
    if (r < 0 || (r = store_claim_number(store, key, creation->sole)) < 0)
        return r;

    if ((r = files->spool_fd = store_open_at(store, store_spool_path(key), O_RDWR | O_CREAT)) >= 0)
        r = files->fd = store_open_reel(store, key, O_RDWR | O_CREAT | O_EXCL);
    if (r >= 0 && (r = counter_raise(store, *key)) < 0)
        (void)unlinkat(store->fd, store_reel_path(key).text, 0);
    if (r < 0)
        store_retire(store, key);
    return r;
}

int store_create(const struct store *store, struct run_key *key,
                 const struct store_creation *creation, struct reel_files *files)
{
    int r = store_choose_number(store, key, creation->last_run)
                ?: store_create_files(store, key, creation, files);
    if (r != -ENOSPC && r != -EDQUOT && r != IN_KEPT_ROOM && r != -ENOENT)
        return r;
    reel_files_close(files);
    *files = REEL_FILES_NONE;
    return 0;
}

void store_retire(const struct store *store, const struct run_key *key)
{
    (void)unlinkat(store->fd, store_spool_path(key).text, 0);
    claims_remove(store, key);
}

static int store_measure(const struct store *store, struct stored_run *run)
{
    struct stat status;
    if (fstatat(store->fd, store_reel_path(&run->key).text, &status, 0) < 0)
        return -errno;
    run->size = status.st_size;
    run->written_unix_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
    return 0;
}

int store_find(const struct store *store, struct stored_run *found)
{
    if (found->key.ref.run != RUN_LATEST)
        return store_measure(store, found);

    found->key.ref.run = counter_read(store, &found->key);
    if (store_measure(store, found) == 0)
        return 0;
    int64_t latest = store_scan_latest(store, &found->key);
    found->key.ref.run = MAX(latest, 0);
    return latest < 0 ? (int)latest : store_measure(store, found);
}

int store_remove(const struct store *store, const struct run_key *key)
{
    int r = claims_find_foreign(store, key, NULL) ? -EBUSY : counter_raise(store, *key);
    if (r == 0 && unlinkat(store->fd, store_reel_path(key).text, 0) < 0)
        r = -errno;
    if (r == 0) {
        (void)unlinkat(store->fd, store_part_path(key).text, 0);
        store_retire(store, key);
    }
    return r;
}

int run_key_compare(const void *a, const void *b)
{
    const struct run_key *first = a, *second = b;
    return ORDER(first->uid, second->uid) ?: strcmp(first->ref.name, second->ref.name) ?: ORDER(first->ref.run, second->ref.run);
}

struct stored_run *stored_runs_find(const stored_run_array *runs, const struct run_key *key)
{
    return runs->count
               ? bsearch(key, runs->items, runs->count, sizeof(*runs->items), run_key_compare)
               : NULL;
}

int store_list(const struct store *store, user_id uid, stored_run_array *runs)
{
    size_t first = runs->count, kept = first;
    int r = store_scan(store_open_folder(store, uid), uid, REEL_SUFFIX, runs);
    for (size_t i = first; i < runs->count; i++)
        if (store_measure(store, &runs->items[i]) == 0)
            runs->items[kept++] = runs->items[i];
    runs->count = kept;
    if (kept > first)
        qsort(runs->items + first, kept - first, sizeof(*runs->items), run_key_compare);
    return r;
}

static int uid_compare(const void *a, const void *b)
{
    return ORDER(*(const user_id *)a, *(const user_id *)b);
}

int store_list_users(const struct store *store, user_array *users)
{
    CLEANUP(closedirp) DIR *folder = NULL;
    int r = folder_adopt(store_open_at(store, (struct store_path){"."}, O_RDONLY | O_DIRECTORY),
                         &folder);
    for (struct dirent *entry; folder && r == 0 && (entry = readdir(folder));)
        if (text_is_number(entry->d_name))
            r = ARRAY_PUSH(users, strtoull(entry->d_name, NULL, 10));
    ARRAY_SORT(users, uid_compare);
    return r;
}
