"""A run that was acknowledged survives a full disk, a restart and the removal of its files."""
import os
import shutil
import signal

import pytest

from application import Application
from from_docs import Reel
from harness import GPUREEL, wait_for
from small_disk import filled, gap_reasons, warning, without_inodes
from spooled import freeze_while_spooled, spool_of


def restart(daemon, how):
    getattr(daemon, how)()
    daemon.start()


def standby_files(host):
    return list((host.dev / "shm").iterdir())


@pytest.mark.parametrize("how", ["kill", "stop"])
@pytest.mark.parametrize("shortage", [filled, without_inodes])
def test_runs_begun_on_a_full_disk_survive_restarts(small_disk, host, shortage, how):
    daemon = small_disk
    daemon.ctl("run", "--session", "ended", "--", "true")
    with shortage(daemon):
        started = daemon.ctl("start", "held", "--locked", "--gpus", "1", "--metrics", "power",
                             "--label", "a=1")
        assert "disk was full" in started.stderr
        daemon.ctl("pause", "held", status=1)
        daemon.ctl("run", "--session", "ended", "--", "sh", "-c", "exit 3", status=3)
        job = daemon.spawn(GPUREEL, "run", "--session", "job", "--", "sh", "-c", "echo; cat")
        job.stdout.readline()
        app = Application(daemon).join("app")
        app.ranges("step", 10)
        for _ in range(2):
            restart(daemon, how)
            assert daemon.states() == {"app@1": "recording", "ended@1": "stopped",
                                       "ended@2": "stopped", "held@1": "paused",
                                       "job@1": "recording"}
            assert "disk was full" in gap_reasons(daemon, "job")
    wait_for(lambda: not warning(daemon))

    held = next(run for run in daemon.json("list") if run["name"] == "held")
    assert (held["locked"], held["labels"], held["gpus"]) == (True, {"a": "1"}, ["sim-1"])
    app.wait_recording().close()
    assert daemon.wait_stopped("app@1")["ranges"][0]["count"] == 10
    wait_for(lambda: daemon.report("job")["gpus"][0]["metrics"].get("power"), "samples")
    job.communicate()
    assert job.returncode == 0 and "disk was full" in gap_reasons(daemon, "job")
    ended = daemon.report("ended@2")["runs"][0]
    assert (ended["stop_reason"], ended["exit_status"]) == ("finished", 3)
    assert len(Reel(daemon.reel("held")).windows()) == 1
    assert standby_files(host) == []


def test_a_pause_and_a_stop_that_the_disk_refused_survive_a_kill(small_disk):
    daemon = small_disk
    for name in ("paused", "stopped"):
        daemon.ctl("start", name)
    text = os.urandom(2040).hex()
    with filled(daemon) as fill:
        daemon.ctl("pause", "paused", status=1)
        for _ in range(3):
            daemon.ctl("mark", "stopped", text, status=1)
            fill()
        daemon.ctl("stop", "stopped", status=1)
        assert "lacks its end: the disk was full" in daemon.report("stopped")["warnings"][0]
        daemon.kill()
    daemon.start()
    assert daemon.states() == {"paused@1": "paused", "stopped@1": "stopped"}
    report = daemon.report("stopped")
    assert (report["runs"][0]["stop_reason"], len(report["marks"])) == ("requested", 3)


def replace_with_copy(path):
    shutil.copy(path, f"{path}.copy")
    os.replace(f"{path}.copy", path)


ACCIDENTS = {
    "state removed": lambda daemon: shutil.rmtree(daemon.state_dir),
    "state renamed": lambda daemon: daemon.state_dir.rename(daemon.folder / "old"),
    "state replaced": lambda daemon: (shutil.rmtree(daemon.state_dir), daemon.state_dir.mkdir()),
    "user's folder": lambda daemon: shutil.rmtree(daemon.reel("job").parent),
    "live": lambda daemon: shutil.rmtree(daemon.state_dir / "live"),
    "spool": lambda daemon: spool_of(daemon, "job").unlink(),
    "reel removed": lambda daemon: daemon.reel("job", 1).unlink(),
    "reel renamed": lambda daemon: daemon.reel("job").rename(daemon.folder / "moved.reel"),
    "reel replaced": lambda daemon: replace_with_copy(daemon.reel("job")),
}


@pytest.mark.threaded
@pytest.mark.parametrize("accident", ACCIDENTS)
def test_a_live_run_whose_files_go_comes_back_whole(daemon, accident):
    daemon.ctl("run", "--session", "earlier", "--", "true")
    daemon.ctl("start", "job", "--gpus", "0")
    daemon.ctl("mark", "job", "before")
    waiting = freeze_while_spooled(daemon, "job")
    ACCIDENTS[accident](daemon)
    daemon.process.send_signal(signal.SIGCONT)

    assert daemon.states()["job@1"] == "recording"
    daemon.ctl("mark", "job", "after")
    daemon.ctl("run", "--session", "earlier", "--", "true")
    assert "earlier@2" in daemon.states()
    restart(daemon, "kill")
    assert daemon.states()["job@1"] == "recording"
    daemon.ctl("stop", "job")
    report, reel = daemon.report("job"), Reel(daemon.reel("job"))
    assert [mark["text"] for mark in report["marks"]] == ["before", "after"]
    assert report["warnings"] == []
    waiting.records += reel.of("series")
    assert set(waiting.samples("busy")) <= set(reel.samples("busy"))


def test_an_idle_paused_run_is_put_back_unasked_and_its_follower_goes_on(daemon):
    daemon.ctl("start", "job", "--start-paused")
    daemon.ctl("mark", "job", "before")
    follower = daemon.spawn(GPUREEL, "follow", "job")
    follower.stdout.readline()
    daemon.state_dir.rename(daemon.folder / "old")
    wait_for(daemon.reel("job").exists, "the reel to come back")
    daemon.ctl("mark", "job", "after")
    daemon.ctl("stop", "job")
    assert "after" in follower.communicate()[0]


def test_a_file_in_the_place_of_a_live_reel_is_kept(daemon):
    daemon.ctl("start", "job")
    (daemon.folder / "other").write_text("someone's work")
    (daemon.folder / "other").replace(daemon.reel("job"))
    daemon.ctl("stop", "job")
    assert daemon.report(daemon.reel("job"))["warnings"] == []
    (kept,) = daemon.reel("job").parent.glob("*.replaced*")
    assert kept.read_text() == "someone's work"


def test_a_live_reel_that_was_emptied_is_readable_from_then_on(daemon):
    daemon.ctl("start", "job")
    os.truncate(daemon.reel("job"), 0)
    daemon.ctl("mark", "job", "after")
    restart(daemon, "kill")
    assert [mark["text"] for mark in daemon.report("job")["marks"]] == ["after"]


@pytest.mark.parametrize("ending", ["stop", "restart"])
def test_a_removed_reel_waits_until_the_disk_can_take_it_back(small_disk, host, ending):
    daemon = small_disk
    daemon.ctl("start", "job")
    daemon.ctl("mark", "job", "before")
    daemon.process.send_signal(signal.SIGSTOP)
    daemon.reel("job").unlink()
    with filled(daemon):
        daemon.process.send_signal(signal.SIGCONT)
        assert "disk was full" in wait_for(lambda: warning(daemon))
        if ending == "stop":
            daemon.ctl("stop", "job", status=None)
        restart(daemon, "stop")
        assert [mark["text"] for mark in daemon.report("job")["marks"]] == ["before"]
    wait_for(lambda: not warning(daemon))
    assert daemon.states() == {"job@1": "stopped" if ending == "stop" else "recording"}
    assert [mark["text"] for mark in Reel(daemon.reel("job")).of("mark")] == ["before"]
    assert standby_files(host) == []


@pytest.mark.packaged
def test_the_service_gets_its_removed_state_folder_back(served):
    served.sh("gpureel start job; gpureel mark job before", user="alice")
    served.sh("mv /var/lib/gpureel /var/lib/gone; rm -r /var/lib/gone")
    wait_for(lambda: served.run("test -s /var/lib/gpureel/*/job@1.reel").returncode == 0)
    served.sh("gpureel run --session later -- true; gpureel stop job", user="alice")
    assert [mark["text"] for mark in served.json("report job")["marks"]] == ["before"]
    assert served.sh("ls /run/gpureeld") == ""
