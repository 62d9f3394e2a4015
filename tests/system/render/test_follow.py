"""follow, on a real daemon and a real application."""
import json
import os
import select

from pytest import approx

import sim_signals
from application import Application
from from_docs import Reel
from harness import GPUREEL, PATIENCE_S, wait_for


class Follower:
    def __init__(self, daemon, *args):
        self.process = daemon.spawn(GPUREEL, "follow", *args, text=False)
        self.lines = []
        self.unread = b""

    def read_line(self):
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], self.lines[-5:]
            if not (more := os.read(self.process.stdout.fileno(), 1 << 16)):
                return None
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        self.lines.append(line.decode())
        return self.lines[-1]

    def until(self, **keys):
        while not keys.items() <= (news := json.loads(self.read_line())).items():
            pass
        return news

    def finish(self):
        while self.read_line() is not None:
            pass
        assert self.process.wait(PATIENCE_S) == 0
        return self.lines


def of(news, kind, key):
    return [item[key] for item in news if item["type"] == kind]


def test_a_late_follow_gets_every_name_and_open_range_and_then_only_what_is_new(daemon):
    app = Application(daemon).join("job")
    for command in (("push", "epoch"), ("push", "early"), ("pop",), ("mark", "old"),
                    ("push", "step")):
        app.ask(*command)
    wait_for(lambda: daemon.report("job")["gpus"][0]["metrics"], "samples")
    begun_s = daemon.report("job")["runs"][0]["duration_s"]

    follower = Follower(daemon, "--json", "job")
    follower.until(type="open", name="step")
    app.pop()
    app.value("loss", 0.25)
    app.count("tokens", 8)
    follower.until(type="count")
    daemon.ctl("mark", "job", "new")
    follower.until(type="sample", gpu="sim-1", metric="pcie.rx")
    daemon.ctl("pause", "job")
    follower.until(type="state", state="paused")
    app.finish()
    news = [json.loads(line) for line in follower.finish()]

    assert (news[0]["type"], news[0]["name"], news[0]["simulated"]) == ("run", "job", True)
    assert of(news, "gpu", "id") == ["sim-0", "sim-1"]
    assert of(news, "name", "name")[:3] == ["epoch", "early", "step"]
    assert of(news, "open", "name") == ["epoch", "step"]
    assert of(news, "range", "name") == ["step", "epoch"]
    assert (of(news, "mark", "text"), of(news, "value", "value")) == (["new"], [0.25])
    assert of(news, "state", "state") == ["recording", "paused", "stopped"]
    assert news[-1]["stop_reason"] == "finished"

    start = Reel(daemon.reel("job")).of("header")[0]["start"]
    described = set()
    for item in news:
        if item["type"] in ("metric", "name"):
            described.add((item.get("gpu"), item["name"]))
        elif item["type"] in ("sample", "range", "open", "value", "count"):
            assert (item.get("gpu"), item.get("metric", item.get("name"))) in described
        if item["type"] == "sample" and item["metric"] in ("power", "clock"):
            assert begun_s - 0.5 < item["time_s"] < of(news, "state", "time_s")[1]
            time = start + round(item["time_s"] * 1e9)
            expected = sim_signals.level(item["metric"], int(item["gpu"][-1]), time)
            assert item["value"] == approx(expected, rel=1e-3)


def test_follow_rides_out_a_restart_and_repeats_nothing(daemon):
    daemon.ctl("start", "job", "--metrics", "power", "--gpus", "0")
    follower = Follower(daemon, "--json", "job")
    follower.until(type="sample")
    daemon.kill()
    daemon.start()
    gap = follower.until(type="gap")
    while follower.until(type="sample")["time_s"] < gap["end_s"]:
        pass
    daemon.ctl("stop", "job")

    news = [json.loads(line) for line in follower.finish()]
    times = of(news, "sample", "time_s")
    assert times == sorted(set(times))
    assert of(news, "gpu", "id") == ["sim-0"] and news[-1]["state"] == "stopped"


def test_follow_speaks_text_and_ends_at_once_on_a_stopped_run(daemon):
    app = Application(daemon).join("job")
    app.push("a\x1b[2Jb")
    follower = Follower(daemon, "job")
    while " power " not in follower.read_line():
        pass
    app.finish()
    text = "\n".join(follower.finish())
    assert "simulated" in text and "range a\\x1b[2Jb is open" in text and "\x1b" not in text
    assert text.endswith("stopped")

    assert daemon.ctl("follow", "job").stdout.endswith("stopped\n")
    assert "job" in daemon.ctl("follow", "jbo", status=1).stderr
