target_sources(gpureel-sampler PRIVATE counters.c faults.c sim.c)
