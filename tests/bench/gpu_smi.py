"""The peer of gpu.py: nvidia-smi asked for our metrics, and its readings set against ours."""
import bisect
import csv
import itertools
import shutil
import subprocess
from datetime import datetime

MIB = 1 << 20

# For each metric: nvidia-smi's field, its unit in ours, and how far its rounding can be off.
FIELDS = {
    "power": ("power.draw.instant", 1, 0.005),
    "power.limit": ("enforced.power.limit", 1, 0.006),
    "busy": ("utilization.gpu", 0.01, 0.001),
    "memory.busy": ("utilization.memory", 0.01, 0.001),
    "memory.used": ("memory.used", MIB, MIB),
    "memory.total": ("memory.total", MIB, MIB),
    "temperature": ("temperature.gpu", 1, 0.1),
    "memory.temperature": ("temperature.memory", 1, 0.1),
    "clock": ("clocks.sm", 1e6, 1),
    "memory.clock": ("clocks.mem", 1e6, 1),
}

# The throttle metrics are bits of one field, which is the cheapest and shortest way to ask.
REASONS = "clocks_event_reasons.active"
THROTTLES = {"throttle.power": 0x4, "throttle.thermal": 0x60, "throttle.current": 0x80,
             "throttle.hardware": 0x8, "throttle.setting": 0x112}

METRICS = [*FIELDS, *THROTTLES]

# The milliseconds between our readings of each by default.
PACES = {20: ["power"], 100: ["temperature", "memory.temperature", "clock", "memory.clock", "busy",
                              "memory.busy", *THROTTLES],
         500: ["memory.used", "memory.total"], 1000: ["power.limit"]}

# How far apart the two may date one reading: the slowest sensor's period.
APART_S = 0.2


def first_gpu():
    """Its UUID and name, or None."""
    if not shutil.which("nvidia-smi"):
        return None
    listed = subprocess.run(["nvidia-smi", "--query-gpu=uuid,name", "--format=csv,noheader"],
                            capture_output=True, text=True)
    lines = listed.stdout.splitlines()
    return lines[0].split(", ", 1) if listed.returncode == 0 and lines else None


def query(gpu, interval_ms, metrics):
    fields = dict.fromkeys(FIELDS[metric][0] if metric in FIELDS else REASONS for metric in metrics)
    return ["nvidia-smi", "-i", gpu, "--format=csv,noheader,nounits", "-lms", str(interval_ms),
            "--query-gpu=" + ",".join(["timestamp", *fields])]


def same_readings(gpu):
    return [query(gpu, interval_ms, metrics) for interval_ms, metrics in PACES.items()]


def other_queries(gpu):
    """What --query-gpu lacks, at our own rates: process.memory, PCIe and process.busy."""
    return [["nvidia-smi", "-i", gpu, "--format=csv,noheader,nounits", "-lms", "500",
             "--query-compute-apps=pid,used_memory"],
            ["nvidia-smi", "dmon", "-i", gpu, "-s", "t", "-d", "1"],
            ["nvidia-smi", "pmon", "-i", gpu, "-s", "u", "-d", "1"]]


def lines_between(output, start, end):
    """The whole lines of its output between two Unix times, each with its time."""
    lines = [line for line in output.splitlines(keepends=True) if line.endswith("\n")]
    timed = [(datetime.strptime(line.partition(",")[0], "%Y/%m/%d %H:%M:%S.%f").timestamp(), line)
             for line in lines]
    return [(time, line) for time, line in timed if start <= time < end]


def readings(lines, metrics):
    """Each metric's times and values, in our units. A field that the GPU lacks is left out."""
    found = {}
    for time, line in lines:
        _, *texts, reasons = next(csv.reader([line], skipinitialspace=True))
        for metric, text in zip((each for each in metrics if each in FIELDS), texts, strict=True):
            if "N/A" not in text:
                found.setdefault(metric, []).append((time, float(text) * FIELDS[metric][1]))
        for metric, bits in THROTTLES.items():
            found.setdefault(metric, []).append((time, int(int(reasons, 16) & bits != 0)))
    return found


def distinct(samples):
    """Each stretch of one value, as (first time, last time, value)."""
    stretches = (list(same) for _, same in itertools.groupby(samples, key=lambda each: each[1]))
    return [(same[0][0], same[-1][0], same[0][1]) for same in stretches]


def power_missed(theirs, ours):
    """Its power is a reading of its own every 100 ms, and is none of the driver's buffered ones. So
    one is missed if we have no sample from the time in which it was current."""
    times, stretches = [time for time, _ in ours], distinct(theirs)
    return [stretch for stretch, following in zip(stretches[1:], stretches[2:])
            if bisect.bisect_left(times, stretch[0]) == bisect.bisect_left(times, following[0])]


def missed(metric, theirs, ours):
    """Those of its distinct values that our samples lack at that time and in that order."""
    if metric == "power":
        return power_missed(theirs, ours)
    tolerance = FIELDS[metric][2] if metric in FIELDS else 0
    times, lacking, used = [time for time, _ in ours], [], 0
    for first, last, value in distinct(theirs):
        near = range(max(used, bisect.bisect_left(times, first - APART_S)),
                     bisect.bisect_right(times, last + APART_S))
        match = next((i for i in near if abs(ours[i][1] - value) <= tolerance), None)
        if match is None:
            lacking.append((first, last, value))
        else:
            used = match + 1
    return lacking
