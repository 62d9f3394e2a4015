"""Kernels' shapes and delays, and filters on their names, whichever runtime launches them."""
import contextlib
import json
import sqlite3

import pytest

from launching import ENVIRONMENTS, Launcher, counts
from made_reel import by_name


@pytest.fixture(params=ENVIRONMENTS)
def launcher(request, daemon):
    return Launcher(daemon, request.param)


def test_a_kernel_has_its_shape_and_its_wait_behind_others(launcher, daemon, tmp_path):
    kernels = by_name(launcher.run("hold slow=1 warm=2 finish")["kernels"])
    warm, slow_s = kernels["warm"], kernels["slow"]["total_s"]
    assert (warm["grid"], warm["block"]) == ("4x3x2", "8x5x1")
    assert warm["shapes"] == [
        {"grid": "4x3x2", "block": "8x5x1", "count": 2, "total_s": warm["total_s"]}]
    assert slow_s / 2 < warm["delay_mean_s"] <= warm["delay_max_s"] < 60
    assert warm["delay_mean_s"] > kernels["slow"]["delay_mean_s"]

    daemon.ctl("export", "job", "--format", "sqlite", "-o", tmp_path / "job.db")
    with contextlib.closing(sqlite3.connect(tmp_path / "job.db")) as database:
        assert database.execute("SELECT grid, block, max(delay_s) FROM kernel_instances "
                                "WHERE name = 'warm' GROUP BY 1, 2").fetchall() == [
            ("4x3x2", "8x5x1", pytest.approx(warm["delay_max_s"], abs=1e-6))]

    daemon.ctl("export", "job", "--format", "chrome", "-o", tmp_path / "job.json")
    events = json.loads((tmp_path / "job.json").read_text())["traceEvents"]
    details = [event["args"] for event in events if event.get("name") == "warm"]
    assert {(each["grid"], each["block"]) for each in details} == {("4x3x2", "8x5x1")}
    assert max(int(each["delay_ns"]) for each in details) / 1e9 == pytest.approx(
        warm["delay_max_s"])


def test_filters_leave_out_kernels_and_the_figures_that_need_them_say_so(launcher):
    found = launcher.run("push=step warm=2 trial=3 slow=1 copy pop finish", "--include-kernels",
                         "none,ria", "--include-kernels", "slo", "--exclude-kernels", "low")
    assert counts(found) == {"trial": 3} and counts(found, "copies") == {"copy to device": 1}
    assert found["dropped_events"] == 0 and found["ranges"][0]["gpu_partial"]
    assert "kernels" not in {gpu["idle_source"] for gpu in found["gpus"]}
    assert len(found["warnings"]) == 1 and "left out kernels by their names" in found["warnings"][0]


def test_a_filter_that_leaves_out_nothing_changes_nothing(daemon):
    found = Launcher(daemon, "cuda").run("push=step warm=2 pop finish", "--exclude-kernels", "x")
    assert counts(found) == {"warm": 2} and found["warnings"] == []
    assert not found["ranges"][0]["gpu_partial"]


@pytest.mark.parametrize("options, complaint", [
    (["--include-kernels", "gemm"], "--include-kernels needs --trace with"),
    (["--trace", "cuda", "--exclude-kernels", ","], "--exclude-kernels needs a part of")])
def test_a_filter_of_no_use_is_refused(daemon, options, complaint):
    assert complaint in daemon.ctl("run", *options, "--", "true", status=125).stderr
