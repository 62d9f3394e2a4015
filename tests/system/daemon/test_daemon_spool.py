"""A live run's latest frames wait in a spool, and are folded into the reel."""
import itertools
import os
import signal

import msgpack
import pytest
import zstandard

from application import Application
from from_docs import Connection, Reel
from harness import wait_for
from spooled import freeze_while_spooled, spool_of
from users import needs_root


def times_of(reel):
    return [time for time, _ in reel.samples("busy", "sim-0")]


def frame(records):
    return zstandard.compress(b"".join(map(msgpack.packb, records)))


@pytest.mark.threaded
def test_a_folded_reel_has_everything_once_and_in_few_records(daemon):
    app = Application(daemon).join("job")
    app.push("outer")
    steps, waited = itertools.count(1), {}

    def step_until_three_frames_wait():
        app.ranges("step", 5)
        waiting = Reel(spool_of(daemon, "job"))
        waited.update(steps=next(steps), spool=waiting)
        return len(waiting.of("ranges")) >= 3

    wait_for(step_until_three_frames_wait)
    app.pop()
    app.close()
    report, reel = daemon.wait_stopped("job@1"), Reel(daemon.reel("job"))
    assert {each["name"]: each["count"] for each in report["ranges"]} == {
        "outer": 1, "step": 5 * waited["steps"]}
    assert (report["gaps"], report["warnings"], reel.of("spool")) == ([], [], [])
    assert times_of(reel) == sorted(set(times_of(reel)))

    short = waited["spool"]
    short.records += reel.of("series") + reel.of("names")
    (offset,) = {record["offset"] for record in short.of("spool")}
    long = Reel.of_frame(daemon.reel("job").read_bytes()[offset:])
    assert [len(long.of(kind)) for kind in ("ranges", "cursor", "progress")] == [1] * 3
    units = [record.get("step_ns") for record in long.of("samples")]
    assert units in ([None], [100_000], [None, 100_000])
    long.records += reel.of("series") + reel.of("names")
    for metric in ("power", "energy", "busy", "memory.total"):
        assert short.samples(metric) and set(short.samples(metric)) <= set(long.samples(metric))
    assert long.ranges()[:len(short.ranges())] == short.ranges()

    status = daemon.reel("job").stat()
    assert not spool_of(daemon, "job").exists()
    assert status.st_blocks * 512 <= status.st_size + 2 * status.st_blksize


def test_a_killed_daemon_loses_nothing_that_waited(daemon):
    app = Application(daemon).join("job")
    waiting = freeze_while_spooled(daemon, "job", lambda: app.ranges("step", 1))
    daemon.kill()
    start, end = Reel(daemon.reel("job")).windows()[0][0], waiting.of("progress")[-1]["time"]
    by_path = daemon.report(daemon.reel("job"))
    assert by_path["recorded_s"] == pytest.approx((end - start) / 1e9)
    assert by_path["warnings"] == []

    daemon.start()
    app.wait_recording().close()
    daemon.wait_stopped("job@1")
    reel = Reel(daemon.reel("job"))
    waiting.records += reel.of("series") + reel.of("names")
    assert set(times_of(waiting)) <= set(times_of(reel))
    assert times_of(reel) == sorted(set(times_of(reel)))
    assert set(waiting.ranges()) <= set(reel.ranges())
    assert len(set(reel.ranges())) == len(reel.ranges())


def test_a_spool_that_was_folded_before_the_kill_is_not_taken_twice(daemon):
    daemon.ctl("start", "job")
    freeze_while_spooled(daemon, "job")
    stale = spool_of(daemon, "job").read_bytes()
    daemon.process.send_signal(signal.SIGCONT)
    daemon.ctl("mark", "job", "folds")
    daemon.kill()
    spool_of(daemon, "job").write_bytes(stale)

    assert daemon.report(daemon.reel("job"))["warnings"] == []
    daemon.start().ctl("stop", "job")
    times = times_of(Reel(daemon.reel("job")))
    assert times == sorted(set(times))


def test_after_a_reboot_the_run_ends_with_what_is_intact_of_its_spool(daemon):
    daemon.ctl("start", "job")
    daemon.stop()
    records = Reel(daemon.reel("job")).records
    records[0]["boot"] = "0" * 32
    size, last = daemon.reel("job").write_bytes(frame(records)), records[-1]["time"]
    kept, torn = (frame([{"type": "spool", "offset": size},
                         {"type": "mark", "time": last + late, "text": text},
                         {"type": "progress", "time": last + 2 * late}])
                  for late, text in ((1000, "kept"), (5000, "torn")))
    spool_of(daemon, "job").write_bytes(kept + torn[:-3])

    assert [mark["text"] for mark in daemon.start().report("job")["marks"]] == ["kept"]
    assert Reel(daemon.reel("job")).of("state")[-1]["time"] == last + 2000
    assert not spool_of(daemon, "job").exists()


def test_what_waits_is_given_to_a_follower_and_to_a_reader(daemon):
    daemon.ctl("start", "job")
    for ask in ({"type": "watch"}, {"type": "reel"}):
        waiting = freeze_while_spooled(daemon, "job")
        size = daemon.reel("job").stat().st_size
        daemon.process.send_signal(signal.SIGCONT)
        with Connection(daemon.socket) as client:
            client.ok(**ask, name="job", size=size)
        assert (Reel(daemon.reel("job")).of("progress")[-1]["time"]
                >= waiting.of("progress")[-1]["time"])


def test_a_reader_gets_the_last_of_the_events_that_were_rationed(make_daemon):
    daemon = make_daemon().configure("[limits]\nevent_rate = 1000\n").start()
    app = Application(daemon).join("job")
    wait_for(lambda: daemon.report("job")["recorded_s"] > 2, "frames to wait for seconds")
    app.ranges("step", 1300)
    assert len(Reel.of_live_run(daemon, "job").ranges()) == 1300


def test_a_run_that_was_not_taken_up_is_removed_with_its_spool(daemon):
    daemon.ctl("start", "job")
    daemon.stop()
    records = Reel(daemon.reel("job")).records
    records[0]["version"] += 1
    daemon.reel("job").write_bytes(frame(records))
    daemon.start()
    assert spool_of(daemon, "job").exists()
    daemon.ctl("rm", "job")
    assert list(daemon.state_dir.rglob("*job@*")) == []


@needs_root
def test_another_users_file_beside_a_reel_is_not_its_spool(daemon):
    daemon.ctl("run", "--session", "job", "--", "true")
    reel, spool = daemon.reel("job"), spool_of(daemon, "job")
    spool.write_bytes(frame([{"type": "spool", "offset": reel.stat().st_size},
                             {"type": "mark", "time": Reel(reel).windows()[0][0], "text": "here"}]))
    assert [mark["text"] for mark in daemon.report(reel)["marks"]] == ["here"]
    os.chown(spool, 12345, -1)
    assert daemon.report(reel)["marks"] == []


def test_live_reels_are_copied_with_their_spools_only_up_to_a_total(daemon):
    padding = frame([{"type": "padding", "bytes": os.urandom(33 << 20)}])
    reels = [daemon.folder / f"{name}.reel" for name in ("first", "second")]
    for reel in reels:
        daemon.ctl("run", "--session", reel.stem, "-o", reel, "--", "true")
        mark = {"type": "mark", "time": Reel(reel).windows()[0][0], "text": reel.stem}
        reel.write_bytes(reel.read_bytes() + padding)
        reel.with_suffix(".reel.spool").write_bytes(
            frame([{"type": "spool", "offset": reel.stat().st_size}, mark]))
    assert [mark["text"] for mark in daemon.json("report", *reels)["marks"]] == ["first"]
    assert [mark["text"] for mark in daemon.report(reels[1])["marks"]] == ["second"]
