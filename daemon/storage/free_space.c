#include "daemon/storage/free_space.h"

#include <sys/param.h>
#include <sys/statvfs.h>

#include "daemon/config.h"

/* `keep_free = auto` is this share of the file system, but at most 4 GiB, as for journald. */
#define AUTO_SHARE 0.1
#define AUTO_MAX 0x1p32

/* A user's folder, the name's counter, the claim, the reel and the spool. */
#define INODES_OF_RUN 5

/* The share of the file system to keep free. */
static double share_kept(const struct statvfs *disk, int64_t keep_free)
{
    double size = (double)disk->f_blocks * (double)disk->f_frsize;
    return keep_free == KEEP_FREE_AUTO ? MIN(AUTO_SHARE, AUTO_MAX / size)
                                       : (double)keep_free / size;
}

static int amount_check(double available, double needed, double kept)
{
    return available < needed ? -ENOSPC : available - needed < kept ? IN_KEPT_ROOM : 0;
}

/* A file system without a limit, such as ramfs, gives its size as 0. */
int free_space_check(int fd, int64_t keep_free, int percent, int64_t bytes)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0 || disk.f_blocks == 0)
        return 0;
    return amount_check((double)disk.f_bavail, (double)bytes / (double)disk.f_frsize,
                        (double)disk.f_blocks * share_kept(&disk, keep_free) * percent / 100);
}

/* Some file systems, such as btrfs, count no inodes. */
int free_space_check_inodes(int fd, int64_t keep_free)
{
    struct statvfs disk;
    if (!keep_free || fstatvfs(fd, &disk) < 0 || disk.f_blocks == 0 || disk.f_files == 0)
        return 0;
    return amount_check((double)disk.f_favail, INODES_OF_RUN,
                        (double)disk.f_files * MIN(share_kept(&disk, keep_free), AUTO_SHARE));
}
