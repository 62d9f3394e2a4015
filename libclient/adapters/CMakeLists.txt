# gpureel_adapter(NAME SOURCE...) makes the target adapter-NAME, and of it libgpureel-NAME.so, which
# the table in ctl/commands/run/adapters.c names. It finds libgpureel relative to itself, and stays loaded,
# since the vendors' code keeps pointers into it. It binds at once, so that in a program with an
# older libgpureel it fails to load, rather than stopping the program at a later call.
file(RELATIVE_PATH adapters_to_libdir
     ${CMAKE_INSTALL_PREFIX}/${GPUREEL_ADAPTER_DIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(GPUREEL_ADAPTER_RPATH "$ORIGIN/${adapters_to_libdir}")

function(gpureel_module name)
    add_library(adapter-${name} MODULE ${ARGN})
    target_link_options(adapter-${name} PRIVATE LINKER:-z,nodelete,-z,now LINKER:--gc-sections)
    set_target_properties(adapter-${name} PROPERTIES
        OUTPUT_NAME gpureel-${name}
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUREEL_ADAPTER_DIR})
    install(TARGETS adapter-${name} DESTINATION ${GPUREEL_ADAPTER_DIR})
endfunction()

function(gpureel_adapter name)
    gpureel_module(${name} ${ARGN})
    target_link_libraries(adapter-${name} PRIVATE
        gpureel::gpureel environment Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(adapter-${name} PROPERTIES
        BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH ${GPUREEL_ADAPTER_RPATH})
endfunction()

# For LD_PRELOAD; see shims/shim.h.
function(gpureel_shim name)
    gpureel_module(${name} shims/shim.c ${ARGN})
    target_compile_options(adapter-${name} PRIVATE -fno-sanitize=all -fno-stack-protector
                           -fno-builtin -include ${CMAKE_CURRENT_SOURCE_DIR}/shims/libc.h)
    target_link_options(adapter-${name} PRIVATE -nostdlib LINKER:-z,defs)
endfunction()

gpureel_shim(roctx shims/rocm.c shims/roctx.c)
gpureel_shim(preload shims/preload.c shims/rocm.c ../stderr_line.c)
gpureel_shim(python-path shims/python.c)
gpureel_adapter(opening preload/opening.c)
target_link_libraries(adapter-opening PRIVATE proto)

# Ranges. These declare what they need of the vendors' ABIs, and so are in every build.
add_library(adapter_ranges STATIC
    ranges/entry.c ranges/keyed.c ranges/label.c ranges/registry.c ranges/stacks.c)
target_link_libraries(adapter_ranges PUBLIC gpureel::gpureel proto)
gpureel_adapter(nvtx nvtx/nvtx.c)
gpureel_adapter(itt itt/itt.c)
foreach(name nvtx itt)
    target_link_libraries(adapter-${name} PRIVATE adapter_ranges)
endforeach()

# Kernels. The first three declare what they need of the vendors' ABIs too.
add_library(tracer STATIC
    ../listener.c ../stderr_line.c kernels/launches.c kernels/symbols.c kernels/tracer.c)
target_link_libraries(tracer PUBLIC proto gpureel::gpureel Threads::Threads ${CMAKE_DL_LIBS})

function(gpureel_tracer name)
    gpureel_adapter(${name} ${ARGN})
    target_link_libraries(adapter-${name} PRIVATE tracer)
endfunction()

gpureel_tracer(cuda cuda/activity.c cuda/collecting.c cuda/cupti.c cuda/injection.c)
gpureel_tracer(rocprofiler hip/tool.c)
gpureel_tracer(rocm rocm/roctx.c rocm/sdk.c)
foreach(name rocprofiler rocm)
    target_link_libraries(adapter-${name} PRIVATE adapter_ranges)
endforeach()

if(LEVEL_ZERO_INCLUDE_DIR)
    gpureel_shim(level-zero shims/level_zero.c)
    gpureel_tracer(level-zero-tracer level_zero/appends.c level_zero/calls.c level_zero/devices.c
                   level_zero/events.c level_zero/graphs.c level_zero/lists.c level_zero/loader.c
                   level_zero/objects.c level_zero/submissions.c)
    foreach(name level-zero level-zero-tracer)
        target_include_directories(adapter-${name} SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})
    endforeach()
endif()

find_path(OPENCL_INCLUDE_DIR CL/cl_layer.h)
if(OPENCL_INCLUDE_DIR)
    gpureel_tracer(opencl
        opencl/calls.c opencl/commands.c opencl/layer.c opencl/queues.c)
    target_include_directories(adapter-opencl SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
else()
    message(STATUS "Leaving out --trace opencl: CL/cl_layer.h was not found")
endif()

add_subdirectory(python)
