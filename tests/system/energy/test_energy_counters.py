"""Where a GPU's energy comes from: counters that wrap, reset and lie, and gaps."""
import pytest
from pytest import approx

from made_reel import MadeReel, at, by_name, gpureel, report, ticks

SLOW = {"interval_ns": 10**10, "period_ns": 10**8}


def gpu_of(reel, folder, end=30):
    found = report(reel.stop(end).write(folder / "a.reel"))
    return found["gpus"][0] | {"gaps": found["gaps"], "ranges": by_name(found["ranges"])}


def without(times, start, end):
    return [time for time in times if not start + 1e-9 < time < end - 1e-9]


@pytest.mark.parametrize("metric", ["energy", "power"])
@pytest.mark.parametrize("counter", [
    lambda time: 22e6 + 200 * time,
    lambda time: (2**32 / 100 - 1000 + 200 * time) % (2**32 / 100),
    lambda time: 22e6 + 200 * time if time < 15 else 200 * (time - 14),
    lambda time: 200 * time + (9e6 if time > 15 else 0)], ids=["plain", "wrap", "reset", "jump"])
def test_a_counter_alone_gives_energy(folder, metric, counter):
    reel = MadeReel().ranges([("step", 10, 20)])
    reel.signal(metric, ticks(0, 30), counter, kind="accumulator", wrap=2**32 / 100, rate_max=600.0)
    gpu = gpu_of(reel, folder)
    assert (gpu["energy_j"], gpu["energy_method"]) == (approx(6000), "counter")
    assert gpu["ranges"]["step"]["energy_j"] == approx(2000)
    assert gpu["metrics"][metric]["max"] == approx(200 if metric == "power" else 6000, rel=0.01)


@pytest.mark.parametrize("keys", [{}, SLOW], ids=["fast", "slow"])
@pytest.mark.parametrize("counter, note", [
    (lambda time: 0, "stood still"),
    (lambda time: 5e6, "stood still"),
    (lambda time: 5e6 - 200 * time, "backward"),
    (lambda time: 15.3 * 200 * time, "far from"),
    (lambda time: 0.001 * 200 * time, "far from")])
def test_a_false_counter_is_caught_and_energy_comes_from_power(folder, counter, note, keys):
    reel = MadeReel().signal("power", ticks(0, 30), lambda _: 200)
    reel.signal("energy", ticks(0, 30, 10 if keys else 0.1), counter, **keys)
    gpu = gpu_of(reel, folder)
    assert (gpu["energy_j"], gpu["energy_method"]) == (approx(6000), "power")
    assert note in gpu["energy_note"] and note in gpureel("report", folder / "a.reel").stdout


def test_a_counter_that_freezes_for_a_while_is_used_for_the_rest(folder):
    reel = MadeReel().signal("power", ticks(0, 30), lambda _: 220)
    reel.signal("energy", ticks(0, 30), lambda time: 200 * (10 if 10 < time < 19.85 else time))
    gpu = gpu_of(reel, folder)
    assert (gpu["energy_j"], gpu["energy_method"]) == (approx(6198), "power+counter")


def test_a_frozen_counter_alone_is_not_zero_joules(folder):
    gpu = gpu_of(MadeReel().signal("energy", ticks(0, 30), lambda _: 7), folder)
    assert gpu["energy_j"] is None and "stood still" in gpu["energy_note"]


def test_a_counter_that_is_as_quick_as_power_leads(folder):
    reel = MadeReel().signal("power", ticks(0, 30), lambda _: 170)
    gpu = gpu_of(reel.signal("energy", ticks(0, 30), lambda time: 200 * time), folder)
    assert (gpu["energy_j"], gpu["energy_method"]) == (approx(6000), "counter")
    assert gpu["power_to_counter"] == approx(0.85)


def test_a_slow_counter_corrects_power_by_what_its_own_steps_cannot_explain(folder):
    reel = MadeReel().signal("power", ticks(0, 30, 0.02), lambda _: 195, interval_ns=2 * 10**7)
    gpu = gpu_of(reel.signal("energy", ticks(0, 30, 10), lambda time: 200 * time, **SLOW), folder)
    assert (gpu["energy_j"], gpu["energy_method"]) == (approx(6000, rel=0.005), "power+counter")


def test_paused_energy_stays_out_although_the_counter_saw_it(folder):
    reel = MadeReel().state(12, "paused").state(28, "recording")
    reel.signal("power", without(ticks(0, 40), 12.1, 27.9), lambda _: 200)
    reel.signal("energy", ticks(0, 40, 10), [0, 2000, 8000, 14000, 16000], **SLOW)
    gpu = gpu_of(reel, folder, 40)
    assert (gpu["energy_j"], gpu["energy_complete"], gpu["gaps"]) == (approx(4800), True, [])


def test_a_trial_between_two_rare_readings_is_not_claimed_to_be_known(folder):
    reel = MadeReel().state(0, "paused").state(14, "recording").state(15, "paused")
    reel.signal("energy", [10, 20], [1000, 1000 + 9 * 100 + 300], **SLOW)
    gpu = gpu_of(reel, folder)
    assert abs(gpu["energy_j"] - 300) <= gpu["energy_error_j"]


@pytest.mark.parametrize("declared", [False, True])
def test_a_gap_is_told_and_never_bridged(folder, declared):
    end = 10.3 if declared else 15
    reel = MadeReel().signal("power", without(ticks(0, 30), 10, end), lambda _: 200)
    reel.ranges([("lost", 10.1, 10.2), ("partial", 9, 20), ("whole", 21, 22)])
    for written in (10.1, end) if declared else ():
        reel.add("gap", start=at(10), end=at(written), gpu="gpu-0", reason="it hung")
    gpu = gpu_of(reel, folder)
    assert [(gap["start_s"], gap["end_s"]) for gap in gpu["gaps"]] == [approx((10, end))]
    assert (gpu["energy_j"], gpu["energy_complete"]) == (approx(200 * (40 - end)), False)
    assert gpu["metrics"]["power"]["covered_s"] == approx(40 - end)
    assert {name: (item["energy_j"], item["energy_complete"])
            for name, item in gpu["ranges"].items()} == {
        "lost": (None, False), "partial": (approx(200 * (21 - end)), False),
        "whole": (approx(200), True)}
    assert "≥" in gpureel("report", folder / "a.reel").stdout


@pytest.mark.parametrize("interval", [0.1, 10])
@pytest.mark.parametrize("reset", [False, True])
def test_a_counter_knows_what_passed_in_a_gap_unless_it_was_reset(folder, interval, reset):
    def counter(time):
        return 200 * time + (1000 if time > 14 else 0) + (0 if reset and time > 14 else 5e6)

    reel = MadeReel().signal("power", without(ticks(0, 30), 12, 17), lambda _: 200)
    reel.signal("energy", without(ticks(0, 30, interval), 12, 17), counter,
                interval_ns=round(interval * 1e9))
    gpu = gpu_of(reel.ranges([("inside", 13, 14)]), folder)
    assert (gpu["energy_j"], gpu["energy_complete"]) == (approx(5000 if reset else 7000), not reset)
    assert gpu["gaps"] and not gpu["ranges"]["inside"]["energy_resolved"]


def test_a_gpu_that_joins_late_lacks_nothing(folder):
    reel = MadeReel().signal("power", ticks(10.05, 29.95), lambda _: 200, **{"from": at(10)})
    gpu = gpu_of(reel, folder)
    assert (gpu["energy_j"], gpu["energy_complete"], gpu["gaps"]) == (approx(4000), True, [])


def test_hours_of_samples_add_up_across_blocks(folder):
    reel = MadeReel().ranges([("step", start, start + 7.3) for start in range(0, 7200, 10)])
    power, energy = reel.series("power"), reel.series("energy", **SLOW)
    for start in range(0, 7200, 10):
        reel.samples(power, ticks(start, start + 9.9), lambda time: 100 + time / 10)
        reel.samples(energy, [start + 0.05], lambda time: 100 * time + time * time / 20)
    gpu = gpu_of(reel, folder, 7199.9)
    assert gpu["energy_j"] == approx(100 * 7199.9 + 7199.9**2 / 20, rel=1e-7)
    assert gpu["ranges"]["step"]["energy_j"] == approx(720 * 7.3 * (100 + 359.865), rel=1e-7)
    assert (gpu["energy_complete"], gpu["power_to_counter"]) == (True, approx(1))


def test_a_reset_between_two_rare_readings_is_not_guessed_at(folder):
    reel = MadeReel().signal("energy", ticks(0, 30, 10), [7000, 9000, 5, 2005], **SLOW)
    gpu = gpu_of(reel, folder)
    assert (gpu["energy_j"], gpu["energy_complete"]) == (approx(4000), False)
