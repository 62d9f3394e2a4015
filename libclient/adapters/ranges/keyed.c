#include "libclient/adapters/ranges/keyed.h"

#include <gpureel.h>
#include <pthread.h>

#include "libclient/adapters/ranges/entry.h"
#include "proto/base/array.h"
#include "proto/pool.h"

struct keyed_range {
    struct range_key key;
    uint64_t handle;
};

/* In the order in which they began. Few are open at once, and the latest usually ends first. */
static struct {
    pthread_mutex_t lock;
    size_t count;
    struct keyed_range items[POOL_ASYNC_MAX];
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_once_t fork_once = PTHREAD_ONCE_INIT;

static void table_forget(void)
{
    pthread_mutex_init(&table.lock, NULL);
    table.count = 0;
}

static void table_watch_forks(void)
{
    pthread_atfork(NULL, NULL, table_forget);
}

static void table_lock(void)
{
    pthread_once(&fork_once, table_watch_forks);
    pthread_mutex_lock(&table.lock);
}

/* The latest whose key begins with the same `size` bytes, or NULL. */
static struct keyed_range *table_find(const struct range_key *key, size_t size)
{
    for (size_t i = table.count; i-- > 0;)
        if (memcmp(&table.items[i].key, key, size) == 0)
            return &table.items[i];
    return NULL;
}

static void table_end(const struct keyed_range *range)
{
    gpureel_end(range->handle);
    ARRAY_REMOVE(&table, (size_t)(range - table.items), 1);
}

void keyed_begin(struct range_key key, const char *name)
{
    ENTRY(entered);
    if (!entered)
        return;
    gpureel_tracing_poll();
    table_lock();
    uint64_t handle = table_find(&key, sizeof(key)) ? 0 : gpureel_begin(name);
    if (handle != 0) {
        /* libgpureel holds no more than the table does, so the oldest is of an earlier session. */
        if (table.count == COUNT_OF(table.items))
            table_end(table.items);
        table.items[table.count++] = (struct keyed_range){key, handle};
    }
    pthread_mutex_unlock(&table.lock);
}

void keyed_end(struct range_key key, bool or_latest)
{
    ENTRY(entered);
    if (!entered)
        return;
    table_lock();
    const struct keyed_range *range = table_find(&key, sizeof(key));
    if (!range && or_latest)
        range = table_find(&key, sizeof(key.group));
    if (range)
        table_end(range);
    pthread_mutex_unlock(&table.lock);
}
