"""A PyTorch program with an idle and a busy phase, recorded and controlled from outside."""
import contextlib
import csv
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import pytest

from harness import BUILD, GPUREEL, PATIENCE_S, Daemon

MIB = 1 << 20
IDLE_S, BUSY_S, UPLOAD_S = 10, 20, 10


def absent_metrics(figures):
    """Of a report's GPU, but for those of links that the card does not have."""
    return {name for name, why in figures["absent"].items() if why != "this GPU has no NVLink"}


def ask_smi(gpu, *fields):
    text = subprocess.check_output(["nvidia-smi", "-i", gpu, "--format=csv,noheader,nounits",
                                    "--query-gpu=" + ",".join(fields)], text=True)
    return dict(zip(fields, map(float, text.split(","))))


def energy_counter(gpu):
    """A function that reads the driver's own counter, in joules."""
    nvml, device = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
    assert nvml.nvmlInit_v2() == 0
    assert nvml.nvmlDeviceGetHandleByUUID(gpu.encode(), ctypes.byref(device)) == 0

    def read():
        millijoules = ctypes.c_uint64()
        assert nvml.nvmlDeviceGetTotalEnergyConsumption(device, ctypes.byref(millijoules)) == 0
        return millijoules.value / 1000
    return read


def enter(job, phase):
    print(phase, file=job.stdin, flush=True)
    pid, rate = job.stdout.readline().split()
    return int(pid), float(rate)


def record_phases(daemon, job, gpu, seen):
    counter = energy_counter(gpu)
    seen.pid, _ = enter(job, "idle")
    time.sleep(2)
    daemon.ctl("resume", "phases")
    before = counter()
    time.sleep(IDLE_S)
    daemon.ctl("mark", "phases", "load on")
    enter(job, "busy")
    time.sleep(BUSY_S - 1)
    seen.smi_unix_ns = time.time_ns()
    seen.smi = ask_smi(gpu, "memory.used", "memory.total", "temperature.gpu", "temperature.memory",
                       "enforced.power.limit", "clocks.mem")
    time.sleep(1)
    seen.joules = counter() - before
    daemon.ctl("pause", "phases")


def record_upload(daemon, job, gpu, seen):
    enter(job, "upload")
    time.sleep(1)
    daemon.ctl("start", "upload", "--gpus", gpu)
    time.sleep(UPLOAD_S)
    daemon.ctl("stop", "upload")
    _, seen.upload_rate = enter(job, "idle")
    (seen.upload,) = daemon.report("upload")["gpus"]


@pytest.fixture(scope="module")
def seen(gpu):
    """What gpureel and the driver's own tools saw of one job."""
    pytest.importorskip("torch", reason="needs PyTorch to load the GPU")
    with tempfile.TemporaryDirectory() as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=0)) as daemon:
        daemon.start()
        job = daemon.spawn(GPUREEL, "run", "--session", "phases", "--start-paused", "--",
                           sys.executable, Path(__file__).with_name("workload.py"),
                           BUILD / "lib/libgpureel.so.1", env={"CUDA_VISIBLE_DEVICES": gpu})
        seen = types.SimpleNamespace()
        record_phases(daemon, job, gpu, seen)
        record_upload(daemon, job, gpu, seen)
        job.stdin.close()
        assert job.wait(PATIENCE_S) == 0

        if keep := os.environ.get("TEST_KEEP"):
            daemon.ctl("export", "phases", "--format", "reel", "-o", Path(keep) / "phases.reel")
            (Path(keep) / "phases.txt").write_text(daemon.ctl("report", "phases").stdout)
        seen.report = daemon.report("phases")
        (seen.gpu,) = seen.report["gpus"]
        exported = daemon.ctl("export", "phases", "--format", "csv").stdout
        seen.rows = list(csv.DictReader(exported.splitlines()))
        yield seen


def values(seen, metric, start_s, end_s):
    """Samples between two times that count from the mark."""
    (mark,) = seen.report["marks"]
    return [float(row["value"]) for row in seen.rows
            if row["metric"] == metric and start_s < float(row["time_s"]) - mark["time_s"] < end_s]


def test_every_metric_is_recorded_without_a_gap(seen, gpu):
    assert seen.gpu["id"] == gpu and not seen.report["simulated"]
    assert not absent_metrics(seen.gpu) and not seen.report["gaps"]
    assert seen.report["recorded_s"] == pytest.approx(IDLE_S + BUSY_S, abs=2)
    assert seen.gpu["metrics"]["power"]["count"] == pytest.approx(50 * seen.report["recorded_s"],
                                                                  rel=0.02)


def test_the_phases_show_in_power_and_busy(seen):
    # A reading of `busy` bears the middle of its 200 ms, so one just before the mark sees past it.
    idle, busy = (1 - IDLE_S, -0.2), (1, BUSY_S - 1)
    assert max(values(seen, "busy", *idle)) < 0.05 and min(values(seen, "busy", *busy)) > 0.9
    assert min(values(seen, "power", *busy)) > 2 * max(values(seen, "power", *idle))


@pytest.mark.parametrize("metric, field, scale, tolerance", [
    ("memory.used", "memory.used", MIB, 2), ("memory.total", "memory.total", MIB, 2),
    ("temperature", "temperature.gpu", 1, 2), ("memory.temperature", "temperature.memory", 1, 2),
    ("power.limit", "enforced.power.limit", 1, 0.01), ("memory.clock", "clocks.mem", 1e6, 1)])
def test_values_agree_with_nvidia_smi(seen, metric, field, scale, tolerance):
    nearest = min((row for row in seen.rows if row["metric"] == metric),
                  key=lambda row: abs(int(row["time_unix_ns"]) - seen.smi_unix_ns))
    print(metric, float(nearest["value"]) / scale, "nvidia-smi", seen.smi[field])
    assert float(nearest["value"]) / scale == pytest.approx(seen.smi[field], abs=tolerance)


def test_energy_agrees_with_the_drivers_counter(seen):
    integrated = seen.gpu["metrics"]["power"]["mean"] * seen.report["recorded_s"]
    print("reported", seen.gpu["energy_j"], "from power", integrated, "counter", seen.joules)
    assert seen.gpu["energy_j"] == pytest.approx(seen.joules, rel=0.03)
    assert integrated == pytest.approx(seen.joules, rel=0.03)


def test_the_programs_process_is_found(seen):
    assert {row["pid"] for row in seen.rows if row["pid"]} == {str(seen.pid)}
    assert 2 << 30 < max(values(seen, "process.memory", 1, BUSY_S)) <= seen.smi["memory.used"] * MIB
    assert statistics.median(values(seen, "process.busy", 1, BUSY_S)) > 0.8
    assert seen.gpu["shared"] is False


def test_pcie_traffic_is_that_of_a_known_copy(seen):
    rx, tx = (seen.upload["metrics"][metric]["mean"] for metric in ("pcie.rx", "pcie.tx"))
    print("rx", rx, "tx", tx, "payload", seen.upload_rate)
    # The link's own headers count too.
    assert 0.9 < rx / seen.upload_rate < 1.3 and tx < rx / 3
