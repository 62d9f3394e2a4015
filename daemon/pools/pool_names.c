#include "daemon/pools/pool_names.h"

#include "proto/base/text.h"

#define NAMES_PER_RECORD 1024

static const char *name_batch_text(const struct name_batch *batch, size_t place)
{
    return (const char *)batch->texts.data + batch->starts.items[place];
}

int64_t name_batch_add(struct name_batch *batch, const char *text, size_t length)
{
    size_t start = batch->texts.size, place = batch->starts.count;
    text_append_valid(&batch->texts, text, length);
    buffer_append(&batch->texts, "", 1);
    batch->texts.failed |= ARRAY_PUSH(&batch->starts, (uint32_t)start) < 0;
    if (batch->texts.failed)
        return batch->first;

    uint32_t *recent = &batch->recent[text_hash(text, length) % NAME_BATCH_RECENT];
    if (*recent < place &&
        strcmp(name_batch_text(batch, *recent), name_batch_text(batch, place)) == 0) {
        batch->texts.size = start;
        batch->starts.count = place;
    } else {
        *recent = (uint32_t)place;
    }
    return batch->first + *recent;
}

void name_batch_write(struct name_batch *batch, struct buffer *out, int64_t process)
{
    out->failed |= batch->texts.failed;
    for (size_t at = 0; !out->failed && at < batch->starts.count; at += NAMES_PER_RECORD) {
        const char *names[NAMES_PER_RECORD];
        size_t count = MIN(batch->starts.count - at, NAMES_PER_RECORD);
        for (size_t i = 0; i < count; i++)
            names[i] = name_batch_text(batch, at + i);
        struct names_record record = {process, batch->first + (int64_t)at, {names, count}};
        codec_encode(out, &names_schema, &record);
    }
    batch->first += (int64_t)batch->starts.count;
    batch->starts.count = 0;
    buffer_clear(&batch->texts);
}

void name_batch_deinit(struct name_batch *batch)
{
    buffer_deinit(&batch->texts);
    ARRAY_FREE(&batch->starts);
}
