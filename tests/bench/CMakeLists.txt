function(hot_path tracer library)
    add_executable(bench-${tracer} hot_path/main.c hot_path/${tracer}.c)
    target_link_libraries(bench-${tracer} PRIVATE ${library} proto)
endfunction()
hot_path(gpureel gpureel::gpureel)

# The peers are optional.
pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust>=2.13)
if(LTTNG_FOUND)
    hot_path(lttng PkgConfig::LTTNG)
endif()
find_package(Tracy CONFIG QUIET)
if(Tracy_FOUND)
    hot_path(tracy Tracy::TracyClient)
endif()

add_executable(bench-long-reel long_reel.c)
target_link_libraries(bench-long-reel PRIVATE daemon m)
