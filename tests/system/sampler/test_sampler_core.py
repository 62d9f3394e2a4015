"""The sampler by itself, over simulated GPUs."""
import os
import signal
import statistics
import subprocess

import pytest

import sim_signals as sim
from harness import PATIENCE_S, now_ns, wait_for
from sampler_driver import MS, SAMPLER, Sampler


@pytest.fixture
def sampler(faults):
    with Sampler("sim", faults.env, simulate=2) as started:
        yield started


def times(sampler, metric, gpu="sim-0"):
    return [time for time, _ in sampler.samples(metric, gpu)]


def test_it_describes_everything_before_ready_and_samples_nothing_unasked(sampler):
    kinds = [record["type"] for record in sampler.records]
    assert kinds[0] == "backend" and set(kinds[1:-1]) == {"gpu", "series"}
    assert list(sampler.gpus()) == ["sim-0", "sim-1"]
    assert len(sampler.series("sim-1")) == 35 and not sampler.reasons("sim-1")
    sampler.want("busy", gpus=["sim-1"])
    sampler.sync()
    assert times(sampler, "busy", "sim-1")
    assert not times(sampler, "busy") and not times(sampler, "clock", "sim-1")


def test_every_sample_is_its_closed_form(sampler):
    sampler.want(interval_ms=10)
    sampler.until(lambda: len(times(sampler, "busy", "sim-1")) > 5)
    for gpu in 0, 1:
        for metric, series in sampler.series(sim.gpu_id(gpu)).items():
            if metric.startswith("process."):
                continue
            samples = sampler.samples(metric, sim.gpu_id(gpu))
            assert samples and all(a[0] < b[0] for a, b in zip(samples, samples[1:])), metric
            for time, value in samples:
                if series["kind"] == "accumulator":
                    exact = sim.integral(metric.replace("energy", "power"), gpu, 0, time)
                else:
                    exact = sim.level(metric, gpu, time)
                assert value == pytest.approx(exact, abs=10 ** -series.get("decimals", 0)), metric


def test_reads_keep_to_absolute_deadlines(sampler):
    sampler.want("busy", interval_ms=50)
    sampler.until(lambda: len(times(sampler, "busy")) > 8)
    ticks = [time // (50 * MS) for time in times(sampler, "busy")]
    assert len(set(ticks)) == len(ticks)
    assert statistics.mode(b - a for a, b in zip(ticks, ticks[1:])) < 10


@pytest.mark.parametrize("interval_ms, fault", [(100, ""), (3600000, ""), (100, "hang 0 status")],
                         ids=["read", "nothing to read", "one GPU hung"])
def test_regular_batches_come_whatever_the_gpus_do(sampler, faults, interval_ms, fault):
    faults.set(fault)
    sampler.want("busy", interval_ms=interval_ms)
    first, second = (sampler.next("batched")["id"] for _ in range(2))
    assert first < second <= now_ns() and first % (500 * MS) == second % (500 * MS) == 0
    assert times(sampler, "busy", "sim-1")


def test_a_batch_holds_the_reads_that_were_due_with_it(sampler):
    sampler.want("busy", interval_ms=500)
    wait_for(lambda: sampler.next("batched")["id"] <= min(
        max(times(sampler, "busy", gpu), default=0) for gpu in sampler.gpus()))


def test_a_buffer_gives_its_backlog_and_then_each_sample_once(sampler):
    sampler.want("power", interval_ms=60000)
    asked = sampler.sync()
    settled = sampler.sync(settle=True)
    seen = times(sampler, "power")
    assert len(seen) >= 120 and seen[0] < asked and seen[-1] >= settled
    assert {b - a for a, b in zip(seen, seen[1:])} == {20 * MS}


def test_an_overrun_buffer_is_a_gap(sampler):
    sampler.want("power", gpus=["sim-0"])
    sampler.sync()
    sampler.process.send_signal(signal.SIGSTOP)
    stopped = now_ns()
    wait_for(lambda: now_ns() > stopped + 2700 * MS)
    sampler.process.send_signal(signal.SIGCONT)
    sampler.sync()
    (gap,) = sampler.of("gap")
    seen = times(sampler, "power")
    assert (gap["start"], gap["end"]) in zip(seen, seen[1:])
    assert (gap["gpu"], gap["metric"]) == ("sim-0", "power") and "overran" in gap["reason"]


def test_sync_reads_even_a_slow_series(sampler):
    sampler.want("energy", interval_ms=3600000)
    for _ in range(3):
        asked = sampler.sync()
        assert times(sampler, "energy")[-1] >= asked


def test_a_crash_marks_its_call_on_the_board(sampler, faults):
    faults.set("abort 1 thermal")
    sampler.want()
    assert sampler.process.wait(PATIENCE_S) == -signal.SIGABRT
    assert [note[2:] for note in sampler.notes() if note.crashed] == [("sim-1", "thermal")]


def test_a_hung_gpu_holds_up_neither_the_other_nor_sync_nor_the_exit(sampler, faults):
    faults.set("hang 0 status")
    sampler.want()
    wait_for(lambda: ("sim-0", "status") in [note[2:] for note in sampler.notes()])
    asked = sampler.sync()
    sampler.until(lambda: any(time >= asked for time in times(sampler, "busy", "sim-1")))
    assert not times(sampler, "busy")


def test_a_source_set_aside_is_not_called_until_that_is_lifted(faults):
    faults.set("abort 0 thermal")
    aside = [{"gpu": "sim-0", "source": "thermal", "reason": "it crashed"}]
    with Sampler("sim", faults.env, simulate=1, set_aside=aside) as sampler:
        sampler.want(set_aside=aside)
        sampler.sync()
        assert sampler.reasons("sim-0") == dict.fromkeys(["temperature", "memory.temperature"],
                                                         "it crashed")
        assert times(sampler, "busy") and not times(sampler, "temperature")
        sampler.want("busy")
        assert sampler.process.wait(PATIENCE_S) == -signal.SIGABRT


def test_a_sentinel_is_a_reason_until_it_passes(sampler, faults):
    faults.set("sentinel 0 temperature")
    sampler.want()
    sampler.sync()
    assert list(sampler.reasons("sim-0")) == ["temperature"]
    assert not times(sampler, "temperature") and times(sampler, "memory.temperature")
    faults.set()
    sampler.sync()
    assert times(sampler, "temperature") and not sampler.reasons("sim-0")


def test_a_gpu_vanishes_and_returns(sampler, faults):
    faults.set("vanish 0")
    sampler.want("busy")
    sampler.until(lambda: "off the bus" in sampler.gpus()["sim-0"].get("reason", ""))
    sampler.sync()
    assert not times(sampler, "busy") and times(sampler, "busy", "sim-1")
    faults.set()
    sampler.until(lambda: times(sampler, "busy"))
    assert "reason" not in sampler.gpus()["sim-0"]


def test_a_scan_finds_new_changed_and_missing_gpus(faults):
    faults.set("unplug 1")
    with Sampler("sim", faults.env, simulate=3) as sampler:
        assert list(sampler.gpus()) == ["sim-0", "sim-2"]
        sampler.want("energy", gpus=["sim-1"])
        faults.set("unplug 0", "wrap 2 50", "explode 1")
        sampler.until(lambda: times(sampler, "energy", "sim-1"))
        sampler.until(lambda: "no longer lists" in sampler.gpus()["sim-0"].get("reason", ""))
        sampler.until(lambda: sampler.series("sim-2")["energy"].get("wrap") == 50)
        assert "unknown fault 'explode'" in sampler.of("backend")[-1]["reason"]


def test_processes_come_and_go(sampler, faults):
    pid = os.getpid()
    faults.set(f"process 1 {pid} 1000 0.25", f"process 1 {pid} 24 0.5")
    sampler.want("process.memory", "process.busy")
    sampler.sync()
    assert sampler.latest("process.memory", "sim-1") == 1024
    assert sampler.latest("process.busy", "sim-1") == 0.75
    with open("/proc/self/comm") as name:
        assert sampler.series("sim-1", pid)["process.busy"]["process"] == name.read().strip()
    faults.set()
    sampler.sync()
    assert all("until" in series for series in sampler.series("sim-1", pid).values())


def test_an_event_arrives_once_with_its_time(sampler, faults):
    time = now_ns()
    faults.set(f"event 1 {time} 79", f"event 0 {time + 200 * MS} 13")
    sampler.until(lambda: len(sampler.of("event")) == 2)
    assert [(event["gpu"], event["code"]) for event in sampler.of("event")] == [
        ("sim-1", 79), ("sim-0", 13)]
    assert sampler.of("event")[0]["time"] == pytest.approx(time, abs=100)


def test_a_daemon_of_another_release_is_told_the_remedy():
    with Sampler("sim", simulate=1, release="0.0.0") as sampler:
        assert "restart gpureeld" in sampler.of("backend")[0]["reason"] and not sampler.gpus()


def test_run_by_hand_it_says_what_to_run_instead():
    result = subprocess.run([SAMPLER, "sim"], stdin=subprocess.DEVNULL, capture_output=True)
    assert result.returncode == 2 and b"gpureel gpus" in result.stderr
