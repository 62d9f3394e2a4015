#include "proto/reel_spool.h"

#include "proto/reel_file.h"

/* Gives 1 if the reader's frame continues the spool, and has been added. */
static int spool_take_frame(struct reel_spool *spool, struct reel_reader *reader)
{
    struct spool_record record;
    int r = reel_reader_next_in_frame(reader);
    if (r <= 0)
        return r;
    if (reader->frame_offset != spool->size || !codec_is(&reader->record, &spool_schema) ||
        codec_decode(&reader->record, &spool_schema, &record) < 0 ||
        (spool->size > 0 && record.offset != spool->offset) ||
        spool->records.size + reader->rest.size > REEL_SPOOL_MAX)
        return 0;

    buffer_append(&spool->records, reader->rest.data, reader->rest.size);
    spool->offset = record.offset;
    spool->size = reader->intact_end;
    return spool->records.failed ? -ENOMEM : 1;
}

int reel_spool_read(struct reel_spool *spool, int fd)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    reel_reader_init(&reader, fd, 0);

    int r;
    while ((r = reel_reader_next_frame(&reader)) > 0)
        if ((r = spool_take_frame(spool, &reader)) <= 0)
            break;
    return r;
}

void reel_spool_deinit(struct reel_spool *spool)
{
    buffer_deinit(&spool->records);
    *spool = (struct reel_spool){0};
}
