pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET GLOBAL libsystemd)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET GLOBAL inih)

add_library(daemon STATIC
    account.c
    config.c
    confinement.c
    container.c
    disposal.c
    hardware/closing.c
    hardware/counters.c
    hardware/gpu_choice.c
    hardware/hardware.c
    hardware/inventory.c
    hardware/isolation.c
    hardware/launcher.c
    hardware/lease.c
    hardware/notices.c
    hardware/quarantine.c
    hardware/roster.c
    hardware/sampler.c
    hardware/selection.c
    hardware/series.c
    hardware/supervisor.c
    hardware/visibility.c
    job_cpus.c
    log.c
    notes.c
    pools/event_batch.c
    pools/pool_drain.c
    pools/pool_reader.c
    pools/ticks.c
    pools/timeline.c
    process_info.c
    record_rows.c
    service/call.c
    service/counter_access.c
    service/gpu_access.c
    service/labels.c
    service/listener.c
    service/manager.c
    service/omissions.c
    service/peer.c
    service/peer_owner.c
    service/relay.c
    service/request_calibrate.c
    service/request_hardware.c
    service/request_monitor.c
    service/request_open.c
    service/request_reels.c
    service/request_set.c
    service/request_steer.c
    service/requests.c
    service/systemd_watchdog.c
    sessions/frame_records.c
    sessions/frames.c
    sessions/incidents.c
    sessions/member.c
    sessions/membership.c
    sessions/outside_load.c
    sessions/pod_lookup.c
    sessions/query.c
    sessions/recorded_host.c
    sessions/recorded_notices.c
    sessions/recorded_series.c
    sessions/recovery.c
    sessions/reel_output.c
    sessions/rolling.c
    sessions/run.c
    sessions/run_gpus.c
    sessions/run_step.c
    sessions/run_table.c
    sessions/standby_state.c
    sessions/usage.c
    storage/claims.c
    storage/compact.c
    storage/disk.c
    storage/earlier_runs.c
    storage/free_space.c
    storage/host_history.c
    storage/incident_file.c
    storage/pod_logs.c
    storage/profiles.c
    storage/reel_part.c
    storage/replay.c
    storage/retention.c
    storage/run_files.c
    storage/standby.c
    storage/store.c
    storage/trim.c
    storage/user_view.c
    storage/write_job.c)
target_compile_definitions(daemon PRIVATE GPUREEL_SAMPLER="${GPUREEL_HELPER_DIR}/gpureel-sampler")
target_link_libraries(daemon PUBLIC proto_reel PkgConfig::SYSTEMD PkgConfig::INIH Threads::Threads rt)

add_executable(gpureeld main.c)
target_link_libraries(gpureeld PRIVATE daemon)
install(TARGETS gpureeld)
