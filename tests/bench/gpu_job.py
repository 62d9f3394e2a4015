"""Loads the first visible GPU with PyTorch for gpu.py, until it is killed.

    gpu_job.py varied   phases of compute, memory traffic, uploads and rest, which take memory and
                        give it back, so that every sensor moves
    gpu_job.py steady   equal steps of matrix products, each queued while the one before runs

After each step it writes a line with the time, in seconds of CLOCK_MONOTONIC.
"""
import itertools
import random
import sys
import time

import torch


def varied():
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    host = torch.empty(64 << 20, dtype=torch.uint8, pin_memory=True)
    phases = itertools.cycle([lambda _: torch.mm(matrix, matrix), lambda block: block.add_(1),
                              lambda _: torch.mm(matrix, matrix), lambda _: time.sleep(0.01),
                              lambda block: block[:len(host)].copy_(host)])
    chance = random.Random(1)

    def step():
        block = torch.empty(chance.randint(1, 32) << 27, dtype=torch.uint8, device="cuda")
        phase, end = next(phases), time.monotonic() + chance.uniform(0.1, 1.5)
        while time.monotonic() < end:
            phase(block)
            torch.cuda.synchronize()
        del block
        torch.cuda.empty_cache()
    return step


def steady():
    # Tensor cores meet the power limit, and then the clock wanders by more than we look for.
    matrix = torch.zeros(2048, 2048, device="cuda", dtype=torch.float32)
    queued = []

    def step():
        for _ in range(50):
            torch.mm(matrix, matrix)
        queued.append(torch.cuda.Event())
        queued[-1].record()
        if len(queued) > 1:
            queued.pop(0).synchronize()
    return step


def main():
    step = {"varied": varied, "steady": steady}[sys.argv[1]]()
    while True:
        step()
        print(time.monotonic(), flush=True)


main()
