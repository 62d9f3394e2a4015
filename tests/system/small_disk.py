"""A daemon on a file system that a test can fill."""
import contextlib
import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def small_disk(make_daemon, host):
    """A daemon whose state folder is a 2 MiB file system, and that folder as we can reach it."""
    daemon = make_daemon(wrapper=host.wrapper)
    daemon.state_dir.mkdir()
    host.mount("-t", "tmpfs", "-o", "size=2M,nr_inodes=400", "tmpfs", daemon.state_dir)
    daemon.args += ["--state-dir", daemon.state_dir]
    daemon.configure("").start()
    daemon.state_dir = Path(f"/proc/{daemon.spawn('sh', '-c', 'echo; exec cat').pid}/root"
                            f"{daemon.state_dir}")
    daemon.spawned[-1].stdout.readline()
    return daemon


@contextlib.contextmanager
def filled(daemon):
    """Gives a function that takes any room that has been freed, and tells if there was any."""
    ballast = daemon.state_dir / "ballast"

    def fill():
        size = ballast.stat().st_size
        with open(ballast, "ab", buffering=0) as file, pytest.raises(OSError) as error:
            while True:
                file.write(bytes(4096))
        assert error.value.errno == errno.ENOSPC
        return ballast.stat().st_size > size

    ballast.touch()
    fill()
    yield fill
    ballast.unlink()


def warning(daemon):
    return next((run["warning"] for run in daemon.json("list") if run.get("warning")), None)


def gap_reasons(daemon, ref):
    return " ".join(gap["reason"] for gap in daemon.report(ref)["gaps"])


def free_share(daemon):
    disk = os.statvfs(daemon.state_dir)
    return disk.f_bavail / disk.f_blocks


@contextlib.contextmanager
def without_inodes(daemon):
    ballast = daemon.state_dir / "ballast"
    ballast.mkdir()
    with pytest.raises(OSError) as error:
        for number in itertools.count():
            (ballast / str(number)).touch()
    assert error.value.errno == errno.ENOSPC
    yield
    shutil.rmtree(ballast)
