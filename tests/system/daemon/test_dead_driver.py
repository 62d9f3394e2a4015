"""GPUs that cannot be listed when the daemon starts show in reports and in Prometheus."""
import pytest

from endpoint import Endpoint
from fake_host import FakeHost
from fake_nvml import DRIVER_NOT_LOADED, SYSTEM, VERSION_MISMATCH, FakeNvml, uuid
from harness import wait_for

NVIDIA, AMD, INTEL = 0x10de, 0x1002, 0x8086


@pytest.fixture
def host(folder):
    host = FakeHost(folder)
    yield host
    host.close()


def drivers(daemon):
    endpoint = Endpoint(daemon)
    try:
        page = endpoint.wait(lambda page: page.value("gpureel_up"))
    finally:
        endpoint.process.terminate()
        endpoint.process.communicate()
    return {labels["vendor"]: value for name, labels, value in page.series
            if name == "gpureel_driver_up"}


def record(daemon, *options):
    said = daemon.ctl("run", "--session", "job", "--json", *options, "--", "sleep", "0.3").stderr
    return daemon.report("job") | {"said": said}


@pytest.mark.parametrize("status, on_bus, down", [
    (VERSION_MISMATCH, False, True), (DRIVER_NOT_LOADED, True, True),
    (DRIVER_NOT_LOADED, False, False)])
def test_nvml_that_does_not_start_matters_where_there_is_a_gpu(make_daemon, host, folder, status,
                                                               on_bus, down):
    nvml = FakeNvml(folder)
    nvml.set(SYSTEM, nvmlInit_v2=status, nvmlInitWithFlags=status)
    if on_bus:
        host.add_pci("0000:1a:00.0", NVIDIA, 0x2335)
    daemon = make_daemon(simulate=0, env=nvml.env, wrapper=host.wrapper).start()
    assert drivers(daemon) == ({"nvidia": 0} if down else {})
    assert ("nvidia GPUs are not recorded: NVML cannot start" in record(daemon)["said"]) == down


@pytest.mark.parametrize("card, down", [
    (("0000:c1:00.0", AMD, 0x74a1), True), (("0000:c1:00.0", AMD, 0x74a1, "vfio-pci"), False),
    (("0000:00:02.0", INTEL, 0x4680), False)])
def test_a_total_lacks_another_vendors_dead_card(make_daemon, host, folder, card, down):
    host.add_pci(*card)
    daemon = make_daemon(simulate=0, env=FakeNvml(folder).env, wrapper=host.wrapper).start()
    assert drivers(daemon) == {"nvidia": 1} | ({"amd": 0} if down else {})
    report = record(daemon)
    assert report["energy_j"] > 0 and report["energy_complete"] != down
    assert record(daemon, "--gpus", "0")["energy_complete"]


def test_a_gpu_that_answers_late_has_one_row_with_its_gap(make_daemon, folder):
    nvml = FakeNvml(folder)
    nvml.set(1, nvmlDeviceGetHandleByIndex_v2="wait")
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    daemon.ctl("start", "job")
    wait_for(lambda: "nvidia-1" in {gap["gpu"] for gap in daemon.report("job")["gaps"]}, "its gap")
    nvml.set(1, nvmlDeviceGetHandleByIndex_v2=None)
    wait_for(lambda: all(gpu["energy_j"] for gpu in daemon.report("job")["gpus"]), "its energy")
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    assert [gpu["id"] for gpu in report["gpus"]] == [uuid(0), uuid(1)]
    assert {gap["gpu"] for gap in report["gaps"]} <= {uuid(0), uuid(1)}
