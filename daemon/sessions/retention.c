#include "daemon/sessions/retention.h"

#include "daemon/log.h"

/* Runs that fall due one after another go together, rather than with a look at every folder
 * each. */
#define SPACING_MAX_NS (60 * NS_PER_S)

static int written_compare(const void *a, const void *b)
{
    int64_t first = ((const struct stored_run *)a)->written_unix_ns;
    int64_t second = ((const struct stored_run *)b)->written_unix_ns;
    return ORDER(first, second);
}

static void retention_plan(struct run_table *run_table, int64_t delay)
{
    int64_t spacing = MIN(run_table->config->max_age_ns / 16, SPACING_MAX_NS);
    run_table->retention_at = MIN(run_table->retention_at, clock_now() + delay + spacing);
}

static void retention_apply(struct run_table *run_table, uid_t uid)
{
    const struct config *config = run_table->config;
    CLEANUP(array_cleanup) stored_run_array runs = {0};
    const struct account *owner = run_table_account(run_table, uid);
    if (!owner || store_list(&run_table->store, uid, &runs) < 0)
        return;
    ARRAY_SORT(&runs, written_compare);

    int64_t now = clock_read(CLOCK_REALTIME);
    int64_t total = 0;
    const struct stored_run *newest = NULL;
    ARRAY_FOREACH(run, &runs) {
        total += run->size;
        newest = run_table_find(run_table, &run->key) ? newest : run;
    }

    ARRAY_FOREACH(run, &runs) {
        if (run_table_find(run_table, &run->key))
            continue;

        /* The run that has only just stopped is about to be read, however large it is. */
        int64_t age = MAX(now - run->written_unix_ns, 0);
        bool old = config->max_age_ns && age > config->max_age_ns;
        bool surplus = config->max_size && total > config->max_size && run != newest;
        if ((old || surplus) && run_table_remove(run_table, run) == 0) {
            total -= run->size;
            log_line(LOG_INFO, "removed %s@%jd of %s for %s", run->key.ref.name,
                     (intmax_t)run->key.ref.run, owner->name, old ? "max_age" : "max_size");
        } else if (config->max_age_ns && !old) {
            retention_plan(run_table, config->max_age_ns - age);
        }
    }
}

void retention_step(struct run_table *run_table, struct alarm *alarm)
{
    if ((!run_table->config->max_age_ns && !run_table->config->max_size) ||
        !alarm_due(alarm, run_table->retention_at))
        return;

    CLEANUP(array_cleanup) uid_array users = {0};
    run_table->retention_at = TIME_NEVER;
    (void)store_list_users(&run_table->store, &users);
    ARRAY_FOREACH(uid, &users)
        retention_apply(run_table, *uid);
    (void)alarm_due(alarm, run_table->retention_at);
}

void retention_notice_stop(struct run_table *run_table, const struct account *owner)
{
    if (run_table->config->max_size && owner->disk > run_table->config->max_size)
        retention_apply(run_table, owner->uid);
    if (run_table->config->max_age_ns)
        retention_plan(run_table, run_table->config->max_age_ns);
}
