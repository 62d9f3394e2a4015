"""The vendors' headers, which `./dev vendors` installs in build-vendors/."""
import os
from pathlib import Path
from typing import NamedTuple

from parsing import ROOT

CONDA = ROOT / "build-vendors/conda"
DEBIAN = ROOT / "build-vendors/debian"
CUDA = CONDA / "targets/x86_64-linux/include"


class Headers(NamedTuple):
    """Headers that are read together. Two versions of one header need an entry each."""
    title: str
    folders: list
    text: str


def include(*files):
    return "".join(f"#include <{file}>\n" for file in files)


def include_any(*files):
    return "".join(f"#if __has_include(<{file}>)\n{include(file)}#endif\n" for file in files)


ITT_AS_FUNCTIONS = "#define INTEL_NO_MACRO_BODY\n#define INTEL_ITTNOTIFY_API_PRIVATE\n"

PYTHON = include("Python.h", "structmember.h")

KERNEL = Headers("Linux", [DEBIAN / "linux"], """
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
#define __packed __attribute__((packed))
""" + include("kgd_pp_interface.h", "throttle_bits.h"))

PACKAGED = [
    Headers("CUDA", [CUDA], "#define NVML_NO_UNVERSIONED_FUNC_DEFS\n" + include(
        "stdbool.h", "nvml.h", "cuda.h", "cudaProfiler.h", "cuda_runtime_api.h", "cupti.h",
        "cupti_target.h", "cupti_profiler_target.h", "cupti_pmsampling.h", "cupti_profiler_host.h",
        "nvtx3/nvToolsExt.h")),
    Headers("ITT", [CONDA / "include"], ITT_AS_FUNCTIONS + include("ittnotify.h")),
    Headers("ROCm 7", [CONDA / "include"], include("rocm_smi/rocm_smi.h", "hsa/hsa.h")),
    Headers("KFD", [CONDA / "include"], include("stdint.h", "rocm_smi/kfd_ioctl.h")),
    Headers("ROCm 5", [DEBIAN / "usr/include"], "#define __HIP_PLATFORM_AMD__\n" + include(
        "stdbool.h", "rocm_smi/rocm_smi.h", "hip/hip_runtime_api.h")),
    Headers("Level Zero and OpenCL", [], include(
        "level_zero/ze_ddi.h", "level_zero/zes_ddi.h", "level_zero/zet_ddi.h", "CL/cl_layer.h",
        "CL/cl_ext.h")),
    Headers("Python 3.8", [CONDA / "include/python3.8"], PYTHON),
    Headers("Python 3.11", [DEBIAN / "usr/include", DEBIAN / "usr/include/python3.11"], PYTHON),
    KERNEL,
]


def from_sources():
    """Headers that no package has, in the folders that VENDOR_SOURCES lists."""
    folders = [Path(folder) for folder in os.environ.get("VENDOR_SOURCES", "").split(":") if folder]
    folders += [CONDA / "include", DEBIAN / "usr/include"] if folders else []
    texts = {
        "Level Zero's source": include_any("ze_ddi.h", "zes_ddi.h", "zet_ddi.h",
                                           "layers/zel_tracing_register_cb.h"),
        "roctracer's source": include_any("roctx.h", "roctracer_roctx.h", "ext/prof_protocol.h"),
        "rocprofiler's source": "#define __HIP_PLATFORM_AMD__\n" + include_any(
            "rocprofiler-sdk/agent.h", "rocprofiler-sdk/callback_tracing.h",
            "rocprofiler-sdk/rocprofiler.h", "rocprofiler-sdk/device_counting_service.h",
            "rocprofiler-sdk/registration.h",
            "rocprofiler-sdk-roctx/roctx.h", "rocprofiler-register/rocprofiler-register.h"),
        "ITT's source": ITT_AS_FUNCTIONS + include_any("ittnotify_config.h"),
    }
    return [Headers(title, folders, text) for title, text in texts.items() if folders]
