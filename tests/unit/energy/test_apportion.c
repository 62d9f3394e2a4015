#include "ctl/energy/apportion.h"
#include "tests/unit/energy/truth.h"

/* Gives the total. */
static struct energy_account load_apportion(const struct load *load,
                                            struct energy_account accounts[PHASES])
{
    CLEANUP(ledger_deinit) struct ledger ledger;
    ledger_init(&ledger, &load->run, &load->edges, accounts);
    ledger_skip(&ledger, 0, false);
    segments_apportion(&load->segments, &ledger, 400);
    ledger_skip(&ledger, TIME_LIMIT, false);
    return ledger_total(&ledger);
}

/* The ranges add up to the whole, and each error covers the truth and is at most `share` of it. */
static void assert_apportioned(const struct load *load, double share)
{
    struct energy_account accounts[PHASES] = {0};
    struct energy_account total = load_apportion(load, accounts);
    assert_near(total.joules, load->joules[HEAVY] + load->joules[LIGHT], 1e-6);
    assert_near(accounts[HEAVY].joules + accounts[LIGHT].joules, total.joules, 1e-6);
    for (int phase = 0; phase < PHASES; phase++) {
        assert_near(accounts[phase].joules, load->joules[phase], accounts[phase].error);
        assert_near(accounts[phase].error, 0, share * load->joules[phase]);
    }
}

UNIT_TEST(long_ranges_are_known_closely)
{
    CLEANUP(load_deinit) struct load load = load_make(60 * NS_PER_S, 2000, 1000);
    assert_apportioned(&load, 0.04);
}

UNIT_TEST(short_ranges_are_known_from_their_repeats)
{
    CLEANUP(load_deinit) struct load load = load_make(60 * NS_PER_S, 10, 60);
    assert_apportioned(&load, 0.2);
}

UNIT_TEST(the_error_covers_ranges_that_cannot_be_told_apart)
{
    CLEANUP(load_deinit) struct load load = load_make(60 * NS_PER_S, 50, 0);
    assert_apportioned(&load, INFINITY);
}

UNIT_TEST(the_error_covers_short_ranges_under_an_unknown_sensor)
{
    CLEANUP(load_deinit) struct load load = load_make(60 * NS_PER_S, 10, 60);
    ARRAY_FOREACH(segment, &load.segments) {
        segment->kind = SEGMENT_COUNTED;
        segment->blur_s = 0.15F;
    }
    assert_apportioned(&load, INFINITY);
}

UNIT_TEST(a_pause_is_left_out_and_a_gap_is_missing)
{
    /* The heavy range lasts 5 s, with a pause of 1 s. The light one has no readings for 2 s. */
    CLEANUP(load_deinit) struct load load = load_make(10 * NS_PER_S, 5000, 0);
    load.run.recording.count = 0;
    windows_add(&load.run.recording, 0, 1000 * MS);
    windows_add(&load.run.recording, 2000 * MS, 10000 * MS);
    ARRAY_REMOVE(&load.segments, 60, 20);

    struct energy_account accounts[PHASES] = {0};
    struct energy_account total = load_apportion(&load, accounts);
    assert_near(accounts[HEAVY].joules, 4 * 300, 1e-6);
    assert_near(accounts[HEAVY].missing_s, 0, 0);
    assert_near(accounts[LIGHT].joules, 3 * 100, 1e-6);
    assert_near(accounts[LIGHT].missing_s, 2, 1e-9);
    assert_near(total.covered_s, 7, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_ranges_are_known_closely),
        cmocka_unit_test(short_ranges_are_known_from_their_repeats),
        cmocka_unit_test(the_error_covers_ranges_that_cannot_be_told_apart),
        cmocka_unit_test(the_error_covers_short_ranges_under_an_unknown_sensor),
        cmocka_unit_test(a_pause_is_left_out_and_a_gap_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
