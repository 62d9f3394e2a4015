"""A user who has set nothing up, and so gets a private daemon."""
import contextlib
import os
import select
import signal
import socket
import subprocess

from harness import GPUREEL, PATIENCE_S, clean_environment


class Newcomer:
    """A user with an empty home, on a host whose /run has no gpureel service."""

    def __init__(self, folder, host):
        self.home = folder / "home"
        for empty in (self.home, folder / "run"):
            empty.mkdir()
        host.bind(folder / "run", "/run")
        self.wrapper = host.wrapper
        self.tool = GPUREEL
        self.state = self.home / f".local/state/gpureel/{socket.gethostname()}+sim2"

    def spawn(self, *args, env=(), **options):
        env = clean_environment(**{"HOME": self.home, "XDG_STATE_HOME": "", "GPUREEL_SIMULATE": 2,
                                   **dict(env)})
        return subprocess.Popen([*self.wrapper, self.tool, *args], env=env, text=True,
                                stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                stderr=subprocess.PIPE, **options)

    def ctl(self, *args, status=0, **options):
        """Waits for the end of the tool's output, which a daemon that kept it would withhold."""
        tool = self.spawn(*args, **options)
        output = tool.communicate(timeout=PATIENCE_S)
        assert tool.returncode == status, output
        return output

    def daemon_pid(self):
        return listener_of(self.state / "control.sock")

    def close(self):
        for path in self.home.rglob("gpureel/*/*.sock"):
            if pid := listener_of(path):
                await_exit(pid, signal.SIGTERM)
        for log in self.home.rglob("gpureeld.log"):
            assert "Sanitizer" not in log.read_text(), log.read_text()


def listener_of(path):
    with socket.socket(socket.AF_UNIX) as peer, opened(path.parent, os.O_PATH) as place:
        if peer.connect_ex(f"/proc/self/fd/{place}/{path.name}") != 0:
            return None
        return peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)


@contextlib.contextmanager
def opened(path, flags):
    fd = os.open(path, flags)
    try:
        yield fd
    finally:
        os.close(fd)


def await_exit(pid, after_signal=0):
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as process:
        signal.pidfd_send_signal(process.fileno(), after_signal)
        assert select.select([process], [], [], PATIENCE_S)[0], "the daemon did not exit"
