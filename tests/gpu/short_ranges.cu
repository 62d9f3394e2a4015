/* Runs fixed amounts of several kinds of work in ranges that are shorter than a sample of power.
 * tests/system/short_ranges.py knows the ranges by name.
 *
 *     short_ranges SEED [zeros]
 *
 * `zeros` adds products of zeros, which look like the others to the counters and draw far less.
 */
#include <random>
#include <string>
#include <vector>

#include <gpureel.h>

#include "loads.cuh"

static const double REST_MS = 170;
static const int REPEATS = 100;

static std::mt19937 chance;
static __nv_bfloat16 *zeros;
static int kinds = LOAD_KINDS;

static double between(double low, double high)
{
    return std::uniform_real_distribution<>(low, high)(chance);
}

static void work(const char *layout, int kind, int number, double ms)
{
    bool plain = kind < LOAD_KINDS;
    std::string name = std::string(layout) + " " + (plain ? LOAD_NAMES[kind] : "zeros") + " " +
                       std::to_string(number);
    __nv_bfloat16 *noise = loads.from;
    loads.from = plain ? noise : zeros;
    gpureel_push(name.c_str());
    load_run(plain ? kind : LOAD_PRODUCTS, ms);
    gpureel_pop();
    loads.from = noise;
}

/* The GPU rests on both sides of a group, so the raw readings alone tell the group's energy. */
template <typename Work> static void group(Work run)
{
    gpureel_push("group");
    run();
    gpureel_pop();
    wait_ms(REST_MS + between(0, 20));
}

static void ranges_of_10_ms(int round)
{
    for (int kind = 0; kind < kinds; kind++)
        group([&] {
            for (int i = 0; i < REPEATS / 3; i++) {
                work("repeated", kind, round, 10);
                wait_ms(between(5, 25));
            }
        });

    for (int i = 0; i < 3 * kinds; i++) {
        int number = 100 * round + 10 * i;
        group([&] { work("alone", i % kinds, number, 10); });
        if (i % 3 == 0)
            group([&] {
                for (int j = 0; j < 10; j++) {
                    work("packed", chance() % kinds, 1000 * round + number + j, 10);
                    wait_ms(chance() % 3 ? 0 : between(1, 10));
                }
            });
    }
}

static void ranges_of_2_ms(int round)
{
    for (int kind = 0; kind < kinds; kind++)
        group([&] {
            for (int i = 0; i < REPEATS; i++) {
                work("spaced", kind, round, 2);
                wait_ms(between(0.5, 6));
            }
        });

    std::vector<int> order;
    for (int i = 0; i < REPEATS * kinds; i++)
        order.push_back(i % kinds);
    group([&] {
        for (int kind : order)
            work("cycled", kind, round, 2);
    });
    std::shuffle(order.begin(), order.end(), chance);
    group([&] {
        for (int kind : order) {
            work("shuffled", kind, round, 2);
            wait_ms(chance() % 3 ? 0 : between(0.2, 3));
        }
    });
}

int main(int argc, char **argv)
{
    if (argc < 2 || gpureel_open(nullptr, nullptr) < 0 || !gpureel_recording() || !loads_init())
        return 2;
    chance.seed(std::stoul(argv[1]));
    kinds += argc > 2;
    cudaMalloc(&zeros, LOAD_BYTES);
    cudaMemset(zeros, 0, LOAD_BYTES);

    wait_ms(2 * REST_MS);
    for (int round = 0; round < 2; round++) {
        ranges_of_10_ms(round);
        ranges_of_2_ms(round);
    }
    gpureel_close();
    return cudaGetLastError() != cudaSuccess;
}
