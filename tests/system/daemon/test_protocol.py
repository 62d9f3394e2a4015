"""The protocol and the reel, with nothing but the docs and Python's own libraries."""
import fcntl
import os
import re
import subprocess
import sys

import pytest

import sim_signals
from from_docs import Connection, Reel, column
from harness import ROOT, now_ns, wait_for


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_a_whole_session(daemon):
    with Connection(daemon.socket) as client:
        assert (client.hello["version"], client.hello["simulated_gpus"]) == (1, 2)
        assert [gpu["id"] for gpu in client.ok(type="gpus")["gpus"]] == ["sim-0", "sim-1"]

        options = {"gpus": "1", "metrics": "power,busy", "labels": {"team": "vision"}}
        opened = client.ok(type="open", name="train", origin="start", paused=True, options=options)
        assert (opened["session"]["run"], opened["session"]["state"]) == (1, "paused")
        before = now_ns()
        assert client.ok(type="resume", name="train")["session"]["state"] == "recording"
        resumed = now_ns()
        client.ok(type="mark", name="train", text="épique")
        wait_for(lambda: len(Reel.of_live_run(daemon, "train").samples("power")) > 10)
        client.ok(type="stop", name="train")
        reel = Reel.of_live_run(daemon, "train")

    header = reel.records[0]
    assert (header["type"], header["format"], header["version"]) == ("header", "gpureel", 1)
    assert (header["name"], header["run"], header["simulated"]) == ("train", 1, True)
    assert reel.of("options")[-1]["options"]["labels"] == {"team": "vision"}
    assert [mark["text"] for mark in reel.of("mark")] == ["épique"]
    assert {(s["gpu"], s["metric"]) for s in reel.of("series")} == {("sim-1", "power"),
                                                                    ("sim-1", "busy")}
    [(start, end)] = reel.windows()
    assert before <= start <= resumed
    for metric, decimals in (("power", 2), ("busy", 4)):
        samples = reel.samples(metric)
        assert samples[0][0] <= start and end <= samples[-1][0]
        for time, value in samples:
            level = round(sim_signals.level(metric, 1, time), decimals)
            assert value == pytest.approx(level, abs=1e-3)


def test_the_examples_in_the_docs_run(daemon):
    daemon.ctl("start", "shown")
    daemon.ctl("stop", "shown")
    [talking] = examples("protocol.md")
    reading, decoding = examples("reel.md")

    def run(code, *args):
        return subprocess.check_output([sys.executable, "-c", code, *args], text=True,
                                       env=daemon.env())

    assert "'name': 'shown'" in run(talking)
    assert run(reading, daemon.reel("shown")).startswith("{'type': 'header'")
    values = Reel(daemon.reel("shown")).of("samples")[0]["values"]
    assert run(f"{decoding}\nprint(column({values}))") == f"{column(values)}\n"


def test_the_zstd_tool_reads_a_reel(daemon):
    daemon.ctl("run", "--session", "plain", "--", "true")
    listing = subprocess.check_output(["zstd", "-lv", daemon.reel("plain")], text=True)
    assert "XXH64" in listing
    assert b"gpureel" in subprocess.check_output(["zstd", "-dc", daemon.reel("plain")])[:40]


def test_requests_may_be_sent_ahead_and_unknown_keys_are_skipped(daemon):
    with Connection(daemon.socket, hello=False) as client:
        client.send(type="hello", version=99, future={"nested": [1, 2.5, None, b"x"]})
        client.send(type="open", name="ahead", origin="start", user=None)
        client.send(type="wake")
        for number in range(100):
            client.send(type="mark", name="ahead", text=str(number))
        client.send(type="stop", name="ahead")

        assert client.receive()["version"] == 1
        states = [client.receive()["session"]["state"] for _ in range(102)]
    assert states == ["recording"] * 101 + ["stopped"]
    marks = Reel(daemon.reel("ahead")).of("mark")
    assert [mark["text"] for mark in marks] == list(map(str, range(100)))


def test_each_error_has_its_code_and_leaves_the_connection_usable(daemon):
    daemon.ctl("start", "live")
    daemon.ctl("run", "--session", "done", "--", "true")
    start = dict(type="open", origin="start")
    cases = [
        ("unsupported", "'pause'", dict(type="paws")),
        ("unsupported", "version", dict(type="hello")),
        ("invalid", "../x", dict(start, name="../x")),
        ("invalid", "origin", dict(start, name="x", origin="elsewhere")),
        ("invalid", "1ms to 1h", dict(start, name="x", options={"interval_ns": -1})),
        ("invalid", "label", dict(start, name="x", options={"labels": {"": "v"}})),
        ("invalid", "process", dict(start, name="x", until_pid=2 ** 22 + 1)),
        ("invalid", "memfd", dict(start, name="x", origin="library", pool={"version": 1})),
        ("unsupported", "upgrade", dict(start, name="x", origin="library", pool={"version": 99})),
        ("invalid", "no session", dict(type="leave")),
        ("not_found", "'live'", dict(type="pause", name="liev")),
        ("not_found", "done@1", dict(type="reel", name="done", run=7)),
        ("not_found", "no user", dict(type="list", user="no-such-user")),
        ("live", "--join", dict(start, name="live")),
        ("live", "gpureel stop live", dict(type="rm", name="live")),
        ("stopped", "final", dict(type="resume", name="done")),
        ("stopped", "done@1", dict(start, name="done", run=1)),
        ("limit", "4096", dict(type="mark", name="live", text="x" * 4097)),
    ]
    with Connection(daemon.socket, hello=False) as client:
        assert "hello" in client.ask(type="list")["message"]
        client.ok(type="hello", version=1)
        for code, words, request in cases:
            reply = client.ask(**request)
            assert (reply["type"], reply["code"]) == ("error", code), request
            assert words in reply["message"]
    assert daemon.states() == {"done@1": "stopped", "live@1": "recording"}


def test_a_reel_is_handed_out_read_only(daemon):
    daemon.ctl("start", "handed")
    with Connection(daemon.socket) as client:
        client.ok(type="reel", name="handed")
        fd = client.descriptors.pop()
    assert fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    os.close(fd)
    assert daemon.reel("handed").stat().st_mode & 0o777 == 0o600


def test_watch_answers_when_the_reel_grows_or_the_run_stops(daemon):
    with Connection(daemon.socket) as client, Connection(daemon.socket) as watcher:
        size = client.ok(type="open", name="watched", origin="start")["session"]["size"]
        assert watcher.ok(type="watch", name="watched", size=size)["session"]["size"] > size

        watcher.send(type="watch", name="watched", size=2 ** 40)
        client.ok(type="stop", name="watched")
        session = watcher.receive()["session"]
    assert (session["state"], session["size"]) == ("stopped", daemon.reel("watched").stat().st_size)
