"""Collection is switched at any instant, from inside and outside, with work in flight."""
import bisect
import collections
import itertools
import math
import random
import signal
import struct

import pytest

from application import Application
from from_docs import Connection
from harness import now_ns
from recorded import SLACK_NS, Recorded, within

Toggle = collections.namedtuple("Toggle", "before after recording")


class Windows:
    """Stretches of recording time, in order."""

    def __init__(self, windows):
        self.windows = windows
        self.starts = [start for start, _ in windows]
        self.sums = [0, *itertools.accumulate(end - start for start, end in windows)]

    def until(self, time):
        begun = bisect.bisect_right(self.starts, time)
        return self.sums[begun] - max(0, self.windows[begun - 1][1] - time) if begun else 0

    def one_overlaps(self, start, end, slack):
        """Whether a single window overlaps that time, even if it is off by `slack` either way."""
        begun = bisect.bisect_left(self.starts, end - slack)
        return begun > 0 and self.windows[begun - 1][1] > start + slack

    def between(self, start, end):
        return self.until(end) - self.until(start)


def test_only_the_trials_are_reported_cut_at_their_timestamps(daemon):
    app = Application(daemon)
    app.open("bench", paused=True)
    app.push("whole")
    app.ranges("warm-up", 1000)
    app.count("items", 1000)
    app.mark("warm")
    assert app.recording().result == 0
    resumed = app.resume()
    app.ranges("trial", 7)
    app.count("items", 7)
    app.wait_recording()
    paused = app.pause()
    assert app.recording().result == 0
    app.ranges("cool-down", 1000)
    app.pop()
    app.close()

    (start, end), = Recorded(daemon, "bench").windows()
    assert within(start, resumed) and within(end, paused)
    report = daemon.report("bench")
    ranges = {row["name"]: row for row in report["ranges"]}
    assert {name: row["count"] for name, row in ranges.items()} == {"whole": 1, "trial": 7}
    assert report["recorded_s"] == pytest.approx((end - start) / 1e9, abs=2e-9)
    assert ranges["whole"]["total_s"] == pytest.approx((end - start) / 1e9, abs=2e-9)
    assert [row["total"] for row in report["counts"]] == [7]
    assert [mark["text"] for mark in report["marks"]] == ["warm"]
    assert report["dropped_events"] == 0


def test_a_resume_from_a_process_that_has_yet_to_join_loses_nothing_in_silence(daemon):
    first = Application(daemon)
    first.open("job", paused=True)
    second = Application(daemon, env={"GPUREEL_SESSION": "job"})
    daemon.process.send_signal(signal.SIGSTOP)
    second.resume()
    unheard = first.ranges("unheard", 5)
    daemon.process.send_signal(signal.SIGCONT)
    first.wait_recording()
    daemon.ctl("stop", "job")

    gap, = (gap for gap in Recorded(daemon, "job").of("gap") if gap.get("metric") == "events")
    assert gap["start"] < unheard.before + SLACK_NS and unheard.after < gap["end"]
    assert gap["reason"] in [gap["reason"] for gap in daemon.report("job")["gaps"]]


def toggle_at_random(app, outside, count):
    """Bursts from either side. An inside call returns before the daemon has seen it."""
    chance, toggles = random.Random(2), []
    while len(toggles) < count:
        burst = [chance.random() < 0.5 for _ in range(chance.randint(1, 6))]
        verbs = ["resume" if recording else "pause" for recording in burst]
        if chance.random() < 0.5:
            for verb in verbs:
                app.send(verb)
            answers = [app.receive() for _ in burst]
            assert not any(answer.result for answer in answers)
            toggles += [Toggle(*answer[:2], state) for answer, state in zip(answers, burst)]
        else:
            for verb, state in zip(verbs, burst):
                before = now_ns()
                outside.ok(type=verb, name="job")
                toggles.append(Toggle(before, now_ns(), state))
    return toggles


def assert_edges_are_the_toggles(windows, toggles):
    changes = [new for old, new in itertools.pairwise([Toggle(0, 0, False), *toggles])
               if new.recording != old.recording]
    edges = list(itertools.chain.from_iterable(windows))
    assert len(edges) == len(changes)
    assert [edge for edge, change in zip(edges, changes) if not within(edge, change)] == []


def misfit(stored, call):
    """How far a stored range's times lie outside a call's."""
    (start, end), (push_before, push_after, pop_before, pop_after) = stored, call
    return max(push_before - start, start - push_after, pop_before - end, end - pop_after)


def calls_left_out(stored, calls):
    """Pairs each stored range, in order, with a call of its own, and gives the other calls. Calls
    can be closer together than the slack, so a range goes to the one that it fits best."""
    stored, calls, left_out = collections.deque(stored), list(calls), []
    for call, following in zip(calls, [*calls[1:], None]):
        distance = misfit(stored[0], call) if stored else math.inf
        if distance <= SLACK_NS and not (following and misfit(stored[0], following) < distance):
            stored.popleft()
        else:
            left_out.append(call[1:3])
    assert not stored, "a range that no call made"
    return left_out


@pytest.mark.threaded
def test_ten_thousand_toggles_while_eight_threads_push_and_pop(daemon, folder):
    daemon.ctl("start", "job", "--start-paused")
    app = Application(daemon)
    app.open("job")
    app.start_workers("logged", 8)
    with Connection(daemon.socket) as outside:
        toggles = toggle_at_random(app, outside, 10_000)
    toggles.append(Toggle(*app.pause()[:2], False))
    app.stop_workers(folder)
    app.finish()
    daemon.ctl("stop", "job")

    reel = Recorded(daemon, "job")
    assert reel.dropped() == 0
    assert_edges_are_the_toggles(reel.windows(), toggles)
    recording = Windows(reel.windows())
    ranges = reel.ranges()
    report = {row["name"]: row for row in daemon.report("job")["ranges"]}
    assert len(report) == 8

    for worker, row in report.items():
        stored = [(start, end) for name, start, end, *_ in ranges if name == worker]
        calls = struct.iter_unpack("4q", (folder / worker).read_bytes())
        for start, end in calls_left_out(stored, calls):
            assert not recording.one_overlaps(start, end, SLACK_NS), "a recorded range is missing"
        lengths = [recording.between(start, end) for start, end in stored]
        assert row["count"] == sum(length > 0 for length in lengths)
        assert row["total_s"] == pytest.approx(sum(lengths) / 1e9, abs=1e-8)
