"""Plays the daemon's part towards one gpureel-sampler, as proto/sampling.h describes it."""
import collections
import itertools
import mmap
import os
import re
import socket
import struct
import subprocess

from from_docs import Connection, Reel
from harness import BUILD, PATIENCE_S, ROOT, clean_environment, now_ns

SAMPLER = BUILD / "libexec/gpureel/gpureel-sampler"
RELEASE = re.search(r"project\(gpureel VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
MS = 10 ** 6

SLOT = struct.Struct("qI96s96s52x")
Note = collections.namedtuple("Note", "deadline crashed gpu source")


class Sampler(Connection, Reel):
    """All that it has sent is in `records`, which have the same form as a reel's."""

    def __init__(self, vendor, env=None, ready=True, wrapper=(), **setup):
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(PATIENCE_S)
        self.descriptors, self.records, self.ids = [], [], itertools.count(1)
        with theirs:
            self.process = subprocess.Popen([*wrapper, SAMPLER, vendor], stdin=theirs,
                                            env=clean_environment(**env or {}))
        board = os.memfd_create("board")
        os.ftruncate(board, 256 * SLOT.size)
        self.board = mmap.mmap(board, 0)
        self.send([board], **{"type": "setup", "release": RELEASE, **setup})
        os.close(board)
        if ready:
            self.next("ready")

    def __exit__(self, failure, *_):
        crashed = self.process.returncode is not None
        self.socket.close()
        try:
            status = self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
        assert failure or crashed or status == 0

    def until(self, condition):
        """Takes in messages until `condition` gives something true, and returns that."""
        deadline = now_ns() + PATIENCE_S * 10 ** 9
        while not (result := condition()):
            assert now_ns() < deadline, "gave up waiting for the sampler"
            self.records.append(self.receive())
        return result

    def next(self, kind):
        seen = len(self.of(kind))
        return self.until(lambda: self.of(kind)[seen:])[0]

    def gpus(self):
        return {record["id"]: record for record in self.of("gpu")}

    def series(self, gpu, pid=None):
        """The latest description of each metric."""
        return {record["metric"]: record for record in self.of("series")
                if record["gpu"] == gpu and record.get("pid") == pid}

    def reasons(self, gpu):
        return {metric: record["reason"] for metric, record in self.series(gpu).items()
                if "reason" in record}

    def want(self, *metrics, interval_ms=100, gpus=None, set_aside=()):
        """Asks for the metrics, or for all, of the GPUs, or of all."""
        wanted = [{"gpu": gpu, "metric": metric, "interval_ns": interval_ms * MS}
                  for gpu in gpus or self.gpus() for metric in metrics or self.series(gpu)]
        self.send(type="want", wanted=wanted, set_aside=list(set_aside))

    def sync(self, settle=False):
        """Returns a time just before the request."""
        asked, number = now_ns(), next(self.ids)
        self.send(type="sync", id=number, settle=settle)
        assert self.next("synced")["id"] == number
        return asked

    def latest(self, metric, gpu):
        return self.samples(metric, gpu)[-1][1]

    def observe(self, gpu, *metrics, pid=None):
        """Reads on until each metric has a sample from after this call, and returns the latest."""
        asked = self.sync()
        self.until(lambda: all(any(time > asked for time, _ in self.samples(metric, gpu, pid))
                               for metric in metrics))
        return {metric: self.samples(metric, gpu, pid)[-1][1] for metric in metrics}

    def notes(self):
        """The calls that are under way, by the board."""
        return [Note(deadline, crashed, *(key.split(b"\0")[0].decode() for key in keys))
                for deadline, crashed, *keys in SLOT.iter_unpack(self.board) if deadline]
