"""How long `gpureel run` outlasts its command."""
import os
import signal
import statistics
import subprocess
import time

from rows import judge, main, show
from vitals import bench_daemon

from harness import GPUREEL, program

RANKS = 8
SHORT_RUNS = 50
RANGES_PER_S, RANGES_S = 2_500_000, 4


def start(daemon, *command, options=()):
    """Gives the `run` once `command` is done. The job ends when its stdin is closed."""
    job = daemon.spawn(GPUREEL, "run", "--session", "job", *options, "--", "sh", "-c",
                       '"$@" >/dev/null; echo; read line; exit 3', "sh", *map(str, command),
                       stderr=subprocess.PIPE)
    job.stdout.readline()
    return job


def end(*jobs):
    """The milliseconds until all have exited and closed their pipes, and what they printed."""
    began = time.monotonic()
    for job in jobs:
        job.stdin.close()
    said = [job.stderr.read() for job in jobs]
    assert all(job.wait() == 3 for job in jobs)
    return 1000 * (time.monotonic() - began), said


def assert_whole(daemon):
    report = daemon.report("job")
    assert report["runs"][0]["exit_status"] == 3 and report["runs"][0]["state"] == "stopped"
    return report


def ending():
    """From the end of a command to the exit of `gpureel run`"""
    with bench_daemon() as daemon:
        times, said = zip(*(end(start(daemon, "true")) for _ in range(SHORT_RUNS)))
        judge("a short run, median", statistics.median(times), "ms", under=1000)
        judge(f"  of {SHORT_RUNS}, without a summary",
              sum("for the rest" not in text for text, in said), "runs", exactly=0)

        for ranks in (1, RANKS):
            jobs = [start(daemon, "true", options=["--join"]) for _ in range(ranks - 1)]
            jobs.append(start(daemon, program("bench-gpureel"), "push", RANGES_PER_S, RANGES_S,
                              options=["--join"]))
            judge(f"ten million ranges, {ranks} joined", end(*jobs)[0], "ms", under=1000)
            show("  in the report", assert_whole(daemon)["ranges"][0]["count"], "ranges")

        job = start(daemon, "true")
        os.kill(daemon.process.pid, signal.SIGSTOP)
        judge("with a frozen daemon", end(job)[0], "ms", under=1000)
        os.kill(daemon.process.pid, signal.SIGCONT)
        assert_whole(daemon)


main(ending)
