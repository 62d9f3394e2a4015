"""Energy by range, through a sensor that averages, lags and smooths."""
import itertools
import random
from pathlib import Path

import pytest
from pytest import approx

import bursts
import sim_signals
import varied_loops
from harness import now_ns, wait_for
from made_load import IDLE_W, Load
from made_reel import START, MadeReel, at, by_name, gpureel, report, ticks

DATA = Path(__file__).parents[1] / "data"


def mixed_load():
    """The schedule of tests/gpu/bursts.cu."""
    load, levels = Load(), {1: 200, 2: 300, 3: 400, 4: 500}
    chance = load.chance
    for number, watts in levels.items():
        load.draw(watts, 0.2)
        load.draw(watts, 2, f"steady {number}")
        load.draw(watts, 0.2)
    for number in range(300):
        length, level = chance.choice([50, 130, 500]), chance.randint(1, 4)
        load.draw(levels[level], length * chance.uniform(0.9, 1.1) / 1000,
                  f"burst {length} {level} {number}")
        if chance.random() < 0.75:
            load.draw(IDLE_W, chance.uniform(0.005, 0.2))
    for number in range(60):
        start, length = load.times[-1], chance.uniform(0.05, 0.2)
        for watts in sorted(levels.values(), reverse=number % 2):
            load.draw(watts, length / 4)
        load.name(f"ramp {number}", start)
        load.draw(IDLE_W, chance.uniform(0.005, 0.15))
    add_blips(load, 250)
    for _ in range(200):
        load.draw(500, 0.003, "locked")
        load.draw(IDLE_W, 0.007)
    return load


def add_blips(load, count):
    for _ in range(count):
        load.draw(500, load.chance.uniform(0.002, 0.008), "blip")
        load.draw(IDLE_W, load.chance.uniform(0.001, 0.02))


def judged(load, folder, name, **options):
    """The range's real and stated error, as shares of the truth."""
    found = by_name(report(load.reel(**options).write(folder / "a.reel"))["ranges"])[name]
    truth = load.truth(name)
    return abs(found["energy_j"] / truth - 1), found["energy_error_j"] / truth


def test_short_ranges_are_accurate_and_their_errors_honest(folder):
    kinds = bursts.judge(report(mixed_load().reel().write(folder / "a.reel")))
    bursts.assert_accurate(kinds)
    bursts.assert_honest(kinds)
    assert sorted(verdict.stated for verdict in kinds["burst 50"])[50] < 0.06


def test_a_recording_of_a_real_h200_is_too():
    """The reels hold the ranges, power and energy of two runs of tests/gpu/test_energy.py."""
    found = report(DATA / "h200-bursts.reel")
    bursts.assert_accurate(bursts.judge(found))
    bursts.assert_honest(bursts.judge(found))
    assert found["gpus"][0]["power_to_counter"] == approx(1, abs=0.01)

    # Another program was polling the driver, so many of its samples are stamped late.
    for kind, verdicts in bursts.judge(report(DATA / "h200-polled.reel")).items():
        assert bursts.median_error(verdicts) <= bursts.MEDIAN_ERROR_MAX[kind] / 2


def plateaus(reel):
    """The median error at 500 ms against each burst's own plateau, and the plateaus' shift."""
    shifts = bursts.plateau_shifts(gpureel("export", reel, "--format", "chrome").stdout)
    return bursts.plateau_error(bursts.judge(report(reel)), shifts), bursts.median_shift(shifts)


def test_a_card_that_draws_two_levels_for_one_load_is_followed():
    """This H200's power steps by over 1% as it warms and cools, at a constant clock."""
    error, shift = plateaus(DATA / "h200-stepping.reel")
    assert error < bursts.PLATEAU_ERROR_MAX < shift
    bursts.assert_honest(bursts.judge(report(DATA / "h200-stepping.reel")))
    assert max(plateaus(DATA / "h200-bursts.reel")) < bursts.PLATEAU_ERROR_MAX


def test_a_poor_estimate_is_not_blamed_on_the_card(folder):
    error, shift = plateaus(mixed_load().reel(characterised=False).write(folder / "a.reel"))
    assert shift < bursts.PLATEAU_ERROR_MAX < error


def test_a_sensor_that_is_not_characterised_gets_a_wider_error_that_still_holds(folder):
    fitted, plain = (bursts.judge(report(mixed_load().reel(known).write(folder / "a.reel")))
                     for known in (True, False))
    bursts.assert_honest(plain)
    for kind in bursts.MEDIAN_ERROR_MAX:
        assert bursts.median_error(plain[kind]) > bursts.median_error(fitted[kind])
        assert (sum(verdict.stated for verdict in plain[kind])
                > 2 * sum(verdict.stated for verdict in fitted[kind]))


@pytest.mark.parametrize("characterised", [True, False])
def test_energy_is_conserved_and_never_negative(folder, characterised):
    load = Load()
    load.name("before", 0)
    for step in range(200):
        start = load.times[-1]
        for phase in ("load", "forward", f"once {step}", "backward"):
            begun = load.times[-1]
            load.draw(load.chance.choice([0, 30, 700]), 10 ** load.chance.uniform(-5, -1))
            load.name(phase, begun, depth=2)
        load.name("step", start)
    load.ranges.append(("after", load.times[-1], load.times[-1] + 1, 1))
    reel = load.reel(characterised).state(3.001, "paused").state(3.333, "recording")

    found = report(reel.write(folder / "a.reel"))
    joules = {item["name"]: item["energy_j"] for item in found["ranges"]}
    assert min(joules.values()) >= 0
    assert sum(joules[item["name"]] for item in found["ranges"] if item["parent"]) == approx(
        joules["step"], rel=1e-9)
    assert sum(map(joules.get, ("before", "step", "after"))) == approx(found["energy_j"], rel=1e-9)


def test_a_range_too_short_to_resolve_says_so(folder):
    load = Load()
    load.draw(300, 0.505)
    load.draw(600, 0.0001, "blink")
    load.draw(300, 0.5, "long")
    path = load.reel().write(folder / "a.reel")
    ranges = by_name(report(path)["ranges"])
    assert not ranges["blink"]["energy_resolved"] and ranges["long"]["energy_resolved"]
    assert abs(ranges["blink"]["energy_j"] - 0.06) <= ranges["blink"]["energy_error_j"]
    assert "too short" in gpureel("report", path).stdout


@pytest.mark.parametrize("characterised", [True, False])
def test_short_ranges_that_follow_each_other_closely_are_known_as_a_whole(folder, characterised):
    load = Load()
    for _ in range(2000):
        load.draw(500, 0.00198, "step")
        load.draw(IDLE_W, 0.00002)
    error, bound = judged(load, folder, "step", characterised=characterised)
    assert error <= bound < 0.04


def test_repeats_narrow_the_error(folder):
    stated = []
    for count in (5, 100, 3000):
        load = Load()
        add_blips(load, count)
        error, bound = judged(load, folder, "blip")
        assert error <= bound
        stated.append(bound)
    assert stated[0] > 0.5 and max(stated[1:]) < 0.08


def training_step(share):
    """Only at full load does the host get ahead of the GPU, and then it waits in `log`."""
    return [("forward", share * 650, 0.011), ("backward", share * 710, 0.015),
            ("optimizer", share * 610, 0.0033),
            ("log", share * 680, 0.015 if share == 1 else 0.001)]


def phase_errors(folder, steps, jitter=0.25):
    """The real and stated error of each phase of the steps, as shares of the truth."""
    load = Load()
    for name, watts, seconds in itertools.chain.from_iterable(steps):
        load.draw(watts, seconds * load.chance.uniform(1 - jitter, 1 + jitter), name)
    found = report(load.reel().write(folder / "a.reel"))["ranges"]
    assert {item["name"] for item in found} == {name for name, *_ in load.ranges}
    return {item["name"]: (abs(item["energy_j"] / load.truth(item["name"]) - 1),
                           item["energy_error_j"] / load.truth(item["name"])) for item in found}


@pytest.mark.parametrize("loads", [[1] * 65 + [0.8] * 65, [0.5] * 300 + [1] * 300,
                                   ([1] * 100 + [0.8] * 100) * 5],
                         ids=["lighter", "heavier", "by turns"])
def test_a_phase_that_is_long_under_a_heavy_load_is_not_blamed_for_it(folder, loads):
    errors = phase_errors(folder, map(training_step, loads))
    assert errors["log"][0] < 0.025 and errors["log"][1] < 0.15
    for error, bound in errors.values():
        assert error <= min(bound, 0.05)


@pytest.mark.parametrize("steps, light", [(1, 0.8), (5, 0.8), (5, 0.5), (20, 0.8), (20, 0.5)])
def test_the_error_allows_for_a_load_that_changes_every_few_steps(folder, steps, light):
    shares = random.Random(1).choices([1, light], k=600 // steps)
    errors = phase_errors(folder, [training_step(share) for share in shares for _ in range(steps)])
    for error, bound in errors.values():
        assert error <= bound


def test_a_short_kernel_far_above_every_sample_keeps_its_level_under_drift(folder):
    heavy, light = ([("gap", share * 100, 0.014), ("kernel", share * 600, 0.0028)]
                    for share in (1, 0.9))
    for error, bound in phase_errors(folder, ([heavy] * 30 + [light] * 30) * 5, 0.03).values():
        assert error <= min(bound, 0.05)


def test_the_error_allows_for_two_loads_that_look_like_two_levels(folder):
    """A low level for `wait` and a high one for `work` would explain the mean of either load."""
    heavy = [("wait", 400, 0.004), ("work", 400, 0.003)]
    light = [("wait", 200, 0.014), ("work", 200, 0.003)]
    for error, bound in phase_errors(folder, [heavy] * 300 + [light] * 300, 0.1).values():
        assert error <= bound


@pytest.mark.slow
def test_the_error_allows_for_lengths_that_follow_the_load(folder):
    verdicts = [verdict for kind in varied_loops.LOADS | varied_loops.HELD_OUT_LOADS
                for verdict in varied_loops.judge(kind, range(15), folder)]
    assert varied_loops.outside(verdicts) <= 0.02 * len(verdicts)
    assert varied_loops.resolved(verdicts) >= 0.5 * len(verdicts)


def test_a_buffer_that_slows_down_later_costs_no_accuracy(folder):
    load = mixed_load()
    reel, end = load.reel(), load.times[-1]
    reel.records.pop()
    reel.signal("power", ticks(end + 0.5, end + 9.5, 1), lambda _: IDLE_W, buffered=True,
                interval_ns=10**9, period_ns=10**9, **{"from": at(end)})
    found = report(reel.stop(end + 9.5).write(folder / "a.reel"))
    bursts.assert_accurate(bursts.judge(found))
    assert found["energy_complete"] and not found["gaps"]


def test_a_short_phase_above_the_limit_is_doubted_and_not_clamped(folder):
    load = Load()
    for _ in range(600):
        load.draw(886, load.chance.uniform(0.0025, 0.0035), "peak")
        load.draw(500, load.chance.uniform(0.01, 0.03), "rest")
    error, bound = judged(load, folder, "peak")
    assert error < 0.03 and 886 * (1 - bound) < 700


@pytest.mark.parametrize("period", [0.02, 0.01, 0.004])
def test_repeats_that_keep_step_with_the_sensor_do_not(folder, period):
    load = Load()
    load.draw(IDLE_W, 0.003)
    for _ in range(3000):
        load.draw(500, period / 4, "locked")
        load.draw(IDLE_W, period * 3 / 4)
    error, bound = judged(load, folder, "locked")
    assert error <= bound and bound > 0.25


def test_the_error_allows_for_a_sensor_that_weighs_the_end_of_its_window_more(folder):
    load = Load()
    add_blips(load, 300)
    load.draw(IDLE_W, 0.1 - load.times[-1] % 0.02 + 0.007)
    for _ in range(300):
        load.draw(500, 0.003, "locked")
        load.draw(IDLE_W, 0.007)
    error, bound = judged(load, folder, "locked", tilt=1.6)
    assert 0.1 < error <= bound


def test_the_simulators_lagging_sensor_is_undone(make_daemon, folder, faults):
    """The edges are added to the reel afterwards: a loaded host could not keep such a schedule."""
    faults.set("lag 0")
    daemon = make_daemon(simulate=1, env=faults.env).start()
    daemon.ctl("start", "job", "--metrics", "power,energy")

    def plan():
        starts = itertools.islice(itertools.count(now_ns() + 300_000_000, 147_000_000), 10)
        spans = [(start, start + 50_000_000) for start in starts]
        faults.set("lag 0", *(f"burst 0 {start} {end} 95" for start, end in spans))
        return now_ns() < spans[0][0] and spans

    spans = wait_for(plan, "a schedule that is still ahead")
    wait_for(lambda: now_ns() > spans[-1][1] + 100_000_000)
    daemon.ctl("stop", "job")

    edges = MadeReel()
    edges.records = []
    edges.ranges([(str(start), (start - START) / 1e9, (end - START) / 1e9) for start, end in spans],
                 process=10**6)
    edges.frames = [daemon.reel("job").read_bytes()]
    found = report(edges.write(folder / "a.reel"))
    assert found["gpus"][0]["power_to_counter"] == approx(1, abs=0.01)
    for span, item in zip(spans, found["ranges"], strict=True):
        truth = sim_signals.energy(0, [span]) + 95 * 0.05
        assert abs(item["energy_j"] - truth) <= min(item["energy_error_j"], 0.01 * truth)
