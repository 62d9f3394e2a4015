"""Clients in containers, and wall clocks that jump."""
import os
import shutil

import pytest

from application import Application
from fake_machine import FakeMachine
from fake_nvml import FakeNvml
from from_docs import Reel
from harness import BUILD, now_ns, program, wait_for

SECOND = 10 ** 9

# A root with the program, the system's libraries and the socket's folder. Without /sys the library
# cannot trust the cycle counter, and without /proc it cannot name its time namespace.
CONTAINER = """
root=$1 sockets=$2 extras=$3
for path in /usr /lib /lib64 $extras; do
    mkdir -p "$root$path" && mount -n --rbind "$path" "$root$path" || exit
done
mkdir -p "$root/run/gpureel" && mount -n --bind "$sockets" "$root/run/gpureel" || exit
unset GPUREEL_SOCKET
LD_LIBRARY_PATH=/. exec /usr/sbin/chroot "$root" /application
"""


@pytest.mark.parametrize("extras, shift_s", [("", 86400), ("", -5), ("/sys /proc", 86400)])
def test_a_client_in_its_own_namespaces_records_correctly(daemon, folder, extras, shift_s):
    root = folder / "root"
    root.mkdir()
    for path in (program("application"), *(BUILD / "lib").glob("libgpureel.so.?")):
        shutil.copy(path, root)
    if b"san.so" in program("application").read_bytes():
        extras = extras or "/proc"  # a sanitizer cannot do without
    app = Application(daemon, under=[
        "unshare", *(["--map-root-user"] if os.geteuid() else []), "--pid", "--mount-proc",
        "--time", f"--boottime={shift_s}", "--fork", "--kill-child",
        "sh", "-c", CONTAINER, "sh", root, daemon.folder, extras])

    began = now_ns()
    app.join("contained", paused=False)
    assert app.pid().result == 1
    pushed, marked, popped, paused = app.push("step"), app.mark("here"), app.pop(), app.pause()
    assert began < pushed.before - shift_s * SECOND < now_ns()
    app.ranges("unwanted", 10)
    app.close()

    def within(time, call):
        return call.before - 10 ** 5 < time + shift_s * SECOND < call.after + 10 ** 5

    daemon.wait_stopped("contained@1")
    reel = Reel(daemon.reel("contained"))
    [(name, start, end, _, _)], [(first, pause)] = reel.ranges(), reel.windows()
    assert name == "step" and within(start, pushed) and within(end, popped)
    assert within(reel.of("mark")[0]["time"], marked) and within(pause, paused)
    assert began < first < start and reel.of("process")[0]["pid"] > 1


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_a_step_of_the_wall_clock_changes_no_duration(make_daemon, folder, step_s):
    machine, nvml = FakeMachine(folder), FakeNvml(folder, count=1)
    daemon = make_daemon(simulate=0, env=machine.env | nvml.env).start()
    app = Application(daemon, env=machine.env).join("job")
    pushed = app.push("across")
    daemon.ctl("start", "before")
    machine.set_clock(step_s)
    daemon.ctl("start", "after")
    wait_for(lambda: Reel(daemon.reel("job")).samples("power")[-1][0] > pushed.after + 2 * SECOND)
    popped = app.pop()
    app.close()

    before, after = (Reel(daemon.reel(name)).records[0] for name in ("before", "after"))
    assert after["start_unix_ns"] - before["start_unix_ns"] == pytest.approx(
        after["start"] - before["start"] + step_s * SECOND, abs=10 ** 7)
    report = daemon.wait_stopped("job@1")
    [across] = report["ranges"]
    assert popped.before - pushed.after - 10 ** 5 < across["total_s"] * SECOND
    assert across["total_s"] * SECOND < popped.after - pushed.before + 10 ** 5
    assert across["total_s"] < report["recorded_s"] < 600
    assert report["energy_j"] == pytest.approx(300.5 * report["recorded_s"], rel=0.01)
