"""Starts the real programs from a build tree, and waits on conditions."""
import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD", ROOT / "build")).resolve()
GPUREEL = BUILD / "bin/gpureel"
GPUREELD = BUILD / "bin/gpureeld"
INTEL_RUNTIMES = os.environ.get("TEST_INTEL_RUNTIMES")  # a prefix, under `./dev vendors`
PATIENCE_S = 60


def program(name):
    """A helper program from tests/system/programs."""
    return BUILD / "tests/bin" / name


def now_ns():
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def wait_for(condition, what="the condition", every_s=0.02):
    """Polls until `condition` gives something true, and returns that. To leave the cores to other
    tests, it polls less often for a costly condition, and the longer it has waited."""
    start = time.monotonic()
    while True:
        began = time.monotonic()
        if result := condition():
            return result
        now = time.monotonic()
        assert now < start + PATIENCE_S, f"gave up waiting for {what}"
        time.sleep(max(every_s, min(max(3 * (now - began), (now - start) / 5), 0.2)))


def clean_environment(**extra):
    """This process's environment without anything that steers gpureel, plus `extra`."""
    steering = ("GPUREEL_", "CUDA_", "ROCR_", "HIP_", "ZE_")
    kept = {key: value for key, value in os.environ.items() if not key.startswith(steering)}
    return kept | {key: str(value) for key, value in extra.items()}


def children_of(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for task in tasks for child in task.read_text().split()]


def status_figure(pid, key):
    """A figure of /proc/PID/status, such as VmRSS."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


class Daemon:
    """A gpureeld of its own, with its socket, reels and log in `folder`. It and its clients are
    started behind the command `wrapper`, such as a FakeHost's."""

    def __init__(self, folder, simulate=2, env=None, args=(), wrapper=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.socket = folder / "control.sock"
        self.state_dir = folder / "state"
        self.args = [*(["--simulate", str(simulate)] if simulate else []), *args]
        self.extra_env = env or {}
        self.wrapper = wrapper
        self.process = None
        self.spawned = []

    def env(self, **extra):
        """The environment for a client of this daemon."""
        return clean_environment(**{"GPUREEL_SOCKET": self.socket, **extra})

    def start(self, listener=None):
        """With `listener`, it inherits that socket as it would from systemd."""
        activation = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [*self.wrapper, *(activation if listener else []), GPUREELD,
                 "--socket", self.socket, "--state-dir", self.state_dir, *self.args],
                env=clean_environment(**self.extra_env), stdin=listener or subprocess.DEVNULL,
                stderr=log)
        wait_for(self._listening, "the daemon to listen")
        return self

    def _listening(self):
        assert self.process.poll() is None, self.log()
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process = None

    def stop(self):
        """Asks for a clean stop; a sanitizer's finding shows in the exit status or the log."""
        process, self.process = self.process, None
        process.send_signal(signal.SIGCONT)
        process.terminate()
        try:
            status = process.wait(PATIENCE_S)
        finally:
            process.kill()
        assert status == 0 and "Sanitizer" not in self.log(), self.log()

    def close(self):
        for process in self.spawned:
            process.kill()
            process.wait()
        if self.process:
            self.stop()

    def spawn(self, *command, env=None, **options):
        """Starts a client with text pipes to and from it. It is killed when the test ends."""
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True} | options
        self.spawned.append(subprocess.Popen([*self.wrapper, *command], env=self.env(**env or {}),
                                             **options))
        return self.spawned[-1]

    def ctl(self, *args, status=0, env=None):
        """Runs gpureel, and checks its exit status unless `status` is None."""
        result = subprocess.run([*self.wrapper, GPUREEL, *map(str, args)],
                                env=self.env(**env or {}), stdin=subprocess.DEVNULL,
                                capture_output=True, text=True, timeout=PATIENCE_S)
        assert status in (None, result.returncode), (result.returncode, result.stderr, self.log())
        return result

    def json(self, *args, **options):
        return json.loads(self.ctl("--json", *args, **options).stdout)

    def report(self, *refs):
        return self.json("report", *refs)

    def reel(self, name, run=1, uid=None):
        return self.state_dir / str(os.geteuid() if uid is None else uid) / f"{name}@{run}.reel"

    def configure(self, text):
        """Sets the configuration file; a running daemon reloads it. Gives the daemon."""
        path = self.folder / "gpureeld.conf"
        path.write_text(text)
        if self.process:
            answers = self.log().count("configuration") + self.log().count("old settings")
            self.process.send_signal(signal.SIGHUP)
            wait_for(lambda: self.log().count("configuration") + self.log().count("old settings")
                     > answers, "the reload")
        elif "--config" not in self.args:
            self.args += ["--config", path]
        return self

    def states(self):
        """The state of each run, by NAME@RUN."""
        return {f"{run['name']}@{run['run']}": run["state"] for run in self.json("list")}

    def wait_stopped(self, ref):
        """Waits for a run to stop, and gives its report."""
        wait_for(lambda: self.states().get(ref) == "stopped", f"{ref} to stop")
        return self.report(ref)

    def status(self, key):
        return status_figure(self.process.pid, key)

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))
