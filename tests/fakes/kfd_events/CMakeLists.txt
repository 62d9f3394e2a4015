# Never sanitized: it is preloaded, and so runs before a sanitizer's own start-up.
add_library(fake_kfd_events MODULE kfd.c)
target_compile_options(fake_kfd_events PRIVATE -fno-sanitize=all)
target_link_options(fake_kfd_events PRIVATE -fno-sanitize=all)
set_target_properties(fake_kfd_events PROPERTIES
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
