"""Hardware counters beside a PyTorch job. Run with -s to see the figures."""
import bisect
import contextlib
import csv
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from counted import COUNTERS, means, offered
from harness import BUILD, Daemon, wait_for
from test_real_nvidia import absent_metrics

MS = 1_000_000
SOAK_S = 60


@contextlib.contextmanager
def real_daemon(**options):
    with tempfile.TemporaryDirectory() as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=0, **options)) as made:
        yield made.start()


@pytest.fixture(scope="module")
def daemon(gpu):
    with real_daemon() as made:
        yield made


@pytest.fixture(scope="module")
def job(daemon, gpu):
    """A function that has the job run a phase. Its ranges go to the session "phases"."""
    pytest.importorskip("torch", reason="needs PyTorch to load the GPU")
    process = daemon.spawn(sys.executable, Path(__file__).with_name("counted_job.py"),
                           BUILD / "lib/libgpureel.so.1",
                           env={"CUDA_VISIBLE_DEVICES": gpu, "GPUREEL_SESSION": "phases"})

    def run(phase):
        print(phase, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())
    run("timed")
    return run


@contextlib.contextmanager
def session(daemon, gpu, name, *options):
    """Gives what `start` printed."""
    said = daemon.ctl("start", name, "--gpus", gpu, "--counters", *options).stderr
    try:
        yield said
    finally:
        daemon.ctl("stop", name)


def samples_of(daemon, name, metric):
    """The (Unix time of its window's middle, value) of each sample."""
    rows = csv.DictReader(daemon.ctl("export", name, "--format", "csv").stdout.splitlines())
    return [(int(row["time_unix_ns"]), float(row["value"])) for row in rows
            if row["metric"] == metric]


def test_metrics_offers_them_quickly(daemon, gpu):
    start = time.monotonic()
    rows = offered(daemon)
    print("metrics took", time.monotonic() - start, "s")
    assert all(rows[gpu, name]["source"] == "CUPTI PM sampling" for name in COUNTERS), rows


def test_a_copy_and_a_matrix_product_show_as_what_they_are(daemon, gpu, job):
    start = time.monotonic()
    with session(daemon, gpu, "phases") as said:
        print("live after", time.monotonic() - start, "s;", said)
        moved = job("ranges")
    if keep := os.environ.get("TEST_KEEP"):
        daemon.ctl("export", "phases", "--format", "reel", "-o", Path(keep) / "counters-run.reel")

    report = daemon.report("phases")
    ranges = {each["name"]: each for each in report["ranges"]}
    copy, product = means(ranges["copy"]), means(ranges["matrix product"])
    counted = (copy["memory.read"] + copy["memory.write"]) * ranges["copy"]["wall_s"]
    for figures in (copy, product):
        print({name: figures.get(name) for name in COUNTERS})
    print("counted / moved", counted / moved)
    assert not report["gaps"] and not absent_metrics(report["gpus"][0])
    assert counted == pytest.approx(moved, rel=0.05)
    assert product["matrix.active"] > 0.5 and copy["matrix.active"] < 0.01
    peaks = [(each["memory.read"] + each["memory.write"]) / each["memory.throughput"]
             for each in (copy, product)]
    print("peak bandwidth", peaks)
    assert peaks[0] == pytest.approx(peaks[1], rel=0.01)
    assert copy["memory.throughput"] > 0.7 > 0.3 > copy["compute.throughput"]
    assert product["compute.throughput"] > 0.7 > 0.5 > product["memory.throughput"]


def edges_near(samples, start, end):
    """A burst's edges, from how full the windows at its two ends are."""
    times = [time for time, _ in samples]
    near = samples[bisect.bisect(times, start - 2 * MS):bisect.bisect(times, end + 2 * MS)]
    full = max(value for _, value in near)
    lit = [(time, value / full) for time, value in near if value > 0.01]
    return lit[0][0] + round((0.5 - lit[0][1]) * MS), lit[-1][0] + round((lit[-1][1] - 0.5) * MS)


def test_short_bursts_have_their_edges(daemon, gpu, job):
    with session(daemon, gpu, "bursts"):
        bursts = job("bursts")
    samples = samples_of(daemon, "bursts", "compute.active")
    print("bursts of", statistics.median(end - start for start, end in bursts) / MS, "ms")
    for side in (0, 1):
        errors = [(edges_near(samples, *burst)[side] - burst[side]) / MS for burst in bursts]
        error = statistics.median(map(abs, errors))
        print("edge", side, "median error", error, "ms; signed", statistics.median(errors))
        assert error <= 0.25


def test_the_job_does_not_slow(daemon, gpu, job):
    plain, counted = [], []
    for _ in range(5):
        plain.append(job("timed"))
        with session(daemon, gpu, "timed"):
            counted.append(job("timed"))
    print("plain", plain, "counted", counted)
    assert statistics.median(counted) < 1.005 * statistics.median(plain)


def test_a_vendors_names_are_recorded_and_bad_ones_left_out(daemon, gpu, job):
    names = "memory,pcie,bogus.sum,dram__bytes_read.sum,sm__cycles_active,lts__t_sectors.sum"
    with session(daemon, gpu, "names", "--counter-set", names, "--counter-interval", "100ms"):
        job("timed")
    (figures,) = daemon.report("names")["gpus"]
    print(figures["absent"], {k: v for k, v in figures["metrics"].items() if "__" in k})
    assert {name for name in absent_metrics(figures) if name[:5] != "pcie."} == {
        "bogus.sum", "sm__cycles_active"}
    assert means(figures)["dram__bytes_read.sum"] == pytest.approx(means(figures)["memory.read"])
    assert means(figures)["memory.read"] > 1e11


def test_another_sampler_is_waited_for(daemon, gpu):
    with real_daemon() as other:
        with session(daemon, gpu, "holder"):
            said = other.ctl("start", "waiter", "--gpus", gpu, "--counters").stderr
            print(said)
            assert offered(other)[gpu, "matrix.active"]["available"]
        assert "another profiler holds" in said and not daemon.report("holder")["gaps"]
        wait_for(lambda: samples_of(other, "waiter", "memory.read"), "the counters to start")


def test_nsight_compute_works_again_once_the_session_stops(daemon, gpu, tmp_path):
    if not shutil.which("ncu") or not shutil.which("nvcc"):
        pytest.skip("needs ncu and nvcc from a GPU host's CUDA toolkit")
    (tmp_path / "one.cu").write_text(
        "__global__ void one() {}\nint main() { one<<<1, 1>>>(); cudaDeviceSynchronize(); }\n")
    subprocess.run(["nvcc", "-arch=native", "-o", "one", "one.cu"], cwd=tmp_path, check=True)

    def profiles():
        result = subprocess.run(["ncu", "--clock-control", "none", "--metrics",
                                 "sm__cycles_active.sum", tmp_path / "one"], capture_output=True,
                                text=True, env=os.environ | {"CUDA_VISIBLE_DEVICES": gpu})
        return result.returncode == 0 and "sm__cycles_active.sum" in result.stdout

    # Questions keep the sampler's process alive, so it is the stream that must let go.
    with session(daemon, gpu, "before-ncu"):
        assert not profiles()
    with subprocess.Popen(["sh", "-c", f"while {BUILD}/bin/gpureel metrics; do sleep 1; done"],
                          env=daemon.env(), stdout=subprocess.DEVNULL) as asker:
        try:
            assert profiles()
        finally:
            asker.terminate()


def test_gpm_stands_in_for_cupti(gpu, job, tmp_path):
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", tmp_path / "libcuda.so.1"],
                   check=True)
    hidden = ["unshare", "--mount", "sh", "-c",
              'for f in /usr/local/nvidia/lib64/libcuda.so.1; do [ ! -e $f ] || mount --bind $0 $f;'
              ' done; exec "$@"', tmp_path / "libcuda.so.1"]
    path = os.pathsep.join([str(tmp_path), os.environ.get("LD_LIBRARY_PATH", "")])
    with real_daemon(env={"LD_LIBRARY_PATH": path}, wrapper=hidden) as plain:
        with session(plain, gpu, "gpm") as said:
            start = time.time_ns()
            for _ in range(5):
                job("timed")
            end = time.time_ns()
        samples = samples_of(plain, "gpm", "matrix.active")
        print(said, means(plain.report("gpm")["gpus"][0]), [value for _, value in samples])
    busy = [value for when, value in samples if start + 300 * MS < when < end]
    assert "NVML GPM" in said and min(busy) > 0.2
    assert len(busy) == pytest.approx((end - start) / (100 * MS) - 3, abs=2)


def sustains(daemon, gpu, job, interval_us, seconds):
    """Whether the default set loses nothing at that interval."""
    with session(daemon, gpu, "rate", "--counter-interval", f"{interval_us}us"):
        start = time.monotonic()
        while time.monotonic() < start + seconds:
            job("timed")
    report = daemon.report("rate")
    count = report["gpus"][0]["metrics"]["compute.active"]["count"]
    kept = count * interval_us / 1e6 / report["recorded_s"]
    print(f"{1000 / interval_us:.1f} kHz: kept {kept:.5f};", len(report["gaps"]), "gaps",
          report["gaps"][:2])
    return not report["gaps"] and kept > 0.999


def test_5_khz_runs_for_a_minute_without_loss(daemon, gpu, job):
    assert sustains(daemon, gpu, job, 200, SOAK_S)


@pytest.mark.parametrize("interval_us", [125, 100])
def test_higher_rates_are_sustained_or_their_loss_is_reported(daemon, gpu, job, interval_us):
    assert sustains(daemon, gpu, job, interval_us, SOAK_S / 5) or daemon.report("rate")["gaps"]
