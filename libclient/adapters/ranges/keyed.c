/* Ranges that are known by a key, and may end on any thread. */
#include <gpureel.h>
#include <search.h>

#include "libclient/adapters/forks.h"
#include "libclient/adapters/ranges/ranges.h"
#include "proto/base/array.h"
#include "proto/base/lock.h"
#include "proto/pool.h"

struct keyed_range {
    struct range_key key; /* first, so that a key can stand for a range in a search */
    uint64_t handle;
    struct keyed_range *earlier, *later;
};

/* The open ranges, in a search tree and in a list in the order in which they began. */
static struct {
    pthread_mutex_t lock;
    void *tree;
    struct keyed_range *earliest, *latest;
    size_t count;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};
ZEROED_AT_FORK(table);

static int key_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct range_key));
}

static struct keyed_range *table_find(const struct range_key *key)
{
    struct keyed_range **found = tfind(key, &table.tree, key_compare);
    return found ? *found : NULL;
}

static struct keyed_range *table_find_latest(uint64_t group)
{
    struct keyed_range *range = table.latest;
    while (range && range->key.group != group)
        range = range->earlier;
    return range;
}

static void table_end(struct keyed_range *range)
{
    gpureel_end(range->handle);
    tdelete(range, &table.tree, key_compare);
    *(range->earlier ? &range->earlier->later : &table.earliest) = range->later;
    *(range->later ? &range->later->earlier : &table.latest) = range->earlier;
    table.count--;
    free(range);
}

static void table_begin(struct range_key key, const char *name)
{
    AUTO_FREE struct keyed_range *range = calloc(1, sizeof(*range));
    if (!range)
        return;
    range->key = key;
    if (!tsearch(range, &table.tree, key_compare))
        return;
    if ((range->handle = gpureel_begin(name)) == 0) {
        tdelete(range, &table.tree, key_compare);
        return;
    }

    /* libgpureel holds no more ranges than this, so the earliest is of an earlier session. */
    if (table.count == POOL_OPENS)
        table_end(table.earliest);
    range->earlier = table.latest;
    *(table.latest ? &table.latest->later : &table.earliest) = range;
    table.latest = TAKE(range);
    table.count++;
}

void keyed_begin(struct range_key key, const char *name)
{
    ENTRY(entered);
    if (!entered)
        return;
    entry_announce_range(name);
    LOCKED(&table.lock);
    if (!table_find(&key))
        table_begin(key, name);
}

void keyed_end(struct range_key key, bool or_latest)
{
    ENTRY(entered);
    if (!entered)
        return;
    LOCKED(&table.lock);
    struct keyed_range *range = table_find(&key);
    if (!range && or_latest)
        range = table_find_latest(key.group);
    if (range)
        table_end(range);
}
