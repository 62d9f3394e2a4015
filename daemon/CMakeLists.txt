pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)

add_library(daemon STATIC
    account.c
    config.c
    config_value.c
    confinement.c
    disposal.c
    lineage.c
    log.c
    notes.c
    hardware/closing.c
    hardware/counters.c
    hardware/gpu_choice.c
    hardware/hub.c
    hardware/inventory.c
    hardware/isolation.c
    hardware/launcher.c
    hardware/lease.c
    hardware/notices.c
    hardware/roster.c
    hardware/sampler.c
    hardware/selection.c
    hardware/series.c
    hardware/strikes.c
    hardware/supervisor.c
    hardware/view.c
    hardware/visibility.c
    recording/claims.c
    recording/deck.c
    recording/fold.c
    recording/frames.c
    recording/free_space.c
    recording/member.c
    recording/placement.c
    recording/pool_drain.c
    recording/pool_names.c
    recording/pool_numbers.c
    recording/pool_open.c
    recording/pool_ranges.c
    recording/pool_reader.c
    recording/pool_work.c
    recording/recovery.c
    recording/retention.c
    recording/run.c
    recording/run_gpus.c
    recording/run_step.c
    recording/standby.c
    recording/standing.c
    recording/store.c
    recording/tape.c
    recording/ticks.c
    recording/timeline.c
    recording/track_notices.c
    recording/tracks.c
    recording/turns.c
    recording/write_job.c
    recording/writer.c
    service/call.c
    service/call_find.c
    service/counting.c
    service/gpu_access.c
    service/labels.c
    service/listener.c
    service/manager.c
    service/omissions.c
    service/opening.c
    service/peer.c
    service/relay.c
    service/request_hardware.c
    service/request_monitor.c
    service/request_reels.c
    service/request_session.c
    service/request_set.c
    service/request_steer.c
    service/requests.c
    service/sibling.c
    service/watchdog.c)
target_compile_definitions(daemon PRIVATE GPUREEL_SAMPLER="${GPUREEL_HELPER_DIR}/gpureel-sampler")
target_link_libraries(daemon PUBLIC proto_reel PkgConfig::SYSTEMD PkgConfig::INIH Threads::Threads)

add_executable(gpureeld main.c)
target_link_libraries(gpureeld PRIVATE daemon)
install(TARGETS gpureeld)
