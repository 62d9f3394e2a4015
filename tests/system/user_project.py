"""A user's program and CMake project, to build against an installed library."""

# Valid as C89 with stdbool.h, and as C++98.
SOURCE = """
#include <gpureel.h>

#ifdef __cplusplus
template <int, int> const char *name() { return "too early"; }
#endif

int main(void)
{
    struct gpureel_options options = {sizeof(struct gpureel_options), NULL, NULL, 0, 0};
    int evaluated = 0;
    struct { void (*gpureel_mark)(const char *); } table = {gpureel_mark};
    table.gpureel_mark("too early");
#ifdef __cplusplus
    ::gpureel_push(name<1, 2>());
#endif
    gpureel_count("too early", ++evaluated);
    options.flags = GPUREEL_START_PAUSED;
    if (evaluated != 1 || gpureel_begin("too early") != 0)
        return 2;
    if (gpureel_open("built", &options) != 0)
        return 1;
    gpureel_mark("linked");
    return gpureel_close();
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(user C CXX)
find_package(gpureel 0.1 REQUIRED)
add_executable(c main.c)
add_executable(c++ main.cpp)
target_link_libraries(c gpureel::gpureel)
target_link_libraries(c++ gpureel::gpureel)
"""
