target_sources(gpureel-sampler PRIVATE cpu_meter.c process.c process_tree.c procfs.c)
