"""Sessions that hold only their latest part."""
import contextlib
import json
import os
import random
import subprocess
import threading
import time

import pytest

import sim_signals
from application import Application
from from_docs import Connection, Reel
from harness import GPUREEL, now_ns, wait_for
from python_scripts import script_run
from small_disk import filled, gap_reasons, warning


def header(daemon, name):
    """The first, as the file has it just now."""
    return Reel.of_frame(daemon.reel(name).read_bytes()).records[0]


def roll(daemon, name, work=lambda: None, times=1):
    """Works until the reel has dropped its start that many times."""
    seen = {header(daemon, name).get("dropped_bytes")}

    def rolled():
        work()
        seen.add(header(daemon, name).get("dropped_bytes"))
        return len(seen) > times
    wait_for(rolled, "the reel to roll")


def bytes_on_disk(daemon, name):
    """Of the reel, its spool and its draft. A draft that becomes the reel meanwhile counts once."""
    sizes = {}
    for suffix in ("", ".spool", ".part"):
        with contextlib.suppress(FileNotFoundError):
            status = os.stat(f"{daemon.reel(name)}{suffix}")
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


@contextlib.contextmanager
def watched_size(daemon, name, most):
    sizes, done = [], threading.Event()

    def watch():
        while not done.wait(0.002):
            sizes.append(bytes_on_disk(daemon, name))
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
    assert most / 2 < max(sizes) <= most


def test_the_latest_time_is_held_with_its_names_and_open_ranges(daemon, folder):
    daemon.ctl("start", "night", "--keep", "2s")
    app = Application(daemon).join("night")
    app.ranges("step", 1)
    app.push("epoch")
    daemon.ctl("mark", "night", "early")
    roll(daemon, "night", lambda: app.ranges("step", 1), times=2)
    daemon.ctl("mark", "night", "late")
    assert daemon.json("list")[0]["keep"] == {"age_s": 2, "size_bytes": None}
    assert "rolling" in daemon.ctl("list").stdout

    daemon.ctl("export", "night", "-o", folder / "live.reel")
    daemon.ctl("stop", "night")
    for ref in (folder / "live.reel", "night"):
        report, reel = daemon.report(ref), Reel(daemon.reel("night") if ref == "night" else ref)
        start = reel.records[0]["start"]
        assert 2 <= report["recorded_s"] == report["runs"][0]["duration_s"]
        assert report["energy_complete"] and not report["warnings"] and not report["gaps"]
        assert report["energy_j"] == pytest.approx(sum(
            sim_signals.energy(gpu, [(start, start + 1e9 * report["recorded_s"])])
            for gpu in (0, 1)), rel=0.01)
        assert "early" not in [mark["text"] for mark in report["marks"]]
        ranges = {row["name"]: row for row in report["ranges"]}
        assert ranges["epoch"]["total_s"] == pytest.approx(report["recorded_s"])
        assert ranges["step"]["parent"] == "epoch"
    assert "late" in [mark["text"] for mark in daemon.report(folder / "live.reel")["marks"]]

    assert daemon.report("night", "--from", "-1s")["recorded_s"] == pytest.approx(1)
    daemon.ctl("explain", "night")
    for extension in ("csv", "html", "sqlite", "pftrace"):
        assert not daemon.ctl("export", "night", "-o", folder / f"out.{extension}").stderr
    subprocess.run(["zstd", "-qt", daemon.reel("night")], check=True)
    daemon.ctl("rm", "night")
    assert not list(daemon.reel("night").parent.glob("night*"))


def test_a_follower_sees_each_event_once_while_the_reel_rolls(daemon):
    daemon.ctl("start", "night", "--keep", "128KB", "--metrics", "power")
    app = Application(daemon).join("night")
    follower = daemon.spawn(GPUREEL, "follow", "--json", "night", stderr=subprocess.PIPE)
    follower.stdout.readline()
    marks = []

    def work():
        app.ranges("step", 50)
        marks.append(os.urandom(2000).hex())
        daemon.ctl("mark", "night", marks[-1])
        for line in follower.stdout:
            seen.append(json.loads(line))
            if seen[-1].get("text") == marks[-1]:
                break
    seen = []
    roll(daemon, "night", work, times=3)
    daemon.ctl("stop", "night")
    seen += map(json.loads, follower.stdout)
    assert (follower.wait(), follower.stderr.read()) == (0, "")
    assert [update["text"] for update in seen if update["type"] == "mark"] == marks
    assert sum(update["type"] == "range" for update in seen) == 50 * len(marks)


def test_what_was_said_once_of_the_whole_run_outlasts_its_start(make_daemon, faults):
    daemon = make_daemon(env=faults.env).start()
    faults.set(f"process 0 {daemon.spawn('cat').pid} 1e9 0.5")
    job = daemon.spawn(GPUREEL, "run", "--session", "job", "--keep", "1s", "--trace", "python",
                       "--quiet", "--", "sh", "-c", "echo; exec cat")
    job.stdout.readline()
    assert daemon.report("job")["gpus"][0]["shared"]
    said = now_ns()
    wait_for(lambda: header(daemon, "job")["start"] > said + 1e9)
    reel = Reel.of_live_run(daemon, "job")
    assert [trace["word"] for trace in reel.of("trace")] == ["python"]
    assert [gpu["shared"] for gpu in daemon.report("job")["gpus"]] == [True, False]


def test_set_turns_rolling_on_and_off_and_a_restart_remembers(daemon):
    daemon.ctl("start", "night")
    assert daemon.json("set", "night", "--keep", "1s", "--keep", "1MB")["keep"] == {
        "age_s": 1, "size_bytes": 1 << 20}
    daemon.kill()
    daemon.start()
    roll(daemon, "night")
    assert daemon.json("set", "night", "--label", "a=b")["keep"]["age_s"] == 1
    assert daemon.json("set", "night", "--keep", "off")["keep"] is None


def test_python_s_session_rolls_and_keeps_an_exception(daemon):
    script_run(daemon, """
        import contextlib, time
        with contextlib.suppress(KeyError), gpureel.session("job", keep=["1s", "1GB"]) as run:
            while not run.report()["runs"][0]["dropped_s"]:
                time.sleep(0.2)
            raise KeyError
    """)
    assert daemon.json("list")[1]["incident"]["exit_status"] == 1
    assert "kept from" in daemon.ctl("report", "job").stdout


def test_more_names_than_the_size_holds_do_not_stop_the_recording(daemon):
    daemon.ctl("start", "box", "--keep", "32KB")
    app = Application(daemon).join("box")
    app.names("a-", 10000)
    roll(daemon, "box", lambda: (app.ranges("step", 5000), daemon.ctl("mark", "box", "a")), times=2)
    app.ranges("last", 3)
    daemon.ctl("stop", "box")
    report = daemon.report("box")
    assert not report["dropped_events"]
    assert [row["count"] for row in report["ranges"] if row["name"] == "last"] == [3]


@pytest.mark.parametrize("options, cause", [
    (["--keep", "500"], "needs a unit"), (["--keep", "0s"], "keep nothing"),
    (["--keep", "3months"], "unknown unit"), (["--keep", "xMB"], "not a size"),
    (["--keep", "1,5GB"], "needs a unit"), (["--keep", "1KB"], "32KB or more"),
    (["--keep", "1ms"], "1s to"), (["--stall", "1m"], "add --keep")])
def test_a_bad_limit_is_refused(daemon, options, cause):
    assert cause in daemon.ctl("start", "night", *options, status=2).stderr
    assert not daemon.states()


def test_it_stays_within_its_size_through_200_kills_and_a_full_disk(small_disk):
    daemon, size, chance = small_disk, 128 << 10, random.Random(21)
    daemon.ctl("start", "box", "--keep", "128KB", "--metrics", "power", "--gpus", "0")
    app = Application(daemon).join("box")
    app.push("epoch")
    app.ranges("step", 1)
    noise = (chance.randbytes(1024).hex() for _ in iter(int, 1))
    starts = set()

    def kill():
        """Marks fill the reel at once, so that many kills come in the middle of rolling."""
        with Connection(daemon.socket) as client:
            client.ask(type="mark", name="box", text=next(noise))
            for _ in range(8):
                client.send(type="mark", name="box", text=next(noise))
            time.sleep(chance.uniform(0, 0.006))
            daemon.kill()
        starts.add(header(daemon, "box")["start"])
        daemon.start()

    with watched_size(daemon, "box", size):
        for _ in range(180):
            kill()
        assert len(starts) > 5
        with filled(daemon) as fill:
            for _ in range(20):
                fill()
                kill()
            wait_for(lambda: not fill() and warning(daemon), "the disk to stop the recording")
            assert daemon.report("box")["recorded_s"] > 0
        wait_for(lambda: not warning(daemon))
        assert "disk was full" in gap_reasons(daemon, "box")
        wait_for(lambda: daemon.json("list")[0]["process_count"] == 1, "the process to return")
        # A failed trim is tried again after 2 s, and till then a mark may find the reel full.
        roll(daemon, "box", lambda: daemon.ctl("mark", "box", next(noise), status=None))
        app.ranges("step", 5)
        daemon.ctl("stop", "box")

    report = daemon.report("box")
    assert not report["warnings"]
    assert {row["name"]: row["count"] for row in report["ranges"]} == {
        "epoch": 1, "step": 5}
    assert [path.name for path in daemon.reel("box").parent.glob("box*")] == ["box@1.reel"]
    subprocess.run(["zstd", "-qt", daemon.reel("box")], check=True)


def test_a_flood_of_ranges_stays_within_the_size(daemon):
    daemon.ctl("start", "box", "--keep", "256KB")
    app = Application(daemon).join("box")
    with watched_size(daemon, "box", 256 << 10):
        roll(daemon, "box", lambda: app.ranges("step", 10000), times=5)
    assert daemon.reel("box").stat().st_size > (256 << 10) / 4


def test_without_room_for_the_copy_it_waits_at_its_size_and_says_so(small_disk):
    daemon = small_disk.configure("[limits]\nkeep_free = off\n")
    daemon.ctl("start", "box", "--keep", "1MB", "--metrics", "power")
    ballast = daemon.state_dir / "ballast"
    ballast.write_bytes(bytes(1250 << 10))
    with Connection(daemon.socket) as client:
        while client.ask(type="mark", name="box", text=os.urandom(2048).hex())["type"] == "ok":
            assert bytes_on_disk(daemon, "box") < 0.6 * (1 << 20)
    assert "disk was full" in warning(daemon) and "dropped_ns" not in header(daemon, "box")
    ballast.unlink()
    wait_for(lambda: not warning(daemon))
    assert "dropped_ns" in header(daemon, "box")
