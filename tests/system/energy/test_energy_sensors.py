"""Power, the energy counter and the power limit, where one of them is false."""
import json
import sqlite3

import pytest
from pytest import approx

from made_reel import MadeReel, by_name, gpureel, report, ticks

SHARP = {"period_ns": 2 * 10**7, "window_ns": 2 * 10**7, "buffered": True, "characterised": True}
COUNTERS = pytest.mark.parametrize("counter_s", [None, 0.1, 30], ids=["no counter", "fast", "slow"])


def made(folder, power, truth=lambda _: 12, counter_s=30, limit=35, length=30, ratio=1, sharp=False,
         name="Made GPU"):
    """The counter adds up `truth`, times `ratio`. Each second is a range, named by its start."""
    interval = 0.02 if sharp else 0.1
    reel = MadeReel().signal("power", ticks(0, length, interval), power,
                             interval_ns=round(interval * 1e9), **SHARP if sharp else {})
    reel.add("gpu", id="gpu-0", name=name)
    if counter_s:
        steps = [ratio * truth(time + 0.05) / 10 for time in ticks(0, length)]
        reel.signal("energy", ticks(0, length, min(counter_s, length)),
                    lambda time: 5e6 + sum(steps[:round(10 * time)]),
                    interval_ns=round(counter_s * 1e9), period_ns=10**8)
    if limit:
        reel.signal("power.limit", ticks(0, length, 1), lambda _: limit, interval_ns=10**9)
    reel.ranges([(str(start), start, start + 1) for start in range(length)])
    found = report(reel.stop(length).write(folder / "a.reel"))
    return found["gpus"][0] | {"ranges": by_name(found["ranges"])}


def covers(item, joules):
    """A figure with a gap is a lower bound."""
    if item["energy_j"] is None:
        return not item["energy_complete"]
    return item["energy_j"] - item["energy_error_j"] <= joules and (
        not item["energy_complete"] or joules <= item["energy_j"] + item["energy_error_j"])


def assert_covered(gpu, truth):
    by_second = [truth(start + 0.5) for start in range(len(gpu["ranges"]))]
    assert covers(gpu, sum(by_second))
    assert [start for start, joules in enumerate(by_second)
            if not covers(gpu["ranges"][str(start)], joules)] == []


def glitch(watts, seconds, usual=12):
    return lambda time: watts if 10.25 < time < 10.25 + seconds else usual


@COUNTERS
@pytest.mark.parametrize("sharp", [False, True])
@pytest.mark.parametrize("watts, seconds",
                         [(590, 0.1), (590, 0.3), (590, 8), (4e6, 0.3), (0, 0.3), (0, 8)])
def test_a_glitch_is_in_no_figure(folder, counter_s, sharp, watts, seconds):
    gpu = made(folder, glitch(watts, seconds), counter_s=counter_s, sharp=sharp)
    assert_covered(gpu, lambda _: 12)
    assert gpu["energy_error_j"] < 10 and "set aside" in gpu["energy_note"]
    assert gpu["energy_complete"] == (bool(counter_s) or seconds < 1)
    for metrics in gpu["metrics"], gpu["ranges"]["10"]["metrics"]:
        for key in "min", "mean", "max":
            assert metrics["power"][key] == approx(12, rel=0.02)


@COUNTERS
@pytest.mark.parametrize("watts, seconds", [(100, 0.5), (60, 8), (590, 19), (590, 99)])
def test_power_that_is_only_likely_to_be_false_is_covered(folder, counter_s, watts, seconds):
    gpu = made(folder, glitch(watts, seconds), counter_s=counter_s)
    assert_covered(gpu, lambda _: 12)
    assert gpu["energy_note"]
    assert not counter_s or gpu["energy_j"] == approx(360, rel=0.02)


@pytest.mark.parametrize("counter_s", [0.1, 30])
@pytest.mark.parametrize("limit", [None, 700])
@pytest.mark.parametrize("watts, seconds", [(590, 0.5), (590, 8), (10, 4)])
def test_the_counter_alone_can_put_a_glitch_in_doubt(folder, counter_s, limit, watts, seconds):
    gpu = made(folder, glitch(watts, seconds, 100), lambda _: 100, counter_s, limit)
    assert_covered(gpu, lambda _: 100)


@pytest.mark.parametrize("counter_s", [0.1, 30])
@pytest.mark.parametrize("stuck", [0, 100, 250, 590])
def test_a_stuck_sensor_gives_no_range_a_narrow_error(folder, counter_s, stuck):
    def truth(time):
        return 600 if int(time) % 4 == 0 else 50
    gpu = made(folder, lambda _: stuck, truth, counter_s, limit=700)
    assert_covered(gpu, truth)


def test_a_sensor_that_only_reads_zero_gives_no_figure(folder):
    gpu = made(folder, lambda _: 0, counter_s=None)
    assert gpu["energy_j"] is None and "0 W" in gpu["absent"]["power"]


@pytest.mark.parametrize("counter_s", [0.1, 30])
@pytest.mark.parametrize("length", [3, 30])
@pytest.mark.parametrize("ratio", [1.1, 1.4, 2, 3, 1 / 1.1, 1 / 1.4, 1 / 2, 1 / 3])
def test_the_error_reaches_both_of_two_sensors_that_disagree(folder, counter_s, length, ratio):
    def power(time):
        return 200 + time / 10
    gpu = made(folder, power, power, counter_s, 700, length, ratio)
    assert_covered(gpu, power)
    assert_covered(gpu, lambda time: ratio * power(time))
    assert gpu["energy_error_j"] < 1.25 * abs(ratio - 1) * 200 * length
    assert "disagree" in gpu["energy_note"]


def test_stuck_power_leaves_the_total_between_the_two_sensors(folder):
    reel = MadeReel().signal("power", ticks(-0.05, 5.05), lambda _: 65)
    reel.signal("energy", [-0.01, 5.01], [0, 37 * 5.02], interval_ns=30 * 10**9)
    found = report(reel.stop(5).write(folder / "a.reel"))
    assert covers(found, 5 * 37) and covers(found, 5 * 65) and found["energy_error_j"] < 150


def test_time_that_the_counter_did_not_see_shares_the_doubt(folder):
    reel = MadeReel().signal("power", ticks(0, 58), lambda time: 200 + time / 10)
    reel.signal("energy", [0, 30], [0, 3000], interval_ns=30 * 10**9)
    found = report(reel.ranges([("late", 40, 50)]).stop(58).write(folder / "a.reel"))
    assert covers(found["ranges"][0], 1020)


@pytest.mark.parametrize("counter_s", [0.1, 30])
def test_the_limit_tells_a_false_counter(folder, counter_s):
    gpu = made(folder, lambda _: 30, lambda _: 30, counter_s, ratio=2)
    assert (gpu["energy_j"], gpu["energy_error_j"]) == approx((900, 9))
    assert "counter is far from" in gpu["energy_note"]


@COUNTERS
def test_the_counter_tells_a_false_limit(folder, counter_s):
    gpu = made(folder, lambda _: 300, lambda _: 300, counter_s)
    assert (gpu["energy_j"], gpu["metrics"]["power"]["max"]) == approx((9000, 300))
    assert (gpu["energy_error_j"] < 100) == (gpu["energy_note"] is None) == bool(counter_s)


@COUNTERS
@pytest.mark.parametrize("watts, seconds", [(60, 0.5), (42, 15)])
def test_a_card_may_pass_its_limit(folder, counter_s, watts, seconds):
    power = glitch(watts, seconds, 30)
    gpu = made(folder, power, power, counter_s)
    assert (gpu["energy_note"], gpu["metrics"]["power"]["max"]) == (None, watts)
    assert gpu["energy_j"] == approx(900 + (watts - 30) * seconds, abs=2)
    assert gpu["energy_error_j"] < 0.02 * gpu["energy_j"]


def test_the_counter_of_a_superchip_is_not_the_gpus(folder):
    gpu = made(folder, lambda _: 500, lambda _: 650, limit=900, name="NVIDIA GH200 480GB")
    assert (gpu["energy_j"], gpu["energy_error_j"]) == approx((15000, 150))
    assert gpu["energy_method"] == "power" and "module" in gpu["energy_note"]


def test_every_output_tells_of_a_disagreement(folder):
    made(folder, lambda time: 65 + time / 100, lambda _: 20, limit=700)
    reel = folder / "a.reel"
    text = gpureel("report", reel).stdout
    assert "1.95 kJ ± 1.37 kJ" in text and "disagree" in text and "too short" not in text.lower()

    gpureel("export", reel, "-o", folder / "a.sqlite")
    notes = sqlite3.connect(folder / "a.sqlite").execute(
        "SELECT energy_note FROM gpus UNION SELECT energy_note FROM ranges").fetchall()
    assert len(notes) == 2 and all("disagree" in note for note, in notes)
    assert "disagree" in json.dumps(json.loads(gpureel("compare", "--json", reel, reel).stdout))
