# Only the headers are needed to build; the loader is found at run time.
find_path(LEVEL_ZERO_INCLUDE_DIR level_zero/zes_api.h)
if(NOT LEVEL_ZERO_INCLUDE_DIR)
    if(GPUREEL_TESTS)
        message(FATAL_ERROR "The tests need the Level Zero headers (libze-dev)")
    endif()
    message(STATUS "Leaving out Intel's GPUs and --trace level-zero: level_zero/zes_api.h was not found")
    target_sources(gpureel-sampler PRIVATE left_out.c)
    return()
endif()

# The arithmetic stands apart, for its unit test.
add_library(sampler_intel_counter STATIC sysman_counter.c)

target_sources(gpureel-sampler PRIVATE
    counters.c
    device.c
    engines.c
    gauges.c
    groups.c
    health.c
    intel.c
    loader.c
    memory.c
    metric_clock.c
    power.c
    processes.c
    streamer.c)
target_include_directories(gpureel-sampler SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
target_link_libraries(gpureel-sampler PRIVATE sampler_intel_counter sampler_drm)
