add_library(proto STATIC
    base/amount.c
    base/array.c
    base/buffer.c
    base/clock.c
    base/descriptors.c
    base/duration.c
    base/folder.c
    base/map.c
    base/program.c
    base/sysfs.c
    base/text.c
    catalogue.c
    codec.c
    column.c
    control.c
    counters.c
    gpu_id.c
    health/events.c
    health/symptoms.c
    pci_gpus.c
    pool.c
    private_folder.c
    rank.c
    records.c
    samples.c
    sampling.c
    session_name.c
    socket_path.c
    tracers.c
    vendors.c
    visibility.c
    wire.c)
target_compile_definitions(proto PUBLIC GPUREEL_HELPER_DIR="${GPUREEL_HELPER_DIR}")
target_link_libraries(proto PUBLIC PkgConfig::MSGPACK)

# Apart from the rest, so that the client library does not need zstd.
add_library(proto_reel STATIC reel_file.c)
target_link_libraries(proto_reel PUBLIC proto PkgConfig::ZSTD)
