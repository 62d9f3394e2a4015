"""Reels large enough for a second thread, and work long enough to show its progress."""
import json
import os
import pty
import re
import select
import subprocess
import time

import pytest
from pytest import approx

from harness import GPUREEL, PATIENCE_S, clean_environment, program
from made_reel import frame, report

THREADED_BYTES = 4 << 20
PROGRESS_AFTER_S = 2


def long_reel(path, seconds):
    subprocess.run([program("bench-long-reel"), path, "full", str(seconds), str(24 * seconds)],
                   check=True)
    return path


def padding():
    """A record of no known type, which makes any reel a large one."""
    return frame([{"type": "padding", "bytes": os.urandom(THREADED_BYTES)}])


@pytest.mark.threaded
@pytest.mark.parametrize("harm, warning", [
    (lambda reel: reel, None),
    (lambda reel: reel[:300_000] + b"junk" + reel[300_004:-9], "damaged bytes.*cut short"),
    (lambda reel: reel + frame([{"type": "header", "id": "other"}]) + 3 * padding(), "another run"),
])
def test_a_large_reel_gives_what_the_same_small_one_does(folder, harm, warning):
    reel = long_reel(folder / "a.reel", 130).read_bytes()
    assert len(reel) < THREADED_BYTES
    (folder / "a.reel").write_bytes(reel if warning == "another run" else harm(reel))
    (folder / "b.reel").write_bytes(padding() + harm(reel))
    small, large = report(folder / "a.reel"), report(folder / "b.reel")
    assert re.search(warning or "^$", " ".join(large["warnings"]))
    assert large["energy_complete"] == (warning is None)
    if warning == "another run":  # which only the large reel has
        small = json.loads(json.dumps(small).replace('"energy_complete": true',
                                                     '"energy_complete": false'))
    assert large | {"warnings": []} == small | {"warnings": []}
    forward = next(each for each in large["ranges"] if each["name"] == "forward")
    assert forward["metrics"]["power"]["mean"] == approx(300, rel=0.01)


def test_long_work_shows_its_progress_only_on_a_terminal_and_erases_it(folder):
    path = long_reel(folder / "a\x1b[2J.reel", 90)
    screen, terminal = pty.openpty()
    tools = [subprocess.Popen([GPUREEL, "export", path, "--format=csv"], stdout=subprocess.PIPE,
                              stderr=errors, env=clean_environment(TERM="xterm"))
             for errors in (terminal, subprocess.PIPE)]

    # A reader that takes its time makes the work long.
    for tool in tools:
        assert tool.stdout.read(8192)
    time.sleep(PROGRESS_AFTER_S)
    assert [tool.communicate(timeout=PATIENCE_S)[1] for tool in tools] == [None, b""]

    shown = b""
    while not shown.endswith(b"\r\x1b[K"):
        assert select.select([screen], [], [], PATIENCE_S)[0], shown
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.fullmatch(rb"(gpureel: reel 1 of 1, pass [12], \d+%: [ -~]*\x1b\[K\r)+\x1b\[K", shown)
