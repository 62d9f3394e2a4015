"""Faults of the simulated GPUs, as a user meets them through the daemon and the control tool."""
import pytest

import sim_signals as sim
from from_docs import Reel
from harness import now_ns, wait_for

THERMAL = {"temperature", "memory.temperature"}


@pytest.fixture
def daemon(make_daemon, faults):
    return make_daemon(env=faults.env).start()


def unavailable(daemon):
    return {(row["gpu"], row["name"]): row["reason"]
            for row in daemon.json("metrics") if not row["available"]}


def finish(daemon):
    daemon.ctl("stop", "job")
    return daemon.report("job"), Reel(daemon.reel("job"))


def wait_for_samples(daemon, metric, gpu):
    """Waits until the reel has a sample from after this call."""
    since = now_ns()
    wait_for(lambda: any(time > since for time, _ in Reel(daemon.reel("job")).samples(metric, gpu)),
             f"{metric} of {gpu}")


@pytest.mark.parametrize("fault", ["abort", "hang"])
def test_a_failing_source_leaves_a_gap_and_the_rest_goes_on(daemon, faults, fault):
    daemon.ctl("start", "job")
    faults.set(f"{fault} 0 thermal")
    wait_for(lambda: any("thermal" in reason and "aside" in reason
                         for reason in unavailable(daemon).values()), "the source to be set aside")
    set_aside = now_ns()
    for metric, gpu in ("busy", "sim-0"), ("temperature", "sim-1"):
        wait_for_samples(daemon, metric, gpu)
    assert set(unavailable(daemon)) == {("sim-0", metric) for metric in THERMAL}

    report, reel = finish(daemon)
    assert any("thermal" in gap["reason"] for gap in report["gaps"])
    assert all(time < set_aside for time, _ in reel.samples("temperature", "sim-0"))


def test_a_sentinel_never_becomes_a_value(daemon, faults):
    faults.set("sentinel 0 clock")
    daemon.ctl("start", "job")
    faults.set("sentinel 0 clock", "sentinel 1 temperature")
    wait_for(lambda: set(unavailable(daemon)) == {("sim-0", "clock"), ("sim-1", "temperature")})

    report, reel = finish(daemon)
    assert "unavailable" in report["gpus"][0]["absent"]["clock"]
    assert "clock" not in report["gpus"][0]["metrics"] and not reel.samples("clock", "sim-0")
    for time, value in reel.samples("temperature", "sim-1"):
        assert value == pytest.approx(sim.level("temperature", 1, time), abs=0.01)
    assert ("sim-1", "temperature") in {(gap["gpu"], gap["metric"]) for gap in report["gaps"]}


def test_no_wrap_is_missed_at_a_long_interval(daemon, faults):
    faults.set("wrap 0 400")
    daemon.ctl("start", "job", "--gpus", "0", "--metrics", "energy", "--interval", "1h")
    started = now_ns()
    wait_for(lambda: sim.energy(0, [(started, now_ns())]) > 500, "more than a lap of the counter")

    report, reel = finish(daemon)
    assert report["energy_j"] == pytest.approx(sim.energy(0, reel.windows()), rel=0.05)


def test_a_gpu_that_vanishes_leaves_a_gap_and_is_recorded_on_its_return(daemon, faults):
    daemon.ctl("start", "job")
    faults.set("vanish 1")
    reasons = wait_for(lambda: unavailable(daemon))
    assert all(gpu == "sim-1" and "off the bus" in reason for (gpu, _), reason in reasons.items())
    wait_for_samples(daemon, "busy", "sim-0")
    faults.set()
    wait_for_samples(daemon, "busy", "sim-1")

    report, _ = finish(daemon)
    assert {gap["gpu"] for gap in report["gaps"] if "off the bus" in gap["reason"]} == {"sim-1"}
    assert not any(gap["gpu"] == "sim-0" for gap in report["gaps"])
