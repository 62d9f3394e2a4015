"""What rolling adds to the daemon's CPU, and whether it stays flat."""
import contextlib
import time

from rows import cpu_s, family, judge, main, show
from vitals import Application, bench_daemon, measure, require_flat

from from_docs import Reel

TURNOVERS = 100
KEEP = "1MB"
RANGES, EVERY_S = 200, 0.01
WARM_UP = 5


def reel_start(daemon):
    with open(daemon.reel("job"), "rb") as file:
        return Reel.of_frame(file.read(1 << 16)).records[0]["start"]


def rolling():
    """A rolling and a plain session, each with 8 GPUs at 10 ms and 20,000 ranges a second."""
    with contextlib.ExitStack() as stack:
        plain, rolled = daemons = [stack.enter_context(bench_daemon()) for _ in range(2)]
        plain.ctl("start", "job", "--interval", "10ms")
        rolled.ctl("start", "job", "--interval", "10ms", "--keep", KEEP)
        apps = [Application(daemon).join("job") for daemon in daemons]
        readings, start, due = [], reel_start(rolled), time.monotonic()
        while len(readings) <= WARM_UP + TURNOVERS:
            for _ in range(10):
                for app in apps:
                    app.ranges("step", RANGES)
                time.sleep(max((due := due + EVERY_S) - time.monotonic(), 0))
            if start != (start := reel_start(rolled)):
                readings.append((time.monotonic(), measure(rolled.process.pid),
                                 *(cpu_s(*family(daemon.process.pid)) for daemon in daemons)))
        assert not rolled.report("job")["dropped_events"]

    def cost(part):
        (began, _, plain_before, before), (ended, _, plain_after, after) = part[0], part[-1]
        return ((plain_after - plain_before) / (ended - began), (after - before) / (ended - began))

    def least(part):
        return type(part[0][1])(*map(min, zip(*(reading[1] for reading in part))))

    readings = readings[WARM_UP:]
    first, last = readings[:TURNOVERS // 4], readings[-TURNOVERS // 4:]
    plain_cores, cores = cost(readings)
    show("a turnover, every", (readings[-1][0] - readings[0][0]) / TURNOVERS, "s")
    show("plain, with its samplers", 100 * plain_cores, "% of a core")
    show(f"--keep {KEEP}", 100 * cores, "% of a core")
    judge("rolling against plain", cores / plain_cores, "x", at_most=1.1)
    judge("that ratio, last quarter against first",
          cost(last)[1] / cost(last)[0] / (cost(first)[1] / cost(first)[0]), "x", at_most=1.1)
    show("the daemon's own memory, first quarter", least(first).own_kib, "KiB")
    show("last quarter", least(last).own_kib, "KiB")
    require_flat(least(first)._replace(shared_kib=float("inf")), least(last))


main(rolling)
