"""A GPU's time counts once, however many runs or reels hold it."""
import json
import sqlite3

import pytest
from pytest import approx

from made_reel import START_UNIX, MadeReel, at, by_name, gpureel, report, ticks


def watts(time):
    return 100 + 10 * time


def joules(start, end):
    return (end - start) * watts((start + end) / 2)


def rank(name, start, end, gpus=("gpu-0",), metrics=("power", "busy", "throttle.power"), **header):
    """A run from `start` to `end` on the wall clock. Its GPUs are idle and throttled from 4 s to
    6 s."""
    reel = MadeReel(name, start_unix_ns=START_UNIX + round(start * 1e9), **{"boot": "b", **header})
    signals = {"power": watts, "busy": lambda time: 0 if 4 <= time < 6 else 1,
               "throttle.power": lambda time: 1 if 4 <= time < 6 else 0}
    for gpu in gpus:
        for metric in metrics:
            reel.signal(metric, ticks(0, end - start, 0.01), gpu=gpu, interval_ns=10**7,
                        values=lambda time, signal=signals[metric]: signal(time + start))
    return reel.stop(end - start)


def job(folder, *reels):
    for reel in reels:
        reel.write(folder / f"{reel.header['name']}.reel")
    return report(folder)


def test_ranks_that_share_a_gpu_count_it_once_and_keep_their_own_figures(folder):
    found = job(folder, rank("a", 0, 7), rank("b", 1, 5), rank("c", 3, 10))
    (gpu,), (host,) = found["gpus"], found["hosts"]
    assert [each["energy_j"] for each in (found, gpu, host)] == approx([joules(0, 10)] * 3)
    assert found["energy_complete"] and "count that time once" in found["warnings"][0]
    assert [run["energy_j"] for run in found["runs"]] == approx(
        [joules(0, 7), joules(1, 5), joules(3, 10)])
    assert (gpu["idle_s"], host["idle_s"], gpu["throttled_s"]["power"]) == approx([2] * 3, abs=0.02)
    assert (gpu["metrics"]["busy"]["covered_s"], host["busy"]) == approx((10, 0.8), abs=0.01)
    gpureel("export", folder, "-o", folder / "job.sqlite")
    assert list(sqlite3.connect(folder / "job.sqlite").execute("SELECT energy_j FROM summary")) == [
        (approx(joules(0, 10)),)]


def test_a_range_has_the_union_over_ranks_and_a_count_that_of_its_own_runs(folder):
    a = rank("a", 0, 6).ranges([("step", 1, 3)]).numbers("counts", [("all", 1, 5)])
    b = rank("b", 1, 7).ranges([("step", 1, 3), ("late", 0, 1)])
    c = rank("c", 4, 10).ranges([("step", 1, 2)])
    b.numbers("counts", [("all", 1, 5), ("two", 1, 1), ("one", 1, 1)])
    c.numbers("counts", [("all", 1, 5), ("two", 1, 1)])
    found = job(folder, a, b, c)
    ranges, counts = by_name(found["ranges"]), by_name(found["counts"])
    assert (ranges["step"]["count"], ranges["step"]["energy_j"], ranges["late"]["energy_j"]) == (
        3, approx(joules(1, 4) + joules(5, 6), rel=1e-3), approx(joules(1, 2), rel=1e-3))
    assert {name: count["energy_j_per"] for name, count in counts.items()} == approx(
        {"all": joules(0, 10) / 15, "two": joules(1, 10) / 2, "one": joules(1, 7)}, rel=1e-3)


def test_one_rank_fills_the_pause_of_another(folder):
    a = rank("a", 0, 10).state(2, "paused").state(8, "recording").ranges([("step", 1, 9)])
    found = job(folder, a, rank("b", 1, 5).ranges([("step", 0, 3)]))
    assert found["energy_j"] == approx(joules(0, 5) + joules(8, 10), rel=1e-3)
    assert found["ranges"][0]["energy_j"] == approx(joules(1, 4) + joules(8, 9), rel=1e-3)


def test_runs_may_share_only_some_gpus_and_metrics(folder):
    a = rank("a", 0, 10, gpus=("gpu-0", "gpu-1"), metrics=("power",)).ranges([("step", 0, 5)])
    b = rank("b", 0, 10, gpus=("gpu-1", "gpu-2")).ranges([("step", 0, 5)])
    found = job(folder, a, b)
    assert [gpu["energy_j"] for gpu in found["gpus"]] == approx([joules(0, 10)] * 3)
    assert [gpu["idle_s"] for gpu in found["gpus"]] == [None, *[approx(2, abs=0.02)] * 2]
    assert (found["energy_j"], found["ranges"][0]["energy_j"]) == approx(
        (3 * joules(0, 10), 3 * joules(0, 5)), rel=1e-3)


def test_a_gpu_that_the_earlier_run_gave_up_is_the_later_ones(folder):
    a = MadeReel("a", boot="b").signal("power", ticks(0, 4), watts, until=at(4)).stop(10)
    assert job(folder, a, rank("b", 1, 10))["energy_j"] == approx(joules(0, 10), rel=1e-3)


@pytest.mark.parametrize("other, times, rows", [
    ({"host": "container"}, 1, 1), ({"host": "far", "boot": "c"}, 2, 2), ({"boot": "c"}, 2, 1)])
def test_the_machine_and_not_its_name_tells_whether_a_gpu_is_the_same(folder, other, times, rows):
    found = job(folder, rank("a", 0, 10), rank("b", 0, 10, **other))
    assert (found["energy_j"], len(found["gpus"])) == (approx(times * joules(0, 10)), rows)
    assert all(host["gpu_count"] == 1 for host in found["hosts"])


def test_a_gpu_keeps_one_row_in_a_container_after_a_reboot(folder):
    found = job(folder, rank("old", 0, 2, boot="a"), rank("b", 5, 7),
                rank("c", 6, 7, host="container"))
    (gpu,) = found["gpus"]
    assert gpu["energy_j"] == approx(joules(0, 2) + joules(5, 7))


def test_ranks_are_no_more_evidence_than_one_run(folder):
    def noise(*reels):
        job(folder, *reels)
        return json.loads(gpureel("compare", "--json", folder, folder).stdout)["totals"]["energy_j"]
    alone = noise(rank("a", 0, 10))
    assert noise(rank("b", 0, 10), rank("c", 0, 10))["noise"] == approx(alone["noise"])


@pytest.mark.parametrize("cuts, whole", [
    ([(2, 5)], True), ([(0, 6), (4, 10)], False), ([(0, 5), (5, 10)], False),
    ([(4, 10), (3, 5), (0, 4.5)], False)])
def test_excerpts_add_up_to_their_run(folder, cuts, whole):
    reel = rank("a", 0, 10).ranges([("step", i, i + 0.9) for i in range(10)] + [("all", 0, 10, 0)])
    reel.numbers("counts", [("tokens", i + 0.5, 1) for i in range(10)])
    reel.kernels([("k", i + 0.1, i + 0.2, i + 0.3) for i in range(10)])
    path = reel.add("mark", time=at(4.2), text="m").add("cursor", process=1, dropped=3).write(
        folder / "whole.reel")
    paths = [folder / f"{start}.reel" for start, _ in cuts]
    for excerpt, (start, end) in zip(paths, cuts):
        gpureel("export", path, "--from", f"{start}s", "--to", f"{end}s", "-o", excerpt)

    def figures(found):
        return [found["energy_j"], found["recorded_s"], found["dropped_events"],
                len(found["marks"]), found["counts"][0]["total"], found["kernels"][0]["count"],
                *(by_name(found["ranges"])[name][key] for name in ("step", "all")
                  for key in ("count", "total_s", "median_s", "energy_j"))]
    paths += [path] * whole
    assert figures(report(*paths)) == approx(figures(report(path)), rel=1e-3)
    rows = [sorted(gpureel("export", "--format=csv", *refs).stdout.splitlines())
            for refs in (paths, [path])]
    assert rows[0] == rows[1]


def test_excerpts_that_lie_apart_add_up(folder):
    path = rank("a", 0, 10).write(folder / "whole")
    for start in (1, 7):
        gpureel("export", path, f"--from={start}s", f"--to={start + 2}s", "-o",
                folder / f"{start}.reel")
    found = report(folder / "1.reel", folder / "7.reel")
    assert found["energy_j"] == approx(joules(1, 3) + joules(7, 9))
