#include "proto/base/array.h"

#include <errno.h>

int array_reserve(void *items_address, size_t *capacity, size_t total, size_t item_size)
{
    if (total <= *capacity)
        return 0;

    size_t grown = MAX(MAX(total, *capacity + *capacity / 2), 4);
    void *items;
    memcpy(&items, items_address, sizeof(items));
    items = reallocarray(items, grown, item_size);
    if (!items)
        return -ENOMEM;
    memcpy(items_address, &items, sizeof(items));
    *capacity = grown;
    return 0;
}

int array_extend(void *items_address, size_t *count, size_t *capacity, size_t total,
                 size_t item_size)
{
    if (array_reserve(items_address, capacity, total, item_size) < 0)
        return -ENOMEM;

    char *items;
    memcpy(&items, items_address, sizeof(items));
    memset(items + *count * item_size, 0, (total - *count) * item_size);
    *count = total;
    return 0;
}

void array_remove(void *items, size_t *count, size_t index, size_t number, size_t item_size)
{
    if (number == 0)
        return;

    char *hole = (char *)items + index * item_size;
    memmove(hole, hole + number * item_size, (*count - index - number) * item_size);
    *count -= number;
}

void array_cleanup(void *array)
{
    void *items;
    memcpy(&items, array, sizeof(items));
    free(items);
}
