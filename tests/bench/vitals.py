"""For the daemon's benchmarks: a daemon of their own, and its memory, descriptors and CPU."""
import contextlib
import os
import re
import resource
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import rows  # noqa: F401, it puts tests/system on the path
from application import Application
from from_docs import Connection
from harness import Daemon, children_of, wait_for

__all__ = ["Application", "Connection", "HEADING", "bench_daemon", "measure", "measure_at_rest",
           "require_flat"]

HEADING = "own KiB  shared KiB  descriptors  mappings  CPU s"

# The allocator keeps a little of what was freed.
SLACK_KIB = 512
SLACK_MAPPINGS = 8


class Vitals(NamedTuple):
    own_kib: int
    shared_kib: int  # of the applications' pools
    descriptors: int
    mappings: int
    cpu_s: float

    def __str__(self):
        return "{:7} {:11} {:12} {:9} {:6.1f}".format(*self)


def measure(pid):
    proc = Path(f"/proc/{pid}")
    kib = dict(re.findall(r"(\w+):\s*(\d+) kB", (proc / "status").read_text()))
    ticks = (proc / "stat").read_text().rpartition(")")[2].split()[11:13]
    return Vitals(int(kib["RssAnon"]), int(kib["RssShmem"]), len(os.listdir(proc / "fd")),
                  len((proc / "maps").read_text().splitlines()),
                  sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"))


def measure_at_rest(daemon):
    """Once the sampler has gone, and the daemon sleeps with no timer left. It has no timer while it
    gives its memory back either."""
    pid = daemon.process.pid

    def has_timer():
        return any(re.search(r"it_value: \((?!0, 0)", info.read_text())
                   for info in Path(f"/proc/{pid}/fdinfo").iterdir())

    def sleeps():
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "S"

    def is_at_rest():
        with contextlib.suppress(FileNotFoundError):
            return not children_of(pid) and not has_timer() and sleeps() and not has_timer()
    wait_for(is_at_rest, "the daemon to rest")
    return measure(pid)


def require_flat(first, last):
    slack = Vitals(SLACK_KIB, 0, 0, SLACK_MAPPINGS, float("inf"))
    grown = [f"{name} from {before} to {after}"
             for name, before, after, allowed in zip(Vitals._fields, first, last, slack)
             if after - before > allowed]
    if grown:
        sys.exit(f"Not flat: {', '.join(grown)}")


@contextlib.contextmanager
def bench_daemon(simulate=8, **options):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory(prefix="gpureel-bench-") as folder:
        with contextlib.closing(Daemon(Path(folder), simulate, **options)) as daemon:
            yield daemon.start()
