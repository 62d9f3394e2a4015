/* Columns: the packed integer sequences in reel records. docs/reel.md defines the coding. */
#pragma once

#include "proto/base/buffer.h"

/* For functions that run for every sample: a column_reader stays in registers only if they are
 * inlined. */
#define COLUMN_INLINE __attribute__((always_inline)) static inline

/* A zeroed writer is empty. */
struct column_writer {
    struct buffer buffer;
    int64_t previous;
    uint64_t repeats; /* of `previous`, not yet written */
};

struct column_reader {
    struct bytes rest;
    int64_t previous;
    uint64_t repeats; /* of `previous`, not yet read */
};

void column_put_change(struct column_writer *writer, int64_t value);

static inline void column_put(struct column_writer *writer, int64_t value)
{
    if (value == writer->previous)
        writer->repeats++;
    else
        column_put_change(writer, value);
}

/* The same as column_put for each value, but faster. */
void column_put_all(struct column_writer *writer, const int64_t *values, size_t count);

/* The column's bytes, valid until the writer is next used. If memory ran out, sets `*failed`. */
struct bytes column_finish(struct column_writer *writer, bool *failed);

/* Starts a new column in the same memory. */
void column_clear(struct column_writer *writer);
void column_deinit(struct column_writer *writer);

static inline struct column_reader column_read(struct bytes column)
{
    return (struct column_reader){.rest = column};
}

COLUMN_INLINE bool column_next_varint(struct bytes *rest, uint64_t *value)
{
    /* Lengths of one and two bytes are mixed at random, so they are told apart without a branch. */
    if (rest->size >= 2 && (rest->data[0] & rest->data[1]) < 0x80) {
        unsigned longer = rest->data[0] >> 7;
        *value = (rest->data[0] & 0x7fU) | (rest->data[1] & -longer) << 7;
        rest->data += 1 + longer;
        rest->size -= 1 + longer;
        return true;
    }

    *value = 0;
    for (unsigned shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        uint8_t byte = *rest->data++;
        rest->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* False at the end. A few bytes can stand for any number of values, so a caller that reads
 * untrusted columns stops at a limit of its own. */
COLUMN_INLINE bool column_next(struct column_reader *reader, int64_t *value)
{
    uint64_t coded;
    if (reader->repeats > 0)
        reader->repeats--;
    else if (!column_next_varint(&reader->rest, &coded) ||
             (coded == 0 && !column_next_varint(&reader->rest, &reader->repeats)))
        return false;
    else
        reader->previous = (int64_t)((uint64_t)reader->previous + ((coded >> 1) ^ -(coded & 1)));
    *value = reader->previous;
    return true;
}
