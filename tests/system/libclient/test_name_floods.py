"""A program that makes a new name for each request goes on recording, and keeps its other names."""
import json
import os
import signal
import sqlite3
import sys

import pytest

from annotated import hosting, record
from application import Application
from from_docs import Connection, rows
from harness import BUILD, GPUREEL
from python_scripts import script_run
from recorded import Recorded

BATCH = 40_000  # more than the pool lists at first sight, and fewer than its rings hold


def drain(daemon):
    """Waits until the daemon has stored all that the application has recorded."""
    with Connection(daemon.socket) as connection:
        connection.ok(type="reel", name="job")
    for descriptor in connection.descriptors:
        os.close(descriptor)


def flood(daemon, app, prefix, batches, *counted):
    for _ in range(batches):
        app.names(prefix, BATCH, *counted)
        drain(daemon)


def by_name(items, key):
    return {item["name"]: item[key] for item in items}


@pytest.fixture
def app(daemon):
    """With one metric, since a report gives each for each of many thousand names."""
    return Application(daemon).join("job", gpus="0", metrics="power")


def test_every_name_is_right_across_a_restart_and_a_fork(daemon, app):
    app.push("across")
    flood(daemon, app, "request ", 1)
    app.push("pushed in the flood")
    begun = app.begin("begun in the flood").result
    app.names("request ", 1000)
    daemon.kill()
    app.names("request ", 1000)
    daemon.start()
    app.wait_recording()
    with app.forked():
        app.wait_recording().names("child ", BATCH)
    app.names("request ", 1000)
    app.end(begun)
    app.count("tokens", 5)
    app.value("loss", 1)
    app.process.kill()

    reel = Recorded(daemon, "job")
    assert reel.counts() == dict.fromkeys(
        ["across", "pushed in the flood", "begun in the flood",
         *(f"request {i}" for i in range(BATCH + 3000)),
         *(f"child {i}" for i in range(BATCH + 2000, 2 * BATCH + 2000))], 1)
    assert reel.numbers("counts") + reel.numbers("values") == [("tokens", 5), ("loss", 1)]
    texts = {}
    for each in reel.of("names"):
        for number, text in enumerate(each["names"], each.get("first", 0)):
            assert texts.setdefault((each["process"], number), text) == text


@pytest.mark.threaded
def test_many_threads_never_get_each_others_names(daemon, app):
    flood(daemon, app, "request ", 1)
    app.start_workers("naming", 300)
    app.stop_workers()
    app.finish()

    reel = Recorded(daemon, "job")
    names = reel.names()
    ended = [(name, thread, depth) for name, _, _, thread, depth in reel.ranges()][BATCH:]
    seen_open = [(names[each["process"], name], *place) for each in reel.of("open")
                 for name, *place in rows(each, "names", "threads", "depths")]
    assert len(set(ended)) == len(ended) == 300 * 300 and seen_open
    assert all(name.startswith((f"{thread} {depth} ", "request "))
               for name, thread, depth in ended + seen_open)


def test_kernels_that_first_run_after_the_flood(daemon, app):
    flood(daemon, app, "request ", 1)
    name = "gemm<" + "float, " * 300 + ">"
    app.kernels("once", 1)
    app.kernels(name, 20_000)
    app.finish()
    report = daemon.wait_stopped("job@1")
    for kind in ("kernels", "calls"):
        assert by_name(report[kind], "count") == {"once": 1, name: 20_000}


def test_memory_and_checkpoints_do_not_grow_with_the_flood(daemon, app):
    flood(daemon, app, "request ", 2)
    before = app.status_kb("RssAnon")
    flood(daemon, app, "request ", 6)
    assert app.status_kb("RssAnon") - before < 256 and app.status_kb("RssShmem") < 20 << 10
    daemon.kill()
    daemon.start()
    app.wait_recording().finish()

    reel = Recorded(daemon, "job")
    since = max(i for i, each in enumerate(reel.records) if each["type"] == "header")
    assert sum(len(each["names"]) for each in reel.records[since:]
               if each["type"] == "names") == 32_768


@pytest.mark.parametrize("prefix, folded", [("aten::mm, seq = ", "aten::mm, seq = *"),
                                            ("request-", "request-*"), ("", "(other names)")])
def test_a_report_folds_the_flood_and_keeps_the_other_names(daemon, app, prefix, folded):
    app.push("serve")
    app.ranges("before", 3)
    for batch in range(3):
        flood(daemon, app, prefix, 1, "counted")
        app.ranges("health check", 50)
        app.ranges(f"epoch {batch}", 1)
    app.count("tokens", 5)
    app.value("loss", 1)
    app.finish()

    report = daemon.wait_stopped("job@1")
    ranges, counts = by_name(report["ranges"], "count"), by_name(report["counts"], "total")
    regular = {"serve": 1, "before": 3, "health check": 150, "epoch 0": 1, "epoch 1": 1,
               "epoch 2": 1}
    assert {name: ranges.pop(name, 0) for name in regular} == regular
    assert (counts.pop("tokens"), by_name(report["values"], "last")) == (5, {"loss": 1})
    for totals in (ranges, counts):
        assert sum(totals.values()) == 3 * BATCH and totals.pop(folded) > 2 * BATCH
        # The other two floods have no numbers, and so no pattern.
        assert set(totals.values()) == (set() if "seq" in prefix else {1})
    assert (report["names_folded"], report["dropped_events"], report["warnings"]) == (True, 0, [])


def test_a_folded_row_is_the_whole_of_its_pattern(daemon):
    script_run(daemon, """
        import random, uuid
        def use(name):
            with gpureel.range(name):
                pass
        with gpureel.session("job"):
            for step in range(600):
                for op in range(100):
                    use(f"aten::linear, seq = {step}, op_id = {op}")
                    use(f"request {uuid.UUID(int=random.getrandbits(128))}")
                use(f"aten::sum, seq = {step}")
                use(f"layer {step % 200}")
            use("aten::linger, seq = 1, op_id = 2")
        """)
    assert by_name(daemon.wait_stopped("job@1")["ranges"], "count") == {
        "aten::linear, seq = *, op_id = *": 60_000, "request *": 60_000, "aten::sum, seq = *": 600,
        "aten::linger, seq = 1, op_id = 2": 1, **{f"layer {i}": 3 for i in range(200)}}


def test_the_other_readers_of_a_flood(daemon, app, folder):
    app.push("serve")
    flood(daemon, app, "request ", 3, "counted")
    app.push("open in the flood")
    drain(daemon)
    follow = daemon.spawn(GPUREEL, "follow", "--json", "job")
    news = map(json.loads, follow.stdout)
    opened = (item["name"] for item in news if item["type"] == "open")
    assert [next(opened), next(opened)] == ["serve", "open in the flood"]
    app.count("tokens", 5)
    app.ranges("afterwards", 1)
    app.finish()
    assert {item["name"] for item in news if item["type"] in ("range", "count")} == {
        "afterwards", "serve", "open in the flood", "tokens"}

    text = daemon.ctl("report", "job").stdout
    assert all(part in text for part in ("too many names", "request *", "afterwards", "tokens"))
    assert "too many names" in daemon.ctl("export", "job", "-o", folder / "job.pftrace").stderr
    daemon.ctl("export", "job", "-o", folder / "job.sqlite")
    database = sqlite3.connect(folder / "job.sqlite")
    assert database.execute("SELECT names_folded FROM summary").fetchall() == [(1,)]
    assert database.execute("SELECT sum(count) FROM ranges WHERE name LIKE 'request %'"
                            ).fetchall() == [(3 * BATCH,)]


def test_a_flood_that_fills_the_rings_costs_only_itself(daemon, app):
    daemon.process.send_signal(signal.SIGSTOP)
    app.names("x" * 400 + " ", 40_000)
    app.ranges("validate", 10)
    app.count("tokens", 5)
    daemon.process.send_signal(signal.SIGCONT)
    app.finish()

    reel = Recorded(daemon, "job")
    counts = reel.counts()
    assert (counts.pop("validate"), reel.numbers("counts")) == (10, [("tokens", 5)])
    assert len(counts) < 40_000 and reel.drops() == {"ring_full": 40_000 - len(counts)}


def test_two_floods_in_turn_leave_room_for_a_new_name(daemon):
    script_run(daemon, """
        import os, signal
        with gpureel.session("job"):
            os.kill(int(sys.argv[1]), signal.SIGSTOP)
            for i in range(60_000):
                gpureel.count(f"{'request' if i % 2 else 'query'} {i:0400}", 1)
            gpureel.count("retries" * 100, 5)
            os.kill(int(sys.argv[1]), signal.SIGCONT)
        """, str(daemon.process.pid))
    report = daemon.wait_stopped("job@1")
    assert report["dropped_events"] > 0
    assert by_name(report["counts"], "total")["retries" * 100] == 5


def test_many_open_ranges_whose_names_are_not_utf8(daemon):
    script_run(daemon, """
        import ctypes
        library = ctypes.CDLL("libgpureel.so.1")
        with gpureel.session("job", gpus="0", metrics="power"):
            for i in range(2000):
                library.gpureel_begin(b"%d " % i + b"\\xff" * 4000)
            gpureel.count("tokens", 5)
        """)
    report = daemon.wait_stopped("job@1")
    assert sum(by_name(report["ranges"], "count").values()) == 2000
    assert by_name(report["counts"], "total") == {"tokens": 5}


def test_an_adapter_with_many_named_ranges_open_at_once(daemon):
    script = f"""
import ctypes
roctx = ctypes.CDLL('{BUILD}/tests/roctx64/libroctx64.so.4')
begun = [roctx.roctxRangeStartA(b'request %d' % i) for i in range({BATCH})]
roctx.roctxMarkA(b'all are open')
for each in begun:
    roctx.roctxRangeStop(ctypes.c_uint64(each))
"""
    reel = record(daemon, sys.executable, "-c", script, options=["--trace", "roctx"], env=hosting())
    (mark,), ranges = reel.of("mark"), reel.ranges()
    assert [name for name, *_ in ranges] == [f"request {i}" for i in range(BATCH)]
    assert all(start <= mark["time"] <= end for _, start, end, *_ in ranges)
