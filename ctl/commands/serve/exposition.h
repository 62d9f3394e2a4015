/* Writing Prometheus's text format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/buffer.h"

/* The series of one metric name. Set the first four members. Without series, nothing is written. */
struct family {
    struct buffer *out;
    const char *name;
    const char *help;
    bool counter;
    bool begun;
};

/* Adds a series, unless its value is NAN. `labels` may be NULL. */
void family_add(struct family *family, const struct buffer *labels, double value);

/* Appends a label, unless its value is NULL. What could steer a terminal is spelled out. */
void labels_add(struct buffer *labels, const char *name, const char *value);
void labels_add_number(struct buffer *labels, const char *name, int64_t value);

/* Makes `labels` a copy of `other`, to add to. */
void labels_copy(struct buffer *labels, const struct buffer *other);

/* Appends `text` with an underscore for each byte that a name may not have. */
void name_append(struct buffer *name, const char *text);
