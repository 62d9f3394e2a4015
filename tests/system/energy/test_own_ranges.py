"""Ranges that overlap share their session's energy. The GPU of these reels draws 100 W."""
import itertools
import random

import pytest

from application import Application
from harness import wait_for
from made_reel import MadeReel, at, by_name, column, gpureel, report, ticks

MAIN, WORKER = 4001, 5000


def steady_reel(end=12, watts=lambda _: 100, **header):
    reel = MadeReel(**header)
    reel.signal("power", ticks(0, end, 0.02), watts, interval_ns=2 * 10**7)
    return reel


def own(reel, folder, *options, end=12):
    found = report(reel.stop(end).write(folder / "made.reel"), *options)
    assert found["own_energy_j"] == found["energy_j"]
    return {each["name"]: round(each["own_energy_j"], 6) for each in found["ranges"]}


@pytest.mark.parametrize("lanes, expected", [
    ({MAIN: [("step", 0, 10), ("forward", 1, 4, 2)]}, {"step": 1000, "forward": 300}),
    ({MAIN: [("a", 0, 6, 0), ("b", 4, 10, 0)]}, {"a": 500, "b": 500}),
    ({MAIN: [("long", 0, 10, 0), ("short", 2, 4, 0)]}, {"long": 900, "short": 100}),
    ({WORKER: [("long", 0, 10)], WORKER + 1: [("short", 2, 4)]}, {"long": 900, "short": 100}),
    ({MAIN: [("chat", 0, 4, 0), ("chat", 0, 4, 0), ("chat", 0, 4, 0), ("embed", 0, 4, 0)]},
     {"chat": 300, "embed": 100}),
    ({MAIN: [("serve", 0, 10)], WORKER: [("a", 2, 10), ("prefill", 2, 4, 2)],
      WORKER + 1: [("b", 2, 6)]}, {"serve": 1000, "a": 600, "b": 200, "prefill": 100}),
    ({MAIN: [("serve", 0, 10), ("a", 1, 3, 0), ("b", 1, 5, 0)]},
     {"serve": 1000, "a": 100, "b": 300}),
    ({MAIN: [("request 1", 0, 10), ("request 2", 2, 4, 0)]}, {"request 1": 900, "request 2": 100}),
    ({MAIN: [("request 1", 0, 10), ("decode", 2, 10, 2), ("request 2", 2, 4, 0),
             ("decode", 3, 4, 0)]},
     {"request 1": 900, "request 2": 100, "decode": 800}),
    ({MAIN: [("serve", 0, 10), ("request", 6, 9, 2), ("decode", 7, 8, 3), ("request", 1, 3, 0),
             ("decode", 2, 3, 0)]}, {"serve": 1000, "request": 500, "decode": 200}),
    ({MAIN: [("serve", 0, 10), ("request 1", 1, 5, 0), ("request 2", 1.5, 3, 0),
             ("prefill", 1.25, 2, 0), ("decode", 2, 4.9999, 0), ("decode", 2, 2.9999, 0)]},
     {"serve": 1000, "request 1": 325, "request 2": 75, "prefill": 75, "decode": 299.99}),
    ({MAIN: [("chat", 0, 9, 0), ("chat", 1, 10, 0), ("embed", 2, 5, 0), ("embed", 5, 8, 0)]},
     {"chat": 800, "embed": 200}),
    ({MAIN: [("a", 0, 4, 0), ("b", 0, 4, 0)], WORKER: [("batch", 1, 2)]},
     {"a": 200, "b": 200, "batch": 100}),
    ({WORKER: [("a", 0, 4, 0), ("prefill", 1, 2)], WORKER + 1: [("b", 0, 4, 0)]},
     {"a": 200, "b": 200, "prefill": 50}),
    ({WORKER: [("f", 0, 4, depth) for depth in range(1, 50)] + [("leaf", 1, 2, 50)],
      WORKER + 1: [("g", 0, 4)]}, {"f": 200, "leaf": 50, "g": 200})],
    ids=["nested", "crossing", "begun-inside", "threads-inside", "by-instance", "under-main",
         "begun-under-main", "first-task", "phases-of-tasks", "tasks-under-main",
         "phases-without-a-stack", "short-among-long", "engine", "phase-of-begun", "deep"])
def test_what_overlaps_shares_and_what_nests_does_not(folder, lanes, expected):
    reel = steady_reel()
    for thread, ranges in lanes.items():
        reel.ranges(ranges, thread=thread)
    assert own(reel, folder) == expected


def test_python_ranges_of_release_0_1_0_nest_by_their_times(folder):
    reel = steady_reel(release="0.1.0")
    reel.ranges([("generate", 0, 2, 0), ("decode", 1, 2, 0), ("clients", 4, 8, 0)], thread=MAIN)
    reel.ranges([("request", 4, 8, 0), ("request_0", 4.5, 8, 0)], thread=WORKER)
    reel.ranges([("request", 4, 6, 0), ("request_1", 4.5, 6, 0)], thread=WORKER + 1)
    reel.add("process", id=1, pid=MAIN, name="python3")
    assert own(reel, folder) == {"generate": 200, "decode": 100, "clients": 400, "request": 400,
                                 "request_0": 275, "request_1": 75}


@pytest.mark.parametrize("window", [(), ("--from", "3.3s", "--to", "9s")], ids=["whole", "window"])
def test_many_requests_get_what_each_instant_gives_them_and_add_up(folder, window):
    """Power changes at random, there is a pause, and two processes serve."""
    chance = random.Random(1)
    levels = [chance.uniform(100, 400) for _ in range(13)]
    requests = [(f"kind {'abc'[i % 3]}", start := chance.randrange(1100) / 100,
                 start + chance.randrange(1, 100) / 100, 0) for i in range(60)]
    reel = steady_reel(watts=lambda time: levels[int(time)])
    reel.ranges(requests[:30], thread=MAIN).ranges(requests[30:], process=2, thread=MAIN + 1)
    reel.state(5, "paused").state(6, "recording")
    found = own(reel, folder, *window)

    expected = dict.fromkeys(found, 0)
    for time in ticks(3.305, 8.995, 0.01) if window else ticks(0.005, 11.995, 0.01):
        names = [name for name, start, end, _ in requests
                 if start < time < end and not 5 < time < 6]
        for name in names:
            expected[name] += levels[int(time)] * 0.01 / len(names)
    assert found == pytest.approx(expected, rel=0.02)

    union = steady_reel(watts=lambda time: levels[int(time)])
    union.ranges([("any", *rest) for _, *rest in requests]).state(5, "paused").state(6, "recording")
    assert sum(found.values()) == pytest.approx(own(union, folder, *window)["any"])


def test_the_division_goes_on_from_one_portion_of_a_long_run_to_the_next(folder):
    reel = MadeReel()
    for gpu in range(8):
        reel.series("power", gpu=f"gpu-{gpu}", interval_ns=10**9)
    for start, series in itertools.product(range(0, 50000, 25), range(1, 9)):
        reel.samples(series, ticks(start, start + 24, 1), [100] * 25)
    reel.ranges([("long", 100, 49100, 0),
                 *(("short", at, at + 10, 0) for at in range(1000, 49000, 1000))])
    assert own(reel, folder, end=49999) == pytest.approx(
        {"long": 800 * (49000 - 240), "short": 800 * 240})


def test_people_see_the_allocation_only_where_ranges_overlap(folder):
    nested = steady_reel().ranges([("step", 0, 10), ("forward", 1, 4, 2)]).stop(12)
    assert "OWN" not in gpureel("report", nested.write(folder / "nested.reel")).stdout
    crossing = steady_reel().ranges([("a", 0, 6, 0), ("b", 4, 10, 0)]).stop(12)
    path = crossing.write(folder / "crossing.reel")
    text = gpureel("report", path).stdout
    assert "OWN ENERGY" in text and "an allocation" in text and "500 J" in text
    ranges = by_name(report(path)["ranges"])
    assert ranges["a"]["own_energy_error_j"] == pytest.approx(ranges["a"]["energy_error_j"] * 5 / 6)


def weigh(reel, thread, rows):
    """Each is (name, start, end, weight)."""
    reel.ranges([(*row[:3], 0) for row in rows], thread=thread)
    return reel.add("weights", process=1, threads=column([thread] * len(rows)),
                    ends=column(at(row[2]) for row in rows),
                    weights=[float(row[3]) for row in rows])


def test_weights_set_the_shares_and_a_weighted_ranges_phases_take_none(folder):
    reel = weigh(steady_reel(), MAIN, [("big", 0, 8, 3), ("free", 1, 2, 0), ("small", 4, 6, 1)])
    reel.ranges([("plain", 7, 10, 0), ("phase", 4.5, 5.5, 0)], thread=MAIN)
    assert own(reel, folder) == {"big": 725, "free": 0, "small": 50, "plain": 225, "phase": 100}
    gpureel("export", folder / "made.reel", "--from", "4s", "--to", "5s", "-o", folder / "cut.reel")
    cut = by_name(report(folder / "cut.reel")["ranges"])
    assert cut["big"]["own_energy_j"] == pytest.approx(75)


@pytest.mark.parametrize("rows, expected", [
    ([("a", 0, 4, 3e15), ("b", 0, 4.001, 1e15)], {"a": 300, "b": 100.1}),
    ([("a", 0, 4, 3e-8), ("b", 0, 4.001, 1e-8)], {"a": 300, "b": 100.1}),
    ([("huge", 1, 5, 1e15), ("a", 0, 9, 0.1), ("b", 0, 10, 0.3)],
     {"huge": 400, "a": 125, "b": 475}),
    ([("a", 1, 5, 0), ("b", 3, 7, 0), ("huge", 1, 2, 1e14)], {"a": 200, "b": 300, "huge": 100})],
    ids=["operations", "tiny", "far-apart", "zeros"])
def test_weights_of_any_size_divide_all_of_the_energy(folder, rows, expected):
    found = own(weigh(steady_reel(), MAIN, rows), folder)
    assert found == pytest.approx(expected, rel=1e-5)


def test_a_program_weighs_its_ranges(daemon):
    application = Application(daemon).join("job")
    weights = {"three": 3, "one": 1, "negative": -5, "none": "nan"}
    handles = [application.begin(name).result for name in weights]
    application.pause()
    daemon.ctl("pause", "job")
    before = by_name(daemon.report("job")["ranges"])["three"]["wall_s"]
    application.resume()
    wait_for(lambda: daemon.report("job")["recorded_s"] > 30 * before + 0.2)
    application.pause()
    for handle, weight in zip(handles, weights.values()):
        application.weigh(handle, weight)
    application.close()
    three = by_name(daemon.wait_stopped("job@1")["ranges"])["three"]
    assert three["own_energy_j"] == pytest.approx(three["energy_j"] / 2, rel=0.1)
