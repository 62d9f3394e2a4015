"""Python's ranges on a real GPU's clock, judged by the kernels that CUPTI traces."""
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from from_docs import rows
from harness import BUILD
from recorded import Recorded

JOBS = [sys.executable, Path(__file__).with_name("spanned_jobs.py")]


def by_name(report):
    return {entry["name"]: entry for entry in report["ranges"]}


def record_loop(daemon, name, rows):
    result = daemon.ctl("run", "--session", name, "--trace", "cuda", "--start-paused", "--",
                        *JOBS, "loop", rows)
    print(result.stderr)
    if "TEST_KEEP" in os.environ:
        shutil.copy(daemon.reel(name), Path(os.environ["TEST_KEEP"], f"spans-{name}.reel"))
    return json.loads(result.stdout)["steps"], daemon.report(name)


@pytest.fixture(scope="module")
def loop(daemon):
    """A step takes about 20 ms, as a sample of power does, so its phases' energy is unresolved."""
    return record_loop(daemon, "loop", "16384")


@pytest.fixture(scope="module")
def long_loop(daemon):
    return record_loop(daemon, "long", "98304")


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_spans_agree_with_traced_kernels(loop, phase):
    steps, report = loop
    entry = by_name(report)[phase]
    print({key: entry[key] for key in entry if key.startswith("gpu_")})
    assert entry["gpu_span_count"] == steps and report["dropped_events"] == 0
    assert entry["gpu_span_s"] == pytest.approx(entry["gpu_s"], rel=0.03)
    assert entry["energy_j"] == entry["gpu_span_energy_j"] and entry["energy_complete"]
    assert entry["energy_j"] == pytest.approx(entry["gpu_energy_j"], abs=entry["energy_error_j"])


@pytest.mark.parametrize("phase", ["forward", "backward"])
def test_resolved_spans_have_the_energy_of_their_kernels(long_loop, phase):
    entry = by_name(long_loop[1])[phase]
    print({key: entry[key] for key in entry if key.startswith("gpu_")})
    assert entry["energy_resolved"]
    assert entry["gpu_span_energy_j"] == pytest.approx(entry["gpu_energy_j"], rel=0.03)


def test_spans_begin_where_their_first_kernels_do(daemon, loop):
    reel = Recorded(daemon, "loop")
    spans, kernels = ([row for each in reel.of(kind) for row in rows(each, "launches", "starts")]
                      for kind in ("spans", "kernels"))
    errors = [start - min(kernel for kernel in kernels if kernel[0] >= launch)[1]
              for launch, start in spans]
    print(f"{min(errors) / 1e3:.0f} to {max(errors) / 1e3:.0f} us from their first kernels; "
          f"the host was up to {max(start - launch for launch, start in spans) / 1e6:.0f} ms ahead")
    assert max(map(abs, errors)) < 2e6


@pytest.fixture(scope="module")
def hazards(daemon):
    env = daemon.env(GPUREEL_LIBRARY=BUILD / "lib/libgpureel.so.1")
    return json.loads(subprocess.check_output([*JOBS, "hazards"], env=env))


def test_spans_start_no_gpu_and_break_no_capture_or_compilation(hazards):
    assert hazards["found"] == dict.fromkeys(hazards["found"], True)
    assert {entry["name"]: entry["gpu_span_count"] for entry in hazards["report"]["ranges"]} == {
        "no GPU yet": None, "no context yet": None, "inside": None, "around": 1, "beside": 2,
        "replay": 1, "before": 1, "compiled": 4}
    assert hazards["report"]["dropped_events"] == 0


def test_a_session_traces_a_gpu_that_was_started_before(hazards):
    assert by_name(hazards["late"])["product"]["gpu_s"] > 0
