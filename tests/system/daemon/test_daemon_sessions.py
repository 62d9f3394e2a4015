"""Sessions, runs and what goes into their reels."""
import itertools
import statistics

import pytest

from application import Application
from from_docs import Connection, Reel
from harness import GPUREEL, now_ns, wait_for

SECOND = 10 ** 9


def recorded_gpus(daemon, ref):
    return [gpu["id"] for gpu in daemon.report(ref)["gpus"]]


def test_no_run_number_is_reused_after_rm_or_a_restart(daemon):
    for _ in range(2):
        daemon.ctl("run", "--session", "job", "--", "true")
    daemon.ctl("rm", "job@2")
    assert daemon.report("job")["runs"][0]["run"] == 1
    daemon.ctl("rm", "job@1")
    daemon.stop()
    daemon.start().ctl("start", "job")
    assert daemon.states() == {"job@3": "recording"}


def test_a_reel_that_was_copied_in_is_not_overwritten(daemon):
    daemon.ctl("run", "--session", "job", "--", "true")
    kept = daemon.reel("job").read_bytes()
    for name, run in (("job", 2), ("other", 5)):
        daemon.reel(name, run).write_bytes(kept)
        daemon.ctl("start", name)
        assert daemon.states()[f"{name}@{run + 1}"] == "recording"
        assert daemon.reel(name, run).read_bytes() == kept


def test_repeating_a_request_changes_nothing(daemon):
    daemon.ctl("start", "job")
    for verb in ("resume", "pause", "pause", "resume", "resume", "stop", "stop"):
        daemon.ctl(verb, "job")
    assert len(Reel(daemon.reel("job")).windows()) == 2


def test_a_joiner_adds_its_gpus_and_changes_nothing_else(daemon):
    daemon.ctl("start", "job", "--start-paused", "--gpus", "0", "--metrics", "busy")
    app = Application(daemon)
    app.open("job", gpus="1", metrics="power", interval_ns=10 ** 6)
    wait_for(lambda: recorded_gpus(daemon, "job") == ["sim-0", "sim-1"])
    app.finish()
    assert daemon.states() == {"job@1": "paused"}
    series = Reel.of_live_run(daemon, "job").of("series")
    assert {(each["metric"], each["interval_ns"]) for each in series} == {("busy", SECOND // 10)}


def test_a_child_does_not_widen_the_gpus_that_were_chosen_for_it(daemon):
    daemon.ctl("start", "job", "--gpus", "1")
    app = Application(daemon, env={"GPUREEL_SESSION": "job@1"}).join(None)
    app.finish()
    assert recorded_gpus(daemon, "job") == ["sim-1"]


def test_ranks_that_open_at_once_share_one_run_until_the_last_leaves(daemon):
    ranks = [Application(daemon) for _ in range(6)]
    for rank in ranks:
        rank.send("open", "job", 0, None, None, 0)
    for rank in ranks:
        assert rank.receive().result == 0
        rank.wait_recording()
    for rank in ranks[1:]:
        rank.finish()
    assert daemon.states() == {"job@1": "recording"}
    ranks[0].finish()
    assert daemon.wait_stopped("job@1")["runs"][0]["stop_reason"] == "finished"


def test_a_run_lasts_until_its_last_command_and_keeps_the_first_failure(daemon):
    first = daemon.spawn(GPUREEL, "run", "--session", "job", "--", "sh", "-c", "echo; read x")
    first.stdout.readline()
    daemon.ctl("run", "--session", "job", "--join", "--", "sh", "-c", "exit 7", status=7)
    assert daemon.states() == {"job@1": "recording"}
    first.communicate("\n")
    assert daemon.report("job")["runs"][0]["exit_status"] == 7


def test_a_run_whose_command_vanishes_waits_for_its_applications(daemon):
    with Connection(daemon.socket) as command:
        command.ok(type="open", name="job", origin="run")
        app = Application(daemon).join("job")
    app.mark("still here")
    assert daemon.states() == {"job@1": "recording"}
    app.finish()
    report = daemon.wait_stopped("job@1")
    assert report["runs"][0]["stop_reason"] == "interrupted"
    assert [mark["text"] for mark in report["marks"]] == ["still here"]


def test_until_pid_stops_the_run(daemon):
    job = daemon.spawn("cat")
    daemon.ctl("start", "job", "--until-pid", job.pid)
    assert daemon.states() == {"job@1": "recording"}
    job.communicate()
    assert daemon.wait_stopped("job@1")["runs"][0]["stop_reason"] == "finished"


def test_set_changes_what_is_recorded_from_then_on(daemon):
    daemon.ctl("start", "job", "--metrics", "busy", "--label", "a=1", "--label", "b=2")
    daemon.ctl("set", "job", "--metrics", "clock", "--label", "a=", "--label", "c=3")
    changed = now_ns()
    daemon.ctl("set", "job", "--metrics", "nonsense", "--label", "d=4", status=None)
    wait_for(lambda: len(Reel.of_live_run(daemon, "job").samples("clock", "sim-0")) > 5)
    daemon.ctl("stop", "job")

    report = daemon.report("job")
    assert report["runs"][0]["labels"] == {"b": "2", "c": "3"}
    assert (sorted(report["gpus"][0]["metrics"]), report["gaps"]) == (["busy", "clock"], [])
    assert Reel(daemon.reel("job")).samples("busy")[-1][0] < changed


def test_sessions_share_each_reading_and_keep_their_own_pace(daemon):
    daemon.ctl("start", "fast", "--interval", "10ms", "--metrics", "busy")
    daemon.ctl("start", "slow", "--interval", "200ms", "--metrics", "busy")
    wait_for(lambda: len(Reel(daemon.reel("slow")).samples("busy", "sim-0")) > 9)
    daemon.ctl("stop", "slow")
    daemon.ctl("stop", "fast")

    fast, slow = (Reel(daemon.reel(name)).samples("busy", "sim-0") for name in ("fast", "slow"))
    assert len(set(slow) & set(fast)) >= len(slow) - 4 and len(fast) > 3 * len(slow)
    steps = [b[0] - a[0] for a, b in itertools.pairwise(slow)]
    assert statistics.median(steps) == pytest.approx(0.2 * SECOND, rel=0.15)


def test_of_paused_time_only_the_edges_are_stored(daemon):
    daemon.ctl("start", "witness")
    daemon.ctl("start", "job")
    ranks = [Application(daemon).join("job") for _ in range(2)]
    daemon.ctl("pause", "job")
    paused = now_ns()
    ranks[0].ranges("unwanted", 1000)
    wait_for(lambda: Reel(daemon.reel("witness")).samples("power")[-1][0] > paused + 1.5 * SECOND)
    daemon.ctl("resume", "job")
    daemon.ctl("stop", "job")

    reel = Reel(daemon.reel("job"))
    (_, pause), (resume, _) = reel.windows()
    for metric in ("power", "busy", "energy"):
        times = [time for time, _ in reel.samples(metric, "sim-0")]
        assert 2 <= sum(pause <= time <= resume for time in times) <= 3
    assert reel.ranges() == []


def test_a_long_interval_still_has_a_reading_at_each_pause_and_resume(daemon):
    daemon.ctl("start", "job", "--start-paused", "--interval", "1h")
    app = Application(daemon)
    app.open("job")
    for toggle in (lambda: daemon.ctl("resume", "job"), app.pause):
        before = now_ns()
        toggle()
        wait_for(lambda: any(time > before
                             for time, _ in Reel(daemon.reel("job")).samples("energy", "sim-0")))


def test_a_process_outside_the_session_makes_a_gpu_shared(make_daemon, faults):
    daemon = make_daemon(env=faults.env).start()
    app, stranger = Application(daemon).join("job"), daemon.spawn("cat")
    faults.set(f"process 0 {app.process.pid} 1e9 0.5", f"process 1 {stranger.pid} 2e9 0.5")
    wait_for(lambda: [gpu["shared"] for gpu in daemon.report("job")["gpus"]] == [False, True])

    reel = Reel.of_live_run(daemon, "job")
    assert {(s["gpu"], s["pid"], s["process"]) for s in reel.of("series") if "pid" in s} == {
        ("sim-0", app.process.pid, "application")}
    assert reel.samples("process.memory", pid=app.process.pid)[-1][1] == 1e9
