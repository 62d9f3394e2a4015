"""Records what real clients and a daemon say, as conversation.py describes it."""
import contextlib
import os
import re
import select
import socket
import struct
import threading

import msgpack

from harness import now_ns
from released.pool import TOLD, daemons_members, layout, pool_read

PAGE = 4096


def pages_of(pool):
    pages, offset = {}, 0
    with contextlib.suppress(OSError):  # there is no more data
        while True:
            offset = os.lseek(pool, offset, os.SEEK_DATA)
            pages[offset] = os.pread(pool, PAGE, offset)
            offset += PAGE
    return pages


def frame_read(source):
    """Gives a message with its length, and its descriptors; None at the end."""
    data, descriptors = b"", []
    while (wanted := 4 + (struct.unpack(">I", data[:4])[0] if len(data) >= 4 else 0)) > len(data):
        try:
            part, more, _, _ = socket.recv_fds(source, wanted - len(data), 1)
        except ConnectionResetError:
            part, more = b"", []
        if not part:
            return None
        data, descriptors = data + part, descriptors + more
    return data, descriptors


class Tap:
    """Stands between a daemon and its clients, which it gives its own socket."""

    def __init__(self, daemon):
        self.steps, self.ends, self.pools = [], {}, {}
        self.members, self.opening = daemons_members(layout()), set()
        self.theirs = {at + i for at, size in self.members.values() for i in range(size)}
        self.daemon, self.upstream = daemon, daemon.socket
        daemon.socket = daemon.folder / "tap.sock"
        self.listener = socket.create_server(str(daemon.socket), family=socket.AF_UNIX)
        self.finishing = False
        self.thread = threading.Thread(target=self.relay, daemon=True)
        self.thread.start()

    def finish(self):
        """Gives the steps and the pools by line, once all clients have gone."""
        self.finishing = True
        self.thread.join()
        self.daemon.socket = self.upstream
        return self.steps, {line: pool for line, (pool, _) in self.pools.items()}

    def relay(self):
        lines = 0
        while self.ends or not self.finishing:
            for end in select.select([*self.ends, self.listener], [], [], 0.1)[0]:
                if end is self.listener:
                    client, server = end.accept()[0], socket.socket(socket.AF_UNIX)
                    server.connect(str(self.upstream))
                    lines += 1
                    self.ends |= {client: (lines, server, True), server: (lines, client, False)}
                elif end in self.ends:
                    self.pass_on(end, *self.ends[end])

    def note(self, line, **step):
        self.steps.append({"line": line, "time": now_ns(), **step})

    def note_pool(self, line, skipped):
        pool, seen = self.pools[line]
        pages, changes = pages_of(pool), []
        for start, page in pages.items():
            old = seen.get(start, bytes(PAGE))
            marks = bytes(a != b and start + i not in skipped
                          for i, (a, b) in enumerate(zip(page, old)))
            changes += [(start + run.start(), page[run.start():run.end()])
                        for run in re.finditer(b"\1+", marks)]
        seen.update(pages)
        self.note(line, pool=changes)

    def pass_on(self, end, line, other, from_client):
        message = frame_read(end)
        if from_client and line in self.pools:
            self.note_pool(line, self.theirs)
        if not message:
            self.note(line, closed=True)
            for each in (end, other):
                del self.ends[each]
                each.close()
            return

        data, descriptors = message
        if from_client and descriptors:
            self.pools[line] = (descriptors[0], {})
            self.note(line, pool_size=os.fstat(descriptors[0]).st_size)
            self.note_pool(line, ())
        kind = "request" if from_client else "reply"
        self.note(line, **{kind: data[4:]}, descriptors=len(descriptors))
        if from_client and "pool" in msgpack.unpackb(data[4:]):
            self.opening.add(line)
        elif line in self.opening and "session" in msgpack.unpackb(data[4:]):
            self.opening.remove(line)
            members = {name: self.members[name] for name in TOLD}
            self.note(line, told=pool_read(self.pools[line][0], members))
        with contextlib.suppress(BrokenPipeError):
            other.sendall(data[socket.send_fds(other, [data], descriptors):])
