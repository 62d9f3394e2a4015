"""Ranges from NVTX, ITT and ROCTx, whose work may run after them."""
import collections

import pytest

from annotated import record
from harness import program
from made_load import IDLE_W, Load
from made_reel import by_name, gpureel, report

NVTX, PLAIN_RANGE = 1 << 4, 1 << 16
SENSORS = pytest.mark.parametrize("characterised", [True, False])


class Job:
    """A host that launches work, and a GPU that runs it in order."""

    def __init__(self):
        self.load = Load()
        self.now = self.load.times[-1]
        self.truth, self.kernels = collections.Counter(), []

    def launch(self, name, host_s, watts=0, gpu_s=0, waits=False):
        load, start = self.load, self.now
        if load.times[-1] < start - 1e-6:
            load.draw(IDLE_W, start - load.times[-1])
        if gpu_s:
            self.kernels.append(("work", start, load.times[-1], load.times[-1] + gpu_s))
            load.draw(watts, gpu_s)
        self.now = max(start + host_s, load.times[-1] if waits else 0)
        if name:
            load.ranges.append((name, start, self.now, 1))
            self.truth[name] += watts * gpu_s
        self.now += 1e-5

    def reel(self, characterised=True, traced=NVTX | PLAIN_RANGE):
        self.launch(None, 0.1)
        return self.load.reel(characterised).add("cursor", process=1, traced=traced)

    def ranges(self, folder, *options):
        return by_name(report(self.reel(*options).write(folder / "a.reel"))["ranges"])

    def assert_covered(self, ranges):
        for name, item in ranges.items():
            assert abs(item["energy_j"] - self.truth[name]) <= item["energy_error_j"], name


def share(item):
    return item["energy_error_j"] / item["energy_j"]


def launch_and_wait(name="launch", host_s=0.1, gpu_s=0.4, steps=5):
    job = Job()
    for _ in range(steps):
        job.launch(name, host_s, 600, gpu_s)
        job.launch(None, 0, waits=True)
        job.launch(None, 0.213)
    return job


@SENSORS
@pytest.mark.parametrize("host_s, gpu_s", [(0.0001, 0.005), (0.001, 0.3), (0.05, 0.07), (0.1, 0.4),
                                           (0.3, 3), (2, 2.4)])
def test_work_that_runs_after_its_range_is_within_the_error(folder, characterised, host_s, gpu_s):
    job = launch_and_wait(host_s=host_s, gpu_s=gpu_s)
    job.assert_covered(job.ranges(folder, characterised))


@SENSORS
@pytest.mark.parametrize("rest_s", [0, 0.1])
def test_a_range_that_only_waits_is_not_charged_with_confidence(folder, characterised, rest_s):
    job = Job()
    for _ in range(50):
        job.launch("forward", 0.005, 650, 0.04)
        job.launch("backward", 0.01, 690, 0.07)
        job.launch("log", 0, waits=True)
        job.launch(None, rest_s)
    ranges = job.ranges(folder, characterised)
    job.assert_covered(ranges)
    assert not any(item["energy_resolved"] for item in ranges.values())


@SENSORS
def test_ranges_that_power_shows_to_be_synchronised_stay_narrow(folder, characterised):
    job = Job()
    for name, watts in ("first", 300), ("second", 600), (None, IDLE_W), ("alone", 500):
        job.launch(name, 0, watts, 0.7, waits=True)
    ranges = job.ranges(folder, characterised)
    job.assert_covered(ranges)
    assert [item["energy_note"] for item in ranges.values()] == [None] * 3


def test_long_ranges_and_steps_that_follow_each_other_stay_narrow(folder):
    job = Job()
    for _ in range(1000):
        job.launch("step", 0.02 if job.load.times[-1] > job.now + 0.2 else 0.002, 650, 0.02)
    job.load.ranges += [("epoch", 5, 10, 0)]
    ranges = job.ranges(folder)
    job.truth["epoch"] = 5 * 650
    job.assert_covered(ranges)
    assert max(map(share, ranges.values())) < 0.05


def test_under_level_power_a_queue_moves_nothing(folder):
    job = Job()
    job.launch("short", 0.1)
    job.launch(None, 1)
    assert share(job.ranges(folder)["short"]) < 0.03


@pytest.mark.parametrize("name, traced, header, widened", [
    ("launch", 0, {}, False),
    ("launch", NVTX, {}, False),
    ("library:launch", NVTX, {}, True),
    ("library:launch", 0, {}, False),
    ("launch", NVTX | PLAIN_RANGE, {}, True),
    ("library:launch", 0, {"release": "0.1.0", "origin": "run"}, True),
    ("launch", 0, {"release": "0.1.0", "origin": "run"}, False)])
def test_only_an_adapters_ranges_are_widened(folder, name, traced, header, widened):
    reel = launch_and_wait(name).reel(traced=traced)
    reel.header |= header
    item, = report(reel.write(folder / "a.reel"))["ranges"]
    assert item["energy_resolved"] != widened
    assert ("--trace cuda" in (item["energy_note"] or "")) == widened
    assert ("--trace cuda" in gpureel("report", folder / "a.reel").stdout) == widened


def test_kernels_resolve_it(folder):
    job = launch_and_wait()
    item, = report(job.reel().kernels(job.kernels).write(folder / "a.reel"))["ranges"]
    assert item["gpu_energy_j"] == pytest.approx(job.truth["launch"], rel=0.01)
    assert item["energy_note"] is None


def test_an_adapter_tells_the_reel_of_its_ranges(daemon):
    reel = record(daemon, program("annotated-nvtx"), "levels")
    assert NVTX | PLAIN_RANGE in [cursor.get("traced") for cursor in reel.of("cursor")]
