"""Runs go on across a crash, a restart or an upgrade of the daemon."""
import itertools
import os
import random
import select
import signal
import socket
import threading
import time

import msgpack
import pytest
import zstandard

from application import Application
from fake_machine import FakeMachine
from from_docs import Connection, Reel
from harness import children_of, now_ns, wait_for
from spooled import spool_of

SECOND = 10 ** 9


def restart(daemon, how="kill"):
    getattr(daemon, how)()
    daemon.start()


def gap_reasons(daemon, ref):
    return {gap["reason"] for gap in daemon.report(ref)["gaps"]}


@pytest.mark.threaded
@pytest.mark.parametrize("how", ["kill", "stop"])
def test_runs_continue_in_their_last_state(daemon, how):
    daemon.ctl("start", "paused", "--start-paused", "--locked")
    daemon.ctl("start", "job", "--gpus", "1", "--metrics", "power", "--label", "a=1")
    app = Application(daemon).join("job", gpus="1")
    app.push("across")
    app.ranges("before", 10)
    getattr(daemon, how)()
    app.wait_recording(False).ranges("meanwhile", 20)
    paused, resumed = app.pause(), app.resume()
    daemon.start()
    app.wait_recording().pop()
    app.close()

    assert daemon.states() == {"job@1": "recording", "paused@1": "paused"}
    daemon.ctl("stop", "job")
    report, reel = daemon.report("job"), Reel(daemon.reel("job"))
    assert {each["name"]: each["count"] for each in report["ranges"]} == {
        "before": 10, "meanwhile": 20, "across": 1}
    assert "the daemon was not running" in gap_reasons(daemon, "job")
    assert report["runs"][0]["labels"] == {"a": "1"}
    assert {(s["gpu"], s["metric"]) for s in reel.of("series")} == {("sim-1", "power")}
    (_, pause), (resume, _) = reel.windows()
    assert paused.before - 10 ** 5 <= pause <= resume <= resumed.after + 10 ** 5
    assert Reel.of_live_run(daemon, "paused").of("header")[-1]["locked"]


@pytest.mark.parametrize("how", ["kill", "stop"])
def test_the_gap_of_a_run_without_samples_is_the_time_that_the_daemon_was_down(daemon, how):
    daemon.ctl("start", "paused", "--start-paused")
    daemon.ctl("start", "slow", "--interval", "1h", "--metrics", "busy")
    begun, spool = time.time(), spool_of(daemon, "paused")
    wait_for(lambda: spool.stat().st_mtime > begun + 1.5, "the paused run to be idle")
    idle_at, begun, size = now_ns(), time.time(), daemon.reel("paused").stat().st_size
    wait_for(lambda: spool.stat().st_mtime > begun + 1.5, "more idle time")
    assert (daemon.reel("paused").stat().st_size, spool.stat().st_size) == (size, 0)
    daemon.ctl("mark", "slow", "written")
    restart(daemon, how)
    for name in ("paused", "slow"):
        daemon.ctl("stop", name)
        gaps = [gap for gap in Reel(daemon.reel(name)).of("gap") if "not running" in gap["reason"]]
        assert gaps and all(idle_at < gap["start"] < gap["end"] for gap in gaps), name


def test_events_that_were_written_and_not_yet_released_are_not_doubled(make_daemon, folder):
    machine = FakeMachine(folder)
    daemon = make_daemon(env=machine.env).start()
    app = Application(daemon).join("job", metrics="busy")
    daemon.report("job")
    text = random.Random(1).randbytes(2040).hex()
    with machine.stalled_disk("hang"):
        app.mark(text)
        wait_for(lambda: Reel(daemon.reel("job")).of("mark"), "the mark to be written")
        daemon.kill()
    app.wait_recording(False)
    daemon.start()
    app.wait_recording().close()
    assert [mark["text"] for mark in daemon.wait_stopped("job@1")["marks"]] == [text]


def test_a_torn_frame_is_cut_off(daemon):
    daemon.ctl("start", "job")
    daemon.ctl("mark", "job", "kept")
    daemon.kill()
    whole = daemon.reel("job").read_bytes()
    daemon.reel("job").write_bytes(whole + whole[:300])
    daemon.start().ctl("stop", "job")
    assert daemon.reel("job").read_bytes().startswith(whole)
    assert [mark["text"] for mark in Reel(daemon.reel("job")).of("mark")] == ["kept"]


def test_a_long_reel_is_taken_up_from_a_checkpoint_far_back(daemon):
    chance = random.Random(1)
    with Connection(daemon.socket) as client:
        client.ok(type="open", name="job", origin="start")
        client.ok(type="pause", name="job")
        for _ in range(300):
            client.ok(type="mark", name="job", text=chance.randbytes(2000).hex())
    assert daemon.reel("job").stat().st_size > 2 ** 19
    restart(daemon)
    assert daemon.states() == {"job@1": "paused"}


def test_a_run_whose_process_died_meanwhile_ends_where_its_reel_did(daemon):
    app = Application(daemon).join("job")
    app.push("open")
    daemon.report("job")
    daemon.kill()
    killed = now_ns()
    app.finish()
    daemon.start()

    report = daemon.wait_stopped("job@1")
    assert report["runs"][0]["stop_reason"] == "interrupted"
    assert [each["name"] for each in report["ranges"]] == ["open"]
    assert Reel(daemon.reel("job")).windows()[-1][1] < killed


def test_a_process_that_came_back_and_left_before_the_daemon_did_is_counted_once(make_daemon):
    daemon = make_daemon()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(daemon.socket))
        listener.listen()
        app = Application(daemon.start(listener)).join("job")
        app.push("across")
        daemon.report("job")
        daemon.kill()
        wait_for(lambda: select.select([listener], [], [], 0)[0], "the process to call again")
        app.pop()
        app.ranges("meanwhile", 20)
        app.finish()

        report = daemon.start(listener).wait_stopped("job@1")
    assert {each["name"]: each["count"] for each in report["ranges"]} == {
        "across": 1, "meanwhile": 20}
    assert report["runs"][0]["stop_reason"] == "finished"


def test_a_process_has_thirty_seconds_to_return(daemon):
    app = Application(daemon).join("job", metrics="busy")
    daemon.report("job")
    app.process.send_signal(signal.SIGSTOP)
    began = now_ns()
    restart(daemon)
    with Connection(daemon.socket) as client:
        client.ok(type="watch", name="job", size=2 ** 40)
    assert now_ns() - began > 30 * SECOND
    assert daemon.report("job")["runs"][0]["stop_reason"] == "interrupted"

    app.process.send_signal(signal.SIGCONT)
    app.ranges("late", 1)
    app.finish()
    assert daemon.states() == {"job@1": "stopped"}


def test_until_pid_is_watched_again(daemon):
    jobs = {name: daemon.spawn("cat") for name in ("early", "late")}
    for name, job in jobs.items():
        daemon.ctl("start", name, "--until-pid", job.pid)
    daemon.kill()
    jobs["early"].communicate()
    assert daemon.start().wait_stopped("early@1")["runs"][0]["stop_reason"] == "interrupted"
    assert daemon.states()["late@1"] == "recording"
    jobs["late"].communicate()
    assert daemon.wait_stopped("late@1")["runs"][0]["stop_reason"] == "finished"


def test_a_run_from_an_earlier_boot_is_closed_on_its_own_clock(daemon):
    daemon.ctl("start", "job")
    daemon.stop()
    records = Reel(daemon.reel("job")).records
    records[0]["boot"] = "0" * 32
    daemon.reel("job").write_bytes(zstandard.compress(b"".join(map(msgpack.packb, records))))
    assert daemon.start().states() == {"job@1": "stopped"}
    stop = Reel(daemon.reel("job")).of("state")[-1]
    assert (stop["reason"], stop["time"]) == ("interrupted", records[-1]["time"])


def test_a_reel_that_cannot_be_taken_up_is_left_alone(daemon):
    for name in ("ruined", "missing", "sound"):
        daemon.ctl("start", name)
    daemon.kill()
    daemon.reel("ruined").write_bytes(b"not a reel")
    daemon.reel("missing").unlink()
    assert daemon.start().states() == {"ruined@1": "stopped", "sound@1": "recording"}
    assert daemon.reel("ruined").read_bytes() == b"not a reel"


def test_a_stopped_run_has_been_synced(make_daemon, folder):
    machine = FakeMachine(folder)
    daemon = make_daemon(env=machine.env).start()
    daemon.ctl("start", "job")
    daemon.ctl("stop", "job")
    synced, reel = machine.synced(), daemon.reel("job").resolve()
    assert synced[str(reel)] == reel.stat().st_size and str(reel.parent) in synced


class Operator(threading.Thread):
    """Steers sessions without pause, and notes what was acknowledged, and between which times."""

    def __init__(self, daemon, seed):
        super().__init__()
        self.socket, self.chance = daemon.socket, random.Random(seed)
        self.toggles, self.marks, self.stops = [], [], []
        self.done, self.numbers = threading.Event(), itertools.count()

    def act(self, client):
        before, number = now_ns(), next(self.numbers)
        if number % 20 == 0:
            reply = client.ok(type="open", name=f"brief{number}", origin="start",
                              options={"metrics": "power.limit"})
            client.ok(type="stop", name=reply["session"]["name"])
            self.stops.append(reply["session"]["name"])
        elif self.chance.random() < 0.5:
            client.ok(type="mark", name="steered", text=str(number))
            self.marks.append(str(number))
        else:
            state = client.ok(type=self.chance.choice(["pause", "resume"]), name="steered")
            self.toggles.append((before, now_ns(), state["session"]["state"]))

    def run(self):
        while not self.done.wait(0.005):
            try:
                with Connection(self.socket) as client:
                    while not self.done.wait(0.005):
                        self.act(client)
            except (ConnectionError, FileNotFoundError):
                pass


@pytest.mark.parametrize("seed", [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= 3))
                                  for seed in range(10)])
def test_twenty_kills_lose_nothing_that_was_acknowledged(daemon, seed):
    chance = random.Random(seed)
    daemon.ctl("start", "steered", "--metrics", "busy")
    daemon.ctl("start", "steady", "--metrics", "busy", "--interval", "20ms")
    app = Application(daemon).join("steady")
    operator = Operator(daemon, seed)
    operator.start()

    def sampled_until():
        return Reel(daemon.reel("steady")).samples("busy", "sim-0")[-1][0]

    kills = []
    try:
        for number in range(20):
            app.ranges(f"before-{number}", 3000)
            time.sleep(chance.random() * 0.6)  # the moment of the kill, anywhere between two frames
            app.ranges(f"at-{number}", 40000 if number % 5 == 0 else 10)
            time.sleep(chance.random() * 0.003)
            samplers = children_of(daemon.process.pid)
            kills.append(now_ns())
            if samplers and chance.random() < 0.35:
                os.kill(samplers[0], signal.SIGKILL)
            else:
                restart(daemon)
            killed = now_ns()
            wait_for(lambda: Reel.of_live_run(daemon, "steady") and sampled_until() > killed)
            app.wait_recording()
    finally:
        operator.done.set()
        operator.join()
    app.close()
    for name in ("steered", "steady"):
        daemon.ctl("stop", name)

    steered, states = Reel(daemon.reel("steered")), daemon.states()
    marks = [mark["text"] for mark in steered.of("mark")]
    assert operator.marks and len(set(marks)) == len(marks) and set(operator.marks) <= set(marks)
    recorded = [(state["time"], state["state"]) for state in steered.of("state")]
    assert operator.toggles and all(
        any(before <= time <= after and state == wanted for time, state in recorded)
        for before, after, wanted in operator.toggles)
    assert operator.stops and {states[f"{name}@1"] for name in operator.stops} == {"stopped"}
    opened = daemon.report(*(daemon.reel(ref.split("@")[0]) for ref in states))
    assert len(opened["runs"]) == len(states)

    report, steady = daemon.report("steady"), Reel(daemon.reel("steady"))
    assert report["dropped_events"] == 0
    assert {each["name"]: each["count"] for each in report["ranges"]} == {
        f"{kind}-{number}": count for number in range(20)
        for kind, count in (("before", 3000), ("at", 40000 if number % 5 == 0 else 10))}

    times = [time for time, _ in steady.samples("busy", "sim-0")]
    assert times == sorted(set(times))
    for kill in kills:
        assert kill - max(time for time in times if time < kill + SECOND // 50) < SECOND
        assert any(gap["start"] - SECOND // 10 <= kill <= gap["end"] for gap in steady.of("gap"))
