add_library(sampler_drm STATIC device.c fdinfo.c pcie_link.c usage.c)
target_link_libraries(sampler_drm PUBLIC sampler_core)
