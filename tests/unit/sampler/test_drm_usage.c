#include <math.h>
#include <stdio.h>

#include "daemon/sampler/drm/usage.h"
#include "proto/base/cleanup.h"
#include "tests/unit/unit.h"

static struct drm_client parsed(const char *text)
{
    struct drm_client client;
    AUTO_FREE char *copy = strdup(text);
    assert_true(drm_client_parse(&client, copy));
    return client;
}

static void add(struct drm_usage *usage, int pid, int id, const char *keys)
{
    char text[512];
    snprintf(text, sizeof(text), "pos:\t0\ndrm-client-id:\t%d\n%s", id, keys);
    struct drm_client client = parsed(text);
    assert_int_equal(drm_usage_add(usage, pid, &client), 0);
}

/* The busy share of a process with one client, at a time in seconds. */
static double busy_at(struct drm_usage *usage, int64_t second, const char *keys)
{
    drm_usage_begin(usage, second * NS_PER_S);
    add(usage, 10, 1, keys);
    return usage->processes.items[0].busy;
}

UNIT_TEST(memory_is_the_gpus_own_counted_one_way)
{
    assert_true(parsed("drm-client-id: 1\ndrm-memory-vram: 8 KiB\ndrm-memory-gtt: 1 KiB").memory ==
                8192);
    assert_true(parsed("drm-client-id: 1\ndrm-total-local0: 9 MiB\ndrm-resident-local0: 2 MiB\n"
                       "drm-resident-local1: 512\ndrm-resident-system0: 7 MiB")
                    .memory == (2 << 20) + 512);
    assert_true(isnan(parsed("drm-client-id: 1\ndrm-total-cycles-vram: 5").memory));
}

UNIT_TEST(the_first_format_of_amdgpu_gives_memory_alone)
{
    struct drm_client client = parsed("pdev:\t0000:03:00.0\npasid:\t32771\nvram mem:\t12 kB\n"
                                      "gtt mem:\t4 kB\ngfx0:\t12.5%");
    assert_string_equal(client.pci, "0000:03:00.0");
    assert_true(client.id == 32771 && client.memory == 12 << 10 && !client.timed);
    assert_int_equal(parsed("pasid: 5\ndrm-client-id: 6\npasid: 7").id, 6);
}

UNIT_TEST(other_files_are_no_clients)
{
    struct drm_client client;
    assert_false(drm_client_parse(&client, (char[]){"pos:\t0\nflags\n\n:\ndrm-client-id:\tx"}));
}

UNIT_TEST(a_process_is_as_busy_as_its_busiest_class_over_all_its_clients)
{
    CLEANUP(drm_usage_deinit) struct drm_usage usage = {0};
    drm_usage_begin(&usage, NS_PER_S);
    add(&usage, 10, 1, "drm-engine-video: 0 ns\ndrm-engine-render: 0 ns");
    add(&usage, 10, 2, "drm-engine-render: 0 ns");
    assert_true(isnan(usage.processes.items[0].busy));

    drm_usage_begin(&usage, 2 * NS_PER_S);
    add(&usage, 10, 1,
        "drm-engine-video: 750000000 ns\ndrm-engine-capacity-video: 2\n"
        "drm-engine-render: 250000000 ns");
    add(&usage, 10, 2, "drm-engine-render: 250000000 ns");
    add(&usage, 10, 2, "drm-engine-render: 250000000 ns");
    add(&usage, 11, 2, "drm-engine-render: 250000000 ns");
    assert_int_equal(usage.processes.count, 1);
    assert_true(usage.processes.items[0].busy == 0.5);
}

UNIT_TEST(a_counter_that_steps_back_is_held)
{
    CLEANUP(drm_usage_deinit) struct drm_usage usage = {0};
    busy_at(&usage, 1, "drm-engine-copy: 1000000000 ns");
    assert_true(busy_at(&usage, 2, "drm-engine-copy: 500000000 ns") == 0);
    assert_true(busy_at(&usage, 3, "drm-engine-copy: 1250000000 ns") == 0.25);
}

UNIT_TEST(an_engine_that_amdgpu_left_out_had_run_nothing)
{
    CLEANUP(drm_usage_deinit) struct drm_usage usage = {0};
    busy_at(&usage, 1, "drm-driver: amdgpu");
    assert_true(busy_at(&usage, 2, "drm-driver: amdgpu") == 0);
    assert_true(busy_at(&usage, 3, "drm-driver: amdgpu\ndrm-engine-gfx: 125000000 ns") == 0.125);
}

UNIT_TEST(a_break_in_reading_gives_no_share_but_a_slow_pace_does)
{
    CLEANUP(drm_usage_deinit) struct drm_usage usage = {0};
    busy_at(&usage, 1, "drm-engine-gfx: 0 ns");
    assert_true(isnan(busy_at(&usage, 11, "drm-engine-gfx: 5000000000 ns")));
    assert_true(busy_at(&usage, 21, "drm-engine-gfx: 10000000000 ns") == 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_the_gpus_own_counted_one_way),
        cmocka_unit_test(the_first_format_of_amdgpu_gives_memory_alone),
        cmocka_unit_test(other_files_are_no_clients),
        cmocka_unit_test(a_process_is_as_busy_as_its_busiest_class_over_all_its_clients),
        cmocka_unit_test(a_counter_that_steps_back_is_held),
        cmocka_unit_test(an_engine_that_amdgpu_left_out_had_run_nothing),
        cmocka_unit_test(a_break_in_reading_gives_no_share_but_a_slow_pace_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
