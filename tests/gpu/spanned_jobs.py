"""Programs whose ranges are timed on the GPU's clock: spanned_jobs.py loop ROWS | hazards | cost.
Each prints what it found, as JSON."""
import contextlib
import ctypes
import json
import sys
import threading
import time
from pathlib import Path

# An installed package, such as a wheel, comes first.
sys.path.append(str(Path(__file__).resolve().parents[2] / "libclient/python"))
import gpureel  # noqa: E402
import torch  # noqa: E402

STEPS = 60
PAIRS, BLOCK_STEPS = 20, 10


def timed(name):
    return gpureel.range(name, gpu=True)


def training(batch):
    """Gives a step that the GPU takes far longer over than the host, and that never waits. With a
    batch of zeros, the weights are zeros too."""
    layers = [each for _ in range(8) for each in (torch.nn.Linear(4096, 4096), torch.nn.GELU())]
    model = torch.nn.Sequential(*layers).to(batch)
    for weights in model.parameters() if not batch.any() else ():
        weights.data.zero_()

    def step(phase):
        with phase("step"):
            with phase("forward"):
                loss = model(batch).square().mean()
            with phase("backward"):
                loss.backward()
            model.zero_grad()

    for _ in range(5):
        step(contextlib.nullcontext)
    torch.cuda.synchronize()
    return step


def loop(rows):
    step = training(torch.randn(int(rows), 4096, device="cuda", dtype=torch.bfloat16))
    with gpureel.recording():
        for _ in range(STEPS):
            step(timed)
        torch.cuda.synchronize()
    return {"steps": STEPS}


def linger_in_a_capture():
    """Meanwhile earlier spans end, and another thread makes one."""
    def beside():
        with timed("beside"):
            pass

    thread = threading.Thread(target=beside)
    thread.start()
    thread.join()
    time.sleep(0.2)


def capture_by_pytorch(_):
    graph, total = torch.cuda.CUDAGraph(), torch.zeros(1, device="cuda")
    total += 1
    with timed("around"), torch.cuda.graph(graph):
        with timed("inside"):
            total += 1
        linger_in_a_capture()
    with timed("replay"):
        graph.replay()
    return total.item() == 2


def capture_by_the_driver(matrix):
    """In the global mode, which forbids other threads to ask about events."""
    driver, graph = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    stream = ctypes.c_void_p(torch.cuda.Stream().cuda_stream)
    with timed("before"):
        for _ in range(10):
            matrix @ matrix
    assert driver.cuStreamBeginCapture_v2(stream, 0) == 0
    linger_in_a_capture()
    return driver.cuStreamEndCapture(stream, ctypes.byref(graph)) == 0


def compiled(matrix):
    @gpureel.range("decorated", gpu=True)
    def inner(x):
        return x.cos()

    def outer(x):
        with gpureel.range("plain"), timed("in the graph"):
            return inner(x.sin())

    function = torch.compile(outer, backend="cudagraphs", fullgraph=True)
    for _ in range(4):
        with timed("compiled"):
            result = function(matrix)
    return torch.allclose(result, matrix.sin().cos())


def hazards():
    with gpureel.session("hazards") as run:
        with timed("no GPU yet"):
            found = {"left the GPU alone": not torch.cuda.is_initialized()}
        torch.cuda.get_device_name()
        with timed("no context yet"):
            found["made no context"] = not torch._C._cuda_hasPrimaryContext(0)
        matrix = torch.randn(4096, 4096, device="cuda")
        for hazard in capture_by_pytorch, capture_by_the_driver, compiled:
            found[hazard.__name__] = hazard(matrix)
        torch.cuda.synchronize()
    with gpureel.session("late", trace="cuda") as late, timed("product"):
        matrix @ matrix
        torch.cuda.synchronize()
    return {"found": found, "report": run.report(), "late": late.report()}


def cost():
    """The seconds that blocks of steps take with spans and with no ranges, by turns."""
    # At the power limit, which zeros on the plain units do not meet, the clock would wander.
    step = training(torch.zeros(1024, 4096, device="cuda"))

    def block(phase):
        start = time.perf_counter()
        for _ in range(BLOCK_STEPS):
            step(phase)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    with gpureel.session("cost") as run:
        orders = [(timed, contextlib.nullcontext)[::1 if turn % 2 else -1] for turn in range(PAIRS)]
        pairs = [{phase: block(phase) for phase in order} for order in orders]
        start = time.process_time()
        for _ in range(5000):
            with timed("empty"):
                pass
        time.sleep(0.1)
        span_s = (time.process_time() - start) / 5000
    return {"pairs": [(pair[timed], pair[contextlib.nullcontext]) for pair in pairs],
            "steps": BLOCK_STEPS, "span_s": span_s, "report": run.report()}


if __name__ == "__main__":
    print(json.dumps({"loop": loop, "hazards": hazards, "cost": cost}[sys.argv[1]](*sys.argv[2:])))
