"""Hardware counters of the simulated GPUs: their values, their sets, and what goes wrong."""
import math

import pytest
from pytest import approx

from counted import COUNTERS, DEFAULT_SET, await_gap, counter_samplers, gaps, means, offered
from from_docs import Connection, Reel
from harness import GPUREEL, now_ns, wait_for
from recorded import await_samples

pytestmark = pytest.mark.threaded

WAVES = {"compute.active": (0.6, 0.3), "compute.occupancy": (0.4, 0.2),
         "matrix.active": (0.3, 0.25), "memory.read": (300e9, 200e9),
         "memory.write": (150e9, 100e9), "memory.throughput": (0.45, 0.3),
         "sim__hits": (8e9, 4e9), "sim__issue": (20, 10)}


def true_mean(metric, gpu, start, end):
    if metric == "compute.throughput":
        return max(true_mean("matrix.active", gpu, start, end),
                   true_mean("sim__issue", gpu, start, end) / 100)
    middle, swing = WAVES[metric]
    first, last = (2 * math.pi * (time % 10**9 / 1e9 + gpu / 8) for time in (start, end))
    return middle + swing * (math.cos(first) - math.cos(last)) / (2 * math.pi * (end - start) / 1e9)


@pytest.fixture
def daemon(make_daemon, faults):
    return make_daemon(env=faults.env).start()


# Under a sanitizer, a sampler on a busy machine cannot keep up with 10 kHz.
@pytest.mark.parametrize("options, step", [
    (["--counters"], 1_000_000),
    pytest.param(["--counter-interval", "100us"], 100_000, marks=pytest.mark.slow)])
def test_a_run_has_every_window_from_its_start_to_its_stop(daemon, options, step):
    daemon.ctl("run", "--session", "job", "--gpus", "1", "--interval", "1s", *options, "--",
               "sleep", "0.2")
    reel = Reel(daemon.reel("job"))
    ((start, stop),) = reel.windows()
    for metric in COUNTERS:
        samples = reel.samples(metric)
        times = [time for time, _ in samples]
        assert times == list(range(times[0], times[-1] + 1, step))
        assert start - 3 * step <= times[0] - step <= start and stop <= times[-1] < stop + 4 * step
        for time, value in samples[::17]:
            assert value == approx(true_mean(metric, 1, time - step, time), rel=1e-6, abs=1e-4)

    report = daemon.report("job")
    assert not report["gaps"] and not report["gpus"][0]["absent"]
    assert means(report["gpus"][0])["memory.read"] == approx(
        true_mean("memory.read", 1, start, stop), rel=1e-3)


def test_counters_run_only_while_a_session_asks_and_go_only_to_it(daemon):
    daemon.ctl("start", "plain")
    daemon.ctl("start", "job")
    assert not counter_samplers(daemon)
    daemon.ctl("set", "job", "--counters")
    assert len(counter_samplers(daemon)) == 1
    await_samples(daemon, "job", "compute.active")
    daemon.ctl("set", "job", "--counter-set", "cache")
    daemon.ctl("set", "job", "--counters")
    await_samples(daemon, "job", "sim__hits")
    daemon.ctl("set", "job", "--counter-set", "none")
    off = now_ns()
    wait_for(lambda: not counter_samplers(daemon), "the sampler of counters to leave")

    reel = Reel.of_live_run(daemon, "job")
    assert reel.samples("compute.active")[-1][0] < reel.samples("sim__hits")[0][0]
    assert reel.samples("sim__hits")[-1][0] < off
    assert {gap["reason"] for gap in daemon.report("job")["gaps"]} <= {"the counters were starting"}
    plain = Reel.of_live_run(daemon, "plain")
    assert not plain.of("gap") and not any("counter_set" in each for each in plain.of("series"))


def test_a_paused_run_stores_none(daemon):
    daemon.ctl("start", "job", "--counters", "--start-paused", "--gpus", "0")
    daemon.ctl("start", "witness", "--counters")
    for verb in ("resume", "pause", "stop"):
        await_samples(daemon, "witness", "matrix.active")
        daemon.ctl(verb, "job")
    reel = Reel(daemon.reel("job"))
    ((start, end),) = reel.windows()
    times = [time for time, _ in reel.samples("matrix.active")]
    assert len(times) == approx((end - start) / 1e6 + 3, abs=3)
    assert times[0] <= start and end <= times[-1]


def test_an_unknown_or_unschedulable_counter_is_named_and_left_out(daemon):
    result = daemon.ctl("run", "--session", "job", "--gpus", "0", "--counter-set",
                        "bogus, sim__solo,memory.read,cache,sim__issue", "--", "sleep", "0.05")
    assert "bogus is left out on sim-0" in result.stderr and "sim__solo is left" in result.stderr
    (gpu,) = daemon.report("job")["gpus"]
    assert gpu["absent"] == {"bogus": "the simulated GPU has no such counter",
                             "sim__solo": "the GPU cannot count it together with the others"}
    reel = Reel(daemon.reel("job"))
    units = {each["metric"]: each["unit"] for each in reel.of("series")
             if "counter_set" in each and "reason" not in each}
    assert units == {"memory.read": "B/s", "sim__hits": "hit/s", "sim__misses": "miss/s",
                     "sim__issue": "%"}
    for metric in ("sim__hits", "sim__issue"):
        time, value = reel.samples(metric)[0]
        assert value == approx(true_mean(metric, 0, time - 1_000_000, time), rel=1e-4)

    result = daemon.ctl("run", "--session", "none", "--counter-set", "bogus", "--", "true")
    assert "can count nothing of 'bogus'" in result.stderr
    assert "bogus" in daemon.report("none")["gpus"][0]["absent"]


@pytest.mark.parametrize("option, value, words", [
    ("--counter-set", ",", "empty"), ("--counter-set", "a b", "cannot name a counter"),
    ("--counter-set", "x" * 300, "cannot name"), ("--counter-set", "power", "--metrics"),
    ("--counter-set", "none,memory", "no counter"),
    ("--counter-set", ",".join(f"c{i}" for i in range(65)), "at most 64"),
    ("--counter-interval", "1us", "between"), ("--counter-interval", "1s", "between"),
    ("--metrics", "memory.read", "--counter-set")], ids=lambda value: value[:20])
def test_bad_options_are_refused(daemon, option, value, words):
    assert words in daemon.ctl("start", "job", option, value, status=2).stderr
    assert not daemon.states()


def test_another_profiler_leaves_a_gap_until_it_lets_go(daemon, faults):
    faults.set("held 0")
    assert all(row["available"] for row in offered(daemon).values())
    assert "sim-0 has no counters for now: another profiler" in daemon.ctl(
        "start", "job", "--counters").stderr
    await_samples(daemon, "job", "busy", "sim-0")
    held, free = daemon.report("job")["gpus"]
    assert set(held["absent"]) == set(DEFAULT_SET) and not free["absent"]
    assert "another profiler" in held["absent"]["memory.read"]

    faults.set()
    await_samples(daemon, "job", "memory.read", "sim-0")
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    (gap,) = report["gaps"]
    assert (gap["gpu"], gap["start_s"]) == ("sim-0", 0) and "another profiler" in gap["reason"]
    assert gap["end_s"] < report["recorded_s"] and not report["gpus"][0]["absent"]


@pytest.mark.parametrize("fault, words", [("abort 0 counters", "crashed in hardware counters"),
                                          ("hang 0 counters", "hung in hardware counters"),
                                          ("slow 0", "faster than they could be decoded")])
def test_a_failing_stream_is_a_gap_in_the_counters_alone(daemon, faults, fault, words):
    daemon.ctl("start", "job", "--counters", "--counter-interval", "5ms")
    faults.set(fault)
    await_gap(daemon, "job", words)
    await_samples(daemon, "job", "compute.active", "sim-1")
    await_samples(daemon, "job", "power", "sim-0")
    faults.set()  # or the stop may fall before a restarted stream is found to lag again
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    assert report["gaps"] == gaps(report)


def test_a_reason_that_comes_after_the_description_reaches_the_reel(daemon, faults):
    faults.set("sentinel 0 sim__read")
    daemon.ctl("start", "job", "--gpus", "0")
    setter = daemon.spawn(GPUREEL, "set", "job", "--counters", "--counter-interval", "100ms")
    with Connection(daemon.socket) as client:
        wait_for(lambda: client.ok(type="mark", name="job", text="writes a frame")
                 and setter.poll() == 0, "the counters to run")
    await_samples(daemon, "job", "memory.write")
    assert "no usable value" in daemon.report("job")["gpus"][0]["absent"]["memory.read"]


def test_a_counter_that_is_not_a_number_is_absent_with_a_reason(daemon, faults):
    def own_gaps():
        return [gap for gap in daemon.report("job")["gaps"] if "no usable value" in gap["reason"]]

    faults.set("sentinel 0 sim__read")
    daemon.ctl("start", "job", "--counters", "--gpus", "0")
    await_samples(daemon, "job", "memory.write")
    ((name, reason),) = daemon.report("job")["gpus"][0]["absent"].items()
    assert name == "memory.read" and "no usable value" in reason

    faults.set("sentinel 0 sim__written")
    await_samples(daemon, "job", "memory.read")
    wait_for(lambda: "memory.write" in [gap["metric"] for gap in own_gaps()], "a gap")
    faults.set()
    await_samples(daemon, "job", "memory.write")
    daemon.ctl("stop", "job")
    assert not daemon.report("job")["gpus"][0]["absent"]
    reel = Reel(daemon.reel("job"))
    times = [time for time, _ in reel.samples("memory.write")]
    holes = [(a, b) for a, b in zip(times, times[1:]) if b - a > 1_000_000]
    gap = [gap for gap in reel.of("gap") if gap["metric"] == "memory.write"][-1]
    assert holes == [(gap["start"], gap["end"])]


def test_dropped_samples_are_a_gap_of_just_their_time(daemon, faults):
    daemon.ctl("start", "job", "--counters", "--gpus", "0")
    await_samples(daemon, "job", "compute.active")
    start = now_ns() + 100_000_000
    faults.set(f"drop 0 {start} {start + 400_000_000}")
    wait_for(lambda: now_ns() > start + 400_000_000)
    await_samples(daemon, "job", "compute.active")
    daemon.ctl("stop", "job")
    reel = Reel(daemon.reel("job"))
    (gap,) = reel.of("gap")
    times = [time for time, _ in reel.samples("compute.active")]
    holes = [(a, b - 1_000_000) for a, b in zip(times, times[1:]) if b - a > 1_000_000]
    assert holes == [(gap["start"], gap["end"])] and "overflowed" in gap["reason"]


def test_the_options_survive_a_restart_of_the_daemon(daemon):
    daemon.ctl("start", "job", "--counter-set", "memory", "--counter-interval", "5ms")
    daemon.kill()
    daemon.start()
    for _ in "before", "last":
        await_samples(daemon, "job", "memory.write")
    reel = Reel.of_live_run(daemon, "job")
    (before, _), (last, _) = reel.samples("memory.write", "sim-0")[-2:]
    assert last - before == 5_000_000 and not reel.samples("compute.active")


def test_metrics_lists_counters_and_sets_and_doctor_leaves_them_alone(daemon):
    assert {gpu["status"] for gpu in daemon.json("doctor")["gpus"] if gpu["vendor"] == "sim"} == {
        "sampled"}
    assert not counter_samplers(daemon)
    rows = offered(daemon)
    assert list(rows) == [(gpu, name) for gpu in ("sim-0", "sim-1") for name in DEFAULT_SET]
    assert rows["sim-1", "memory.read"]["unit"] == "B/s"
    sets = {each["name"]: each["counters"] for each in daemon.json("metrics", "--sets")}
    assert sets["default"] == DEFAULT_SET and sets["cache"] == ["sim__hits", "sim__misses"]
    assert sorted(sets["compute"] + sets["memory"]) == sorted(DEFAULT_SET)
    assert "  cache: Hits and misses" in daemon.ctl("metrics", "--sets").stdout
    wait_for(lambda: not counter_samplers(daemon), "the sampler of counters to leave")
