"""Reels that are cut, damaged, foreign or hostile."""
import json
import random
import re

import pytest
import zstandard
from pytest import approx

from made_reel import START, MadeReel, at, column, frame, gpureel, report, ticks, varint


def ten_frames():
    """Ten seconds at 100 W, with a checkpoint half-way."""
    reel = MadeReel()
    power = reel.series("power")
    reel.number_names(1, ["step"])
    checkpoint = list(reel.records)
    for second in range(10):
        reel.records += checkpoint if second == 5 else []
        reel.samples(power, ticks(second, second + 0.9), lambda _: 100)
        reel.ranges([("step", second, second + 0.5)]).end_frame(second + 0.9)
    return reel


def repeated(value, count):
    return column([value]) + b"\0" + varint(count)


def test_a_cut_reel_gives_all_that_is_intact(folder):
    reel = ten_frames()
    reel.frames[-1] = reel.frames[-1][:-5]
    result = gpureel("report", "--json", reel.write(folder / "a.reel"))
    found = json.loads(result.stdout)
    assert (found["energy_j"], found["ranges"][0]["count"]) == (approx(890), 9)
    assert "cut short" in found["warnings"][0] and "cut short" in result.stderr


@pytest.mark.parametrize("lost", [0, 3])
def test_a_damaged_frame_becomes_a_gap_and_the_rest_is_kept(folder, lost):
    reel = ten_frames()
    reel.frames[lost] = reel.frames[lost][:20] + b"junk" + reel.frames[lost][24:]
    found = report(reel.write(folder / "a.reel"))
    assert "damaged bytes" in found["warnings"][0]
    assert [(item["name"], item["count"]) for item in found["ranges"]] == [("step", 9)]
    (gap,) = found["gaps"]
    assert (gap["start_s"], gap["end_s"]) == approx((max(lost - 0.1, 0), lost + 1))
    assert found["energy_j"] == approx(990 - 100 * (gap["end_s"] - gap["start_s"]))
    assert not found["energy_complete"]


@pytest.mark.parametrize("content, message", [
    (lambda: b"", "not a reel"),
    (lambda: b"time,power\n" * 100, "not a reel"),
    (lambda: frame([{"type": "header", "format": "other"}]), "not a reel"),
    (lambda: frame([{"type": "header", "format": "gpureel", "version": 2, "start": "new"}]),
     "version 2, which is newer"),
    (lambda: zstandard.compress(bytes(65 << 20), 1), "limit of 64 MiB")])
def test_a_file_that_cannot_be_read_is_named_with_the_cause(folder, content, message):
    (folder / "a.reel").write_bytes(content())
    result = gpureel("report", folder / "a.reel", status=1)
    assert "a.reel" in result.stderr and message in result.stderr


def test_unknown_records_and_keys_are_skipped_and_another_run_is_left_out(folder):
    reel = ten_frames().add("hologram", depth=[1, 2]).add("mark", time=at(1), text="m", colour=3)
    path = reel.stop(9.9).write(folder / "a.reel")
    assert report(path)["warnings"] == []
    path.write_bytes(path.read_bytes() + b"".join(ten_frames().frames))
    found = report(path)
    assert found["ranges"][0]["count"] == 10 and "another run" in found["warnings"][0]


@pytest.mark.parametrize("records, warning", [
    ([{"type": "ranges", "process": 1, "ends": repeated(at(1), 2**60), "names": repeated(0, 2**60),
       **dict.fromkeys(("threads", "depths", "durations"), repeated(1, 2**60))}] * 1000, "limit"),
    ([{"type": "ranges", "process": 1, "ends": column([-2**63]), "names": column([0]),
       **dict.fromkeys(("threads", "depths", "durations"), column([1]))}], "malformed"),
    ([{"type": "samples", "time": 2**63 - 1, **dict.fromkeys(
        ("series", "counts", "steps", "values"), column([1]))}], "malformed"),
    ([{"type": "samples", "time": at(20), "step_ns": 2**63 - 1, **dict.fromkeys(
        ("series", "counts", "steps", "values"), column([1]))}], "malformed"),
    ([{"type": "samples", "time": at(20), **dict.fromkeys(
        ("series", "counts", "steps", "values"), column([9]) + b"\0\x08")}], "no known series"),
    ([{"type": "samples", "time": START, **dict.fromkeys(
        ("series", "counts", "steps", "values"), column([1]))}], "out of order"),
    ([{"type": "state", "time": 2**63 - 1, "state": "paused"}], "malformed"),
    ([{"type": "mark", "time": "noon"}], "malformed")])
def test_hostile_records_cost_only_themselves(folder, records, warning):
    reel = ten_frames()
    reel.frames.append(frame(records))
    found = report(reel.write(folder / "a.reel"))
    assert found["energy_j"] == approx(990)
    assert warning in " ".join(found["warnings"])


def test_a_few_bytes_cannot_stand_for_millions_of_gaps(folder):
    reel = MadeReel()
    reel.add("samples", time=START, series=column([reel.series("power")]), counts=column([10**6]),
             steps=repeated(10**7, 10**6), values=repeated(1, 10**6))
    text = gpureel("report", reel.stop(10**7).write(folder / "a.reel")).stdout
    assert "past the limit" in text and int(re.search(r"Gaps +(\d+)", text)[1]) < 10**5


def test_random_values_in_any_key_never_crash_the_tool(folder):
    chance = random.Random(1)
    wild = [0, -1, 1, 2**63 - 1, -2**63, 2**60 - 1, 1 - 2**60, at(3), 1e308, float("nan"), 0.999,
            True, "", "accumulator", "energy", column([2**62, -2**62, 5]), repeated(3, 500)]
    paths = []
    for number in range(150):
        reel = MadeReel(name=f"wild{number}").state(2, "paused").state(2.5, "recording")
        reel.signal("power", ticks(0, 4, 0.02), lambda _: chance.uniform(0, 500), smoothing=0.2,
                    interval_ns=2 * 10**7, window_ns=2 * 10**7, lag_ns=1, characterised=True)
        reel.signal("energy", ticks(0, 4, 1), lambda time: 250 * time, wrap=600.0, period_ns=1,
                    rate_max=700.0, interval_ns=10**9, until=at(5))
        reel.ranges([("a", i / 30, i / 30 + 0.01) for i in range(100)]).open([("b", 1)])
        reel.numbers("counts", [("c", 1, 1)]).add("gap", start=at(1), end=at(2))
        reel.add("clock", time=at(1), unix_ns=1).stop(4)
        for _ in range(chance.randint(1, 6)):
            record = chance.choice(reel.records[1:])
            record[chance.choice(list(record))] = chance.choice(wild)
        paths.append(reel.write(folder / f"{number}.reel"))
    assert len(report(*paths)["runs"]) == len(paths)
    gpureel("report", *paths)
    for extension in ("csv", "json", "pftrace", "sqlite", "html"):
        gpureel("export", "-o", folder / f"out.{extension}", *paths)


def test_names_stay_text_in_the_terminal_and_in_json(folder):
    name = 'a\x1b[2J\n"b"\u202e<i>'
    reel = MadeReel(name=name, host=name).signal(name, [0, 0.1], [1, 2], gpu=name, unit=name)
    reel.ranges([(name, 0, 1)]).numbers("counts", [(name, 0, 1)]).add("mark", time=at(0), text=name)
    path = reel.add("gap", start=at(0), end=at(1), reason=name).stop(1).write(folder / "a.reel")
    for options in (("--per", name), ("--json",)):
        text = gpureel("report", path, *options).stdout
        assert not set(text) & set("\x1b\u202e") and '\n"b"' not in text
    assert json.loads(text)["ranges"][0]["name"] == name
