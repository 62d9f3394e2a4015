#include "daemon/hardware/quarantine.h"
#include "tests/unit/unit.h"

#define MINUTE (60 * NS_PER_S)

static const struct watchdog_slot power = {.gpu = "a", .source = "power"};
static const struct watchdog_slot other_power = {.gpu = "b", .source = "power"};

UNIT_TEST(a_source_is_set_aside_at_its_second_failure_and_tried_ever_more_rarely)
{
    CLEANUP(quarantine_deinit) struct quarantine quarantine = {0};
    int64_t now = MINUTE;
    quarantine_add(&quarantine, &power, "hung", now);
    quarantine_add(&quarantine, &other_power, "hung", now);
    assert_int_equal(quarantine_list(&quarantine).count, 0);

    for (int64_t aside = MINUTE; aside <= 512 * MINUTE; aside *= 2) {
        quarantine_add(&quarantine, &power, "hung", now);
        assert_int_equal(quarantine_list(&quarantine).count, 1);
        assert_string_equal(quarantine_list(&quarantine).items[0].gpu, "a");
        now += MIN(aside, 64 * MINUTE);
        assert_false(quarantine_expire(&quarantine, now - 1));
        assert_true(quarantine_expire(&quarantine, now));
        assert_int_equal(quarantine_list(&quarantine).count, 0);
    }
}

UNIT_TEST(failures_hours_apart_do_not_add_up)
{
    CLEANUP(quarantine_deinit) struct quarantine quarantine = {0};
    for (int64_t day = 1; day < 5; day++)
        quarantine_add(&quarantine, &power, "crashed", day * 1440 * MINUTE);
    assert_int_equal(quarantine_list(&quarantine).count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_source_is_set_aside_at_its_second_failure_and_tried_ever_more_rarely),
        cmocka_unit_test(failures_hours_apart_do_not_add_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
