"""Energy below the power sensor's beat, as hardware counters place it."""
import random
import sqlite3
from pathlib import Path

import pytest
from pytest import approx

import short_ranges
from bursts import coverage, median_error
from counted_load import (COUNTERS, REST, SENSORS, WORK, CountedLoad, Work, score_jobs,
                          short_range_load)
from from_docs import Reel
from made_reel import by_name, frame, gpureel, report

DATA = Path(__file__).parents[1] / "data"


def judged(load, folder, *options, **reel):
    found = report(load.counted_reel(**reel).write(folder / "a.reel"), *options)
    return found, load.verdicts(found["ranges"])


def cycle(kinds, seconds, count):
    load = CountedLoad()
    for _ in range(count):
        for name, work in kinds.items():
            load.work(work, seconds * load.chance.uniform(0.8, 1.2), name)
            load.work(REST, load.chance.choice([1e-5, 1e-5, seconds]))
    return load


@pytest.mark.parametrize("sensor", SENSORS)
def test_ranges_of_10_and_2_ms_are_accurate_and_the_total_stays_the_sensors(folder, sensor):
    found, layouts = judged(short_range_load(), folder, sensor=sensor)
    short_ranges.assert_accurate(layouts)
    plain, without = judged(short_range_load(), folder, sensor=sensor, interval_s=0)
    assert found["energy_j"] == approx(plain["energy_j"], rel=1e-4)
    assert median_error(without["packed"]) > short_ranges.MEDIAN_ERROR_MAX


def test_a_recording_of_a_real_h200_is_too():
    """The reel holds the ranges, kernels and samples of a run of tests/gpu/test_short_ranges.py."""
    reel = DATA / "h200-short-ranges.reel"
    layouts = short_ranges.judge(report(reel), gpureel("export", reel, "--format", "chrome").stdout)
    short_ranges.assert_accurate(layouts)
    assert len(layouts["kernels"]) == 3
    assert all(abs(each.error) <= min(each.stated, 0.05) for each in layouts["kernels"])


@pytest.mark.slow
def test_without_its_counters_that_recordings_errors_still_cover_the_truth(folder):
    records = Reel(DATA / "h200-short-ranges.reel").records
    for record in records:
        if record["type"] == "series" and record.get("counter_set"):
            record["metric"] = f"unknown.{record['metric']}"
    reel = folder / "plain.reel"
    reel.write_bytes(frame(records))
    layouts = short_ranges.judge(report(reel), gpureel("export", reel, "--format", "chrome").stdout)
    assert median_error(layouts["packed"]) > short_ranges.MEDIAN_ERROR_MAX
    assert min(map(coverage, layouts.values())) >= 0.9, short_ranges.table(layouts)


@pytest.mark.parametrize("sensor", ["H100", "A100", "averaged"])
@pytest.mark.slow
def test_errors_cover_the_truth_where_the_counters_mislead(folder, sensor):
    for layout, verdicts in score_jobs(range(2000, 2012), folder, sensor=sensor).items():
        assert coverage(verdicts) >= 0.9, layout


def test_repeats_tell_apart_work_that_looks_alike_to_the_counters(folder):
    """By the counters alone, one would be a quarter too low and the other a half too high."""
    zeros = Work(330, WORK["products"].counters)
    _, layouts = judged(cycle({"noise": WORK["products"], "zeros": zeros}, 0.004, 400), folder)
    for (verdict,) in layouts.values():
        assert abs(verdict.error) <= min(verdict.stated, 0.08)


def test_work_that_the_sensor_never_sees_apart_gets_a_wide_error(folder):
    load = CountedLoad()
    for _ in range(500):
        load.work(WORK["products"], 0.002, "products")
        load.work(WORK["copies"], 0.002, "copies")
    assert coverage([verdict for (verdict,) in judged(load, folder)[1].values()]) == 1


@pytest.mark.parametrize("counters", [lambda chance: [chance.random() for _ in COUNTERS],
                                      lambda chance: [0] * 5, lambda chance: [1] * 5,
                                      lambda chance: [chance.choice([-1, 1e6, 0.5])] * 5],
                         ids=["noise", "zero", "stuck", "false"])
def test_counters_that_tell_nothing_give_no_confident_figure(folder, counters):
    load, chance = CountedLoad(), random.Random(1)
    for number in range(300):
        load.work(Work(chance.uniform(100, 700), counters(chance)), chance.uniform(0.002, 0.015),
                  f"once {number}")
    assert coverage(judged(load, folder)[1]["once"]) >= 0.9


def test_long_ranges_lose_nothing_by_counters_that_misjudge_them(folder):
    def long_ranges():
        load = CountedLoad()
        for number in range(80):
            load.work(Work(load.chance.uniform(300, 700), WORK["products"].counters),
                      load.chance.uniform(0.045, 0.13), f"long {number}")
            load.work(REST, load.chance.choice([1e-5, 0.05]))
        return load
    placed, plain = (judged(long_ranges(), folder, interval_s=each)[1]["long"]
                     for each in (0.001, 0))
    assert coverage(placed) == 1 and median_error(placed) < max(median_error(plain), 0.005)
    assert sum(each.stated for each in placed) < 1.5 * sum(each.stated for each in plain)


def test_ranges_add_up_across_a_pause_and_the_end_of_the_counters(folder):
    load = CountedLoad()
    load.name("before", 0)
    start = load.times[-1]
    for number in range(600):
        load.work(load.chance.choice([REST, *WORK.values()]), 10 ** load.chance.uniform(-5, -1.3),
                  f"part {number % 50}")
    load.ranges.append(("after", load.times[-1], load.times[-1] + 5, 1))
    reel = load.counted_reel(until=(start + load.times[-1]) / 2)
    found = report(reel.state(1.001, "paused").state(1.333, "recording").write(folder / "a.reel"))
    joules = [item["energy_j"] for item in found["ranges"]]
    assert min(joules) >= 0 and sum(joules) == approx(found["energy_j"], rel=1e-9)


def test_a_long_run_does_not_depend_on_its_records_and_agrees_with_its_windows(folder):
    def long_run():
        load = CountedLoad()
        for number in range(130):
            for kind, work in WORK.items():
                load.work(work, 0.01, f"packed {kind} {number}")
            load.work(REST, load.chance.uniform(0.9, 1))
        return load
    whole, layouts = judged(long_run(), folder, record_s=20, interval_s=0.002)
    assert median_error(layouts["packed"]) < 0.05 and coverage(layouts["packed"]) >= 0.9
    reframed, _ = judged(long_run(), folder, record_s=0.7, interval_s=0.002)
    assert reframed["ranges"] == whole["ranges"]

    ranges = by_name(whole["ranges"])
    for start, end in (10, 12), (55, 65):
        inside = [item for item in report(folder / "a.reel", "--from", f"{start}s", "--to",
                                          f"{end}s")["ranges"] if item["wall_s"] > 0.00999]
        assert len(inside) >= 3
        for item in inside:
            assert item["energy_j"] == approx(ranges[item["name"]]["energy_j"],
                                              abs=item["energy_error_j"])


def test_kernels_get_their_energy_by_name_in_every_output(folder):
    load = CountedLoad()
    for name in load.chance.choices([*WORK], k=300):
        for _ in range(10):
            load.work(WORK[name], 0.0002, kernel=name)
            load.work(REST, 3e-6)
        load.work(REST, load.chance.choice([1e-5, 0.002]))
    load.work(WORK["copies"], 2e-6, kernel="blink")
    path = load.counted_reel().write(folder / "a.reel")
    found = report(path)
    kernels = by_name(found["kernels"])
    assert not kernels["blink"]["energy_resolved"] and kernels["blink"]["power_w"] is None
    for name, (verdict,) in load.verdicts(found["kernels"], load.kernel_truth).items():
        assert verdict.is_covered() and (name == "blink" or abs(verdict.error) < 0.05)
    assert kernels["products"]["power_w"] == approx(WORK["products"].watts, rel=0.05)
    assert sum(item["energy_j"] for item in found["kernel_categories"]) == approx(
        sum(item["energy_j"] for item in kernels.values()))

    (table,) = (part for part in gpureel("report", path).stdout.split("\n\n")
                if part.startswith("KERNEL "))
    lines = {line.split()[0]: line for line in table.splitlines()}
    assert "ENERGY" in lines["KERNEL"] and " J " in lines["products"] and "±" in lines["products"]
    assert "too short" in lines["blink"]
    gpureel("export", path, "--format", "sqlite", "-o", folder / "a.db")
    assert dict(sqlite3.connect(folder / "a.db").execute("SELECT name, energy_j FROM kernels")) == {
        name: approx(item["energy_j"]) for name, item in kernels.items()}


@pytest.mark.parametrize("source, watts", [("CUPTI PM sampling", 25), ("NVML GPM", None)])
def test_the_report_says_how_much_the_counters_drew(folder, source, watts):
    reel = cycle(WORK, 0.01, 100).counted_reel(until=3, source=source)
    path = reel.state(1, "paused").state(2, "recording").write(folder / "a.reel")
    found = report(path)
    assert found["counters_energy_j"] == found["gpus"][0]["counters_energy_j"]
    assert found["counters_energy_j"] == (watts and approx(2 * watts, rel=0.01))
    assert ("includes about 49.9 J" in gpureel("report", path).stdout) == bool(watts)
