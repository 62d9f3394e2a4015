"""A load for `gpureel calibrate -- python3 simulated_load.py FAULTS WATTS`, on simulated GPU 0."""
import sys
import time

# The simulator must know of a burst before it begins.
NOTICE_NS = 2_000_000


def now_ns():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


with open(sys.argv[1], "a", buffering=1) as faults:
    for line in sys.stdin:
        unix_offset = min(time.time_ns() - before for before in (now_ns() for _ in range(5)))
        start = now_ns() + NOTICE_NS
        end = start + round(float(line) * 1e9)
        faults.write(f"burst 0 {start} {end} {sys.argv[2]}\n")
        time.sleep(max(end - now_ns(), 0) / 1e9)
        print((start + unix_offset) / 1e9, (end + unix_offset) / 1e9, flush=True)
