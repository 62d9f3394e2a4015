"""Devices that are no GPUs, and the load of processes outside a session."""
import os

import pytest

from application import Application
from fake_nvml import FakeNvml, uuid
from from_docs import Connection, Reel
from harness import wait_for
from recorded import Recorded

GIB = 1 << 30


def beside_host(reel, kind):
    return [record for record in reel.of(kind) if record.get("device", record["id"]) != "host"]


@pytest.fixture
def nvml(folder):
    nvml = FakeNvml(folder, count=2)
    nvml.set(0, mig=1, mig0="MIG-aaaa", mig2="MIG-cccc", mig_name="NVIDIA H200 MIG 1g.18gb",
             mig_total=18 * GIB, mig_used=[GIB, 0, 3 * GIB], mig_busy=[10, 0, 30], gpm=50)
    return nvml


@pytest.fixture
def daemon(make_daemon, faults):
    return make_daemon(env=faults.env).start()


@pytest.fixture
def sliced(make_daemon, nvml):
    return make_daemon(simulate=0, env=nvml.env).start()


def values(reel, metric, device):
    return {value for _, value in reel.device_samples(metric, device)}


def await_values(daemon, name, metric, device):
    wait_for(lambda: values(Reel.of_live_run(daemon, name), metric, device), f"{device}'s {metric}")


def gpus_named(reel):
    """Every id that a reader of release 0.1.0 would take for a GPU's."""
    return {gpu["id"] for gpu in reel.of("gpu")} | {
        record["gpu"] for record in reel.records if "gpu" in record}


def test_mig_slices_are_recorded_with_their_gpu_and_only_with_it(sliced):
    sliced.ctl("start", "job", "--gpus", "MIG-aaaa")
    sliced.ctl("start", "other", "--gpus", uuid(1))
    await_values(sliced, "job", "busy", "MIG-cccc")
    sliced.ctl("stop", "job")
    sliced.ctl("stop", "other")

    reel = Recorded(sliced, "job")
    assert {(part["id"], part["kind"], part["parent"], part["name"])
            for part in beside_host(reel, "component")} == {
        (part, "partition", uuid(0), "NVIDIA H200 MIG 1g.18gb")
        for part in ("MIG-aaaa", "MIG-cccc")}
    for part, used, busy in ("MIG-aaaa", GIB, 0.1), ("MIG-cccc", 3 * GIB, 0.3):
        assert values(reel, "memory.used", part) == {used}
        assert values(reel, "memory.total", part) == {18 * GIB}
        assert values(reel, "busy", part) == {busy}
    assert {series["metric"] for series in beside_host(reel, "device_series")} == {
        "memory.used", "memory.total", "process.memory", "busy"}
    assert gpus_named(reel) == {uuid(0)}

    report = sliced.report("job")
    assert [gpu["id"] for gpu in report["gpus"]] == [uuid(0)] and not report["warnings"]
    assert report["gpus"][0]["metrics"]["memory.used"]["max"] == 5 * GIB
    assert {part["id"]: (part["gpu"], part["metrics"]["memory.used"]["max"])
            for part in report["components"] if part["kind"] == "partition"} == {
        "MIG-aaaa": (uuid(0), GIB), "MIG-cccc": (uuid(0), 3 * GIB)}
    assert ",MIG-aaaa,,partition.busy,0.1," in sliced.ctl("export", "job", "--format", "csv").stdout
    other = Recorded(sliced, "other")
    assert not beside_host(other, "component") and not beside_host(other, "device_series")


def test_a_named_slice_is_still_the_chosen_one_after_a_restart_of_the_daemon(sliced):
    def descriptions():
        return [part.get("chosen") for part in Reel.of_live_run(sliced, "job").of("component")
                if part["id"] == "MIG-aaaa"]

    sliced.ctl("start", "job", "--gpus", "MIG-aaaa")
    before = wait_for(descriptions)
    sliced.stop()
    sliced.start()
    assert all(wait_for(lambda: descriptions()[len(before):]))


def test_slices_come_and_go_and_outlast_a_restart_of_the_daemon(sliced, nvml):
    sliced.ctl("start", "job")
    await_values(sliced, "job", "memory.used", "MIG-aaaa")
    nvml.set(0, mig0=None, mig1="MIG-bbbb")
    sliced.ctl("start", "later", "--gpus", "MIG-bbbb")
    await_values(sliced, "job", "memory.used", "MIG-bbbb")
    sliced.kill()
    sliced.start()
    nvml.set(0, mig_used=[0, 2 * GIB, 0])
    wait_for(lambda: 2 * GIB in values(Reel.of_live_run(sliced, "job"), "memory.used", "MIG-bbbb"))
    sliced.ctl("stop", "job")

    reel = Recorded(sliced, "job")
    last = {series["id"]: series for series in beside_host(reel, "device_series")}
    assert all(series.get("until") for series in last.values() if series["device"] == "MIG-aaaa")
    meanings = {(series["id"], series.get("device", series.get("gpu")), series["metric"])
                for series in reel.of("series") + beside_host(reel, "device_series")}
    assert len(meanings) == len({number for number, *_ in meanings})


def test_a_cpu_has_no_number_and_is_in_no_total(make_daemon, faults):
    faults.set("cpu 0")
    daemon = make_daemon(simulate=2, env=faults.env).start()
    assert [gpu["id"] for gpu in daemon.json("gpus")] == ["sim-0", "sim-1"]
    for item in "2", "sim-cpu-0":
        assert "no GPU" in daemon.ctl("start", "job", "--gpus", item, status=2).stderr
    daemon.ctl("start", "job", "--gpus", "1")
    await_values(daemon, "job", "power", "sim-cpu-0")
    with Connection(daemon.socket) as monitor:
        reply = monitor.ok(type="monitor")
    assert {series["gpu"] for series in reply["metrics"]} == {"sim-0", "sim-1"}
    faults.set("cpu 0", "sentinel 0 temperature")
    wait_for(lambda: Reel.of_live_run(daemon, "job").of("device_gap"), "the CPU's gap")
    daemon.ctl("stop", "job")

    reel, report = Recorded(daemon, "job"), daemon.report("job")
    assert {(part["id"], part["kind"]) for part in beside_host(reel, "component")} == {
        ("sim-cpu-0", "cpu")}
    assert {gap["device"] for gap in reel.of("device_gap")} == {"sim-cpu-0"}
    assert gpus_named(reel) == {"sim-1"}
    (gpu,) = report["gpus"]
    assert report["energy_j"] == gpu["energy_j"] > 0


def test_the_load_of_outside_processes_is_one_nameless_series(daemon, faults):
    daemon.ctl("start", "job")
    daemon.ctl("start", "neighbour")
    own, first, second = (Application(daemon).join(name).process.pid
                          for name in ("job", "neighbour", "neighbour"))
    faults.set(f"process 0 {own} 1e9 0.4", f"process 1 {own} 1e9 0.4",
               f"process 0 {first} 1e9 0.125", f"process 0 {second} 1e9 0.25")
    await_values(daemon, "job", "outside.busy", "sim-0")
    daemon.ctl("stop", "job")

    reel = Recorded(daemon, "job")
    assert values(reel, "outside.busy", None) == {0.375}
    assert [(each["gpu"], each["metrics"]["outside.busy"]["max"])
            for each in daemon.report("job")["components"] if each["kind"] == "outside"] == [
        ("sim-0", 0.375)]
    assert {(series["device"], series.get("pid"), series.get("process"))
            for series in beside_host(reel, "device_series")} == {("sim-0", None, None)}
    assert {series["pid"] for series in reel.of("series") if "pid" in series} == {own}


def test_an_excerpt_keeps_other_devices_samples_only_around_its_window(make_daemon, faults, folder):
    faults.set("cpu 0")
    daemon = make_daemon(env=faults.env).start()
    daemon.ctl("start", "job")
    wait_for(lambda: daemon.report("job")["recorded_s"] > 3)
    daemon.ctl("stop", "job")
    daemon.ctl("export", "job", "--to", "0.2s", "-o", folder / "cut.reel")
    whole, cut = Recorded(daemon, "job"), Reel(folder / "cut.reel")
    assert 0 < len(cut.device_samples("busy")) < len(whole.device_samples("busy"))


def test_a_process_that_joins_late_was_never_outside(daemon, faults):
    Application(daemon).join("job")
    late = Application(daemon)
    faults.set(f"process 0 {late.process.pid} 1e9 0.5", f"process 0 {os.getppid()} 1e9 0.25")
    with Connection(daemon.socket) as monitor:
        for _ in range(3):
            monitor.ok(type="monitor")
    late.join("job")
    await_values(daemon, "job", "outside.busy", "sim-0")
    daemon.ctl("stop", "job")
    assert values(Recorded(daemon, "job"), "outside.busy", None) == {0.25}
