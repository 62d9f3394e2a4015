"""Drives tests/system/programs/application, a real process that calls the library on command.

    app = Application(daemon)
    app.open("train", paused=True)
    pushed = app.push("step")       # any command is a method; pushed.before <= the call <= .after
    app.value("loss", 0.5)
    app.finish()

A command is a line of percent-encoded words, where a lone % is NULL.
"""
import contextlib
import functools
import os
import re
import select
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from harness import BUILD, PATIENCE_S, program, status_figure, wait_for

START_PAUSED = 1


class Answer(NamedTuple):
    before: int  # CLOCK_BOOTTIME
    after: int
    result: int
    errno_kept: int


def sanitizer_flags():
    """What the library was built with, and so what a program that links it needs."""
    cache = (BUILD / "CMakeCache.txt").read_text()
    return [f"-fsanitize={used}" for used in re.findall(r"GPUREEL_SANITIZE:\w+=(.+)", cache)]


def with_clock_source(name):
    """A command to start a program with, so that it finds this to be the kernel's clock source."""
    folder = "/sys/devices/system/clocksource/clocksource0"
    return ["unshare", *(["--map-root-user"] if os.geteuid() else []), "--mount", "sh", "-ec",
            f'mount -n -t tmpfs none {folder}; echo "$0" >{folder}/current_clocksource; exec "$@"',
            name]


def encode(word):
    return "%" if word is None else quote(word if isinstance(word, bytes) else str(word))


class Application:
    """A client of `daemon`, which need not run. `under` is a command to start it with."""

    def __init__(self, daemon, env=None, under=(), **options):
        self.process = daemon.spawn(*under, program("application"), env=env, text=False, **options)
        self.unread = b""

    def send(self, *words):
        self.process.stdin.write(" ".join(map(encode, words)).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self):
        output = select.poll()
        output.register(self.process.stdout)
        while b"\n" not in self.unread:
            assert output.poll(1000 * PATIENCE_S), "it hangs"
            more = self.process.stdout.read1()
            assert more, f"it ended with status {self.process.wait()}"
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return Answer(*map(int, line.split()))

    def ask(self, *words):
        self.send(*words)
        return self.receive()

    def __getattr__(self, command):
        return functools.partial(self.ask, command)

    def open(self, name, paused=False, gpus=None, metrics=None, interval_ns=0, expect=0):
        answer = self.ask("open", name, START_PAUSED * paused, gpus, metrics, interval_ns)
        assert answer.result == expect
        return answer

    def join(self, name, **options):
        """Opens a session that records, and waits for that however slow the machine is."""
        self.open(name, **options)
        return self.wait_recording()

    def wait_recording(self, recording=True):
        wait_for(lambda: self.recording().result == recording, f"recording to be {recording}")
        return self

    @contextlib.contextmanager
    def forked(self):
        """Inside, commands go to a forked child, which must then end well."""
        self.fork()
        yield
        assert self.ask("quit").result == 0

    def status_kb(self, key):
        return status_figure(self.process.pid, key)

    def threads(self):
        return list(Path(f"/proc/{self.process.pid}/task").iterdir())

    def descriptors(self):
        """What each open descriptor refers to, by number."""
        found = {}
        for path in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found[int(path.name)] = os.readlink(path)
        return found

    def finish(self, command="exit"):
        """Ends the process, which must go well."""
        self.send(command)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(PATIENCE_S)
        assert self.process.returncode == 0
