"""Seeded loops of short phases under a load that changes, to judge stated errors by.

    python3 varied_loops.py FIRST_SEED COUNT   prints the score of each kind of load
"""
import math
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from made_load import IDLE_W, Load
from made_reel import report

# Each gives the load of a step, from 0 to 1, by its number and the share of the run before it.
LOADS = {
    "steady": lambda chance, step, done: 1,
    "any, each step": lambda chance, step, done: chance.random(),
    "one of two, each step": lambda chance, step, done: chance.randint(0, 1),
    "one of two, every ten steps": lambda chance, step, done: step // 10 % 2,
    "one change": lambda chance, step, done: done < 0.5,
    "drift": lambda chance, step, done: done,
}

# The method's constants were chosen without these.
HELD_OUT_LOADS = {
    "by turns": lambda chance, step, done: step % 2,
    "sawtooth": lambda chance, step, done: step % 7 / 6,
    "rare peaks": lambda chance, step, done: chance.random() ** 4,
    "wave": lambda chance, step, done: (1 + math.sin(step / 5)) / 2,
}


class Verdict(NamedTuple):
    error: float  # these two as shares of the truth
    stated: float
    resolved: bool


def loop(kind, seed):
    """A phase's power and its length each follow the load in their own way, or not at all."""
    load = Load(f"{kind} {seed}")
    chance = load.chance
    depth = chance.uniform(0.1, 0.5)
    alike = chance.random() < 0.5
    phases = [(f"phase {number}", chance.uniform(200, 700), 10 ** chance.uniform(-2.8, -1.4),
               depth if alike else chance.uniform(0, depth), chance.choice([1, 1, 0.5, 0.2, 2, 4]))
              for number in range(chance.randint(2, 5))]
    jitter = chance.choice([0.01, 0.05, 0.25])
    keeps_step = chance.random() < 0.2
    rest = chance.choice([0, 0, 0.002, 0.02])
    length = chance.choice([3, 10, 20])
    step = 0
    while (start := load.times[-1]) < length:
        light = 1 - (LOADS | HELD_OUT_LOADS)[kind](chance, step, start / length)
        for name, watts, seconds, fall, stretch in phases:
            load.draw(watts * (1 - fall * light),
                      seconds * stretch ** light * chance.uniform(1 - jitter, 1 + jitter), name)
        if pause := rest + keeps_step * (0.02 - (load.times[-1] + rest - start) % 0.02):
            load.draw(IDLE_W, pause + 1e-6)
        step += 1
    return load


def judge(kind, seeds, folder):
    verdicts = []
    for seed in seeds:
        load = loop(kind, seed)
        for item in report(load.reel().write(folder / "a.reel"))["ranges"]:
            truth = load.truth(item["name"])
            verdicts.append(Verdict(abs(item["energy_j"] / truth - 1),
                                    item["energy_error_j"] / truth, item["energy_resolved"]))
    return verdicts


def outside(verdicts):
    return sum(verdict.error > verdict.stated for verdict in verdicts)


def resolved(verdicts):
    return sum(verdict.resolved for verdict in verdicts)


def median_stated(verdicts):
    return statistics.median(verdict.stated for verdict in verdicts)


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    with tempfile.TemporaryDirectory() as name:
        for kind in LOADS | HELD_OUT_LOADS:
            found = judge(kind, range(first, first + count), Path(name))
            print(f"{kind}: {len(found)} ranges, {outside(found)} outside their error, "
                  f"{resolved(found)} resolved, median stated error {median_stated(found):.1%}")
