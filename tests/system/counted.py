"""What the tests of hardware counters share."""
from pathlib import Path

from harness import children_of, wait_for

COUNTERS = ["compute.active", "compute.occupancy", "matrix.active", "memory.read", "memory.write",
            "compute.throughput", "memory.throughput"]
DEFAULT_SET = [*COUNTERS, "matrix.flops", "vector.active", "vector.flops"]


def counter_samplers(daemon):
    def counts(pid):
        try:
            return b"-counters\0" in Path(f"/proc/{pid}/cmdline").read_bytes()
        except OSError:
            return False
    return list(filter(counts, children_of(daemon.process.pid)))


def gaps(report, words=""):
    """The gaps in the counters whose reason has these words."""
    return [gap for gap in report["gaps"] if gap["metric"] == "counters" and words in gap["reason"]]


def await_gap(daemon, name, words):
    return wait_for(lambda: gaps(daemon.report(name), words), f"a gap that says '{words}'")


def means(gpu):
    return {name: figures["mean"] for name, figures in gpu["metrics"].items()}


def offered(daemon):
    """The rows of `metrics` that are counters, by GPU and name."""
    return {(row["gpu"], row["name"]): row for row in daemon.json("metrics") if row["counter"]}
