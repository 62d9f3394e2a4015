/* bench-TRACER CALL                 times a call, beside two reads of the clock
 * bench-TRACER CALL RATE SECONDS    makes it RATE times a second, or as often as it can
 *
 * Both print one JSON object. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "proto/base/array.h"
#include "proto/base/clock.h"
#include "tests/bench/hot_path/calls.h"

/* Batches are small and far enough apart that no tracer has to drop an event. */
#define BATCH 20000
#define BATCHES 101
#define REST_US 10000

/* Calls between two looks at the pace. */
#define STRIDE 250

static void clock_twice(int count)
{
    for (int i = 0; i < count; i++) {
        clock_now();
        clock_now();
    }
}

static double batch_time(void (*repeat)(int count))
{
    int64_t start = clock_now();
    repeat(BATCH);
    return (double)(clock_now() - start) / BATCH;
}

static int double_compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *numbers)
{
    qsort(numbers, BATCHES, sizeof(*numbers), double_compare);
    return numbers[BATCHES / 2];
}

/* The clock is timed beside each batch, so that both see the same machine. */
static void call_time(const struct call *call)
{
    double costs[BATCHES], clocks[BATCHES];
    for (int i = 0; i < BATCHES; i++) {
        usleep(REST_US);
        clocks[i] = batch_time(clock_twice);
        costs[i] = batch_time(call->repeat);
    }
    printf("{\"calls\": %d, \"ns\": %f, \"clock_ns\": %f}\n", BATCH * BATCHES, median(costs),
           median(clocks));
}

/* It spins between strides, as a busy program would, and catches up after being held up. */
static void call_sustain(const struct call *call, double rate, double seconds)
{
    int64_t start = clock_now(), made = 0;
    double elapsed = 0;
    while (elapsed < seconds) {
        if ((double)made <= rate * elapsed) {
            call->repeat(STRIDE);
            made += STRIDE;
        }
        elapsed = (double)(clock_now() - start) / NS_PER_S;
    }
    printf("{\"calls\": %jd, \"seconds\": %f}\n", (intmax_t)made, elapsed);
}

int main(int argc, char **argv)
{
    const struct call *call = calls;
    while (argc > 1 && call->name && strcmp(call->name, argv[1]) != 0)
        call++;
    if ((argc != 2 && argc != 4) || !call->name) {
        fprintf(stderr, "usage: %s CALL [RATE SECONDS]\n", argv[0]);
        return 2;
    }

    if (argc == 2)
        call_time(call);
    else
        call_sustain(call, strtod(argv[2], NULL), strtod(argv[3], NULL));
    return 0;
}
