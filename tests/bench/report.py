"""The time and memory of `gpureel report`, on made-up reels that take up to 3 GB in TMPDIR."""
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from rows import judge, main, show

from harness import GPUREEL, Daemon, program
from made_reel import MadeReel, frame

DAY_S = 86400
DAY_RANGES = 10**6
GPUS = 8
MEAN_WATTS = (300 + 2 * 500) / 3
ROUNDS = 3
WEEK_RANGES = 200 * 10**6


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


def tool_run(*args):
    """One call's output, time, CPU time and peak megabytes. The kernel counts a parent's peak
    towards its child's, so a parent as small as time(1) has to start the tool."""
    with tempfile.NamedTemporaryFile("r") as usage:
        began = time.monotonic()
        text = subprocess.check_output(["time", "-o", usage.name, "-f", "%U %S %M", GPUREEL, *args])
        user_s, system_s, peak_kib = map(float, usage.read().split())
    return text, time.monotonic() - began, user_s + system_s, peak_kib * 1024 / 1e6


def report_run(folder, seconds, ranges, hosts):
    text, *costs = tool_run("report", "--json", folder)
    found = json.loads(text)
    assert found["warnings"] == [] and len(found["hosts"]) == hosts
    assert abs(found["energy_j"] / (hosts * GPUS * seconds * MEAN_WATTS) - 1) < 1e-3
    assert abs(sum(each["count"] for each in found["ranges"]) / (hosts * ranges) - 1) < 1e-3
    return costs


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
    case(4, 200, "nvidia", DAY_S)


def day_full():
    """The same with every metric each 100 ms."""
    case(4, 200, "full", DAY_S)


def ten_days():
    """Ten times the day."""
    ten_s = case(40, 500, "nvidia", 10 * DAY_S)
    judge("against one day", ten_s / measure("nvidia", DAY_S)[1], "x", at_most=10)


def hosts():
    """An hour of 256 such hosts."""
    case(60, 1000, "nvidia", 3600, 256)


def follow_start(reel):
    """The time that `follow` takes over a reel that has just stopped."""
    daemon = Daemon(reel.parent / "daemon")
    daemon.reel("bench").parent.mkdir(parents=True, mode=0o700)
    os.link(reel, daemon.reel("bench"))
    try:
        daemon.start()
        began = time.monotonic()
        assert "stopped" in daemon.ctl("follow", "bench").stdout
        return time.monotonic() - began
    finally:
        daemon.close()


def week():
    """A week of 8 GPUs and 200 million ranges: the slowest of three minutes, and the whole."""
    minutes = [("--to", "1m"), ("--from", "3d", "--to", "3d1m"), ("--from", "-1m")]
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        reels_make(folder, "nvidia", 7 * DAY_S, WEEK_RANGES, 1)
        reel = folder / "0.reel"
        show("reel", reel.stat().st_size / 1e6, "MB")
        for form in ("report", "csv", "chrome", "perfetto", "sqlite", "html", "reel"):
            verb = ("export", "--format", form, "--force", "-o", folder / "minute.out")
            calls = [tool_run(*(("report",) if form == "report" else verb), reel, *minute)
                     for minute in minutes]
            judge(f"a minute, {form}: time", max(call[1] for call in calls), "s", under=0.5)
            judge(f"a minute, {form}: peak memory", max(call[3] for call in calls), "MB", under=50)
        (folder / "minute.out").unlink()
        wall_s, _, peak_mb = report_run(folder, 7 * DAY_S, WEEK_RANGES, 1)
        show("the whole: time", wall_s, "s")
        judge("the whole: peak memory", peak_mb, "MB", under=1000)
        judge("follow starts", follow_start(reel), "s", under=0.5)


main(day, day_full, ten_days, hosts, week)
