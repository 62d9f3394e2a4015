"""Reels that hold some of everything, for the tests of export formats."""
from made_reel import START_UNIX, MadeReel, at, column, ticks, varint

# Each stays itself in every format. The last is what the library makes of invalid UTF-8.
AWKWARD_NAMES = ['say "hi" \\', "</script><img src=x onerror=alert(1)><!--", "two\nlines\x1b[2J",
                 "=1+1", "'); DROP TABLE ranges;--", "__proto__", "温度\u2028", "", "bad\\xff"]
WINDOW = ("--from", "2.3s", "--to", "7.1s")


def eventful(late_s=0.0, **header):
    """Ten seconds on two GPUs, paused from 4.4 s to 5.6 s, that begin `late_s` after START_UNIX."""
    reel = MadeReel(start_unix_ns=START_UNIX + round(late_s * 1e9), **header)
    reel.state(4.4, "paused").state(5.6, "recording").open([("job", 0)], thread=4001)
    reel.signal("power", ticks(0, 10), lambda time: 100 + 10 * time)
    reel.signal("busy", ticks(0, 10), lambda time: 0.9 if time % 1 < 0.5 else 0.25)
    reel.signal("pcie.rx", ticks(0, 10), lambda time: time * time, kind="accumulator")
    reel.signal("power", ticks(0, 1) + ticks(3, 6) + ticks(8, 10), lambda _: 70, gpu="gpu-1")
    reel.signal("process.memory", ticks(0, 10), lambda _: 2**33, pid=4001, decimals=0)
    reel.series("temperature", reason="no such sensor")
    for second in range(10):
        reel.ranges([("step", second, second + 1, 2), ("forward", second, second + 0.25, 3),
                     ("backward", second + 0.25, second + 1, 3)], thread=4001)
        reel.ranges([("load", second + 0.1, second + 0.2), ("blink", second, second)], thread=77)
        reel.ranges([("request", second + 0.5, min(second + 2, 10), 0)], process=2)
        reel.kernels([("gemm", second + 0.1, second + 0.2, second + 0.6),
                      ("relu", second + 0.3, second + 0.5, second + 0.7)], thread=4001)
        reel.calls([("launch", second + 0.1, second + 0.11, -5 * (second == 3))], thread=4001)
        reel.numbers("counts", [("tokens", second + 0.7, 10)])
        reel.numbers("values", [("loss", second + 0.7, 1 / (1 + second))])
    reel.kernels([("upload", 3, 3.1, 3.2)], "gpu-1", "copies", thread=77)
    reel.kernels([("elsewhere", 3, 3.1, 3.2)], "cpu", thread=77)
    reel.numbers("values", [("loss", 9.9, "nan")])
    reel.add("mark", time=at(3), text="warm", process=1, thread=77)
    reel.add("mark", time=at(5), text="while paused")
    reel.add("event", time=at(6), gpu="gpu-1", name="xid", code=79, text="fell off the bus")
    reel.add("gap", start=at(6), end=at(8), gpu="gpu-1", reason="lost")
    reel.add("gap", start=at(6.5), end=at(9), gpu="gpu-1", metric="busy", reason="set aside")
    return reel.stop(10)


def awkward():
    """Has the awkward names wherever users' text can be."""
    reel = MadeReel(host=AWKWARD_NAMES[1], command=AWKWARD_NAMES)
    for second, name in enumerate(AWKWARD_NAMES):
        reel.ranges([(name, second, second + 0.5)])
        reel.numbers("values", [(name, second, 1)])
        reel.kernels([(name, second, second, second + 0.5)])
        reel.add("mark", time=at(second), text=name)
        reel.add("gap", start=at(second), end=at(second + 0.1), metric="events", reason=name or "?")
        if name:
            reel.signal(name, ticks(0, 10), lambda _: 1, gpu=name, unit=name)
    return reel.stop(10)


# The shares of peak compute and peak bandwidth in each tenth of a second of a counted() run.
PHASES = {"gemm": (0.9, 0.2), "copy": (0.05, 0.8), "scan": (0.3, 0.1), "rest": (0, 0)}


def counted(traced=False, **header):
    """Counters at 1 kHz, with a second GPU that idles. Without kernels, a range spans each phase.
    With them, it has launched the phase's kernel and ended before that starts."""
    reel = MadeReel(**header)
    for place, metric in enumerate(("compute.throughput", "memory.throughput")):
        series = {"unit": "1", "interval_ns": 10**6, "window_ns": 10**6}
        shares = [share[place] for share in PHASES.values() for _ in range(100)]
        reel.signal(metric, ticks(0.101, 0.5, 0.001), shares, **series)
        if traced:
            reel.signal(metric, ticks(0.101, 0.5, 0.001), lambda _: 0, gpu="gpu-1", **series)
    for place, name in enumerate(PHASES, 1):
        start, launch = place / 10, place / 100
        if not traced:
            reel.ranges([(name, start, start + 0.1)])
        elif name != "rest":
            reel.ranges([(f"do {name}", launch, launch + 0.005, 2)])
            reel.kernels([(name, launch + 0.001, start + 0.001, start + 0.099)])
    if traced:
        reel.ranges([("all", 0, 0.05), ("host only", 0.1, 0.2)])
        reel.kernels([("tiny", 0.06, 0.45, 0.4502)])
    return reel.ranges([("blip", 0.15, 0.1502)], thread=2).stop(0.5)


PEAK_AT_S, DIP_AT_S = 250, 250.001


def crowded():
    """Half a million readings a millisecond apart with one peak and one dip, a million steps of
    which one is slow, and more names than a table holds. Columns are coded here, for speed."""
    reel, half = MadeReel(), 500_000
    wobble = varint(2 * 1000) + varint(2 * 1000 - 1)
    spike = varint(2 * 800_000) + varint(2 * 895_000 - 1) + varint(2 * 95_000)
    series = reel.series("power", interval_ns=10**6)
    reel.add("samples", time=at(-0.001), series=column([series]), counts=column([half + 1]),
             steps=varint(2 * 1000) + b"\0" + varint(half - 1),
             values=varint(2 * 100_000) + wobble * 124_999 + b"\0\0" + spike + wobble * 124_999)

    reel.number_names(1, ["step"])
    ones, zeros = varint(2) + b"\0" + varint(half - 2), b"\0" + varint(half - 1)
    for start in (0, 251):
        reel.add("ranges", process=1, names=zeros, threads=ones, depths=ones,
                 ends=varint(2 * at(start + 0.0005)) + varint(2 * 500_000) * (half - 1),
                 durations=varint(2 * 400_000) + b"\0" + varint(half - 2))
    reel.ranges([("step", 250.5, 250.9)])
    reel.ranges([(f"file {i}", i / 5, i / 5 + (i + 1) / 1e5) for i in range(2100)], thread=2)
    return reel.stop(501)
