"""Reads Perfetto and Chrome traces as a viewer would, and refuses what a viewer would misread."""
import collections
import json
import struct
from decimal import Decimal

Slice = collections.namedtuple("Slice", "process track name start end args")


class Trace:
    """Times are nanoseconds. A track is its name, and a thread's also has its id."""

    def __init__(self):
        self.slices = []
        self.counters = collections.defaultdict(list)  # (process, name): [(time, value)]
        self.pids = {}
        self.tids = {}
        self.labels = {}
        self.tracks = collections.defaultdict(set)  # their names, by pid

    def add_process(self, pid, name):
        assert pid not in self.pids and 0 < pid < 2**31
        self.pids[pid] = name

    def add_thread(self, pid, tid, name):
        assert tid not in self.tids and (tid == pid or tid not in self.pids)
        self.tids[tid] = (self.pids[pid], name)
        self.tracks[pid].add(name)

    def on(self, *tracks):
        return [item for item in self.slices if item.track.startswith(tracks)]


def varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def message(data):
    """Each field's values, by its number."""
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        if tag & 7 == 1:
            (value,), at = struct.unpack_from("<d", data, at), at + 8
        else:
            assert tag & 7 in (0, 2)
            value, at = varint(data, at)
            if tag & 7 == 2:
                value, at = data[at:at + value], at + value
        fields[tag >> 3].append(value)
    assert at == len(data)
    return fields


def perfetto_track(trace, tracks, track):
    """Gives its process, its name or for a process its pid, and whether it is a counter."""
    for process in map(message, track[3]):
        trace.add_process(process[1][0], process[6][0].decode())
        trace.labels.update((process[1][0], label.decode()) for label in process[8])
        return process[6][0].decode(), process[1][0], False
    for thread in map(message, track[4]):
        trace.add_thread(thread[1][0], thread[2][0], thread[5][0].decode())
        return *trace.tids[thread[2][0]], False
    process, pid, _ = tracks[track[5][0]]
    trace.tracks[pid].add(track[2][0].decode())
    return process, track[2][0].decode(), bool(track[8])


def read_perfetto(data):
    trace, tracks, names, events = Trace(), {}, {}, []
    packets = list(map(message, message(data)[1]))
    assert packets[0][13] == [1] and all(packet[10] == packets[0][10] != [] for packet in packets)
    for packet in packets:
        for track in map(message, packet[60]):
            assert track[1][0] not in tracks
            tracks[track[1][0]] = perfetto_track(trace, tracks, track)
        for interned in map(message, packet[12]):
            names |= {name[1][0]: name[2][0].decode() for name in map(message, interned[2])}
        for event in map(message, packet[11]):
            assert event[11][0] in tracks and (not event[10] or packet[13] == [2])
            events.append((packet[8][0], event, event[10] and names[event[10][0]]))

    stacks = collections.defaultdict(list)
    for time, event, name in sorted(events, key=lambda row: row[0]):
        (process, track, is_counter), stack = tracks[event[11][0]], stacks[event[11][0]]
        assert is_counter == (event[9] == [4])
        if event[9] in ([1], [3]):
            args = {arg[10][0].decode(): arg[6][0].decode() for arg in map(message, event[4])}
            stack.append(Slice(process, track, name, time, None, args))
        if event[9] in ([2], [3]):
            trace.slices.append(stack.pop()._replace(end=time))
        if is_counter:
            trace.counters[process, track].append((time, event[44][0]))
    assert not any(stacks.values())
    return trace


def read_chrome(data):
    trace, stacks = Trace(), collections.defaultdict(list)
    events = json.loads(data.decode("ascii"), parse_float=Decimal, parse_constant=int)
    for event in sorted(events["traceEvents"], key=lambda event: event.get("ts", -1)):
        time = int(event.get("ts", 0) * 1000)
        if event["ph"] == "M" and event["name"] == "process_name":
            trace.add_process(event["pid"], event["args"]["name"])
        elif event["ph"] == "M" and event["name"] == "process_labels":
            trace.labels[event["pid"]] = event["args"]["labels"]
        elif event["ph"] == "M":
            trace.add_thread(event["pid"], event["tid"], event["args"]["name"])
        elif event["ph"] == "C":
            (value,) = event["args"].values()
            trace.tracks[event["pid"]].add(event["name"])
            trace.counters[trace.pids[event["pid"]], event["name"]].append((time, float(value)))
        else:
            end = time + int(float({"X": event.get("dur"), "i": 0}[event["ph"]]) * 1000)
            stack = stacks[event["tid"]] = [other for other in stacks[event["tid"]] if other > time]
            assert all(end <= other for other in stack), "slices of one thread must nest"
            stack.append(end)
            trace.slices.append(Slice(*trace.tids[event["tid"]], event["name"], time, end,
                                      event.get("args", {})))
    return trace


READERS = {"perfetto": read_perfetto, "chrome": read_chrome}
