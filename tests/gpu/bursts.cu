/* Loads a GPU on a random schedule, each part inside a range that tests/system/bursts.py knows by
 * name. Prints each range's name, start and end (CLOCK_BOOTTIME ns), separated by tabs.
 *
 *     bursts SEED [brief | isolated]
 */
#include <cstdio>
#include <random>
#include <string>

#include <gpureel.h>

#include "loads.cuh"

/* A load is this many fifths of the multiprocessors. */
static const int LOADS = 4;

static int multiprocessors;
static float *sink;
static std::mt19937 chance;

__device__ static unsigned long long device_ns()
{
    unsigned long long ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__global__ static void spin(float *out, unsigned long long ns)
{
    float x[4] = {threadIdx.x / 2048.f, 0.3f, 0.5f, 0.7f};
    for (unsigned long long end = device_ns() + ns; device_ns() < end;)
#pragma unroll
        for (int i = 0; i < 256; i++)
            x[i % 4] = fmaf(x[i % 4], x[i % 4], -1.9f); /* chaotic, so the bits keep changing */
    if (x[0] + x[1] + x[2] + x[3] > 100)
        *out = x[0];
}

static double between(double low, double high)
{
    return std::uniform_real_distribution<>(low, high)(chance);
}

static void launch(int load, double ms)
{
    spin<<<multiprocessors * load / 5, 1024>>>(sink, (unsigned long long)(ms * 1e6));
}

static void burn(int load, double ms)
{
    launch(load, ms);
    cudaDeviceSynchronize();
}

template <typename Work> static void range(const std::string &name, Work work)
{
    long long start = now_ns();
    gpureel_push(name.c_str());
    work();
    gpureel_pop();
    printf("%s\t%lld\t%lld\n", name.c_str(), start, now_ns());
}

/* The range leaves out the burst's ends, so it needs no correction to be right. */
static void reference(int load)
{
    launch(load, 900);
    wait_ms(70);
    range("steady " + std::to_string(load), [] { wait_ms(780); });
    cudaDeviceSynchronize();
}

static void rest()
{
    wait_ms(chance() % 4 ? between(5, 200) : 0);
}

/* A warmer chip draws a percent or two more, so the references lie among the bursts. */
static void bursts(int count)
{
    static const int lengths[] = {50, 130, 500};
    for (int number = 0; number < count; number++) {
        int ms = lengths[chance() % 3], load = 1 + chance() % LOADS;
        range("burst " + std::to_string(ms) + " " + std::to_string(load) + " " +
                  std::to_string(number),
              [&] { burn(load, ms * between(0.9, 1.1)); });
        rest();
        if (number % 6 == 2) {
            reference(1 + number / 6 % LOADS);
            rest();
        }
    }
}

static void ramps(int count)
{
    for (int number = 0; number < count; number++) {
        double ms = between(50, 200);
        range("ramp " + std::to_string(number), [&] {
            for (int step = 0; step < LOADS; step++)
                burn(number % 2 ? LOADS - step : 1 + step, ms / LOADS);
        });
        wait_ms(between(5, 150));
    }
}

static void blips()
{
    for (int i = 0; i < 250; i++) {
        range("blip", [] { burn(LOADS, between(2, 8)); });
        wait_ms(between(1, 20));
    }
    wait_ms(100);
    for (long long i = 1, start = now_ns(); i <= 200; i++) {
        range("locked", [] { burn(LOADS, 3); });
        wait_ms(i * 10 - (now_ns() - start) / 1e6);
    }
    wait_ms(100);
}

/* Bursts of every kind of work, with enough rest around each to tell its readings from the next. */
static void isolated()
{
    for (int number = 0; number < 60; number++) {
        int kind = number % LOAD_KINDS;
        wait_ms(between(230, 270));
        range(std::string("isolated 50 ") + LOAD_NAMES[kind] + " " + std::to_string(number),
              [&] { load_run(kind, between(45, 55)); });
    }
    wait_ms(250);
}

int main(int argc, char **argv)
{
    if (argc < 2 || gpureel_open(nullptr, nullptr) < 0 || !gpureel_recording())
        return 2;
    chance.seed(std::stoul(argv[1]));
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaMalloc(&sink, sizeof(*sink));

    if (argc > 2 && std::string(argv[2]) == "isolated") {
        if (!loads_init())
            return 1;
        isolated();
    } else {
        burn(LOADS / 2, 2000);
        bursts(argc > 2 ? 24 : 72);
    }
    if (argc == 2) {
        ramps(24);
        blips();
    }
    gpureel_close();
    return cudaGetLastError() != cudaSuccess;
}
