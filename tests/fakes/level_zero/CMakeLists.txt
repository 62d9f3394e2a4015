find_library(LEVEL_ZERO_LOADER ze_loader REQUIRED)

# Each bears the name by which it is looked for, in a folder for LD_LIBRARY_PATH.
add_library(level_zero_driver SHARED core_device.c device.c driver.c empty_tables.c hardware.c
    health.c metric_groups.c metric_streamers.c parts.c)
target_include_directories(level_zero_driver SYSTEM PUBLIC ${LEVEL_ZERO_INCLUDE_DIR})
target_link_libraries(level_zero_driver PRIVATE m)
target_link_options(level_zero_driver PRIVATE LINKER:-Bsymbolic)
set_target_properties(level_zero_driver PROPERTIES OUTPUT_NAME ze_intel_gpu SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/level_zero/driver)

add_library(level_zero_later_loader SHARED later_loader.c)
target_link_libraries(level_zero_later_loader PRIVATE level_zero_driver ${CMAKE_DL_LIBS})
target_link_options(level_zero_later_loader PRIVATE LINKER:--auxiliary=${LEVEL_ZERO_LOADER})
set_target_properties(level_zero_later_loader PROPERTIES OUTPUT_NAME ze_loader SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/level_zero/later_loader)

add_subdirectory(compute)
