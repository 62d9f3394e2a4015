/* What a user may see of the whole host's reel: a reel with their own processes, and with each GPU
 * for as long as one of those was seen on it. It is built from the kinds of record that are known
 * to hold nothing else, so whatever reels gain later is left out. */
#pragma once

#include "daemon/storage/reel_part.h"

#define USER_VIEW_BYTES_MAX (256 << 20)

/* Gives a descriptor of the view from the time `since` on. Gives -ENOENT if the user had no process
 * on a GPU then, and -EFBIG past USER_VIEW_BYTES_MAX. */
int user_view_make(const struct reel_source *source, user_id uid, int64_t since);
