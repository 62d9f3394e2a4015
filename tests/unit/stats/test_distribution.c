#include <math.h>

#include "ctl/stats/distribution.h"
#include "proto/base/cleanup.h"
#include "tests/unit/unit.h"

UNIT_TEST(few_durations_give_exact_quantiles)
{
    CLEANUP(distribution_deinit) struct distribution durations = {0};
    assert_true(isnan(distribution_quantile(&durations, 0.5)));
    for (int64_t ns = 4; ns > 0; ns--)
        distribution_add(&durations, ns * 1000001);
    assert_true(distribution_quantile(&durations, 0.5) == 2500002.5);
    distribution_add(&durations, 0);
    assert_true(distribution_quantile(&durations, 0.5) == 2000002);
}

UNIT_TEST(many_stay_within_the_stated_share_at_any_size)
{
    for (int64_t step = 1; step < INT64_C(1) << 44; step *= 37) {
        CLEANUP(distribution_deinit) struct distribution durations = {0};
        for (int64_t i = 0; i <= 100000; i++)
            distribution_add(&durations, i * step);
        assert_int_equal(durations.exact.count, 0);
        for (int percent = 1; percent <= 100; percent += 11) {
            double found = distribution_quantile(&durations, percent / 100.0);
            assert_true(fabs(found / (1000.0 * percent * step) - 1) <= 0.0005);
        }
    }
}

UNIT_TEST(the_noise_of_a_few_is_students_interval)
{
    CLEANUP(distribution_deinit) struct distribution durations = {0};
    distribution_add(&durations, 100);
    assert_true(isnan(distribution_mean_noise(&durations)));
    assert_true(isnan(distribution_quantile_noise(&durations, 0.5)));
    for (int64_t ns = 200; ns <= 500; ns += 100)
        distribution_add(&durations, ns);
    assert_float_equal(distribution_mean_noise(&durations), 2.776 * sqrt(25000.0 / 5), 1e-3);
}

/* Of 400 runs whose durations lie evenly about 1 ms, and come `alike` in a row. */
static void count_intervals_that_cover(int alike, int *means, int *medians)
{
    unsigned short seed[3] = {1, 2, 3};
    *means = *medians = 0;
    for (int run = 0; run < 400; run++) {
        CLEANUP(distribution_deinit) struct distribution durations = {0};
        int64_t ns = 0;
        for (int i = 0; i < 1000; i++) {
            ns = i % alike == 0 ? llround(2e6 * erand48(seed)) : ns;
            distribution_add(&durations, ns);
        }
        *means += fabs(durations.sum / 1000 - 1e6) <= distribution_mean_noise(&durations);
        *medians += fabs(distribution_quantile(&durations, 0.5) - 1e6) <=
                    distribution_quantile_noise(&durations, 0.5);
    }
}

UNIT_TEST(the_noise_covers_the_truth_19_times_in_20_also_for_ranks_in_step)
{
    for (int alike = 1; alike <= 8; alike *= 8) {
        int means, medians;
        count_intervals_that_cover(alike, &means, &medians);
        assert_in_range(means, 368, 392);
        assert_in_range(medians, 368, 396);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_durations_give_exact_quantiles),
        cmocka_unit_test(many_stay_within_the_stated_share_at_any_size),
        cmocka_unit_test(the_noise_of_a_few_is_students_interval),
        cmocka_unit_test(the_noise_covers_the_truth_19_times_in_20_also_for_ranks_in_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
