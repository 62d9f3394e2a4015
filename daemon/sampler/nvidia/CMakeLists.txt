target_sources(gpureel-sampler PRIVATE
    cards.c counters.c cupti.c device.c gpm.c health.c mig.c nvidia.c nvml.c pcie.c pm_config.c pm_stream.c
    power.c power_buffer.c processes.c status.c)
