#include "daemon/storage/standby.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "daemon/config.h"
#include "daemon/storage/free_space.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"

/* A private daemon may have inherited the variable from an unrelated service. */
static const char *standby_parent(const struct store *store)
{
    return (store_is_private(store) ? NULL : getenv("RUNTIME_DIRECTORY")) ?: "/dev/shm";
}

void standby_init(struct store *store)
{
    AUTO_FREE char *real = realpath(store->path, NULL);
    const char *name = real ?: store->path;
    snprintf(store->standby, sizeof(store->standby), "%s/gpureel-%u-%016" PRIx64,
             standby_parent(store), geteuid(), text_hash(name, strlen(name)));
}

bool standby_has_room(const struct store *store, int64_t bytes)
{
    AUTO_CLOSE int fd = open(standby_parent(store), O_PATH | O_CLOEXEC);
    return fd >= 0 && free_space_check(fd, KEEP_FREE_AUTO, 100, bytes) == 0;
}

static struct store_path file_name(const struct run_key *key, const char *suffix)
{
    return store_path_format("%" PRIu64 "@%s@%" PRId64 "%s", key->uid, key->ref.name, key->ref.run,
                             suffix);
}

/* Anyone can make a folder in /dev/shm, so only our own is used. */
static int standby_open(const struct store *store)
{
    struct stat status;
    AUTO_CLOSE int fd = open(store->standby, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return -errno;
    return status.st_uid == geteuid() && !(status.st_mode & 077) ? fd_take(&fd) : -EPERM;
}

int standby_open_file(const struct store *store, const struct run_key *key, const char *suffix)
{
    AUTO_CLOSE int folder = standby_open(store);
    int fd = folder < 0 ? -1 : openat(folder, file_name(key, suffix).text, O_RDWR | O_CLOEXEC);
    return folder < 0 ? folder : fd < 0 ? -errno : fd;
}

/* Makes or replaces a file in one step, with the `size` bytes of `data` or else of the file
 * `source`. Gives its locked descriptor. */
static int standby_put(const struct store *store, const struct run_key *key, const char *suffix,
                       const void *data, int source, int64_t size)
{
    if (!standby_has_room(store, size))
        return -ENOSPC;
    (void)mkdir(store->standby, 0700);
    AUTO_CLOSE int folder = standby_open(store);
    if (folder < 0)
        return folder;

    struct store_path draft = file_name(key, DRAFT_SUFFIX);
    AUTO_CLOSE int fd = openat(folder, draft.text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
        return -errno;
    int r = !data                                   ? file_copy(fd, 0, source, 0, size)
            : write(fd, data, (size_t)size) == size ? 0
                                                    : -ENOSPC;
    if (r == 0 && renameat(folder, draft.text, folder, file_name(key, suffix).text) < 0)
        r = -errno;
    if (r < 0)
        (void)unlinkat(folder, draft.text, 0);
    return r < 0 ? r : fd_take(&fd);
}

int standby_save(const struct store *store, const struct run_key *key, int64_t size,
                 const struct buffer *records)
{
    CLEANUP(buffer_deinit) struct buffer content = {0}, frame = {0};
    codec_encode(&content, &spool_schema, &(struct spool_record){size});
    buffer_append(&content, records->data, records->size);

    ZSTD_CCtx *context = ZSTD_createCCtx();
    int r = context && !content.failed && !records->failed
                ? reel_frame_encode(context, buffer_bytes(&content), FRAME_DENSE, &frame)
                : -ENOMEM;
    ZSTD_freeCCtx(context);
    return r < 0 ? r : standby_put(store, key, STATE_SUFFIX, frame.data, -1, (int64_t)frame.size);
}

int standby_load(const struct store *store, const struct run_key *key, struct reel_spool *state)
{
    AUTO_CLOSE int fd = standby_open_file(store, key, STATE_SUFFIX);
    int r = fd < 0 ? fd : flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : reel_spool_read(state, fd);
    return r < 0 ? r : fd_take(&fd);
}

bool standby_has(const struct store *store, const struct run_key *key)
{
    AUTO_CLOSE int fd = standby_open_file(store, key, STATE_SUFFIX);
    return fd >= 0;
}

bool standby_is_held(const struct store *store, const struct run_key *key)
{
    AUTO_CLOSE int fd = standby_open_file(store, key, STATE_SUFFIX);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0;
}

int standby_save_reel(const struct store *store, const struct run_key *key,
                      const struct reel_files *files)
{
    AUTO_CLOSE int fd = standby_put(store, key, REEL_SUFFIX, NULL, files->fd, files->size);
    return MIN(fd, 0);
}

void standby_remove(const struct store *store, const struct run_key *key, const char *suffix)
{
    AUTO_CLOSE int folder = standby_open(store);
    if (folder >= 0 && unlinkat(folder, file_name(key, suffix).text, 0) == 0)
        (void)rmdir(store->standby);
}

int standby_list(const struct store *store, stored_run_array *runs)
{
    return store_scan(standby_open(store), NO_USER, STATE_SUFFIX, runs);
}
