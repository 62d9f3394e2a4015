"""A GPU whose true power is known, and the reel that a sensor like the H200's makes of it."""
import bisect
import random

from made_reel import MadeReel

IDLE_W = 100
SENSOR = {"interval_ns": 2 * 10**7, "period_ns": 2 * 10**7, "window_ns": 2 * 10**7,
          "lag_ns": 7 * 10**6, "smoothing": 0.3, "buffered": True}


class Load:
    """A GPU's true power, a stretch after another, and the ranges around some of them."""

    def __init__(self, seed=1):
        self.chance = random.Random(seed)
        self.times, self.joules, self.ranges = [-1.0], [0.0], []
        self.draw(IDLE_W, 1.2)

    def draw(self, watts, seconds, name=None):
        start = self.times[-1]
        self.times.append(round(start + seconds, 6))
        self.joules.append(self.joules[-1] + watts * (self.times[-1] - start))
        if name:
            self.name(name, start)

    def name(self, name, start, depth=1):
        self.ranges.append((name, start, self.times[-1], depth))

    def joules_at(self, time):
        i = bisect.bisect(self.times, time)
        share = (time - self.times[i - 1]) / (self.times[i] - self.times[i - 1])
        return self.joules[i - 1] + share * (self.joules[i] - self.joules[i - 1])

    def truth(self, name):
        return sum(self.joules_at(end) - self.joules_at(start)
                   for called, start, end, _ in self.ranges if called == name)

    def window_watts(self, end, tilt):
        def weighed(late):
            start = end - 0.02 + 0.002 * late
            joules = self.joules_at(start + 0.002) - self.joules_at(start)
            return joules * (1 + tilt * (late - 4.5) / 10)
        if tilt:
            return sum(map(weighed, range(10))) / 0.02
        return (self.joules_at(end) - self.joules_at(end - 0.02)) / 0.02

    def reel(self, characterised=True, tilt=0):
        """The sensor has a watt of noise. It stamps some samples late, and loses a few."""
        self.draw(IDLE_W, 0.5)
        stamps, values, watts = [], [], IDLE_W
        for tick in range(-5, int(self.times[-1] / 0.02) - 5):
            end = tick * 0.02
            watts = 0.3 * watts + 0.7 * self.window_watts(end, tilt) + self.chance.gauss(0, 1)
            late = self.chance.uniform(0, 0.012 if tick % 5 == 0 else 0.0005)
            if self.chance.random() > 0.005:
                stamps.append(end + 0.007 + late)
                values.append(watts)
        reel = MadeReel().signal("power", stamps, values, characterised=characterised, **SENSOR)
        reel.signal("power.limit", [0], [700], interval_ns=10**12)
        return reel.ranges(self.ranges).stop(self.times[-1] - 0.3)
