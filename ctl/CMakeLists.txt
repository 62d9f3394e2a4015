pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# All but main, so that unit tests can link it.
add_library(ctl STATIC
    analysis/absorb.c
    analysis/accumulator.c
    analysis/aliases.c
    analysis/batches.c
    analysis/belt.c
    analysis/coverage.c
    analysis/directory.c
    analysis/distribution.c
    analysis/edges.c
    analysis/energy/apportion.c
    analysis/energy/audit.c
    analysis/energy/cell.c
    analysis/energy/dispute.c
    analysis/energy/fit.c
    analysis/energy/ledger.c
    analysis/energy/levels.c
    analysis/energy/limit.c
    analysis/energy/merge.c
    analysis/energy/meter.c
    analysis/energy/pieces.c
    analysis/energy/queue.c
    analysis/gaps.c
    analysis/idle.c
    analysis/launches.c
    analysis/name_census.c
    analysis/name_folding.c
    analysis/noise.c
    analysis/occupancy.c
    analysis/overlap.c
    analysis/per.c
    analysis/range_order.c
    analysis/range_sources.c
    analysis/relay.c
    analysis/report.c
    analysis/report_add.c
    analysis/report_hosts.c
    analysis/report_noise.c
    analysis/report_notes.c
    analysis/report_omissions.c
    analysis/report_ranges.c
    analysis/report_work.c
    analysis/roofline.c
    analysis/run.c
    analysis/scan.c
    analysis/shares.c
    analysis/stream.c
    analysis/survey.c
    analysis/tail.c
    analysis/texts.c
    analysis/trail.c
    analysis/windows.c
    analysis/work.c
    cli/abridge.c
    cli/duration.c
    cli/entry.c
    cli/help.c
    cli/invocation.c
    cli/json.c
    cli/message.c
    cli/output_file.c
    cli/progress.c
    cli/quantity.c
    cli/table.c
    client/connection.c
    client/gauges.c
    client/private_daemon.c
    client/refs.c
    client/session_status.c
    client/spool.c
    client/unread_reels.c
    commands/analysed.c
    commands/compare.c
    commands/doctor.c
    commands/export.c
    commands/follow.c
    commands/hardware.c
    commands/list.c
    commands/report.c
    commands/rm.c
    commands/run.c
    commands/serve.c
    commands/session_options.c
    commands/start.c
    commands/steer.c
    commands/top.c
    commands/verbs.c
    compare/comparison.c
    compare/condition.c
    compare/kinds.c
    compare/print_json.c
    compare/print_text.c
    doctor/checkup.c
    doctor/checkup_text.c
    doctor/diagnosis.c
    doctor/variables.c
    export/chrome.c
    export/csv.c
    export/formats.c
    export/html/drawing.c
    export/html/drawing_print.c
    export/html/figures.c
    export/html/html.c
    export/html/row.c
    export/perfetto.c
    export/reel.c
    export/roofline_json.c
    export/sqlite/database.c
    export/sqlite/figures.c
    export/sqlite/sqlite.c
    export/sqlite/timeline.c
    export/trace/kernels.c
    export/trace/layout.c
    export/trace/packing.c
    export/trace/ranges.c
    export/trace/samples.c
    export/trace/trace.c
    follow/news_json.c
    follow/news_text.c
    job/adapters.c
    job/command.c
    job/exit_timer.c
    job/group_watch.c
    job/injection.c
    job/launcher.c
    job/membership.c
    job/process.c
    job/program_check.c
    job/reel_copy.c
    job/terminal.c
    report/drops.c
    report/excerpts.c
    report/json.c
    report/runs.c
    report/text.c
    report/text_headline.c
    report/text_hosts.c
    report/text_parts.c
    report/text_ranges.c
    report/text_work.c
    top/board.c)
target_compile_definitions(ctl PRIVATE
    GPUREEL_ADAPTER_DIR="${GPUREEL_ADAPTER_DIR}"
    GPUREEL_LIBRARY_PATH="${GPUREEL_LIBRARY_DIR}/libgpureel.so.1")
target_link_libraries(ctl PUBLIC proto_reel PkgConfig::JANSSON Threads::Threads m)

# Only SQLite's header is needed: the library is loaded at run time.
pkg_check_modules(SQLITE REQUIRED sqlite3)
target_include_directories(ctl PRIVATE ${SQLITE_INCLUDE_DIRS})
target_link_libraries(ctl PUBLIC ${CMAKE_DL_LIBS})

# Gives a source the file that it embeds with EMBED_TEXT.
function(embed source file)
    set_source_files_properties(${source} PROPERTIES
        COMPILE_DEFINITIONS EMBEDDED_PATH="${file}" OBJECT_DEPENDS ${file})
endfunction()
embed(export/sqlite/database.c ${CMAKE_CURRENT_SOURCE_DIR}/export/sqlite/schema.sql)
include(export/html/page/page.cmake)
embed(export/html/html.c ${CMAKE_CURRENT_BINARY_DIR}/page.html)

add_executable(gpureel main.c)
target_link_libraries(gpureel PRIVATE ctl)
install(TARGETS gpureel)

add_subdirectory(serve)
add_subdirectory(top)
