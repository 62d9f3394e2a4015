pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

# All but main, so that unit tests can link it.
add_library(ctl STATIC
    commands/calibrate/burst_load.c
    commands/calibrate/calibrate.c
    commands/cli/allocation.c
    commands/cli/entry.c
    commands/cli/invocation.c
    commands/client/connection.c
    commands/client/gauges.c
    commands/client/gpu_health.c
    commands/client/private_daemon.c
    commands/client/reel_files.c
    commands/client/refs.c
    commands/client/session_status.c
    commands/compare.c
    commands/doctor/diagnosis.c
    commands/doctor/doctor.c
    commands/doctor/text.c
    commands/doctor/vendor_tools.c
    commands/doctor/verify.c
    commands/export.c
    commands/follow.c
    commands/hardware.c
    commands/list.c
    commands/reel_options.c
    commands/report.c
    commands/rm.c
    commands/run/adapters.c
    commands/run/command.c
    commands/run/exit_timer.c
    commands/run/group_watch.c
    commands/run/launcher.c
    commands/run/membership.c
    commands/run/process.c
    commands/run/reel_copy.c
    commands/run/run.c
    commands/serve/serve.c
    commands/session_options.c
    commands/session_verbs.c
    commands/top/dashboard.c
    commands/top/top.c
    energy/apportion.c
    energy/audit.c
    energy/backlog.c
    energy/calibration.c
    energy/ledger.c
    energy/levels.c
    energy/meter.c
    energy/model/counter_rows.c
    energy/model/observations.c
    energy/model/placement.c
    energy/model/power_model.c
    energy/segment.c
    energy/tenancy.c
    figures/aggregation.c
    figures/columns/activities.c
    figures/columns/columns.c
    figures/columns/devices.c
    figures/columns/notes.c
    figures/columns/ranges.c
    figures/columns/roofline.c
    figures/columns/summary.c
    figures/compare/comparison.c
    figures/compare/condition.c
    figures/cpu_energy.c
    figures/drops.c
    figures/frameworks.c
    figures/health.c
    figures/host_use.c
    figures/idle.c
    figures/kernels/activities.c
    figures/kernels/device_metering.c
    figures/kernels/gpu_spans.c
    figures/kernels/kernel_names.c
    figures/kernels/occupancy.c
    figures/overlap.c
    figures/own/channel_means.c
    figures/own/idle_draw.c
    figures/own/own_energy.c
    figures/own/own_power.c
    figures/own/range_parts.c
    figures/own/range_roles.c
    figures/own/tenants.c
    figures/per.c
    figures/report.c
    figures/report_add.c
    figures/report_noise.c
    figures/report_notes.c
    figures/report_ranges.c
    figures/roofline/attribution.c
    figures/roofline/roofline.c
    figures/roofline/samples.c
    figures/running_totals.c
    figures/shares.c
    figures/structure/bins.c
    figures/structure/causes.c
    figures/structure/code_lines.c
    figures/structure/endings.c
    figures/structure/feed.c
    figures/structure/gpu_state.c
    figures/structure/gpu_time.c
    figures/structure/host_activity.c
    figures/structure/host_load.c
    figures/structure/kernel_steps.c
    figures/structure/pace.c
    figures/structure/progress.c
    figures/structure/range_steps.c
    figures/structure/steady.c
    figures/structure/structure.c
    figures/structure/workers.c
    figures/tables.c
    findings/bound.c
    findings/fault.c
    findings/findings.c
    findings/hang.c
    findings/host_wait.c
    findings/input_wait.c
    findings/launch_bound.c
    findings/memory_growth.c
    findings/no_matrix_units.c
    findings/pageable_copy.c
    findings/rule.c
    findings/stall.c
    findings/startup.c
    findings/straggler.c
    findings/throttled.c
    findings/unused_gpu.c
    reel/components.c
    reel/cut.c
    reel/directory.c
    reel/edges.c
    reel/gaps.c
    reel/load.c
    reel/names/aliases.c
    reel/names/name_census.c
    reel/names/name_folding.c
    reel/precision.c
    reel/record_loader.c
    reel/run.c
    reel/scan.c
    reel/series.c
    reel/slices.c
    reel/stacks.c
    reel/stream.c
    reel/tail.c
    reel/traced_time.c
    reel/weights.c
    reel/work.c
    reel/workload.c
    render/compare/print_json.c
    render/compare/print_text.c
    render/export/chrome.c
    render/export/csv.c
    render/export/perfetto.c
    render/export/reel.c
    render/follow/updates_json.c
    render/follow/updates_text.c
    render/html/block_labels.c
    render/html/drawing.c
    render/html/html.c
    render/json.c
    render/message.c
    render/output_file.c
    render/report/explanation.c
    render/report/headline.c
    render/report/json.c
    render/report/runs.c
    render/report/text.c
    render/sqlite/database.c
    render/sqlite/sqlite.c
    render/table.c
    render/trace/layout.c
    render/trace/ranges.c
    render/trace/stacks.c
    render/trace/trace.c
    stats/distribution.c
    stats/nnls.c
    stats/noise.c
    stats/patterns.c
    stats/quantity.c
    stats/texts.c
    stats/windows.c)
target_compile_definitions(ctl PRIVATE
    GPUREEL_ADAPTER_DIR="${GPUREEL_ADAPTER_DIR}"
    GPUREEL_LIBRARY_PATH="${GPUREEL_LIBRARY_DIR}/libgpureel.so.1")
target_link_libraries(ctl PUBLIC proto_reel PkgConfig::JANSSON Threads::Threads m)

# A failed allocation ends the program: see commands/cli/allocation.h.
foreach(function malloc calloc realloc reallocarray strdup strndup setenv)
    target_link_options(ctl INTERFACE LINKER:--wrap=${function},--undefined=__wrap_${function})
endforeach()

# Only SQLite's header is needed: the library is loaded at run time.
pkg_check_modules(SQLITE REQUIRED sqlite3)
target_include_directories(ctl PRIVATE ${SQLITE_INCLUDE_DIRS})
target_link_libraries(ctl PUBLIC ${CMAKE_DL_LIBS})

# Gives a source the file that it embeds with EMBED_TEXT.
function(embed source file)
    set_source_files_properties(${source} PROPERTIES
        COMPILE_DEFINITIONS EMBEDDED_PATH="${file}" OBJECT_DEPENDS ${file})
endfunction()
embed(render/sqlite/database.c ${CMAKE_CURRENT_SOURCE_DIR}/render/sqlite/schema.sql)
include(render/html/page/page.cmake)
embed(render/html/html.c ${CMAKE_CURRENT_BINARY_DIR}/page.html)

add_executable(gpureel main.c)
target_link_libraries(gpureel PRIVATE ctl)
install(TARGETS gpureel)

add_subdirectory(commands/serve)
add_subdirectory(commands/top)
