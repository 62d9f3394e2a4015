"""Reels whose counters follow from kernels of known speed, as on an H100."""
import math
import random

from made_reel import MadeReel, ticks

MATRIX_PEAK, VECTOR_PEAK, MEMORY_PEAK = 1000e12, 60e12, 3e12
SETS = {"compute": ["compute.throughput", "matrix.active", "matrix.flops", "vector.active",
                    "vector.flops"],
        "memory": ["memory.read", "memory.write", "memory.throughput"]}
BF16, TF32, FP32 = "nvjet_tst_128x256", "sm90_xmma_gemm_f32f32_tf32f32", "ampere_sgemm_128x64"
UNTOLD, ADD = "triton_tem_fused_mm_0", "vectorized_elementwise_kernel<add>"

# Each kernel's length in µs, and its shares of the matrix units, the vector units and memory. A
# last share, of the instruction slots, may follow.
KERNELS = {BF16: (130, 0.8, 0, 0.2), ADD: (35, 0, 0.02, 0.9), TF32: (210, 0.7, 0, 0.3),
           FP32: (90, 0, 0.75, 0.1), UNTOLD: (60, 0.5, 0, 0.25)}


def counters_of(matrix, vector, memory, slots):
    return {"matrix.active": matrix, "matrix.flops": matrix * MATRIX_PEAK,
            "vector.active": vector, "vector.flops": vector * VECTOR_PEAK,
            "compute.throughput": max(matrix, vector, slots), "memory.throughput": memory,
            "memory.read": 0.75 * memory * MEMORY_PEAK, "memory.write": 0.25 * memory * MEMORY_PEAK}


def repeating(kernels=KERNELS, sets=SETS, traced=True, vendor="sim", model="Made GPU", end=0.6,
              **header):
    """A range `step` launches the kernels in turn, again and again. Samples are 1 ms long."""
    chance, rows, time = random.Random(1), [], 0.01
    shares = [[0, 0, 0, 0] for _ in ticks(0, end + 0.1, 0.001)]
    while time < end - 0.01:
        for name, (length_us, *own) in kernels.items():
            stop = time + round(length_us * chance.uniform(0.9, 1.1)) * 1e-6
            rows.append((name, time - 1e-6, time, stop))
            for sample in range(math.floor(1000 * time), math.ceil(1000 * stop)):
                part = min(1000 * stop, sample + 1) - max(1000 * time, sample)
                shares[sample] = [sum + part * share * chance.uniform(0.99, 1.01)
                                  for sum, share in zip(shares[sample], [*own, 0])]
            time = stop + 2e-6

    reel = MadeReel(**header).add("gpu", id="gpu-0", name=model, vendor=vendor)
    reel.gpus.add("gpu-0")
    times = ticks(0.001, end, 0.001)
    for metric in (metric for name in sets for metric in SETS[name]):
        unit = "FLOP/s" if "flops" in metric else "B/s" if metric[7:] in ("read", "write") else "1"
        reel.signal(metric, times, [counters_of(*each)[metric] for each in shares[:len(times)]],
                    unit=unit, decimals=4 if unit == "1" else -6, interval_ns=10**6,
                    window_ns=10**6)
    reel.ranges([("step", 0.0099, time)])
    return (reel.kernels(rows) if traced else reel).stop(end)
