"""One user cannot take the daemon's time, memory or descriptors from the others."""
import contextlib
import select
import signal
import socket
import struct

import pytest

from application import Application
from from_docs import Connection
from harness import wait_for
from users import ALICE, User, needs_root

pytestmark = needs_root


@pytest.fixture
def daemon(make_daemon):
    return make_daemon().configure("").start()


@pytest.fixture
def connect(daemon):
    """Connects as Alice, until the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda **options: stack.enter_context(User(daemon, ALICE).connect(**options))


def test_costly_requests_take_turns_with_another_user_s(daemon, connect):
    reels = daemon.reel("any", uid=ALICE).parent
    reels.mkdir()
    for number in range(5000):
        (reels / f"job@{number + 1}.reel").touch()

    floods = [connect() for _ in range(30)]
    with Connection(daemon.socket) as neighbour:
        for client in floods:
            for _ in range(64):
                client.send(type="stop", name="unknown")  # it looks for the nearest name
        floods[-1].send(type="rm", name="job")
        for _ in range(10):
            neighbour.ok(type="hello", version=1)
    assert (reels / "job@5000.reel").exists()
    assert floods[0].receive()["code"] == "not_found"


def test_requests_that_wait_count_towards_the_memory_limit(daemon, connect):
    connect().ok(type="open", name="job", origin="start", paused=True)
    watchers = select.poll()
    for _ in range(400):
        client = connect()
        with contextlib.suppress(ConnectionError):
            client.send(type="watch", name="job", size=2 ** 40, padding=bytes(250_000))
        watchers.register(client.socket, select.POLLRDHUP)
    wait_for(lambda: len(watchers.poll(0)) > 50, "the surplus to be closed")
    assert daemon.states() == {"job@1": "paused"}


def test_a_connection_counts_for_as_long_as_it_holds_unread_reels(daemon):
    daemon.ctl("start", "job", "--user", ALICE)
    daemon.configure("[limits]\nconnections = 1\n")
    alice = User(daemon, ALICE)
    with alice.connect() as client:
        client.send(type="reel", name="job")
        client.socket.shutdown(socket.SHUT_WR)
        closing = select.poll()
        closing.register(client.socket, select.POLLRDHUP)
        wait_for(lambda: closing.poll(0), "the daemon to hang up")
        assert "`connections`" in alice.ctl("list", status=1).stderr

    def is_let_in():
        with contextlib.suppress(AssertionError):
            return alice.ctl("list")
    wait_for(is_let_in)


def lingering(listener):
    """A socket whose last close waits an hour for data that nobody reads."""
    made = socket.create_connection(listener.getsockname())
    with contextlib.suppress(BlockingIOError):
        while True:
            made.send(bytes(65536), socket.MSG_DONTWAIT)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 3600))
    return made


@pytest.mark.threaded
@pytest.mark.parametrize("batches", [[1], [3], [1, 1]], ids=["taken", "dropped", "never read"])
def test_a_descriptor_that_is_slow_to_close_holds_nobody_up(daemon, connect, batches):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = connect()
        daemon.process.send_signal(signal.SIGSTOP)  # so that the last reference is the daemon's
        for count in batches:
            with contextlib.ExitStack() as stack:
                sockets = [stack.enter_context(lingering(listener)) for _ in range(count)]
                client.send([each.fileno() for each in sockets], type="wake")
        daemon.process.send_signal(signal.SIGCONT)

        assert "descriptors" in client.receive()["message"]
        assert Application(daemon).join("job").close().result == 0
