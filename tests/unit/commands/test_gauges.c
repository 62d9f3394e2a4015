#include <math.h>

#include "ctl/commands/client/gauges.h"
#include "proto/base/clock.h"
#include "tests/unit/unit.h"

#define TENTH_NS (NS_PER_S / 10)

static struct series_record series_of(const char *metric, const char *kind)
{
    return (struct series_record){
        .id = 7, .gpu = "g", .metric = metric, .kind = kind, .interval_ns = TENTH_NS};
}

/* Hands over one sample, taken at `tenths` of a second, and gives the value at that time. */
static double value_after(struct gauges *gauges, const struct series_record *series, int64_t tenths,
                          int64_t stored)
{
    CLEANUP(samples_writer_deinit) struct samples_writer writer = {0};
    struct reply reply = {.time = tenths * TENTH_NS, .metrics = {series, 1}};
    samples_writer_add(&writer, series->id, &(struct sample){reply.time, stored}, 1);
    assert_int_equal(samples_writer_finish(&writer, &reply.samples), 0);
    assert_int_equal(gauges_take(gauges, &reply), 0);
    return gauge_value(gauges_find(gauges, series->gpu, series->metric, series->pid), reply.time);
}

UNIT_TEST(a_level_is_scaled_and_lasts_until_it_is_stale_or_absent)
{
    CLEANUP(gauges_deinit) struct gauges gauges = {0};
    struct series_record power = series_of("power", SERIES_LEVEL);
    power.decimals = 1;
    assert_true(value_after(&gauges, &power, 10, 1235) == 123.5);
    assert_true(gauge_value(gauges.all.items, 3 * NS_PER_S) == 123.5);
    assert_true(isnan(gauge_value(gauges.all.items, 5 * NS_PER_S)));

    power.reason = "the GPU is lost";
    assert_true(isnan(value_after(&gauges, &power, 11, 1235)));
}

UNIT_TEST(a_rate_needs_two_readings_with_nothing_lost_between_them)
{
    CLEANUP(gauges_deinit) struct gauges gauges = {0};
    struct series_record bytes = series_of("pcie.rx", SERIES_ACCUMULATOR);
    bytes.wrap = 1000;
    assert_true(isnan(value_after(&gauges, &bytes, 10, 900)));
    assert_float_equal(value_after(&gauges, &bytes, 11, 950), 500, 1e-3);
    assert_float_equal(value_after(&gauges, &bytes, 12, 20), 700, 1e-3);
    assert_true(isnan(value_after(&gauges, &bytes, 100, 30)));
    assert_float_equal(value_after(&gauges, &bytes, 101, 40), 100, 1e-3);
}

UNIT_TEST(energy_goes_on_through_a_wrap_a_reset_and_a_new_daemon)
{
    CLEANUP(gauges_deinit) struct gauges gauges = {0};
    struct series_record energy = series_of("energy", SERIES_ACCUMULATOR);
    energy.wrap = 1000;
    energy.rate_max = 700;
    assert_true(value_after(&gauges, &energy, 10, 980) == 0);
    assert_true(value_after(&gauges, &energy, 11, 10) == 30);
    assert_true(value_after(&gauges, &energy, 12, 0) == 30);
    assert_true(value_after(&gauges, &energy, 13, 5) == 35);

    assert_int_equal(gauges_take(&gauges, &(struct reply){0}), 0);
    assert_true(isnan(gauge_value(gauges.all.items, 13 * TENTH_NS)));
    energy.id++;
    assert_true(value_after(&gauges, &energy, 12, 0) == 35);
    assert_int_equal(gauges.all.items->fresh.count, 0);
    assert_true(value_after(&gauges, &energy, 20, 105) == 135);
}

UNIT_TEST(a_process_is_forgotten_when_it_ends)
{
    CLEANUP(gauges_deinit) struct gauges gauges = {0};
    struct series_record memory = series_of("process.memory", SERIES_LEVEL);
    for (memory.pid = 1; memory.pid < 4; memory.pid++)
        assert_true(value_after(&gauges, &memory, 10, memory.pid) == (double)memory.pid);
    assert_int_equal(gauges.all.count, 1);
    assert_null(gauges_find(&gauges, "g", "process.memory", 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_level_is_scaled_and_lasts_until_it_is_stale_or_absent),
        cmocka_unit_test(a_rate_needs_two_readings_with_nothing_lost_between_them),
        cmocka_unit_test(energy_goes_on_through_a_wrap_a_reset_and_a_new_daemon),
        cmocka_unit_test(a_process_is_forgotten_when_it_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
