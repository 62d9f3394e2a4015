#include "ctl/client/spool.h"

#include <fcntl.h>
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

int64_t spool_attach(const char *path, int *fd, int64_t most)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s" REEL_SPOOL_SUFFIX, path);
    if (name.failed)
        return -ENOMEM;
    AUTO_CLOSE int spool_fd =
        open(buffer_text(&name), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status, beside;
    if (spool_fd < 0 || fstat(spool_fd, &beside) < 0 || !S_ISREG(beside.st_mode))
        return 0;

    /* The spool first: if the daemon folds it meanwhile, the reel has grown and has it all. */
    CLEANUP(reel_spool_deinit) struct reel_spool spool = {0};
    if (reel_spool_read(&spool, spool_fd) < 0 || spool.size == 0 || fstat(*fd, &status) < 0 ||
        status.st_size != spool.offset || spool.offset > most)
        return 0;

    /* In a shared folder, anyone can put a file beside a reel. */
    if (beside.st_uid != status.st_uid)
        return 0;

    CLEANUP(buffer_deinit) struct buffer frame = {0};
    ZSTD_CCtx *context = ZSTD_createCCtx();
    int r = context ? reel_frame_encode(context, buffer_bytes(&spool.records), FRAME_QUICK, &frame)
                    : -ENOMEM;
    ZSTD_freeCCtx(context);
    AUTO_CLOSE int copy = memfd_create("reel", MFD_CLOEXEC);
    if (r == 0 && copy >= 0 && file_append(copy, *fd, spool.offset) &&
        write(copy, frame.data, frame.size) == (ssize_t)frame.size) {
        close(*fd);
        *fd = fd_take(&copy);
        return spool.offset;
    }
    return r;
}
