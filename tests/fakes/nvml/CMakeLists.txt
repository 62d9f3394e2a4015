# A libnvidia-ml.so.1 for each generation of driver, in tests/fakes/nvml/GENERATION.
function(add_fake_nvml generation)
    add_library(fake_nvml_${generation} SHARED state.c library.c ${ARGN})
    target_link_libraries(fake_nvml_${generation} PRIVATE Threads::Threads)
    target_compile_options(fake_nvml_${generation} PRIVATE -Wno-missing-prototypes)
    set_target_properties(fake_nvml_${generation} PROPERTIES
        OUTPUT_NAME nvidia-ml SOVERSION 1 C_VISIBILITY_PRESET default
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${generation})
endfunction()

add_fake_nvml(new base.c old.c new.c gpm.c)
add_fake_nvml(old base.c old.c)
add_fake_nvml(bare base.c)
add_fake_nvml(broken)

# The CUDA driver and CUPTI over the same made-up GPUs, in tests/fakes/nvml/cupti.
add_library(fake_cuda SHARED state.c cuda.c)
add_library(fake_cupti SHARED state.c cupti_host.c cupti_sampler.c)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
foreach(fake fake_cuda fake_cupti)
    target_compile_options(${fake} PRIVATE -Wno-missing-prototypes)
    set_target_properties(${fake} PROPERTIES C_VISIBILITY_PRESET default
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/cupti)
endforeach()
