/* The numbers in the configuration file. Each function takes a value as it was typed, and gives 0,
 * or -EINVAL with the cause and a spelling that works in `why`.
 *
 * A value that decides what is deleted, or what is not recorded, is taken only in a spelling that
 * has one reading. Any other gives VALUE_UNCLEAR. */
#pragma once

#include "proto/base/buffer.h"

#define VALUE_UNCLEAR (-EDOM)

/* K, M, G and T are powers of 1000. */
int config_count_parse(const char *text, int64_t *count, struct buffer *why);

/* K, M, G and T are powers of 1024, and may add B or iB. A plain number is bytes. */
int config_size_parse(const char *text, int64_t *bytes, struct buffer *why);

/* A size that limits reels, which needs a unit unless it is too large to be anything but bytes. */
int config_disk_size_parse(const char *text, int64_t *bytes, struct buffer *why);

/* The age at which runs are removed, in nanoseconds. */
int config_age_parse(const char *text, int64_t *ns, struct buffer *why);
