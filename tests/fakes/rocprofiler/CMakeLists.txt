add_library(fake_rocprofiler SHARED sdk.c)
target_link_libraries(fake_rocprofiler PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(fake_rocprofiler PROPERTIES
    OUTPUT_NAME rocprofiler-sdk SOVERSION 1 C_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/rocprofiler)

# A folder with no SDK in it, as in many PyTorch wheels.
add_library(fake_register SHARED register.c)
target_link_libraries(fake_register PRIVATE ${CMAKE_DL_LIBS})
add_library(fake_rocm_runtime SHARED runtime.c)
target_link_libraries(fake_rocm_runtime PRIVATE fake_register ${CMAKE_DL_LIBS})
set_target_properties(fake_register PROPERTIES OUTPUT_NAME rocprofiler-register)
set_target_properties(fake_rocm_runtime PROPERTIES OUTPUT_NAME rocm-runtime BUILD_RPATH_USE_ORIGIN ON)
set_target_properties(fake_register fake_rocm_runtime PROPERTIES
    C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/rocm_wheel)
