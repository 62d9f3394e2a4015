"""A run begins, and keeps its program's events, while a driver is still starting."""
import pytest

from application import Application
from fake_amd import AmdCard
from fake_nvml import SYSTEM, FakeNvml, uuid
from harness import wait_for


@pytest.fixture
def nvml(folder):
    made = FakeNvml(folder, count=2)
    made.set(SYSTEM, nvmlInit_v2="wait")
    return made


@pytest.fixture
def daemon(make_daemon, host, nvml):
    return make_daemon(simulate=0, env=nvml.env, wrapper=host.wrapper).start()


def start_driver(daemon, nvml, name):
    nvml.set(SYSTEM, nvmlInit_v2=None)
    wait_for(lambda: any("power" in gpu["metrics"] for gpu in daemon.report(name)["gpus"]
                         if gpu["vendor"] == "nvidia"), "the first readings")


def test_a_program_that_ends_first_has_its_run_and_is_told_why_it_has_no_gpu(daemon):
    app = Application(daemon).join("job")
    app.ranges("step", 3)
    app.close()
    report = daemon.report("job")
    assert [(each["name"], each["count"]) for each in report["ranges"]] == [("step", 3)]
    assert report["energy_j"] is None and "still starting" in report["warnings"][0]


@pytest.mark.parametrize("gpus, env", [("1", {}), (None, {"CUDA_VISIBLE_DEVICES": uuid(1)})])
def test_the_chosen_gpu_is_recorded_once_the_driver_is_up_even_after_a_restart(
        daemon, nvml, gpus, env):
    app = Application(daemon, env=env).join("job", gpus=gpus)
    daemon.kill()
    daemon.start()
    app.ranges("step", 3)
    start_driver(daemon, nvml, "job")
    app.close()
    report = daemon.report("job")
    assert [gpu["id"] for gpu in report["gpus"]] == [uuid(1)] and not report["warnings"]
    assert report["ranges"][0]["count"] == 3


def test_a_command_starts_and_other_vendors_are_recorded_meanwhile(daemon, host, nvml):
    card = AmdCard(host, 0, 0x03)
    assert "still starting" in daemon.ctl("start", "job").stderr
    wait_for(lambda: [gpu["id"] for gpu in daemon.report("job")["gpus"] if gpu["energy_j"]]
             == [card.id], "the other vendor's readings")
    assert "still starting" in daemon.report("job")["warnings"][0]

    wait_for(lambda: daemon.report("job")["recorded_s"] > 4, "more time than the driver buffers")
    start_driver(daemon, nvml, "job")
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    late = {gap["gpu"] for gap in report["gaps"] if "still starting" in gap["reason"]}
    assert late == {uuid(0), uuid(1)} and not report["energy_complete"]


def test_a_gpu_that_turns_out_not_to_exist_is_named(daemon, nvml):
    app = Application(daemon).join("job", gpus="0,7")
    start_driver(daemon, nvml, "job")
    app.close()
    assert "no GPU '7'" in daemon.report("job")["warnings"][0]
