#include "daemon/sessions/deck.h"

#include <stdio.h>
#include <systemd/sd-id128.h>

#include "daemon/log.h"
#include "daemon/sessions/recovery.h"
#include "daemon/sessions/retention.h"
#include "daemon/sessions/run.h"
#include "daemon/storage/standby.h"

/* Samples wait in the inventory for a slow disk, but not for ever. */
#define BACKLOG_MAX_NS (60 * NS_PER_S)

int deck_init(struct deck *deck, const char *state_dir, struct buffer *why)
{
    sd_id128_t boot;
    if (sd_id128_get_boot(&boot) >= 0)
        sd_id128_to_string(boot, deck->boot);
    (void)gethostname(deck->host, sizeof(deck->host) - 1);

    deck->store.config = deck->config;
    int r = store_open(&deck->store, state_dir);
    if (r == -EWOULDBLOCK)
        return FAIL(why, r, "another gpureeld is using %s; stop it, or choose another --state-dir",
                    state_dir);
    if (r < 0)
        return FAIL(why, r, "cannot use %s: %s; choose another --state-dir", state_dir,
                    strerror(-r));
    if ((r = writer_new(&deck->writer, deck->event)) < 0)
        return FAIL(why, r, "cannot start the writer thread: %s", strerror(-r));
    recovery_take_up_runs(deck);
    return 0;
}

void deck_rest(struct deck *deck)
{
    pool_scratch_deinit(&deck->pool_scratch);
    samples_writer_deinit(&deck->samples_scratch);
    samples_writer_clear(&deck->samples_scratch);
}

void deck_deinit(struct deck *deck)
{
    writer_free(TAKE(deck->writer));
    ARRAY_FOREACH(run, &deck->runs) {
        placement_rescue(*run);
        run_unref(*run);
    }
    ARRAY_FREE(&deck->runs);
    accounts_free(&deck->accounts);
    deck_rest(deck);
    store_close(&deck->store);
}

void deck_step(struct deck *deck, struct alarm *alarm)
{
    /* Retention looks through the deck, so no run is freed until it has finished. */
    ARRAY_FOREACH(run, &deck->runs) {
        run_step(*run, alarm);
        if ((*run)->phase == RUN_DONE)
            retention_notice_stop(deck, (*run)->owner);
    }

    int64_t written_at = alarm->now;
    size_t kept = 0;
    ARRAY_FOREACH(slot, &deck->runs) {
        struct run *run = *slot;
        if (run->phase == RUN_DONE) {
            run_unref(run);
            continue;
        }
        written_at = MIN(written_at, MAX(run->tracks.written_at, run->header->start));
        deck->runs.items[kept++] = run;
    }
    deck->runs.count = kept;

    if (alarm->now - deck->pruned_at >= SAMPLING_BATCH_NS) {
        deck->pruned_at = alarm->now;
        inventory_prune(&deck->hub->inventory,
                        MAX(written_at, alarm->now - BACKLOG_MAX_NS) - RUN_HINDSIGHT_NS);
    }
    retention_step(deck, alarm);
}

bool deck_is_flushed(const struct deck *deck)
{
    ARRAY_FOREACH(run, &deck->runs)
        if ((*run)->tape.busy || !(*run)->parted)
            return false;
    return true;
}

bool deck_is_busy(const struct deck *deck)
{
    ARRAY_FOREACH(run, &deck->runs)
        if ((*run)->phase != RUN_CLOSING || !run_is_stalled(*run))
            return true;
    return false;
}

struct account *deck_account(struct deck *deck, uid_t uid)
{
    struct account *account = accounts_get(&deck->accounts, uid);
    if (!account || account->disk_counted)
        return account;

    CLEANUP(array_cleanup) stored_run_array runs = {0};
    account->disk_counted = store_list(&deck->store, uid, &runs) == 0;
    account->disk = 0;
    account->runs = (int64_t)runs.count;
    ARRAY_FOREACH(run, &runs)
        account->disk += run->size;
    return account;
}

void deck_recount(struct deck *deck, struct account *account)
{
    account->disk_counted = false;
    deck_account(deck, account->uid);
}

void deck_refresh(struct deck *deck)
{
    deck->store_error = store_refresh(&deck->store);
    if (deck->counted_reopenings == deck->store.reopenings)
        return;
    deck->counted_reopenings = deck->store.reopenings;
    ARRAY_FOREACH(account, &deck->accounts)
        deck_recount(deck, *account);
}

bool deck_can_leave(const struct deck *deck)
{
    int64_t at_risk = 0;
    ARRAY_FOREACH(run, &deck->runs)
        at_risk += (*run)->tape.job.files.size + REEL_SPOOL_MAX;
    return standby_has_room(&deck->store, at_risk);
}

struct run *deck_find_newest(const struct deck *deck, const struct run_key *key)
{
    struct run *newest = NULL;
    ARRAY_FOREACH(run, &deck->runs)
        if ((*run)->phase != RUN_DONE && (*run)->key.uid == key->uid &&
            strcmp((*run)->key.ref.name, key->ref.name) == 0 &&
            (!newest || (*run)->key.ref.run > newest->key.ref.run))
            newest = *run;
    return newest;
}

struct run *deck_find(const struct deck *deck, const struct run_key *key)
{
    ARRAY_FOREACH(slot, &deck->runs) {
        struct run *run = *slot;
        bool meant =
            key->ref.run == RUN_LATEST ? run->phase == RUN_LIVE : key->ref.run == run->key.ref.run;
        if (meant && run->phase != RUN_DONE && run->key.uid == key->uid &&
            strcmp(run->key.ref.name, key->ref.name) == 0)
            return run;
    }
    return NULL;
}

void deck_drop_unwritten(struct deck *deck, const struct account *owner)
{
    ARRAY_FOREACH(slot, &deck->runs) {
        struct run *run = *slot;
        if (run->owner != owner || run->phase != RUN_CLOSING || run->tape.busy ||
            !run->tape.error || run->tape.job.files.size > 0 || run->header->locked)
            continue;
        log_line(LOG_WARNING, "gave up %s@%jd of %s, for which the disk never had room",
                 run->key.ref.name, (intmax_t)run->key.ref.run, owner->name);
        run_finish(run);
        (void)deck_remove(deck, &(struct stored_run){.key = run->key});
        return;
    }
}

int deck_remove(struct deck *deck, const struct stored_run *stored)
{
    struct account *account = deck_account(deck, stored->key.uid);
    int r = account ? store_remove(&deck->store, &stored->key) : -ENOMEM;
    if (r < 0)
        return r;
    account->disk = MAX(account->disk - stored->size, 0);
    account->runs = MAX(account->runs - 1, 0);
    return 0;
}
