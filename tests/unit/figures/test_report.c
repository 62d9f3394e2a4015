/* A report leaves its runs whole. */
#include <fcntl.h>

#include "ctl/reel/load.h"
#include "ctl/render/report/json.h"
#include "tests/unit/unit.h"

static void run_load_file(struct run *run, int fd)
{
    CLEANUP(buffer_deinit) struct buffer problem = {0};
    assert_int_equal(run_open(run, fd, &problem), 0);
    assert_int_equal(run_load(run, CUT_NONE), 0);
    assert_true(run->ranges.count > 0);
}

static char *runs_report_json(struct run *runs, size_t count)
{
    CLEANUP(report_deinit) struct report report = {.wants_noise = true};
    for (size_t i = 0; i < count; i++)
        assert_int_equal(report_add(&report, &runs[i]), 0);
    report_finish(&report);
    assert_true(report.ranges.count > 0 && report.totals.energy.joules > 0);

    char *json;
    size_t size;
    FILE *out = open_memstream(&json, &size);
    report_print_json(&report, out);
    fclose(out);
    return json;
}

/* With a `count` of 2, the second run repeats the first one's time on the same GPUs. */
static void assert_reported_twice(const char *path, size_t count)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct run runs[2], fresh;
    for (size_t i = 0; i < count; i++) {
        run_load_file(&runs[i], fd);
        runs[i].overlapped = count > 1;
    }
    AUTO_FREE char *first = runs_report_json(runs, count);
    AUTO_FREE char *second = runs_report_json(runs, count);
    assert_string_equal(first, second);

    run_load_file(&fresh, fd);
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(runs[i].ranges.count, fresh.ranges.count);
        assert_memory_equal(runs[i].ranges.items, fresh.ranges.items,
                            fresh.ranges.count * sizeof(struct range));
        assert_int_equal(windows_length(&runs[i].recording), windows_length(&fresh.recording));
        assert_int_equal(runs[i].work.kernels.count, fresh.work.kernels.count);
        run_deinit(&runs[i]);
    }
    run_deinit(&fresh);
}

UNIT_TEST(a_run_can_be_reported_twice)
{
    assert_reported_twice(RELEASED_DIR "/eventful.reel", 1);
    assert_reported_twice(RELEASED_DIR "/traced.reel", 1);
}

UNIT_TEST(runs_that_overlap_can_be_reported_twice)
{
    assert_reported_twice(RELEASED_DIR "/eventful.reel", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_can_be_reported_twice),
        cmocka_unit_test(runs_that_overlap_can_be_reported_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
