#include "daemon/storage/profiles.h"

#include <fcntl.h>
#include <stdio.h>

#include "proto/base/text.h"

#define FILE_SIZE_MAX (32 << 10)

static const struct field stored_profiles_fields[] = {
    FIELD_LIST(stored_profiles, profiles, sensor_profile_schema),
};
static const struct schema stored_profiles_schema =
    SCHEMA(NULL, stored_profiles, stored_profiles_fields);

static struct store_path profiles_path(user_id uid)
{
    return store_path_format("%" PRIu64 "/sensors", uid);
}

/* Gives what codec_free releases, or NULL. Sets `*damaged` if there is a file that cannot be read.
 */
static struct stored_profiles *profiles_read(const struct store *store, user_id uid, bool *damaged)
{
    uint8_t data[FILE_SIZE_MAX];
    AUTO_CLOSE int fd = store_open_at(store, profiles_path(uid), O_RDONLY);
    ssize_t size = fd < 0 ? -1 : read(fd, data, sizeof(data));
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    struct stored_profiles stored;
    if (size <= 0 || codec_parse(&parsed, &(struct bytes){data, (size_t)size}) < 0 ||
        codec_decode(&parsed, &stored_profiles_schema, &stored) < 0) {
        *damaged |= fd != -ENOENT;
        return NULL;
    }
    stored.profiles.count = MIN(stored.profiles.count, STORED_PROFILES_MAX);
    return codec_clone(&stored_profiles_schema, &stored);
}

struct stored_profiles *profiles_load(const struct store *store, user_id uid, bool *damaged)
{
    CLEANUP(codec_freep) struct stored_profiles *own = profiles_read(store, uid, damaged);
    CLEANUP(codec_freep)
    struct stored_profiles *roots = uid ? profiles_read(store, 0, damaged) : NULL;
    struct sensor_profile all[2 * STORED_PROFILES_MAX];
    size_t count = 0;
    for (size_t i = 0; own && i < own->profiles.count; i++)
        all[count++] = own->profiles.items[i];
    for (size_t i = 0; roots && i < roots->profiles.count; i++)
        all[count++] = roots->profiles.items[i];
    return codec_clone(&stored_profiles_schema, &(struct stored_profiles){{all, count}});
}

static int profiles_write(const struct store *store, user_id uid,
                          const struct stored_profiles *stored)
{
    CLEANUP(buffer_deinit) struct buffer data = {0};
    codec_encode(&data, &stored_profiles_schema, stored);
    if (data.failed)
        return -ENOMEM;

    struct store_path path = profiles_path(uid);
    struct store_path draft = store_path_format("%s%s" DRAFT_SUFFIX, path.text, store->id.text);
    AUTO_CLOSE int fd = store_open_at(store, draft, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fd;
    errno = ENOSPC; /* what a short write means */
    if (write(fd, data.data, data.size) == (ssize_t)data.size && fsync(fd) == 0 &&
        renameat(store->fd, draft.text, store->fd, path.text) == 0)
        return 0;
    int r = -errno;
    (void)unlinkat(store->fd, draft.text, 0);
    return r;
}

int profiles_keep(const struct store *store, user_id uid, const struct sensor_profile *profile)
{
    CLEANUP(codec_freep) struct stored_profiles *old = profiles_read(store, uid, &(bool){false});
    struct sensor_profile kept[STORED_PROFILES_MAX] = {*profile};
    size_t count = 1;
    for (size_t i = 0; old && i < old->profiles.count && count < COUNT_OF(kept); i++) {
        const struct sensor_profile *other = &old->profiles.items[i];
        if (!text_equal(other->name, profile->name) || !text_equal(other->driver, profile->driver))
            kept[count++] = *other;
    }
    return store_make_folders(store, uid)
               ?: profiles_write(store, uid, &(struct stored_profiles){{kept, count}});
}

int profiles_forget(const struct store *store, user_id uid)
{
    return unlinkat(store->fd, profiles_path(uid).text, 0) < 0 && errno != ENOENT ? -errno : 0;
}
