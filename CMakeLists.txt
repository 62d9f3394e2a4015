cmake_minimum_required(VERSION 3.22)
project(gpureel VERSION 0.2.0 LANGUAGES C)

option(GPUREEL_TESTS "Build the tests, their fakes and the benchmarks" OFF)
option(GPUREEL_WERROR "Treat warnings as errors" OFF)
set(GPUREEL_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The programs find each other relative to themselves, so the build tree has the layout of an
# installed one, and an installed one can be moved.
if(NOT DEFINED CMAKE_INSTALL_LIBDIR) # set() would anchor a relative -D value in the working folder
    set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Libraries, relative to the prefix")
endif()
include(GNUInstallDirs)
file(RELATIVE_PATH GPUREEL_LIBRARY_DIR ${CMAKE_INSTALL_PREFIX}/ ${CMAKE_INSTALL_FULL_LIBDIR})
set(GPUREEL_HELPER_DIR libexec/gpureel)
set(GPUREEL_ADAPTER_DIR lib/gpureel)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_definitions(_GNU_SOURCE GPUREEL_RELEASE="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2
                    -Wvla -fstack-protector-strong)
add_link_options(LINKER:--as-needed LINKER:-z,relro)
if(GPUREEL_WERROR)
    add_compile_options(-Werror)
endif()
if(GPUREEL_SANITIZE)
    add_compile_options(-fsanitize=${GPUREEL_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${GPUREEL_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_search_module(MSGPACK REQUIRED IMPORTED_TARGET GLOBAL msgpack-c msgpack)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET GLOBAL libzstd)

# After `sudo cmake --install` it is root's, and its builder could not write the next one.
install(CODE "file(REMOVE [[${PROJECT_BINARY_DIR}/install_manifest.txt]])")

add_subdirectory(proto)
add_subdirectory(daemon)
add_subdirectory(daemon/sampler)
add_subdirectory(libclient)
add_subdirectory(ctl)
add_subdirectory(units)
add_subdirectory(docs/man)
install(DIRECTORY docs/ TYPE DOC PATTERN man EXCLUDE)

if(GPUREEL_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
