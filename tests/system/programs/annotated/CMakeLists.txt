add_library(scene OBJECT scene.c)
target_link_libraries(scene PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# A program and its shared library, each with a copy of the client code of `api`.
function(annotated_program name api client)
    add_library(${name}-library SHARED ${api}_library.c)
    set_target_properties(${name}-library PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/lib)
    target_link_libraries(${name}-library PRIVATE ${client} Threads::Threads ${CMAKE_DL_LIBS})
    add_executable(${name} ${api}.c)
    target_link_libraries(${name} PRIVATE scene ${client} ${name}-library)
endfunction()

annotated_program(annotated-nvtx nvtx fake_nvtx)
annotated_program(annotated-itt itt fake_itt)
add_executable(annotated-roctx roctx.c)
target_link_libraries(annotated-roctx PRIVATE scene fake_roctx64)
add_executable(annotated-roctx-sdk roctx.c)
target_include_directories(annotated-roctx-sdk PRIVATE ${PROJECT_SOURCE_DIR}/tests/fakes/annotations)
target_link_libraries(annotated-roctx-sdk PRIVATE scene fake_rocm_runtime)

# The same against the vendors' own client code, where it is found; CMAKE_PREFIX_PATH says where.
find_path(NVTX_INCLUDE nvtx3/nvToolsExt.h PATHS /usr/local/cuda/include)
if(NVTX_INCLUDE)
    add_library(vendor_nvtx INTERFACE)
    target_include_directories(vendor_nvtx SYSTEM INTERFACE ${NVTX_INCLUDE})
    annotated_program(annotated-nvtx-vendor nvtx vendor_nvtx)
endif()

find_path(ITT_INCLUDE ittnotify.h)
find_library(ITT_LIBRARY libittnotify.a)
if(ITT_INCLUDE AND ITT_LIBRARY)
    add_library(vendor_itt INTERFACE)
    target_include_directories(vendor_itt SYSTEM INTERFACE ${ITT_INCLUDE})
    target_link_libraries(vendor_itt INTERFACE ${ITT_LIBRARY})
    target_link_options(vendor_itt INTERFACE LINKER:--exclude-libs,ALL)
    annotated_program(annotated-itt-vendor itt vendor_itt)
endif()
