"""What recording a real NVIDIA GPU costs, beside nvidia-smi. It needs PyTorch, and the first GPU to
itself. TEST_BUILD may be an installed tree. With TEST_KEEP=FOLDER, the reels and nvidia-smi's
output are left there."""
import contextlib
import csv
import functools
import importlib.util
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import types
from pathlib import Path

import gpu_smi as smi
from rows import cpu_s, family, is_host_sampler, judge, main, show, skip

from counted import COUNTERS, counter_samplers  # isort: skip
from harness import BUILD, Daemon, wait_for  # isort: skip

SETTLE_S = 1
DEFAULT_S = 120  # takes in a checkpoint
SIDE_BY_SIDE_S = 30
COUNTED_S = 8
PAIRS, BLOCK_S = 20, 1.5
STUDENT_T = 2.093  # 95% with PAIRS - 1 degrees of freedom


@functools.cache
def gpu():
    return smi.first_gpu()


def needs_gpu(row):
    @functools.wraps(row)
    def guarded():
        if not gpu():
            skip("on a real GPU", "nvidia-smi is missing, or lists no GPU")
        elif not importlib.util.find_spec("torch"):
            skip("on a real GPU", "PyTorch, which loads it, is not installed")
        else:
            row()
    return guarded


def spawn_into(daemon, name, *command, **options):
    """Starts a command whose output goes to a file, and gives both."""
    with open(daemon.folder / name, "w") as output:
        return daemon.spawn(*command, stdout=output, **options), daemon.folder / name


@contextlib.contextmanager
def loaded(kind):
    """A daemon that is not yet started, and the output of the job that runs meanwhile."""
    with tempfile.TemporaryDirectory(prefix="gpureel-bench-") as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=0)) as daemon:
        job, steps = spawn_into(daemon, "steps", sys.executable,
                                Path(__file__).with_name("gpu_job.py"), kind,
                                env={"CUDA_VISIBLE_DEVICES": gpu()[0]})
        wait_for(lambda: steps.stat().st_size or job.poll() is not None, "the job's first step")
        assert job.poll() is None, "the job failed"
        yield daemon, steps
        assert job.poll() is None, "the job ended"


def require_whole(report):
    (recorded,) = report["gpus"]
    assert not report["gaps"] and not report["dropped_events"], report["gaps"]
    assert recorded["metrics"]["busy"]["max"] > 0.9, "the GPU was not loaded"
    return recorded


def samples_of(daemon, name):
    samples = {}
    for row in csv.DictReader(daemon.ctl("export", name, "--format", "csv").stdout.splitlines()):
        samples.setdefault(row["metric"], []).append((int(row["time_unix_ns"]) / 1e9,
                                                      float(row["value"])))
    return samples


def gpu_family(daemon):
    """nvidia-smi does not record the host, and host.py measures that sampler."""
    return [pid for pid in family(daemon.process.pid) if not is_host_sampler(pid)]


def record(daemon, name, seconds, commands, *options):
    """Records a session while nvidia-smi's commands run. CPU is counted, in percent of a core, only
    while all are in their stride."""
    peers = [spawn_into(daemon, f"{name}-{index}.csv", *command)
             for index, command in enumerate(commands)]
    wait_for(lambda: peers[0][1].stat().st_size, "nvidia-smi's first line")
    daemon.ctl("start", name, "--gpus", gpu()[0], *options)
    started = time.time()
    time.sleep(SETTLE_S)

    # The other vendors' samplers, which found nothing, linger for a moment.
    wait_for(lambda: len(gpu_family(daemon)) == 2, "one sampler to remain")
    pids = [*gpu_family(daemon), *(process.pid for process, _ in peers)]
    start, before = time.time(), [cpu_s(pid) for pid in pids]
    time.sleep(seconds)
    end, after = time.time(), [cpu_s(pid) for pid in pids]
    time.sleep(2 * smi.APART_S)
    stopped = time.time()
    daemon.ctl("stop", name)
    for process, _ in peers:
        assert process.poll() is None, f"{process.args} ended"
        process.terminate()
    for process, _ in peers:
        process.wait()

    if keep := os.environ.get("TEST_KEEP"):
        shutil.copy(daemon.reel(name), Path(keep) / f"{name}.reel")
        shutil.copy(peers[0][1], Path(keep) / f"{name}.csv")
    report = daemon.report(name)
    own, sampler, *theirs = (100 * (b - a) / (end - start) for a, b in zip(before, after))
    return types.SimpleNamespace(
        daemon=own, sampler=sampler, ours=own + sampler, theirs=theirs,
        seconds=report["recorded_s"], counted=(start, end), recorded=(started, stopped),
        power_hz=require_whole(report)["metrics"]["power"]["count"] / report["recorded_s"],
        samples=samples_of(daemon, name), size=daemon.reel(name).stat().st_size,
        outputs=[path.read_text() for _, path in peers])


@functools.cache
def default_recording():
    uuid = gpu()[0]
    with loaded("varied") as (daemon, _):
        return record(daemon.start(), "default", DEFAULT_S,
                      [smi.query(uuid, 100, smi.METRICS), *smi.other_queries(uuid),
                       *smi.same_readings(uuid)])


def side_by_side(name, interval_ms):
    """Both are asked for the fields that --query-gpu has."""
    with loaded("varied") as (daemon, _):
        return record(daemon.start(), name, SIDE_BY_SIDE_S,
                      [smi.query(gpu()[0], interval_ms, smi.METRICS)],
                      "--metrics", ",".join(smi.METRICS), "--interval", f"{interval_ms}ms")


def show_cpu(what, recording):
    show(what, recording.ours, "% of a core",
         f"daemon {recording.daemon:.3f}, sampler {recording.sampler:.3f}")
    show("  nvidia-smi --query-gpu", recording.theirs[0], "% of a core")


@needs_gpu
def gpu_default():
    """Default sampling of a real GPU, against nvidia-smi at -lms 100."""
    same, default = side_by_side("same", 100), default_recording()
    print(f"  {gpu()[1]}")
    show_cpu("the fields of --query-gpu", same)
    judge("  against it", same.ours / same.theirs[0], "x", under=1)

    query, *others = default.theirs[:-len(smi.PACES)]
    show_cpu("the default: also processes, PCIe and energy", default)
    judge("  of a core", default.ours, "%", under=0.6)
    show("  against it", default.ours / query, "x")
    show("  with --query-compute-apps, dmon and pmon", query + sum(others), "% of a core")
    judge("  against those", default.ours / (query + sum(others)), "x", under=0.33)
    judge("power", min(same.power_hz, default.power_hz), "samples/s", at_least=49)


def compare_readings(recording):
    lines = smi.lines_between(recording.outputs[0], *recording.counted)
    lacking = {}
    for metric, theirs in smi.readings(lines, smi.METRICS).items():
        missed, seen = smi.missed(metric, theirs, recording.samples[metric]), smi.distinct(theirs)
        fleeting = sum(first == last for first, last, _ in missed)
        if len(seen) > 1 or missed:
            show(f"  {metric}", len(seen), "readings", f"{len(missed)} missed"
                 + f", of which it saw {fleeting} in one poll only" * bool(missed))
        lacking[metric] = len(missed)
    judge("  values of memory.used that we missed", lacking.pop("memory.used"), exactly=0)
    judge("  other readings that we missed", sum(lacking.values()), exactly=0)


@needs_gpu
def gpu_fast():
    """Sampling asked for at 10 ms, against nvidia-smi at -lms 10."""
    fast = side_by_side("fast", 10)
    show_cpu("the fields of --query-gpu", fast)
    judge("  against it", fast.ours / fast.theirs[0], "x", at_most=0.25)
    compare_readings(fast)


@needs_gpu
def gpu_size():
    """The reel of a real GPU under load, against nvidia-smi's CSV without units."""
    default = default_recording()
    fields, *same = (sum(len(line) for _, line in smi.lines_between(output, *default.recorded))
                     for output in [default.outputs[0], *default.outputs[-len(smi.PACES):]])
    show("reel, with all metrics and its header", default.size / default.seconds, "B/s")
    show("CSV of --query-gpu's fields, at our rates", sum(same) / default.seconds, "B/s")
    judge("  reel against it", default.size / sum(same), "x", at_most=0.1)
    show("CSV of those fields at 100 ms", fields / default.seconds, "B/s")
    show("  reel against it", default.size / fields, "x")


def block(daemon, recorded):
    """Lets the job run, beside a recorder or beside none, and gives the start and end of that."""
    if recorded:
        daemon.start().ctl("start", "job", "--gpus", gpu()[0])
    time.sleep(0.1)  # for the driver to be done with a sampler that came or went
    start = time.monotonic()
    time.sleep(BLOCK_S)
    end = time.monotonic()
    if recorded:
        daemon.ctl("stop", "job")
        require_whole(daemon.report("job"))
        processes = family(daemon.process.pid)
        daemon.stop()
        wait_for(lambda: not any(map(is_running, processes)), "the samplers to end")
    return start, end


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def judge_slowdowns(percents, under):
    mean = statistics.mean(percents)
    margin = STUDENT_T * statistics.stdev(percents) / PAIRS ** 0.5
    show(f"slowdown, mean of {PAIRS} pairs", mean, "%", f"± {margin:.3f} at 95%")
    judge("slowdown, upper end of that interval", mean + margin, "%", under=under)


@needs_gpu
def gpu_slowdown():
    """A GPU-bound job with default sampling and with no recorder, by turns."""
    with loaded("steady") as (daemon, output):
        time.sleep(SETTLE_S)
        pairs = [{recorded: block(daemon, recorded) for recorded in (turn % 2 == 0, turn % 2 == 1)}
                 for turn in range(PAIRS)]
        ends = [float(line) for line in output.read_text().split("\n")[:-1]]

    def step_s(start, end):
        inside = [time for time in ends if start <= time <= end]
        return (inside[-1] - inside[0]) / (len(inside) - 1)

    show("a step with no recorder", 1e3 * statistics.mean(step_s(*pair[False]) for pair in pairs),
         "ms")
    judge_slowdowns([100 * (step_s(*pair[True]) / step_s(*pair[False]) - 1) for pair in pairs],
                    under=0.2)


@needs_gpu
def gpu_spans():
    """A GPU-bound loop with three ranges a step on the GPU's clock and with none, by turns."""
    with tempfile.TemporaryDirectory(prefix="gpureel-bench-") as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=0).start()) as daemon:
        found = json.loads(subprocess.check_output(
            [sys.executable, Path(__file__).parents[1] / "gpu/spanned_jobs.py", "cost"],
            env=daemon.env(GPUREEL_LIBRARY=BUILD / "lib/libgpureel.so.1")))
    assert len(found["pairs"]) == PAIRS and not found["report"]["dropped_events"]
    assert all(each["gpu_span_count"] == each["count"] for each in found["report"]["ranges"])
    show("a step with no ranges",
         1e3 * statistics.mean(bare for _, bare in found["pairs"]) / found["steps"], "ms")
    judge_slowdowns([100 * (timed / bare - 1) for timed, bare in found["pairs"]], under=1)
    show("CPU time of a range with a span", 1e6 * found["span_s"], "µs")


def counters_cpu(daemon, counters):
    """In percent of a core, at the default interval of 1 ms."""
    daemon.ctl("start", "counted", "--gpus", gpu()[0], "--counter-set", counters)
    time.sleep(SETTLE_S)
    pids = [daemon.process.pid, *counter_samplers(daemon)]
    start, before = time.monotonic(), cpu_s(*pids)
    time.sleep(COUNTED_S)
    share = (cpu_s(*pids) - before) / (time.monotonic() - start)
    daemon.ctl("stop", "counted")
    report = daemon.report("counted")
    count = require_whole(report)["metrics"]["memory.read"]["count"]
    assert count > 999 * report["recorded_s"], "samples are missing"
    return 100 * share


@needs_gpu
def gpu_counters():
    """Hardware counters at 1 kHz."""
    with loaded("steady") as (daemon, _):
        daemon.start()
        judge("the default set", counters_cpu(daemon, "default"), "% of a core", at_most=9)
        show("without FLOP/s and vector.active", counters_cpu(daemon, ",".join(COUNTERS)),
             "% of a core")
        show("the set `memory`", counters_cpu(daemon, "memory"), "% of a core")


if __name__ == "__main__":
    main(gpu_default, gpu_fast, gpu_size, gpu_slowdown, gpu_spans, gpu_counters)
