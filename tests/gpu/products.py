"""Work of known size, each kind in an NVTX range. Prints each range's operations and bytes."""
import json
import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

RANGE_S = 0.1
truth = {}


def repeat(name, work, flop=None, traffic=None, seconds=RANGE_S):
    work()
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    torch.cuda.synchronize()
    count = round(seconds / (time.perf_counter() - start)) + 1
    with torch.cuda.nvtx.range(name):
        for _ in range(count):
            work()
        torch.cuda.synchronize()
    time.sleep(0.01)
    truth[name] = {"count": count, "flop": flop, "bytes": traffic}


def product(size, dtype, tf32=False):
    operand = torch.randn(size, size, device="cuda", dtype=dtype)
    result = torch.empty_like(operand)

    def work():
        torch.backends.cuda.matmul.allow_tf32 = tf32
        torch.mm(operand, operand, out=result)
    return work


# An odd size makes cuBLAS take a kernel that was written for earlier GPUs.
for name, size, *kind in [
        ("bf16", 8192, torch.bfloat16), ("fp16", 8192, torch.half), ("fp32", 4096, torch.float),
        ("tf32", 8192, torch.float, True), ("fp64", 4096, torch.double),
        ("odd bf16", 2047, torch.bfloat16), ("less odd bf16", 2046, torch.bfloat16),
        ("odd tf32", 2047, torch.float, True), ("short bf16", 1024, torch.bfloat16)]:
    repeat(name, product(size, *kind), 2 * size**3)

integers = torch.ones(4096, 4096, device="cuda", dtype=torch.int8)
repeat("int8", lambda: torch._int_mm(integers, integers.t()), 2 * 4096**3)

heads = torch.randn(8, 16, 2048, 128, device="cuda", dtype=torch.bfloat16)
for backend in SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION:
    with sdpa_kernel(backend):
        repeat(backend.name,
               lambda: torch.nn.functional.scaled_dot_product_attention(heads, heads, heads),
               4 * 2048 * heads.numel())

first, second, sums = (torch.ones(1 << 25, device="cuda") for _ in range(3))
repeat("add", lambda: torch.add(first, second, out=sums), traffic=12 * sums.numel())

# These products take under 0.2 ms each, and no other range has their kernels.
parts = [product(3072, torch.half), lambda: torch.add(first, second, out=sums),
         product(1536, torch.double), sums.zero_]
repeat("in turn", lambda: [part() for part in parts], seconds=1)
print(json.dumps(truth))
