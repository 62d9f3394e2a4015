#include <math.h>

#include "ctl/stats/nnls.h"
#include "tests/unit/unit.h"

UNIT_TEST(a_solution_without_negative_parts_is_that_of_least_squares)
{
    double gram[] = {1, 0.99, 0, 0.99, 1, 0, 0, 0, 0}, right[] = {4.97, 4.98, 0}, solution[3];
    nnls_solve(3, gram, right, solution);
    assert_true(fabs(solution[0] - 2) < 1e-3 && fabs(solution[1] - 3) < 1e-3 && solution[2] == 0);
}

UNIT_TEST(an_unknown_that_would_be_negative_is_zero_and_the_others_make_up_for_it)
{
    double gram[] = {2, 1, 1, 2}, right[] = {0, 3}, solution[2];
    nnls_solve(2, gram, right, solution);
    assert_true(solution[0] == 0 && fabs(solution[1] - 1.5) < 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_solution_without_negative_parts_is_that_of_least_squares),
        cmocka_unit_test(an_unknown_that_would_be_negative_is_zero_and_the_others_make_up_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
