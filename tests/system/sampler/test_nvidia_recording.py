"""Fake NVIDIA GPUs, as a user meets them through the daemon and the control tool."""
import time

import pytest

import fake_nvml
from fake_nvml import FakeNvml, uuid
from from_docs import Reel
from harness import wait_for
from spooled import spool_of


@pytest.fixture
def nvml(folder):
    return FakeNvml(folder, count=3)


@pytest.fixture
def daemon(make_daemon, nvml):
    return make_daemon(simulate=0, env=nvml.env).start()


def selected(daemon, *options, env=None):
    daemon.ctl("run", "--session", "job", *options, "--", "true", env=env)
    return sorted(gpu["id"] for gpu in daemon.report("job")["gpus"] if gpu["id"].startswith("GPU-"))


def test_a_run_reports_what_the_hardware_gave_and_why_not_the_rest(daemon, nvml):
    nvml.set(1, memory_temperature=None, gpm=50)
    daemon.ctl("run", "--session", "job", "--gpus", uuid(1), "--", "sleep", "0.3")
    report = daemon.report("job")
    (gpu,) = report["gpus"]
    assert gpu["metrics"]["power"]["mean"] == pytest.approx(301.5)
    assert gpu["metrics"]["memory.used"]["max"] == 5 << 30
    assert gpu["energy_j"] == pytest.approx(301.5 * report["recorded_s"], rel=0.05)
    assert gpu["absent"] == {"memory.temperature": "this GPU does not report it"}
    assert not report["simulated"]


def test_memory_is_read_faster_only_while_a_session_asks_and_without_a_gap(daemon):
    def counts(name):
        return daemon.report(name)["gpus"][0]["metrics"].get("memory.used", {}).get("count", 0)

    def intervals():
        return [each["interval_ns"] // 10 ** 6 for each in Reel(daemon.reel("calm")).of("series")
                if (each["gpu"], each["metric"]) == (uuid(0), "memory.used")
                and "until" not in each]

    # A GPU that is recorded alone soon moves to a sampler of its own, which describes it anew.
    daemon.ctl("start", "calm")
    daemon.ctl("start", "keen", "--gpus", uuid(0), "--interval", "10ms")
    wait_for(lambda: counts("keen") > 20, "a second of quick readings")
    daemon.ctl("stop", "keen")
    before = counts("calm")
    wait_for(lambda: counts("calm") > before + 2, "slow readings again")
    daemon.ctl("stop", "calm")
    assert intervals() == [500, 100, 500]
    assert daemon.report("calm")["gaps"] == daemon.report("keen")["gaps"] == []


def test_a_source_that_takes_over_follows_the_samples_that_waited(daemon, nvml):
    def watts(path):
        return [value for _, value in Reel(path).samples("power")]

    daemon.ctl("start", "job", "--gpus", uuid(0), "--metrics", "power")
    wait_for(lambda: len(Reel(spool_of(daemon, "job")).of("samples")) >= 2, "samples to wait")
    nvml.set(0, nvmlDeviceGetSamples=fake_nvml.NOT_SUPPORTED)
    wait_for(lambda: watts(daemon.reel("job")).count(310) > 10, "a second of the other source")
    daemon.ctl("stop", "job")

    stored, report = watts(daemon.reel("job")), daemon.report("job")
    assert stored == sorted(stored) and set(stored) == {300.5, 310}
    assert report["warnings"] == []
    assert ["until" in each for each in Reel(daemon.reel("job")).of("series")] == [
        False, True, False]
    (gap,) = report["gaps"]
    assert gap["metric"] == "power" and "another source took over" in gap["reason"]
    covered_s = report["recorded_s"] - (gap["end_s"] - gap["start_s"])
    assert report["energy_j"] == pytest.approx(305 * covered_s, rel=0.05)


def test_a_lost_gpu_is_a_gap_and_an_event(daemon, nvml):
    daemon.ctl("start", "job")
    nvml.set(2, all=fake_nvml.GPU_IS_LOST)
    nvml.raise_xid(2, 79)
    (event,) = wait_for(lambda: Reel(daemon.reel("job")).of("event"), "the event")
    assert (event["gpu"], event["code"]) == (uuid(2), 79)
    daemon.ctl("stop", "job")
    gaps = daemon.report("job")["gaps"]
    assert {gap["gpu"] for gap in gaps if "off the bus" in gap["reason"]} == {uuid(2)}


def test_bursts_of_pcie_traffic_have_their_true_mean(daemon, nvml):
    nvml.set(0, gpm=50, duty=[100, 500], rx_kib=20_000_000)
    daemon.ctl("run", "--session", "job", "--", "sleep", "3")
    metrics = daemon.report("job")["gpus"][0]["metrics"]
    assert metrics["pcie.rx"]["mean"] == pytest.approx(20_000_000 * 1024 / 5, rel=0.25)


def test_a_power_buffer_that_changes_its_pace_loses_no_sample_and_has_no_gap(daemon, nvml):
    slow, fast = 1_000_000, 20_000
    nvml.set(0, ring_period_us=slow)
    daemon.ctl("start", "job", "--gpus", uuid(0))
    now = time.time_ns() // 1000
    paces = [slow, now + slow // 2, fast, now + slow * 5 // 2, slow]
    nvml.set(0, ring_period_us=paces)
    wait_for(lambda: time.time_ns() // 1000 > now + 5 * slow, "the last pace to show")

    # The run ends just before a sample, which leaves the longest time without one.
    paces += [time.time_ns() // 1000 + 1000, fast, time.time_ns() // 1000 + slow // 2, 2 * slow]
    nvml.set(0, ring_period_us=paces)
    wait_for(lambda: time.time_ns() // 1000 > paces[-2] + slow * 3 // 4, "the buffer to slow")
    daemon.ctl("stop", "job")

    report = daemon.report("job")
    assert report["gaps"] == report["warnings"] == []
    assert report["gpus"][0]["metrics"]["power"]["count"] > 110
    assert report["energy_j"] == pytest.approx(303 * report["recorded_s"], rel=0.025)


def test_two_gpus_with_one_uuid_are_told_apart_by_address(daemon, nvml):
    nvml.set(2, uuid=uuid(0))
    twins = [f"{uuid(0)}@0000:1a:00.0", f"{uuid(0)}@0000:3a:00.0"]
    assert selected(daemon) == [*twins, uuid(1)]
    assert selected(daemon, env={"CUDA_VISIBLE_DEVICES": "2"}) == twins[1:]
    assert set(selected(daemon, env={"CUDA_VISIBLE_DEVICES": uuid(0)})) >= set(twins)
    assert "2 GPUs" in daemon.ctl("start", "job", "--gpus", uuid(0), status=None).stderr

    daemon.ctl("start", "job", "--gpus", twins[1])
    wait_for(lambda: nvml.open_gpus() == [2], "a sampler of its own")
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    assert [gpu["id"] for gpu in report["gpus"]] == twins[1:] and not report["gaps"]
    assert report["energy_j"] == pytest.approx(302.5 * report["recorded_s"], rel=0.01)


def test_only_gpus_that_are_wanted_stay_open_and_no_run_notices(daemon, nvml):
    nvml.set(1, gpm=50)
    daemon.ctl("start", "long", "--gpus", uuid(1))
    daemon.ctl("start", "short", "--gpus", uuid(2))
    wait_for(lambda: nvml.open_gpus() == [1, 2], "the first GPU to be closed")
    daemon.ctl("stop", "short")
    wait_for(lambda: nvml.open_gpus() == [1], "the third GPU to be closed")

    # Closed GPUs can be recorded at once, keep their numbers, and are asked anew for a list.
    daemon.ctl("run", "--session", "again", "--", "sleep", "0.2", env={"CUDA_VISIBLE_DEVICES": "2"})
    nvml.set(0, name="NVIDIA H100")
    assert [gpu["name"][-4:] for gpu in daemon.json("gpus")] == ["H100", "H200", "H200"]
    wait_for(lambda: nvml.open_gpus() == [1], "the other GPUs to be closed again")
    daemon.ctl("stop", "long")

    for name, gpu in ("long", 1), ("short", 2), ("again", 2):
        report = daemon.report(name)
        assert [each["id"] for each in report["gpus"]] == [uuid(gpu)]
        assert report["gaps"] == report["warnings"] == []
        assert report["energy_j"] == pytest.approx((300.5 + gpu) * report["recorded_s"], rel=0.01)
    metrics = daemon.report("long")["gpus"][0]["metrics"]
    assert metrics["pcie.rx"]["mean"] == pytest.approx(50_000_000 * 1024, rel=0.01)
    wait_for(lambda: nvml.open_gpus() == [], "every GPU to be closed")


@pytest.mark.parametrize("others", ["all", uuid(0), uuid(1)])
def test_a_mig_device_that_was_made_just_now_selects_its_gpu(daemon, nvml, others):
    daemon.ctl("start", "other", "--gpus", others)
    wait_for(lambda: len(nvml.open_gpus()) == (3 if others == "all" else 1))
    nvml.set(1, mig=1, mig0="MIG-aaaa")
    assert selected(daemon, env={"CUDA_VISIBLE_DEVICES": "MIG-aaaa"}) == [uuid(1)]
    nvml.set(1, mig1="MIG-bbbb")
    assert selected(daemon, "--gpus", "MIG-bbbb") == [uuid(1)]
    assert selected(daemon, env={"CUDA_VISIBLE_DEVICES": "MIG-cccc"}) == []


def test_replays_are_a_running_total_and_no_rate(daemon, nvml):
    daemon.ctl("start", "job", "--gpus", uuid(0))
    nvml.set(0, replays=19)
    daemon.report("job")
    daemon.ctl("stop", "job")
    assert daemon.report("job")["gpus"][0]["metrics"]["pcie.replays"]["max"] == 12


def test_selection_by_flag(daemon):
    index = next(gpu["index"] for gpu in daemon.json("gpus") if gpu["id"] == uuid(2))
    assert selected(daemon, "--gpus", f"{index},{uuid(0)[:8]}") == [uuid(0), uuid(2)]
    assert selected(daemon, "--gpus", "0000:2a:00.0") == [uuid(1)]


@pytest.mark.parametrize("visible, gpus", [
    ("0", [2]), ("2,1", [0, 1]), (uuid(1)[:8], [1]), (f"{uuid(0)},{uuid(2)}", [0, 2]),
    ("1,-1,2", [0]), ("", []), ("0-2", [2]), ("1gpu2, +2ampere", [0, 1]), ("1 2", [0]),
    ("1,,2", [0]), ("1,1", []), (uuid(1)[4:], [])])
def test_selection_follows_cuda_visible_devices(daemon, nvml, visible, gpus):
    nvml.set(2, bus=1)
    assert selected(daemon, env={"CUDA_VISIBLE_DEVICES": visible}) == list(map(uuid, gpus))


def test_a_mig_device_selects_its_gpu(daemon, nvml):
    mig = "MIG-5f3c0000-1111-4000-8000-000000000001"
    nvml.set(1, mig=1, mig2=mig, busy=None)
    assert selected(daemon, env={"CUDA_VISIBLE_DEVICES": mig}) == [uuid(1)]
    assert "MIG is on" in daemon.report("job")["gpus"][0]["absent"]["busy"]
    assert selected(daemon, "--gpus", mig[:12]) == [uuid(1)]
