#include <math.h>

#include "daemon/sampler/reading.h"
#include "tests/unit/unit.h"

static bool is_kept(enum metric metric, double value)
{
    struct feed feed = {0};
    struct reading reading = {0};
    reading_start(&reading, NULL, &feed, METRICS_ALL);
    reading_value(&reading, metric, value);
    bool kept = reading.observations.count == 1;
    assert_int_equal(kept, !reason_get(&feed.absences[metric]));
    ARRAY_FREE(&reading.observations);
    return kept;
}

UNIT_TEST(every_metric_has_limits_that_keep_real_values_and_drop_impossible_ones)
{
    METRIC_FOREACH(metric, METRICS_ALL) {
        assert_true(is_kept(metric, 1));
        assert_false(is_kept(metric, -1));
        assert_false(is_kept(metric, NAN));
        assert_false(is_kept(metric, INFINITY));
        assert_false(is_kept(metric, 0x1p64));
    }
    assert_true(is_kept(METRIC_BUSY, 100 * 0.01));
    assert_true(is_kept(METRIC_POWER, 0));
    assert_false(is_kept(METRIC_POWER, 65535));
    assert_false(is_kept(METRIC_CLOCK, 65535e6));
    assert_false(is_kept(METRIC_TEMPERATURE, 0));
    assert_false(is_kept(METRIC_TEMPERATURE, 511));
}

UNIT_TEST(all_ones_is_absent_only_at_the_fields_own_width)
{
    struct feed feed = {0};
    struct reading reading = {0};
    reading_start(&reading, NULL, &feed, METRICS_ALL);
    reading_raw(&reading, METRIC_POWER, 0xffff, 16, 1e-3);
    reading_raw(&reading, METRIC_ENERGY, UINT32_MAX, 64, 1e-3);
    assert_int_equal(reading.absent, METRIC_BIT(METRIC_POWER));
    assert_int_equal(reading.valued, METRIC_BIT(METRIC_ENERGY));
    ARRAY_FREE(&reading.observations);
}

UNIT_TEST(a_failure_spares_what_was_reported_and_what_was_not_asked)
{
    struct feed feed = {0};
    struct reading reading = {0};
    metric_set failing = METRIC_BIT(METRIC_CLOCK) | METRIC_BIT(METRIC_POWER);
    reading_start(&reading, NULL, &feed, failing | METRIC_BIT(METRIC_BUSY));
    reading_value(&reading, METRIC_BUSY, 0.5);
    reading_absent(&reading, METRIC_CLOCK, "its own");
    reading_failed(&reading, "error %d", 5);
    assert_int_equal(reading.absent, failing);
    assert_string_equal(feed.absences[METRIC_CLOCK].text, "its own");
    assert_string_equal(feed.absences[METRIC_POWER].text, "error 5");
    ARRAY_FREE(&reading.observations);
}

/* For a read of 100 µs. */
static int64_t stamp_us(enum metric metric, int64_t start_us, int64_t *shared)
{
    struct feed feed = {.sensors[METRIC_ENERGY].accumulator = true};
    struct reading reading = {0};
    reading_start(&reading, NULL, &feed, METRICS_ALL);
    reading_value(&reading, metric, 1);
    reading_stamp(&reading, start_us * NS_PER_US, (start_us + 100) * NS_PER_US, shared);
    int64_t time = reading.observations.items[0].time;
    ARRAY_FREE(&reading.observations);
    return time / NS_PER_US;
}

UNIT_TEST(quick_levels_share_a_stamp_but_power_accumulators_and_late_levels_do_not)
{
    int64_t shared = 0;
    assert_int_equal(stamp_us(METRIC_BUSY, 10000, &shared), 10050);
    assert_int_equal(stamp_us(METRIC_ENERGY, 10100, &shared), 10150);
    assert_int_equal(stamp_us(METRIC_CLOCK, 10200, &shared), 10050);
    assert_int_equal(stamp_us(METRIC_POWER, 10300, &shared), 10350);
    assert_int_equal(stamp_us(METRIC_CLOCK, 15000, &shared), 15050);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_metric_has_limits_that_keep_real_values_and_drop_impossible_ones),
        cmocka_unit_test(all_ones_is_absent_only_at_the_fields_own_width),
        cmocka_unit_test(a_failure_spares_what_was_reported_and_what_was_not_asked),
        cmocka_unit_test(quick_levels_share_a_stamp_but_power_accumulators_and_late_levels_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
