#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include "daemon/disposal.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_descriptor_is_gone_before_a_child_could_inherit_it)
{
    struct disposal disposal = {0};
    for (int i = 0; i < 100; i++) {
        int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
        assert_true(fd >= 0);
        disposal_take(&disposal, fd, STDERR_FILENO);
        assert_int_equal(fcntl(fd, F_GETFD), -1);
        while (disposal_is_busy(&disposal))
            sched_yield();
    }
    disposal_deinit(&disposal);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_descriptor_is_gone_before_a_child_could_inherit_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
