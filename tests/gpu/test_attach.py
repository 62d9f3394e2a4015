"""An unchanged PyTorch loop under `gpureel run`, judged by torch.profiler."""
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD

LOOP = [sys.executable, Path(__file__).with_name("annotated_training.py")]
PHASES = ["data", "forward", "backward", "optimizer", "log"]


def alone(*arguments):
    return json.loads(subprocess.check_output([*LOOP, *arguments]))


def attached(daemon, name, options, *arguments):
    result = daemon.ctl("run", "--session", name, *options.split(), "--", *LOOP, *arguments)
    print(result.stderr)
    if "TEST_KEEP" in os.environ:
        shutil.copy(daemon.reel(name), Path(os.environ["TEST_KEEP"], f"{name}.reel"))
    return json.loads(result.stdout), daemon.report(name)


@pytest.fixture(scope="module")
def traced(daemon):
    return attached(daemon, "train", "--trace cuda --start-paused", "bracketed",
                    BUILD / "lib/libgpureel.so.1")


def test_kernels_agree_with_torch_profiler(traced, gpu):
    (_, found), expected = traced, alone("profiled")
    total_s = sum(kernel["total_s"] for kernel in found["kernels"])
    print(f"{sum(kernel['count'] for kernel in found['kernels'])} kernels in {total_s:.4f} s; "
          f"torch.profiler has {sum(expected['counts'].values())} in {expected['total_s']:.4f} s")
    assert {kernel["name"]: kernel["count"] for kernel in found["kernels"]} == expected["counts"]
    assert total_s == pytest.approx(expected["total_s"], rel=0.02)
    assert found["dropped_events"] == 0
    assert [(device["id"], device["sampled"]) for device in found["devices"]] == [(gpu, True)]


def test_phases_that_do_not_synchronise_get_their_kernels(traced):
    told, found = traced
    ranges = {entry["name"]: entry for entry in found["ranges"]}
    assert {ranges[name]["count"] for name in ["step", *PHASES]} == {told["steps"]}
    assert sum(ranges[name]["gpu_s"] for name in PHASES) == pytest.approx(ranges["step"]["gpu_s"],
                                                                          rel=0.01)
    assert ranges["step"]["gpu_s"] == pytest.approx(
        sum(kernel["total_s"] for kernel in found["kernels"]), rel=0.01)
    assert ranges["backward"]["gpu_s"] > ranges["forward"]["gpu_s"] > 0
    assert ranges["optimizer"]["gpu_s"] > 0 and ranges["log"]["gpu_s"] == 0
    assert 0 < ranges["forward"]["gpu_energy_j"] < ranges["backward"]["gpu_energy_j"]
    assert ranges["backward"]["gpu_energy_j"] < ranges["step"]["gpu_energy_j"] < found["energy_j"]


def test_joules_per_token(traced, daemon):
    told, found = traced
    per = daemon.report("train", "--per", "tokens")["per"]
    print(per)
    assert per["energy_j_per"] == pytest.approx(found["energy_j"] / told["tokens"])
    assert 50 < found["energy_j"] / found["recorded_s"] < 1500


@pytest.mark.parametrize("name, options", [("plain", ""), ("cuda", "--trace cuda")])
def test_a_whole_run_has_its_ranges_and_only_if_asked_its_kernels(daemon, name, options):
    _, found = attached(daemon, name, options, "timed")
    assert {entry["name"] for entry in found["ranges"]} >= {"step", *PHASES}
    assert bool(found["kernels"]) == bool(options) and found["dropped_events"] == 0


def test_graphs_copies_calls_and_a_second_profiler(daemon):
    told, found = attached(daemon, "graph", "--trace cuda,calls --start-paused", "graphed")
    assert told == {"first": 12, "total": 12 << 20}
    assert [kernel["count"] for kernel in found["kernels"]] == [10, 10]
    assert [(copy["name"], copy["count"]) for copy in found["copies"]] == [("copy to host", 1)]
    results = {call["name"]: call["results"] for call in found["calls"]}
    assert results["cudaGraphLaunch"] == {"0": 10}
    assert found["ranges"][0]["gpu_s"] > 0 and found["dropped_events"] == 0
