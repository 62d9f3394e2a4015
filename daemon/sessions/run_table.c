#include "daemon/sessions/run_table.h"

#include <stdio.h>
#include <systemd/sd-id128.h>

#include "daemon/log.h"
#include "daemon/sessions/frames.h"
#include "daemon/sessions/usage.h"
#include "daemon/storage/claims.h"
#include "daemon/storage/standby.h"
#include "proto/base/text.h"

/* Samples wait in the inventory for a slow disk, but not for ever. */
#define BACKLOG_MAX_NS (60 * NS_PER_S)

int run_table_init(struct run_table *run_table, const char *state_dir, struct buffer *why)
{
    sd_id128_t boot;
    if (sd_id128_get_boot(&boot) >= 0)
        sd_id128_to_string(boot, run_table->boot);
    if (!*run_table->host)
        (void)gethostname(run_table->host, sizeof(run_table->host) - 1);

    run_table->is_private = store_is_private(&run_table->disk.store);
    if (run_table->is_private)
        run_table->presence = claims_enter_folder(state_dir);
    int r = store_open(&run_table->disk.store, state_dir);
    if (r == -EWOULDBLOCK)
        return FAIL(why, r, "another gpureeld is using %s; stop it, or choose another --state-dir",
                    state_dir);
    if (r < 0)
        return FAIL(why, r, "cannot use %s: %s; choose another --state-dir", state_dir,
                    strerror(-r));
    if ((r = disk_start(&run_table->disk, run_table->event)) < 0)
        return FAIL(why, r, "cannot start a storage thread: %s", strerror(-r));

    struct recovery recovery = {.boot = run_table->boot};
    replay_own_runs(&recovery, &run_table->disk.store);
    run_table_resume(run_table, &recovery);
    ARRAY_FOREACH(account, &run_table->accounts) {
        usage_recount(run_table, *account);
        while (!usage_is_counted(run_table, *account, 0))
            disk_wait(&run_table->disk);
    }
    return 0;
}

void run_table_announce(const struct run_table *run_table)
{
    if (run_table->is_private)
        claims_announce_daemon(&run_table->disk.store);
}

void run_table_trim(struct run_table *run_table)
{
    if (run_table->hardware && run_table->runs.count == 0)
        inventory_prune(&run_table->hardware->inventory, clock_now());
    if (run_table->runs.count == 0) /* else a storage thread may be using it */
        write_scratch_deinit(&run_table->write_scratch);
    event_batch_deinit(&run_table->event_batch);
    samples_writer_deinit(&run_table->samples_scratch);
    samples_writer_clear(&run_table->samples_scratch);
}

void run_table_close(struct run_table *run_table)
{
    run_table->closing = true;
    while (run_table->disk.unfinished > 0)
        disk_wait(&run_table->disk);
}

void run_table_deinit(struct run_table *run_table)
{
    run_table_close(run_table);
    ARRAY_FOREACH(run, &run_table->runs) {
        if ((*run)->output.placement_error && (*run)->phase != RUN_DONE)
            run_files_rescue(&(*run)->output.files, &run_table->disk.store);
        run_unref(*run);
    }
    ARRAY_FREE(&run_table->runs);
    ARRAY_FOREACH(account, &run_table->accounts)
        usage_free((*account)->usage);
    ARRAY_FREE(&run_table->retention.query.users);
    pod_lookup_deinit(&run_table->pod_lookup);
    write_scratch_deinit(&run_table->write_scratch);
    accounts_free(&run_table->accounts);
    run_table_trim(run_table);
    disk_deinit(&run_table->disk);
    fd_close(&run_table->presence);
}

void run_table_step(struct run_table *run_table, struct alarm *alarm)
{
    ARRAY_FOREACH(run, &run_table->runs) {
        (void)usage_is_counted(run_table, (*run)->owner, 0);
        run_step(*run, alarm);
    }

    int64_t written_at = alarm->now;
    size_t kept = 0;
    ARRAY_FOREACH(slot, &run_table->runs) {
        struct live_run *run = *slot;
        if (run->phase == RUN_DONE && !rolling_is_busy(run)) {
            run_unref(run);
            continue;
        }
        written_at = MIN(written_at, MAX(run->series_set.written_at, run->header->start));
        run_table->runs.items[kept++] = run;
    }
    run_table->runs.count = kept;

    if (alarm->now - run_table->pruned_at >= SAMPLING_BATCH_NS) {
        run_table->pruned_at = alarm->now;
        inventory_prune(&run_table->hardware->inventory,
                        MAX(written_at, alarm->now - BACKLOG_MAX_NS) - RUN_HINDSIGHT_NS);
    }
    usage_step(run_table, alarm);
    pod_lookup_step(run_table, alarm->now);
}

bool run_table_is_flushed(const struct run_table *run_table)
{
    ARRAY_FOREACH(run, &run_table->runs)
        if (reel_output_is_busy(&(*run)->output) || !(*run)->frames.final_begun ||
            rolling_is_busy(*run))
            return false;
    return true;
}

bool run_table_is_busy(const struct run_table *run_table)
{
    ARRAY_FOREACH(run, &run_table->runs)
        if ((*run)->phase != RUN_CLOSING || !run_is_stalled(*run))
            return true;
    return usage_is_busy(run_table);
}

const void *run_table_queue(const struct run_table *run_table, const struct account *account)
{
    return run_table->is_private ? (const void *)&run_table->is_private : account;
}

static uint64_t name_hash(const struct run_key *key)
{
    return text_hash(key->ref.name, strlen(key->ref.name)) + key->uid;
}

void run_table_note_end(struct run_table *run_table, const struct run_key *key)
{
    struct ended_runs *ended = &run_table->ended;
    ended->runs[ended->added++ % ENDED_RUNS_KEPT] =
        (struct ended_run){name_hash(key), key->ref.run};
}

int64_t run_table_last_number(const struct run_table *run_table, const struct run_key *key)
{
    const struct ended_runs *ended = &run_table->ended;
    const struct live_run *newest = run_table_find_newest(run_table, key);
    int64_t last = newest ? newest->key.ref.run : 0;
    uint64_t name = name_hash(key);
    for (size_t i = 0; i < MIN(ended->added, ENDED_RUNS_KEPT); i++)
        if (ended->runs[i].name == name)
            last = MAX(last, ended->runs[i].number);
    return last;
}

bool run_table_can_leave(const struct run_table *run_table)
{
    int64_t at_risk = 0;
    ARRAY_FOREACH(run, &run_table->runs)
        at_risk += (*run)->output.size + REEL_SPOOL_MAX;
    return standby_has_room(&run_table->disk.store, at_risk);
}

struct live_run *run_table_find_newest(const struct run_table *run_table, const struct run_key *key)
{
    struct live_run *newest = NULL;
    ARRAY_FOREACH(run, &run_table->runs)
        if ((*run)->phase != RUN_DONE && (*run)->key.uid == key->uid &&
            strcmp((*run)->key.ref.name, key->ref.name) == 0 &&
            (!newest || (*run)->key.ref.run > newest->key.ref.run))
            newest = *run;
    return newest;
}

struct live_run *run_table_find(const struct run_table *run_table, const struct run_key *key)
{
    ARRAY_FOREACH(slot, &run_table->runs) {
        struct live_run *run = *slot;
        bool meant =
            key->ref.run == RUN_LATEST ? run->phase == RUN_LIVE : key->ref.run == run->key.ref.run;
        if (meant && run->phase != RUN_DONE && run->key.uid == key->uid &&
            strcmp(run->key.ref.name, key->ref.name) == 0)
            return run;
    }
    return NULL;
}

int run_table_list_unstored(const struct run_table *run_table, const user_id *user,
                            stored_run_array *stored)
{
    size_t count = stored->count;
    ARRAY_FOREACH(run, &run_table->runs) {
        struct stored_run wanted = {.key = (*run)->key,
                                    .written_unix_ns = (*run)->header->start_unix_ns};
        if ((user && wanted.key.uid != *user) || (*run)->phase == RUN_DONE ||
            stored_runs_find(&(stored_run_array){.items = stored->items, .count = count},
                             &wanted.key))
            continue;
        if (ARRAY_PUSH(stored, wanted) < 0)
            return -ENOMEM;
    }
    if (stored->count > count)
        ARRAY_SORT(stored, run_key_compare);
    return 0;
}

bool run_table_drop_unwritten(struct run_table *run_table, const struct account *owner)
{
    ARRAY_FOREACH(slot, &run_table->runs) {
        struct live_run *run = *slot;
        if (run->owner != owner || run->phase != RUN_CLOSING || !run->output.error ||
            run->output.size > 0 || run->header->locked)
            continue;
        if (!run->frames.discard)
            log_line(LOG_WARNING, "gave up %s@%jd of %s, for which the disk never had room",
                     run->key.ref.name, (intmax_t)run->key.ref.run, owner->name);
        frames_discard(run);
        return true;
    }
    return false;
}
