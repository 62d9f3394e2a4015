#include "daemon/pools/ticks.h"
#include "proto/base/clock.h"
#include "tests/unit/unit.h"

/* A 3 GHz counter against a clock that NTP slows by 400 ppm from second 1000 on. */
static int64_t true_time(uint64_t tick)
{
    int64_t time = (int64_t)(tick / 3);
    return time - MAX(time - 1000 * NS_PER_S, 0) / 2500;
}

UNIT_TEST(old_ticks_stay_exact_when_the_clock_is_steered)
{
    struct ticks ticks = {.cycles = true};
    for (uint64_t second = 1; second <= 5000; second++)
        ticks_add(&ticks, second * 3 * NS_PER_S, true_time(second * 3 * NS_PER_S));

    for (uint64_t tick = 4 * NS_PER_S; tick < 15000 * NS_PER_S; tick += 7 * NS_PER_S + 1)
        assert_true(llabs(ticks_to_time(&ticks, tick) - true_time(tick)) < 10);
}

UNIT_TEST(any_tick_gives_a_time_between_the_anchors)
{
    struct ticks ticks = {.cycles = true};
    ticks_add(&ticks, 1000, 500);
    assert_int_equal(ticks_to_time(&ticks, 0), 500);
    ticks_add(&ticks, 3000, 1500);
    assert_int_equal(ticks_to_time(&ticks, 0), 500);
    assert_int_equal(ticks_to_time(&ticks, 2000), 1000);
    assert_int_equal(ticks_to_time(&ticks, UINT64_MAX), 1500);
}

UNIT_TEST(a_counter_that_starts_again_forgets_the_old_anchors)
{
    struct ticks ticks = {.cycles = true};
    ticks_add(&ticks, 9000, 100);
    ticks_add(&ticks, 9900, 400);
    ticks_add(&ticks, 30, 5000);
    ticks_add(&ticks, 330, 5100);
    assert_int_equal(ticks_to_time(&ticks, 180), 5050);
}

UNIT_TEST(nanosecond_ticks_move_by_the_namespace_s_offset)
{
    struct ticks ticks;
    int64_t before = clock_now();
    ticks_init(&ticks, &(struct pool_offer){.cycles = false}, -NS_PER_S);
    assert_int_equal(ticks_to_time(&ticks, before + NS_PER_S), before);
    assert_int_equal(ticks_to_time(&ticks, 5), 0);
    assert_true(ticks_to_time(&ticks, UINT64_MAX) <= clock_now());
}

UNIT_TEST(a_stretch_gives_the_same_times_as_single_ticks)
{
    for (int cycles = 0; cycles <= 1; cycles++) {
        struct ticks ticks = {.cycles = cycles};
        if (cycles) {
            ticks_add(&ticks, 100, 7);
            ticks_add(&ticks, 400, 118);
        }
        ticks_add(&ticks, 900, 870);

        for (uint64_t from = 0; from < 1000; from++) {
            struct anchor end;
            bool found = ticks_find_stretch(&ticks, from, &end);
            assert_int_equal(found, from < 900 && (cycles || from >= 30));
            for (uint64_t tick = from; found && tick < end.tick; tick++)
                assert_int_equal(stretch_time(&end, tick), ticks_to_time(&ticks, tick));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(old_ticks_stay_exact_when_the_clock_is_steered),
        cmocka_unit_test(any_tick_gives_a_time_between_the_anchors),
        cmocka_unit_test(a_counter_that_starts_again_forgets_the_old_anchors),
        cmocka_unit_test(nanosecond_ticks_move_by_the_namespace_s_offset),
        cmocka_unit_test(a_stretch_gives_the_same_times_as_single_ticks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
