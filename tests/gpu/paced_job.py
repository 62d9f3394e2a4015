"""Usage: paced_job.py upload|compute WORK_S PERIOD_S

Works for the first part of every period, until its input ends. It prints a line when it is ready,
and at the end what it did in a second: bytes that it uploaded, or seconds that it computed.
"""
import select
import sys
import time

import torch

kind, work_s, period_s = sys.argv[1], float(sys.argv[2]), float(sys.argv[3])
matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
host = torch.empty(128 << 20, dtype=torch.uint8, pin_memory=True)
device = torch.empty_like(host, device="cuda")


def step():
    began = time.monotonic()
    if kind == "upload":
        device.copy_(host, non_blocking=True)
    else:
        for _ in range(4):
            torch.mm(matrix, matrix)
    torch.cuda.synchronize()
    return len(host) if kind == "upload" else time.monotonic() - began


step()
print("ready", flush=True)
start = due = time.monotonic()
done = 0
while not select.select([sys.stdin], [], [], max(due - time.monotonic(), 0))[0]:
    while time.monotonic() < due + work_s:
        done += step()
    due += period_s
print(done / (due - start))
