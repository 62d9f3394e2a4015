"""A GPU whose true power is known, with hardware counters that follow its work, behind each kind of
power sensor.

    python3 counted_load.py FIRST_SEED COUNT   scores random jobs, whose counters often mislead
"""
import bisect
import collections
import itertools
import operator
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bursts import Verdict, coverage, median_error
from made_load import IDLE_W, Load
from made_reel import MadeReel, report

COUNTERS = ["compute.active", "compute.occupancy", "matrix.active", "compute.throughput",
            "memory.throughput"]


class Work(NamedTuple):
    watts: float
    counters: tuple


REST = Work(IDLE_W, (0, 0, 0, 0, 0))
WORK = {"products": Work(680, (0.96, 0.19, 0.85, 0.85, 0.2)),
        "copies": Work(390, (0.98, 0.9, 0, 0.03, 0.87)),
        "arithmetic": Work(520, (0.99, 0.5, 0, 0.97, 0))}


class Sensor(NamedTuple):
    period_s: float
    window_s: float
    smoothing: float = 0
    tilt: bool = False  # it smooths all the time, and not only from one window to the next


SENSORS = {"H100": Sensor(0.02, 0.02, 0.2, True), "smoothed": Sensor(0.02, 0.02, 0.2),
           "A100": Sensor(0.1, 0.025), "Turing": Sensor(0.1, 0.1), "averaged": Sensor(0.1, 1),
           "V100": Sensor(0.02, 0.01)}


class CountedLoad(Load):
    def __init__(self, seed=1):
        self.sums, self.kernels = [[0.0] for _ in COUNTERS], []
        super().__init__(seed)

    def draw(self, watts, seconds, name=None, counters=REST.counters):
        super().draw(watts, seconds, name)
        for sums, value in zip(self.sums, counters):
            sums.append(sums[-1] + value * (self.times[-1] - self.times[-2]))

    def work(self, work, seconds, name=None, kernel=None):
        """One instance draws a little more or less than another."""
        start = self.times[-1]
        self.draw(work.watts * self.chance.gauss(1, 0.01), seconds, name, work.counters)
        if kernel:
            self.kernels.append((kernel, start - 1e-5, start, self.times[-1]))

    def kernel_truth(self, name):
        return sum(self.joules_at(end) - self.joules_at(start)
                   for called, _, start, end in self.kernels if called == name)

    def add_counters(self, reel, interval_s, until=None, **keys):
        ends = [0.00037 + tick * interval_s
                for tick in range(int((until or self.times[-1]) / interval_s) - 1)]
        places = [(i := bisect.bisect(self.times, end),
                   (end - self.times[i - 1]) / (self.times[i] - self.times[i - 1])) for end in ends]
        interval = round(interval_s * 1e9)
        for name, sums in zip(COUNTERS, self.sums):
            reached = [sums[i - 1] + share * (sums[i] - sums[i - 1]) for i, share in places]
            means = [(after - before) / interval_s for before, after in zip(reached, reached[1:])]
            series = reel.series(name, unit="1", decimals=4, interval_ns=interval, buffered=True,
                                 period_ns=interval, window_ns=interval, counter_set="default",
                                 **keys)
            yield series, ends[1:], means

    def tilted_watts(self, end, sensor, parts=40):
        reached = [self.joules_at(end - sensor.window_s * i / parts) for i in range(parts + 1)]
        weights = [sensor.smoothing ** (i / parts) for i in range(parts)]
        joules = (later - earlier for later, earlier in zip(reached, reached[1:]))
        return sum(map(operator.mul, weights, joules)) / sum(weights) * parts / sensor.window_s

    def add_power(self, reel, sensor):
        """The sensor has 2 W of noise, and its windows are up to 0.3 ms out of place."""
        stamps, values, watts = [], [], IDLE_W
        for tick in range(1, int(self.times[-1] / sensor.period_s) - 1):
            end = tick * sensor.period_s + self.chance.uniform(-0.0003, 0.0003)
            mean = (self.tilted_watts(end - 0.0022, sensor) if sensor.tilt else
                    (self.joules_at(end) - self.joules_at(end - sensor.window_s)) / sensor.window_s)
            watts += (1 - sensor.smoothing) * (mean - watts) + self.chance.gauss(0, 2)
            stamps.append(tick * sensor.period_s + 0.001)
            values.append(watts)
        period, window = round(sensor.period_s * 1e9), round(sensor.window_s * 1e9)
        return reel.series("power", interval_ns=period, period_ns=period, window_ns=window,
                           lag_ns=10**6, smoothing=sensor.smoothing, buffered=True,
                           characterised=True), stamps, values

    def counted_reel(self, sensor="H100", interval_s=0.001, record_s=5, **counters):
        """Each series has a record for every `record_s`. An `interval_s` of 0 gives no counters."""
        self.draw(IDLE_W, 1.5)
        reel = MadeReel().signal("power.limit", [0], [700], interval_ns=10**12)
        signals = [self.add_power(reel, SENSORS[sensor]),
                   *(self.add_counters(reel, interval_s, **counters) if interval_s else [])]
        for part in range(int(self.times[-1] / record_s) + 1):
            for series, times, values in signals:
                first, end = (bisect.bisect(times, at * record_s) for at in (part, part + 1))
                if first < end:
                    reel.samples(series, times[first:end], values[first:end])
        if self.kernels:
            reel.kernels(self.kernels)
        return (reel.ranges(self.ranges) if self.ranges else reel).stop(self.times[-1] - 0.3)

    def verdicts(self, items, truth=None):
        """By the first word of their names."""
        layouts = collections.defaultdict(list)
        for item in items:
            joules = (truth or self.truth)(item["name"])
            layouts[item["name"].split()[0]].append(Verdict(
                item["name"], joules, item["energy_j"] / joules - 1,
                item["energy_error_j"] / joules))
        return layouts


def short_range_load(seed=1, kinds=WORK, rounds=2):
    """The layouts of tests/gpu/short_ranges.cu."""
    load, numbers = CountedLoad(seed), itertools.count()
    chance = load.chance

    def work(layout, kind, number, seconds, rest_s):
        load.work(kinds[kind], seconds * chance.uniform(0.97, 1.03), f"{layout} {kind} {number}")
        load.work(REST, 2e-5 + rest_s)

    for round_number in range(rounds):
        for kind in 3 * [*kinds]:
            work("alone", kind, next(numbers), 0.01, chance.uniform(0.17, 0.19))
            for _ in range(4):
                work("packed", chance.choice([*kinds]), next(numbers), 0.01,
                     chance.choice([0, 0, chance.uniform(0.001, 0.01)]))
            load.work(REST, 0.1)
        for kind in kinds:
            for _ in range(100):
                work("spaced", kind, round_number, 0.002, chance.uniform(0.0005, 0.006))
        for kind in 100 * [*kinds]:
            work("cycled", kind, round_number, 0.002, 0)
        for kind in chance.sample(100 * [*kinds], 100 * len(kinds)):
            work("shuffled", kind, round_number, 0.002,
                 chance.choice([0, 0, chance.uniform(0.0002, 0.003)]))
    return load


def random_job(seed):
    """A loop of phases, whose power the counters explain well, badly or not at all. Each phase has
    a name that repeats, and some instances have one of their own."""
    load = CountedLoad(f"job {seed}")
    chance = load.chance
    misfit, jitter = chance.choice([0.05, 0.15, 0.4]), chance.choice([0.01, 0.05, 0.25])
    phases = []
    for _ in range(chance.randint(2, 8)):
        kind, share = chance.choice([*WORK.values()]), chance.choice([1, 1, chance.uniform(0.2, 1)])
        above = min(share * (kind.watts - IDLE_W) * chance.lognormvariate(0, misfit), 620)
        phases.append((Work(IDLE_W + above, [share * value for value in kind.counters]),
                       10 ** chance.uniform(-3.5, -1.5)))
    rest_s, length_s = chance.choice([0, 0, 0.002, 0.02]), chance.choice([1, 3, 8])
    while load.times[-1] < length_s:
        for number, (work, seconds) in enumerate(phases):
            start = load.times[-1]
            load.work(work, seconds * chance.uniform(1 - jitter, 1 + jitter),
                      kernel=f"kernel {number}")
            if chance.random() < 0.05:
                load.name(f"once {len(load.ranges)}", start)
        load.work(REST, 1e-5 + rest_s)
    return load


def score_jobs(seeds, folder, **options):
    layouts = collections.defaultdict(list)
    for seed in seeds:
        load = random_job(seed)
        found = report(load.counted_reel(**options).write(folder / "job.reel"))
        for items, truth in (found["ranges"], None), (found["kernels"], load.kernel_truth):
            for layout, verdicts in load.verdicts(items, truth).items():
                layouts[layout] += verdicts
    return layouts


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    with tempfile.TemporaryDirectory() as path:
        for sensor, interval_s in itertools.product(SENSORS, (0, 0.001)):
            scores = score_jobs(range(first, first + count), Path(path), sensor=sensor,
                                interval_s=interval_s)
            for layout, verdicts in scores.items():
                resolved = [each for each in verdicts if each.stated <= (1 + each.error) / 2]
                print(f"{sensor:8} {'with' if interval_s else 'without':7} counters  {layout:6} "
                      f"median error {median_error(verdicts):5.1%}, stated "
                      f"{statistics.median(each.stated for each in verdicts):6.1%}; "
                      f"{len(resolved):4} of {len(verdicts)} resolved, "
                      f"{coverage(resolved or verdicts):.0%} of those covered")
