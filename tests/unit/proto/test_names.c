/* Names of sessions, metrics, GPUs and folders. */
#include <stdio.h>
#include <sys/utsname.h>

#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/catalogue.h"
#include "proto/gpu_id.h"
#include "proto/session_name.h"
#include "proto/socket_path.h"
#include "tests/unit/unit.h"

UNIT_TEST(session_names_follow_the_rule)
{
    const char *bad[] = {NULL, "", ".a", "-a", "a/b", "a b", "a@1", "a.reel", "é", "a\n"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(session_name_is_valid(bad[i]));
    assert_true(session_name_is_valid("7a._-+:Z"));
    assert_true(session_name_is_valid("a.reels"));

    char name[SESSION_NAME_MAX + 2] = "";
    assert_true(session_name_is_valid(memset(name, 'a', SESSION_NAME_MAX)));
    assert_false(session_name_is_valid(memset(name, 'a', SESSION_NAME_MAX + 1)));
    assert_int_equal(session_ref_parse(name, &(struct session_ref){0}), -EINVAL);
}

UNIT_TEST(any_program_gives_a_valid_name)
{
    const char *cases[][2] = {
        {"/usr/bin/python3", "python3"},
        {"./.my job", "my_job"},
        {"x.reel", "x_reel"},
        {"/", "session"},
        {"[", "session"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char name[SESSION_NAME_MAX + 1];
        session_name_from_program(cases[i][0], name);
        assert_string_equal(name, cases[i][1]);
    }
}

UNIT_TEST(refs_name_a_run)
{
    struct session_ref ref;
    assert_true(session_ref_parse("a", &ref) == 0 && ref.run == RUN_LATEST);
    assert_true(session_ref_parse("a@all", &ref) == 0 && ref.run == RUN_ALL);
    assert_true(session_ref_parse("ab@12", &ref) == 0 && ref.run == 12);
    assert_string_equal(ref.name, "ab");

    const char *bad[] = {"a@", "a@0", "a@-1", "a@+1", "a@1x", "a@1@1", "a@9223372036854775808"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(session_ref_parse(bad[i], &ref), -ERANGE);
}

UNIT_TEST(metrics_are_chosen_by_name_or_family)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        assert_int_equal(catalogue_find(catalogue[metric].name), metric);
    assert_int_equal(catalogue_find("watts"), -ENOENT);
    assert_true(catalogue_list_selects(NULL, "busy"));
    assert_true(catalogue_list_selects("power, Throttle", "throttle.thermal"));
    assert_false(catalogue_list_selects("power", "power.limit"));
    assert_false(catalogue_list_selects("mem", "memory.used"));
}

static void assert_state_dir(int simulate, const char *before_host, const char *after_host)
{
    struct utsname host;
    char expected[256];
    uname(&host);
    snprintf(expected, sizeof(expected), "%s%s%s", before_host, host.nodename, after_host);
    AUTO_FREE char *found = private_daemon_state_dir(simulate);
    assert_string_equal(found, expected);
}

UNIT_TEST(private_reels_are_apart_for_each_host_and_for_simulation)
{
    setenv("HOME", "/home/ada", 1);
    setenv("XDG_STATE_HOME", "/state", 1);
    assert_state_dir(0, "/state/gpureel/", "");
    setenv("XDG_STATE_HOME", "relative", 1);
    assert_state_dir(2, "/home/ada/.local/state/gpureel/", "+sim2");
}

UNIT_TEST(the_simulated_count_is_a_small_number)
{
    const char *texts[] = {"", "2", "64", "65", "-1", "yes", "2x"};
    const int counts[] = {0, 2, 64, -EINVAL, -EINVAL, -EINVAL, -EINVAL};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        setenv("GPUREEL_SIMULATE", texts[i], 1);
        assert_int_equal(private_daemon_simulate(), counts[i]);
    }
}

UNIT_TEST(a_long_pci_domain_comes_after_every_short_one)
{
    assert_true(pci_address_compare("0000:0a:00.0", "0000:81:00.0") < 0);
    assert_true(pci_address_compare("10000:01:00.0", "8000:01:00.0") > 0);
    assert_int_equal(pci_address_compare("0000:01:00.0", "0000:01:00.0"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(session_names_follow_the_rule),
        cmocka_unit_test(any_program_gives_a_valid_name),
        cmocka_unit_test(refs_name_a_run),
        cmocka_unit_test(metrics_are_chosen_by_name_or_family),
        cmocka_unit_test(private_reels_are_apart_for_each_host_and_for_simulation),
        cmocka_unit_test(the_simulated_count_is_a_small_number),
        cmocka_unit_test(a_long_pci_domain_comes_after_every_short_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
