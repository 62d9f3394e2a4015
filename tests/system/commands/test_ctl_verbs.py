"""The verbs that list, steer and remove, against a real daemon."""
import re
import shutil

import pytest

from from_docs import Reel
from harness import wait_for


def runs(daemon):
    return [(run["name"], run["run"], run["state"]) for run in daemon.json("list")]


def record(daemon, *names):
    for name in names:
        daemon.ctl("start", name)
        daemon.ctl("stop", name)


def test_gpus_and_metrics(daemon):
    gpus = daemon.json("gpus")
    assert [(gpu["index"], gpu["vendor"]) for gpu in gpus] == [(0, "sim"), (1, "sim")]
    heading, *rows, _ = daemon.ctl("gpus").stdout.splitlines()
    for gpu, row in zip(gpus, rows, strict=True):
        assert [row.rindex(gpu[key]) for key in ("pci", "id")] == [
            heading.index("PCI"), heading.index("ID")]

    power = [metric for metric in daemon.json("metrics") if metric["name"] == "power"]
    assert [(m["gpu"], m["unit"], m["available"], m["reason"]) for m in power] == [
        (gpu["id"], "W", True, None) for gpu in gpus]
    assert len(re.findall(r"^  power +W ", daemon.ctl("metrics").stdout, re.M)) == 2


def test_a_host_without_gpus_says_what_to_do(make_daemon, host):
    daemon = make_daemon(simulate=0, wrapper=host.wrapper).start()
    result = daemon.ctl("gpus", "--json")
    assert result.stdout == "[]\n" and "gpureel doctor" in result.stderr
    for advice in (result.stderr, daemon.ctl("doctor").stdout):
        assert "option --simulate 2" in advice and "GPUREEL_SIMULATE" not in advice
    assert "only to a private daemon" in daemon.ctl("list", env={"GPUREEL_SIMULATE": 1}).stderr


def test_every_output_says_that_the_gpus_are_simulated(daemon):
    lines = ["gpus", "metrics", "doctor", "start a", "pause a", "resume a", "mark a text",
             "set a --interval 1s", "list", "stop a", "rm a"]
    for line in lines:
        result = daemon.ctl(*line.split())
        assert "simulated" in result.stdout + result.stderr, line
    for line in lines:
        found = daemon.json(*line.split())
        assert (found[0] if isinstance(found, list) else found)["simulated"] is True, line


def test_steering_reaches_the_reel(daemon):
    gpu = daemon.json("gpus")[1]["id"]
    started = daemon.json("start", "a", "--start-paused", "--gpus", "1", "--interval=20ms",
                          "--metrics", "power", "--label", "k=old", "--label", "k=v=w",
                          "--label", "gone=soon")
    assert (started["state"], started["gpus"]) == ("paused", [gpu])
    assert started["labels"] == {"k": "v=w", "gone": "soon"}
    assert daemon.ctl("mark", "a@1", "--", "--while paused\x1b").stdout == ""
    steps = [daemon.json(verb, "a")["state"] for verb in ("resume", "resume", "pause", "pause")]
    assert steps == ["recording", "recording", "paused", "paused"]
    daemon.ctl("set", "a", "--interval", "1.5s", "--label", "gone=")
    assert daemon.json("stop", "a")["state"] == "stopped"

    reel = Reel(daemon.reel("a"))
    assert len(reel.windows()) == 1
    assert [mark["text"] for mark in reel.of("mark")] == ["--while paused\x1b"]
    assert reel.of("options")[0]["options"]["interval_ns"] == 20_000_000
    assert reel.of("options")[-1]["options"] == {
        "gpus": gpu, "metrics": "power", "interval_ns": 1_500_000_000, "labels": {"k": "v=w"}}
    assert "stopped" in daemon.ctl("resume", "a", status=1).stderr


def test_a_live_name_needs_join(daemon):
    daemon.ctl("start", "a", "--gpus", "0", "--locked")
    assert "--join" in daemon.ctl("start", "a", status=1).stderr
    joined = daemon.json("start", "a", "--join", "--start-paused")
    assert (joined["run"], joined["state"], len(joined["gpus"])) == (1, "recording", 2)
    assert re.search(r"^a +1  recording, locked ", daemon.ctl("list").stdout, re.M)


def test_until_pid(daemon):
    job = daemon.spawn("cat")
    daemon.ctl("start", "a", "--until-pid", job.pid)
    assert runs(daemon) == [("a", 1, "recording")]
    job.communicate()
    wait_for(lambda: runs(daemon) == [("a", 1, "stopped")])


@pytest.mark.parametrize("line, status, wrong, nearest", [
    ("pause trian", 1, "trian", "train"),
    ("rm trian@all", 1, "trian", "train"),
    ("start b --metrics busy,pwoer", 2, "pwoer", "'power'"),
    ("set train --metrics temprature", 2, "temprature", "'temperature'"),
    ("start b --gpus visble", 2, "visble", "'visible'"),
    ("run --gpus visble -- true", 125, "visble", "'visible'"),
])
def test_an_unknown_name_gets_the_nearest(daemon, line, status, wrong, nearest):
    daemon.ctl("start", "train")
    message = daemon.ctl(*line.split(), status=status).stderr
    assert wrong in message and nearest in message
    assert runs(daemon) == [("train", 1, "recording")]


def test_reusing_a_name_leaves_earlier_runs_as_they_were(daemon):
    record(daemon, "a")
    first = daemon.reel("a").read_bytes()
    daemon.ctl("run", "--session", "a", "--", "true")
    second = daemon.reel("a", 2).read_bytes()
    daemon.stop()
    daemon.start()
    record(daemon, "a")
    daemon.ctl("mark", "a@1", "too late", status=1)
    assert runs(daemon) == [("a", run, "stopped") for run in (1, 2, 3)]
    assert (daemon.reel("a").read_bytes(), daemon.reel("a", 2).read_bytes()) == (first, second)


def test_rm_removes_what_was_named_and_no_more(daemon):
    record(daemon, "a", "a", "a", "ab")
    daemon.ctl("rm", "a@1", "a@9", status=1)
    assert [(run["name"], run["run"]) for run in daemon.json("rm", "a", "a", "a@3")] == [("a", 3)]
    assert daemon.json("start", "a")["run"] == 4
    daemon.ctl("rm", "a@all", status=1)
    assert runs(daemon) == [("a", 4, "recording"), ("ab", 1, "stopped")]


def test_rm_of_a_path_takes_only_a_copy_of_a_reel(daemon, folder):
    record(daemon, "a")
    copy, other = folder / "a@1.reel", folder / "thesis.reel"
    shutil.copy(daemon.reel("a"), copy)
    other.write_text("no reel")
    assert "not a reel" in daemon.ctl("rm", copy, other, status=1).stderr
    assert "as a@1" in daemon.ctl("rm", daemon.reel("a"), status=1).stderr
    assert "a folder" in daemon.ctl("rm", folder, status=1).stderr
    daemon.stop()
    daemon.ctl("rm", copy)
    assert (copy.exists(), other.exists(), daemon.reel("a").exists()) == (False, True, True)
