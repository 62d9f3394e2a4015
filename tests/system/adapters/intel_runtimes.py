"""The Level Zero adapter under Intel's own runtimes and a current loader, over a driver of ours.
Debian has neither, so only `./dev vendors` runs this file."""
import pytest

from harness import INTEL_RUNTIMES, program
from launching import Launcher, counts
from made_reel import by_name


@pytest.fixture
def launcher(daemon):
    return Launcher(daemon, "level-zero")


@pytest.fixture(params=["", "_v2"], ids=["v1", "v2"])
def unified(request, launcher):
    """Its adapters link a static loader, and import nothing of Level Zero's."""
    launcher.program = program("launcher-unified_runtime")
    adapter = f"{INTEL_RUNTIMES}/lib/libur_adapter_level_zero{request.param}.so.0"
    launcher.env = launcher.env | {"UR_ADAPTERS_FORCE_LOAD": adapter,
                                   "UR_LOADER_USE_LEVEL_ZERO_V2": int(request.param == "_v2")}
    return launcher


@pytest.mark.parametrize("queue", ["", "eventless", "any-order", "batched", "batched,any-order"])
def test_every_launch_of_the_unified_runtime_is_timed(unified, queue):
    found = unified.run("push=step slow=1 trial=20 cooperative pop copy fill finish", QUEUE=queue)
    assert counts(found) == {"slow": 1, "trial": 20, "cooperative": 1}
    assert counts(found, "copies") == {"copy to device": 1, "fill": 1}
    assert found["dropped_events"] == 0 and found["warnings"] == []
    slow = by_name(found["kernels"])["slow"]
    assert found["ranges"][0]["gpu_s"] >= slow["total_s"] >= 0.05
    assert (slow["grid"], slow["block"]) == ("4x3x2", "8x5x1")


@pytest.mark.parametrize("queue", ["", "batched"])
@pytest.mark.parametrize("graph", ["graph", "graph-any-order"])
def test_a_graph_of_the_unified_runtime_counts_at_each_replay(unified, graph, queue):
    found = unified.run(f"{graph} replay finish collect=1 replay replay replay finish",
                        "--start-paused", QUEUE=queue)
    assert counts(found) == {"trial": 3, "warm": 3} and found["dropped_events"] == 0


def test_a_profiled_queue_keeps_its_times(unified):
    found = unified.run("trial=1 finish slow=1 finish check-slow", QUEUE="profiled")
    assert counts(found) == {"trial": 1, "slow": 1} and found["dropped_events"] == 0


def test_each_launch_in_a_profiled_queue_is_timed_or_counted(unified):
    found = unified.run("trial=20 finish", QUEUE="profiled")
    assert counts(found)["trial"] + found["dropped_events"] == 20


def test_the_report_names_a_kernel_of_sycl(unified):
    unified.program = program("sycl-example")
    found = unified.run("")
    kernel, = found["kernels"]
    assert (kernel["short_name"], kernel["count"], kernel["grid"]) == ("AddFunctor", 3, "4x1x1")
    assert counts(found, "copies") == {"copy to device": 1} and found["dropped_events"] == 0


@pytest.mark.parametrize("events", ["", "counter"])
def test_the_later_ways_to_launch_are_timed(launcher, events):
    found = launcher.run(f"{events} arguments arguments parameters build append finish")
    assert counts(found) == {"arguments": 2, "parameters": 1, "trial": 1, "warm": 1}
    assert {(each["grid"], each["block"]) for each in found["kernels"]} == {("4x3x2", "8x5x1")}


def test_a_mutable_command_takes_the_name_of_its_new_kernel(launcher):
    found = launcher.run("build-mutable execute finish mutate execute finish execute finish")
    assert counts(found) == {"before": 1, "after": 2}
    assert by_name(found["kernels"])["after"]["grid"] is None
