"""The same samples and ranges give the same figures, however the reel cuts them into records."""
import itertools
import json
import random

import pytest
from pytest import approx

from made_reel import MadeReel, at, gpureel, report, ticks
from traces import READERS

# Long enough for the energy meter to close a block before the end.
END_S = 140
POWER_S = 0.004


def sensors(chance):
    """Each is a metric, its description, and its samples. The counter gains on power, sticks, and
    falls for a while; the limit rises beside the end of a block; `busy` has a hole."""
    times = ticks(0, END_S, POWER_S)
    watts = [200 + 100 * (time % 0.37 < 0.1) + chance.uniform(0, 9) for time in times]
    joules = list(itertools.accumulate(each * POWER_S * (1 + time / 900)
                                       for time, each in zip(times, watts)))
    late = [time + 0.0015 * (chance.random() < 0.05) for time in times]
    counted = [(time, joules[16250] if 65 < time < 67 else total * (not 128 < time < 134))
               for time, total in list(zip(times, joules))[::250]]
    beat = round(POWER_S * 1e9)
    slow = ticks(0, END_S)
    return [
        ("power", {"interval_ns": beat, "period_ns": beat, "window_ns": beat, "buffered": True,
                   "characterised": True}, [row for row in zip(late, watts) if row[0] // 2 != 50]),
        ("energy", {"interval_ns": 10**9, "period_ns": 10**8, "rate_max": 900.0}, counted),
        ("power.limit", {}, [(time, 400 + 300 * (time > 69) + 200 * (time == slow[95]))
                             for time in slow]),
        ("temperature", {}, [(time, chance.randint(60, 63)) for time in slow]),
        ("busy", {}, [(time, chance.random()) for time in slow if not 19 < time < 23]),
        ("pcie.rx", {"kind": "accumulator"}, [(time, time * time) for time in slow]),
    ]


def steps(chance, rank):
    """They slow down, and the ranks differ."""
    for number in range(int(END_S / 0.37)):
        start = 0.37 * number + rank / 1000
        end = start + 0.2 + number / 4000 + rank / 100
        yield "forward", start, start + chance.uniform(0.09, 0.1), 2
        yield "blip", start + 0.15, start + 0.151, 2
        yield f"step of {rank}" if number == 20 - 10 * rank else "step", start, end, 1


def framed(path, frame_s, order):
    chance = random.Random(1)
    reel = MadeReel(id="same").state(50.05, "paused").state(53.3, "recording")
    series = [(reel.series(metric, **keys), rows) for metric, keys, rows in sensors(chance)]
    ranks = {rank: list(steps(chance, rank)) for rank in range(2)}
    reel.kernels([("gemm", start, start + 0.01, end) for name, start, end, _ in ranks[0]
                  if name == "forward"])
    reel.number_names(2, ["step"])

    def by_frame(rows, place):
        return {number: list(part) for number, part in
                itertools.groupby(rows, lambda row: int(row[place] // frame_s))}

    series = [(id, by_frame(rows, 0)) for id, rows in series]
    ranks = [(rank, by_frame(rows, 2)) for rank, rows in ranks.items()]
    for number in range(int(END_S // frame_s) + 1):
        for id, parts in order(series):
            if number in parts:
                reel.samples(id, *zip(*parts[number]))
        for rank, parts in order(ranks):
            if number in parts:
                reel.ranges(parts[number], process=rank + 1)
        reel.end_frame(min((number + 1) * frame_s, END_S))
    return reel.add("gap", start=at(100), end=at(102), metric="power").stop(END_S).write(path)


def leaves(tree, path=()):
    if not isinstance(tree, (dict, list)):
        return {path: tree}
    branches = tree.items() if isinstance(tree, dict) else enumerate(tree)
    return {where: leaf for key, branch in branches
            for where, leaf in leaves(branch, (*path, key)).items()}


def results(path):
    trace = path.with_suffix(".json")
    gpureel("export", path, "--format", "chrome", "-o", trace)
    return (leaves([report(path), json.loads(gpureel("compare", "--json", path, path).stdout)]),
            sorted(gpureel("export", path, "--format", "csv").stdout.splitlines()),
            READERS["chrome"](trace.read_bytes()).counters)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return results(framed(tmp_path_factory.mktemp("framing") / "a.reel", 0.5, list))


@pytest.mark.xdist_group("framing")
@pytest.mark.parametrize("frame_s, order", [(20, list), (27, reversed)])
def test_long_records_give_what_short_ones_do(folder, expected, frame_s, order):
    figures, *exports = results(framed(folder / "a.reel", frame_s, order))
    assert figures[0, "gpus", 0, "energy_method"] == "power+counter"
    assert figures.keys() == expected[0].keys()
    assert {key: (figures[key], wanted) for key, wanted in expected[0].items()
            if figures[key] != approx(wanted, rel=1e-9)} == {}
    assert exports == list(expected[1:])


def test_a_checkpoint_may_repeat_a_series_or_change_it(tmp_path):
    reel = MadeReel()
    for second, decimals in enumerate([3, 3, 1, 1, 3, 3]):
        reel.records.insert(0, reel.header)
        reel.signal("temperature", ticks(second, second + 0.9), lambda _: 50, id=1, unit="°C",
                    decimals=decimals).end_frame(second + 1)
    found = report(reel.stop(6).write(tmp_path / "a.reel"))
    temperature = found["gpus"][0]["metrics"]["temperature"]
    assert (temperature["min"], temperature["max"], found["warnings"]) == (50, 50, [])
