/* The sensor profiles that a user has measured, in the file UID/sensors of the state folder. All
 * functions give negative errnos. */
#pragma once

#include "daemon/storage/store.h"
#include "proto/records.h"

/* Beyond this many for one user, the oldest profile is dropped. */
#define STORED_PROFILES_MAX 16

struct stored_profiles {
    sensor_profile_list profiles; /* the latest first */
};

/* The user's profiles and then root's, for codec_free. NULL without memory. A file that cannot be
 * read has none, and sets `*damaged`. */
struct stored_profiles *profiles_load(const struct store *store, user_id uid, bool *damaged);

/* Replaces the user's profile of that model and driver. */
int profiles_keep(const struct store *store, user_id uid, const struct sensor_profile *profile);

int profiles_forget(const struct store *store, user_id uid);
