# gpureel_adapter(NAME SOURCE...) makes the target adapter-NAME, and of it libgpureel-NAME.so, which
# the table in ctl/job/adapters.c names. It finds libgpureel relative to itself, and stays loaded,
# since the vendors' code keeps pointers into it.
file(RELATIVE_PATH adapters_to_libdir
     ${CMAKE_INSTALL_PREFIX}/${GPUREEL_ADAPTER_DIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(GPUREEL_ADAPTER_RPATH "$ORIGIN/${adapters_to_libdir}")

function(gpureel_adapter name)
    add_library(adapter-${name} MODULE ${ARGN})
    target_link_libraries(adapter-${name} PRIVATE gpureel::gpureel Threads::Threads ${CMAKE_DL_LIBS})
    target_link_options(adapter-${name} PRIVATE LINKER:-z,nodelete LINKER:--gc-sections)
    set_target_properties(adapter-${name} PROPERTIES
        OUTPUT_NAME gpureel-${name}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUREEL_ADAPTER_DIR}
        BUILD_RPATH_USE_ORIGIN ON
        INSTALL_RPATH ${GPUREEL_ADAPTER_RPATH})
    install(TARGETS adapter-${name} DESTINATION ${GPUREEL_ADAPTER_DIR})
endfunction()

# Ranges. These declare what they need of the vendors' ABIs, and so are in every build.
add_library(adapter_ranges STATIC ranges/keyed.c ranges/label.c ranges/lanes.c ranges/registry.c)
target_link_libraries(adapter_ranges PUBLIC gpureel::gpureel proto)
gpureel_adapter(nvtx nvtx/nvtx.c)
gpureel_adapter(itt itt/itt.c)
gpureel_adapter(roctx roctx/roctx.c roctx/tracer.c ranges/preloaded.c)
gpureel_adapter(preload preload/opening.c preload/preload.c roctx/tracer.c ranges/preloaded.c)
foreach(name nvtx itt roctx preload)
    target_link_libraries(adapter-${name} PRIVATE adapter_ranges)
endforeach()
# These may run before a sanitizer's runtime has started.
set_source_files_properties(preload/preload.c ranges/preloaded.c roctx/roctx.c roctx/tracer.c
                            PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

# Kernels. The first two declare what they need of the vendors' ABIs too.
add_library(tracer STATIC ../keeper.c kernels/launches.c kernels/symbols.c kernels/tracer.c)
target_link_libraries(tracer PUBLIC proto gpureel::gpureel)

function(gpureel_tracer name)
    gpureel_adapter(${name} ${ARGN})
    target_link_libraries(adapter-${name} PRIVATE tracer)
endfunction()

gpureel_tracer(cuda cuda/activity.c cuda/cupti.c cuda/injection.c)
gpureel_tracer(rocprofiler hip/kernels.c hip/markers.c hip/tool.c)
target_link_libraries(adapter-rocprofiler PRIVATE adapter_ranges)

gpureel_tracer(level-zero level_zero/calls.c level_zero/devices.c level_zero/events.c
               level_zero/flights.c level_zero/hooks.c level_zero/lists.c level_zero/loader.c)
target_include_directories(adapter-level-zero SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})

find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h)
if(OPENCL_INCLUDE_DIR)
    gpureel_tracer(opencl
        opencl/calls.c opencl/commands.c opencl/devices.c opencl/layer.c opencl/queues.c)
    target_include_directories(adapter-opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
else()
    message(STATUS "Leaving out --trace opencl: CL/cl_layer.h was not found")
endif()
