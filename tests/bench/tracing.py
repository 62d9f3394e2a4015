"""What `--trace cuda` costs a training loop.
It needs PyTorch, nvcc, and the first GPU to itself."""
import contextlib
import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gpu import needs_gpu
from rows import judge, main, show, skip

from harness import GPUREEL, Daemon  # isort: skip

JOB = [sys.executable, Path(__file__).with_name("tracing_job.py")]
GPU_BOUND_JOB = [sys.executable, Path(__file__).parents[1] / "gpu/annotated_training.py", "timed"]

# One process differs from the next by a percent or two, so each way gets several.
PROCESSES, ATTACHED_PROCESSES = 4, 3
WARM_STEPS, BLOCK_STEPS = 5, 3
SECONDS = float(os.environ.get("BENCH_SECONDS", 60))


def peer_build(folder):
    library = folder / "libbare_cupti.so"
    cupti = Path(shutil.which("nvcc")).resolve().parents[1] / "extras/CUPTI"
    subprocess.run(["nvcc", "-O2", "-shared", "-Xcompiler", "-fPIC", "-cudart", "none",
                    f"-I{cupti}/include", f"-L{cupti}/lib64", "-lcupti", "-x", "c++",
                    Path(__file__).with_name("bare_cupti.cu"), "-o", library], check=True)
    return library


def steps_ask(job, count):
    print(count, file=job.stdin, flush=True)


def steps_read(job):
    times = [float(word) for word in job.stdout.readline().split()]
    assert times, f"{job.args} ended"
    return times


def step_times(jobs):
    """Lets the jobs take short turns in a random order, and gives each one's median step."""
    for job in jobs:
        steps_ask(job, WARM_STEPS)
    for job in jobs:
        steps_read(job)

    times, chance = {job: [] for job in jobs}, random.Random(1)
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        for job in chance.sample(jobs, len(jobs)):
            steps_ask(job, 1 + BLOCK_STEPS)
            times[job] += steps_read(job)[1:]  # the first finds the caches cold
    return {job: statistics.median(steps) for job, steps in times.items()}


def ways_start(daemon):
    def traced(name, number, *options):
        return daemon.spawn(GPUREEL, "run", "--session", f"{name}{number}", "--trace", "cuda",
                            *options, "--", *JOB, stderr=subprocess.DEVNULL)

    bare = {"CUDA_INJECTION64_PATH": peer_build(daemon.folder)}
    starts = {
        "alone": lambda _: daemon.spawn(*JOB),
        "kernels": lambda _: daemon.spawn(*JOB, env=bare | {"BARE_CUPTI": "kernels"}),
        "bare": lambda _: daemon.spawn(*JOB, env=bare),
        "traced": lambda number: traced("traced", number),
        "paused": lambda number: traced("paused", number, "--start-paused"),
    }
    return {way: [start(number) for number in range(PROCESSES)] for way, start in starts.items()}


@needs_gpu
def cuda_tracing():
    """--trace cuda on a loop that is bound by the host, against bare CUPTI, by turns."""
    if not shutil.which("nvcc"):
        return skip("against bare CUPTI", "nvcc, which builds the peer, is not installed")
    with tempfile.TemporaryDirectory(prefix="gpureel-bench-") as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=0).start()) as daemon:
        ways = ways_start(daemon)
        jobs = [job for started in ways.values() for job in started]
        times = step_times(jobs)
        for job in jobs:
            job.stdin.close()
        kernels, launches = map(int, ways["bare"][0].stdout.read().split())
        ways["traced"][0].wait()
        report = daemon.report("traced0")

    alone = statistics.mean(times[job] for job in ways["alone"])
    costs = {way: [100 * (times[job] / alone - 1) for job in started]
             for way, started in ways.items()}
    cost = {way: statistics.mean(each) for way, each in costs.items()}
    show("a step with no tracer", 1e3 * alone, "ms")
    for way, title in [("kernels", "bare CUPTI, without launch times"), ("bare", "bare CUPTI"),
                       ("traced", "--trace cuda"), ("paused", "--trace cuda, paused")]:
        show(title, cost[way], "% slower", f"{min(costs[way]):.1f} to {max(costs[way]):.1f}")

    ours = sum(kernel["count"] for kernel in report["kernels"])
    assert launches >= kernels > 0 and ours == kernels and not report["dropped_events"], \
        (launches, kernels, ours, report["drops"])
    judge("--trace cuda, beyond bare CUPTI", cost["traced"] - cost["bare"], "points", at_most=2)
    judge("paused, against recording", cost["paused"] / cost["traced"], "x", at_most=0.5)


@needs_gpu
def attached():
    """A loop that is bound by the GPU, under `gpureel run` and alone."""
    ways = {"alone": [], "ranges": [GPUREEL, "run", "--quiet", "--"],
            "--trace cuda": [GPUREEL, "run", "--quiet", "--trace", "cuda", "--"]}
    times = {way: [] for way in ways}
    with tempfile.TemporaryDirectory(prefix="gpureel-bench-") as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=0).start()) as daemon:
        for _, way in itertools.product(range(ATTACHED_PROCESSES), ways):
            told = subprocess.check_output([*ways[way], *GPU_BOUND_JOB], env=daemon.env())
            times[way].append(1e3 * json.loads(told)["step_s"])

    for way, steps in times.items():
        show(f"a step, {way}", statistics.median(steps), "ms",
             f"{min(steps):.1f} to {max(steps):.1f}")
    for way, limit in ("ranges", 1), ("--trace cuda", 5):
        judge(f"slowdown, {way}", 100 * (min(times[way]) / min(times["alone"]) - 1), "%",
              under=limit)


if __name__ == "__main__":
    main(cuda_tracing, attached)
