function(launcher runtime)
    add_executable(launcher-${runtime} main.c ${runtime}.c)
    target_link_libraries(launcher-${runtime} PRIVATE
        gpureel::gpureel fake_itt Threads::Threads ${CMAKE_DL_LIBS} ${ARGN})
endfunction()

find_library(OPENCL_LOADER OpenCL REQUIRED)
launcher(opencl ${OPENCL_LOADER})
launcher(cuda fake_cuda_tracing)
launcher(hip fake_rocprofiler)
launcher(level_zero ${LEVEL_ZERO_LOADER})
target_include_directories(launcher-level_zero SYSTEM PRIVATE ${LEVEL_ZERO_INCLUDE_DIR})

# Only `./dev vendors` has Intel's runtimes. It gives their prefix.
if(INTEL_RUNTIMES)
    launcher(unified_runtime ${INTEL_RUNTIMES}/lib/libur_loader.so)
    target_include_directories(launcher-unified_runtime SYSTEM PRIVATE ${INTEL_RUNTIMES}/include)

    enable_language(CXX)
    add_executable(sycl-example sycl.cpp)
    target_include_directories(sycl-example SYSTEM PRIVATE ${INTEL_RUNTIMES}/include)
    target_link_libraries(sycl-example PRIVATE ${INTEL_RUNTIMES}/lib/libsycl.so)
    set_target_properties(sycl-example PROPERTIES CXX_STANDARD 17 COMPILE_OPTIONS -w)
endif()
