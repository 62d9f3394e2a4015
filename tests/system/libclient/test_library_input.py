"""Whatever the application passes, memory stays bounded and every event is recorded or counted."""
import collections
import signal

import pytest

from application import Application
from from_docs import Reel, rows
from recorded import Recorded, within

OPEN_MAX, RINGS, TEXT_MAX = 262_144, 256, 4096


@pytest.fixture
def app(daemon):
    return Application(daemon).join("job")


@pytest.fixture
def recorded(daemon, app):
    def finish():
        app.finish()
        return Recorded(daemon, "job")
    return finish


def test_unbalanced_pops_end_nobody_elses_range(daemon):
    app = Application(daemon)
    app.push("before any session")
    app.join("first").push("in another session")
    stale = app.begin("in another session").result
    app.close()
    app.join("job")
    app.pop()
    pushed, begun = app.push("pushed"), app.begin("begun")
    for wrong in (stale, 0, 1, -1, begun.result + 1):
        app.end(wrong)
    popped, ended = app.pop(), app.end(begun.result)
    next_tenant = app.begin("next tenant")
    app.end(begun.result)
    for _ in range(3):
        app.pop()
    next_ended = app.end(next_tenant.result)
    app.close()

    calls = [("pushed", pushed, popped), ("begun", begun, ended),
             ("next tenant", next_tenant, next_ended)]
    for stored, call in zip(Recorded(daemon, "job").ranges(), calls, strict=True):
        assert stored[0] == call[0] and within(stored[1], call[1]) and within(stored[2], call[2])
    assert Recorded(daemon, "first").counts() == {"in another session": 2}


def test_odd_names_and_texts(app, recorded):
    huge = "x" * (TEXT_MAX - 1) + "é" * 100_000
    given = ["step", "stop", "ste", "steps", None, "", b"caf\xe9\xff", "größe", huge]
    kept = [*given[:4], "(unnamed)", "(unnamed)", r"caf\xe9\xff", "größe", huge[:TEXT_MAX - 1]]
    for name in given:
        app.ranges(name, 2)
        app.value(name, 1)
        app.mark(name)

    reel = recorded()
    assert [name for name, *_ in reel.ranges()] == [name for name in kept for _ in range(2)]
    assert [name for name, _ in reel.numbers("values")] == kept
    assert reel.marks() == [name.replace("(unnamed)", "") for name in kept]


def test_numbers_that_are_not_finite_are_recorded(daemon, app, recorded):
    for number in ("nan", "inf", "-inf", -1e308):
        app.value("loss", number)
        app.count("tokens", number)
    reel = recorded()
    for kind in ("values", "counts"):
        assert " ".join(str(number) for _, number in reel.numbers(kind)) == "nan inf -inf -1e+308"
    report = daemon.report("job")
    (loss,), (tokens,) = report["values"], report["counts"]
    assert (loss["not_finite"], tokens["total"], report["dropped_events"]) == (3, -1e308, 0)


def test_deep_nesting(daemon, app, recorded):
    app.push_many("level ", 5000)
    app.pop_many(3000)
    ranges = recorded().ranges()
    assert [(name, depth) for name, *_, depth in ranges] == [
        (f"level {depth - 1}", depth) for depth in range(5000, 0, -1)]
    assert all(outer[1] <= inner[1] <= inner[2] <= outer[2]
               for inner, outer in zip(ranges, ranges[1:]))
    assert {each["name"]: (each["parent"], each["unfinished"])
            for each in daemon.report("job")["ranges"]} == {
        f"level {i}": (f"level {i - 1}" if i else None, i < 2000) for i in range(5000)}


def test_fifty_thousand_open_requests(daemon, app, recorded):
    app.begin_many("request ", 50_000)
    names = {f"request {i}": 1 for i in range(50_000)}
    live = Reel.of_live_run(daemon, "job")
    texts = live.names()
    listing = [each for each in live.of("open") if not each.get("partial")][-1]
    assert {texts[listing["process"], name]: 1 for name, in rows(listing, "names")} == names
    app.end_many(10_000)
    reel = recorded()
    assert (reel.counts(), reel.dropped()) == (names, 0)


def test_too_many_open_ranges(app, recorded):
    app.begin_many("open ", OPEN_MAX)
    assert [app.begin("no room").result for _ in range(3)] == [0] * 3
    app.end_many(1)
    app.end(app.begin("room again").result)
    reel = recorded()
    assert (len(reel.counts()), reel.drops()) == (OPEN_MAX + 1, {"too_many_open": 3})


def test_ten_thousand_short_threads(app, recorded):
    app.short_threads(10_000)
    assert app.status_kb("RssShmem") < 2 << 10
    reel = recorded()
    assert (reel.counts(), reel.dropped()) == ({"short": 10_000, "left open": 10_000}, 0)
    assert not any(record.get("unfinished") for record in reel.of("ranges"))


def test_more_threads_than_rings(daemon, app, recorded):
    app.start_workers("holding", 1200)
    assert daemon.report("job")["ranges"][0]["unfinished"] == 1200
    app.stop_workers()
    app.ranges("afterwards", 1)
    reel = recorded()
    assert (reel.counts(), reel.dropped()) == ({"held": 1200, "afterwards": 1}, 0)
    assert len({thread for *_, thread, _ in reel.ranges()}) == 1201


@pytest.mark.parametrize("earlier", [40, RINGS], ids=["small rings", "no rings"])
def test_bursts_of_late_threads_are_kept_in_order_across_a_restart(daemon, app, recorded, earlier):
    app.start_workers("holding", earlier)
    app.start_workers("bursting", 10)
    daemon.kill()
    app.start_workers("bursting", 10)
    daemon.start()
    app.wait_recording().stop_workers()

    reel, by_thread = recorded(), collections.defaultdict(list)
    assert reel.counts() == {"held": earlier, "burst": 20, "in a burst": 20 * 4096}
    for _, _, end, thread, _ in reel.ranges():
        by_thread[thread].append(end)
    assert all(ends == sorted(ends) for ends in by_thread.values())


def test_a_flood_costs_one_ring_and_is_accounted_for(daemon, app, recorded):
    before = app.status_kb("VmRSS")
    app.ranges("flood", 200_000)
    daemon.process.send_signal(signal.SIGSTOP)
    app.ranges("flood", 2_000_000)
    daemon.process.send_signal(signal.SIGCONT)
    assert app.status_kb("VmRSS") - before < 5 << 10
    recorded()
    report = daemon.report("job")
    assert [(drop["cause"], drop["count"]) for drop in report["drops"]] == [
        ("ring_full", report["dropped_events"])]
    assert report["ranges"][0]["count"] + report["dropped_events"] == 2_200_000
