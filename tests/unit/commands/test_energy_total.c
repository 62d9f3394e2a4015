#include <math.h>

#include "ctl/commands/serve/energy_total.h"
#include "proto/base/cleanup.h"
#include "tests/unit/unit.h"

#define STEP_NS (20 * NS_PER_MS)

static int64_t at(double seconds)
{
    return llround(seconds * 1e3) * NS_PER_MS;
}

static void add_power(struct energy_total *energy_total, double from_s, double to_s, double watts)
{
    for (int64_t time = at(from_s); time < at(to_s); time += STEP_NS)
        energy_total_add(energy_total, (struct energy_total_sample){time, watts, STEP_NS, false});
}

static void add_counter(struct energy_total *energy_total, double time_s, double joules)
{
    energy_total_add(energy_total, (struct energy_total_sample){at(time_s), joules, 0, true});
}

/* As a whole number, which a NAN cannot pass for. */
static long joules_at(struct energy_total *energy_total, double time_s)
{
    double joules = energy_total_advance(energy_total, at(time_s) + ENERGY_TOTAL_DELAY_NS);
    return isnan(joules) ? -1 : lround(joules);
}

UNIT_TEST(it_follows_power_between_samples_and_batches)
{
    CLEANUP(energy_total_deinit) struct energy_total energy_total = {0};
    add_power(&energy_total, 10, 12, 100);
    add_counter(&energy_total, 10, 0);
    add_counter(&energy_total, 11, 170); /* a counter that steps coarsely moves nothing */
    assert_int_equal(joules_at(&energy_total, 9.9), -1);
    assert_int_equal(joules_at(&energy_total, 10.51), 51);
    assert_int_equal(joules_at(&energy_total, 11.5), 150);
}

UNIT_TEST(the_counter_fills_a_hole_once)
{
    CLEANUP(energy_total_deinit) struct energy_total energy_total = {0};
    add_counter(&energy_total, 10, 500);
    add_power(&energy_total, 10, 20, 100);
    assert_int_equal(joules_at(&energy_total, 29),
                     1048); /* the last sample holds for half a second */
    add_power(&energy_total, 30, 50, 100);
    add_counter(&energy_total, 40, 500 + 1000 + 7000 + 1000);
    assert_int_equal(joules_at(&energy_total, 41), 9100);
}

UNIT_TEST(a_counter_that_was_reset_takes_nothing_back)
{
    CLEANUP(energy_total_deinit) struct energy_total energy_total = {0};
    add_counter(&energy_total, 10, 500);
    add_power(&energy_total, 10, 20, 100);
    add_counter(&energy_total, 30, 500);
    add_power(&energy_total, 30, 32, 100);
    assert_int_equal(joules_at(&energy_total, 31), 1148);
}

UNIT_TEST(samples_that_come_late_still_count)
{
    CLEANUP(energy_total_deinit) struct energy_total energy_total = {0};
    add_power(&energy_total, 10, 11, 100);
    assert_int_equal(joules_at(&energy_total, 13), 148);
    add_power(&energy_total, 11, 16, 100);
    assert_int_equal(joules_at(&energy_total, 15), 500);
}

UNIT_TEST(without_power_it_is_the_counter)
{
    CLEANUP(energy_total_deinit) struct energy_total energy_total = {0};
    add_counter(&energy_total, 10, 500);
    add_counter(&energy_total, 11, 800);
    assert_int_equal(joules_at(&energy_total, 12), 300);
}

UNIT_TEST(a_glitch_is_not_counted)
{
    for (int watts = 0; watts < 600; watts += 590) {
        CLEANUP(energy_total_deinit) struct energy_total energy_total = {.limit_watts = 35};
        add_counter(&energy_total, 10, 500);
        add_power(&energy_total, 10, 20, 12);
        add_power(&energy_total, 20, 28, watts);
        add_power(&energy_total, 28, 42, 12);
        add_counter(&energy_total, 40, 500 + 360);
        assert_int_equal(joules_at(&energy_total, 41), 372);
        assert_false(energy_total_believes(&energy_total, watts));
    }
}

/* 30 s of that power, over which the counter gains `counted_watts`. */
static void compare(struct energy_total *energy_total, double watts, double counted_watts)
{
    add_counter(energy_total, 10, 500);
    add_power(energy_total, 10, 41, watts);
    add_counter(energy_total, 40, 500 + 30 * counted_watts);
    joules_at(energy_total, 40);
}

UNIT_TEST(the_counter_judges_between_power_and_the_limit)
{
    CLEANUP(energy_total_deinit) struct energy_total false_limit = {.limit_watts = 35};
    compare(&false_limit, 300, 300);
    assert_int_equal(joules_at(&false_limit, 40), 9000);
    assert_true(energy_total_believes(&false_limit, 300));

    CLEANUP(energy_total_deinit) struct energy_total false_power = {.limit_watts = 35};
    assert_true(energy_total_believes(&false_power, 90));
    compare(&false_power, 90, 30);
    assert_false(energy_total_believes(&false_power, 90));
    assert_int_equal(lround(false_power.error_joules), 1800);
}

UNIT_TEST(the_error_is_what_two_likely_sensors_differ_by)
{
    static const double counted_watts[] = {300, 303, 330, 100, 15 * 300};
    static const long errors[] = {0, 0, 900, 6000, 0};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        CLEANUP(energy_total_deinit) struct energy_total energy_total = {.limit_watts = 700};
        compare(&energy_total, 300, counted_watts[i]);
        assert_int_equal(joules_at(&energy_total, 40), 9000);
        assert_int_equal(lround(energy_total.error_joules), errors[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_power_between_samples_and_batches),
        cmocka_unit_test(the_counter_fills_a_hole_once),
        cmocka_unit_test(a_counter_that_was_reset_takes_nothing_back),
        cmocka_unit_test(samples_that_come_late_still_count),
        cmocka_unit_test(without_power_it_is_the_counter),
        cmocka_unit_test(a_glitch_is_not_counted),
        cmocka_unit_test(the_counter_judges_between_power_and_the_limit),
        cmocka_unit_test(the_error_is_what_two_likely_sensors_differ_by),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
