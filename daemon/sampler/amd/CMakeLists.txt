# The parser stands apart, for its unit test.
add_library(sampler_amd_table STATIC table.c)

target_sources(gpureel-sampler PRIVATE
    amd.c
    apu_memory.c
    card.c
    counters/choice.c
    counters/counters.c
    counters/formulas.c
    counters/profiler_lock.c
    counters/rocprofiler.c
    device.c
    events.c
    gauges.c
    health.c
    kfd.c
    private_mutex.c
    processes.c
    rsmi.c
    table_source.c)
target_link_libraries(gpureel-sampler PRIVATE sampler_amd_table sampler_drm)
target_link_options(gpureel-sampler PRIVATE LINKER:--export-dynamic-symbol=shm_open)

# Before glibc 2.34 the shm_open that private_mutex.c passes calls on to is in librt.
target_link_options(gpureel-sampler PRIVATE LINKER:--push-state,--no-as-needed,-lrt,--pop-state)
