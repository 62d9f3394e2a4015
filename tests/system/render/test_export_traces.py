"""export, as perfetto and chrome."""
import collections
import csv
import io
import random

import pytest
from pytest import approx

from eventful import AWKWARD_NAMES, WINDOW, awkward, eventful
from made_reel import MadeReel, at, column, gpureel, report
from traces import READERS

RUN = "made@1 on here"
S = 10**9


@pytest.fixture(params=READERS)
def export(request, folder):
    def export(*args):
        path = folder / "trace"
        result = gpureel("export", *args, "--format", request.param, "-o", path, "--force")
        trace = READERS[request.param](path.read_bytes())
        trace.stderr = result.stderr
        return trace
    return export


def ranges_of(trace):
    return [item for item in trace.on("thread", "Overlapping") if "result" not in item.args]


@pytest.mark.parametrize("window", [(), WINDOW])
def test_a_trace_gives_the_figures_of_the_report(export, folder, window):
    reel = eventful().write(folder / "a.reel")
    trace, figures = export(reel, *window), report(reel, *window)

    assert {item.name for item in ranges_of(trace)} == {item["name"] for item in figures["ranges"]}
    for wanted in figures["ranges"]:
        slices = [item for item in ranges_of(trace) if item.name == wanted["name"]]
        firsts = [item for item in slices if "continued" not in item.args]
        assert len(firsts) == wanted["count"]
        assert sum("unfinished" in item.args for item in firsts) == wanted["unfinished"]
        assert sum(item.end - item.start for item in slices) / S == approx(wanted["total_s"])

    for gpu in figures["gpus"]:
        for name, wanted in gpu["metrics"].items():
            values = [value for _, value in trace.counters[f"Made GPU {gpu['id']}, {RUN}", name]]
            assert (len(values), min(values), max(values)) == approx(
                (wanted["count"], wanted["min"], wanted["max"]))
    assert sum(item.end - item.start for item in trace.on("State")
               if item.name == "recording") / S == approx(figures["recorded_s"])
    assert [(item.start / S, item.name) for item in trace.on("Marks")] == [
        (mark["time_s"], mark["text"]) for mark in figures["marks"]]
    assert sorted((item.start / S, item.end / S, item.name, item.args.get("metric"))
                  for item in trace.on("Gaps")) == [
        (gap["start_s"], gap["end_s"], gap["reason"], gap["metric"]) for gap in figures["gaps"]]
    assert trace.counters[f"job 4001, {RUN}", "tokens"][-1][1] == figures["counts"][0]["total"]
    assert len(trace.counters[f"job 4001, {RUN}", "loss"]) == figures["values"][0]["count"]


@pytest.mark.parametrize("window", [(), WINDOW])
def test_kernels_copies_and_calls_count_whole_as_in_the_report(export, folder, window):
    reel = eventful().write(folder / "a.reel")
    trace, figures = export(reel, *window), report(reel, *window)
    calls = [item for item in trace.on("thread 4001") if "result" in item.args]
    for key, slices in (("kernels", trace.on("Kernels")), ("copies", trace.on("Copies")),
                        ("calls", calls)):
        assert len(slices) == sum(item["count"] for item in figures[key]) > 0
        for wanted in figures[key]:
            assert sum(item.end - item.start for item in slices
                       if item.name == wanted["name"]) / S == approx(wanted["total_s"])
    assert collections.Counter(item.args["result"] for item in calls) == (
        figures["calls"][0]["results"])
    assert {(item.name, item.process.split(",")[0], item.args.get("range"))
            for item in trace.on("Kernels", "Copies") if item.start // S == 3} >= {
        ("gemm", "Made GPU gpu-0", "forward"), ("relu", "Made GPU gpu-0", "backward")}
    assert [item.process.split(",")[0] for name in ("upload", "elsewhere")
            for item in trace.slices if item.name == name] == ["Made GPU gpu-1", "Made cpu"]


def test_everything_lies_on_its_own_track_at_its_own_time(export, folder):
    reel = eventful().write(folder / "a.reel")
    trace = export(reel)
    assert trace.pids[4001] == f"job 4001, {RUN}"
    assert trace.tids[77] == (f"job 4001, {RUN}", "thread 77")
    assert {(item.name, item.process[:8], item.track) for item in ranges_of(trace)} == {
        *((name, "job 4001", "thread 4001") for name in ("job", "step", "forward", "backward")),
        *((name, "job 4001", "thread 77") for name in ("load", "blink")),
        ("request", "job 4002", "Overlapping")}
    assert [(item.name, item.start, item.end) for item in trace.on("State")] == [
        ("recording", 0, 4.4 * S), ("paused", 4.4 * S, 5.6 * S), ("recording", 5.6 * S, 10 * S)]
    assert [(item.start, item.end) for item in trace.slices if item.name == "job"] == [
        (0, 4.4 * S), (5.6 * S, 10 * S)]
    assert trace.on("Driver") == [(f"Made GPU gpu-1, {RUN}", "Driver events", "xid 79", 6 * S,
                                   6 * S, {"text": "fell off the bus"})]

    wanted = collections.defaultdict(list)
    for row in csv.DictReader(io.StringIO(gpureel("export", reel, "--format", "csv").stdout)):
        name = f"{row['metric']} of {row['pid']}" if row["pid"] else row["metric"]
        wanted[f"Made GPU {row['gpu']}, {RUN}", name].append(
            (round(float(row["time_s"]) * S), approx(float(row["value"]))))
    assert {key: points for key, points in trace.counters.items() if "GPU" in key[0]} == wanted


def test_ranges_that_overlap_in_any_way_keep_their_own_ends(export, folder):
    chance = random.Random(1)
    rows = [(f"r{i}", start := chance.randrange(40), start + chance.randrange(12),
             chance.randrange(4)) for i in range(300)]
    trace = export(MadeReel().ranges(rows).stop(60).write(folder / "a.reel"))
    assert sorted((item.name, item.start / S, item.end / S) for item in ranges_of(trace)) == sorted(
        row[:3] for row in rows)


def test_times_are_exact_to_the_nanosecond_after_a_day(export, folder):
    durations = range(519_400, 519_600)
    ends = [at(86_400 + second) + 1 for second in range(len(durations))]
    reel, ones = MadeReel(), column([1] * len(ends))
    reel.add("ranges", process=1, names=reel.number_names(1, ["tick"] * len(ends)), threads=ones,
             depths=ones, ends=column(ends), durations=column(durations))
    trace = export(reel.stop(90_000).write(folder / "a.reel"))
    assert [(at(0) + item.end, item.end - item.start) for item in ranges_of(trace)] == list(
        zip(ends, durations))


def test_hosts_are_aligned_by_wall_clock_and_their_ids_kept_apart(export, folder):
    late = eventful(late_s=2.5, host="far", simulated=True).write(folder / "late.reel")
    trace = export(late, eventful().write(folder / "early.reel"), late)
    assert [(item.process, item.start / S) for item in trace.slices if item.name == "warm"] == [
        (RUN, 3), ("made@1 on far (simulated)", 5.5)]
    assert sorted((item.process, item.start / S) for item in trace.slices
                  if item.name == "job" and "continued" not in item.args) == [
        ("job 4001, made@1 on far", 2.5), (f"job 4001, {RUN}", 0)]


def test_names_stay_text(export, folder):
    trace = export(awkward().write(folder / "a.reel"))
    assert [item.name for item in ranges_of(trace)] == AWKWARD_NAMES
    for track in ("Marks", "Kernels"):
        assert [item.name for item in trace.on(track)] == AWKWARD_NAMES
    assert {name for _, name in trace.counters} == set(AWKWARD_NAMES)


def test_a_cut_reel_gives_what_is_intact_and_a_warning(export, folder):
    reel = MadeReel().ranges([("kept", 0, 1)]).end_frame(1).ranges([("lost", 1, 2)]).stop(2)
    path = reel.write(folder / "a.reel")
    path.write_bytes(path.read_bytes()[:-5])
    trace = export(path)
    assert [item.name for item in ranges_of(trace)] == ["kept"] and "cut short" in trace.stderr
    assert export(path, "--from", "1h").slices == []


def test_kernels_do_not_lie_beneath_their_gpus_counters(export, folder):
    """Perfetto puts a process's counters above its slices, and processes without slices last."""
    trace = export(eventful().write(folder / "a.reel"))
    parts = {trace.labels[pid]: trace.tracks[pid] for pid, name in trace.pids.items()
             if name == f"Made GPU gpu-0, {RUN}"}
    assert parts.pop("kernels and copies") == {"Kernels"}
    assert "power" in parts.pop("metrics") and not parts
