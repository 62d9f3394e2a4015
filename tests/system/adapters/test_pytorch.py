"""The ranges that `--trace python` makes for PyTorch. tests/gpu has the scenes that need more than
Debian's PyTorch."""
import json
import sys

import pytest

from harness import BUILD
from python_scripts import PACKAGE
from python_traced import STEPS, Scenes, database, trace
from recorded import Recorded

NAP_S = 0.02
SCENES = ["plain", "workers", "accumulation", "optimizers", "closure", "evaluation",
          "recomputation", "scaler", "distributed", "annotated", "untouched"]


@pytest.mark.slow
def test_unannotated_loops_get_their_phases_and_keep_their_results(daemon):
    """It is one test, since each process that runs tests would import PyTorch for a fixture."""
    scenes = Scenes(daemon, "cpu", SCENES)
    for scene in SCENES:
        scenes.check(scene)
    assert not scenes.report["dropped_events"]

    def of(scene, wanted):
        return [row[1:] for row in scenes.ranges(scene) if row[0] == wanted]

    # A step runs from one optimizer's end to the next's, and the phases lie in it.
    ends = [end for *_, end in of("plain", "optimizer")]
    for (depth, start, end), before, after, loaded in zip(of("plain", "step"), ends, ends[1:],
                                                          of("plain", "data")[1:]):
        assert depth == 1 and before <= start <= loaded[1] and after <= end
        assert loaded[0] == 2 and loaded[2] - loaded[1] >= NAP_S

    # The passes in a closure are no part of the optimizer's time.
    for backward, optimizer in zip(of("closure", "backward"), of("closure", "optimizer")):
        assert backward[2] <= optimizer[1]

    # The program's ranges keep their nesting, and the steps, which cross them, give way.
    assert {(name, depth) for name, depth, *_ in scenes.ranges("annotated")} == {
        ("epoch", 1), ("iteration", 2), ("forward", 3), ("backward", 3), ("optimizer", 3),
        ("decorated", 3), ("step", 0)}

    # A loader's workers have stacks, and no ranges.
    pids = {line["pid"] for line in scenes.traced.values()}
    assert {pid for pid, in scenes.database.execute("SELECT pid FROM range_instances")} <= pids


def test_a_programs_own_step_stays_apart_from_ours(daemon):
    trace(daemon, sys.executable, "-Bc", f"""if True:
        import gpureel, torch
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1)
        optimizer.step()
        for _ in range({STEPS}):
            with gpureel.range("step"):
                optimizer.step()""", PYTHONPATH=PACKAGE)
    counts = dict(database(daemon).execute("SELECT name, count FROM ranges"))
    assert counts == {"step": STEPS, "torch:step": STEPS, "optimizer": STEPS + 1}


# Debian's PyTorch has no CUDA, so it is given a current stream of the fake driver's.
ON_FAKE_CUDA = """
import ctypes, importlib.machinery as machinery, json, sys, time
cuda = ctypes.CDLL(sys.argv[1])
cuda.pretend_work.restype = ctypes.c_int64

class WithCuda(machinery.SourceFileLoader):
    def find_spec(self, name, *_):
        if name == "torch":
            spec = machinery.PathFinder.find_spec(name)
            spec.loader = WithCuda(name, spec.origin)
            return spec

    def exec_module(self, torch):
        super().exec_module(torch)
        torch.version.cuda, torch._C._cuda_getCurrentRawStream = "12", lambda device: 0
sys.meta_path.insert(1, WithCuda("", ""))
import torch

class Model(torch.nn.Module):
    def forward(self):
        ends.append(cuda.pretend_work(50_000_000))
optimizer, ends = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1), []
with torch.autograd.profiler.record_function("before the GPU"):
    torch.cuda._initialized = True
    cuda.cuCtxSetCurrent(1)
for _ in range(6):
    Model()()
    optimizer.step()
events = cuda.pretend_events_recorded()
time.sleep(max(ends[-1] - time.clock_gettime_ns(time.CLOCK_BOOTTIME), 0) / 1e9)
for _ in range(100):
    with torch.autograd.profiler.record_function("idle"):
        pass
events = [events, cuda.pretend_events_recorded() - events]
cuda.pretend_capture(True)
with torch.autograd.profiler.record_function("captured"):
    time.sleep(0.4)
cuda.pretend_capture(False)
print(json.dumps([events, ends]))
"""


def test_ranges_are_timed_on_a_cuda_gpus_clock(daemon):
    driver = BUILD / "tests/cuda_tracing/libcuda.so.1"
    events, ends = json.loads(trace(daemon, sys.executable, "-c", ON_FAKE_CUDA, driver).stdout)
    assert events[0] <= 4 * STEPS  # the steps share the optimizer's
    assert events[1] < 100  # of 200 edges on an idle stream

    found = database(daemon)
    assert dict(found.execute("SELECT name, count(*) FROM span_instances GROUP BY name")) == {
        "forward": STEPS, "optimizer": STEPS, "step": STEPS - 1, "idle": 100}
    start = Recorded(daemon, "job").of("header")[0]["start"]
    spans = found.execute("""SELECT start_s + duration_s FROM span_instances
                             WHERE name = 'forward' ORDER BY start_s""").fetchall()
    for (measured,), end in zip(spans, ends):
        assert measured == pytest.approx((end - start) / 1e9, abs=0.025)
