#include "ctl/render/report/text_parts.h"

#include <limits.h>

struct quantity text_energy(const struct energy_account *account)
{
    struct quantity text;
    bool partial = account->covered_s > 0 && account->missing_s > 0;
    snprintf(text.text, sizeof(text.text), "%s%.40s", partial ? "≥" : "",
             quantity(account_joules(account), "J").text);
    return text;
}

struct quantity text_at_most(double time_s, bool upper_bound)
{
    struct quantity text;
    snprintf(text.text, sizeof(text.text), "%s%.40s", upper_bound ? "≤" : "",
             quantity(time_s, "s").text);
    return text;
}

struct quantity text_idle(const struct idle *idle, const struct tally *busy)
{
    struct quantity text;
    snprintf(text.text, sizeof(text.text), "%s%.40s", idle_misses_waits(idle, busy) ? "≥" : "",
             quantity(tally_integral(&idle->time), "s").text);
    return text;
}

struct quantity text_gpu(const struct report *report, const struct report_gpu *gpu)
{
    struct quantity text;
    snprintf(text.text, sizeof(text.text), "%.*s%s%.16s", HOST_NAME_MAX,
             report->many_hosts ? gpu->host : "", report->many_hosts ? " " : "",
             gpu_label(gpu->id, gpu->pci));
    return text;
}

void text_print_rest(FILE *out, size_t count, size_t shown, const char *what)
{
    if (count > shown)
        line_print(out, "… and %zu more %s, which report --json lists", count - shown, what);
}

int text_print_table(const struct table *table, FILE *out)
{
    fputc('\n', out);
    return table_print(table, out);
}
