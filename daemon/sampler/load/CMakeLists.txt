add_executable(gpureel-load cuda_load.c)
target_link_libraries(gpureel-load PRIVATE sampler_core)
set_target_properties(gpureel-load PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUREEL_HELPER_DIR})
install(TARGETS gpureel-load DESTINATION ${GPUREEL_HELPER_DIR})
