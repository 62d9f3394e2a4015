"""Judges the report of a run of tests/gpu/bursts.cu, or of a simulated one like it.

A range's reference is its length times the power that the same sensor read in a long, steady burst
at the same load. Ranges are named "steady LOAD", "burst MS LOAD NUMBER", "ramp NUMBER" (through
every load, for equal times), "blip" and "locked" (a few milliseconds at full load, many times).

A short burst need not draw a long one's power, so "isolated MS WORK NUMBER" is judged by the area
of the raw readings around it.
"""
import json
import statistics
from typing import NamedTuple

MEDIAN_ERROR_MAX = {"burst 50": 0.03, "burst 130": 0.015, "burst 500": 0.005, "ramp": 0.03}
# The limit at 500 ms is shared by the estimate, and by how well the card repeats a load.
PLATEAU_ERROR_MAX = MEDIAN_ERROR_MAX["burst 500"] / 2
SETTLE_US = 70_000
PERIOD_S = 0.02
ISOLATED_ERROR_MAX = 0.02


class Verdict(NamedTuple):
    name: str
    reference_j: float
    error: float  # these two as shares of the reference
    stated: float

    def is_covered(self):
        return abs(self.error) <= self.stated


def watts(item):
    return item["energy_j"] / item["wall_s"]


def judge(report):
    """The verdicts on each kind of range."""
    steady = {int(item["name"].split()[1]): watts(item)
              for item in report["ranges"] if item["name"].startswith("steady ")}
    kinds = {}
    for item in report["ranges"]:
        match item["name"].split():
            case ["burst", length, load, _]:
                kind, level = f"burst {length}", steady[int(load)]
            case ["ramp", _]:
                kind, level = "ramp", statistics.mean(steady.values())
            case ["blip" | "locked" as kind]:
                level = steady[max(steady)]
            case _:
                continue
        joules = level * item["wall_s"]
        kinds.setdefault(kind, []).append(Verdict(
            item["name"], joules, item["energy_j"] / joules - 1, item["energy_error_j"] / joules))
    return dict(sorted(kinds.items()))


def plateau_shifts(chrome_trace):
    """By what share the raw readings inside each 500 ms burst differ from those in the long bursts
    at its load. This is the card's own doing: no estimate takes part."""
    events, readings = json.loads(chrome_trace)["traceEvents"], {}
    power = [(event["ts"], event["args"]["W"]) for event in events if event["name"] == "power"]
    for event in events:
        if event["name"].startswith(("steady ", "burst 500 ")):
            readings.setdefault(event["name"], []).extend(
                value for time, value in power if SETTLE_US < time - event["ts"] < event["dur"])
    levels = {name: statistics.mean(values) for name, values in readings.items()}
    return {name: level / levels[f"steady {name.split()[2]}"] - 1
            for name, level in levels.items() if name.startswith("burst ")}


def isolated_areas(chrome_trace):
    """For each isolated burst of 50 ms: its seconds, the joules that the raw readings around it
    give it, and whether those readings all came on time. No estimate takes part."""
    events = json.loads(chrome_trace)["traceEvents"]
    power = [(event["ts"], event["args"]["W"]) for event in events if event["name"] == "power"]
    areas = {}
    for event in (event for event in events if event["name"].startswith("isolated 50 ")):
        start, seconds = event["ts"], event["dur"] / 1e6
        idle = statistics.median(value for time, value in power if 20_000 < start - time < 120_000)
        near = [(time, value - idle) for time, value in power
                if -40_000 < time - start < event["dur"] + 2 * SETTLE_US]
        steps = [((end - begin) / 1e6, (before + after) / 2)
                 for (begin, before), (end, after) in zip(near, near[1:])]
        on_time = all(abs(step_s - PERIOD_S) < PERIOD_S / 4 for step_s, _ in steps)
        area = sum((PERIOD_S if on_time else step_s) * above for step_s, above in steps)
        areas[event["name"]] = seconds, idle * seconds + area, on_time
    return areas


def judge_isolated(report, chrome_trace):
    """The verdicts by kind of work. Late or lost readings spoil a burst's own area, so such a burst
    is held to the mean power of all the areas of its kind."""
    areas, kinds = isolated_areas(chrome_trace), {}
    for item in (item for item in report["ranges"] if item["name"] in areas):
        seconds, joules, on_time = areas[item["name"]]
        work = item["name"].split()[2]
        if not on_time:
            joules = seconds * statistics.mean(
                area / length for name, (length, area, _) in areas.items() if work in name)
        kinds.setdefault(work, []).append(Verdict(
            item["name"], joules, item["energy_j"] / joules - 1, item["energy_error_j"] / joules))
    return kinds


def median_shift(shifts):
    return statistics.median(map(abs, shifts.values()))


def plateau_error(kinds, shifts):
    """The median error of the 500 ms bursts, each against its own plateau."""
    return statistics.median(abs((1 + verdict.error) / (1 + shifts[verdict.name]) - 1)
                             for verdict in kinds["burst 500"])


def median_error(verdicts):
    return statistics.median(abs(verdict.error) for verdict in verdicts)


def coverage(verdicts):
    return statistics.mean(verdict.is_covered() for verdict in verdicts)


def is_accurate(kinds, kind):
    assert len(kinds[kind]) >= 10, kind
    return median_error(kinds[kind]) <= MEDIAN_ERROR_MAX[kind]


def assert_accurate(kinds):
    for kind in MEDIAN_ERROR_MAX:
        assert is_accurate(kinds, kind), kind


def assert_honest(kinds):
    assert coverage([verdict for kind in MEDIAN_ERROR_MAX for verdict in kinds[kind]]) >= 0.9
    assert coverage(kinds["blip"] + kinds["locked"]) == 1, (kinds["blip"], kinds["locked"])


def assert_isolated_accurate_and_honest(kinds):
    verdicts = [verdict for work in ("products", "copies", "arithmetic") for verdict in kinds[work]]
    assert len(verdicts) >= 40
    assert median_error(verdicts) <= ISOLATED_ERROR_MAX and coverage(verdicts) >= 0.9
