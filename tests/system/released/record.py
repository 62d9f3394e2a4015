"""Adds the folder of the built release, and never changes one that exists:

    cd tests/system && /usr/bin/python3 -m released.record
"""
import contextlib
import json
import os
import re
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import msgpack
import zstandard

from application import Application
from endpoint import Endpoint
from from_docs import Reel
from harness import BUILD, ROOT, Daemon
from made_reel import gpureel
from released import scenes
from released.conversation import outcome
from released.names import public_names
from released.outputs import exports_of, report_of
from released.tap import Tap
from sim_signals import Faults
from spooled import freeze_while_spooled, spool_of

DATA = ROOT / "tests/system/data"
REAL_REELS = ["h200-bursts", "h200-polled", "h200-varied"]

# Hides this machine's name, user, boot and uptime. Without a clock source the library keeps off
# the cycle counter, whose ticks mean nothing on another machine.
DISGUISE = """
hostname node7 && mount -n -t tmpfs none /sys/devices/system/clocksource &&
echo 00000000-0000-4000-8000-000000000001 >/sys/devices/system/clocksource/boot &&
mount -n --bind /sys/devices/system/clocksource/boot /proc/sys/kernel/random/boot_id &&
exec unshare --map-user=4242 --map-group=4242 "$@"
"""


def disguise():
    """Starts this program again, with the words that no fixture may hold."""
    uptime = int(float(Path("/proc/uptime").read_text().split()[0]))
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    private = [socket.gethostname(), boot, ROOT, BUILD, Path.home(), tempfile.gettempdir()]
    os.execvp("unshare", ["unshare", "--map-root-user", "--uts", "--mount", "--time",
                          f"--boottime={100_000 - uptime}", "--fork", "sh", "-c", DISGUISE, "sh",
                          sys.executable, "-m", __spec__.name, *map(str, private)])


def json_write(path, value):
    path.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def packed_write(path, value):
    path.write_bytes(zstandard.compress(msgpack.packb(value), 19))


def record_reels(folder, scratch):
    faults = Faults(scratch)
    with contextlib.closing(Daemon(scratch / "reels", env=faults.env).start()) as daemon:
        with contextlib.closing(Endpoint(daemon, "--dcgm")) as endpoint:
            json_write(folder / "names.json", public_names(daemon, faults, endpoint))
        shutil.copyfile(daemon.reel("eventful"), folder / "eventful.reel")

        scenes.launch(daemon, "traced", "--gpus", "all", "--metrics", "power,busy")
        shutil.copyfile(daemon.reel("traced"), folder / "traced.reel")

        scenes.pythonic(daemon)
        shutil.copyfile(daemon.reel("python"), folder / "python.reel")

        app = Application(daemon).join("live", gpus="0", metrics="power,energy,busy")
        scenes.annotate(app)
        freeze_while_spooled(daemon, "live", lambda: app.count("tokens", 1))
        shutil.copyfile(daemon.reel("live"), folder / "live.reel")
        shutil.copyfile(spool_of(daemon, "live"), folder / "live.reel.spool")

    with contextlib.closing(Daemon(scratch / "rolling", env=faults.env).start()) as daemon:
        scenes.rolling(daemon, faults, folder / "snapshot.reel")
        shutil.copyfile(daemon.reel("rolled"), folder / "rolled.reel")
        shutil.copyfile(daemon.reel("rolled-incident"), folder / "incident.reel")
        shutil.copyfile(scenes.calibrate(daemon), folder / "sensors")

    written = {record["type"] for path in folder.glob("*.reel*") for record in Reel(path).records}
    defined = set(re.findall(r'SCHEMA\("(\w+)"', (ROOT / "proto/records.c").read_text()))
    assert defined <= written, f"make the scenes write {defined - written}"


def record_results(folder, scratch):
    for reel in [*folder.glob("*.reel"), *(DATA / f"{name}.reel" for name in REAL_REELS)]:
        json_write(folder / f"{reel.stem}.report.json", report_of(reel))
        packed_write(folder / f"{reel.stem}.exports.zst", exports_of(reel, scratch))


def record_conversation(folder, scratch):
    with contextlib.closing(Daemon(scratch / "talk").start()) as daemon:
        tap = Tap(daemon)
        scenes.talkative(daemon)
        steps, pools = tap.finish()
        packed_write(folder / "conversation.zst", steps)
        json_write(folder / "conversation.json", outcome(daemon, pools, tap.members))


def check_privacy(folder, words):
    for path in folder.iterdir():
        data = path.read_bytes()
        if path.suffix not in (".json", ""):
            data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read()
        for word in words:
            assert not re.search(rb"(?<![\w-])%b(?![\w-])" % re.escape(word.encode()), data), (
                f"{path.name} holds {word}")


def main():
    release = json.loads(gpureel("--json", "--version").stdout)["version"]
    target = Path(__file__).parent / release
    if target.exists():
        sys.exit(f"{release} is recorded, and stays as it is; raise the version in CMakeLists.txt")
    if len(sys.argv) == 1:
        disguise()
    with tempfile.TemporaryDirectory(prefix="gpureel-") as name:
        scratch = Path(name)
        (folder := scratch / release).mkdir()
        for record in (record_reels, record_results, record_conversation):
            record(folder, scratch)
        check_privacy(folder, sys.argv[1:])
        shutil.copytree(folder, target)


if __name__ == "__main__":
    main()
