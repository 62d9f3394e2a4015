"""A disk that is full, over its limit, or slow."""
import contextlib
import errno
import os
import signal
from pathlib import Path

import pytest

from application import Application
from fake_machine import FakeMachine
from from_docs import Connection, Reel
from harness import now_ns, wait_for
from spooled import freeze_while_spooled


@pytest.fixture
def small_disk(make_daemon, host):
    """A daemon whose state folder is a 2 MiB file system, and that folder as we can reach it."""
    daemon = make_daemon(wrapper=host.wrapper)
    daemon.state_dir.mkdir()
    host.mount("-t", "tmpfs", "-o", "size=2M", "tmpfs", daemon.state_dir)
    daemon.start()
    daemon.state_dir = Path(f"/proc/{daemon.process.pid}/root{daemon.state_dir}")
    return daemon


@contextlib.contextmanager
def filled(daemon):
    """Gives a function that takes any room that has been freed, and tells if there was any."""
    ballast = daemon.state_dir / "ballast"

    def fill():
        size = ballast.stat().st_size
        with open(ballast, "ab", buffering=0) as file, pytest.raises(OSError) as error:
            while True:
                file.write(bytes(4096))
        assert error.value.errno == errno.ENOSPC
        return ballast.stat().st_size > size

    ballast.touch()
    fill()
    yield fill
    ballast.unlink()


def warning(daemon):
    return next((run["warning"] for run in daemon.json("list") if run.get("warning")), None)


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
