#include "daemon/sampler/drm/fdinfo.h"

#include <math.h>
#include <stdio.h>

#include "proto/base/text.h"

/* Ways to count memory, the best first. */
static const char *const memory_prefixes[] = {"drm-resident-", "drm-memory-", "drm-total-"};

struct memory_counts {
    bool counted[COUNT_OF(memory_prefixes)];
    double bytes[COUNT_OF(memory_prefixes)];
};

struct parse {
    struct drm_client *client;
    bool identified;
    struct memory_counts own, host;
};

struct drm_engine *drm_client_engine(struct drm_client *client, const char *name)
{
    for (size_t i = 0; i < client->engine_count; i++)
        if (text_equal(client->engines[i].name, name))
            return &client->engines[i];
    if (client->engine_count == DRM_ENGINES_MAX || strlen(name) >= sizeof(client->engines->name))
        return NULL;

    struct drm_engine *engine = &client->engines[client->engine_count++];
    *engine = (struct drm_engine){.capacity = 1};
    snprintf(engine->name, sizeof(engine->name), "%s", name);
    return engine;
}

static bool parse_engine(struct drm_client *client, const char *key, uint64_t number)
{
    static const struct {
        const char *prefix;
        size_t member;
    } keys[] = {
        {"drm-engine-capacity-", offsetof(struct drm_engine, capacity)},
        {"drm-engine-", offsetof(struct drm_engine, busy)},
        {"drm-cycles-", offsetof(struct drm_engine, busy)},
        {"drm-total-cycles-", offsetof(struct drm_engine, total)},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *name = text_after(key, keys[i].prefix);
        if (!name)
            continue;
        struct drm_engine *engine = drm_client_engine(client, name);
        if (engine)
            memcpy((char *)engine + keys[i].member, &number, sizeof(number));
        client->timed = true;
        return true;
    }
    return false;
}

static struct memory_counts *counts_of_region(struct parse *parse, const char *region)
{
    if (text_after(region, "vram") || text_after(region, "local"))
        return &parse->own;
    return text_after(region, "gtt") || text_after(region, "system") ? &parse->host : NULL;
}

static void parse_memory(struct parse *parse, const char *key, uint64_t number, const char *unit)
{
    double scale = strstr(unit, "MiB") ? 1 << 20 : strpbrk(unit, "Kk") ? 1 << 10 : 1;
    for (size_t i = 0; i < COUNT_OF(memory_prefixes); i++) {
        const char *region = text_after(key, memory_prefixes[i]);
        struct memory_counts *counts = region ? counts_of_region(parse, region) : NULL;
        if (counts) {
            counts->counted[i] = true;
            counts->bytes[i] += (double)number * scale;
        }
    }
}

static double counts_best(const struct memory_counts *counts)
{
    for (size_t i = 0; i < COUNT_OF(memory_prefixes); i++)
        if (counts->counted[i])
            return counts->bytes[i];
    return NAN;
}

static void parse_line(struct parse *parse, const char *key, const char *value)
{
    struct drm_client *client = parse->client;
    char *unit;
    uint64_t number = strtoull(value, &unit, 10);

    /* amdgpu in Linux 5.14 to 5.18 had "pdev", "pasid" and "vram mem", and no usable times. */
    if (text_equal(key, "drm-pdev") || text_equal(key, "pdev"))
        snprintf(client->pci, sizeof(client->pci), "%s", value);
    else if (text_equal(key, "drm-driver"))
        client->timed |= text_equal(value, "amdgpu");
    else if (unit == value)
        return;
    else if (text_equal(key, "drm-client-id") || (text_equal(key, "pasid") && !parse->identified)) {
        client->id = number;
        parse->identified = true;
    } else if (text_equal(key, "vram mem"))
        parse_memory(parse, "drm-memory-vram", number, unit);
    else if (text_equal(key, "gtt mem"))
        parse_memory(parse, "drm-memory-gtt", number, unit);
    else if (!parse_engine(client, key, number))
        parse_memory(parse, key, number, unit);
}

bool drm_client_parse(struct drm_client *client, char *text)
{
    struct parse parse = {.client = client};
    *client = (struct drm_client){0};

    for (char *value; (value = strsep(&text, "\n"));) {
        const char *key = strsep(&value, ":");
        if (value)
            parse_line(&parse, key, value + strspn(value, " \t"));
    }
    client->memory = counts_best(&parse.own);
    client->host_memory = counts_best(&parse.host);
    return parse.identified;
}
