"""Figures that would mislead are right, marked as bounds, or absent with a reason."""
import json
import sqlite3

import pytest
from pytest import approx

from made_reel import MadeReel, at, by_name, gpureel, report, ticks


def steady(*args, busy=None, **header):
    """Ten seconds at 100 W."""
    reel = MadeReel(*args, **header).signal("power", ticks(0, 10), lambda _: 100)
    return reel if busy is None else reel.signal("busy", ticks(0, 10), lambda _: busy)


def text_of(*args):
    return " ".join(gpureel("report", *args).stdout.split())


def divisors(*args):
    return {item["name"]: (item["per_total"], item["per_basis"], item["per_around"])
            for item in report(*args)["ranges"]}


def tokens(*rows):
    return [("tokens", time, amount) for time, amount in rows]


def rows_of(path, query):
    gpureel("export", path, "-o", path.with_suffix(".sqlite"), "--force")
    return sqlite3.connect(path.with_suffix(".sqlite")).execute(query).fetchall()


@pytest.mark.parametrize("depth", [0, 1])
def test_a_range_is_divided_by_its_counts_else_by_those_around_it(folder, depth):
    rows = [("small", 0, 3, 1), ("prefill", 0, 1, 2), ("sample", 2.5, 3, 2), ("large", 4, 7, 1),
            ("prefill", 4, 5, 2), ("save", 8, 9, 1)]
    reel = steady().ranges([(*row[:3], row[3] * depth) for row in rows])
    reel.numbers("counts", tokens((1.0001, 1), (2, 2), (6, 300), (9.0001, 1000)))
    path = reel.stop(10).write(folder / "a.reel")
    assert divisors(path, "--per", "tokens") == {
        "small": (3, "inside", None), "large": (300, "inside", None),
        "sample": (3, "around", "small"), "prefill": (303, "around", None),
        "save": (1303, "run", None)}
    ranges = by_name(report(path, "--per", "tokens")["ranges"])
    assert [ranges[name]["energy_j_per"] for name in ("small", "large")] == approx([100, 1])
    text = text_of(path, "--per", "tokens")
    for words in ("3 inside it", "3 in small", "303 in the ranges around", "1303 in the whole run"):
        assert words in text, text


def test_only_recorded_counts_divide_and_runs_add_up(folder):
    paths = []
    for run in (1, 2):
        reel = steady("made", run).ranges([("decode", 1, 8)]).state(3, "paused")
        reel.state(5, "recording").numbers("counts", tokens((2, 1), (4, 10), (6, 100), (9, 1000)))
        paths.append(reel.stop(10).write(folder / f"{run}.reel"))
    assert divisors(*paths, "--per", "tokens")["decode"] == (202, "inside", None)
    assert divisors(paths[0], "--per", "tokens", "--from", "5s")["decode"][0] == 100
    paths.append(steady("made", 3).ranges([("decode", 1, 8)]).stop(10).write(folder / "3.reel"))
    assert divisors(*paths, "--per", "tokens")["decode"] == (None, None, None)


def test_a_worker_s_counts_divide_a_range_but_another_rank_s_do_not_by_chance(folder):
    reel = steady().ranges([("bench", 0, 5)], process=3)
    for rank in (1, 2):
        starts = [step + rank / 4 for step in range(8)]
        reel.ranges([("forward", start, start + 0.5) for start in starts], process=rank)
        reel.numbers("counts", tokens(*((start + 0.6, 1) for start in starts)), process=rank)
    found = divisors(reel.stop(10).write(folder / "a.reel"), "--per", "tokens")
    assert found == {"bench": (9, "inside", None), "forward": (16, "run", None)}


def test_concurrent_requests_keep_the_count_that_follows_the_last(folder):
    reel = steady().numbers("counts", tokens((2.00001, 10), (3.00001, 10), (8, 100)))
    reel.ranges([("request", 1, 2)]).ranges([("request", 1, 3)], thread=2)
    found = divisors(reel.stop(10).write(folder / "a.reel"), "--per", "tokens")
    assert found == {"request": (20, "inside", None)}


def test_a_range_as_the_unit_counts_where_it_lies_whole(folder):
    reel = steady().ranges([("warm-up", 0, 2, 1), ("epoch", 2, 8, 1), ("save", 8, 9, 1)] + [
        row for start in range(8) for row in (("step", start, start + 1, 2),
                                              ("load", start, start + 0.2, 3),
                                              ("backward", start + 0.2, start + 1, 3))])
    assert divisors(reel.stop(10).write(folder / "a.reel"), "--per", "step") == {
        "warm-up": (2, "inside", None), "epoch": (6, "inside", None), "step": (8, "inside", None),
        "load": (8, "around", "step"), "backward": (8, "around", "step"), "save": (8, "run", None)}


@pytest.mark.parametrize("metric, window, interval, length, known", [
    ("pcie.rx", 0.01, 3.2, 9.6, False), ("pcie.rx", 0.01, 0.1, 10, True),
    ("pcie.rx", 1, 1, 10, True), ("busy", 0.2, 5, 10, False), ("busy", 0.2, 5, 1000, True),
    ("temperature", 0, 5, 10, True)])
def test_a_mean_needs_enough_of_the_time(folder, metric, window, interval, length, known):
    reel = MadeReel().ranges([("all", 0, length)])
    reel.signal(metric, ticks(0, length, interval), lambda _: 1, window_ns=int(window * 1e9),
                interval_ns=int(interval * 1e9))
    path = reel.stop(length).write(folder / "a.reel")
    found = report(path)
    for figures in (found["gpus"][0]["metrics"][metric], found["ranges"][0]["metrics"][metric]):
        assert (figures["mean"], figures["max"]) == (1 if known else None, 1)
        assert ("reason" not in figures) == known
    assert (metric not in found["gpus"][0]["absent"]) == ("no mean" not in text_of(path)) == known
    for table in ("gpu_metrics", "range_metrics"):
        assert rows_of(path, f"SELECT mean IS NULL, reason IS NULL FROM {table}") == [
            (not known, known)]


@pytest.mark.parametrize("vendor, keys, interval, known", [
    ("nvidia", {}, 7, False), ("nvidia", {}, 1, True), ("amd", {"window_ns": 5 * 10**8}, 7, True)])
def test_a_process_s_load_needs_enough_of_the_time(folder, vendor, keys, interval, known):
    reel = steady().add("gpu", id="gpu-0", vendor=vendor)
    reel.signal("process.busy", ticks(1, 8, interval), lambda _: 0.72, pid=7,
                interval_ns=interval * 10**9, **keys)
    (gpu,) = report(reel.stop(10).write(folder / "a.reel"))["gpus"]
    assert gpu["processes"][0]["metrics"]["process.busy"]["mean"] == (0.72 if known else None)
    assert ("process.busy" not in gpu["absent"]) == known


def test_a_range_between_two_windows_has_no_mean(folder):
    reel = MadeReel().ranges([("between", 2.3, 2.6), ("long", 1, 9)])
    reel.signal("busy", ticks(0, 10, 1), lambda _: 1, window_ns=2 * 10**8, interval_ns=10**9)
    ranges = by_name(report(reel.stop(10).write(folder / "a.reel"))["ranges"])
    assert [ranges[name]["metrics"]["busy"]["mean"] for name in ("between", "long")] == [None, 1]


def stuttering(busy):
    """In each quarter of a second, a kernel of 100 ms and a copy of 50 ms."""
    starts = ticks(0, 9.75, 0.25)
    reel = steady(busy=busy).kernels([("gemm", time, time, time + 0.1) for time in starts])
    return reel.kernels([("copy", time, time + 0.1, time + 0.15) for time in starts], type="copies")


def idle_of(path, *options):
    gpu = report(path, *options)["gpus"][0]
    return gpu["idle_s"], gpu["idle_source"]


def test_idle_time_comes_from_kernels_and_copies(folder):
    path = stuttering(0.614).stop(10).write(folder / "a.reel")
    assert idle_of(path) == (approx(4), "kernels")
    assert idle_of(path, "--from", "50ms", "--to", "500ms") == (approx(0.2), "kernels")
    assert "61.4% busy; idle for 4.00 s (40.0%), by traced kernels" in text_of(path)
    assert rows_of(path, "SELECT idle_source FROM hosts") == [("kernels",)]


def test_a_kernel_that_queues_behind_work_from_a_pause_shows_no_idle_time(folder):
    reel = steady(paused=True).state(2, "recording").kernels([("gemm", 2, 4, 9)])
    assert idle_of(reel.stop(10).write(folder / "a.reel")) == (approx(1), "kernels")


@pytest.mark.parametrize("flaw", [
    lambda reel: reel.add("shared", time=at(0), gpu="gpu-0"),
    lambda reel: reel.add("cursor", process=1, dropped=500),
    lambda reel: reel.signal("process.memory", ticks(0, 10), lambda _: 1, pid=99)])
def test_a_trace_that_lacks_work_gives_way_to_counters_and_busy(folder, flaw):
    assert idle_of(flaw(stuttering(0.62)).stop(10).write(folder / "a.reel"))[1] == "kernels"
    assert idle_of(flaw(stuttering(0.9)).stop(10).write(folder / "a.reel")) == (0, "busy")
    reel = flaw(stuttering(0.9)).signal(
        "compute.active", ticks(0, 10, 0.01), [0 if i % 10 == 5 else 0.007 for i in range(1001)],
        interval_ns=10**7, counter_set="default")
    assert idle_of(reel.stop(10).write(folder / "a.reel")) == (approx(1), "counters")


@pytest.mark.parametrize("vendor, parts, partitioned", [
    ("nvidia", ["MIG-a"], True), ("amd", ["a", "b"], True), ("amd", ["a"], False)])
def test_a_partitioned_card_s_joules_are_the_whole_card_s(folder, vendor, parts, partitioned):
    reel = steady().add("gpu", id="gpu-0", vendor=vendor, parts=parts)
    reel.series("process.memory")
    path = reel.stop(10).write(folder / "a.reel")
    (gpu,) = report(path)["gpus"]
    assert (gpu["partitioned"], gpu["shared"]) == (partitioned, None if partitioned else False)
    assert ("the whole card's" in text_of(path)) == partitioned


def test_device_time_on_a_shared_gpu_is_an_upper_bound(folder):
    reel = steady().ranges([("alone", 0, 3), ("together", 5, 9)])
    reel.kernels([("first", 1, 1, 3), ("second", 6, 6, 8)]).add("shared", time=at(4), gpu="gpu-0")
    path = reel.stop(10).write(folder / "a.reel")
    assert rows_of(path, "SELECT name FROM ranges WHERE gpu_upper_bound UNION ALL "
                         "SELECT name FROM kernels WHERE upper_bound") == [
        ("together",), ("second",)]
    text = text_of(path)
    assert "upper bounds" in text and "first 1 2.00 s" in text and "second 1 ≤2.00 s" in text
    compared = json.loads(gpureel("compare", "--json", path, path).stdout)
    assert {item["name"]: item["gpu_s"]["verdict"] for item in compared["ranges"]} == {
        "alone": "same", "together": "unsure"}
    text = " ".join(gpureel("compare", path, path).stdout.split())
    assert "first 1 2.00 s 2.00 s" in text and "second 1 ≤2.00 s ≤2.00 s" in text


def test_a_range_whose_units_may_have_been_cut_off_takes_no_others(folder):
    reel = steady().ranges([("small", 0, 3), ("large", 3, 6), ("rest", 6, 7), ("small", 7, 10)])
    reel.numbers("counts", tokens((2, 1), (5, 100), (9, 1)))
    path = reel.stop(10).write(folder / "a.reel")
    cut = path, "--per", "tokens", "--from", "2.5s", "--to", "8s"
    assert {item["name"]: item["energy_j_per"] for item in report(*cut)["ranges"]} == {
        "small": None, "large": approx(3), "rest": approx(1)}
    assert "unknown: cut by --from or --to" in text_of(*cut)


def test_a_count_s_energy_is_said_to_be_the_whole_run_s(folder):
    reel = steady().ranges([("small", 0, 3)]).numbers("counts", tokens((2, 10)))
    text = text_of(reel.stop(10).write(folder / "a.reel"))
    assert "tokens 10 1 100 J Energy each divides all of the energy" in text
