"""Judges a run of tests/gpu/short_ranges.cu, or of a simulated one like it, by its raw readings.

The GPU rests around each range "group N", so the area of the raw readings above rest, tail and all,
is what the group's work drew. Other ranges are named "LAYOUT KIND NUMBER". "alone" (10 ms) and
"spaced" (2 ms, 100 times) each have a group to themselves, and so a reference of their own.
"packed" (10 ms), "cycled" and "shuffled" (2 ms, 100 times) lie right beside other kinds of work.
Their reference is the mean of the same work in a group of its own. The resting power is added.
"""
import json
import statistics

from bursts import Verdict, coverage, median_error

MEDIAN_ERROR_MAX = 0.05
LIKE = {"alone": "alone", "packed": "alone", "spaced": "spaced", "cycled": "spaced",
        "shuffled": "spaced"}
TAIL_US, REST_US = 90_000, 70_000


def group_energy(power, start, end):
    """The joules above rest, and the resting power. `power` has (microseconds, watts)."""
    rest = statistics.median(watts for time, watts in power
                             if 20_000 < start - time < REST_US
                             or TAIL_US < time - end < TAIL_US + REST_US - 20_000)
    inside = [(time, watts) for time, watts in power if start - 20_000 <= time <= end + TAIL_US]

    # Some samples are stamped late, but they are taken at a steady pace.
    period_s = (inside[-1][0] - inside[0][0]) / (len(inside) - 1) / 1e6
    period_s = 0.02 if abs(period_s - 0.02) < 0.003 else period_s
    return period_s * sum(watts - rest for _, watts in inside), rest


def judge(report, chrome_trace):
    """The verdicts on each layout."""
    events = json.loads(chrome_trace)["traceEvents"]
    power = [(event["ts"], event["args"]["W"]) for event in events if event["name"] == "power"]
    groups = {event["name"]: group_energy(power, event["ts"], event["ts"] + event["dur"])
              for event in events if event["name"].startswith("group ")}
    ranges = [(*item["name"].split()[:2], item) for item in report["ranges"] if item["parent"]]

    layouts = {}
    for layout, kind, item in ranges:
        above, rest = groups[item["parent"]]
        if layout != LIKE[layout]:
            above = statistics.mean(groups[other["parent"]][0] for *its, other in ranges
                                    if its == [LIKE[layout], kind])
        joules = above + rest * item["wall_s"]
        layouts.setdefault(layout, []).append(Verdict(
            item["name"], joules, item["energy_j"] / joules - 1, item["energy_error_j"] / joules))
    return layouts


def table(layouts):
    return "\n".join(["layout     ranges  median error  stated  covered", *(
        f"{layout:10} {len(verdicts):6} {median_error(verdicts):13.1%} "
        f"{statistics.median(verdict.stated for verdict in verdicts):7.1%} "
        f"{coverage(verdicts):8.0%}" for layout, verdicts in layouts.items())])


def assert_accurate(layouts):
    assert layouts.keys() == LIKE.keys()
    for rows in ("alone", "packed"), ("spaced", "cycled", "shuffled"):
        assert all(median_error(layouts[row]) <= MEDIAN_ERROR_MAX for row in rows), table(layouts)
        assert coverage([each for row in rows for each in layouts[row]]) >= 0.9, table(layouts)
