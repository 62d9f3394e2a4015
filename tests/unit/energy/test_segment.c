#include "tests/unit/energy/truth.h"

static const int64_t times[] = {1000 * MS, 1100 * MS, 1200 * MS, 1300 * MS};

static segment_array segments_of(const struct reel_series *series, const double values[4])
{
    segment_array segments = {0};
    segments_append_readings(
        &segments,
        &(struct readings){.series = series, .times = times, .values = values, .count = 4});
    return segments;
}

UNIT_TEST(point_samples_are_joined_by_straight_lines)
{
    CLEANUP(array_cleanup)
    segment_array segments = segments_of(&(struct reel_series){0}, (double[]){100, 200, 200, 50});
    assert_near(segments_total(&segments), 15 + 20 + 12.5, 1e-9);

    /* The first half of a rise from 100 W to 200 W. */
    struct cover cover = segments_cover(&segments, &(size_t){0}, 900 * MS, 1050 * MS);
    assert_int_equal(cover.length, 50 * MS);
    assert_near(cover.joules, 125 * 0.05, 1e-9);
}

UNIT_TEST(a_counter_gives_the_mean_power_of_each_step)
{
    CLEANUP(array_cleanup)
    segment_array segments =
        segments_of(&(struct reel_series){.accumulates = true}, (double[]){5, 15, 45, 50});
    assert_int_equal(segments.count, 3);
    assert_int_equal(segments.items[1].kind, SEGMENT_COUNTED);
    assert_near(segments.items[1].watts, 300, 1e-9);
    assert_near(segments_total(&segments), 45, 1e-9);
}

UNIT_TEST(a_characterised_sensors_smoothing_is_undone)
{
    /* A step from 100 W to 300 W, of which each sample shows half of what is left. */
    struct reel_series series = {
        .spacing = 100 * MS,
        .record = {.characterised = true, .window_ns = 100 * MS, .smoothing = 0.5}};
    CLEANUP(array_cleanup)
    segment_array segments = segments_of(&series, (double[]){100, 200, 250, 275});
    assert_int_equal(segments.count, 4);
    for (size_t i = 1; i < 4; i++) {
        assert_int_equal(segments.items[i].kind, SEGMENT_SHARP);
        assert_int_equal(segments.items[i].start, times[i] - 50 * MS);
        assert_near(segments.items[i].watts, 300, 1e-9);
    }
}

UNIT_TEST(a_late_stamp_is_moved_back_and_two_lost_samples_are_not_sharp)
{
    static const int ends_ms[] = {0, 100, 240, 300, 400, 700, 800};
    static const int aligned_ms[] = {0, 100, 200, 300, 400, 700, 800};
    CLEANUP(array_cleanup) segment_array segments = {0};
    for (size_t i = 1; i < COUNT_OF(ends_ms); i++)
        segments_append(&segments, (struct segment){ends_ms[i - 1] * MS, ends_ms[i] * MS, 100,
                                                    .kind = SEGMENT_SHARP});
    segments_align(&segments, segments.count, 100 * MS, 0);
    for (size_t i = 0; i < segments.count; i++) {
        assert_int_equal(segments.items[i].start, aligned_ms[i] * MS);
        assert_int_equal(segments.items[i].end, aligned_ms[i + 1] * MS);
        assert_int_equal(segments.items[i].kind, i == 4 ? SEGMENT_SAMPLED : SEGMENT_SHARP);
    }
}

static segment_array segments_made(const int *ends_ms, const double *watts, size_t count)
{
    segment_array segments = {0};
    for (size_t i = 0; i < count; i++)
        segments_append(&segments, (struct segment){i ? ends_ms[i - 1] * MS : 0, ends_ms[i] * MS,
                                                    watts[i], .kind = SEGMENT_SHARP});
    segments_align(&segments, count, 100 * MS, 0.2);
    return segments;
}

UNIT_TEST(a_late_sample_gets_back_what_its_echo_shows)
{
    static const int ends_ms[] = {100, 260, 300, 400, 500};
    CLEANUP(array_cleanup)
    segment_array echoed = segments_made(ends_ms, (double[]){900, 50, 140, 100, 100}, 5);
    assert_float_equal(echoed.items[1].watts, 250, 1e-3);
    assert_float_equal(echoed.items[2].watts, 100, 1e-3);

    CLEANUP(array_cleanup)
    segment_array plain = segments_made(ends_ms, (double[]){900, 250, 100, 100, 100}, 5);
    assert_float_equal(plain.items[1].watts, 250, 1e-3);

    CLEANUP(array_cleanup)
    segment_array unsettled = segments_made(ends_ms, (double[]){900, 50, 140, 100, 400}, 5);
    assert_float_equal(unsettled.items[1].watts, 50, 1e-3);
}

UNIT_TEST(a_lost_sample_lies_between_its_neighbours)
{
    /* The windows had 900, 500 and 100 W, and the sample of the second is lost. */
    CLEANUP(array_cleanup)
    segment_array segments =
        segments_made((int[]){100, 300, 400, 500, 600}, (double[]){900, 20, 100, 100, 100}, 5);
    assert_float_equal(segments.items[1].watts, 300, 1e-3);
    assert_int_equal(segments.items[1].kind, SEGMENT_SHARP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(point_samples_are_joined_by_straight_lines),
        cmocka_unit_test(a_counter_gives_the_mean_power_of_each_step),
        cmocka_unit_test(a_characterised_sensors_smoothing_is_undone),
        cmocka_unit_test(a_late_stamp_is_moved_back_and_two_lost_samples_are_not_sharp),
        cmocka_unit_test(a_late_sample_gets_back_what_its_echo_shows),
        cmocka_unit_test(a_lost_sample_lies_between_its_neighbours),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
