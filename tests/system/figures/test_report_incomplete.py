"""What is not whole is never called complete, nor judged."""
import gzip
import json
import lzma
import sqlite3

import pytest
import zstandard
from pytest import approx

from made_reel import MadeReel, at, by_name, gpureel, report, ticks


def steps(name="made", seconds=10, **header):
    reel = MadeReel(name, **header).signal("power", ticks(0, seconds), lambda _: 100)
    return reel.ranges([("step", i, i + 0.5) for i in range(seconds)])


def completeness(found):
    return {each["energy_complete"]
            for each in (found, *found["hosts"], *found["gpus"], *found["ranges"])}


def judge(before, after, condition="range:step.mean_s>+5%", status=4):
    return gpureel("compare", before, after, "--fail-if", condition, status=status).stderr


@pytest.mark.parametrize("state, recorded_s", [("recording", 2), ("paused", 7)])
def test_a_damaged_pause_adds_no_joules_and_an_excerpt_stays_incomplete(folder, state, recorded_s):
    reel = MadeReel().ranges([("step", 0, 1)])
    counter = reel.series("energy")
    reel.samples(counter, ticks(0, 1), lambda time: 100 * time).end_frame(1)
    reel.state(1, "paused").end_frame(1)
    reel.state(6, state).state(6, "recording")
    reel.samples(counter, ticks(6, 7), lambda time: 100 * time).stop(7)
    reel.frames[1] = reel.frames[1][:-1] + bytes([reel.frames[1][-1] ^ 1])
    path = reel.write(folder / "a.reel")
    gpureel("export", path, "--to", "500ms", "-o", folder / "part.reel")
    assert report(path)["energy_j"] == approx(200) and "≥200 J" in gpureel("report", path).stdout
    assert report(path)["recorded_s"] == approx(recorded_s)
    assert completeness(report(path)) == completeness(report(folder / "part.reel")) == {False}


@pytest.mark.parametrize("later", ["nothing", "a frame", "a record in the stop's frame"])
@pytest.mark.parametrize("paused, recorded_s", [(True, 2.2), (False, 9)])
def test_a_damaged_pause_before_the_stop_is_no_recording_time(folder, paused, recorded_s, later):
    reel = MadeReel()
    power = reel.series("power")
    reel.samples(power, ticks(0, 1), lambda _: 100).end_frame(1)
    reel.state(2, "paused" if paused else "recording").end_frame(2)
    if paused:
        reel.samples(power, ticks(2, 2.2), lambda _: 100).end_frame(2.2)
    else:
        reel.samples(power, ticks(2, 8), lambda _: 100)
    if later != "nothing":
        reel.add("mark", time=at(8), text="late")
    if later == "a frame":
        reel.end_frame(8)
    if not paused:
        reel.samples(power, ticks(8.1, 9), lambda _: 100)
    reel.frames[1] = reel.frames[1][:-1] + bytes([reel.frames[1][-1] ^ 1])
    assert report(reel.stop(9).write(folder / "a.reel"))["recorded_s"] == approx(recorded_s)


@pytest.mark.parametrize("name, pack", [
    ("b.reel.gz", gzip.compress), ("b.reel.xz", lzma.compress), ("b.reel.zst", zstandard.compress),
    ("b.reel.1", bytes), ("B.REEL", bytes), ("b", bytes), (".b.reel", bytes),
    (".gpureel-1-f", lambda data: data[:20]), ("b.reel.part", lambda _: b""),
    ("b.reel.spool", bytes), ("node/b.reel", bytes), ("b.reel.old", None)])
def test_a_folder_with_a_reel_that_is_not_read_is_not_complete(folder, name, pack):
    data = steps("b").stop(10).write(folder / "b.reel").read_bytes()
    (job := folder / "job").mkdir()
    (job / name).parent.mkdir(exist_ok=True)
    (job / name).write_bytes(pack(data)) if pack else (job / name).symlink_to("nowhere")
    steps("a").stop(10).write(job / "a.reel")
    found = report(job)
    assert completeness(found) == {False} and name in found["warnings"][0]
    assert name in gpureel("export", "--format=csv", job).stderr
    assert "was not read" in judge(folder / "b.reel", job)


def test_a_folders_other_files_and_a_reel_that_is_named_too_are_no_loss(folder):
    steps("a").stop(10).write(folder / "a.reel")
    (folder / "node").mkdir()
    steps("b", host="b").stop(10).write(folder / "node/b.reel")
    for name, data in {"a.reel.sha256": b"00ff  a.reel", "a.reel.spool": b"", "job.err": b"",
                       "log.gz": gzip.compress(b"x"), "x.zst": zstandard.compress(b"x")}.items():
        (folder / name).write_bytes(data)
    found = report(folder, folder / "node")
    assert (found["warnings"], completeness(found), len(found["runs"])) == ([], {True}, 2)


def test_a_warning_alone_is_no_damage(folder):
    reel = steps().add("warning", time=at(1), text="a remark")
    reel.ranges([(f"open {i}", 0, 10, 0) for i in range(3)])
    path = reel.stop(10).write(folder / "a.reel")
    assert completeness(report(path)) == {True}
    assert "does not hold" in judge(path, path, "range:step.count>+5%", status=0)


def test_a_driver_that_was_still_starting_leaves_the_total_incomplete(folder):
    path = steps().add("options", time=at(0), deferred=b"\x80").stop(10).write(folder / "a.reel")
    found = report(path)
    assert not found["energy_complete"] and found["gpus"][0]["energy_complete"]


@pytest.mark.parametrize("ending, reason", [
    ({"reason": "finished", "exit_status": 1}, "status 1"),
    ({"reason": "finished", "exit_status": 139}, "status 139"),
    ({"reason": "interrupted"}, "interrupted"), (None, "lacks its end")])
def test_a_side_with_a_rank_that_crashed_cannot_be_judged(folder, ending, reason):
    good = steps().stop(10).write(folder / "good.reel")
    (job := folder / "job").mkdir()
    steps("a", host="a").stop(10).write(job / "a.reel")
    crashed = steps("b", 1, host="b")
    crashed = crashed.state(1, "stopped", **ending) if ending else crashed.end_frame(1)
    crashed.write(job / "b.reel")
    for sides in ((good, job), (job, good), (good, job / "b.reel")):
        assert reason in judge(*sides)


@pytest.mark.parametrize("change, warning", [
    (lambda reel: reel.add("trace", word="nvtx"), "--trace nvtx"),
    (lambda reel: reel.kernels([("k", 1, 1, 2)]), "tracing of kernels"),
    (lambda reel: reel.add("options", options={"counter_set": "default"}), "counters 'default'")])
def test_sides_that_were_recorded_differently_are_warned_of(folder, change, warning):
    plain = steps().stop(10).write(folder / "a.reel")
    other = change(steps()).stop(10).write(folder / "b.reel")
    assert warning in gpureel("compare", plain, other).stdout
    assert "only this side" not in gpureel("compare", other, other).stdout


def test_every_output_tells_when_a_number_turned_nan(folder):
    reel = steps().numbers("values", [("loss", 1, 4), ("loss", 7, "inf"), ("loss", 6, "nan")])
    reel.numbers("counts", [("tokens", 1, 5), ("tokens", 2, "inf"), ("tokens", 3, 5)])
    path = reel.stop(10).write(folder / "a.reel")
    found = report(path)
    loss, tokens = by_name(found["values"])["loss"], by_name(found["counts"])["tokens"]
    assert (loss["mean"], loss["not_finite"], loss["first_not_finite_s"]) == (4, 2, approx(6))
    assert (tokens["total"], tokens["not_finite"], tokens["energy_j_per"]) == (10, 1, approx(100))
    for text in (gpureel("report", path).stdout, gpureel("export", "--format=html", path).stdout):
        assert "loss turned NaN at 6.00 s" in text and "tokens turned infinite at 2.00 s" in text
    trace = json.loads(gpureel("export", "--format=chrome", path).stdout)["traceEvents"]
    assert any(event["name"] == "infinite" for event in trace)
    gpureel("export", path, "-o", folder / "a.sqlite")
    assert list(sqlite3.connect(folder / "a.sqlite").execute(
        "SELECT first_not_finite_s FROM app_values")) == [(approx(6),)]
    assert "turned NaN" in judge(path, path, "value:loss.mean>+5%")


@pytest.mark.parametrize("annotation", ["ranges", "counts"])
@pytest.mark.parametrize("count, length, ending, status", [
    (4, 0.25, {"reason": "requested"}, 4), (4, 0.25, {"reason": "finished"}, 4),
    (0, 0.25, {"reason": "finished"}, 4),
    (4, 0.25, {"reason": "finished", "exit_status": 0}, 0),
    (40, 0.025, {"reason": "requested"}, 0), (4, 2, {"reason": "requested"}, 0)])
def test_a_candidate_without_a_status_that_stopped_early_does_not_pass(
        folder, annotation, count, length, ending, status):
    def job(name, count, length, **ending):
        end = max(count, 1) * length
        reel = MadeReel().signal("power", ticks(0, end + 0.1), lambda _: 100)
        spans = [("step", i * length, (i + 1) * length) for i in range(count)]
        if spans and annotation == "ranges":
            reel.ranges(spans)
        elif spans:
            reel.numbers("counts", [("tokens", time, 8) for _, time, _ in spans])
        return reel.state(end, "stopped", **ending).write(folder / name)

    sides = job("a.reel", 40, 0.25, reason="requested"), job("b.reel", count, length, **ending)
    assert ("may have crashed" in judge(*sides, "energy_j>+5%", status=status)) == (status == 4)
