pkg_check_modules(MICROHTTPD REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.73)

# All but main and HTTP, so that unit tests can link it.
add_library(serve STATIC
    energy_total.c
    exposition.c
    page.c
    page_dcgm.c
    page_sessions.c
    pod_use.c
    snapshot.c)
target_link_libraries(serve PUBLIC ctl)

add_executable(gpureel-serve http.c main.c)
target_link_libraries(gpureel-serve PRIVATE serve PkgConfig::MICROHTTPD Threads::Threads)
set_target_properties(gpureel-serve PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GPUREEL_HELPER_DIR})
install(TARGETS gpureel-serve DESTINATION ${GPUREEL_HELPER_DIR})
