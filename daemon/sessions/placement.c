#include "daemon/sessions/placement.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/log.h"
#include "daemon/sessions/run.h"
#include "daemon/storage/claims.h"
#include "daemon/storage/free_space.h"
#include "daemon/storage/standby.h"

#define DRAFT_SUFFIX ".new"

static void placement_on_copied(struct write_job *job);

void placement_init(struct placement *placement)
{
    *placement = (struct placement){
        .copy = {.files = REEL_FILES_NONE, .sync_folder = -1, .done = placement_on_copied},
        .standby_fd = -1,
    };
}

void placement_deinit(struct placement *placement)
{
    reel_files_close(&placement->copy.files);
    fd_close(&placement->standby_fd);
}

static struct store_path path_extend(struct store_path path, const char *suffix)
{
    size_t length = strlen(path.text);
    snprintf(path.text + length, sizeof(path.text) - length, "%s", suffix);
    return path;
}

/* Opens an empty file that is to take the place of `fd`, unless `fd` is still at `path`. */
static int draft_open(const struct store *store, struct store_path path, int fd, int *draft)
{
    if (store_holds(store, path, fd))
        return 0;
    *draft = openat(store->fd, path_extend(path, DRAFT_SUFFIX).text,
                    O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return *draft < 0 ? -errno : 0;
}

static int draft_install(const struct store *store, struct store_path path, int *fd, int *draft)
{
    if (*draft < 0)
        return 0;
    if (renameat(store->fd, path_extend(path, DRAFT_SUFFIX).text, store->fd, path.text) < 0)
        return -errno;
    fd_close(fd);
    *fd = fd_take(draft);
    return 0;
}

static void run_discard_drafts(struct live_run *run)
{
    int folder = run->run_table->store.fd;
    (void)unlinkat(folder, path_extend(store_reel_path(&run->key), DRAFT_SUFFIX).text, 0);
    (void)unlinkat(folder, path_extend(store_spool_path(&run->key), DRAFT_SUFFIX).text, 0);
    reel_files_close(&run->placement.copy.files);
}

/* A file that someone has put in the reel's place may be their only copy, so it is kept. */
static int reel_clear_place(const struct store *store, struct store_path path)
{
    struct stat status;
    if (fstatat(store->fd, path.text, &status, AT_SYMLINK_NOFOLLOW) < 0 || status.st_size == 0)
        return 0;

    char suffix[32];
    snprintf(suffix, sizeof(suffix), ".replaced-%ju", (uintmax_t)status.st_ino);
    return renameat(store->fd, path.text, store->fd, path_extend(path, suffix).text) < 0 ? -errno
                                                                                         : 0;
}

static void run_log(const struct live_run *run, const char *news)
{
    log_line(LOG_WARNING, "%s@%jd of %s %s", run->key.ref.name, (intmax_t)run->key.ref.run,
             run->owner->name, news);
}

static void placement_on_copied(struct write_job *job)
{
    struct live_run *run =
        (struct live_run *)((char *)job - offsetof(struct live_run, placement.copy));
    const struct store *store = &run->run_table->store;
    struct reel_files *files = &run->output.job.files;
    struct store_path reel = store_reel_path(&run->key);
    bool new_reel = job->files.fd >= 0;

    int r = job->error ?: new_reel ? reel_clear_place(store, reel) : 0;
    r = r
            ?: draft_install(store, store_spool_path(&run->key), &files->spool_fd,
                             &job->files.spool_fd);
    r = r ?: draft_install(store, reel, &files->fd, &job->files.fd);
    if (r < 0) {
        run_discard_drafts(run);
    } else if (new_reel) {
        run_log(run, "had no reel in the state folder, and has it now");
        standby_remove_reel(store, &run->key);
        run_table_recount(run->run_table, run->owner);
    }
    run->placement.error = r;
    run->placement.just_tried = true;
    run->output.busy = false;
}

/* What was cut off is gone, but with a new checkpoint the rest of the run can be read. */
static void run_notice_truncation(struct live_run *run)
{
    struct reel_files *files = &run->output.job.files;
    struct stat status;
    if (fstat(files->fd, &status) < 0 || status.st_size >= files->size)
        return;

    run_log(run, "has had its reel cut short by another program");
    if (status.st_size == 0) {
        struct gap_record gap = {run->header->start, clock_now(),
                                 .reason = "another program emptied the reel"};
        reel_output_note(&run->output, &gap_schema, &gap);
    }
    (void)!ftruncate(files->spool_fd, 0);
    *files = (struct reel_files){files->fd, files->spool_fd, .size = status.st_size};
    run->checkpoint_due = true;
    run->compact_at = 0;
}

/* Gives 1 if there are drafts to fill, 0 if all is in place, or a negative errno. */
static int run_open_drafts(struct live_run *run)
{
    const struct store *store = &run->run_table->store;
    const struct reel_files *files = &run->output.job.files;
    struct reel_files *drafts = &run->placement.copy.files;
    struct store_path reel = store_reel_path(&run->key), spool = store_spool_path(&run->key);
    bool has_reel = store_holds(store, reel, files->fd);
    bool has_files = has_reel && store_holds(store, spool, files->spool_fd);
    if (has_files && claims_has(store, &run->key))
        return 0;

    /* A reel that has data may use the room that is kept free: it took as much before. */
    int r = 0;
    if (files->fd < 0)
        r = free_space_check_inodes(store->fd, run->run_table->config->keep_free);
    else if (!has_reel)
        r = free_space_check(store->fd, 0, 0, files->size + files->spool_size);
    if (r < 0 || (r = store_register(store, &run->key)) < 0)
        return r;
    if (run->phase != RUN_LIVE)
        claims_note_stop(store, &run->key);
    if (has_files)
        return 0;

    r = draft_open(store, reel, files->fd, &drafts->fd)
            ?: draft_open(store, spool, files->spool_fd, &drafts->spool_fd);
    if (r < 0)
        run_discard_drafts(run);
    return r < 0 ? r : 1;
}

bool placement_begin(struct live_run *run)
{
    struct placement *placement = &run->placement;
    if (placement->just_tried) {
        placement->just_tried = false;
        return false;
    }

    run_notice_truncation(run);
    run_table_refresh(run->run_table);
    int r = run_open_drafts(run);
    if (r < 0 && !placement->error && run->output.job.files.size > 0)
        run_log(run, "has lost files from the state folder, and they cannot be put back yet");
    if (r <= 0) {
        placement->error = r;
        return false;
    }

    run->output.busy = true;
    placement->copy.source = &run->output.job.files;
    writer_submit(run->run_table->writer, &placement->copy);
    return true;
}

void placement_save_state(struct live_run *run, const struct buffer *records)
{
    struct placement *placement = &run->placement;
    int fd = standby_save(&run->run_table->store, &run->key, run->output.job.files.size, records);
    if (fd >= 0) {
        fd_close(&placement->standby_fd);
        placement->standby_fd = fd;
    } else if (!placement->saved_at) {
        log_line(LOG_ERR, "a restart would lose %s@%jd of %s: cannot write in %s: %s",
                 run->key.ref.name, (intmax_t)run->key.ref.run, run->owner->name,
                 run->run_table->store.standby, strerror(-fd));
    }
    placement->saved_at = clock_now();
}

void placement_forget_state(struct live_run *run)
{
    if (run->placement.standby_fd >= 0) {
        standby_remove_reel(&run->run_table->store, &run->key);
        standby_remove_state(&run->run_table->store, &run->key);
    }
    fd_close(&run->placement.standby_fd);
    run->placement.saved_at = 0;
}

void placement_rescue(const struct live_run *run)
{
    const struct store *store = &run->run_table->store;
    const struct reel_files *files = &run->output.job.files;
    if (!run->placement.error || run->phase == RUN_DONE || files->size == 0 ||
        store_holds(store, store_reel_path(&run->key), files->fd))
        return;
    if (standby_save_reel(store, &run->key, files) < 0)
        run_log(run, "is lost: its reel was removed, and there is no room for a copy");
}

int placement_open_reel(const struct live_run *run)
{
    const struct reel_files *files = &run->output.job.files;
    int held = files->size == 0 ? run->placement.standby_fd : run->placement.error ? files->fd : -1;
    if (held < 0)
        return store_open_reel(&run->run_table->store, &run->key, O_RDONLY);

    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", held);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}
