add_executable(faulty faulty.c)
target_link_libraries(faulty PRIVATE Threads::Threads)
add_executable(layout layout.c)
target_link_libraries(layout PRIVATE gpureel::gpureel proto)
add_executable(application
    application/api.c application/load.c application/main.c application/process.c)
target_link_libraries(application PRIVATE gpureel::gpureel proto Threads::Threads)

foreach(loader early_fork_handlers unloader)
    add_executable(${loader} ${loader}.c)
    target_link_libraries(${loader} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endforeach()

add_subdirectory(annotated)
add_subdirectory(launcher)
