#include "daemon/sessions/usage.h"

#include "daemon/sessions/run.h"
#include "daemon/storage/retention.h"

/* Runs that fall due one after another are removed together, to save listings. */
#define SPACING_MAX_NS (60 * NS_PER_S)

struct disk_usage {
    struct retention retention;
    struct run_table *run_table;
    struct account *account;
    uint64_t asked, begun, counted; /* counts are numbered from 1 */
    unsigned reopenings;            /* of the state folder, when a count was last asked for */
};

void usage_free(struct disk_usage *usage)
{
    if (usage)
        ARRAY_FREE(&usage->retention.expired);
    free(usage);
}

static void retention_plan(struct run_table *run_table, int64_t delay)
{
    int64_t spacing = MIN(run_table->config->max_age_ns / 16, SPACING_MAX_NS);
    run_table->retention.due_at = MIN(run_table->retention.due_at, clock_now() + delay + spacing);
}

static void usage_submit(struct disk_usage *usage)
{
    struct run_table *run_table = usage->run_table;
    struct retention *retention = &usage->retention;
    const void *queue = run_table_queue(run_table, usage->account);
    if (retention->job.busy || run_table->closing)
        return;

    if (usage->asked > usage->begun) {
        usage->begun++;
        retention->max_age_ns = run_table->config->max_age_ns;
        retention->max_size = run_table->config->max_size;
        disk_submit(&run_table->disk, &retention->job, queue, retention_list);
    } else if (retention->expired.count > 0) {
        disk_submit(&run_table->disk, &retention->job, queue, retention_remove);
    } else {
        ARRAY_FREE(&retention->expired);
    }
}

/* Live runs have grown since they were listed, so their own sizes count. */
static void usage_take_count(struct disk_usage *usage)
{
    struct account *account = usage->account;
    stored_run_array *stored = &usage->retention.runs;
    ARRAY_FOREACH(run, &usage->run_table->runs) {
        struct stored_run *listed = stored_runs_find(stored, &(*run)->key);
        if (listed)
            listed->size = (*run)->output.size;
    }
    account->runs = (int64_t)stored->count;
    account->disk = 0;
    ARRAY_FOREACH(run, stored)
        account->disk += run->size;
    ARRAY_FREE(stored);

    usage->counted = usage->begun;
    if (usage->retention.next_due_ns != TIME_NEVER)
        retention_plan(usage->run_table, usage->retention.next_due_ns);
}

static void usage_on_done(void *context)
{
    struct disk_usage *usage = context;
    struct account *account = usage->account;
    if (usage->counted < usage->begun)
        usage_take_count(usage);
    account->disk = MAX(account->disk - usage->retention.removed_bytes, 0);
    account->runs = MAX(account->runs - usage->retention.removed_runs, 0);
    usage_submit(usage);
}

uint64_t usage_recount(struct run_table *run_table, struct account *account)
{
    if (!account->usage && (account->usage = malloc(sizeof(*account->usage))))
        *account->usage = (struct disk_usage){
            .retention = {.job = {.done = usage_on_done, .context = account->usage},
                          .uid = account->uid,
                          .user = account->name},
            .run_table = run_table,
            .account = account,
        };
    struct disk_usage *usage = account->usage;
    if (!usage)
        return 0;
    usage->reopenings = run_table->disk.reopenings;
    usage->asked = usage->begun + 1;
    usage_submit(usage);
    return usage->asked;
}

/* Without memory for a count, the account is taken as it is. */
bool usage_is_counted(struct run_table *run_table, struct account *account, uint64_t count)
{
    if (!account->usage || account->usage->reopenings != run_table->disk.reopenings)
        usage_recount(run_table, account);
    return !account->usage || account->usage->counted >= MAX(count, 1);
}

void usage_apply_settings(struct run_table *run_table, struct account *account)
{
    const struct retention *applied =
        account->usage ? &account->usage->retention : &(struct retention){0};
    if (applied->max_age_ns != run_table->config->max_age_ns ||
        applied->max_size != run_table->config->max_size)
        usage_recount(run_table, account);
}

void usage_note_removal(struct account *account, int64_t size)
{
    account->disk = MAX(account->disk - size, 0);
    account->runs = MAX(account->runs - 1, 0);
}

void usage_note_end(struct run_table *run_table, struct account *account)
{
    if (run_table->config->max_size && account->disk > run_table->config->max_size)
        usage_recount(run_table, account);
    if (run_table->config->max_age_ns)
        retention_plan(run_table, run_table->config->max_age_ns);
}

static bool account_is_being_counted(const struct account *account)
{
    return account && account->usage && account->usage->retention.job.busy;
}

bool usage_is_busy(const struct run_table *run_table)
{
    return run_table->retention.query.job.busy ||
           account_is_being_counted(run_table->retention.account);
}

void usage_step(struct run_table *run_table, struct alarm *alarm)
{
    struct retention_round *round = &run_table->retention;
    user_array *users = &round->query.users;
    while (!usage_is_busy(run_table) && users->count > 0)
        if ((round->account = accounts_get(&run_table->accounts, users->items[--users->count])))
            usage_recount(run_table, round->account);

    if ((run_table->config->max_age_ns || run_table->config->max_size) &&
        !usage_is_busy(run_table) && alarm_due(alarm, round->due_at)) {
        round->due_at = TIME_NEVER;
        query_submit(&round->query, QUERY_USERS, run_table, NULL);
    }
}
