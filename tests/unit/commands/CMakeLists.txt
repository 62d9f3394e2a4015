add_unit_tests(serve)
