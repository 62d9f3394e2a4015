#include "ctl/commands/client/unread_reels.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"
#include "proto/reel_spool.h"

#define DEPTH_MAX 4
#define FRAME_HEADERS_MAX 32
#define ZSTD_MAGIC "\x28\xb5\x2f\xfd"

#define RENAME "give it a name that ends in .reel"
#define UNPACK "unpack it to a .reel file"
#define REPAIR "make it a readable .reel file"

/* How gzip, xz, bzip2, lz4 and zip files begin. */
static const char *const packed_magics[] = {"\x1f\x8b", "\xfd\x37zXZ", "BZh", "\x04\x22\x4d\x18",
                                            "PK\x03\x04"};

struct search {
    int (*found)(void *context, const char *path, const char *remedy);
    void *context;
};

/* Expands no more than the start, so a large archive costs nothing. */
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

/* NULL if the file is plainly no reel, as a checksum or an export that is named after one. */
static const char *file_remedy(const char *path, const char *name)
{
    /* The second is the name of a file that gpureel is writing. */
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
    return reel && access(reel, F_OK) == 0;
}

static int search_folder(const struct search *search, const char *folder, int depth);

static int search_entry(const struct search *search, const char *folder, const struct dirent *entry,
                        int depth)
{
    const char *name = entry->d_name;
    bool is_read = depth == 0 && name[0] != '.' && text_equal(strrchr(name, '.'), ".reel");
    bool named = strcasestr(name, ".reel");

    /* A sub-folder may hold a data set, so its files are judged by name first. */
    if (is_read || (depth > 0 && !named && entry->d_type == DT_REG))
        return 0;

    CLEANUP(buffer_deinit) struct buffer joined = {0};
    buffer_printf(&joined, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);
    if (joined.failed)
        return -ENOMEM;
    const char *path = buffer_text(&joined);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return name[0] != '.' && depth < DEPTH_MAX ? search_folder(search, path, depth + 1) : 0;

    const char *remedy = file_is_sidecar(path, name) ? NULL : file_remedy(path, name);
    if (!remedy)
        return 0;
    return search->found(search->context, path, depth > 0 ? "name its folder too" : remedy);
}

static int search_folder(const struct search *search, const char *folder, int depth)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, alphasort), r = 0;
    if (count < 0 && depth > 0 && !text_equal(basename(folder), "lost+found"))
        return search->found(search->context, folder, "make that folder readable");
    for (int i = 0; i < count; i++) {
        r = r ?: search_entry(search, folder, entries[i], depth);
        free(entries[i]);
    }
    return r;
}

int unread_reels_find(const char *folder,
                      int (*found)(void *context, const char *path, const char *remedy),
                      void *context)
{
    return search_folder(&(struct search){found, context}, folder, 0);
}
