target_sources(gpureel-sampler PRIVATE
    cards.c counters.c cupti.c device.c gpm.c mig.c nodes.c nvidia.c nvml.c pcie.c pm_config.c pm_stream.c
    power.c power_buffer.c processes.c status.c)
target_link_options(gpureel-sampler PRIVATE
    LINKER:--export-dynamic-symbol=open LINKER:--export-dynamic-symbol=open64)
