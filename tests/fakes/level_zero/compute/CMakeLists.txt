add_library(level_zero_compute SHARED commands.c device.c events.c graphs.c kernels.c memory.c)
target_include_directories(level_zero_compute SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
target_link_options(level_zero_compute PRIVATE LINKER:-Bsymbolic)
set_target_properties(level_zero_compute PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/level_zero/compute)
