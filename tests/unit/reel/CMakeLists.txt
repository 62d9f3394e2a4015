add_unit_tests(ctl)
