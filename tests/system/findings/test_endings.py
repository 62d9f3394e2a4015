"""How a job ended: its status or signal, its place, and its GPU's memory."""
import os
import signal
import subprocess
import sys

import pytest
from pytest import approx

from annotated import hosting
from harness import GPUREEL, wait_for
from made_job import GIB, with_ranks
from made_reel import MadeReel, at, gpureel, report, ticks
from python_scripts import LIBRARY, PACKAGE

JOB = """
import gpureel, os, signal, sys
with gpureel.range("step"):
    {}
"""
DEATHS = {
    "pass": None,
    "sys.exit(3)": (3, None, "failed with status 3"),
    "raise MemoryError": (1, None, "failed with status 1"),
    "os.kill(os.getpid(), signal.SIGKILL)": (137, "SIGKILL", "was killed by SIGKILL"),
}


def job_run(daemon, statement, *under, **env):
    env = hosting() | {"PYTHONPATH": PACKAGE, "GPUREEL_LIBRARY": LIBRARY} | env
    daemon.spawn(*under, sys.executable, "-c", JOB.format(statement), env=env).wait()


@pytest.mark.parametrize("statement", DEATHS)
def test_under_run_the_status_or_signal_is_told(daemon, statement):
    job_run(daemon, statement, GPUREEL, "run", "--session", "job", "--")
    found, text = daemon.wait_stopped("job@1"), daemon.ctl("report", "job").stdout
    assert (" finished after " in text) == (not DEATHS[statement])
    assert len(found["endings"]) == bool(DEATHS[statement])
    for ending in found["endings"]:
        status, name, words = DEATHS[statement]
        assert (ending["exit_status"], ending["signal"]) == (status, name)
        assert words in text and ending["text"] in daemon.ctl("explain", "job").stdout
        assert ending["range"] == ("step" if name else None)


def test_deaths_are_told_when_the_daemon_sees_them_and_the_commands_ends_at_once(daemon):
    env = hosting() | {"PYTHONPATH": PACKAGE, "GPUREEL_LIBRARY": LIBRARY}
    script = JOB.format("print(os.getpid(), flush=True); signal.pause()")
    jobs = [daemon.spawn(GPUREEL, "run", "--quiet", "--session", f"job{i}", "--", sys.executable,
                         "-c", script, env=env, stdout=subprocess.PIPE) for i in range(4)]
    pids = [int(job.stdout.readline()) for job in jobs]
    wait_for(lambda: all(daemon.report(f"job{i}")["ranges"] for i in range(4)))
    daemon.process.send_signal(signal.SIGSTOP)
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    for job in jobs:
        job.wait()
    daemon.process.send_signal(signal.SIGCONT)
    for i, pid in enumerate(pids):
        (ending,) = daemon.wait_stopped(f"job{i}@1")["endings"]
        assert (ending["pid"], ending["range"], ending["signal"]) == (pid, "step", "SIGKILL")


@pytest.mark.parametrize("statement", DEATHS)
@pytest.mark.parametrize("started", [False, True])
def test_without_run_a_status_is_told_and_a_signal_is_an_abrupt_end(daemon, statement, started):
    if started:
        daemon.ctl("start", "job")
    job_run(daemon, statement, GPUREEL_SESSION="job")
    if started:
        daemon.ctl("stop", "job")
    found = daemon.wait_stopped("job@1")
    assert found["runs"][0]["outcome"].split()[0] == (
        "stopped" if started else "died" if DEATHS[statement] else "finished")
    assert len(found["endings"]) == bool(DEATHS[statement])
    for ending in found["endings"]:
        status, name, words = DEATHS[statement]
        assert (ending["exit_status"], ending["signal"]) == (None if name else status, None)
        assert ("ended abruptly" if name else words) in ending["text"]


WORKERS = """
import gpureel, multiprocessing, os, signal, subprocess, sys
def work(last=int):
    with gpureel.range("work"):
        last()
def fork(*args):
    worker = multiprocessing.get_context("fork").Process(target=work, args=args)
    worker.start()
    worker.join()
def die():
    os.kill(os.getpid(), signal.SIGKILL)
"""
OUTCOMES = {
    "fork()": "finished",
    "fork(die)": "died",
    "work(); multiprocessing.Pool(2).map(work, [int, int])": "finished",
    "work(); fork(die)": "finished",
    "work(); subprocess.run([sys.executable, '-c', 'import gpureel; gpureel.mark(\"a\"); 1/0'])":
        "finished",
    "work(); os.execv('/bin/true', ['true'])": "ended abruptly",
}


def rank_run(daemon, statement, *under, **env):
    env |= {"PYTHONPATH": PACKAGE, "GPUREEL_LIBRARY": LIBRARY, "RANK": 0, "WORLD_SIZE": 1}
    daemon.spawn(*under, sys.executable, "-c", WORKERS + statement, env=hosting() | env).wait()
    return daemon.wait_stopped("job@1")


@pytest.mark.parametrize("statement", OUTCOMES)
def test_a_sound_jobs_workers_and_tools_are_no_deaths(daemon, statement):
    found = rank_run(daemon, statement, GPUREEL_SESSION="job")
    assert found["runs"][0]["outcome"].startswith(OUTCOMES[statement])
    assert len(found["endings"]) == (OUTCOMES[statement] != "finished")


def test_a_worker_that_has_finished_is_not_blamed_for_a_failure(daemon):
    found = rank_run(daemon, "work(); fork(); exit(3)", GPUREEL, "run", "--session", "job", "--")
    assert [ending["exit_status"] for ending in found["endings"]] == [3]


def filling(most_gib, **series):
    """Memory climbs from 5 s to 20 s, when the process ends."""
    reel = MadeReel()
    reel.signal("memory.total", ticks(0, 30, 0.5), lambda _: 80 * GIB, interval_ns=5 * 10**8)
    reel.signal("memory.used", ticks(0, 30, 0.5), interval_ns=5 * 10**8,
                values=lambda t: GIB * (max(2, most_gib * (t - 5) / 15) if t <= 20 else 0.1))
    return reel.signal("process.memory", [1, 20], [1, 1], pid=4001, process="train", **series)


@pytest.mark.parametrize("most_gib", [40, 79])
def test_a_failed_command_is_told_whether_memory_was_full(tmp_path, most_gib):
    reel = filling(most_gib).state(21, "stopped", reason="finished", exit_status=1)
    (ending,) = report(reel.write(tmp_path / "job.reel"))["endings"]
    assert ending["memory_full"] == (most_gib == 79)
    assert (ending["memory_bytes"], ending["climb_from_bytes"]) == approx((most_gib * GIB, 2 * GIB))
    assert ending["climb_s"] == approx(15 * (1 - 2 / most_gib), abs=1)  # two readings apart


@pytest.mark.parametrize("gibs, climb_s", [
    ([0, 20, 40, 79], 1.5), ([0, 79, 79, 79], 0.5), ([30, 2, 79, 0], 0.5)])
def test_a_climb_leads_from_one_reading_to_another(tmp_path, gibs, climb_s):
    reel, times = MadeReel(), [0.5, 1, 1.5, 2]
    reel.signal("memory.total", times, lambda _: 80 * GIB, interval_ns=5 * 10**8)
    reel.signal("memory.used", times, [gib * GIB for gib in gibs], interval_ns=5 * 10**8)
    reel.state(2, "stopped", reason="finished", exit_status=1)
    (ending,) = report(reel.write(tmp_path / "job.reel"))["endings"]
    assert (ending["climb_from_bytes"], ending["memory_bytes"]) == (min(gibs[:2]) * GIB, 79 * GIB)
    assert ending["climb_s"] == approx(climb_s, abs=0.05)


def test_a_process_that_never_joined_has_an_ending_if_it_left_full_memory(tmp_path):
    path = filling(79, until=at(21)).stop(30).write(tmp_path / "job.reel")
    (ending,) = report(path)["endings"]
    assert (ending["pid"], ending["time_s"], ending["exit_status"]) == (4001, 21, None)
    assert "The memory of the GPU was full: 79" in gpureel("report", path).stdout
    assert report(path, "--to", "15s")["endings"] == []
    for reel in filling(40, until=at(21)), filling(79):
        assert report(reel.stop(30).write(path))["endings"] == []


def test_of_the_ranks_that_a_launcher_ends_the_first_is_named(tmp_path):
    reel = MadeReel()
    for process, left, how in (1, 9, {"abrupt": True}), (2, 8, {"exit_status": 7}):
        reel.ranges([("step", 1, 2)], process)
        reel.add("process", id=process, pid=4000 + process, token=1, left=at(left), **how)
    with_ranks(reel, 2).state(10, "stopped", reason="finished", exit_status=1)
    (ending,) = report(reel.write(tmp_path / "job.reel"))["endings"]
    assert (ending["rank"], ending["exit_status"], ending["time_s"]) == (1, 7, 8)
