"""The application runs on with no daemon, a late one, a stopped one and a killed one."""
import errno
import signal

import pytest

from application import Application
from harness import wait_for
from recorded import Recorded, runs, within

LARGE_RING_SLOTS = 131_072
REQUESTS_MAX = 32_768

EVERY_CALL = [("push", "a"), ("pause",), ("resume",), ("mark", "m"), ("value", "v", 1),
              ("count", "c", 1), ("end", 12345), ("pop",), ("pop",), ("recording",)]


def assert_every_call_is_harmless(app):
    for call in EVERY_CALL:
        assert app.ask(*call)[2:] == (0, 1), call


def test_with_no_session_and_no_daemon_nothing_happens(make_daemon, folder):
    with open(folder / "stderr", "w") as stderr:
        app = Application(make_daemon(), stderr=stderr)
    assert_every_call_is_harmless(app)
    assert (app.begin("b").result, len(app.threads())) == (0, 1)
    assert app.open("job").errno_kept
    assert_every_call_is_harmless(app)
    assert app.close()[2:] == (0, 1)
    assert_every_call_is_harmless(app)
    wait_for(lambda: len(app.threads()) == 1, "the library's thread to end")
    app.finish()
    [line] = (folder / "stderr").read_text().splitlines()
    assert "no daemon answers" in line


@pytest.mark.threaded
def test_a_late_daemon_gets_the_names_and_open_ranges_and_nothing_stale(make_daemon, folder):
    daemon = make_daemon()
    app = Application(daemon, env={"GPUREEL_SOCKET": "daemon/control.sock"}, cwd=folder)
    app.open("job", paused=True)
    app.chdir("/")
    app.push("epoch")
    across = app.begin("across").result
    app.ranges("step", 2 * LARGE_RING_SLOTS)
    app.mark("too early")
    assert app.toggles(2 * REQUESTS_MAX).result == 0

    daemon.start()
    app.wait_recording().ranges("step", 3)
    app.end(across)
    app.pop()
    app.close()
    reel = Recorded(daemon, "job")
    assert reel.counts() == {"epoch": 1, "across": 1, "step": 3}
    assert (reel.marks(), reel.dropped(), len(reel.windows())) == ([], 0, 1)
    assert [gpu["name"] for gpu in daemon.report("job")["gpus"]] == [
        gpu["name"] for gpu in daemon.json("gpus")]
    app.finish()


def test_a_pause_before_the_daemon_holds_and_a_late_refusal_ends_quietly(make_daemon):
    daemon = make_daemon()
    app, mistaken = Application(daemon), Application(daemon)
    app.open("job")
    app.pause()
    mistaken.open("mistaken", metrics="powr")
    daemon.start()
    wait_for(lambda: mistaken.resume().result == -errno.ESHUTDOWN)
    wait_for(lambda: runs(daemon) == {"job@1": "paused"})
    mistaken.finish()


def test_a_stopped_daemon_blocks_nothing_and_every_loss_is_counted(daemon):
    app = Application(daemon).join("job")
    daemon.process.send_signal(signal.SIGSTOP)
    app.push("outer")
    app.ranges("step", LARGE_RING_SLOTS + 5000)
    assert app.toggles(REQUESTS_MAX).result == 0
    assert app.pause()[2:] == (-errno.ENOBUFS, 1)
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: app.resume().result == 0, "the daemon to catch up")
    daemon.report("job")
    app.close()

    reel = Recorded(daemon, "job")
    counts = reel.counts()
    assert (counts["outer"], counts["step"] + reel.dropped()) == (1, LARGE_RING_SLOTS + 5000)
    assert reel.dropped() == 5000
    assert len(reel.windows()) == REQUESTS_MAX // 2 + 1


def test_open_and_close_give_up_on_a_stopped_daemon_which_later_reads_it_all(daemon):
    daemon.ctl("start", "job")
    daemon.process.send_signal(signal.SIGSTOP)
    app = Application(daemon)
    app.open("job")
    assert app.recording().result == 0
    app.ranges("step", 3)
    assert app.close().result == 0
    app.finish()
    daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: daemon.report("job")["ranges"])
    daemon.ctl("stop", "job")
    assert Recorded(daemon, "job").counts() == {"step": 3}


@pytest.mark.threaded
def test_events_outlast_a_killed_daemon(daemon):
    app = Application(daemon).join("job")
    outer = app.push("outer")
    app.ranges("before", 100)
    daemon.report("job")
    app.ranges("unread", 100)
    daemon.kill()
    assert app.toggles(2).result == 0  # would raise SIGPIPE
    app.wait_recording(False).ranges("between", 100)
    app.mark("between")

    daemon.start()
    app.wait_recording().ranges("after", 100)
    app.pop()
    app.close()
    reel = Recorded(daemon, "job")
    assert reel.counts() == {"outer": 1, "before": 100, "unread": 100, "between": 100, "after": 100}
    assert within(reel.ranges()[-1][1], outer)
    assert (reel.marks(), len(reel.windows()), list(runs(daemon))) == (["between"], 2, ["job@1"])
    app.finish()


def test_close_and_exit_work_after_the_daemon_is_gone(daemon):
    closing, exiting = Application(daemon).join("a"), Application(daemon).join("b")
    daemon.kill()
    assert closing.close().result == 0
    closing.finish()
    exiting.ranges("step", 2 * LARGE_RING_SLOTS)
    exiting.finish()


def test_the_last_events_of_a_killed_application_are_in_the_reel(daemon):
    app = Application(daemon).join("job")
    daemon.process.send_signal(signal.SIGSTOP)
    app.push("unfinished")
    app.ranges("step", 1000)
    app.mark("last words")
    app.process.kill()
    app.process.wait()
    daemon.process.send_signal(signal.SIGCONT)

    reel = Recorded(daemon, "job")
    assert (reel.counts(), reel.marks()) == ({"unfinished": 1, "step": 1000}, ["last words"])
