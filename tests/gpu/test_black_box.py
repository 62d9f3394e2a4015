"""A job that gpureel did not start runs out of memory, and is reported afterwards."""
import os
import subprocess
import sys

from harness import wait_for

# It takes a tenth of the memory at a time, then what is left, and keeps filling it. It needs only
# the driver.
JOB = """
import ctypes, sys, time
cuda = ctypes.CDLL("libcuda.so.1")
context, free, total = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_size_t()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
assert cuda.cuCtxSetCurrent(context) == 0
assert cuda.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
for size in [free.value // 10] * 9 + [free.value // 11, free.value // 10]:
    block, size = ctypes.c_uint64(), ctypes.c_size_t(size)
    if status := cuda.cuMemAlloc_v2(ctypes.byref(block), size):
        sys.exit(status)
    until = time.monotonic() + 0.8
    while time.monotonic() < until:
        assert cuda.cuMemsetD8_v2(block, 1, size) == cuda.cuCtxSynchronize() == 0
"""
CUDA_ERROR_OUT_OF_MEMORY = 2


def test_the_last_minute_has_the_climb_of_its_memory_and_its_end(daemon, gpu, tmp_path):
    daemon.ctl("start", "host", "--whole-host", "--keep", "1d,2GB")
    job = subprocess.Popen([sys.executable, "-c", JOB],
                           env=os.environ | {"CUDA_VISIBLE_DEVICES": gpu})
    assert job.wait() == CUDA_ERROR_OUT_OF_MEMORY
    incident = wait_for(lambda: daemon.json("list")[-1]["incident"], "the incident")
    kept = os.environ.get("TEST_KEEP", tmp_path)
    for name, viewer in (("host", []), ("own", ["--user", os.getuid()])):
        daemon.ctl("export", "--from", "-1m", *viewer, "-o", f"{kept}/black-box-{name}.reel")
    assert (incident["cause"], incident["gpu"], incident["pid"]) == ("memory", gpu, job.pid)

    for viewer in ([], ["--user", os.getuid()]):
        report = daemon.report("--from", "-1m", *viewer)
        row, = (row for row in report["gpus"] if row["id"] == gpu)
        process, = row["processes"]
        total = row["metrics"]["memory.total"]["max"]
        assert process["pid"] == job.pid
        assert process["metrics"]["process.memory"]["max"] > 0.95 * total
        assert "memory_growth" in [finding["kind"] for finding in report["findings"]]
        ending, = report["endings"]
        assert (ending["pid"], ending["gpu"], ending["memory_full"]) == (job.pid, gpu, True)
        assert ending["climb_from_bytes"] < total / 2
