"""What --trace python costs a training loop, stacks and ranges together. It needs PyTorch, and for
the GPU-bound loop a GPU to itself.

Processes of one program differ by a few percent, which would hide the cost. So a traced process
takes short blocks of steps with its tracing on and off by turns, and neighbours are compared. Off
has no hook, sample or event. Processes that were never traced are a coarse check of that.
"""
import collections
import contextlib
import importlib.util
import math
import statistics
import sys
import tempfile
import time
from pathlib import Path

from rows import judge, main, show, skip

from harness import GPUREEL, Daemon  # isort: skip

JOB = [sys.executable, Path(__file__).with_name("python_trace_job.py")]
PROCESSES = 4  # traced, and as many untraced
STUDENT_T = 3.182  # 95% with PROCESSES - 1 degrees of freedom

# The untimed steps of a block last until the threads that sample and read events have woken.
Loop = collections.namedtuple("Loop", "warm steps seconds target")
LOOPS = {"host": Loop(9, 16, 30, 3), "gpu": Loop(1, 3, 4, 1)}


def blocks(job, name, ways):
    print(name, LOOPS[name].warm, LOOPS[name].steps, *ways, file=job.stdin, flush=True)
    times = [float(word) for word in job.stdout.readline().split()]
    assert len(times) == len(ways), f"{job.args} ended"
    return times


def median_error(values):
    """Half the width of the median's 95% interval, by ranks."""
    ordered = sorted(values)
    rank = max(0, round(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1)
    return (ordered[-1 - rank] - ordered[rank]) / 2


def measure(traced, untraced, name):
    """Gives how many steps each process took with its tracing on."""
    for job in traced + untraced:
        blocks(job, name, ["off"])
    costs, off_times, off_costs = [], [], {job: [] for job in traced}
    end = time.monotonic() + LOOPS[name].seconds
    while time.monotonic() < end:
        for job, other in zip(traced, untraced):
            order = ["on", "off"] if len(off_costs[job]) % 2 else ["off", "on"]
            ways = order + order[::-1] + order[::-1] + order
            times = blocks(job, name, ways)
            on, off = ([each for each, its in zip(times, ways) if its == way]
                       for way in ("on", "off"))
            costs += [100 * (a / b - 1) for a, b in zip(on, off)]
            off_times += off
            off_costs[job].append(100 * (off[-1] / blocks(other, name, ["off"])[0] - 1))

    step = statistics.median(off_times)
    show(f"a {name}-bound step", 1e3 * step, "ms")
    judge("  slowdown", statistics.median(costs), "%", under=LOOPS[name].target)
    show("  its error, at 95%", median_error(costs), "points",
         f"{len(costs)} pairs, {1e4 * step * statistics.median(costs):.0f} us a step")
    by_process = [statistics.median(each) for each in off_costs.values()]
    show("  off, against never traced", statistics.mean(by_process), "%",
         f"+-{STUDENT_T * statistics.stdev(by_process) / math.sqrt(PROCESSES):.1f}")
    return len(costs) // PROCESSES * (LOOPS[name].warm + LOOPS[name].steps)


def python_trace():
    """PyTorch training with --trace python and without, by turns."""
    if not importlib.util.find_spec("torch"):
        return skip("both loops", "PyTorch is not installed")
    with tempfile.TemporaryDirectory(prefix="gpureel-bench-") as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=1).start()) as daemon:
        traced = [daemon.spawn(GPUREEL, "run", "--quiet", "--session", f"traced{number}",
                               "--trace", "python", "--", *JOB) for number in range(PROCESSES)]
        untraced = [daemon.spawn(*JOB) for _ in traced]
        (loops,) = {job.stdout.readline() for job in traced + untraced}
        steps = 0
        for name in LOOPS:
            if name in loops:
                steps += measure(traced, untraced, name)
            else:
                skip(f"a {name}-bound step", "PyTorch finds no GPU")
        for job in traced + untraced:
            job.stdin.close()
        assert not any(job.wait() for job in traced + untraced)

        ranges = {row["name"]: row for row in daemon.report("traced0")["ranges"]}
        assert len(ranges) == 5, ranges
        for name in "data", "forward", "backward", "optimizer":
            assert ranges[name]["count"] == steps, (ranges[name], steps)
            assert "gpu" not in loops or ranges[name]["gpu_span_count"] == steps, ranges[name]


if __name__ == "__main__":
    main(python_trace)
