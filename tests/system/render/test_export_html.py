"""export, as html: the data in the page. test_page.py opens it in a browser."""
import itertools
import json
import re
from pathlib import Path

import pytest
from pytest import approx

from eventful import DIP_AT_S, PEAK_AT_S, WINDOW, crowded, eventful
from harness import wait_for
from made_reel import START_UNIX, MadeReel, gpureel, report, ticks

DATA = Path(__file__).parents[1] / "data"


def data_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.DOTALL)[1])


def data_of(*args):
    return data_in(gpureel("export", *args, "--format", "html").stdout)


def lines_of(data, name, gpu="gpu-0"):
    """Each unbroken line as its (time, value) points."""
    (row,) = (row for row in data["drawing"]["rows"] if (row["name"], row["gpu"]) == (name, gpu))
    lines, time, numbers = [[]], 0, iter(row["points"])
    for step in numbers:
        if step is None:
            lines.append([])
        else:
            time += step
            lines[-1].append((time / 1e9, next(numbers)))
    return lines


@pytest.mark.parametrize("window", [(), WINDOW])
def test_the_page_holds_the_figures_of_the_report(folder, window):
    reels = eventful().write(folder / "a.reel"), eventful(2.5, host="far").write(folder / "b.reel")
    held, figures = data_of(*reels, *window)["report"], report(*reels, *window)
    for each in held, figures:
        each["ranges"].sort(key=lambda item: item["name"])
    assert held == figures


def test_a_live_run_gives_plots_that_agree_with_its_figures(daemon, folder):
    daemon.ctl("start", "live", "--counters")
    wait_for(lambda: "compute.throughput" in daemon.report("live")["gpus"][0]["metrics"])
    daemon.ctl("export", "live", "-o", folder / "live.html")
    data = data_in((folder / "live.html").read_text())
    gpu = data["report"]["gpus"][0]
    lines = lines_of(data, "compute.throughput", gpu["id"])
    values = [value for line in lines for _, value in line]
    assert data["report"]["simulated"] and data["report"]["runs"][0]["state"] == "recording"
    assert (min(values), max(values)) == approx(
        tuple(gpu["metrics"]["compute.throughput"][key] for key in ("min", "max")))


def test_lines_break_at_pauses_and_gaps(folder):
    data = data_of(eventful().write(folder / "a.reel"))
    before, after = lines_of(data, "power")
    assert before + after == [(i / 10, 100 + i) for i in (*range(44), *range(56, 100))]
    assert [(line[0][0], line[-1][0]) for line in lines_of(data, "power", "gpu-1")] == [
        (0, 1), (3, 4.3), (5.6, 6), (8, 9.9)]


def test_thinning_keeps_peaks_and_counts_every_range(folder):
    data = data_of(crowded().write(folder / "a.reel"))
    (line,) = lines_of(data, "power")
    assert 20_000 < len(line) < 400_000 and line == sorted(line)
    assert [point for point in line if point[1] not in (100, 101)] == [
        (PEAK_AT_S, 900), (DIP_AT_S, 5)]

    steps = next(row["blocks"] for row in data["drawing"]["rows"] if row["name"] == "thread 1")
    assert len(steps) < 400_000 and [block[1] for block in steps if block[1] > 10**8] == [4 * 10**8]
    (wanted, *files) = data["report"]["ranges"]
    assert sum(block[3] if block[3:] else 1 for block in steps) == wanted["count"] == 1_000_001
    assert sum(block[4] if block[3:] else block[1] for block in steps) / 1e9 == approx(
        wanted["total_s"])
    assert (files[0]["name"], len(files), data["lengths"]["ranges"]) == ("file 2099", 1999, 2101)


def test_thinning_leaves_a_level_stretch_level(folder):
    """Each burst ends with its highest reading and then a zero, within one grain."""
    reel, burst = crowded(), [0, 50, 0] * 100
    reel.signal("temperature", ticks(0, 449.999, 0.001), (burst * 9 + [0] * 300) * 150,
                interval_ns=10**6)
    data = data_of(reel.write(folder / "a.reel"))
    (row,) = (row for row in data["drawing"]["rows"] if row["name"] == "temperature")
    (line,) = lines_of(data, "temperature")
    long_steps = [(a, b) for a, b in zip(line, line[1:]) if b[0] - a[0] > 0.2]
    assert row["grain"] > 0 and len(long_steps) == 150
    assert {(a[1], b[1]) for a, b in long_steps} == {(0, 0)}


def running_totals(data):
    """Each figure's totals by their time in seconds."""
    totals = data["totals"]
    times = ((totals["first"] + i) * totals["step"] / 1e9 for i in itertools.count())
    sums = {key: itertools.accumulate(number for each in totals[key] for number in (
        [each[0]] * each[1] if isinstance(each, list) else [each]))
        for key in ("recorded_s", "joules", "missing_s", "busy_s", "busy_known_s")}
    return {round(time, 9): dict(zip(sums, row)) for time, *row in zip(times, *sums.values())}


def ranks_on_one_gpu(folder):
    """The second begins two seconds into the first, and ends after it."""
    paths = []
    for run, late_s in ((1, 0), (2, 2)):
        reel = MadeReel(run=run, start_unix_ns=START_UNIX + late_s * 10**9)
        reel.signal("power", ticks(0, 8), lambda time: 100 + 10 * (time + late_s))
        reel.signal("busy", ticks(0, 8), lambda time: (time + late_s) / 10)
        paths.append(reel.stop(8).write(folder / f"{run}.reel"))
    return paths


def runs_far_apart(folder):
    """The second makes the totals' step longer than the first chose."""
    return [eventful().write(folder / "a.reel"), eventful(90, run=2).write(folder / "b.reel")]


@pytest.mark.parametrize("reels", [lambda folder: [eventful().write(folder / "a.reel")],
                                   ranks_on_one_gpu, runs_far_apart])
@pytest.mark.parametrize("window", [(), ("--from", "0.5s")])
def test_running_totals_differ_by_what_a_report_of_that_time_gives(folder, reels, window):
    reels = reels(folder)
    totals = running_totals(data_of(*reels, *window))
    for start, end in ((0.52, 0.94), (1.24, 3.5), (4.1, 5.2), (4, 9.56), (6.5, 7.5)):
        clock = [f"2023-11-14T22:13:{20 + time:06.3f}Z" for time in (start, end)]
        wanted = report(*reels, "--from", clock[0], "--to", clock[1])
        rise = {key: totals[end][key] - totals[start][key] for key in totals[end]}
        assert rise["recorded_s"] == approx(wanted["recorded_s"], rel=1e-5)
        assert rise["joules"] == approx(wanted["energy_j"], rel=1e-5)
        assert (rise["missing_s"] == 0) == wanted["energy_complete"]
        assert rise["busy_s"] / rise["busy_known_s"] == approx(
            wanted["gpus"][0]["metrics"]["busy"]["mean"], rel=1e-5)


def test_running_totals_cut_a_real_sensors_samples_as_a_report_does():
    """With ranges, a report learns their levels of power from its window alone."""
    for name, exact in (("h200-polled", True), ("h200-bursts", False)):
        totals = running_totals(data_of(DATA / f"{name}.reel"))
        times = list(totals)
        for start, end in zip(times[37::611], times[240::611]):
            wanted = report(DATA / f"{name}.reel", "--from", f"{start}s", "--to", f"{end}s")
            assert totals[end]["joules"] - totals[start]["joules"] == approx(
                wanted["energy_j"], rel=1e-5, abs=0 if exact else wanted["energy_error_j"] / 2)
