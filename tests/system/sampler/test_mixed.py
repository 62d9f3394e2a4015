"""The daemon and the control tool over made-up GPUs of several vendors."""
import time

import pytest
from pytest import approx

import fake_amd
import fake_intel
from fake_amd import AmdCard, table_1_3
from fake_host import write
from fake_intel import CARD, WHOLE, IntelCard, power
from fake_nvml import FakeNvml, uuid
from harness import wait_for

NVIDIA_LEVELS = {
    "power": 300.5, "power.limit": 700, "busy": 0.87, "memory.busy": 0.41, "memory.used": 5 << 30,
    "memory.total": 140 << 30, "temperature": 61, "memory.temperature": 68, "clock": 1.98e9,
    "memory.clock": 3.201e9, "throttle.power": 1, "throttle.thermal": 0,
}


@pytest.fixture
def nvml(folder):
    return FakeNvml(folder, count=1)


@pytest.fixture
def start(make_daemon, host, level_zero, nvml):
    """Starts a daemon, and the session `s` on all GPUs. Returns it."""
    def start_session(*options):
        env = level_zero.env() | nvml.env
        env["LD_LIBRARY_PATH"] = f"{nvml.library_dir}:{level_zero.env()['LD_LIBRARY_PATH']}"
        daemon = make_daemon(simulate=0, env=env, wrapper=host.wrapper).start()
        daemon.ctl("start", "s", *options)
        return daemon
    return start_session


def gpus_of(report):
    return {gpu["id"]: gpu for gpu in report["gpus"]}


def wait_for_report(daemon, condition, what):
    def holds():
        time.sleep(0.2)  # each report costs a process and a frame of the reel
        return condition(daemon.report("s"))
    wait_for(holds, what)


def figure(report, gpu, metric, key):
    return gpus_of(report).get(gpu, {}).get("metrics", {}).get(metric, {}).get(key) or 0


def record_more(daemon, gpu, metric, count):
    wanted = figure(daemon.report("s"), gpu, metric, "count") + count
    wait_for_report(daemon, lambda report: figure(report, gpu, metric, "count") >= wanted,
                    f"{count} more samples of {metric}")


def finish(daemon):
    daemon.ctl("stop", "s")
    return daemon.report("s")


def assert_levels(gpu, levels):
    for key in ("min", "mean", "max"):
        assert {name: gpu["metrics"][name][key] for name in levels} == approx(levels, rel=1e-3)


@pytest.mark.threaded
def test_one_run_records_three_vendors_alike(start, host, level_zero):
    amd, intel = AmdCard(host, 0, 0x83, unique_id=0xabc), IntelCard(level_zero, 1, 0x4d)
    daemon = start()
    assert [(gpu["vendor"], gpu["id"]) for gpu in daemon.json("gpus")] == [
        ("nvidia", uuid(0)), ("intel", intel.id), ("amd", amd.id)]
    sources = {(row["gpu"], row["name"]): row.get("source") for row in daemon.json("metrics")}
    assert sources[amd.id, "power"] == "rocm-smi power1_average"
    assert sources[amd.id, "clock"] == "sysfs freq1_input"
    record_more(daemon, intel.id, "power", 10)
    report = finish(daemon)

    gpus = gpus_of(report)
    for id, levels in ((uuid(0), NVIDIA_LEVELS), (amd.id, fake_amd.LEVELS),
                       (intel.id, fake_intel.LEVELS)):
        assert_levels(gpus[id], levels)
        assert gpus[id]["energy_j"] == approx(levels["power"] * report["recorded_s"], rel=0.25)
    assert gpus[intel.id]["metrics"]["pcie.rx"]["mean"] == approx(3e9, rel=0.25)
    assert report["energy_j"] == approx(sum(gpu["energy_j"] for gpu in gpus.values()))
    assert not report["gaps"]


@pytest.mark.parametrize("fault, word", [(fake_intel.ABORT, "crashed"), (fake_intel.HANG, "hung")])
def test_one_vendors_library_failing_leaves_no_gap_in_the_others(start, host, level_zero, fault,
                                                                 word):
    amd, intel = AmdCard(host, 0, 0x83), IntelCard(level_zero, 1, 0x4d)
    daemon = start()
    record_more(daemon, intel.id, "temperature", 1)
    intel.set(TemperatureGetState=fault)
    wait_for(lambda: f"{word} in zesTemperatureGetState" in daemon.log(), "the failure")
    intel.set(TemperatureGetState=0)
    record_more(daemon, intel.id, "power", 3)
    report = finish(daemon)

    assert {gap["gpu"] for gap in report["gaps"]} == {intel.id}
    assert any(word in gap["reason"] for gap in report["gaps"])
    assert_levels(gpus_of(report)[amd.id], fake_amd.LEVELS)
    assert_levels(gpus_of(report)[uuid(0)], NVIDIA_LEVELS)


def test_amds_library_aborting_as_it_starts_leaves_the_files(start, host):
    amd = AmdCard(host, 0, 0x83)
    (amd.kfd / "topology/nodes/0/io_links").rmdir()
    daemon = start()
    record_more(daemon, amd.id, "power", 2)
    report = finish(daemon)
    assert "crashed in rsmi_init" in daemon.log()
    assert_levels(gpus_of(report)[amd.id], fake_amd.LEVELS)
    assert not report["gaps"]


def test_a_bad_energy_counter_gives_way_to_power(start, host):
    zero, frozen, backward, wrapping = (
        AmdCard(host, number, 3 + number, device=0x73bf, files={"gpu_metrics": table_1_3(joules)})
        for number, joules in enumerate((0, 1000, 30000, 65400)))
    daemon = start("--metrics", "power,energy")
    began = time.monotonic()

    def advance():
        joules = 250 * (time.monotonic() - began)
        write(backward.folder, {"gpu_metrics": table_1_3(30000 - joules)})
        write(wrapping.folder, {"gpu_metrics": table_1_3((65400 + joules) % 65536)})

    wait_for(lambda: advance() or time.monotonic() > began + 3)
    report = finish(daemon)
    gpus = gpus_of(report)
    for card in (zero, frozen, backward):
        assert gpus[card.id]["energy_method"] == "power"
        assert gpus[card.id]["energy_j"] == approx(250 * report["recorded_s"], rel=0.01)
    assert gpus[wrapping.id]["energy_j"] == approx(250 * report["recorded_s"], rel=0.25)


def test_an_intel_counter_that_resets_gives_no_terawatts(start, level_zero):
    intel = IntelCard(level_zero, 0, 3, power=[power(CARD, WHOLE, 160, joules=22e6)])
    daemon = start("--gpus", intel.id)
    record_more(daemon, intel.id, "power", 3)
    intel.set(power=[power(CARD, WHOLE, 160, joules=200)])
    record_more(daemon, intel.id, "power", 3)
    report = finish(daemon)
    assert_levels(report["gpus"][0], {"power": 160})
    assert report["energy_j"] == approx(160 * report["recorded_s"], rel=0.25)


@pytest.mark.parametrize("change", ["appears", "is reset"])
def test_gpus_are_picked_up_without_a_restart(start, host, level_zero, change):
    AmdCard(host, 0, 0x83)
    first, second = IntelCard(level_zero, 1, 0x4d), IntelCard(level_zero, 2, 0x5d)
    second.set(power=[power(CARD, WHOLE, 70)])
    daemon = start("--metrics", "power")
    record_more(daemon, first.id, "power", 1)

    level_zero.cards.reverse()
    level_zero.list_cards()
    if change == "appears":
        changed = [AmdCard(host, 3, 0x93), IntelCard(level_zero, 4, 0x2d)]
    else:
        changed = [first]
        first.reset(power=[power(CARD, WHOLE, 200)])
    for card in changed:
        least = 199 if card is first else 0
        wait_for_report(daemon, lambda report: figure(report, card.id, "power", "max") > least,
                        card.id)
    record_more(daemon, second.id, "power", 1)
    report = finish(daemon)

    assert len(report["gpus"]) == (6 if change == "appears" else 4)
    assert_levels(gpus_of(report)[second.id], {"power": 70})
    assert change == "appears" or any(
        gap["gpu"] == first.id and "reset" in gap["reason"] for gap in report["gaps"])
