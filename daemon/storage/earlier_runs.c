#include "daemon/storage/earlier_runs.h"

#include <sys/stat.h>

#include "daemon/storage/claims.h"
#include "daemon/storage/reel_part.h"
#include "daemon/storage/trim.h"
#include "proto/base/text.h"

static bool run_is_earlier(const struct stored_run *run, const struct store *store,
                           const struct run_key *live)
{
    CLEANUP(reel_source_close) struct reel_source source = REEL_SOURCE_NONE;
    return text_equal(run->key.ref.name, live->ref.name) && run->key.ref.run < live->ref.run &&
           !claims_has(store, &run->key) &&
           reel_source_open(&source, store, &run->key, run->size) == 0 && source.header->whole_host;
}

/* Gives the run's new size, which is 0 if it cannot be cut down that far. The file keeps its time,
 * which tells when the run ended. */
static int64_t stopped_run_trim(const struct stored_run *run, const struct store *store,
                                int64_t keep_bytes)
{
    struct trim trim = {.key = run->key, .size = run->size, .keep_bytes = keep_bytes};
    struct timespec written = {run->written_unix_ns / NS_PER_S, run->written_unix_ns % NS_PER_S};
    trim_prepare(&trim.job, store);
    bool trimmed = trim.draft.fd >= 0 &&
                   run->size - trim.draft.size > (run->size - keep_bytes) / 2 &&
                   futimens(trim.draft.fd, (struct timespec[]){written, written}) == 0 &&
                   store_install_part(store, &run->key) == 0;
    trim_abandon(&trim.job, store);
    return trimmed ? trim.draft.size : 0;
}

void earlier_runs_trim(struct disk_job *job, const struct store *store)
{
    struct earlier_runs *earlier = (struct earlier_runs *)job;
    CLEANUP(array_cleanup) stored_run_array runs = {0};
    int64_t total = 0, now = clock_read(CLOCK_REALTIME);
    (void)store_list(store, earlier->key.uid, &runs);
    size_t count = 0;
    ARRAY_FOREACH(run, &runs)
        if (run_is_earlier(run, store, &earlier->key)) {
            total += run->size;
            runs.items[count++] = *run;
        }

    int64_t room = total > earlier->bytes_max ? earlier->keep_bytes : INT64_MAX;
    earlier->size = 0;
    earlier->expires_in = TIME_NEVER;
    for (size_t i = count; i-- > 0;) {
        const struct stored_run *run = &runs.items[i];
        int64_t left = earlier->age_ns ? run->written_unix_ns + earlier->age_ns - now : TIME_NEVER;
        int64_t size = left <= 0 || room <= 0 ? 0
                       : run->size > room     ? stopped_run_trim(run, store, room)
                                              : run->size;
        room = size < run->size && left > 0 ? 0 : room - size;
        earlier->size += size;
        if (size == 0)
            (void)store_remove(store, &run->key);
        else
            earlier->expires_in = MIN(earlier->expires_in, left);
    }
}
