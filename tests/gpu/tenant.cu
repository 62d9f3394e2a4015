/* One tenant of a GPU. It prints "ready", and then works through lines of its input:
 *
 *     NAME KIND WORK_MS PERIOD_MS START_NS SECONDS
 *
 * From START_NS on, inside the range NAME, it does in every period the work of KIND that takes
 * WORK_MS on a GPU of its own. It answers with the units of work that it did. */
#include <cstdio>
#include <cstring>

#include <gpureel.h>

#include "loads.cuh"

static void sleep_until(long long ns)
{
    timespec until = {ns / 1000000000, ns % 1000000000};
    clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, nullptr);
}

static long work(int kind, double work_ms, double period_ms, long long start, long long end)
{
    long units = std::lround(work_ms / loads.unit_ms[kind]), done = 0;
    for (long long due = start; std::max(due, now_ns()) < end; due += period_ms * 1e6) {
        sleep_until(due);
        load_launch_units(kind, units);
        cudaDeviceSynchronize();
        done += units;
    }
    sleep_until(end);
    return done;
}

int main()
{
    if (!loads_init())
        return 2;
    setlinebuf(stdout);
    puts("ready");

    char name[64], kind_name[16];
    double work_ms, period_ms, seconds;
    long long start;
    while (scanf("%63s %15s %lf %lf %lld %lf", name, kind_name, &work_ms, &period_ms, &start,
                 &seconds) == 6) {
        int kind = 0;
        while (kind + 1 < LOAD_KINDS && strcmp(LOAD_NAMES[kind], kind_name))
            kind++;
        sleep_until(start);
        gpureel_push(name);
        long done = work(kind, work_ms, period_ms, start, start + (long long)(seconds * 1e9));
        gpureel_pop();
        printf("%ld\n", done);
    }
    return cudaGetLastError() != cudaSuccess;
}
