"""export, as sqlite."""
import contextlib
import itertools
import json
import re
import sqlite3
import subprocess

import pytest
from pytest import approx

from eventful import AWKWARD_NAMES, PHASES, WINDOW, awkward, counted, eventful
from harness import GPUREEL, ROOT, clean_environment
from made_reel import by_name, gpureel, report

DOCS = (ROOT / "docs/exports.md").read_text()


@pytest.fixture
def export(folder):
    """Exports, and gives a function from a query to its rows."""
    with contextlib.ExitStack() as stack:
        def export(*args):
            gpureel("export", *args, "-o", folder / "out.sqlite")
            database = sqlite3.connect(folder / "out.sqlite")
            stack.callback(database.close)
            database.row_factory = sqlite3.Row
            assert database.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
            assert not database.execute("PRAGMA foreign_key_check").fetchall()
            return lambda query: list(map(dict, database.execute(query)))
        yield export


@pytest.fixture
def reels(folder):
    return [eventful().write(folder / "a.reel"),
            eventful(late_s=2.5, host="far", command=["train", "-v"]).write(folder / "b.reel")]


def assert_same(rows, items, own=()):
    """All columns but their `own` have the values of the report's items."""
    for row, item in zip(rows, items, strict=True):
        for key in row.keys() - set(own):
            if isinstance(item[key], (dict, list)):
                assert json.loads(row[key]) == item[key], key
            else:
                assert row[key] == (approx(item[key], rel=1e-12)
                                    if isinstance(item[key], float) else item[key]), key


@pytest.mark.parametrize("window", [(), WINDOW])
def test_the_tables_give_the_figures_of_the_report(export, reels, window):
    query, figures = export(*reels, *window), report(*reels, *window)
    assert_same(query("SELECT * FROM summary"), [figures])
    for table in ("runs", "gpus", "ranges", "kernels", "copies", "calls", "devices", "app_values",
                  "app_counts", "marks", "events", "gaps"):
        assert_same(query(f"SELECT * FROM {table}"), figures[table.removeprefix("app_")],
                    own=("run_id", "start_unix_ns", "offset_s",
                         "gpu" * (table in ("gpus", "devices"))))
    assert_same(query("SELECT ref AS run FROM gaps JOIN runs USING (run_id)"), figures["gaps"])
    assert_same(query("SELECT * FROM gpu_metrics WHERE reason IS NULL"), [
        {"host": gpu["host"], "gpu": gpu["id"], "metric": name, "reason": None, **metric}
        for gpu in figures["gpus"] for name, metric in gpu["metrics"].items()])
    assert query("SELECT DISTINCT metric, reason, mean FROM gpu_metrics WHERE reason > ''") == [
        {"metric": "temperature", "reason": "no such sensor", "mean": None}]
    assert_same(query("SELECT * FROM range_metrics"), [
        {"name": item["name"], "metric": name, "reason": None, **metric}
        for item in figures["ranges"] for name, metric in item["metrics"].items()])


@pytest.mark.parametrize("window", [(), WINDOW])
def test_the_timeline_adds_up_to_the_report(export, reels, window):
    query, figures = export(*reels, *window), report(*reels, *window)
    assert_same(query("SELECT name, count(*) AS count, sum(duration_s) AS total_s, "
                      "sum(unfinished) AS unfinished FROM range_instances GROUP BY name"),
                sorted(figures["ranges"], key=lambda item: item["name"]))
    assert_same(query("SELECT count(*) AS count, min(value) AS min, max(value) AS max, unit "
                      "FROM readings WHERE pid IS NULL GROUP BY run_id, gpu, metric"),
                [row for gpu in figures["gpus"] for _, row in sorted(gpu["metrics"].items())])
    for key, source in (("kernels", "kernel_instances WHERE kind = 'kernel'"),
                        ("copies", "kernel_instances WHERE kind = 'copy'"),
                        ("calls", "call_instances")):
        assert_same(query(f"SELECT name, count(*) AS count, sum(duration_s) AS total_s "
                          f"FROM {source} GROUP BY name ORDER BY total_s DESC"), figures[key])
    assert_same(query("SELECT sum(end_s - start_s) AS recorded_s FROM recording GROUP BY run_id"),
                figures["runs"])
    assert_same(query("SELECT sum(value) AS total FROM app_numbers WHERE kind = 'count'"),
                figures["counts"])
    assert query("SELECT host, offset_s + time_s AS at FROM marks JOIN runs USING (run_id) "
                 "WHERE text = 'warm'") == [{"host": "here", "at": 3}, {"host": "far", "at": 5.5}]
    assert query("SELECT value FROM readings WHERE run_id = 2 AND gpu = 'gpu-0' AND "
                 "metric = 'power' AND time_s = 3.3") == [{"value": 133}]


def test_without_kernels_the_roofline_has_the_reports_figures_for_ranges(export, folder):
    reel = counted().write(folder / "a.reel")
    points, ranges = export(reel)("SELECT * FROM roofline"), by_name(report(reel)["ranges"])
    assert {point["name"]: point["bound"] for point in points} == {
        "gemm": "compute", "copy": "memory", "scan": "neither", "rest": "idle",
        "blip": "unresolved"}
    for point, resource in itertools.product(points, ("compute", "memory")):
        wanted = ranges[point["name"]]["metrics"][f"{resource}.throughput"]["mean"]
        assert (point["basis"], point[f"{resource}_share"]) == ("host", approx(wanted))


def test_with_kernels_the_roofline_follows_them_to_their_gpu_and_time(export, folder):
    query = export(counted(traced=True).write(folder / "a.reel"))
    points = by_name(query("SELECT * FROM roofline WHERE basis = 'kernels'"))
    assert len(query("SELECT * FROM roofline")) == len(points) == 8
    for name, bound in (("gemm", "compute"), ("copy", "memory"), ("scan", "neither")):
        for point in points[name], points[f"do {name}"]:
            assert (point["compute_share"], point["memory_share"]) == approx(PHASES[name])
            assert (point["bound"], point["measured_s"]) == (bound, approx(0.098))
    assert points["all"]["compute_share"] == approx((0.9 + 0.05 + 0.3) / 3)
    assert (points["tiny"]["bound"], points["tiny"]["own_share"]) == ("unresolved", approx(0.2))


def test_the_docs_name_every_table_and_their_queries_give_rows(export, reels):
    query = export(*reels)
    for table in query("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"):
        assert f"`{table['name']}`" in DOCS
    examples = re.search(r"```sql\n(.*?)```", DOCS, re.DOTALL)[1].split("\n\n")
    assert len(examples) >= 3 and all(map(query, examples))


def test_names_stay_text(export, folder):
    query = export(awkward().write(folder / "a.reel"))
    for names in ("name FROM ranges", "name FROM range_instances", "text FROM marks",
                  "name FROM app_numbers", "name FROM kernel_instances",
                  "value FROM runs, json_each(command)"):
        assert [name for row in query(f"SELECT {names}") for name in row.values()] == AWKWARD_NAMES


def run(*args, **environment):
    return subprocess.run([GPUREEL, *args], env=clean_environment(**environment),
                          capture_output=True)


def test_it_goes_through_a_pipe_and_leaves_no_scratch_file(reels, folder):
    (folder / "scratch").mkdir()
    result = run("export", reels[0], "--format", "sqlite", TMPDIR=folder / "scratch")
    assert result.stdout.startswith(b"SQLite format 3\0") and b"fell off the bus" in result.stdout
    assert not list((folder / "scratch").iterdir())

    result = run("export", reels[0], "-o", folder / "out.sqlite", TMPDIR=folder / "none")
    assert result.returncode == 1 and b"TMPDIR" in result.stderr
    assert not (folder / "out.sqlite").exists()


def test_only_this_format_needs_the_library(reels, folder):
    (folder / "libsqlite3.so.0").write_text("broken")
    assert run("report", reels[0], LD_LIBRARY_PATH=folder).returncode == 0
    result = run("export", reels[0], "-o", folder / "out.sqlite", LD_LIBRARY_PATH=folder)
    assert result.returncode == 1 and b"needs SQLite's library" in result.stderr
    assert not (folder / "out.sqlite").exists()
