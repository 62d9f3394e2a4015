add_unit_tests(ctl)
target_link_options(render_test_output_file PRIVATE LINKER:--wrap=open)
