"""A disk that is full, over its limit, or slow."""
import os
import signal

import pytest

from application import Application
from fake_machine import FakeMachine
from from_docs import Connection, Reel
from harness import now_ns, wait_for
from small_disk import filled, free_share, gap_reasons, warning
from spooled import freeze_while_spooled


def test_a_full_disk_is_a_gap_and_recording_goes_on(small_disk):
    daemon = small_disk
    daemon.ctl("run", "--session", "earlier", "--", "true")
    earlier = daemon.reel("earlier").read_bytes()
    daemon.ctl("start", "job", "--interval", "2ms")
    app = Application(daemon).join("job")
    daemon.ctl("mark", "job", "before")

    with filled(daemon) as fill:
        wait_for(lambda: not fill() and warning(daemon) and not fill())
        assert "disk was full" in warning(daemon)
        listing = daemon.ctl("list")
        assert "disk was full" in listing.stdout + listing.stderr
        app.ranges("meanwhile", 500)
        during = os.urandom(2048).hex()  # more than the end of the reel's last page can hold
        assert "not yet in the reel" in daemon.ctl("mark", "job", during, status=1).stderr
        assert "nothing is being recorded" in daemon.ctl("start", "new").stderr
        assert [mark["text"] for mark in daemon.report("job")["marks"]] == ["before"]
        intact = daemon.reel("job").read_bytes()
        full_until = now_ns()
    wait_for(lambda: not warning(daemon))
    daemon.ctl("stop", "job")

    report = daemon.report("job")
    assert [mark["text"] for mark in report["marks"]] == ["before", during]
    assert (report["ranges"][0]["count"], report["dropped_events"]) == (500, 0)
    for ref in ("job", "new"):
        assert any("disk was full" in gap["reason"] for gap in daemon.report(ref)["gaps"])
    assert Reel(daemon.reel("job")).samples("busy")[-1][0] > full_until
    assert daemon.reel("job").read_bytes().startswith(intact[:len(intact) // 2])
    assert daemon.reel("earlier").read_bytes() == earlier


def test_what_waited_in_the_spool_reaches_the_reel_of_a_full_disk(small_disk):
    daemon = small_disk
    daemon.ctl("start", "job", "--interval", "10ms", "--gpus", "0")
    waiting = freeze_while_spooled(daemon, "job")
    with filled(daemon):
        daemon.process.send_signal(signal.SIGCONT)
        assert (Reel.of_live_run(daemon, "job").of("progress")[-1]["time"]
                >= waiting.of("progress")[-1]["time"])


def test_a_stop_on_a_full_disk_holds_and_the_run_can_be_removed(small_disk):
    daemon = small_disk
    for name in ("kept", "hog"):
        daemon.ctl("start", name)
    with filled(daemon) as fill:
        for name in ("kept", "hog"):
            for _ in range(3):  # the first may use, and the second free, room kept for the spool
                daemon.ctl("mark", name, os.urandom(2040).hex(), status=None)
                fill()
            assert "disk was full" in daemon.ctl("stop", name, status=1).stderr
        assert daemon.states() == {"hog@1": "stopped", "kept@1": "stopped"}
        daemon.ctl("rm", "hog")
    wait_for(lambda: not warning(daemon))
    report = daemon.report("kept")
    assert (report["runs"][0]["stop_reason"], len(report["marks"])) == ("requested", 3)
    assert list(daemon.states()) == ["kept@1"]


def test_recording_stops_short_of_filling_the_disk(small_disk):
    daemon = small_disk
    daemon.ctl("run", "--session", "earlier", "--", "true")
    (daemon.state_dir / "ballast").write_bytes(bytes(1500 << 10))
    for name in ("job", "hog"):
        daemon.ctl("start", name)
    with Connection(daemon.socket) as client:
        while client.ask(type="mark", name="hog", text=os.urandom(2000).hex())["type"] == "ok":
            pass
    assert 0.09 < free_share(daemon) < 0.15
    assert "`keep_free`" in daemon.ctl("list").stderr
    for name in ("more", "still more"):  # a run that stalls gives back the room kept for its spool
        excess = max(free_share(daemon) - 0.09, 0)
        (daemon.state_dir / name).write_bytes(bytes(int(excess * (2 << 20))))
        wait_for(lambda: all(run.get("warning") for run in daemon.json("list")
                             if run["name"] == "job"))

    late = daemon.ctl("run", "--session", "late", "--", "echo", "ran")
    assert late.stdout == "ran\n" and "`keep_free`" in late.stderr
    daemon.ctl("stop", "hog")
    report = daemon.report("hog")
    assert report["warnings"] == [] and "`keep_free`" in gap_reasons(daemon, "hog")
    wait_for(lambda: warning(daemon))

    (daemon.state_dir / "ballast").unlink()
    room_from = now_ns()
    wait_for(lambda: not warning(daemon))
    assert Reel.of_live_run(daemon, "job").samples("busy")[-1][0] > room_from
    assert "`keep_free`" in gap_reasons(daemon, "job")
    assert set(daemon.states()) == {"earlier@1", "hog@1", "job@1", "late@1"}


@pytest.mark.parametrize("ballast", [0, 1800 << 10], ids=["inodes", "blocks"])
def test_many_short_runs_cannot_fill_the_disk(small_disk, ballast):
    daemon = small_disk
    (daemon.state_dir / "ballast").write_bytes(bytes(ballast))
    with Connection(daemon.socket) as client:
        for number in range(110):
            client.ok(type="open", origin="start", name=f"job{number}", paused=True,
                      options={"metrics": "busy", "gpus": "0"})
    assert len(daemon.states()) == 110
    assert free_share(daemon) > 0.045 and os.statvfs(daemon.state_dir).f_favail >= 40


def test_runs_that_never_had_room_do_not_keep_jobs_from_starting(small_disk):
    daemon = small_disk.configure("[limits]\nsessions = 3\n")
    with filled(daemon):
        for _ in range(5):
            assert daemon.ctl("run", "--session", "job", "--", "echo", "ran").stdout == "ran\n"
        assert len(daemon.states()) == 3 and "job@5" in daemon.states()


@pytest.mark.parametrize("setting, free, records", [
    ("off", 0.04, True), ("1M", 0.4, False), ("auto", 0.4, True)])
def test_keep_free_can_be_set(small_disk, setting, free, records):
    daemon = small_disk.configure(f"[limits]\nkeep_free = {setting}\n")
    (daemon.state_dir / "ballast").write_bytes(bytes(int((1 - free) * (2 << 20))))
    daemon.ctl("start", "job")
    daemon.ctl("mark", "job", "text", status=0 if records else 1)


def test_the_disk_limit_is_a_gap_until_something_is_removed(make_daemon):
    daemon = make_daemon().configure("[limits]\ndisk = 64K\n").start()
    daemon.ctl("start", "job", "--metrics", "power")
    daemon.ctl("start", "hog")
    with Connection(daemon.socket) as client:
        while (reply := client.ask(type="mark", name="hog", text=os.urandom(2000).hex())).get(
                "code") is None:
            pass
    assert reply["code"] == "no_space" and "gpureel rm" in reply["message"]
    assert "`disk`" in daemon.ctl("start", "more", status=1).stderr
    daemon.ctl("stop", "hog")
    assert "disk limit" in wait_for(lambda: warning(daemon))

    daemon.ctl("rm", "hog")
    wait_for(lambda: not warning(daemon))
    assert any("disk limit" in gap["reason"] for gap in daemon.report("job")["gaps"])


def test_a_slow_disk_delays_acknowledgements_and_nothing_else(make_daemon, folder):
    machine = FakeMachine(folder)
    daemon = make_daemon(env=machine.env).start()
    app = Application(daemon).join("job")
    with Connection(daemon.socket) as client:
        with machine.stalled_disk():
            client.send(type="pause", name="job")
            wait_for(lambda: daemon.states() == {"job@1": "paused"})
            app.resume()
            app.ranges("step", 1000)
            assert len(daemon.json("gpus")) == 2
            client.socket.setblocking(False)
            with pytest.raises(BlockingIOError):
                client.socket.recv(1)
            client.socket.setblocking(True)
        assert client.receive()["type"] == "ok"
    app.close()
    report = daemon.wait_stopped("job@1")
    assert (report["ranges"][0]["count"], report["gaps"]) == (1000, [])
