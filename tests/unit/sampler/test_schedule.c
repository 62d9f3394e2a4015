#include "daemon/sampler/schedule.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS

UNIT_TEST(a_cheap_source_is_read_as_asked_but_no_faster_than_it_changes)
{
    assert_int_equal(schedule_interval(&(struct source){.cost_ns = 30000}, 10 * MS), 10 * MS);
    assert_int_equal(schedule_interval(&(struct source){.period_ns = 200 * MS}, 10 * MS), 200 * MS);
    assert_int_equal(schedule_interval(&(struct source){.period_ns = 200 * MS}, 900 * MS),
                     900 * MS);
}

UNIT_TEST(an_unsteady_source_is_read_up_to_twice_a_period)
{
    struct source source = {.period_ns = 100 * MS, .unsteady = true};
    assert_int_equal(schedule_interval(&source, 10 * MS), 50 * MS);
    assert_int_equal(schedule_interval(&source, 100 * MS), 100 * MS);
}

UNIT_TEST(a_costly_source_keeps_to_its_share_and_to_the_default_grid)
{
    struct source source = {.cost_ns = 3500 * NS_PER_US, .period_ns = 100 * MS};
    assert_int_equal(schedule_interval(&source, MS), 8800 * MS);
    assert_int_equal(schedule_shortest(&source, MS), 8800 * MS);
    source.rest_ns = 30000 * MS;
    assert_int_equal(schedule_interval(&source, MS), 30000 * MS);
}

UNIT_TEST(a_source_that_may_hurry_does_so_only_below_the_default_interval)
{
    struct source source = {.cost_ns = 110000, .rest_ns = 500 * MS, .hurried_ns = 50 * MS};
    assert_int_equal(schedule_shortest(&source, 0), 500 * MS);
    assert_int_equal(schedule_interval(&source, 100 * MS), 500 * MS);
    assert_int_equal(schedule_interval(&source, 80 * MS), 80 * MS);
    assert_int_equal(schedule_interval(&source, 10 * MS), 50 * MS);
}

UNIT_TEST(a_buffer_is_read_in_time_whatever_is_asked_or_it_costs)
{
    struct source source = {.cost_ns = 9 * MS, .period_ns = 20 * MS, .buffer_ns = 2000 * MS};
    assert_int_equal(schedule_interval(&source, MS), 1000 * MS);
    assert_int_equal(schedule_interval(&source, 60000 * MS), 1000 * MS);
    assert_int_equal(schedule_shortest(&source, MS), 20 * MS);
    source.buffer_ns = 60000 * MS;
    assert_int_equal(schedule_interval(&source, MS), 1000 * MS);
}

UNIT_TEST(deadlines_do_not_drift_or_pile_up_and_are_shared)
{
    int64_t first = schedule_next(100 * MS, 1234 * MS);
    assert_in_range(first, 1234 * MS + 1, 1334 * MS);
    assert_int_equal(schedule_next(100 * MS, first), first + 100 * MS);
    assert_int_equal(schedule_next(100 * MS, first + 7 * MS), first + 100 * MS);
    assert_int_equal(schedule_next(100 * MS, first + 550 * MS), first + 600 * MS);
    assert_int_equal((schedule_next(700 * MS, first) - first) % (100 * MS), 0);
}

UNIT_TEST(only_a_lagging_sensor_has_to_settle_and_not_for_long)
{
    struct source source = {.period_ns = 100 * MS};
    assert_int_equal(schedule_settling(&source, &(struct sensor){0}), 0);
    assert_int_equal(schedule_settling(&source, &(struct sensor){.lag_ns = 30 * MS}), 180 * MS);
    assert_int_equal(schedule_settling(&source, &(struct sensor){.lag_ns = 9000 * MS}), 500 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cheap_source_is_read_as_asked_but_no_faster_than_it_changes),
        cmocka_unit_test(an_unsteady_source_is_read_up_to_twice_a_period),
        cmocka_unit_test(a_costly_source_keeps_to_its_share_and_to_the_default_grid),
        cmocka_unit_test(a_source_that_may_hurry_does_so_only_below_the_default_interval),
        cmocka_unit_test(a_buffer_is_read_in_time_whatever_is_asked_or_it_costs),
        cmocka_unit_test(deadlines_do_not_drift_or_pile_up_and_are_shared),
        cmocka_unit_test(only_a_lagging_sensor_has_to_settle_and_not_for_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
