"""Opening, joining and leaving sessions from the library."""
import errno
import os
import subprocess

import pytest

from application import Application
from harness import BUILD, program, wait_for
from recorded import Recorded, runs, within


def test_every_kind_of_event_is_recorded_at_the_time_of_its_call(daemon):
    app = Application(daemon).join("job")
    outer, inner, begun = app.push("outer"), app.push("inner"), app.begin("across")
    inner_end, outer_end, ended = app.pop(), app.pop(), app.end(begun.result)
    marked = app.mark("a text longer than one slot of a ring")
    app.value("loss", 0.25)
    app.count("tokens", 4096)
    assert app.close().result == 0

    reel = Recorded(daemon, "job")
    calls = {"inner": (inner, inner_end, 2), "outer": (outer, outer_end, 1),
             "across": (begun, ended, 0)}
    assert reel.counts() == dict.fromkeys(calls, 1)
    for name, start, end, thread, depth in reel.ranges():
        assert within(start, calls[name][0]) and within(end, calls[name][1])
        assert (thread, depth) == (app.process.pid, calls[name][2])
    assert reel.marks() == ["a text longer than one slot of a ring"]
    assert within(reel.of("mark")[0]["time"], marked)
    assert reel.numbers("values") == [("loss", 0.25)]
    assert reel.numbers("counts") == [("tokens", 4096)]
    assert reel.dropped() == 0
    app.finish()


def test_options_reach_the_run(daemon):
    app = Application(daemon).join("job", gpus="1", metrics="power", interval_ns=20_000_000)
    app.close()
    reel = Recorded(daemon, "job")
    options = reel.of("options")[-1]["options"]
    assert (options["metrics"], options["interval_ns"]) == ("power", 20_000_000)
    assert {series["gpu"] for series in reel.of("series")} == {daemon.json("gpus")[1]["id"]}


def test_opens_are_counted_and_a_second_name_is_refused(daemon):
    app = Application(daemon).join("job")
    app.open("job")
    app.open(None)
    app.open("other", expect=-errno.EBUSY)
    app.close()
    app.close()
    assert app.recording().result == 1
    app.close()
    assert app.recording().result == 0
    assert app.close().result == 0
    app.join("job").close()
    app.join(None).close()
    wait_for(lambda: runs(daemon) == dict.fromkeys(["job@1", "job@2", "application@1"], "stopped"))
    app.finish()


def test_a_refused_open_leaves_nothing_behind(daemon):
    app = Application(daemon)
    app.recording()
    before = app.descriptors()
    app.open("a/b", expect=-errno.EINVAL)
    app.open("job", metrics="powr", expect=-errno.EINVAL)
    app.open("job", gpus="7", expect=-errno.EINVAL)
    assert app.descriptors() == before
    app.join("good").close()
    assert app.descriptors() == before
    assert list(runs(daemon)) == ["good@1"]
    app.finish()


def test_ranks_share_a_run_until_the_last_leaves(daemon):
    first = Application(daemon).join("job")
    ranks = [first] + [Application(daemon).join("job", paused=True) for _ in range(3)]
    ranks[1].pause()
    for rank in ranks:
        rank.wait_recording(False).count("tokens", 1000)
    ranks[2].resume()
    for rank in ranks:
        rank.wait_recording().ranges("step", 5)
        rank.count("tokens", 10)
    for rank in ranks:
        assert runs(daemon) == {"job@1": "recording"}
        rank.close()

    assert len({process["pid"] for process in Recorded(daemon, "job").of("process")}) == 4
    report = daemon.report("job")
    assert [(row["name"], row["count"]) for row in report["ranges"]] == [("step", 20)]
    assert [(row["name"], row["total"]) for row in report["counts"]] == [("tokens", 40)]


def test_the_environment_joins_without_an_open_and_outranks_a_name(daemon):
    daemon.ctl("start", "outside")
    app = Application(daemon, env={"GPUREEL_SESSION": "outside@1"})
    app.push("first call")
    app.pop()
    app.open("ignored")
    app.close()
    app.mark("still joined")
    app.finish()
    daemon.ctl("stop", "outside")

    reel = Recorded(daemon, "outside")
    assert (reel.counts(), reel.marks()) == ({"first call": 1}, ["still joined"])
    assert list(runs(daemon)) == ["outside@1"]


def test_a_command_that_exits_at_once_loses_nothing(daemon):
    command = daemon.spawn(BUILD / "bin/gpureel", "run", "--session", "job", "--",
                           program("application"), stderr=subprocess.DEVNULL)
    command.communicate("ranges step 3\nquit\n")
    assert command.returncode == 0
    assert Recorded(daemon, "job").counts() == {"step": 3}


def test_a_stop_is_final_and_the_application_runs_on(daemon):
    app = Application(daemon).join("job")
    app.ranges("before", 1)
    daemon.ctl("stop", "job")
    daemon.ctl("start", "job")
    assert (app.recording().result, app.resume().result) == (0, -errno.ESHUTDOWN)
    wait_for(lambda: len(app.threads()) == 1, "the library to stop trying")
    app.ranges("after", 1)
    with app.forked():
        app.ranges("child", 1)
        assert app.pause().result == -errno.ESHUTDOWN

    late = Application(daemon, env={"GPUREEL_SESSION": "job@1"})
    late.open(None)
    wait_for(lambda: late.pause().result == -errno.ESHUTDOWN)

    app.close()
    app.join("job").ranges("again", 1)
    daemon.ctl("stop", "job")
    assert Recorded(daemon, "job", 1).counts() == {"before": 1}
    assert Recorded(daemon, "job", 2).counts() == {"again": 1}
    app.finish()


def test_a_locked_session_cannot_be_paused(daemon):
    daemon.ctl("start", "job", "--locked")
    app = Application(daemon).join("job")
    assert (app.pause().result, app.recording().result) == (-errno.EPERM, 1)


@pytest.mark.parametrize("listening", ["system", "private"])
def test_with_no_socket_named_it_finds_the_system_or_the_private_daemon(daemon, folder, listening):
    places = {"system": folder / "run/gpureel",
              "private": folder / f"home/gpureel/{os.uname().nodename}+sim2"}
    places["system"].mkdir(parents=True)
    places["private"].mkdir(parents=True)
    (places[listening] / "control.sock").symlink_to(daemon.socket)
    own_run = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []),
               "sh", "-c", 'mount --bind "$0" /run && exec "$1"', folder / "run"]

    env = {"GPUREEL_SOCKET": "", "GPUREEL_SIMULATE": 2, "XDG_STATE_HOME": folder / "home"}
    Application(daemon, env=env, under=own_run).join("job")
    assert runs(daemon) == {"job@1": "recording"}


def test_the_example_shows_every_feature(daemon):
    assert daemon.spawn(BUILD / "bin/gpureel-example").wait() == 0
    reel = Recorded(daemon, "example")
    assert reel.counts() == {"load": 1, "step": 20, "forward": 20, "backward": 20}
    assert len(reel.numbers("values")) == len(reel.numbers("counts")) == 20
    (_, paused), (resumed, _) = reel.windows()
    assert paused < reel.of("mark")[0]["time"] < resumed
