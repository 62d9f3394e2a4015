"""An ordinary PyTorch training loop, with NVTX ranges and DataLoader workers, that knows nothing of
gpureel. It prints what it found as JSON. Its argument chooses among the functions at the end."""
import collections
import ctypes
import json
import statistics
import sys
import time

import torch
from torch.cuda import nvtx

VOCABULARY = 8192
STEPS = 120


class Trainer:
    def __init__(self, width=1024, layers=8, batch=32, length=512):
        torch.manual_seed(1)
        layer = torch.nn.TransformerEncoderLayer(width, 16, 4 * width, batch_first=True)
        self.model = torch.nn.Sequential(torch.nn.Embedding(VOCABULARY, width),
                                         torch.nn.TransformerEncoder(layer, layers),
                                         torch.nn.Linear(width, VOCABULARY)).cuda()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4)
        texts = torch.randint(VOCABULARY, (400 * batch, length))
        self.batches = iter(torch.utils.data.DataLoader(texts, batch, num_workers=2,
                                                        pin_memory=True))
        self.tokens = batch * length
        self.steps(5)

    def step(self):
        with nvtx.range("data"):
            text = next(self.batches).cuda(non_blocking=True)
        with nvtx.range("forward"), torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(self.model(text).flatten(0, 1), text.flatten())
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("optimizer"):
            self.optimizer.step()
            self.optimizer.zero_grad()
        with nvtx.range("log"):
            return loss.item()

    def steps(self, count, after=lambda: None):
        for _ in range(count):
            with nvtx.range("step"):
                self.step()
            after()
        torch.cuda.synchronize()

    def step_time(self, count):
        ends = []
        self.steps(count, lambda: ends.append(time.perf_counter()))
        return statistics.median(later - earlier for earlier, later in zip(ends, ends[1:]))


def profiled():
    """The kernels that torch.profiler sees."""
    trainer = Trainer()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        trainer.steps(STEPS)
    kernels = [event for event in profiler.profiler.kineto_results.events()
               if event.device_type() == torch.autograd.DeviceType.CUDA
               and not event.is_user_annotation()
               and not event.name().startswith(("Memcpy", "Memset"))]
    return {"counts": collections.Counter(kernel.name() for kernel in kernels),
            "total_s": sum(kernel.duration_ns() for kernel in kernels) / 1e9}


def bracketed(library):
    """The same steps between cudaProfilerStart and Stop. Only the count of tokens is added."""
    trainer, count = Trainer(), ctypes.CDLL(library).gpureel_count
    with torch.cuda.profiler.profile():
        trainer.steps(STEPS, lambda: count(b"tokens", ctypes.c_double(trainer.tokens)))
    trainer.steps(2)
    return {"tokens": STEPS * trainer.tokens, "steps": STEPS}


def timed():
    return {"step_s": Trainer().step_time(60)}


def graphed():
    """Replays a graph of two kernels ten times, and then uses torch.profiler."""
    numbers, graph = torch.ones(1 << 20, device="cuda"), torch.cuda.CUDAGraph()
    numbers.add_(1).mul_(1)
    with torch.cuda.graph(graph):
        numbers.add_(1).mul_(1)
    with torch.cuda.profiler.profile(), nvtx.range("replay"):
        for _ in range(10):
            graph.replay()
        first = numbers[0].item()
    time.sleep(0.6)
    with torch.profiler.profile():
        total = numbers.sum().item()
    return {"first": first, "total": total}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
