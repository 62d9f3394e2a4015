"""What a rolling session keeps for good."""
import sys

import pytest

from annotated import hosting
from application import Application
from from_docs import Reel
from harness import now_ns, wait_for
from python_scripts import LIBRARY, PACKAGE


@pytest.fixture
def daemon(make_daemon, faults):
    return make_daemon(env=faults.env).start()


def incidents(daemon):
    return {f"{run['name']}@{run['run']}": run["incident"]
            for run in daemon.json("list") if run["incident"]}


def test_a_fault_is_kept_with_the_time_around_it_while_the_session_rolls_on(daemon, faults):
    daemon.ctl("start", "box", "--keep", "2s")
    app = Application(daemon).join("box")
    app.push("epoch")
    faults.set(f"event 0 {now_ns()} 13")  # a program's own error
    wait_for(lambda: daemon.report("box")["events"])
    assert not incidents(daemon)

    daemon.ctl("mark", "box", "before")
    faults.set(f"event 1 {(time := now_ns())} 79")
    (ref, incident), = wait_for(lambda: incidents(daemon)).items()
    assert (ref, incident["cause"], incident["gpu"], incident["session"]) == (
        "box-incident@1", "fault", "sim-1", "box@1")
    assert "79" in incident["text"] and incident["text"] in daemon.ctl("list").stdout

    wait_for(lambda: not daemon.report("box")["events"], "the fault to roll away")
    report, reel = daemon.report(ref), Reel(daemon.reel("box-incident"))
    assert 79 in [event["code"] for event in report["events"]]
    assert [mark["text"] for mark in report["marks"]] == ["before", f"incident: {incident['text']}"]
    assert [row["name"] for row in report["ranges"]] == ["epoch"]
    assert report["energy_complete"] and report["runs"][0]["stop_reason"] == "excerpt"
    assert reel.of("progress")[-1]["time"] > time + 0.5e9
    assert reel.records[0]["id"] != Reel.of_live_run(daemon, "box").records[0]["id"]
    daemon.ctl("rm", ref)
    assert daemon.states() == {"box@1": "recording"}


def test_a_new_uncorrected_error_is_an_incident_and_a_corrected_one_is_not(daemon, faults):
    faults.set("set 0 errors.uncorrected 5")
    daemon.ctl("start", "box", "--keep", "1h")
    wait_for(lambda: daemon.report("box")["gpus"][0]["errors"])
    faults.set("set 0 errors.uncorrected 5", "set 0 errors.corrected 9")
    wait_for(lambda: daemon.report("box")["gpus"][0]["errors"].get("errors.corrected"))
    assert not incidents(daemon)
    faults.set("set 0 errors.uncorrected 6")
    (ref, incident), = wait_for(lambda: incidents(daemon)).items()
    assert (incident["cause"], incident["gpu"]) == ("fault", "sim-0")
    wait_for(lambda: "1 uncorrected memory error" in daemon.ctl("explain", ref).stdout)


def test_a_lost_gpu_is_on_disk_before_the_time_after_it_has_passed(daemon, faults):
    daemon.ctl("start", "box", "--keep", "1h")
    daemon.ctl("start", "other", "--keep", "1h", "--gpus", "0")
    daemon.ctl("start", "plain")
    faults.set("vanish 1")
    wait_for(lambda: incidents(daemon))
    daemon.kill()
    faults.set()  # or the next daemon, too, would find the GPU lost
    daemon.start()
    assert {ref: kept["cause"] for ref, kept in incidents(daemon).items()} == {
        "box-incident@1": "lost"}
    assert [gap["gpu"] for gap in daemon.report("box-incident")["gaps"]] == ["sim-1"]


def test_failures_are_kept_until_they_are_a_storm(daemon):
    def job(status):
        daemon.ctl("run", "--session", "job", "--keep", "1h", "--quiet", "--", "sh", "-c",
                   f"exit {status}", status=status)
    job(0)
    job(130)
    assert not incidents(daemon)
    for status in range(1, 6):
        job(status)
    assert [kept["exit_status"] for kept in incidents(daemon).values()] == [1, 2, 3]
    assert daemon.report("job-incident@2")["runs"][0]["exit_status"] == 2
    assert "too many" in daemon.log()


def test_a_process_that_dies_inside_a_range_has_failed(daemon):
    daemon.ctl("start", "box", "--keep", "1h")
    good, bad = Application(daemon).join("box"), Application(daemon).join("box")
    good.ranges("step", 3)
    good.finish()
    bad.push("step")
    bad.process.kill()
    incident, = wait_for(lambda: incidents(daemon)).values()
    assert (incident["cause"], incident["pid"]) == ("failure", bad.process.pid)


@pytest.mark.parametrize("ending, why", [("raise MemoryError", "exited with status 1"),
                                         ("os.kill(os.getpid(), 9)", "ended abruptly")])
def test_a_process_that_dies_outside_its_ranges_has_failed(daemon, ending, why):
    daemon.ctl("start", "box", "--keep", "1h")
    env = hosting() | {"PYTHONPATH": PACKAGE, "GPUREEL_LIBRARY": LIBRARY, "GPUREEL_SESSION": "box"}
    job = daemon.spawn(sys.executable, "-c", f"import gpureel, os; gpureel.mark('a'); {ending}",
                       env=env)
    incident, = wait_for(lambda: incidents(daemon)).values()
    assert (incident["cause"], incident["text"]) == ("failure", f"process {job.pid} {why}")


def test_ranges_that_stop_ending_are_an_incident_but_not_in_a_pause(daemon):
    apps = {}
    for name in ("paused", "rangeless", "stuck"):
        daemon.ctl("start", name, "--keep", "1h")
        apps[name] = app = Application(daemon).join(name)
        app.ranges("step", 3 * (name != "rangeless"))
        app.push("step")
        if name == "paused":
            daemon.ctl("pause", name)
        daemon.ctl("set", name, "--stall", "1s")
    wait_for(lambda: incidents(daemon))
    for name in apps:
        daemon.ctl("stop", name)
    assert {ref: (kept["cause"], kept["pid"]) for ref, kept in incidents(daemon).items()} == {
        "stuck-incident@1": ("stall", apps["stuck"].process.pid)}
    assert daemon.report("stuck-incident")["ranges"][0]["unfinished"] == 1
