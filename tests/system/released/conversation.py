"""Says to a daemon again what real clients said to another.

A conversation is a list of steps. Each has the number of its connection as `line`, its `time`, and
one of:

    request     the bytes that were sent, and with so many `descriptors` the pool
    reply       the bytes that came back, with so many `descriptors`
    told        what the daemon had written in the pool when it answered `open`
    pool_size   the client has made a pool
    pool        what the client has written since the last such step, as (offset, bytes)
    closed      the client hung up
"""
import fcntl
import os
import signal
import socket
import struct
import time

import msgpack

from from_docs import Connection
from harness import now_ns, wait_for
from released.likeness import departures
from released.pool import pool_read
from released.scenes import TALKED

# These have the same value whenever and wherever a reply is given. Of the rest, the type counts.
STABLE = {"type", "code", "name", "run", "state", "joined", "locked", "version", "simulated_gpus",
          "labels", "gpu", "pci", "vendor", "metric", "unit", "kind"}


def reply_departures(released, today, path):
    """Lists may grow too."""
    if type(released) is not type(today):
        yield f"{path} was {released!r}, and is {today!r}"
    elif isinstance(released, list):
        for item in released:
            if all(any(reply_departures(item, other, "")) for other in today):
                yield f"{path} lacks {item!r}"
    elif isinstance(released, dict):
        for key, value in released.items():
            if key in STABLE or key not in today:
                yield from departures({key: value}, today, path)
            else:
                yield from reply_departures(value, today[key], f"{path}.{key}")


class Line(Connection):
    """One recorded client. Its clock is that of the recording, as its hello tells the daemon."""

    def __init__(self, daemon, began):
        super().__init__(daemon.socket, hello=False)
        self.daemon, self.lead, self.pool, self.asked = daemon, now_ns() - began, None, []

    def make_pool(self, size):
        self.pool = os.memfd_create("pool", os.MFD_ALLOW_SEALING)
        os.ftruncate(self.pool, size)
        fcntl.fcntl(self.pool, fcntl.F_ADD_SEALS,
                    fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)

    def write_pool(self, changes):
        """The order of the client's stores is lost, so the daemon must see all or none."""
        self.daemon.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.daemon.process.pid, os.WUNTRACED)
        for offset, data in changes:
            os.pwrite(self.pool, data, offset)
        self.daemon.process.send_signal(signal.SIGCONT)

    def request(self, body, descriptors):
        request = msgpack.unpackb(body)
        if "unix_offset_ns" in request:
            # The greatest of a few tries is one that was not preempted.
            offset = max(time.time_ns() - now_ns() for _ in range(5)) + self.lead
            body = msgpack.packb(request | {"unix_offset_ns": offset, "time_namespace": 1})
        socket.send_fds(self.socket, [struct.pack(">I", len(body)) + body],
                        [self.pool] * descriptors)
        if request["type"] != "wake":
            self.asked.append(request)

    def check_reply(self, body, descriptors):
        request, released, today = self.asked.pop(0), msgpack.unpackb(body), self.receive()
        path = f"the reply to {request['type']}"
        if "samples" in released and "samples" not in today:  # a batch may bring nothing new
            today = wait_for(lambda: "samples" in (reply := self.ask(**request)) and reply, path)
        yield from reply_departures(released, today, path)
        yield from departures(descriptors, len(self.descriptors), f"{path}'s descriptors")
        while self.descriptors:
            os.close(self.descriptors.pop())


def outcome(daemon, pools, members):
    """What came of a conversation and does not depend on its pace, in the runs and the pools."""
    def picked(items, *keys):
        return {item["name"]: {key: item[key] for key in keys} for item in items}

    found = {}
    for ref in TALKED:
        report = daemon.wait_stopped(ref)
        ended = [item for item in report["ranges"] if not item["unfinished"]]
        found[ref] = {
            "run": picked(report["runs"], "stop_reason", "exit_status", "labels", "command"),
            "gpus": [gpu["id"] for gpu in report["gpus"]],
            "ranges": picked(report["ranges"], "parent", "count", "unfinished"),
            "range_count": len(report["ranges"]), "times": picked(ended, "total_s", "gpu_s"),
            **{kind: picked(report[kind], "count", "total_s") for kind in ("kernels", "copies")},
            "calls": picked(report["calls"], "count", "total_s", "results"),
            "values": picked(report["values"], "count", "mean", "last"),
            "counts": picked(report["counts"], "total"),
            "devices": picked(report["devices"], "id"),
            "marks": sorted(mark["text"] for mark in report["marks"]),
            "dropped_events": report["dropped_events"]}

    released = {name: span for name, span in members.items() if name.endswith("released")}
    for line, pool in pools.items():
        found[f"pool {line}"] = {name: count for name, count in pool_read(pool, released).items()
                                 if count}
    return found


def replay(daemon, steps, members):
    """Gives how the replies depart from the recorded ones, and the pools by line."""
    lines, found = {}, []
    for step in steps:
        if step["line"] not in lines:
            lines[step["line"]] = Line(daemon, step["time"])
        line = lines[step["line"]]
        if "pool_size" in step:
            line.make_pool(step["pool_size"])
        elif "pool" in step:
            wait_for(lambda: now_ns() - line.lead >= step["time"], "the events' time to come")
            line.write_pool(step["pool"])
        elif "request" in step:
            line.request(step["request"], step["descriptors"])
        elif "reply" in step:
            found += line.check_reply(step["reply"], step["descriptors"])
        elif "told" in step:
            found += departures(step["told"], pool_read(line.pool, members), "the pool")
        else:
            line.socket.close()
    return found, {number: line.pool for number, line in lines.items() if line.pool}
