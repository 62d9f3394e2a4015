"""The time and memory of `gpureel report`, on made-up reels that take up to 3 GB in TMPDIR."""
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from rows import judge, main, show

from harness import GPUREEL, program
from made_reel import MadeReel, frame

DAY_S = 86400
DAY_RANGES = 10**6
GPUS = 8
MEAN_WATTS = (300 + 2 * 500) / 3
ROUNDS = 3


def reels_make(folder, shape, seconds, ranges, hosts):
    """Hosts differ only in a header before the same recording."""
    first = folder / "0.reel"
    subprocess.run([program("bench-long-reel"), first, shape, str(seconds), str(ranges)],
                   check=True)
    for host in range(1, hosts):
        header = MadeReel(host=f"node{host}", id=None).header
        with open(first, "rb") as body, open(folder / f"{host}.reel", "wb") as reel:
            reel.write(frame([header]))
            shutil.copyfileobj(body, reel)


def report_run(folder, seconds, ranges, hosts):
    began = time.monotonic()
    with subprocess.Popen([GPUREEL, "report", "--json", folder], stdout=subprocess.PIPE) as tool:
        text = tool.stdout.read()
        usage = os.wait4(tool.pid, 0)[2]
    wall_s = time.monotonic() - began

    found = json.loads(text)
    assert found["warnings"] == [] and len(found["hosts"]) == hosts
    assert abs(found["energy_j"] / (hosts * GPUS * seconds * MEAN_WATTS) - 1) < 1e-3
    assert abs(sum(each["count"] for each in found["ranges"]) / (hosts * ranges) - 1) < 1e-3
    return wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measure(shape, seconds, hosts=1):
    """The reels' megabytes; and of the median round, its time, CPU time and peak megabytes."""
    ranges = DAY_RANGES * seconds // DAY_S
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        reels_make(folder, shape, seconds, ranges, hosts)
        rounds = sorted(report_run(folder, seconds, ranges, hosts) for _ in range(ROUNDS))
        return sum(reel.stat().st_size for reel in folder.iterdir()) / 1e6, *rounds[ROUNDS // 2]


def case(most_s, most_mb, *reels):
    size_mb, wall_s, cpu_s, peak_mb = measure(*reels)
    show("reels", size_mb, "MB")
    judge("time", wall_s, "s", under=most_s)
    show("CPU time", cpu_s, "s")
    judge("peak memory", peak_mb, "MB", under=most_mb)
    return wall_s


def day():
    """A day of 8 GPUs and a million ranges, each metric at its rate on an H200."""
    case(3, 200, "nvidia", DAY_S)


def day_full():
    """The same with every metric each 100 ms."""
    case(3, 200, "full", DAY_S)


def ten_days():
    """Ten times the day."""
    ten_s = case(30, 500, "nvidia", 10 * DAY_S)
    judge("against one day", ten_s / measure("nvidia", DAY_S)[1], "x", at_most=10)


def hosts():
    """An hour of 256 such hosts."""
    case(60, 1000, "nvidia", 3600, 256)


main(day, day_full, ten_days, hosts)
