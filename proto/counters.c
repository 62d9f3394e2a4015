#include "proto/counters.h"

#include <errno.h>

#include "proto/base/text.h"
#include "proto/records.h"

#define ITEMS_MAX 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

const struct metric_info counter_catalogue[COUNTER_COUNT] = {
    [COUNTER_COMPUTE_ACTIVE] = {"compute.active", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,
                                "Share of time in which a compute unit held work"},
    [COUNTER_COMPUTE_OCCUPANCY] = {"compute.occupancy", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,
                                   "Share of the thread slots that were filled"},
    [COUNTER_MATRIX_ACTIVE] = {"matrix.active", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,
                               "Share of time in which a matrix unit worked"},
    [COUNTER_MEMORY_READ] = {"memory.read", "B/s", -3, 0, 1e15, KIND_RATE, SCOPE_DEVICE,
                             "Reads from device memory"},
    [COUNTER_MEMORY_WRITE] = {"memory.write", "B/s", -3, 0, 1e15, KIND_RATE, SCOPE_DEVICE,
                              "Writes to device memory"},
    [COUNTER_COMPUTE_THROUGHPUT] = {"compute.throughput", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,
                                    "Computation as a share of its peak"},
    [COUNTER_MEMORY_THROUGHPUT] = {"memory.throughput", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,
                                   "Memory traffic as a share of its peak"},
    [COUNTER_MATRIX_FLOPS] = {"matrix.flops", "FLOP/s", -9, 0, 1e18, KIND_RATE, SCOPE_DEVICE,
                              "Operations of the matrix units; 16-bit unless traced kernels tell"},
    [COUNTER_VECTOR_ACTIVE] = {"vector.active", "1", 4, 0, 1, KIND_LEVEL, SCOPE_DEVICE,
                               "Use of the FP32 and FP64 units, as a share of their peak"},
    [COUNTER_VECTOR_FLOPS] = {"vector.flops", "FLOP/s", -8, 0, 1e18, KIND_RATE, SCOPE_DEVICE,
                              "Operations of the FP32 and FP64 units"},
};

const struct counter_set counter_sets[COUNTER_SET_COUNT] = {
    {NULL, COUNTER_SET_DEFAULT, "All the counters that have one name on every GPU",
     "compute.active,compute.occupancy,matrix.active,memory.read,memory.write,compute.throughput,"
     "memory.throughput,matrix.flops,vector.active,vector.flops"},
    {NULL, "compute", "Use of the compute and matrix units",
     "compute.active,compute.occupancy,matrix.active,compute.throughput,matrix.flops,"
     "vector.active,vector.flops"},
    {NULL, "memory", "Traffic of device memory", "memory.read,memory.write,memory.throughput"},
    {NULL, COUNTER_SET_LIGHT, "Alone: only where they cost no power and keep out no profiler",
     "compute.active,compute.occupancy,matrix.active,compute.throughput,memory.throughput"},
};

bool counter_set_is_light(const char *set)
{
    return text_equal(set, COUNTER_SET_LIGHT);
}

int counter_find(const char *name)
{
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        if (text_equal(counter_catalogue[counter].name, name))
            return counter;
    return -ENOENT;
}

/* Names go on to a privileged process and a vendor's parser, and become names of series. */
static int item_check(const char *item, struct buffer *why)
{
    if (item[strspn(item, NAME_CHARACTERS)] || strlen(item) >= COUNTER_NAME_SIZE - 1)
        return FAIL(why, -EINVAL,
                    "'%s' cannot name a counter: use up to %d letters, digits and _.-", item,
                    COUNTER_NAME_SIZE - 2);
    if (catalogue_find(item) >= 0)
        return FAIL(why, -EINVAL, "'%s' is no hardware counter; choose it with --metrics", item);
    if (text_equal(item, COUNTER_SET_NONE) || text_equal(item, GAP_OF_COUNTERS) ||
        text_equal(item, GAP_OF_EVENTS))
        return FAIL(why, -EINVAL, "'%s' is no counter; `gpureel metrics --sets` lists them", item);
    return 0;
}

static int item_compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

int counter_set_normalise(const char *list, struct buffer *normal, struct buffer *why)
{
    char items[ITEMS_MAX + 1][COUNTER_NAME_SIZE];
    size_t count = 0;
    while (text_list_next(&list, items[count], COUNTER_NAME_SIZE)) {
        int r = item_check(items[count], why);
        if (r < 0)
            return r;
        if (++count > ITEMS_MAX)
            return FAIL(why, -EINVAL, "a counter set may list at most %d names", ITEMS_MAX);
    }
    if (count == 0)
        return FAIL(why, -EINVAL, "the counter set is empty; `gpureel metrics --sets` lists some");

    qsort(items, count, COUNTER_NAME_SIZE, item_compare);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(items[i], items[i - 1]) != 0)
            buffer_printf(normal, "%s%s", i ? "," : "", items[i]);
    return 0;
}
