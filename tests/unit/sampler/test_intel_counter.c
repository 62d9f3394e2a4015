#include <math.h>

#include "daemon/sampler/intel/sysman_counter.h"
#include "tests/unit/unit.h"

#define RESET (-1)

/* The joules gained in a tenth of a second, or RESET. */
static int64_t gain(uint64_t joules_before, uint64_t joules_now)
{
    uint64_t microjoules;
    return intel_energy_gain((struct intel_counter){joules_before * 1000000, 5000000},
                             (struct intel_counter){joules_now * 1000000, 5100000}, &microjoules)
               ? (int64_t)microjoules / 1000000
               : RESET;
}

UNIT_TEST(a_fall_is_a_wrap_only_if_a_gpu_could_have_drawn_that)
{
    assert_int_equal(gain(22000000, 22000030), 30);
    assert_int_equal(gain(262140, 16), 20);
    assert_int_equal(gain(22000000, 200), RESET);
    assert_int_equal(gain(262145, 10), RESET);
    assert_int_equal(gain(200000, 10), RESET);
    assert_int_equal(gain(200, 22000000), RESET);
}

UNIT_TEST(a_counter_or_clock_that_starts_again_has_no_rate)
{
    struct intel_counter before = {1000, 2000};
    assert_true(intel_counter_rate(before, (struct intel_counter){1100, 2400}) == 0.25);
    assert_true(isnan(intel_counter_rate(before, (struct intel_counter){900, 2400})));
    assert_true(isnan(intel_counter_rate(before, (struct intel_counter){1100, 2000})));
    assert_false(intel_energy_gain(before, (struct intel_counter){1100, 100}, &(uint64_t){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fall_is_a_wrap_only_if_a_gpu_could_have_drawn_that),
        cmocka_unit_test(a_counter_or_clock_that_starts_again_has_no_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
