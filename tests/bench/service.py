"""What the daemon costs: with many sessions, with none, and for a command from outside."""
import contextlib
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

from rows import cpu_s, family, judge, main, show
from vitals import Application, Connection, bench_daemon, measure_at_rest

from fake_nvml import FakeNvml
from harness import GPUREEL, children_of

GPUS = 8
SESSIONS = 100
WARM_UP_S = 5
WINDOW_S = 60  # takes in a checkpoint
IDLE_S = 10
MARKS = 1000
SILENT = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]


def sessions_start(daemon, count):
    names = [f"job-{number}" for number in range(count)]
    with Connection(daemon.socket) as control:
        for name in names:
            control.ok(type="open", origin="start", name=name)
    return names


def require_all_samples(daemon, names):
    for name in names:
        daemon.ctl("stop", name)
        report = daemon.report(name)
        assert len(report["gpus"]) == GPUS and not report["gaps"], report
        for gpu in report["gpus"]:
            assert gpu["metrics"]["power"]["count"] > 0.99 * 50 * report["recorded_s"], gpu


def sessions():
    """100 sessions, each on all of 8 GPUs, against one; four daemons side by side"""
    with contextlib.ExitStack() as stack:
        counts = 1, SESSIONS
        folders = [Path(stack.enter_context(tempfile.TemporaryDirectory())) for _ in counts]
        nvmls = [FakeNvml(folder, GPUS) for folder in folders]
        daemons = [stack.enter_context(bench_daemon(simulate=0, env=nvml.env)) for nvml in nvmls]
        daemons += [stack.enter_context(bench_daemon()) for _ in counts]
        names = [sessions_start(*pair) for pair in zip(daemons, 2 * counts)]
        time.sleep(WARM_UP_S)

        families = [family(daemon.process.pid) for daemon in daemons]

        def read():
            return [time.monotonic(), *(cpu_s(*pids) for pids in families),
                    *(nvml.log.read_bytes().count(b"\n") for nvml in nvmls)]
        before = read()
        time.sleep(WINDOW_S)
        seconds, *spent, calls_one, calls_many = (b - a for a, b in zip(before, read()))
        for pair in zip(daemons, names):
            require_all_samples(*pair)

    show("calls of a fake NVML, one session", calls_one)
    show(f"calls of a fake NVML, {SESSIONS} sessions", calls_many)
    # The window's edges fall anywhere between two reads.
    judge("  against one", calls_many / calls_one, "x", at_most=1.01)
    for what, (one, many) in (("fake NVML", spent[:2]), ("simulated GPUs", spent[2:])):
        show(f"CPU with {what}, one session", 100 * one / seconds, "% of a core")
        show(f"CPU with {what}, {SESSIONS} sessions", 100 * many / seconds, "% of a core")
        judge("  against one", many / one, "x", at_most=5)


def switches(pid):
    statuses = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    return sum(int(count) for status in statuses
               for count in re.findall(r"ctxt_switches:\s*(\d+)", status))


def judge_idle(daemon, when):
    pid = daemon.process.pid
    measure_at_rest(daemon)
    before = switches(pid)
    time.sleep(IDLE_S)
    judge(f"{when}: wake-ups in {IDLE_S} s", switches(pid) - before, exactly=0)
    judge(f"{when}: children", len(children_of(pid)), exactly=0)
    judge(f"{when}: resident", daemon.status("VmRSS") / 1024, "MiB", at_most=6)


def idle():
    """A daemon with nothing to do"""
    with bench_daemon() as daemon:
        judge_idle(daemon, "new")
        names = sessions_start(daemon, SESSIONS)
        application = Application(daemon).join(names[0])
        application.ranges("step", 100_000)
        application.finish()
        for name in names:
            daemon.ctl("stop", name)
        assert daemon.report(names[0])["ranges"][0]["count"] == 100_000
        judge_idle(daemon, f"after {SESSIONS} runs")


def process_ms(command, env):
    began = time.perf_counter()
    status = os.waitpid(os.posix_spawn(command[0], command, env, file_actions=SILENT), 0)[1]
    ended = time.perf_counter()
    assert status == 0
    return (ended - began) * 1e3


def mark():
    """`gpureel mark` as a whole process, in turns with /bin/true"""
    with bench_daemon() as daemon:
        daemon.ctl("start", "job")
        commands = ["/bin/true"], [str(GPUREEL), "mark", "job", "here"]
        env = {"GPUREEL_SOCKET": str(daemon.socket)}
        turns = [[process_ms(command, env) for command in commands] for _ in range(MARKS)]
        assert len(daemon.report("job")["marks"]) == MARKS
    floor, ours = map(statistics.median, zip(*turns))
    show("/bin/true", floor, "ms")
    show("gpureel mark", ours, "ms")
    judge("  against /bin/true", ours / floor, "x", at_most=3)


main(sessions, idle, mark)
