#include "proto/private_folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"
#include "proto/wire.h"

#define ID_FORMAT "%016" PRIx64 "-%" PRIx64 "-%" PRIx64
#define DEVICE_BITS 64

struct id_parts {
    uint64_t hash, nvidia, drm;
};

static struct daemon_id id_from_parts(struct id_parts parts)
{
    struct daemon_id id;
    snprintf(id.text, sizeof(id.text), ID_FORMAT, parts.hash, parts.nvidia, parts.drm);
    return id;
}

static struct id_parts id_to_parts(const char *text)
{
    char *end;
    struct id_parts parts = {.hash = strtoull(text, &end, 16)};
    parts.nvidia = *end ? strtoull(end + 1, &end, 16) : 0;
    parts.drm = *end ? strtoull(end + 1, &end, 16) : 0;
    return parts;
}

/* A container can give a device another name, but not another minor number. Render nodes come with
 * the host's names, which may stand for other devices here. */
static unsigned long device_number(const char *path)
{
    struct stat status;
    if (!text_after(path, "/dev/dri/") && stat(path, &status) == 0 && S_ISCHR(status.st_mode))
        return minor(status.st_rdev);
    return strtoul(path + strcspn(path, "0123456789"), NULL, 10);
}

static uintmax_t namespace_number(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

struct daemon_id daemon_id_make(text_list devices, unsigned spare)
{
    CLEANUP(buffer_deinit) struct buffer job = {0};
    void *cgroups = buffer_reserve(&job, CGROUPS_SIZE_MAX);
    ssize_t size = cgroups ? sysfs_read("/proc/self", "cgroup", cgroups, CGROUPS_SIZE_MAX) : 0;
    job.size = (size_t)MAX(size, 0);

    /* In a cgroup namespace every job's cgroup reads "/". The end of a PID namespace kills all its
     * processes, as the end of a cgroup does. */
    buffer_printf(&job, "%ju %ju %u %u", namespace_number("/proc/self/ns/cgroup"),
                  namespace_number("/proc/self/ns/pid"), geteuid(), spare);

    struct id_parts parts = {0};
    ARRAY_FOREACH(path, &devices) {
        unsigned long number = device_number(*path);
        uint64_t *bits = text_after(*path, "/dev/dri/") ? &parts.drm : &parts.nvidia;
        *bits |= UINT64_C(1) << number % DEVICE_BITS;
        buffer_printf(&job, " %lu", number);
    }
    parts.hash = text_hash(buffer_text(&job), strlen(buffer_text(&job)));
    return id_from_parts(parts);
}

bool daemon_id_parse(const char *text, const char *suffix, struct daemon_id *id)
{
    struct daemon_id parsed = id_from_parts(id_to_parts(text));
    if (!text_equal(text_after(text, parsed.text), suffix))
        return false;
    *id = parsed;
    return true;
}

bool daemon_id_equal(const struct daemon_id *a, const struct daemon_id *b)
{
    return text_equal(a->text, b->text);
}

bool daemon_id_covers(const struct daemon_id *daemon, const struct daemon_id *job)
{
    struct id_parts has = id_to_parts(daemon->text), needs = id_to_parts(job->text);
    return !*daemon->text || !((needs.nvidia & ~has.nvidia) | (needs.drm & ~has.drm));
}

char *private_folder_socket(const char *state_dir, const struct daemon_id *id)
{
    return text_format("%s/%s.sock", state_dir, *id->text ? id->text : "control");
}

bool private_folder_has_socket(const char *state_dir, const char *path)
{
    const char *name = text_after(path, state_dir);
    return name && *name == '/' && daemon_id_parse(name + 1, ".sock", &(struct daemon_id){0});
}

bool private_folder_is_listening(const char *state_dir, const struct daemon_id *id)
{
    AUTO_FREE char *path = private_folder_socket(state_dir, id);
    AUTO_CLOSE int fd = path ? wire_connect(path) : -ENOMEM;
    return fd != -ENOENT && fd != -ECONNREFUSED && fd != -ENOTDIR;
}

int private_folder_list_daemons(const char *state_dir, daemon_id_array *ids)
{
    CLEANUP(closedirp) DIR *folder = opendir(state_dir);
    int r = folder ? 0 : -errno;
    struct daemon_id id;
    for (struct dirent *entry; folder && r == 0 && (entry = readdir(folder));)
        if (daemon_id_parse(entry->d_name, ".lock", &id))
            r = ARRAY_PUSH(ids, id);
    return r;
}

static bool claim_read(int folder, char *name, struct claim *claim)
{
    char *suffix = strrchr(name, '.'), *at;
    *claim = (struct claim){.ending = text_equal(suffix, CLAIM_SUFFIX_ENDING)};
    if (claim->ending || text_equal(suffix, CLAIM_SUFFIX_LIVE)) {
        struct daemon_id target = {0};
        if (readlinkat(folder, name, target.text, sizeof(target.text) - 1) < 0 ||
            !daemon_id_parse(target.text, "", &claim->owner))
            return false;
        *suffix = '\0';
    }
    claim->uid = strtoull(name, &at, 10);
    return *at == '@' && session_ref_parse(at + 1, &claim->ref) == 0 && claim->ref.run > 0;
}

int private_folder_list_claims(const char *state_dir, claim_array *claims)
{
    AUTO_FREE char *path = text_format("%s/" LIVE_FOLDER, state_dir);
    CLEANUP(closedirp) DIR *folder = path ? opendir(path) : NULL;
    int r = folder || errno == ENOENT ? 0 : -errno;
    struct claim claim;
    for (struct dirent *entry; folder && r == 0 && (entry = readdir(folder));)
        if (claim_read(dirfd(folder), entry->d_name, &claim))
            r = ARRAY_PUSH(claims, claim);
    return r;
}

bool private_folder_find_owner(const char *state_dir, const struct session_ref *ref,
                               const struct daemon_id *job, struct daemon_id *owner)
{
    CLEANUP(array_cleanup) claim_array claims = {0};
    (void)private_folder_list_claims(state_dir, &claims);

    const struct claim *best = NULL;
    ARRAY_FOREACH(claim, &claims) {
        bool meant = ref->run == RUN_LATEST ? daemon_id_covers(&claim->owner, job)
                                            : claim->ref.run == ref->run;
        if (!meant || claim->ending || !text_equal(claim->ref.name, ref->name) ||
            !private_folder_is_listening(state_dir, &claim->owner))
            continue;
        if (!best || claim->ref.run > best->ref.run || daemon_id_equal(&claim->owner, job))
            best = claim;
        if (daemon_id_equal(&claim->owner, job))
            break;
    }
    if (best)
        *owner = best->owner;
    return best;
}
