"""Peers that break the rules are refused, and cost a bystander nothing."""
import contextlib
import fcntl
import mmap
import os
import random
import resource
import select
import socket
import struct
from pathlib import Path

import msgpack
import pytest

from application import Application
from from_docs import Connection
from harness import PATIENCE_S, wait_for
from users import ALICE, User

MIB = 2 ** 20


def framed(body):
    return struct.pack(">I", len(body)) + body


def is_closed(client):
    """Waits for the daemon to close the connection, without reading from it."""
    poller = select.poll()
    poller.register(client.socket, select.POLLRDHUP)
    return bool(poller.poll(PATIENCE_S * 1000))


@pytest.fixture
def target(daemon):
    """A daemon under a memory cap, with a bystander's session that must come through whole."""
    bystander = User(daemon, ALICE) if os.geteuid() == 0 else daemon
    app = Application(bystander).join("bystander")
    app.ranges("step", 1000)
    app.push("throughout")

    # A sanitizer's shadow memory counts against every limit.
    if "san.so" not in Path(f"/proc/{daemon.process.pid}/maps").read_text():
        cap = daemon.status("VmData") * 1024 + 160 * MIB
        resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (cap, cap))
    descriptors = daemon.descriptors()
    yield daemon

    wait_for(lambda: daemon.descriptors() <= descriptors, "the descriptors to be closed")
    app.pop()
    app.ranges("step", 1000)
    app.close()
    report = daemon.report(daemon.reel("bystander", uid=getattr(bystander, "uid", None)))
    assert {each["name"]: each["count"] for each in report["ranges"]} == {"step": 2000,
                                                                          "throughout": 1}
    assert (report["gaps"], report["dropped_events"]) == ([], 0)


def test_junk_is_refused_at_once(target):
    nested = b"\x81\xa1k" * 100 + b"\xc0"
    junk = [
        b"GET / HTTP/1.1\r\n\r\n",
        b"\xff\xff\xff\xff",
        struct.pack(">I", 256 * 1024 + 1),
        framed(b""),
        framed(b"\xc1"),
        framed(msgpack.packb(["hello"])),
        framed(msgpack.packb({"type": "hello"}) + b"\x00"),
        framed(msgpack.packb({"type": 7})),
        framed(msgpack.packb({"type": "hello", "version": 2 ** 63})),
        framed(msgpack.packb({"type": "hello", "many": [0] * 5000})),
        framed(b"\xdf\xff\xff\xff\xff"),
        framed(b"\x81\xa1k\xdd\xff\xff\xff\xff"),
        framed(b"\x81\xa1k\xdb\xff\xff\xff\xff"),
        framed(nested),
        *(framed(random.Random(seed).randbytes(64)) for seed in range(50)),
    ]
    for message in junk:
        with Connection(target.socket, hello=False) as client:
            client.socket.sendall(message)
            reply = client.receive()
            assert reply["type"] == "error" and "docs/protocol.md" in reply["message"], message
            assert is_closed(client)
    assert target.log().count("\n") < 10


def test_peers_that_stall_are_dropped_and_cannot_fill_the_memory(target):
    with contextlib.ExitStack() as stack:
        def connect(**options):
            return stack.enter_context(Connection(target.socket, **options))

        idle, silent, deaf = connect(), connect(hello=False), connect()
        deaf.socket.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            while True:
                deaf.socket.send(framed(msgpack.packb({"type": "metrics"})) * 100)

        halves = [connect() for _ in range(900)]
        for client in halves:
            with contextlib.suppress(ConnectionError):
                client.socket.sendall(struct.pack(">I", 256 * 1024) + bytes(200 * 1024))
        assert "bystander" in idle.ok(type="list")["runs"][0]["name"]
        assert all(map(is_closed, [silent, deaf, *halves]))
        assert "too much is waiting" in target.log()
        idle.ok(type="list")


def test_surplus_descriptors_are_refused_and_closed(target):
    with open(os.memfd_create("surplus")) as memory:
        for batches in ([2], [200], [1, 1]):
            with Connection(target.socket) as client:
                for count in batches:
                    client.send([memory.fileno()] * count, type="wake")
                assert "descriptors" in client.receive()["message"]
                assert is_closed(client)


def test_a_peer_cannot_pile_up_descriptors_in_flight(target):
    target.ctl("run", "--session", "done", "--", "true")
    with Connection(target.socket) as client:
        for _ in range(20):
            client.send(type="reel", name="done")
        client.send(type="open", name="last", origin="start")
        wait_for(lambda: "last@1" in target.states())
        assert [client.receive().get("code") for _ in range(20)] == [None] * 2 + ["limit"] * 18
        for fd in client.descriptors:
            os.close(fd)
    target.ctl("stop", "last")


def test_memory_that_could_fault_is_no_pool(target, folder):
    unsealed, small = (os.memfd_create("pool", os.MFD_ALLOW_SEALING) for _ in range(2))
    os.ftruncate(unsealed, 256 * MIB)
    os.ftruncate(small, MIB)
    fcntl.fcntl(small, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    plain = os.open(folder / "plain", os.O_RDWR | os.O_CREAT)
    os.ftruncate(plain, 256 * MIB)

    for fd in (unsealed, small, plain, socket.socket(socket.AF_UNIX).detach()):
        with Connection(target.socket) as client:
            client.send([fd], type="open", name="x", origin="library",
                        pool={"version": 1, "token": 1})
            assert "sealed" in client.receive()["message"]
            os.close(fd)


def pool_of(app):
    [path] = (path for path in Path(f"/proc/{app.process.pid}/fd").iterdir()
              if "memfd:" in os.readlink(path))
    with open(path, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def test_a_process_that_scribbles_on_its_pool_loses_only_its_own_events(target):
    target.ctl("start", "job")
    honest = Application(target).join("job")
    for seed in range(6):
        chance = random.Random(seed)
        vandal = Application(target).join("job")
        vandal.ranges("vandal", 100)
        with pool_of(vandal) as pool:
            if seed == 0:
                pool[:4 * MIB] = b"\xff" * 4 * MIB
            elif seed == 1:
                pool[:16 * MIB] = chance.randbytes(16 * MIB)
            for _ in range(2 ** seed):
                pool[chance.randrange(400)] = chance.randrange(256)
        honest.ranges("honest", 10)
        target.report("job")
        vandal.process.kill()
    honest.close()
    target.ctl("stop", "job")

    report = target.report("job")
    assert [each["count"] for each in report["ranges"] if each["name"] == "honest"] == [60]
    assert sum("overwrote" in gap["reason"] for gap in report["gaps"]) >= 2
    assert all(gpu["energy_j"] > 0 for gpu in report["gpus"])
