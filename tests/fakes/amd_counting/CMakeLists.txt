add_library(fake_kfd SHARED kfd.c)
target_link_libraries(fake_kfd PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(fake_kfd PROPERTIES
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/amd_counting)

# SDK 0 is that of ROCm 6.4, and SDK 1 that of ROCm 7.
foreach(major 0 1)
    add_library(fake_counting_${major} SHARED definitions.c sdk.c)
    target_compile_definitions(fake_counting_${major} PRIVATE SDK_MAJOR=${major})
    target_link_libraries(fake_counting_${major} PRIVATE m ${CMAKE_DL_LIBS})
    set_target_properties(fake_counting_${major} PROPERTIES
        OUTPUT_NAME rocprofiler-sdk SOVERSION ${major} C_VISIBILITY_PRESET default
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/amd_counting/${major})
endforeach()
