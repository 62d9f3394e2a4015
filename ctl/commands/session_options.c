#include "ctl/commands/session_options.h"

#include <ctype.h>

#include "ctl/render/message.h"
#include "ctl/stats/quantity.h"
#include "proto/base/amount.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

const struct option_info option_interval = {"--interval", NULL, "TIME",
                                            "time between samples (default: 100ms)"};
const struct option_info option_gpus = {
    "--gpus", NULL, "LIST", "all, visible, or numbers, UUID prefixes and PCI addresses"};
const struct option_info option_metrics = {
    "--metrics", NULL, "LIST", "names or families from 'gpureel metrics' (default: all)"};
const struct option_info option_label = {"--label", NULL, "KEY=VALUE",
                                         "a label for the run; repeat it for more"};
const struct option_info option_counters = {"--counters", NULL, NULL,
                                            "also sample hardware counters"};
const struct option_info option_counter_set = {
    "--counter-set", NULL, "SET",
    "sets from 'gpureel metrics --sets' and counters' names, or none"};
const struct option_info option_counter_interval = {
    "--counter-interval", NULL, "TIME", "time between samples of counters (default: 1ms)"};
const struct option_info option_keep = {
    "--keep", NULL, "LIMIT", "hold only the latest part, such as 1h, 500MB or 1d,2GB; or off"};
const struct option_info option_stall = {
    "--stall", NULL, "TIME", "with --keep: no range ending this long is an incident; or off"};
const struct option_info option_start_paused = {"--start-paused", NULL, NULL,
                                                "record nothing until the session is resumed"};
const struct option_info option_join = {"--join", NULL, NULL, "join the session if it is live"};

static int interval_parse(const struct given_option *given, int64_t least, int64_t most,
                          int64_t *ns)
{
    int r = duration_parse(given->option->name, given->value, ns);
    if (r == 0 && (*ns < least || *ns > most))
        return fail_usage("%s: '%s' is not between %s and %s", given->option->name, given->value,
                          quantity((double)least / NS_PER_S, "s").text,
                          quantity((double)most / NS_PER_S, "s").text);
    return r;
}

/* A size ends in B, or in a capital for its prefix. So 5m is minutes, and 5M megabytes. */
static int keep_parse_limit(char *text, struct keep *keep)
{
    if (!*text || !strchr("bBKMGT", text[strlen(text) - 1])) {
        int r = text_is_number(text)
                    ? fail_usage("--keep: '%s' needs a unit, as in %sh or %sMB", text, text, text)
                    : duration_parse("--keep", text, &keep->age_ns);
        return r == 0 && keep->age_ns == 0 ? fail_usage("--keep: '%s' would keep nothing", text)
                                           : r;
    }
    AUTO_FREE char *lower = strdup(text);
    for (char *at = lower; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return amount_parse(lower, true, &keep->size)
               ? 0
               : fail_usage("--keep: '%s' is not a size, such as 500MB or 1.5GB", text);
}

/* Several values give an age and a size. */
static int keep_parse(const char *list, struct keep *keep)
{
    AUTO_FREE char *copy = strdup(list);
    if (text_equal(list, "off")) {
        keep->age_ns = keep->size = KEEP_OFF;
        return 0;
    }
    int r = 0;
    for (char *rest = copy, *limit; r == 0 && (limit = strsep(&rest, ","));)
        r = keep_parse_limit(limit, keep);
    return r;
}

static int stall_parse(const char *text, int64_t *ns)
{
    int r = duration_parse("--stall", text_equal(text, "off") ? "0" : text, ns);
    *ns = *ns ?: KEEP_OFF;
    return r;
}

/* Of two values for one key, the later holds. */
static int session_options_add_label(struct session_options *options, const char *text)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return fail_usage("--label: '%s' is not KEY=VALUE", text);

    AUTO_FREE char *key = strndup(text, (size_t)(equals - text));
    ARRAY_FOREACH(label, &options->labels) {
        if (text_equal(label->key, key)) {
            label->value = equals + 1;
            return 0;
        }
    }
    ARRAY_PUSH(&options->labels, (struct pair){TAKE(key), equals + 1});
    return 0;
}

int session_options_apply(struct session_options *options, const struct invocation *invocation,
                          struct request *request)
{
    int r = visibility_gather(&options->visibility);
    ARRAY_FOREACH(given, &invocation->options) {
        if (r < 0)
            break;
        if (given->option == &option_interval)
            r = interval_parse(given, INTERVAL_MIN_NS, INTERVAL_MAX_NS,
                               &request->options.interval_ns);
        else if (given->option == &option_counter_interval)
            r = interval_parse(given, COUNTER_INTERVAL_MIN_NS, COUNTER_INTERVAL_MAX_NS,
                               &request->options.counter_interval_ns);
        else if (given->option == &option_keep)
            r = keep_parse(given->value, &request->options.keep);
        else if (given->option == &option_stall)
            r = stall_parse(given->value, &request->options.keep.stall_ns);
        else if (given->option == &option_label)
            r = session_options_add_label(options, given->value);
    }
    request->options.gpus = invocation_value(invocation, &option_gpus) ?: request->options.gpus;
    request->options.metrics = invocation_value(invocation, &option_metrics);
    request->options.labels = (pair_list){options->labels.items, options->labels.count};
    request->options.counters = invocation_has(invocation, &option_counters);
    request->options.counter_set = invocation_value(invocation, &option_counter_set);
    request->paused = invocation_has(invocation, &option_start_paused);
    request->join = invocation_has(invocation, &option_join);
    visibility_apply(&options->visibility, request);
    return r;
}

void session_options_deinit(struct session_options *options)
{
    ARRAY_FOREACH(label, &options->labels)
        free((char *)label->key);
    ARRAY_FREE(&options->labels);
    visibility_deinit(&options->visibility);
}
