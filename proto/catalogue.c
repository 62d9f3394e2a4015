#include "proto/catalogue.h"

#include <errno.h>
#include <string.h>

#include "proto/base/text.h"

#define METRIC_INFO(constant, ...) {__VA_ARGS__},
const struct metric_info catalogue[METRIC_COUNT] = {METRICS(METRIC_INFO)};

int catalogue_find(const char *name)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (text_equal(catalogue[metric].name, name))
            return metric;
    return -ENOENT;
}

bool catalogue_is_total(const char *name)
{
    int metric = catalogue_find(name);
    return metric >= 0 && catalogue[metric].kind == KIND_TOTAL;
}

const char *throttle_reason(const char *metric)
{
    return text_after(metric, "throttle.");
}

bool catalogue_item_selects(const char *item, const char *metric)
{
    if (strcasecmp(item, "all") == 0 || strcasecmp(item, metric) == 0)
        return true;

    size_t length = strlen(item);
    for (int other = 0; other < METRIC_COUNT; other++)
        if (strcasecmp(item, catalogue[other].name) == 0)
            return false;
    return strncasecmp(item, metric, length) == 0 && metric[length] == '.';
}

bool catalogue_list_selects(const char *list, const char *metric)
{
    if (!list)
        return true;

    char item[256];
    while (text_list_next(&list, item, sizeof(item)))
        if (catalogue_item_selects(item, metric))
            return true;
    return false;
}
