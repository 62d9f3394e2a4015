"""Judges a run of tests/gpu/short_ranges.cu by its raw readings of power.

Ranges are named "LAYOUT KIND NUMBER", and hold a fixed amount of one kind of work: 10 ms in the
layouts "repeated", "alone" and "packed", and 2 ms, 100 times, in "spaced", "cycled" and "shuffled".
"packed", "cycled" and "shuffled" lie right beside other kinds of work.

A "repeated" or "spaced" name has a range "group" to itself, and the GPU rests around that. So the
area of the raw readings above rest is what its instances drew, and that is the reference for the
same work in every layout. One burst's area would not do: it varies with the sensor's phase.
"""
import json
import statistics

from bursts import Verdict, coverage, median_error

MEDIAN_ERROR_MAX = 0.05
LAYOUTS = {"repeated": ("alone", "packed"), "spaced": ("spaced", "cycled", "shuffled")}
KERNELS = {"load_copy": "copies", "load_arithmetic": "arithmetic", "nvjet": "products"}
SAMPLE_US, TAIL_US, REST_US = 20_000, 90_000, 50_000


def area_above_rest(power, start, end):
    """In joules, and the resting power. `power` has (microseconds, watts)."""
    start, end = start - SAMPLE_US, end + TAIL_US
    rest = statistics.median(watts for time, watts in power
                             if 0 < start - time < REST_US or 0 < time - end < REST_US)
    times, inside = zip(*((time, watts) for time, watts in power if start <= time <= end))

    # Some samples are stamped late, but they are taken at a steady pace.
    period_s = (times[-1] - times[0]) / (len(times) - 1) / 1e6
    return period_s * sum(watts - rest for watts in inside), rest


def verdict(item, joules):
    return Verdict(item["name"], joules, item["energy_j"] / joules - 1,
                   item["energy_error_j"] / joules)


def judge(report, chrome_trace):
    """The verdicts on each layout, and on the "kernels" if they were traced."""
    events = json.loads(chrome_trace)["traceEvents"]
    power = [(event["ts"], event["args"]["W"]) for event in events if event["name"] == "power"]
    groups = [(event["ts"], event["ts"] + event["dur"]) for event in events
              if event["name"] == "group"]
    starts = {event["name"]: event.get("ts") for event in events}

    def named(layout, kind=""):
        return [item for item in report["ranges"] if item["name"].startswith(f"{layout} {kind}")]

    def area(item):
        (group,) = (group for group in groups if group[0] <= starts[item["name"]] < group[1])
        return area_above_rest(power, *group)

    def above_rest(layout, kind, per):
        items = named(layout, kind)
        return sum(area(item)[0] for item in items) / sum(item[per] for item in items)

    layouts = {layout: [verdict(item, above_rest(like, item["name"].split()[1], "count")
                                * item["count"] + area(item)[1] * item["wall_s"])
                        for item in named(layout)]
               for like, judged in LAYOUTS.items() for layout in judged}
    rest = statistics.mean(area(item)[1] for item in named("spaced"))
    if report["kernels"]:
        layouts["kernels"] = [verdict(item, (above_rest("spaced", kind, "gpu_s") + rest)
                                      * item["total_s"]) for item in report["kernels"]
                              for word, kind in KERNELS.items() if word in item["name"]]
    return layouts


def table(layouts):
    return "\n".join(["layout     ranges  median error  stated  covered", *(
        f"{layout:10} {len(verdicts):6} {median_error(verdicts):13.1%} "
        f"{statistics.median(each.stated for each in verdicts):7.1%} "
        f"{coverage(verdicts):8.0%}" for layout, verdicts in layouts.items())])


def assert_accurate(layouts):
    for rows in LAYOUTS.values():
        assert all(median_error(layouts[row]) <= MEDIAN_ERROR_MAX for row in rows), table(layouts)
        assert coverage([each for row in rows for each in layouts[row]]) >= 0.9, table(layouts)
