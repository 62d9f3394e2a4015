#include "ctl/energy/apportion.h"
#include "tests/unit/energy/truth.h"

/* Gives each phase's level, or NULL. */
static void load_learn(const struct load *load, struct levels *levels,
                       const struct level *found[PHASES])
{
    struct walk walk = walk_start(&load->edges, &load->run.recording);
    levels_learn(levels, &load->segments, walk, 1, 300, 400);
    for (int phase = 0; phase < PHASES; phase++) {
        walk_step(&walk);
        found[phase] = levels_find(levels, walk.phase);
    }
}

static void assert_levels_within(const struct load *load, double watts)
{
    struct levels levels;
    const struct level *found[PHASES];
    load_learn(load, &levels, found);
    for (int phase = 0; phase < PHASES; phase++) {
        assert_non_null(found[phase]);
        assert_near(found[phase]->watts, phase_watts[phase], watts);
        assert_near(found[phase]->watts, phase_watts[phase], found[phase]->error_watts);
        assert_true(found[phase]->error_watts < 30);
    }
}

UNIT_TEST(phases_shorter_than_a_sample_are_told_apart)
{
    CLEANUP(load_deinit) struct load load = load_make(60 * NS_PER_S, 10, 60);
    assert_levels_within(&load, 0.5);
}

UNIT_TEST(noise_averages_out)
{
    CLEANUP(load_deinit) struct load load = load_make(60 * NS_PER_S, 10, 60);
    unsigned seed = 2;
    ARRAY_FOREACH(segment, &load.segments)
        segment->watts += rand_r(&seed) % 21 - 10;
    assert_levels_within(&load, 5);
}

UNIT_TEST(phases_in_step_with_the_sensor_get_no_level)
{
    CLEANUP(load_deinit) struct load load = load_make(60 * NS_PER_S, 50, 0);
    struct levels levels;
    const struct level *found[PHASES];
    load_learn(&load, &levels, found);
    assert_int_equal(levels.count, 0);
}

UNIT_TEST(a_few_repeats_teach_nothing)
{
    CLEANUP(load_deinit) struct load load = load_make(NS_PER_S, 10, 60);
    struct levels levels;
    const struct level *found[PHASES];
    load_learn(&load, &levels, found);
    assert_int_equal(levels.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(phases_shorter_than_a_sample_are_told_apart),
        cmocka_unit_test(noise_averages_out),
        cmocka_unit_test(phases_in_step_with_the_sensor_get_no_level),
        cmocka_unit_test(a_few_repeats_teach_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
