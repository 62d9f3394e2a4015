#include <math.h>

#include "ctl/serve/odometer.h"
#include "proto/base/cleanup.h"
#include "tests/unit/unit.h"

#define STEP_NS (20 * NS_PER_MS)

static int64_t at(double seconds)
{
    return llround(seconds * 1e3) * NS_PER_MS;
}

static void add_power(struct odometer *odometer, double from_s, double to_s, double watts)
{
    for (int64_t time = at(from_s); time < at(to_s); time += STEP_NS)
        assert_int_equal(
            odometer_add(odometer, (struct odometer_sample){time, watts, STEP_NS, false}), 0);
}

static void add_counter(struct odometer *odometer, double time_s, double joules)
{
    assert_int_equal(odometer_add(odometer, (struct odometer_sample){at(time_s), joules, 0, true}),
                     0);
}

/* As a whole number, which a NAN cannot pass for. */
static long joules_at(struct odometer *odometer, double time_s)
{
    double joules = odometer_advance(odometer, at(time_s) + ODOMETER_DELAY_NS);
    return isnan(joules) ? -1 : lround(joules);
}

UNIT_TEST(it_follows_power_between_samples_and_batches)
{
    CLEANUP(odometer_deinit) struct odometer odometer = {0};
    add_power(&odometer, 10, 12, 100);
    add_counter(&odometer, 10, 0);
    add_counter(&odometer, 11, 170); /* a counter that steps coarsely moves nothing */
    assert_int_equal(joules_at(&odometer, 9.9), -1);
    assert_int_equal(joules_at(&odometer, 10.51), 51);
    assert_int_equal(joules_at(&odometer, 11.5), 150);
}

UNIT_TEST(the_counter_fills_a_hole_once)
{
    CLEANUP(odometer_deinit) struct odometer odometer = {0};
    add_counter(&odometer, 10, 500);
    add_power(&odometer, 10, 20, 100);
    assert_int_equal(joules_at(&odometer, 29), 1048); /* the last sample holds for half a second */
    add_power(&odometer, 30, 50, 100);
    add_counter(&odometer, 40, 500 + 1000 + 7000 + 1000);
    assert_int_equal(joules_at(&odometer, 41), 9100);
}

UNIT_TEST(a_counter_that_was_reset_takes_nothing_back)
{
    CLEANUP(odometer_deinit) struct odometer odometer = {0};
    add_counter(&odometer, 10, 500);
    add_power(&odometer, 10, 20, 100);
    add_counter(&odometer, 30, 500);
    add_power(&odometer, 30, 32, 100);
    assert_int_equal(joules_at(&odometer, 31), 1148);
}

UNIT_TEST(samples_that_come_late_still_count)
{
    CLEANUP(odometer_deinit) struct odometer odometer = {0};
    add_power(&odometer, 10, 11, 100);
    assert_int_equal(joules_at(&odometer, 13), 148);
    add_power(&odometer, 11, 16, 100);
    assert_int_equal(joules_at(&odometer, 15), 500);
}

UNIT_TEST(without_power_it_is_the_counter)
{
    CLEANUP(odometer_deinit) struct odometer odometer = {0};
    add_counter(&odometer, 10, 500);
    add_counter(&odometer, 11, 800);
    assert_int_equal(joules_at(&odometer, 12), 300);
}

UNIT_TEST(a_glitch_is_not_counted)
{
    for (int watts = 0; watts < 600; watts += 590) {
        CLEANUP(odometer_deinit) struct odometer odometer = {.limit_watts = 35};
        add_counter(&odometer, 10, 500);
        add_power(&odometer, 10, 20, 12);
        add_power(&odometer, 20, 28, watts);
        add_power(&odometer, 28, 42, 12);
        add_counter(&odometer, 40, 500 + 360);
        assert_int_equal(joules_at(&odometer, 41), 372);
        assert_false(odometer_believes(&odometer, watts));
    }
}

/* 30 s of that power, over which the counter gains `counted_watts`. */
static void compare(struct odometer *odometer, double watts, double counted_watts)
{
    add_counter(odometer, 10, 500);
    add_power(odometer, 10, 41, watts);
    add_counter(odometer, 40, 500 + 30 * counted_watts);
    joules_at(odometer, 40);
}

UNIT_TEST(the_counter_judges_between_power_and_the_limit)
{
    CLEANUP(odometer_deinit) struct odometer false_limit = {.limit_watts = 35};
    compare(&false_limit, 300, 300);
    assert_int_equal(joules_at(&false_limit, 40), 9000);
    assert_true(odometer_believes(&false_limit, 300));

    CLEANUP(odometer_deinit) struct odometer false_power = {.limit_watts = 35};
    assert_true(odometer_believes(&false_power, 90));
    compare(&false_power, 90, 30);
    assert_false(odometer_believes(&false_power, 90));
    assert_int_equal(lround(false_power.error_joules), 1800);
}

UNIT_TEST(the_error_is_what_two_likely_sensors_differ_by)
{
    static const double counted_watts[] = {300, 303, 330, 100, 15 * 300};
    static const long errors[] = {0, 0, 900, 6000, 0};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        CLEANUP(odometer_deinit) struct odometer odometer = {.limit_watts = 700};
        compare(&odometer, 300, counted_watts[i]);
        assert_int_equal(joules_at(&odometer, 40), 9000);
        assert_int_equal(lround(odometer.error_joules), errors[i]);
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
