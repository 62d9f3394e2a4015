"""Readings without a reel."""
import pytest

import sim_signals
from application import Application
from from_docs import Connection, Reel
from harness import children_of, now_ns, wait_for
from users import ALICE, BOB, User, needs_root

OBSERVERS = 61200


class Replies(Reel):
    """The replies to "monitor", read as a reel's records are."""

    def __init__(self, client, **options):
        self.client, self.options, self.records = client, options, []

    def next(self):
        reply = self.client.ok(type="monitor", options=self.options)
        self.records += reply.get("metrics", []) + reply.get("events", [])
        self.records += [reply["samples"]] if "samples" in reply else []
        return reply


def test_every_reading_comes_once_and_no_reel_is_written(daemon):
    with Connection(daemon.socket) as client:
        replies = Replies(client, gpus="1", metrics="power,busy")
        first = replies.next()
        assert {(each["gpu"], each["metric"]) for each in first["metrics"]} == {
            ("sim-1", "power"), ("sim-1", "busy")}
        assert replies.samples("busy")
        wait_for(lambda: replies.next()["time"] > first["time"] + 1.2e9)

    samples = replies.samples("power")
    assert {b[0] - a[0] for a, b in zip(samples, samples[1:])} == {20_000_000}
    for time, value in samples:
        assert value == pytest.approx(round(sim_signals.level("power", 1, time), 2), abs=1e-3)
    assert daemon.json("list") == []
    wait_for(lambda: not children_of(daemon.process.pid), "sampling to end with the connection")


def test_a_series_tells_the_spacing_to_expect_on_this_connection(daemon):
    for asked in (10 ** 8, 10 ** 10):
        with Connection(daemon.socket) as client:
            reply = Replies(client, gpus="1", metrics="power,temperature", interval_ns=asked).next()
        assert {each["metric"]: each["interval_ns"] for each in reply["metrics"]} == {
            "power": 20_000_000, "temperature": asked}


def test_it_tells_of_runs_events_and_trouble(make_daemon, faults):
    daemon = make_daemon(env=faults.env).start()
    app = Application(daemon).join("job")
    app.begin_many("one too many ", 262_144 + 1)
    app.end_many(262_144 + 1)
    app.push("outer")
    app.push("inner")
    with Connection(daemon.socket) as client:
        replies = Replies(client)
        wait_for(lambda: replies.next()["runs"][0].get("range") == "inner")
        faults.set(f"event 0 {now_ns()} 79")
        wait_for(lambda: replies.next() and replies.of("event"))
        faults.set("abort 1 thermal")
        wait_for(lambda: any("set aside" in each.get("reason", "")
                             for each in replies.next()["metrics"]))
        counts = replies.next()["totals"]
    assert [event["code"] for event in replies.of("event")] == [79]
    assert counts["sampler_restarts"] == 2 and counts["gaps"] >= 2
    assert counts["dropped_events"] == daemon.report("job")["dropped_events"] > 0


@needs_root
def test_a_user_sees_only_their_own_sessions_and_processes(make_daemon, faults):
    daemon = make_daemon(env=faults.env).start()
    alice, bob = User(daemon, ALICE), User(daemon, BOB)
    hers, his = alice.spawn("cat"), bob.spawn("tee")
    faults.set(f"process 0 {hers.pid} 1e9 0.5", f"process 0 {his.pid} 2e9 0.5")
    alice.ctl("start", "hers")
    bob.ctl("start", "his")

    def seen(client):
        with client:
            reply = client.ok(type="monitor")
        return ({run["name"] for run in reply["runs"]},
                {each["process"] for each in reply["metrics"] if "pid" in each})

    assert seen(alice.connect()) == ({"hers"}, {"cat"})
    assert seen(Connection(daemon.socket)) == ({"hers", "his"}, {"cat", "tee"})


@needs_root
def test_an_observer_sees_who_has_which_gpus_and_nothing_more(make_daemon, faults):
    daemon = make_daemon(env=faults.env).configure(f"[access]\nobserver_group = {OBSERVERS}\n")
    observer = User(daemon.start(), BOB, groups=[OBSERVERS])
    daemon.ctl("start", "job", "--gpus", "1", "--label", "team=vision")
    Application(daemon).join("job").push("secret")
    faults.set(f"process 1 {daemon.spawn('cat').pid} 1e9 0.5")
    with Connection(daemon.socket) as admin, observer.connect() as client:
        wait_for(lambda: (reply := admin.ok(type="monitor"))["runs"][0].get("range")
                 and any("pid" in each for each in reply["metrics"]))
        reply = client.ok(type="monitor")
        for verb in ("list", "reel", "watch", "pause", "mark", "set", "stop", "rm"):
            assert client.ask(type=verb, name="job", user="root", text="x")["code"] == "denied"
    (run,) = reply["runs"]
    assert (run["name"], run["user"], run["labels"]) == ("job", "root", {"team": "vision"})
    assert "sim-1" in run["gpus"] and "range" not in run
    assert not any("pid" in each for each in reply["metrics"])


def test_one_users_labels_cannot_swell_the_replies(daemon):
    labels = {f"key{i}": "x" * 1000 for i in range(60)}
    for i in range(11):
        with Connection(daemon.socket) as client:
            client.ok(type="open", origin="start", name=f"job{i}", locked=i == 10,
                      options=dict(labels=labels))
    with Connection(daemon.socket) as client:
        runs = client.ok(type="monitor")["runs"]
    assert ["labels" in run for run in runs] == [True] * 8 + [False] * 2 + [True]
