#include "ctl/render/report/text_parts.h"

#include <limits.h>

#include "proto/base/text.h"

/* A host stands out if its mean is longer than the others' by this share. */
#define STRAGGLER_SHARE 0.02

struct quantity text_straggler(struct straggler slowest)
{
    struct quantity text = {"-"};
    double lag = slowest.mean_s / slowest.typical_s - 1;
    if (slowest.host && isfinite(lag))
        snprintf(text.text, sizeof(text.text), "%.*s +%.1f%%",
                 (int)text_cut(slowest.host, strlen(slowest.host), HOST_NAME_MAX), slowest.host,
                 100 * lag);
    return text;
}

void text_describe_hosts(const struct report *report, struct buffer *line)
{
    const struct report_range *worst = NULL;
    double most_lost_s = 0;
    if (!report->many_hosts)
        return;
    ARRAY_FOREACH(range, &report->ranges) {
        struct straggler slowest = report_range_straggler(report, range);
        double lost_s = (slowest.mean_s - slowest.typical_s) * (double)range->hosts.items[0].count;
        if (slowest.mean_s > (1 + STRAGGLER_SHARE) * slowest.typical_s && lost_s > most_lost_s) {
            worst = range;
            most_lost_s = lost_s;
        }
    }

    buffer_printf(line, "%zu", report->hosts.count);
    if (!worst)
        return;
    struct straggler slowest = report_range_straggler(report, worst);
    buffer_printf(line, "; %s takes %s for %s, and the others %s", slowest.host,
                  quantity(slowest.mean_s, "s").text, worst->name,
                  quantity(slowest.typical_s, "s").text);
}

/* If the list is cut, those that hold the job up must be in it. */
static int host_compare(const void *left, const void *right)
{
    const struct report_host *a = *(const struct report_host *const *)left;
    const struct report_host *b = *(const struct report_host *const *)right;
    return ORDER(b->slowest_in, a->slowest_in) ?: strverscmp(a->name, b->name);
}

int text_print_hosts(const struct report *report, FILE *out)
{
    CLEANUP(array_cleanup) ARRAY_OF(const struct report_host *) hosts = {0};
    CLEANUP(table_deinit) struct table table = {.alignment = "lrrrrrrr"};
    if (!report->many_hosts)
        return 0;
    ARRAY_FOREACH(host, &report->hosts)
        if (ARRAY_PUSH(&hosts, host) < 0)
            return -ENOMEM;
    ARRAY_SORT(&hosts, host_compare);

    TABLE_ROW(&table, "HOST", "GPUS", "TIME", "ENERGY", "POWER", "BUSY", "IDLE", "SLOWEST IN");
    for (size_t i = 0; i < MIN(hosts.count, TEXT_ROWS_MAX); i++) {
        const struct report_host *host = hosts.items[i];
        table_add(&table, host->name);
        table_addf(&table, "%zu", host->gpus);
        TABLE_ROW(&table, quantity(host->recorded_s, "s").text, text_energy(&host->energy).text,
                  quantity(account_watts(&host->energy), "W").text,
                  quantity(tally_mean(&host->busy), "1").text,
                  text_idle(&host->idle, &host->busy).text);
        table_addf(&table, "%zu range%s", host->slowest_in, plural(host->slowest_in));
    }
    int r = text_print_table(&table, out);
    text_print_rest(out, hosts.count, TEXT_ROWS_MAX, "hosts");
    return r;
}
