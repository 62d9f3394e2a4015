#include "daemon/storage/incident_file.h"

#include <fcntl.h>
#include <stdio.h>

#include "daemon/storage/free_space.h"
#include "daemon/storage/reel_part.h"
#include "proto/base/text.h"

/* The most incidents of one kind for each session's name. The caps count the incidents on disk, so
 * they hold across restarts, and for a job that is started again after each failure. */
#define HOUR_NS (3600 * NS_PER_S)
#define HOURLY_MAX 3
#define DAILY_MAX 8

uint64_t incident_kind(const struct incident *incident)
{
    char kind[256];
    if (incident->uid.set)
        snprintf(kind, sizeof(kind), "%s user %jd", incident->cause, (intmax_t)incident->uid.value);
    else
        snprintf(kind, sizeof(kind), "%s gpu %s", incident->cause, incident->gpu ?: "");
    return text_hash(kind, strlen(kind));
}

struct incident *incident_file_read(const struct store *store, const struct stored_run *run)
{
    CLEANUP(reel_source_close) struct reel_source source = REEL_SOURCE_NONE;
    if (!text_equal(strrchr(run->key.ref.name, '-'), INCIDENT_SUFFIX) ||
        reel_source_open(&source, store, &run->key, run->size) < 0 ||
        !source.header->incident.cause)
        return NULL;
    return codec_clone(&incident_schema, &source.header->incident);
}

static int incident_check_caps(const struct incident_file *file, const struct store *store)
{
    CLEANUP(array_cleanup) stored_run_array runs = {0};
    int hourly = 0, daily = 0, r = store_list(store, file->key.uid, &runs);
    ARRAY_FOREACH(run, &runs) {
        int64_t age = clock_read(CLOCK_REALTIME) - run->written_unix_ns;
        if (age > 24 * HOUR_NS || !text_equal(run->key.ref.name, file->key.ref.name))
            continue;
        CLEANUP(codec_freep) struct incident *earlier = incident_file_read(store, run);
        bool alike = earlier && incident_kind(earlier) == incident_kind(file->incident);
        daily += alike;
        hourly += alike && age < HOUR_NS;
    }
    return hourly >= HOURLY_MAX || daily >= DAILY_MAX ? TOO_MANY_INCIDENTS : r;
}

/* Copies the frames from `entry` on, with `header` in place of each of theirs, and ends the run. */
static int incident_copy(struct reel_sink *sink, const struct header_record *header,
                         const struct reel_source *source, struct reel_entry entry)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    struct progress_record progress = {header->start};
    bool stopped = false;
    int r = 0;
    reel_reader_init(&reader, source->fd, entry.offset);
    while (r == 0 && reader.intact_end < source->size && reel_reader_next_frame(&reader) > 0) {
        for (const uint8_t *record = reader.rest.data; reel_reader_next_in_frame(&reader) > 0;
             record = reader.rest.data) {
            struct parsed *parsed = &reader.record;
            struct state_record state;
            if (codec_is(parsed, &progress_schema))
                (void)codec_decode(parsed, &progress_schema, &progress);
            if (codec_is(parsed, &state_schema) && codec_decode(parsed, &state_schema, &state) == 0)
                stopped |= text_equal(state.state, STATE_STOPPED);
            if (!codec_is(parsed, &header_schema)) {
                buffer_append(&sink->records, record, (size_t)(reader.rest.data - record));
                continue;
            }
            struct header_record theirs = {0}, ours = *header;
            (void)codec_decode(parsed, &header_schema, &theirs);
            ours.next_id = theirs.next_id;
            codec_encode(&sink->records, &header_schema, &ours);
        }
        r = reel_sink_flush(sink);
    }
    if (r < 0 || stopped)
        return r;
    codec_encode(&sink->records, &state_schema,
                 &(struct state_record){progress.time, STATE_STOPPED, STOP_EXCERPT, {0}});
    codec_encode(&sink->records, &progress_schema, &progress);
    return reel_sink_flush(sink);
}

/* The draft has the name of the source's, which a restarted daemon clears away. */
static int incident_write_reel(const struct incident_file *file, const struct store *store,
                               const struct reel_source *source, struct reel_entry entry)
{
    CLEANUP(reel_sink_deinit) struct reel_sink sink = REEL_SINK_NONE;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct header_record header = reel_part_header(source, entry, file->margin_ns, file->now);
    header.id = file->id;
    header.name = file->key.ref.name;
    header.run = file->key.ref.run;
    header.incident = *file->incident;
    header.dropped_bytes = 0;
    buffer_printf(&text, "incident: %s", header.incident.text);

    struct store_path draft = store_part_path(&file->source);
    if ((sink.fd = store_open_at(store, draft, O_RDWR | O_CREAT | O_TRUNC)) < 0)
        return sink.fd;
    reel_sink_begin_part(&sink, &header, source, entry);
    codec_encode(&sink.records, &mark_schema,
                 &(struct mark_record){.time = MAX(header.incident.time, header.start),
                                       .text = buffer_text(&text)});
    int r = reel_sink_flush(&sink) ?: incident_copy(&sink, &header, source, entry);
    if (r == 0 && (fsync(sink.fd) < 0 || renameat(store->fd, draft.text, store->fd,
                                                  store_reel_path(&file->key).text) < 0))
        r = -errno;
    if (r < 0)
        (void)unlinkat(store->fd, draft.text, 0);

    /* A reboot may follow at once. */
    AUTO_CLOSE int folder = store_open_folder(store, file->key.uid);
    (void)fsync(folder);
    return r;
}

/* Like a run's first frame, an incident may take half of the room that is kept free. */
static int incident_write(struct incident_file *file, const struct store *store)
{
    CLEANUP(reel_source_close) struct reel_source source = REEL_SOURCE_NONE;
    bool is_new = file->key.ref.run == RUN_LATEST;
    int r = is_new ? incident_check_caps(file, store)
                   : store_find(store, &(struct stored_run){.key = file->key});
    if (r < 0 || (r = reel_source_open(&source, store, &file->source, file->size)) < 0)
        return r;
    struct reel_entry entry = reel_entry_at_time(&source, file->from);
    if ((r = free_space_check(source.fd, file->keep_free, 50, source.size - entry.offset)) < 0)
        return r;
    if (!is_new)
        return incident_write_reel(file, store, &source, entry);

    CLEANUP(reel_files_close) struct reel_files files = REEL_FILES_NONE;
    r = store_create(store, &file->key, &(struct store_creation){0}, &files);
    if (r == 0 && files.fd < 0)
        r = -ENOSPC;
    else if (r == 0 && (r = incident_write_reel(file, store, &source, entry)) < 0)
        (void)store_remove(store, &file->key);
    if (r == 0)
        store_retire(store, &file->key);
    else
        file->key.ref.run = RUN_LATEST;
    return r;
}

void incident_file_write(struct disk_job *job, const struct store *store)
{
    struct incident_file *file = (struct incident_file *)job;
    file->error = incident_write(file, store);
}
