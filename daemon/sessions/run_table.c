#include "daemon/sessions/run_table.h"

#include <stdio.h>
#include <systemd/sd-id128.h>

#include "daemon/log.h"
#include "daemon/sessions/recovery.h"
#include "daemon/sessions/retention.h"
#include "daemon/sessions/run.h"
#include "daemon/storage/standby.h"

/* Samples wait in the inventory for a slow disk, but not for ever. */
#define BACKLOG_MAX_NS (60 * NS_PER_S)

int run_table_init(struct run_table *run_table, const char *state_dir, struct buffer *why)
{
    sd_id128_t boot;
    if (sd_id128_get_boot(&boot) >= 0)
        sd_id128_to_string(boot, run_table->boot);
    (void)gethostname(run_table->host, sizeof(run_table->host) - 1);

    run_table->store.config = run_table->config;
    int r = store_open(&run_table->store, state_dir);
    if (r == -EWOULDBLOCK)
        return FAIL(why, r, "another gpureeld is using %s; stop it, or choose another --state-dir",
                    state_dir);
    if (r < 0)
        return FAIL(why, r, "cannot use %s: %s; choose another --state-dir", state_dir,
                    strerror(-r));
    if ((r = writer_new(&run_table->writer, run_table->event)) < 0)
        return FAIL(why, r, "cannot start the writer thread: %s", strerror(-r));
    recovery_take_up_runs(run_table);
    return 0;
}

void run_table_rest(struct run_table *run_table)
{
    pool_scratch_deinit(&run_table->pool_scratch);
    samples_writer_deinit(&run_table->samples_scratch);
    samples_writer_clear(&run_table->samples_scratch);
}

void run_table_deinit(struct run_table *run_table)
{
    writer_free(TAKE(run_table->writer));
    ARRAY_FOREACH(run, &run_table->runs) {
        placement_rescue(*run);
        run_unref(*run);
    }
    ARRAY_FREE(&run_table->runs);
    accounts_free(&run_table->accounts);
    run_table_rest(run_table);
    store_close(&run_table->store);
}

void run_table_step(struct run_table *run_table, struct alarm *alarm)
{
    /* Retention looks through the run table, so no run is freed until it has finished. */
    ARRAY_FOREACH(run, &run_table->runs) {
        run_step(*run, alarm);
        if ((*run)->phase == RUN_DONE)
            retention_notice_stop(run_table, (*run)->owner);
    }

    int64_t written_at = alarm->now;
    size_t kept = 0;
    ARRAY_FOREACH(slot, &run_table->runs) {
        struct live_run *run = *slot;
        if (run->phase == RUN_DONE) {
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
    retention_step(run_table, alarm);
}

bool run_table_is_flushed(const struct run_table *run_table)
{
    ARRAY_FOREACH(run, &run_table->runs)
        if ((*run)->output.busy || !(*run)->parted)
            return false;
    return true;
}

bool run_table_is_busy(const struct run_table *run_table)
{
    ARRAY_FOREACH(run, &run_table->runs)
        if ((*run)->phase != RUN_CLOSING || !run_is_stalled(*run))
            return true;
    return false;
}

struct account *run_table_account(struct run_table *run_table, uid_t uid)
{
    struct account *account = accounts_get(&run_table->accounts, uid);
    if (!account || account->disk_counted)
        return account;

    CLEANUP(array_cleanup) stored_run_array runs = {0};
    account->disk_counted = store_list(&run_table->store, uid, &runs) == 0;
    account->disk = 0;
    account->runs = (int64_t)runs.count;
    ARRAY_FOREACH(run, &runs)
        account->disk += run->size;
    return account;
}

void run_table_recount(struct run_table *run_table, struct account *account)
{
    account->disk_counted = false;
    run_table_account(run_table, account->uid);
}

void run_table_refresh(struct run_table *run_table)
{
    run_table->store_error = store_refresh(&run_table->store);
    if (run_table->counted_reopenings == run_table->store.reopenings)
        return;
    run_table->counted_reopenings = run_table->store.reopenings;
    ARRAY_FOREACH(account, &run_table->accounts)
        run_table_recount(run_table, *account);
}

bool run_table_can_leave(const struct run_table *run_table)
{
    int64_t at_risk = 0;
    ARRAY_FOREACH(run, &run_table->runs)
        at_risk += (*run)->output.job.files.size + REEL_SPOOL_MAX;
    return standby_has_room(&run_table->store, at_risk);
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

void run_table_drop_unwritten(struct run_table *run_table, const struct account *owner)
{
    ARRAY_FOREACH(slot, &run_table->runs) {
        struct live_run *run = *slot;
        if (run->owner != owner || run->phase != RUN_CLOSING || run->output.busy ||
            !run->output.error || run->output.job.files.size > 0 || run->header->locked)
            continue;
        log_line(LOG_WARNING, "gave up %s@%jd of %s, for which the disk never had room",
                 run->key.ref.name, (intmax_t)run->key.ref.run, owner->name);
        run_finish(run);
        (void)run_table_remove(run_table, &(struct stored_run){.key = run->key});
        return;
    }
}

int run_table_remove(struct run_table *run_table, const struct stored_run *stored)
{
    struct account *account = run_table_account(run_table, stored->key.uid);
    int r = account ? store_remove(&run_table->store, &stored->key) : -ENOMEM;
    if (r < 0)
        return r;
    account->disk = MAX(account->disk - stored->size, 0);
    account->runs = MAX(account->runs - 1, 0);
    return 0;
}
