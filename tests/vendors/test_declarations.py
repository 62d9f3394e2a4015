"""Our declarations match the vendors' headers, and the check notices when they do not."""
from check import Check

NVML = "daemon/sampler/nvidia/nvml.h"
RSMI = "daemon/sampler/amd/rsmi.c"
NVTX = "libclient/adapters/nvtx/nvtx.c"
TRACING = "libclient/adapters/cuda/cupti.h"
PYTHON = "libclient/python/native/cpython.h"
UNCOVERED = "is checked against no header"

# A file, a text in it and its replacement, and the fault that must then be found.
MISTAKES = [
    (NVML, "NV_CLOCK_MEM = 2", "NV_CLOCK_MEM = 3", "NV_CLOCK_MEM: is 3, and NVML_CLOCK_MEM is 2"),
    (NVML, "unsigned gpu, memory;", "unsigned memory, gpu;", "gpu is at 4, not 0"),
    (NVML, "int temperature;", "float temperature;", "temperature: float is not int"),
    (NVML, "char bus_id[32];", "char bus_id[32], more;", "has 72 bytes, not 68"),
    (NVML, "(*energy)(nv_device, uint64_t *)", "(*energy)(nv_device, unsigned *)",
     "nvmlDeviceGetTotalEnergyConsumption: parameter 2: unsigned int is not unsigned long long"),
    (NVML, "NV_CLOCK_SM = 1,", "NV_CLOCK_SM = 1, NV_NEW = 1,", f"NV_NEW: {UNCOVERED}"),
    (NVML, "struct nv_pci {", "struct fans { int count; }; struct nv_pci {", f"fans: {UNCOVERED}"),
    (NVML, "struct nvml {", "struct nvml { int (*fan)(nv_device);", f"fan: {UNCOVERED}"),
    (TRACING, "unused_memory[4];", "unused_memory[3];", "correlation is at 88, not 92"),
    (RSMI, "(*count)(uint32_t *count)", "(*count)(int, uint32_t *)", "has 2 parameters, not 1"),
    (RSMI, "#define RSMI_MEM_TYPE_VRAM 0", "#define RSMI_MEM_TYPE_VRAM 2", "VRAM: is 2"),
    (RSMI, "struct rsmi {", 'const char *fan = "rsmi_dev_fan_rpms_get"; struct rsmi {',
     f"rsmi_dev_fan_rpms_get: {UNCOVERED}"),
    (NVTX, "(nvt_function)default_pop", "(nvt_function)domain_pop", "nvtxRangePop: has 1 param"),
    (PYTHON, "Py_tp_new 65", "Py_tp_new 66", "Py_tp_new: is 66"),
    (PYTHON, "void *tp_dealloc;", "", "tp_vectorcall_offset is at 48, not 56"),
    (PYTHON, "ssize_t PyTuple_Size", "int PyTuple_Size", "PyTuple_Size: result: int is not long"),
    ("tests/fakes/annotations/nvtx3/nvToolsExt.h", "CORE, 7,", "CORE, 12,", "RangeEnd: is 12"),
    ("tests/system/fake_intel.py", "STACK = 1, 2, 3", "STACK = 1, 2, 4", "STACK: is 4"),
]


def test_every_declaration_matches_its_header(check):
    assert not check.faults, "\n".join(check.faults)


def test_wrong_and_uncovered_declarations_are_found(texts):
    changed = {file: texts[file] for file, *_ in MISTAKES}
    changed["daemon/sampler/nvidia/nvml.c"] = texts["daemon/sampler/nvidia/nvml.c"]
    for file, old, new, _ in MISTAKES:
        assert old in changed[file]
        changed[file] = changed[file].replace(old, new)
    faults = "\n".join(Check(changed).faults)
    assert not [fault for *_, fault in MISTAKES if fault not in faults], faults
