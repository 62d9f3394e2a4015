#include "ctl/commands/client/reel_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "ctl/reel/scan.h"
#include "ctl/render/message.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"

/* The most bytes of live reels that are copied into memory to be read with their spools. A larger
 * reel holds hours, to which the spool adds little. */
#define COPIED_MAX (64 << 20)

#define DEPTH_MAX 4
#define FRAME_HEADERS_MAX 32
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

#define RENAME "give it a name that ends in .reel"
#define UNPACK "unpack it to a .reel file"
#define REPAIR "make it a readable .reel file"

/* How gzip, xz, bzip2, lz4 and zip files begin. */
static const char *const packed_magics[] = {"\x1f\x8b", "\xfd\x37zXZ", "BZh", "\x04\x22\x4d\x18",
                                            "PK\x03\x04"};

void opened_reels_add(opened_reels *reels, int *fd, const char *label, const char *shortfall)
{
    ARRAY_PUSH(reels, (struct opened_reel){strdup(label), fd_take(fd), 0,
                                           shortfall ? strdup(shortfall) : NULL});
}

void opened_reels_deinit(opened_reels *reels)
{
    ARRAY_FOREACH(reel, reels) {
        free(reel->label);
        free(reel->shortfall);
        fd_close(&reel->fd);
    }
    ARRAY_FREE(reels);
}

struct header_record *reel_read_header(int fd)
{
    char magic[sizeof(ZSTD_MAGIC)] = "";
    if (pread(fd, magic, strlen(ZSTD_MAGIC), 0) < 0 || !text_equal(magic, ZSTD_MAGIC))
        return NULL;

    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    struct header_record header;
    reel_reader_init(&reader, fd, 0);
    bool found = reel_reader_next(&reader) > 0 && reader.frame_offset == 0 &&
                 record_read(&reader.record, &header_schema, &header);
    return found ? codec_clone(&header_schema, &header) : NULL;
}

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
    AUTO_FREE char *live = text_format("%.*s/../live/", (int)(strrchr(path, '/') - path), path);
    return fnmatch("*/+([0-9])/*([!/])@+([0-9]).reel", path, FNM_EXTMATCH) == 0 &&
           access(live, F_OK) == 0;
}

/* If records wait in a spool beside the reel, replaces its descriptor with a copy that ends with
 * them, unless the reel is larger than `most`. Gives why the spool was not read, or NULL. */
static const char *reel_attach_spool(struct opened_reel *reel, int64_t most)
{
    AUTO_FREE char *real = realpath(reel->label, NULL);
    AUTO_FREE char *name = text_format("%s" REEL_SPOOL_SUFFIX, real ?: reel->label);

    /* The spool is read first: if the daemon compacts it meanwhile, the reel has it all. */
    AUTO_CLOSE int fd = open(name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    CLEANUP(reel_spool_deinit) struct reel_spool spool = {0};
    struct stat status, beside;
    if (fd < 0 && errno == ENOENT)
        return "no .spool file lies beside it";
    if (fd < 0 || fstat(fd, &beside) < 0 || !S_ISREG(beside.st_mode) ||
        reel_spool_read(&spool, fd) < 0 || fstat(reel->fd, &status) < 0)
        return "its .spool file cannot be read";

    /* In a shared folder, anyone can put a file beside a reel. */
    if (beside.st_uid != status.st_uid)
        return "its .spool file has another owner";

    /* Where a daemon writes, a spool that is torn or behind the reel was caught in mid-write. */
    bool original = real && reel_is_original(real);
    if (spool.size > 0 && !(original && spool.offset < status.st_size)) {
        if (spool.offset != status.st_size)
            return "its .spool file was copied at another time";
        if (spool.offset > most || !reel_extend(&reel->fd, &spool))
            return "the live reels are too large to be read with their .spool files";
        reel->copied = spool.offset;
    }
    return spool.size < beside.st_size && !original ? "its .spool file is damaged" : NULL;
}

int reel_open_path(const char *path, opened_reels *reels)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail(-errno, "cannot open '%s': %m", path);
    if (!S_ISREG(status.st_mode))
        return fail(-EBADF, "'%s' is %s; give the path of a .reel file", path,
                    S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");

    int64_t room = COPIED_MAX;
    ARRAY_FOREACH(reel, reels)
        room -= reel->copied;
    opened_reels_add(reels, &fd, path, NULL);
    struct opened_reel *reel = &reels->items[reels->count - 1];
    const char *unread = reel_attach_spool(reel, room);
    if (unread)
        reel->shortfall =
            text_format("it was cut short, or its run was live and %s, so that up to 20 s are "
                        "missing; `gpureel export NAME -o FILE.reel` copies all of a live run",
                        unread);
    return 0;
}

static int entry_is_reel(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_equal(strrchr(entry->d_name, '.'), ".reel");
}

int reels_open_path(const char *path, opened_reels *reels)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, entry_is_reel, alphasort), r = 0;
    if (count < 0 && errno != EACCES)
        return reel_open_path(path, reels);
    if (count <= 0)
        return count < 0 ? fail(-errno, "cannot open '%s': %m", path)
                         : fail(-ENOENT, "'%s' is a folder with no .reel file in it", path);

    for (int i = 0; i < count; i++) {
        AUTO_FREE char *file = text_format("%s/%s", path, entries[i]->d_name);
        r = r ?: reel_open_path(file, reels);
        free(entries[i]);
    }
    return r;
}

/* Decompresses only the start of the file, so a large archive costs nothing. */
static bool head_is_reel(const char *path)
{
    static char stored[ZSTD_BLOCKSIZE_MAX + FRAME_HEADERS_MAX];
    char start[32];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, stored, sizeof(stored));
    ZSTD_DCtx *context = size > 0 ? ZSTD_createDCtx() : NULL;
    ZSTD_outBuffer out = {start, sizeof(start), 0};
    if (context)
        ZSTD_decompressStream(context, &out, &(ZSTD_inBuffer){stored, (size_t)size, 0});
    ZSTD_freeDCtx(context);
    return memmem(start, out.pos, REEL_FORMAT, strlen(REEL_FORMAT));
}

/* What would make the file readable. NULL if it is plainly no reel, such as a checksum
 * or an export that is named after one. */
static const char *file_remedy(const char *path, const char *name)
{
    /* A file that gpureel is still writing is named .gpureel-*. */
    bool named = strcasestr(name, ".reel") || text_after(name, ".gpureel-");
    char head[8] = "";
    struct stat status;
    if (stat(path, &status) < 0)
        return named ? REPAIR : NULL;
    if (!S_ISREG(status.st_mode))
        return NULL;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || read(fd, head, sizeof(head) - 1) < (ssize_t)strlen(ZSTD_MAGIC))
        return named ? REPAIR : NULL;
    if (text_after(head, ZSTD_MAGIC))
        return head_is_reel(path) ? RENAME : named ? UNPACK : NULL;
    for (size_t i = 0; named && i < COUNT_OF(packed_magics); i++)
        if (text_after(head, packed_magics[i]))
            return UNPACK;

    /* A download may begin with a hole, and an archive with a reel's name. */
    return named && (!head[0] || text_equal(strrchr(name, '.'), ".tar")) ? REPAIR : NULL;
}

/* A spool is read with its reel, and macOS keeps a file's attributes in ._NAME. */
static bool file_is_sidecar(const char *path, const char *name)
{
    if (!text_equal(strrchr(name, '.'), REEL_SPOOL_SUFFIX))
        return text_after(name, "._");
    AUTO_FREE char *reel = strndup(path, strlen(path) - strlen(REEL_SPOOL_SUFFIX));
    return access(reel, F_OK) == 0;
}

/* No warning is given for a file that another REF names. */
static void reels_warn_of(opened_reels *reels, const char *path, const char *remedy)
{
    struct stat file, other;
    bool exists = stat(path, &file) == 0;
    ARRAY_FOREACH(reel, reels)
        if (exists && stat(reel->label, &other) == 0 && other.st_dev == file.st_dev &&
            other.st_ino == file.st_ino)
            return;

    AUTO_FREE char *warning = text_format(
        "'%s' may hold a reel of this job, and was not read; %s, or move it away", path, remedy);
    opened_reels_add(reels, &(int){-1}, path, warning);
}

void reels_add_unread(const char *folder, int depth, opened_reels *reels)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0 && depth > 0 && !text_equal(basename(folder), "lost+found"))
        reels_warn_of(reels, folder, "make that folder readable");

    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        const char *name = entry->d_name;

        /* A sub-folder may hold a data set, so its files are judged by name first. */
        if (depth == 0 ? entry_is_reel(entry)
                       : entry->d_type == DT_REG && !strcasestr(name, ".reel"))
            continue;

        AUTO_FREE char *path =
            text_format("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
        const char *remedy;
        struct stat status;
        if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
            if (name[0] != '.' && depth < DEPTH_MAX)
                reels_add_unread(path, depth + 1, reels);
        } else if (!file_is_sidecar(path, name) && (remedy = file_remedy(path, name))) {
            reels_warn_of(reels, path, depth > 0 ? "name its folder too" : remedy);
        }
    }
}
