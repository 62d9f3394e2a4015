"""export, as csv and reel, and what holds for every format."""
import csv
import io
import json

import pytest
from pytest import approx

from from_docs import Reel
from made_reel import START_UNIX, MadeReel, at, gpureel, report, ticks


def rows_of(*args):
    return list(csv.DictReader(io.StringIO(gpureel("export", "--format", "csv", *args).stdout)))


@pytest.fixture
def minute(folder):
    """A minute in frames of a second, paused from 20.05 s to 30.05 s."""
    reel = MadeReel().state(20.05, "paused").state(30.05, "recording").open([("job", 0)])
    power, energy = reel.series("power"), reel.series("energy", wrap=4000.0, rate_max=500.0)
    for second in range(60):
        times = ticks(second, second + 0.9)
        reel.samples(power, times, lambda time: 100 + time)
        reel.samples(energy, times, lambda time: (3000 + 100 * time + time * time / 2) % 4000)
        reel.ranges([("step", second + 0.25, second + 0.75, 2)])
        reel.numbers("counts", [("tokens", second + 0.5, 10)])
        reel.add("mark", time=at(second), text=f"second {second}").end_frame(second + 1)
    return reel.stop(59.9).write(folder / "minute.reel")


def test_csv_holds_the_readings_that_the_report_counts(minute):
    text = gpureel("export", minute, "--format", "csv").stdout
    assert text.startswith("time_s,time_unix_ns,host,run,gpu,pid,metric,value,unit\n"
                           f"0.000000,{START_UNIX},here,made@1,gpu-0,,power,100,W\n")
    for window in ((), ("--from", "15s", "--to", "35s")):
        rows = rows_of(minute, *window)
        assert not [row for row in rows if 20.05 < float(row["time_s"]) < 30.05]
        for name, figures in report(minute, *window)["gpus"][0]["metrics"].items():
            values = [float(row["value"]) for row in rows if row["metric"] == name]
            assert (len(values), min(values), max(values)) == (
                figures["count"], figures["min"], figures["max"])


def test_csv_gives_energy_through_wraps_and_other_counters_as_rates(minute, folder):
    energy = [row for row in rows_of(minute) if row["metric"] == "energy"]
    assert [float(row["value"]) for row in energy] == approx(
        [100 * time + time * time / 2 for time in (float(row["time_s"]) for row in energy)])

    reel = MadeReel().signal("pcie.rx", [0, 0.1, 0.2], [50, 60, 90], kind="accumulator")
    reel.signal("process.memory", [0.1], [2**37 + 1], pid=77, decimals=0)
    reel.add("clock", time=at(0.15), unix_ns=2 * 10**18)
    rows = rows_of(reel.stop(1).write(folder / "a.reel"))
    assert [(row["pid"], row["value"], row["unit"]) for row in rows] == [
        ("", "100", "B/s"), ("", "300", "B/s"), ("77", str(2**37 + 1), "B")]
    assert int(rows[1]["time_unix_ns"]) == 2 * 10**18 + 50 * 10**6


@pytest.mark.parametrize("name, shown", [
    ("=1+1", "'=1+1"), (" @SUM(A1)", "' @SUM(A1)"), ('a,"b";c', 'a,"b";c'),
    ("two\nlines\x1b[2J", "two\\nlines\\x1b[2J")])
def test_names_stay_text_in_csv(folder, name, shown):
    reel = MadeReel(host=name).signal(name, [0], [-1], gpu=name, unit=name)
    (row,) = rows_of(reel.stop(1).write(folder / "a.reel"))
    assert [row[key] for key in ("host", "gpu", "metric", "unit", "value")] == [shown] * 4 + ["-1"]


def test_a_whole_reel_is_copied_byte_for_byte_and_nothing_is_overwritten(minute, folder):
    copy = folder / "copy.reel"
    assert json.loads(gpureel("--json", "export", minute, "-o", copy).stdout)["format"] == "reel"
    assert copy.read_bytes() == minute.read_bytes()
    assert "--force" in gpureel("export", minute, "--format", "csv", "-o", copy, status=1).stderr
    assert copy.read_bytes() == minute.read_bytes()


def test_an_excerpt_reports_as_the_window_does_and_leaves_the_rest_out(minute, folder):
    window = ("--from", "15.33s", "--to", "35.5s")
    gpureel("export", minute, *window, "-o", folder / "part.reel")
    part, whole = report(folder / "part.reel"), report(minute, *window)
    for key in ("recorded_s", "energy_j", "marks", "counts", "gaps", "warnings"):
        assert part[key] == whole[key] or part[key] == approx(whole[key])
    assert [(item["name"], item["count"], item["total_s"], item["energy_j"])
            for item in part["ranges"]] == [
        (item["name"], item["count"], item["total_s"], approx(item["energy_j"]))
        for item in whole["ranges"]]

    times = [time for time, _ in Reel(folder / "part.reel").samples("power")]
    assert at(13) < min(times) and max(times) < at(38)
    gpureel("export", minute, "--from", "40s", "-o", folder / "rest.reel")
    assert len(report(folder / "part.reel", folder / "rest.reel")["runs"]) == 2


def test_a_folder_with_one_reel_and_a_stray_file_is_one_run(minute, folder):
    (folder / "other.reel.gz").write_bytes(b"\x1f\x8b packed")
    copy = folder / "copy"
    assert "was not read" in gpureel("export", folder, "--format", "reel", "-o", copy).stderr
    assert copy.read_bytes() == minute.read_bytes()


def test_a_failed_export_says_why_and_leaves_no_file(minute, folder):
    (folder / "text.reel").write_text("hello")
    out = folder / "out.csv"
    assert "not a reel" in gpureel("export", minute, folder / "text.reel", "-o", out,
                                   status=1).stderr
    assert "nearest is 'csv'" in gpureel("export", minute, "--format", "cvs", status=2).stderr
    assert "give --format" in gpureel("export", minute, status=2).stderr
    assert "one run" in gpureel("export", minute, minute, "--format", "reel", "-o", out,
                                status=2).stderr
    assert sorted(path.name for path in folder.iterdir()) == ["minute.reel", "text.reel"]


@pytest.mark.parametrize("window", [(), ("--to", "0.1s")])
@pytest.mark.parametrize("format", ["csv", "chrome", "perfetto", "sqlite", "html", "reel"])
def test_a_full_disk_is_told_as_the_outputs_failure_not_the_reels(folder, format, window):
    times = ticks(0, 2000)
    reel = MadeReel().signal("power", times, lambda time: time**3 % 400).stop(2000)
    result = gpureel("export", reel.write(folder / "a.reel"), *window, "--format", format,
                     "-o", "/dev/full", status=1)
    assert result.stderr == "gpureel: cannot write '/dev/full': No space left on device\n"


@pytest.mark.parametrize("format", ["chrome", "perfetto", "sqlite", "html"])
def test_every_format_warns_of_damage_and_fails_whole(minute, folder, format):
    out, cut = folder / "out", folder / "cut.reel"
    cut.write_bytes(minute.read_bytes()[:-5])
    assert "cut short" in gpureel("export", cut, "--format", format, "-o", out).stderr
    assert b"second 59" in out.read_bytes()
    cut.write_text("hello")
    assert "not a reel" in gpureel("export", minute, cut, "--format", format, "-o", out, "--force",
                                   status=1).stderr
    assert b"second 59" in out.read_bytes()
    assert sorted(path.name for path in folder.iterdir()) == ["cut.reel", "minute.reel", "out"]
