"""What holds for kernels whichever runtime launches them."""
import json
import shutil

import pytest

from annotated import ADAPTERS
from from_docs import Reel, rows
from harness import GPUREEL, wait_for
from launching import ENVIRONMENTS, Launcher, counts
from made_reel import by_name

# Of bringing a device's clock to ours, on a host that may preempt at any point.
CALIBRATION_NS = 20_000_000


@pytest.fixture(params=ENVIRONMENTS)
def launcher(request, daemon):
    return Launcher(daemon, request.param)


def test_the_variable_gives_exactly_the_trials_with_others_in_flight(launcher):
    found = launcher.run("hold warm=5 collect=1 trial=7 collect=0 warm=3 collect=1 trial=1 collect "
                         "warm=1 finish", "--start-paused")
    assert counts(found) == {"trial": 8} and found["dropped_events"] == 0
    assert "trial" in launcher.result.stderr or "no summary" in launcher.result.stderr


def test_itt_gives_exactly_the_trials(launcher):
    found = launcher.run("hold warm=5 itt-resume trial=7 itt-pause warm=3 finish", "--start-paused")
    assert counts(found) == {"trial": 7} and found["dropped_events"] == 0


def test_resume_from_outside_gives_exactly_the_trials(launcher, daemon):
    launcher.start("hold warm=5 wait trial=7 wait warm=3 finish", "--start-paused")
    for verb in "resume", "pause":
        daemon.ctl(verb, "job")
        launcher.go_on()
    assert counts(daemon.report("job")) == {"trial": 7}


def test_thousands_of_toggles_leave_whole_records(launcher):
    found = launcher.run("toggle=2000 finish", "--start-paused")
    assert counts(found) == {"trial": 2000}
    assert found["dropped_events"] == 0 and found["warnings"] == []


@pytest.mark.parametrize("runtime, size, pinned", [
    ("cuda", 6, 0), ("hip", 6, -1), ("level-zero", 1, 0), ("opencl", 4, -1)])
def test_a_copy_has_its_bytes_and_what_the_runtime_tells_of_pinning(daemon, runtime, size, pinned):
    Launcher(daemon, runtime).run("copy trial=1 finish")
    assert Reel(daemon.reel("job")).transfers() == [("copy to device", size, pinned)]


def test_a_range_gets_its_kernels_wherever_they_ran(launcher, daemon):
    found = launcher.run("hold push=step push=forward slow=2 pop push=update trial=1 copy pop pop "
                         "warm=1 push=waiting finish pop")
    ranges, kernels = by_name(found["ranges"]), by_name(found["kernels"])
    assert counts(found) == {"slow": 2, "trial": 1, "warm": 1}
    assert counts(found, "copies") == {"copy to device": 1}
    slow, trial = kernels["slow"]["total_s"], kernels["trial"]["total_s"]
    assert ranges["forward"]["gpu_s"] == pytest.approx(slow, rel=0.01) and slow > 0.005
    assert ranges["update"]["gpu_s"] == pytest.approx(trial)
    assert ranges["step"]["gpu_s"] == pytest.approx(slow + trial, rel=0.01)
    assert ranges["waiting"]["gpu_s"] == 0

    reel = Reel(daemon.reel("job"))
    (since, until), = [(start, end) for name, start, end, *_ in reel.ranges() if name == "waiting"]
    ran = [row for record in reel.of("kernels") for row in rows(record, "starts", "durations")]
    assert len(ran) == 4
    assert all(since - CALIBRATION_NS < start <= start + length < until + CALIBRATION_NS
               for start, length in ran)


def test_kernels_in_flight_at_the_end_count_as_dropped(launcher):
    for ending in "", "vanish":
        found = launcher.run(f"hold trial=3 {ending}")
        assert counts(found) == {} and found["dropped_events"] == 3


def test_calls_have_their_results_and_a_refused_launch_is_no_kernel(launcher):
    found = launcher.run("trial=3 fail finish", "--trace", "calls")
    assert counts(found) == {"trial": 3} and found["dropped_events"] == 0
    name, code = {"opencl": ("clEnqueueNDRangeKernel", -53), "cuda": ("cudaLaunchKernel", 400),
                  "level-zero": ("zeCommandListAppendLaunchKernel", 0x78000005),
                  "hip": ("hipLaunchKernel", 98)}[launcher.runtime]
    assert by_name(found["calls"])[name]["results"] == {"0": 3, str(code): 1}
    assert f"1 × {code}" in launcher.daemon.ctl("report", "job").stdout
    assert launcher.run("trial=1 finish")["calls"] == []


def test_a_late_follow_names_the_gpu_and_every_kernel(launcher, daemon):
    launcher.start("warm=2 finish wait trial=2 copy finish")
    wait_for(lambda: counts(daemon.report("job")), "the first kernels")
    follower = daemon.spawn(GPUREEL, "--json", "follow", "job")
    news = [json.loads(follower.stdout.readline())]
    launcher.go_on()
    news += map(json.loads, follower.stdout)

    gpus, names, seen = {}, set(), []
    for item in news:
        if item["type"] == "gpu":
            gpus[item["id"]] = item["name"]
        elif item["type"] == "name":
            names.add(item["name"])
        elif item["type"] in ("kernel", "copy"):
            assert gpus[item["gpu"]] and item["name"] in names
            seen.append((item["type"], item["name"]))
    assert "warm" in names
    assert sorted(seen) == [("copy", "copy to device"), ("kernel", "trial"), ("kernel", "trial")]

    (device,) = daemon.report("job")["devices"]
    assert device["name"] == gpus[device["id"]]
    assert device["sampled"] == (launcher.runtime != "opencl")


def test_a_nested_run_records_once(launcher, daemon):
    daemon.ctl("run", "--session", "outer", "--trace", f"{launcher.runtime},{launcher.runtime}",
               "--", GPUREEL, *launcher.arguments("trial=3 finish", []), env=launcher.env)
    assert counts(daemon.report("job")) == {"trial": 3} and counts(daemon.report("outer")) == {}


@pytest.mark.parametrize("runtime, library, variable", [
    ("opencl", "opencl", "OPENCL_LAYERS"),
    ("hip", "rocprofiler", "ROCP_TOOL_LIBRARIES"),
    ("level-zero", "level-zero", "LD_PRELOAD"),
])
def test_two_copies_of_an_adapter_record_once(daemon, folder, runtime, library, variable):
    launcher = Launcher(daemon, runtime)
    copy = shutil.copy(ADAPTERS / f"libgpureel-{library}.so", folder / "copy.so")
    env = {variable: f"{copy}:{copy}", "LD_LIBRARY_PATH": ADAPTERS.parent}
    assert counts(launcher.run("trial=3 finish", **env)) == {"trial": 3}
