#include "daemon/storage/claims.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define SHARED_SOCKET "control.sock"

/* A daemon looks at its runs' files with each frame, twice a second. */
#define PUT_BACK_WAIT_MS 1000

static struct store_path daemon_path(const struct daemon_id *id, const char *extension)
{
    return store_path_format("%s%s%s", id->text, *id->text ? "." : "", extension);
}

static struct store_path claim_path(const struct run_key *key, const struct daemon_id *owner,
                                    bool ending)
{
    const char *suffix = ending ? CLAIM_SUFFIX_ENDING : CLAIM_SUFFIX_LIVE;
    return store_path_format(LIVE_FOLDER "/%" PRIu64 "@%s@%" PRId64 "%s", key->uid, key->ref.name,
                             key->ref.run, *owner->text ? suffix : "");
}

/* The claim of a daemon without --private is a plain file, which readlink(2) finds invalid. */
static bool claim_is_of(const struct store *store, struct store_path path,
                        const struct daemon_id *id)
{
    struct daemon_id owner = {0};
    ssize_t size = readlinkat(store->fd, path.text, owner.text, sizeof(owner.text) - 1);
    return (size >= 0 || errno == EINVAL) && daemon_id_equal(&owner, id);
}

struct store_path claims_lock_path(const struct daemon_id *id)
{
    return daemon_path(id, "lock");
}

int claims_lock(const struct store *store, const struct daemon_id *id)
{
    /* NFS locks only files that are open for writing, and some cluster file systems none at all;
     * there the socket in use is what shows that a daemon runs. */
    struct store_path path = claims_lock_path(id);
    AUTO_CLOSE int fd = store_open_at(store, path, O_RDWR | O_CREAT);
    if (fd < 0)
        return fd;
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 &&
        (errno == EWOULDBLOCK || private_folder_is_listening(store->path, id)))
        return -EWOULDBLOCK;

    /* The lock's last holder may have removed the file since we opened it. */
    return store_holds(store, path, fd) ? fd_take(&fd) : -EWOULDBLOCK;
}

void claims_remove_daemon(const struct store *store, const struct daemon_id *id)
{
    static const char *const extensions[] = {"sock", "new", "lock"};
    for (size_t i = 0; *id->text && i < COUNT_OF(extensions); i++)
        (void)unlinkat(store->fd, daemon_path(id, extensions[i]).text, 0);
}

void claims_announce_daemon(const struct store *store)
{
    CLEANUP(array_cleanup) daemon_id_array ids = {0};
    (void)private_folder_list_daemons(store->path, &ids);
    ARRAY_FOREACH(id, &ids) {
        AUTO_CLOSE int lock = daemon_id_equal(id, &store->id) ? -1 : claims_lock(store, id);
        if (lock >= 0)
            claims_remove_daemon(store, id);
    }
    claims_link_socket(store);
}

/* The state folder's daemons share a lock on one byte of "/", chosen by the folder's path. That
 * lock outlasts the removal of the state folder, and leaves no file behind. */
int claims_enter_folder(const char *path)
{
    CLEANUP(buffer_deinit) struct buffer live = {0};
    buffer_printf(&live, "%s/" LIVE_FOLDER, path);
    struct flock ours = {
        .l_type = F_RDLCK, .l_start = (off_t)(text_hash(path, strlen(path)) >> 2), .l_len = 1};
    struct flock theirs = ours;
    theirs.l_type = F_WRLCK;

    int fd = open("/", O_RDONLY | O_CLOEXEC);
    if (fcntl(fd, F_OFD_GETLK, &theirs) == 0 && theirs.l_type != F_UNLCK &&
        access(buffer_text(&live), F_OK) < 0)
        poll(NULL, 0, PUT_BACK_WAIT_MS);
    (void)fcntl(fd, F_OFD_SETLK, &ours);
    return fd;
}

void claims_link_socket(const struct store *store)
{
    CLEANUP(array_cleanup) daemon_id_array ids = {0};
    if (private_folder_is_listening(store->path, &(struct daemon_id){0}))
        return;

    (void)unlinkat(store->fd, SHARED_SOCKET, 0);
    (void)private_folder_list_daemons(store->path, &ids);
    ARRAY_FOREACH(id, &ids)
        if (private_folder_is_listening(store->path, id) &&
            linkat(store->fd, daemon_path(id, "sock").text, store->fd, SHARED_SOCKET, 0) == 0)
            return;
}

int claims_add(const struct store *store, const struct run_key *key)
{
    struct store_path path = claim_path(key, &store->id, false);
    if (store_is_private(store))
        return symlinkat(store->id.text, store->fd, path.text) < 0 ? -errno : 0;
    AUTO_CLOSE int fd = store_open_at(store, path, O_WRONLY | O_CREAT);
    return MIN(fd, 0);
}

bool claims_has(const struct store *store, const struct run_key *key)
{
    return claim_is_of(store, claim_path(key, &store->id, false), &store->id) ||
           claim_is_of(store, claim_path(key, &store->id, true), &store->id);
}

void claims_remove(const struct store *store, const struct run_key *key)
{
    for (int ending = 0; ending <= 1; ending++) {
        struct store_path path = claim_path(key, &store->id, ending);
        if (claim_is_of(store, path, &store->id))
            (void)unlinkat(store->fd, path.text, 0);
    }
}

void claims_note_stop(const struct store *store, const struct run_key *key)
{
    if (store_is_private(store))
        (void)renameat(store->fd, claim_path(key, &store->id, false).text, store->fd,
                       claim_path(key, &store->id, true).text);
}

int claims_take_over(const struct store *store, const struct claim *claim)
{
    AUTO_CLOSE int lock = claims_lock(store, &claim->owner);
    if (lock < 0)
        return lock;

    struct run_key key = claim_key(claim);
    struct store_path theirs = claim_path(&key, &claim->owner, claim->ending);
    struct store_path ours = claim_path(&key, &store->id, claim->ending);
    int r = claim_is_of(store, theirs, &claim->owner) ? store_put_link(store, ours, store->id.text)
                                                      : -ENOENT;
    if (r == 0 && !*claim->owner.text)
        (void)unlinkat(store->fd, theirs.text, 0);
    claims_remove_daemon(store, &claim->owner);
    return r;
}

bool claims_find_foreign(const struct store *store, const struct run_key *key, struct claim *found)
{
    CLEANUP(array_cleanup) claim_array claims = {0};
    if (store_is_private(store))
        (void)private_folder_list_claims(store->path, &claims);

    const struct claim *best = NULL;
    ARRAY_FOREACH(claim, &claims) {
        bool meant = key->ref.run == RUN_LATEST ? !claim->ending : claim->ref.run == key->ref.run;
        if (meant && claim->uid == key->uid && text_equal(claim->ref.name, key->ref.name) &&
            !daemon_id_equal(&claim->owner, &store->id) &&
            (!best || claim->ref.run > best->ref.run))
            best = claim;
    }
    if (best && found)
        *found = *best;
    return best;
}

static bool file_is_locked(const struct store *store, struct store_path path)
{
    AUTO_CLOSE int fd = store_open_at(store, path, O_RDWR);
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

bool claims_is_attended(const struct store *store, const struct run_key *key)
{
    return store_is_private(store) && (file_is_locked(store, store_reel_path(key)) ||
                                       file_is_locked(store, store_spool_path(key)));
}
