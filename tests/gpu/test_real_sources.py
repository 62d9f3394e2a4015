"""PCIe traffic, a process's load and open device files, against what a job is known to do."""
import contextlib
import csv
import glob
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import GPUREEL, PATIENCE_S, Daemon, wait_for
from sampler_driver import Sampler

SECONDS = 9


@pytest.fixture
def daemon(gpu, tmp_path):
    pytest.importorskip("torch", reason="needs PyTorch to load the GPU")
    with contextlib.closing(Daemon(tmp_path, simulate=0)) as started:
        yield started.start()


def start_job(daemon, gpu, name, *arguments, options=()):
    """A paced_job.py that is ready, in a paused session."""
    job = daemon.spawn(GPUREEL, "run", "--quiet", "--session", name, "--start-paused", *options,
                       "--", sys.executable, Path(__file__).with_name("paced_job.py"),
                       *map(str, arguments), env={"CUDA_VISIBLE_DEVICES": gpu})
    job.stdout.readline()
    return job


def record(daemon, jobs):
    """Records the jobs, by name, while they work. Gives what each did in a second."""
    for name in jobs:
        daemon.ctl("resume", name)
    time.sleep(SECONDS)
    for name in jobs:
        daemon.ctl("pause", name)
    done = {name: float(job.communicate("", PATIENCE_S)[0]) for name, job in jobs.items()}
    assert not any(daemon.report(name)["gaps"] for name in jobs)
    return done


def loads(daemon, name):
    rows = csv.DictReader(daemon.ctl("export", name, "--format", "csv").stdout.splitlines())
    return [float(row["value"]) for row in rows if row["metric"] == "process.busy"]


@pytest.mark.parametrize("options", [(), ("--counters",)], ids=["alone", "beside-counters"])
def test_bursts_of_uploads_have_their_true_mean(daemon, gpu, options):
    job = start_job(daemon, gpu, "upload", "upload", 0.03, 0.3, options=options)
    payload = record(daemon, {"upload": job})["upload"]
    metrics = daemon.report("upload")["gpus"][0]["metrics"]
    rx, tx = metrics["pcie.rx"]["mean"], metrics["pcie.tx"]["mean"]
    print("rx", rx, "tx", tx, "payload", payload)
    # The link's own headers count too.
    assert 0.97 < rx / payload < 1.2 and tx < rx / 5


def test_a_lone_process_has_its_true_load(daemon, gpu):
    duty = record(daemon, {"lone": start_job(daemon, gpu, "lone", "compute", 0.1, 0.3)})["lone"]
    print("loads", loads(daemon, "lone"), "truth", duty)
    assert len(loads(daemon, "lone")) >= SECONDS - 1
    assert statistics.mean(loads(daemon, "lone")) == pytest.approx(duty, abs=0.06)


def test_a_shared_gpus_loads_are_means_over_each_second(daemon, gpu):
    """Work that repeats every second would read 0 or 1 if the driver gave only its newest tick."""
    jobs = {"paced": start_job(daemon, gpu, "paced", "compute", 0.4, 1),
            "idle": start_job(daemon, gpu, "idle", "compute", 0, 1)}
    duty = record(daemon, jobs)["paced"]
    print("paced", loads(daemon, "paced"), "truth", duty, "idle", loads(daemon, "idle"))
    assert statistics.median(loads(daemon, "paced")) == pytest.approx(duty, abs=0.1)
    assert statistics.mean(loads(daemon, "idle")) < 0.05


def test_nsight_compute_works_beside_default_recording(daemon, gpu, tmp_path):
    if not shutil.which("ncu") or not shutil.which("nvcc"):
        pytest.skip("needs ncu and nvcc from a GPU host's CUDA toolkit")
    (tmp_path / "one.cu").write_text(
        "__global__ void one() {}\nint main() { one<<<1, 1>>>(); cudaDeviceSynchronize(); }\n")
    subprocess.run(["nvcc", "-arch=native", "-o", "one", "one.cu"], cwd=tmp_path, check=True)
    said = daemon.ctl("run", "--", "ncu", "--clock-control", "none", "--metrics",
                      "sm__cycles_active.sum", tmp_path / "one", env={"CUDA_VISIBLE_DEVICES": gpu})
    assert "sm__cycles_active.sum" in said.stdout


def nodes_open_in(pid):
    links = set()
    for link in glob.glob(f"/proc/{pid}/fd/*"):
        with contextlib.suppress(OSError):
            links.add(os.readlink(link))
    return {link for link in links if link.removeprefix("/dev/nvidia").isdigit()}


def test_a_sampler_holds_open_only_the_gpu_that_it_serves(gpu):
    with Sampler("nvidia") as sampler:
        known = [{key: each[key] for key in ("id", "pci", "node")}
                 for each in sampler.gpus().values()]
        keys = sampler.of("roster")[0]["keys"]
        assert nodes_open_in(sampler.process.pid) == {each["node"] for each in known}
    with Sampler("nvidia", known=known, elsewhere=keys) as sampler:
        assert sampler.of("roster")[0]["keys"] == keys and not sampler.gpus()
        assert not nodes_open_in(sampler.process.pid)
    with Sampler("nvidia", known=known, only=keys[-1]) as sampler:
        assert list(sampler.gpus()) == [known[-1]["id"]]
        assert nodes_open_in(sampler.process.pid) == {known[-1]["node"]}


def test_no_gpu_stays_open_after_a_run(daemon, gpu):
    def held():
        children = Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}/children")
        return set().union(*map(nodes_open_in, children.read_text().split()))

    daemon.ctl("start", "job", "--gpus", gpu)
    wait_for(lambda: len(held()) == 1, "the other GPUs to be closed")
    daemon.ctl("stop", "job")
    wait_for(lambda: not held(), "the GPU to be closed")
