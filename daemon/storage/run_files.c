#include "daemon/storage/run_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/log.h"
#include "daemon/storage/claims.h"
#include "daemon/storage/free_space.h"
#include "daemon/storage/standby.h"

static struct store_path draft_path(struct store_path path)
{
    return store_path_format("%s" DRAFT_SUFFIX, path.text);
}

/* Opens an empty file that is to take the place of `fd`, unless `fd` is still at `path`. */
static int draft_open(const struct store *store, struct store_path path, int fd, int *draft)
{
    if (store_holds(store, path, fd))
        return 0;
    *draft = store_open_at(store, draft_path(path), O_RDWR | O_CREAT | O_TRUNC);
    return MIN(*draft, 0);
}

static int draft_install(const struct store *store, struct store_path path, int *fd, int *draft)
{
    if (*draft < 0)
        return 0;
    if (renameat(store->fd, draft_path(path).text, store->fd, path.text) < 0)
        return -errno;
    fd_close(fd);
    *fd = fd_take(draft);
    return 0;
}

/* A file that someone has put in the reel's place may be their only copy, so it is kept. */
static int reel_clear_place(const struct store *store, struct store_path path)
{
    struct stat status;
    if (fstatat(store->fd, path.text, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_size == 0)
        return 0;

    struct store_path kept =
        store_path_format("%s.replaced-%ju", path.text, (uintmax_t)status.st_ino);
    return renameat(store->fd, path.text, store->fd, kept.text) < 0 ? -errno : 0;
}

static void run_files_log(const struct run_files *run, const char *event)
{
    log_line(LOG_WARNING, "%s@%jd of %s %s", run->key.ref.name, (intmax_t)run->key.ref.run,
             run->owner, event);
}

/* Copies each file that is no longer at its path to a draft, which then takes its place. */
static int run_files_copy_back(struct run_files *run, const struct store *store)
{
    CLEANUP(reel_files_close) struct reel_files drafts = REEL_FILES_NONE;
    struct reel_files *files = &run->write.files;
    struct store_path reel = store_reel_path(&run->key), spool = store_spool_path(&run->key);
    int r = draft_open(store, reel, files->fd, &drafts.fd)
                ?: draft_open(store, spool, files->spool_fd, &drafts.spool_fd);
    bool new_reel = drafts.fd >= 0;
    if (r == 0 && drafts.spool_fd >= 0)
        r = file_copy(drafts.spool_fd, 0, files->spool_fd, 0, files->spool_size);
    if (r == 0 && new_reel && (r = file_copy(drafts.fd, 0, files->fd, 0, files->size)) == 0)
        r = fsync(drafts.fd) < 0 ? -errno : reel_clear_place(store, reel);
    r = r ?: draft_install(store, spool, &files->spool_fd, &drafts.spool_fd);
    r = r ?: draft_install(store, reel, &files->fd, &drafts.fd);

    if (r < 0) {
        (void)unlinkat(store->fd, draft_path(reel).text, 0);
        (void)unlinkat(store->fd, draft_path(spool).text, 0);
    } else if (new_reel) {
        run_files_log(run, "had no reel in the state folder, and has it now");
        standby_remove(store, &run->key, REEL_SUFFIX);
        run->result.restored = true;
    }
    return r;
}

/* Gives 0 once the reel, the spool and the claim are in the state folder. */
static int run_files_place(struct run_files *run, const struct store *store)
{
    const struct reel_files *files = &run->write.files;
    bool has_reel = store_holds(store, store_reel_path(&run->key), files->fd);
    bool has_files = has_reel && store_holds(store, store_spool_path(&run->key), files->spool_fd);

    /* A reel that has data may use the room that is kept free: it took as much before. */
    int r = 0;
    if (files->fd < 0)
        r = free_space_check_inodes(store->fd, run->write.keep_free);
    else if (!has_reel)
        r = free_space_check(store->fd, 0, 0, files->size + files->spool_size);
    if (r == 0 && !(has_files && claims_has(store, &run->key)))
        r = store_register(store, &run->key);
    if (run->stopped)
        claims_note_stop(store, &run->key);
    return r < 0 || has_files ? r : run_files_copy_back(run, store);
}

/* Says whether another program has cut the reel short. The spool continued the lost part, so it is
 * emptied. */
static bool run_files_notice_truncation(struct run_files *run)
{
    struct reel_files *files = &run->write.files;
    struct stat status;
    if (fstat(files->fd, &status) < 0 || status.st_size >= files->size)
        return false;

    run_files_log(run, "has had its reel cut short by another program");
    (void)!ftruncate(files->spool_fd, 0);
    *files = (struct reel_files){files->fd, files->spool_fd, .size = status.st_size};
    return true;
}

static void run_files_forget_state(struct run_files *run, const struct store *store)
{
    if (run->standby_fd >= 0) {
        standby_remove(store, &run->key, REEL_SUFFIX);
        standby_remove(store, &run->key, STATE_SUFFIX);
    }
    fd_close(&run->standby_fd);
    run->standby_failed = false;
}

static void run_files_retire(struct run_files *run, const struct store *store)
{
    run_files_forget_state(run, store);
    store_retire(store, &run->key);
    run_files_close(run);
    run->result.retired = true;
}

static void run_files_write_frame(struct run_files *run, const struct store *store)
{
    struct write_job *write = &run->write;
    write->sync_folder = write->last ? store_open_folder(store, run->key.uid) : -1;
    if (!run->idle)
        write_job_perform(write, run->scratch);
    fd_close(&write->sync_folder);
    write->files.size += write->grown;
    write->error = write->error ?: run->refusal;
    if (!write->last || write->error)
        return;

    run->ended = true;
    run->result.placement_error = run_files_place(run, store);
}

void run_files_write(struct disk_job *job, const struct store *store)
{
    struct run_files *run = (struct run_files *)job;
    struct run_files_result *result = &run->result;
    *result = (struct run_files_result){.attended = run->check_attended &&
                                                    claims_is_attended(store, &run->key)};
    run->write.in_kept_room = false;
    result->truncated = run_files_notice_truncation(run) && !run->ended;
    result->placement_error = run_files_place(run, store);
    if (run->draft.fd >= 0) {
        int64_t size = run->write.files.size;
        result->draft_error = trim_install(&run->draft, store, &run->key, &run->write.files);
        result->freed = size - run->write.files.size;
    }
    if (result->truncated)
        return;

    run->write.error = run->write.files.fd < 0 ? result->placement_error : 0;
    if (!run->write.error && !run->ended)
        run_files_write_frame(run, store);
    if (run->write.error || result->placement_error)
        return;
    if (run->ended)
        run_files_retire(run, store);
    else
        run_files_forget_state(run, store);
}

void run_files_save_state(struct disk_job *job, const struct store *store)
{
    struct run_files *run = (struct run_files *)job;
    int fd = standby_save(store, &run->key, run->write.files.size, &run->write.records);
    if (fd >= 0) {
        fd_close(&run->standby_fd);
        run->standby_fd = fd;
    } else if (!run->standby_failed) {
        run->standby_failed = true;
        log_line(LOG_ERR, "a restart would lose %s@%jd of %s: cannot write in %s: %s",
                 run->key.ref.name, (intmax_t)run->key.ref.run, run->owner, store->standby,
                 strerror(-fd));
    }
}

void run_files_discard(struct disk_job *job, const struct store *store)
{
    struct run_files *run = (struct run_files *)job;
    run_files_retire(run, store);
    if (run->write.files.size == 0)
        (void)store_remove(store, &run->key);
}

int run_files_open(const struct run_files *run, const struct store *store)
{
    int held = run->write.files.size == 0 ? run->standby_fd : run->write.files.fd;
    if (held < 0 || store_holds(store, store_reel_path(&run->key), held))
        return store_open_reel(store, &run->key, O_RDONLY);

    return store_open_at(store, store_path_format("/proc/self/fd/%d", held), O_RDONLY);
}

void run_files_rescue(const struct run_files *run, const struct store *store)
{
    const struct reel_files *files = &run->write.files;
    if (files->size > 0 && !store_holds(store, store_reel_path(&run->key), files->fd) &&
        standby_save_reel(store, &run->key, files) < 0)
        run_files_log(run, "is lost: its reel was removed, and there is no room for a copy");
}

void run_files_close(struct run_files *run)
{
    reel_files_close(&run->write.files);
    fd_close(&run->standby_fd);
    fd_close(&run->draft.fd);
}
