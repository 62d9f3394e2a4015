#include <sys/statvfs.h>

#include "daemon/config.h"
#include "daemon/storage/free_space.h"
#include "tests/unit/unit.h"

#define GIB (INT64_C(1) << 30)
#define BLOCK INT64_C(4096)

static struct statvfs disk;

/* No test can fill a file system of a terabyte, so this stands in for the C library's call. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstatvfs(int fd __attribute__((unused)), struct statvfs *status)
{
    *status = disk;
    return 0;
}

static int check(int64_t size, int64_t available, int64_t bytes)
{
    disk = (struct statvfs){
        .f_frsize = BLOCK, .f_blocks = size / BLOCK, .f_bavail = available / BLOCK};
    return free_space_check(0, KEEP_FREE_AUTO, 100, bytes);
}

UNIT_TEST(a_tenth_is_kept_and_at_most_four_gibibytes)
{
    assert_int_equal(check(10 * GIB, GIB + 2 * BLOCK, BLOCK), 0);
    assert_int_equal(check(10 * GIB, GIB, BLOCK), IN_KEPT_ROOM);
    assert_int_equal(check(1024 * GIB, 4 * GIB + 2 * BLOCK, BLOCK), 0);
    assert_int_equal(check(1024 * GIB, 4 * GIB, BLOCK), IN_KEPT_ROOM);
    assert_int_equal(check(1024 * GIB, 0, BLOCK), -ENOSPC);
}

UNIT_TEST(a_file_system_that_gives_no_size_takes_anything)
{
    assert_int_equal(check(0, 0, GIB), 0);
    assert_int_equal(check(10 * GIB, 5 * GIB, 0), 0);
    assert_int_equal(free_space_check_inodes(0, KEEP_FREE_AUTO), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tenth_is_kept_and_at_most_four_gibibytes),
        cmocka_unit_test(a_file_system_that_gives_no_size_takes_anything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
