#include "ctl/commands/client/spool.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "proto/reel_file.h"
#include "proto/reel_spool.h"

static bool file_append(int to, int from, int64_t size)
{
    for (off_t at = 0; at < size;)
        if (sendfile(to, from, &at, (size_t)(size - at)) <= 0)
            return false;
    return true;
}

/* Replaces `*fd` with a copy in memory that ends with the spool's records. */
static bool reel_extend(int *fd, const struct reel_spool *spool)
{
    CLEANUP(buffer_deinit) struct buffer frame = {0};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    int r = context ? reel_frame_encode(context, buffer_bytes(&spool->records), FRAME_QUICK, &frame)
                    : -ENOMEM;
    ZSTD_freeCCtx(context);
    AUTO_CLOSE int copy = memfd_create("reel", MFD_CLOEXEC);
    if (r < 0 || copy < 0 || !file_append(copy, *fd, spool->offset) ||
        write(copy, frame.data, frame.size) != (ssize_t)frame.size)
        return false;
    close(*fd);
    *fd = fd_take(&copy);
    return true;
}

/* Whether the file lies where a daemon writes it, as STATE/UID/NAME@RUN.reel beside STATE/live. */
static bool reel_is_original(const char *path)
{
    CLEANUP(buffer_deinit) struct buffer live = {0};
    buffer_printf(&live, "%.*s/../live/", (int)(strrchr(path, '/') - path), path);
    return fnmatch("*/+([0-9])/*([!/])@+([0-9]).reel", path, FNM_EXTMATCH) == 0 &&
           access(buffer_text(&live), F_OK) == 0;
}

int64_t spool_attach(const char *path, int *fd, int64_t most, const char **unread)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    AUTO_FREE char *real = realpath(path, NULL);
    buffer_printf(&name, "%s" REEL_SPOOL_SUFFIX, real ?: path);
    if (name.failed)
        return -ENOMEM;

    /* The spool first: if the daemon folds it meanwhile, the reel has grown and has it all. */
    AUTO_CLOSE int spool_fd =
        open(buffer_text(&name), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    CLEANUP(reel_spool_deinit) struct reel_spool spool = {0};
    struct stat status, beside;
    *unread = spool_fd < 0 && errno == ENOENT ? "no .spool file lies beside it"
                                              : "its .spool file cannot be read";
    if (spool_fd < 0 || fstat(spool_fd, &beside) < 0 || !S_ISREG(beside.st_mode) ||
        reel_spool_read(&spool, spool_fd) < 0 || fstat(*fd, &status) < 0)
        return 0;

    /* Where a daemon writes, a spool that is torn or behind the reel was caught in mid-write. */
    bool original = real && reel_is_original(real);
    *unread = spool.size < beside.st_size && !original ? "its .spool file is damaged" : NULL;

    /* In a shared folder, anyone can put a file beside a reel. */
    if (beside.st_uid != status.st_uid)
        *unread = "its .spool file has another owner";
    else if (spool.size == 0 || (original && spool.offset < status.st_size))
        return 0;
    else if (spool.offset != status.st_size)
        *unread = "its .spool file was copied at another time";
    else if (spool.offset > most || !reel_extend(fd, &spool))
        *unread = "the live reels are too large to be read with their .spool files";
    else
        return spool.offset;
    return 0;
}
