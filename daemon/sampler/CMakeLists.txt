# The core, apart from the program for the unit tests.
add_library(sampler_core STATIC
    channel.c
    counters/plan.c
    counters/rows.c
    counters/stream.c
    gpu.c
    host.c
    identification.c
    library.c
    outbox.c
    privilege.c
    reading.c
    schedule.c
    watchdog.c
    worker.c)
target_link_libraries(sampler_core PUBLIC proto Threads::Threads m ${CMAKE_DL_LIBS})

add_executable(gpureel-sampler device_files.c listening.c main.c)
foreach(name open open64 __open_2 __open64_2)
    target_link_options(gpureel-sampler PRIVATE LINKER:--export-dynamic-symbol=${name})
endforeach()
target_link_libraries(gpureel-sampler PRIVATE sampler_core)
set_target_properties(gpureel-sampler PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUREEL_HELPER_DIR})
install(TARGETS gpureel-sampler DESTINATION ${GPUREEL_HELPER_DIR})

# Each back end adds its own sources to the program.
add_subdirectory(drm)
add_subdirectory(amd)
add_subdirectory(intel)
add_subdirectory(procfs)
add_subdirectory(sim)
add_subdirectory(nvidia)
add_subdirectory(load)
