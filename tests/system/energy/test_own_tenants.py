"""Sessions and processes that share a GPU divide its energy."""
import json
import random
import sqlite3
import statistics

import pytest

from application import Application
from fake_nvml import FakeNvml
from harness import wait_for
from made_reel import START, START_UNIX, MadeReel, at, by_name, gpureel, report, ticks

IDLE_W, LIMIT_W, TICK_S, END_S = 100, 700, 0.2, 30
TICK = {"interval_ns": 2 * 10**8, "window_ns": 2 * 10**8, "buffered": True}


class Tenant:
    """A process that is on the GPU from `since` to `until`, and works from `start` to `end`. It is
    busy for `load` of that time, in which it adds `watts` to the idle draw."""

    def __init__(self, pid, load, watts=400, start=4, end=24, since=0, until=END_S):
        self.pid, self.watts, self.since, self.until = pid, watts, since, until
        self.load = lambda time: load * (start <= time < end)
        self.joules = load * watts * (end - start)
        self.times = ticks(since + TICK_S, until, TICK_S)

    def read(self, time):
        return self.load(time - TICK_S / 2)


def reel_of(own, others, name="job", loads=True, **header):
    """What the session of the tenants `own` records."""
    everyone = own + others
    reel = MadeReel(name, boot="one", **header)
    reel.signal("power", ticks(0, END_S, 0.02),
                lambda time: IDLE_W + sum(each.load(time) * each.watts for each in everyone),
                interval_ns=2 * 10**7)
    reel.signal("power.limit", ticks(0, END_S, 1), lambda _: LIMIT_W, interval_ns=10**9, unit="W")
    reel.signal("busy", ticks(0, END_S), lambda time: sum(each.load(time) for each in everyone))
    reel.series("process.memory")
    for each in own:
        keys = {"pid": each.pid, "from": at(each.since), "until": at(each.until)}
        reel.signal("process.memory", each.times, lambda _: 10**9, **keys, **TICK)
        if loads:
            reel.signal("process.busy", each.times, each.read, unit="1", **keys, **TICK)
    if others:
        reel.add("shared", time=at(min(each.since for each in others)), gpu="gpu-0")
    if others and loads:
        reel.signal("outside.busy", others[0].times,
                    lambda time: sum(each.read(time) for each in others), unit="1", **TICK)
        series = reel.records[-2]
        series.update(type="device_series", device=series.pop("gpu"))
        reel.records[-1]["type"] = "device_samples"
    return reel


def report_of(reel, folder, *options):
    return report(reel.stop(END_S).write(folder / f"{reel.header['name']}.reel"), *options)


def parts(figures):
    return [figures[key] for key in ("own_energy_j", "shared_idle_energy_j", "others_energy_j")]


HEAVY, LIGHT = Tenant(11, 0.6), Tenant(12, 0.15)


def test_two_sessions_parts_and_the_idle_draw_add_up_to_the_card(folder):
    heavy = report_of(reel_of([HEAVY], [LIGHT], "heavy").ranges([("work", 3, 25)]), folder)
    light = report_of(reel_of([LIGHT], [HEAVY], "light").ranges([("work", 3, 25)]), folder)
    assert parts(heavy) == pytest.approx([4800, 3000, 1200], rel=0.01)
    assert parts(light) == pytest.approx(parts(heavy)[::-1])
    for found in heavy, light:
        assert sum(parts(found)) == pytest.approx(found["energy_j"])
        assert parts(found["gpus"][0]) == parts(found)
        assert found["gpus"][0]["processes"][0]["own_energy_j"] == pytest.approx(parts(found)[0])
        assert found["ranges"][0]["own_energy_j"] == pytest.approx(parts(found)[0])

    both = report(folder)
    assert parts(both) == pytest.approx([6000, 3000, 0], rel=0.01, abs=1)
    assert both["ranges"][0]["own_energy_j"] == pytest.approx(6000, rel=0.01)


def test_a_process_that_two_runs_have_counts_once(folder):
    alone = report_of(reel_of([HEAVY], [LIGHT], "outer"), folder)
    report_of(reel_of([HEAVY], [LIGHT], "inner"), folder)
    assert parts(report(folder)) == pytest.approx(parts(alone))


def test_runs_one_after_another_add_up_and_so_do_windows(folder):
    whole = report_of(reel_of([HEAVY], [LIGHT]), folder)
    windows = [report(folder / "job.reel", *window) for window in
               (("--to", "10.1s"), ("--from", "10.1s", "--to", "20s"), ("--from", "20s"))]
    assert list(map(sum, zip(*map(parts, windows)))) == pytest.approx(parts(whole))

    paused = reel_of([HEAVY], [LIGHT], "later", start_unix_ns=START_UNIX + 10**11)
    paused = report_of(paused.state(10.1, "paused").state(20, "recording"), folder)
    assert parts(paused) == pytest.approx([a - b for a, b in zip(parts(whole), parts(windows[1]))])
    assert parts(report(folder)) == pytest.approx(
        [a + b for a, b in zip(parts(whole), parts(paused))])


def test_a_session_owns_all_while_it_is_alone_and_nothing_while_it_is_away(folder):
    visitor = Tenant(12, 0.3, start=11, end=19, since=10, until=20)
    reel = reel_of([HEAVY], [visitor])
    reel.ranges([("before", 0, 9), ("during", 12, 18), ("after", 21, 30)])
    ranges = by_name(report_of(reel, folder)["ranges"])
    for name in "before", "after":
        assert ranges[name]["own_energy_j"] == ranges[name]["energy_j"]
        assert ranges[name]["own_energy_error_j"] == pytest.approx(ranges[name]["energy_error_j"])
    assert ranges["during"]["own_energy_j"] == pytest.approx(0.6 * 400 * 6)

    away = report_of(reel_of([], [HEAVY]), folder)
    assert parts(away) == [0, 0, away["energy_j"]]


def test_a_sessions_processes_share_all_of_its_energy(folder):
    found = report_of(reel_of([HEAVY, LIGHT], []), folder)
    assert parts(found) == [found["energy_j"], 0, 0]
    owns = [each["own_energy_j"] for each in found["gpus"][0]["processes"]]
    assert sum(owns) == pytest.approx(found["energy_j"])
    # They share the 10 s without work evenly, and the rest by load.
    assert owns == pytest.approx([0.8 * 8000 + 500, 0.2 * 8000 + 500], rel=0.05)


def test_the_error_covers_unlike_work_and_a_card_that_is_never_idle(folder):
    chance, inside, like_errors = random.Random(19), [], []
    for number in range(30):
        times = {"start": 0, "end": END_S} if number % 3 == 0 else {}
        own = Tenant(11, chance.uniform(0.05, 0.5), chance.uniform(60, 600), **times)
        like = number % 2
        other = Tenant(12, chance.uniform(0.05, 0.5),
                       own.watts if like else chance.uniform(60, 600), **times)
        found = report_of(reel_of([own], [other]), folder)
        inside.append(abs(found["own_energy_j"] - own.joules) <= found["own_energy_error_j"])
        like_errors += [abs(found["own_energy_j"] / own.joules - 1)] * like
    assert all(inside) and statistics.median(like_errors) < 0.01


def test_the_error_covers_a_driver_that_gives_each_tick_to_one_process(folder):
    """So NVIDIA's does. Both draw the most that work can, so that unlike work explains nothing."""
    chance, inside, errors = random.Random(19), [], []
    for _ in range(20):
        own, other = Tenant(11, 0.25, 880), Tenant(12, 0.5, 880)
        found = {time: chance.random() < 1 / 3 for time in own.times}
        busy = {time: own.read(time) + other.read(time) for time in own.times}
        own.read = {time: busy[time] * found[time] for time in busy}.get
        other.read = {time: busy[time] * (not found[time]) for time in busy}.get
        figures = report_of(reel_of([own], [other]).add("gpu", id="gpu-0", vendor="nvidia"), folder)
        inside.append(abs(figures["own_energy_j"] - own.joules) <= figures["own_energy_error_j"])
        errors.append(figures["own_energy_j"] / own.joules - 1)
        assert figures["own_energy_error_j"] < 0.7 * own.joules
    assert statistics.mean(inside) >= 0.9 and abs(statistics.mean(errors)) < 0.06


def test_a_burst_that_is_shorter_than_the_loads_can_tell_has_the_error_that_this_implies(folder):
    """All of the light tenant's work may lie in its ranges, and then takes 60 W for 20 s."""
    bursts = [("burst", start, start + 0.015) for start in ticks(4, 23.9)]
    (burst,) = report_of(reel_of([LIGHT], [HEAVY]).ranges(bursts), folder)["ranges"]
    assert burst["own_energy_j"] == pytest.approx(180, rel=0.02)
    assert burst["own_energy_j"] + burst["own_energy_error_j"] > burst["energy_j"] - IDLE_W * 3


def test_a_reel_of_0_1_0_goes_by_its_spot_readings(folder):
    reel = reel_of([LIGHT], [HEAVY], loads=False)
    reel.signal("process.busy", ticks(2, 30, 3.5), LIGHT.load, pid=12, interval_ns=35 * 10**8)
    found = report_of(reel.add("gpu", id="gpu-0", vendor="nvidia"), folder)
    assert found["own_energy_j"] == pytest.approx(LIGHT.joules, rel=0.15)
    assert found["own_energy_error_j"] > 0.2 * 6000


def unplaced():
    return reel_of([], []).add("shared", time=START, gpu="gpu-0", unsure=True)


def without_processes():
    reel = MadeReel("job").add("options", time=START, options={"metrics": "power"})
    return reel.signal("power", ticks(0, END_S), lambda _: 100)


@pytest.mark.parametrize("make, reason", [
    (lambda: reel_of([LIGHT], [HEAVY], loads=False), "the load of each process"),
    (unplaced, "could not be told"), (without_processes, "were not recorded"),
    (lambda: reel_of([LIGHT], []).add("gpu", id="gpu-0", parts=["MIG-a", "MIG-b"]), "partitioned")],
    ids=["no-loads", "unplaced", "no-processes", "partitioned"])
def test_what_cannot_be_known_is_null_with_a_reason(folder, make, reason):
    found = report_of(make().ranges([("work", 3, 25)]), folder)
    for figures in found, *found["gpus"], *found["ranges"]:
        assert figures["energy_j"] > 0 and reason in figures["own_energy_note"]
        assert figures["own_energy_j"] is figures["own_energy_error_j"] is None
    assert parts(found) == [None] * 3


def test_every_output_has_the_allocation(folder):
    found = report_of(reel_of([LIGHT], [HEAVY]).ranges([("work", 3, 25)]), folder)
    shared = folder / "job.reel"
    text = gpureel("report", shared).stdout
    assert "1.20 kJ ± " in text and "an allocation" in text and "3.00 kJ was idle draw" in text
    assert "an allocation" in gpureel("export", shared, "--format", "html").stdout
    gpureel("export", shared, "--format", "sqlite", "-o", folder / "job.db")
    for table in "gpus", "ranges":
        assert sqlite3.connect(folder / "job.db").execute(
            f"select own_energy_j from {table}").fetchall() == [(pytest.approx(parts(found)[0]),)]

    report_of(reel_of([LIGHT], [], "alone").ranges([("work", 3, 25)]), folder)
    assert "Own energy" in gpureel("compare", folder / "alone.reel", shared).stdout
    gpureel("compare", folder / "alone.reel", shared, "--fail-if", "own_energy_j>+10%")
    gpureel("compare", shared, folder / "alone.reel", "--fail-if", "own_energy_j>+10%", status=3)


def record_for(daemon, names, seconds=3):
    """Gives the reports on the same `seconds` of the sessions, which are paused."""
    for name in names:
        daemon.ctl("resume", name)
    wait_for(lambda: daemon.report(names[-1])["recorded_s"] > seconds)
    for name in names:
        daemon.ctl("stop", name)
    return [daemon.report(name) for name in names]


def watts(found):
    return [part / found["recorded_s"] for part in parts(found)]


def join_paused(daemon, name, **options):
    application = Application(daemon)
    daemon.ctl("start", name, "--start-paused",
               *(f"--{key}={value}" for key, value in options.items()))
    application.open(name)
    return application.process.pid


def test_tenants_of_an_nvidia_gpu_divide_it_at_any_interval(make_daemon, folder):
    """The card is never idle, so its idle draw is taken from its limit: 119 W of 319."""
    nvml = FakeNvml(folder, count=1)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    first, second = join_paused(daemon, "first"), join_paused(daemon, "second", interval="5s")
    nvml.set(0, compute=[first, 1 << 30, second, 1 << 30], used=2 << 30,
             load=[first, 60, second, 20], ring_mw=319_000, energy_mw=319_000, busy=80)
    wait_for(lambda: nvml.calls(0)["nvmlDeviceGetProcessUtilization"] > 5)
    reports = record_for(daemon, ["first", "second"])
    assert watts(reports[0]) == pytest.approx([150, 119, 50], rel=0.1)
    assert watts(reports[1]) == pytest.approx([50, 119, 150], rel=0.1)
    assert f'"pid": {second}' not in json.dumps(reports[0])
    assert reports[1]["gpus"][0]["processes"][0]["metrics"]["process.busy"]["rate_hz"] > 2


@pytest.mark.parametrize("found_by", ["process", "name"])
def test_mig_slices_divide_the_card_by_their_loads(make_daemon, folder, found_by):
    nvml = FakeNvml(folder, count=1)
    nvml.set(0, mig=1, mig0="MIG-aaaa", mig2="MIG-cccc", mig_name="NVIDIA H200 MIG 3g.71gb",
             busy=None, mig_total=71 << 30, mig_used=[1 << 30, 0, 1 << 30], mig_busy=[20, 0, 60],
             gpm=50, ring_mw=319_000, energy_mw=319_000)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    pid = join_paused(daemon, "job", **{"gpus": "MIG-cc"} if found_by == "name" else {})
    if found_by == "process":
        nvml.set(0, compute=[pid, 1 << 30], mig_of=[3])
    calls = nvml.calls(0)["nvmlGpmMigSampleGet"]
    wait_for(lambda: nvml.calls(0)["nvmlGpmMigSampleGet"] > calls + 4)
    assert watts(*record_for(daemon, ["job"])) == pytest.approx([150, 119, 50], rel=0.1)


def test_tenants_of_a_simulated_gpu_divide_it(make_daemon, faults):
    daemon = make_daemon(simulate=1, env=faults.env).start()
    first, second = join_paused(daemon, "first"), join_paused(daemon, "second")
    faults.set(f"process 0 {first} 1e9 0.6", f"process 0 {second} 1e9 0.2")
    wait_for(lambda: len(daemon.json("top")["processes"]) == 2)
    heavy, light = record_for(daemon, ["first", "second"], 2)
    assert heavy["own_energy_j"] == pytest.approx(3 * heavy["others_energy_j"], rel=0.1)
    assert light["others_energy_j"] == pytest.approx(3 * light["own_energy_j"], rel=0.1)
