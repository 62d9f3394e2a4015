#include "proto/column.h"

#define VARINT_SIZE_MAX 10

/* The most bytes that one value can add: a change, and the count of repeats before it. */
#define CHANGE_SIZE_MAX (1 + 2 * VARINT_SIZE_MAX)

/* These give the end of what they wrote. */
COLUMN_INLINE uint8_t *varint_put(uint8_t *end, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *end++ = (uint8_t)(value | 0x80);
    *end++ = (uint8_t)value;
    return end;
}

COLUMN_INLINE uint8_t *repeats_put(uint8_t *end, uint64_t repeats)
{
    return repeats > 0 ? varint_put(varint_put(end, 0), repeats - 1) : end;
}

COLUMN_INLINE uint8_t *column_room(struct column_writer *writer, size_t size)
{
    struct buffer *buffer = &writer->buffer;
    return buffer->capacity - buffer->size > size ? buffer->data + buffer->size
                                                  : buffer_reserve(buffer, size);
}

COLUMN_INLINE void column_encode(struct column_writer *writer, const int64_t *values, size_t count)
{
    uint8_t *end = column_room(writer, count * CHANGE_SIZE_MAX);
    if (!end)
        return;

    uint64_t previous = (uint64_t)writer->previous, repeats = writer->repeats;
    for (size_t i = 0; i < count; i++) {
        uint64_t change = (uint64_t)values[i] - previous;
        if (change == 0) {
            repeats++;
            continue;
        }
        end = varint_put(repeats_put(end, repeats), (change << 1) ^ -(change >> 63));
        previous += change;
        repeats = 0;
    }
    writer->buffer.size = (size_t)(end - writer->buffer.data);
    writer->previous = (int64_t)previous;
    writer->repeats = repeats;
}

void column_put_change(struct column_writer *writer, int64_t value)
{
    column_encode(writer, &value, 1);
}

void column_put_all(struct column_writer *writer, const int64_t *values, size_t count)
{
    column_encode(writer, values, count);
}

struct bytes column_finish(struct column_writer *writer, bool *failed)
{
    uint8_t *end = writer->repeats > 0 ? column_room(writer, CHANGE_SIZE_MAX) : NULL;
    if (end)
        writer->buffer.size = (size_t)(repeats_put(end, writer->repeats) - writer->buffer.data);
    writer->repeats = 0;
    *failed |= writer->buffer.failed;
    return buffer_bytes(&writer->buffer);
}

void column_clear(struct column_writer *writer)
{
    buffer_clear(&writer->buffer);
    writer->previous = 0;
    writer->repeats = 0;
}

void column_deinit(struct column_writer *writer)
{
    buffer_deinit(&writer->buffer);
    column_clear(writer);
}
