"""Reports of real recordings, against the simulator's closed form."""
import time

from pytest import approx

import sim_signals
from application import Application
from from_docs import Reel
from harness import now_ns, wait_for


def record_for(daemon, name, seconds):
    """Lets the run gain that much recording time."""
    goal = daemon.report(name)["recorded_s"] + seconds
    time.sleep(seconds)
    wait_for(lambda: daemon.report(name)["recorded_s"] >= goal, "recording time")


def assert_energy_is_the_simulators(found, windows):
    for number, gpu in enumerate(found["gpus"]):
        expected = sim_signals.energy(number, windows)
        assert gpu["energy_j"] == approx(expected, rel=0.01)
        assert abs(gpu["energy_j"] - expected) <= gpu["energy_error_j"]


def test_the_report_holds_the_trials_only_cut_at_the_timestamps(daemon):
    app = Application(daemon)
    app.open("bench", paused=True)
    wait_for(lambda: daemon.json("list"), "the session")
    app.push("warm up")
    app.pop()
    app.push("whole")
    resumed = app.resume()
    for _ in range(3):
        app.push("trial")
        record_for(daemon, "bench", 0.3)
        app.pop()
    paused = app.pause()
    app.push("cool down")
    app.finish()
    wait_for(lambda: daemon.json("list")[0]["state"] == "stopped", "the stop")

    found, reel = daemon.report("bench"), Reel(daemon.reel("bench"))
    windows = reel.windows()
    ((start, end),) = windows
    slack = 100_000  # for the cycle counter's conversion
    assert resumed.before - slack <= start <= resumed.after + slack
    assert paused.before - slack <= end <= paused.after + slack
    assert found["simulated"] and found["recorded_s"] == approx((end - start) / 1e9)
    ranges = {item["name"]: item for item in found["ranges"]}
    assert {name: item["count"] for name, item in ranges.items()} == {"trial": 3, "whole": 1}
    assert ranges["whole"]["total_s"] == approx(found["recorded_s"])
    assert ranges["whole"]["energy_j"] == approx(found["energy_j"])

    assert_energy_is_the_simulators(found, windows)
    trials = [(start, end) for name, start, end, *_ in reel.ranges() if name == "trial"]
    assert ranges["trial"]["energy_j"] == approx(
        sum(sim_signals.energy(gpu, trials) for gpu in (0, 1)), rel=0.01)
    for number, gpu in enumerate(found["gpus"]):
        for metric in sim_signals.WAVES:
            assert gpu["metrics"][metric]["mean"] == approx(
                sim_signals.mean(metric, number, windows), rel=0.05), metric


def test_a_window_of_a_live_run_is_that_of_the_finished_one(daemon):
    daemon.ctl("start", "night")
    record_for(daemon, "night", 1.5)
    window = "--from", "200ms", "--to", "700ms"
    live = daemon.report("night", *window)
    daemon.ctl("stop", "night")
    finished = daemon.report("night", *window)
    start = Reel(daemon.reel("night")).windows()[0][0]
    assert (live["runs"][0]["state"], live["recorded_s"]) == ("recording", approx(0.5))
    assert_energy_is_the_simulators(live, [(start + 2 * 10**8, start + 7 * 10**8)])
    assert live["energy_j"] == approx(finished["energy_j"], rel=1e-3)


def test_energy_holds_through_counter_wrap_and_reset(make_daemon, faults):
    faults.set("wrap 0 300")
    daemon = make_daemon(env=faults.env).start()
    daemon.ctl("start", "both")
    daemon.ctl("start", "counter", "--metrics", "energy")
    record_for(daemon, "counter", 0.8)
    faults.set("wrap 0 300", f"reset 1 {now_ns()}")
    record_for(daemon, "counter", 2.0)

    for name in ("counter", "both"):
        daemon.ctl("stop", name)
        found, reel = daemon.report(name), Reel(daemon.reel(name))
        for gpu in ("sim-0", "sim-1"):
            readings = [value for _, value in reel.samples("energy", gpu)]
            assert readings != sorted(readings), "the counter never fell"
        assert_energy_is_the_simulators(found, reel.windows())
        assert {gpu["energy_method"] for gpu in found["gpus"]} == {
            "counter" if name == "counter" else "power+counter"}


def test_ranks_in_one_range_count_its_joules_once_and_runs_merge(daemon):
    ranks = [Application(daemon).join("train") for _ in range(3)]
    for rank in ranks:
        rank.push("forward")
    record_for(daemon, "train", 0.5)
    for rank in ranks:
        rank.pop()
    for rank in ranks:
        rank.finish()
    wait_for(lambda: daemon.json("list")[0]["state"] == "stopped", "the stop")

    _, starts, ends, *_ = zip(*Reel(daemon.reel("train")).ranges())
    union = [(min(starts), max(ends))]
    (forward,) = daemon.report("train")["ranges"]
    assert forward["count"] == 3 and forward["total_s"] > forward["wall_s"]
    assert forward["energy_j"] == approx(sum(sim_signals.energy(gpu, union) for gpu in (0, 1)),
                                         rel=0.01)

    daemon.ctl("start", "train", "--metrics", "temperature")
    merged = daemon.report("train@all", "train@1", daemon.reel("train"))
    assert [run["ref"] for run in merged["runs"]] == ["train@1", "train@2"]
    assert merged["ranges"][0]["energy_j"] == forward["energy_j"]
