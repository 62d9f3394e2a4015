import contextlib
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from container import container, package, served  # noqa: F401
from endpoint import serve  # noqa: F401
from fake_host import FakeHost
from fake_intel import LevelZero
from harness import Daemon
from pods import node  # noqa: F401
from sim_signals import Faults
from small_disk import small_disk  # noqa: F401

# A job in the background ignores these, and the programs under test would inherit that.
for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(ignored) == signal.SIG_IGN:
        signal.signal(ignored, lambda *_: None)


@pytest.fixture
def folder():
    """A scratch folder whose path is short enough for a socket address."""
    path = Path(tempfile.mkdtemp(prefix="gpureel-test-"))
    yield path
    shutil.rmtree(path)


@pytest.fixture
def make_daemon(folder):
    """Makes daemons, not yet started, that are stopped and checked when the test ends."""
    with contextlib.ExitStack() as stack:
        def make(name="daemon", **options):
            made = Daemon(folder / name, **options)
            stack.callback(made.close)
            return made
        yield make


@pytest.fixture
def daemon(make_daemon):
    """A running daemon with two simulated GPUs."""
    return make_daemon().start()


@pytest.fixture
def faults(folder):
    """Of the simulated GPUs: `make_daemon(env=faults.env)`."""
    return Faults(folder)


@pytest.fixture
def host(folder):
    """A host with no GPUs until the test adds some: `make_daemon(wrapper=host.wrapper)`."""
    with contextlib.closing(FakeHost(folder / "host")) as made:
        yield made


@pytest.fixture
def level_zero(host):
    """Our Level Zero driver on `host`. The test fails if the driver saw a wrong call."""
    driver = LevelZero(host)
    yield driver
    driver.check()
