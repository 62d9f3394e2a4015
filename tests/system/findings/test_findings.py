"""The steady part, the steps and each rule, on made-up jobs whose truth is known."""
import json
import sqlite3

import pytest
from pytest import approx

from harness import ROOT
from made_job import BUSY_W, GIB, IDLE_W, PRODUCT, Job, healthy, looped, reel_of, with_ranks
from made_reel import START_UNIX, MadeReel, gpureel, report, ticks


def starved(job, _):
    job.synchronise()
    job.ranged("data", job.work, 0.03)
    job.copy("device", 1e-4, 2**20)
    job.compute(0.05)


def test_a_healthy_job_gets_its_steps_and_what_bounds_it(judge):
    found = judge(reel_of(looped(60, healthy)))
    assert found["steady"]["start_s"] == approx(2, abs=0.01)
    assert found["steady"]["end_s"] == approx(5, abs=0.01)
    assert found["steps"] == approx({"count": 60, "timed": 60, "median_s": 0.05, "mean_s": 0.05,
                                     "p95_s": 0.05, "energy_j": 0.05 * BUSY_W,
                                     "source": "kernels"}, rel=0.01)
    assert [(f["kind"], f["severity"]) for f in found["findings"]] == [("startup", "info")]
    assert found["findings"][0]["evidence"] == approx({"startup_s": 2, "startup_j": 2 * IDLE_W},
                                                      rel=0.02)
    assert found["bound"].startswith("The GPU bounds this job: it works for 100%")


def test_slow_first_steps_and_other_kernels_before_them_are_start_up(judge):
    job = Job()
    for _ in range(300):
        job.launch("autotuned", 0.004)
    for number in range(40):
        job.synchronise()
        job.work(0.5 if number < 3 else 0)
        job.compute(0.05)
    found = judge(reel_of(job))
    assert (found["steps"]["count"], found["kinds"]) == (37, [])
    assert found["steady"]["start_s"] == approx(2 + 1.2 + 3 * 0.55, abs=0.01)


def test_without_a_trace_the_steady_part_comes_from_busy_or_from_power(judge):
    job = Job(startup_s=1)
    job.launch("weights", 0.1)
    job.work(2)
    for number in range(80):
        healthy(job, number)
    with_busy = reel_of(job, traced=False)
    power_only = reel_of(job, traced=False)
    power_only.records = [record for record in power_only.records
                          if record.get("metric") != "busy" and record.get("series") != b"\2"]
    for found in judge(with_busy), judge(power_only):
        assert (found["steady"]["start_s"], found["steady"]["end_s"]) == approx((3, 7), abs=0.06)
        assert found["steps"] is None
        assert {"input_wait", "launch_bound", "no_matrix_units", "pageable_copy"} <= found["lacks"]


def test_the_step_of_a_deep_model_is_not_its_layer(judge):
    found = judge(reel_of(looped(20, lambda job, _: job.compute(0.1, layers=80))))
    assert found["steps"]["mean_s"] == approx(0.1, rel=0.01)


def test_the_step_of_one_kernel_repeated_is_its_burst(judge):
    def burst(job, _):
        for _ in range(8):
            job.launch(PRODUCT, 0.005)
        job.synchronise()
        job.work(0.02)
    found = judge(reel_of(looped(40, burst)))
    assert found["steps"]["mean_s"] == approx(0.06, rel=0.01)
    assert found["kinds"] == ["host_wait"]


def test_a_step_range_ends_when_its_kernels_have(judge):
    job = looped(12, lambda job, _: job.ranged("train_step", job.compute, 0.05))
    assert job.host < job.device - 0.2
    found = judge(reel_of(job, ranged=True))
    assert (found["steps"]["count"], found["steps"]["source"]) == (12, "ranges")
    assert found["steps"]["mean_s"] == approx(0.05, rel=0.01)


@pytest.mark.parametrize("traced, sampled, ranged, source", [
    (True, True, True, "kernels"), (True, True, False, "kernels"), (False, True, True, "busy"),
    (False, False, True, "ranges")])
def test_input_wait_from_whatever_the_reel_has(judge, traced, sampled, ranged, source):
    job = looped(50, lambda job, number: job.ranged("step", starved, job, number))
    job.ranges = [(*row, 1 if row[0] == "step" else 2) for row in job.ranges]
    found = judge(reel_of(job, traced=traced, sampled=sampled, ranged=ranged))
    first = found["findings"][0]
    assert (found["kinds"], first["evidence"]["source"]) == (["input_wait"], source)
    assert (first["share"], first["severity"]) == (approx(30 / 80, abs=0.015), "critical")
    if traced:
        assert first["cost_j"] / first["cost_s"] == approx(IDLE_W, rel=0.35)


def test_loading_that_the_gpu_does_not_wait_for_is_no_finding(judge):
    def step(job, _):
        job.ranged("data", job.work, 0.03)
        job.compute(0.05)
    for traced in True, False:
        assert judge(reel_of(looped(60, step), traced=traced, ranged=True))["kinds"] == []


def test_idle_time_that_only_busy_shows_is_a_wait_for_an_unknown_reason(judge):
    found = judge(reel_of(looped(50, starved), traced=False))
    assert found["kinds"] == ["host_wait"]
    assert found["findings"][0]["share"] == approx(30 / 80, abs=0.03)
    assert "gpureel explain" in found["findings"][0]["advice"]


@pytest.mark.parametrize("traced", [True, False])
def test_rare_pauses_are_a_stall(judge, traced):
    def step(job, number):
        job.compute(0.05)
        if number % 25 == 12:
            job.copy("host", 0.1, GIB, pinned=0)
            job.work(0.5)
    found = judge(reel_of(looped(100, step), traced=traced))
    first = found["findings"][0]
    assert (found["kinds"], first["evidence"]["pauses"]) == (["stall"], 4)
    assert first["cost_s"] == approx(4 * 0.6, rel=0.05)
    assert ("checkpoints" in first["text"]) == traced


def test_evaluation_that_keeps_the_gpu_busy_is_a_stall(judge):
    def step(job, number):
        job.compute(0.05)
        for _ in range(40 if number % 30 == 15 else 0):
            for name in [PRODUCT, "softmax_warp_forward"] * 3:
                job.launch(name, 0.002)
    found = judge(reel_of(looped(90, step)))
    assert found["kinds"] == ["stall"]
    assert found["findings"][0]["cost_s"] == approx(3 * 0.48, rel=0.02)


def test_a_few_large_batches_are_no_stall(judge):
    job = looped(60, lambda job, number: job.compute(0.25 if number % 10 == 7 else 0.05))
    assert judge(reel_of(job))["kinds"] == []


def test_tiny_kernels_are_launch_bound_even_with_a_synchronisation(judge):
    def step(job, _):
        job.compute(302 * 2e-6, layers=100)
        job.copy("host", 2e-6, pinned=0)
    found = judge(reel_of(looped(100, step), sampled=False))
    assert found["kinds"] == ["launch_bound"]
    assert found["findings"][0]["share"] == approx(0.8, abs=0.02)


@pytest.mark.parametrize("reads", [True, False])
def test_launches_that_a_synchronisation_lays_bare_are_charged_to_it(judge, reads):
    def step(job, _, waits=True):
        for _ in range(400):
            job.launch("small", 2e-6)
        job.compute(0.006)
        if waits:
            job.copy("host", 2e-6, pinned=0) if reads else job.synchronise()
    found = judge(reel_of(looped(60, step), sampled=False))
    assert found["kinds"] == ["host_wait"]
    assert "synchronises" in found["findings"][0]["text"]
    assert found["findings"][0]["share"] == approx(3.2 / 10, abs=0.02)


@pytest.mark.parametrize("pinned, pinning, kinds", [(0, True, ["pageable_copy"]), (1, True, []),
                                                    (0, False, [])])
def test_a_slow_copy_is_a_finding_only_if_known_to_be_pageable(judge, pinned, pinning, kinds):
    def step(job, _):
        job.copy("device", 0.02, 200 * 10**6, pinned)
        job.compute(0.03)
    found = judge(reel_of(looped(60, step), pinning=pinning))
    assert (found["kinds"], "pageable_copy" in found["lacks"]) == (kinds, not pinning)
    if kinds:
        assert found["findings"][0]["share"] == approx(0.4, abs=0.01)
        assert found["findings"][0]["evidence"]["bytes_per_s"] == approx(1e10)
    else:
        assert found["bound"].startswith("Copies bound this job")


def test_products_in_full_precision_leave_the_matrix_units_idle(judge):
    job = looped(40, lambda job, _: job.compute(0.05, layers=8, names=["ampere_sgemm_128x64_nn"]))
    found = judge(reel_of(job))
    assert found["kinds"] == ["no_matrix_units"]
    assert found["findings"][0]["share"] == approx(0.9 * 0.8, abs=0.01)
    assert found["findings"][0]["evidence"]["kernel"] == "ampere_sgemm_128x64_nn"


def test_two_faults_each_get_their_own_time_and_the_costlier_comes_first(judge):
    def step(job, number):
        job.synchronise()
        job.ranged("data", job.work, 0.02)
        job.compute(0.08, layers=8, names=["ampere_sgemm_128x64_nn"])
    found = judge(reel_of(looped(40, step), ranged=True))
    assert found["kinds"] == ["no_matrix_units", "input_wait"]
    assert [f["share"] for f in found["warnings"]] == approx([0.9 * 0.64, 0.2], abs=0.01)


def ranks(count, slow, host_s=0, kernel_s=0, collective="ncclDevKernel_AllReduce"):
    """Ranks on a GPU each, which meet before each optimizer step."""
    jobs = [Job(gpu=f"gpu-{rank}", process=rank + 1) for rank in range(count)]
    for _ in range(40):
        for rank, job in enumerate(jobs):
            job.work(host_s * (rank == slow))
            for name in ["forward", PRODUCT, "backward"]:
                job.launch(name, (0.03 + kernel_s * (rank == slow)) / 3)
            job.launch("gather", 1e-5)
            job.ranged("compute", job.synchronise)
        met = max(job.device for job in jobs) + 0.001
        for job in jobs:
            if collective:
                job.launch(collective, met - job.device)
            job.ranged("reduce", job.work, met - job.host)
            job.launch("adam", 1e-4)
            job.ranged("step", job.synchronise)
    return jobs


@pytest.mark.parametrize("count, slow", [(2, 0), (2, 1), (8, 5)])
@pytest.mark.parametrize("fault, advice", [({"host_s": 0.02}, "on its host"),
                                           ({"host_s": 0.02, "collective": None}, "on its host"),
                                           ({"kernel_s": 0.02}, "Its kernels take")])
def test_the_straggler_is_the_rank_that_comes_last(judge, count, slow, fault, advice):
    found = judge(with_ranks(reel_of(*ranks(count, slow, **fault)), count))
    first = found["findings"][0]
    assert (found["kinds"], first["rank"], first["gpu"]) == (["straggler"], slow, f"gpu-{slow}")
    assert first["share"] == approx(20 / 51, abs=0.02)
    assert advice in first["advice"]


def test_ranks_in_step_have_no_straggler(judge):
    assert judge(with_ranks(reel_of(*ranks(4, None)), 4))["kinds"] == []


def test_a_straggler_shows_in_ranges_alone(judge):
    reel = reel_of(*ranks(2, 1, host_s=0.02), traced=False, sampled=False, ranged=True)
    first = judge(with_ranks(reel, 2))["findings"][0]
    assert (first["kind"], first["rank"]) == ("straggler", 1)
    assert first["share"] == approx(20 / 51, abs=0.02)


def test_a_straggler_on_another_host_whose_clock_is_off(tmp_path):
    for rank, job in enumerate(ranks(3, 2, host_s=0.02)):
        reel = MadeReel(host=f"node{rank}", start_unix_ns=START_UNIX - rank * 17 * 10**6)
        with_ranks(reel_of(job, reel=reel), 3).write(tmp_path / f"{rank}.reel")
    found = report(tmp_path)
    first = found["findings"][0]
    assert (first["kind"], first["rank"], first["evidence"]["host"]) == ("straggler", 2, "node2")
    assert "node2 gpu-" in first["text"] and "node0" not in first["text"]
    assert found["steps"]["count"] in (39, 40)
    assert found["steps"]["energy_j"] == approx((3 * 0.051 - 0.02) * BUSY_W + 0.02 * IDLE_W,
                                                rel=0.04)


def test_a_gpu_without_work_is_unused(judge):
    reel = reel_of(looped(60, healthy))
    reel.signal("busy", ticks(0, 6), lambda _: 0, gpu="gpu-1")
    reel.signal("power", ticks(0, 6), lambda _: 70, gpu="gpu-1")
    found = judge(reel)
    assert (found["kinds"], found["findings"][0]["gpu"]) == (["unused_gpu"], "gpu-1")
    assert found["findings"][0]["cost_j"] == approx(6 * 70)


@pytest.mark.parametrize("reason, severity", [("thermal", "warning"), ("current", "warning"),
                                              ("hardware", "warning"), ("power", "info")])
def test_throttling_is_a_warning_unless_by_the_power_limit(judge, reason, severity):
    reel = reel_of(looped(80, healthy))
    reel.signal(f"throttle.{reason}", ticks(0, 7), lambda time: time > 1.5, unit="1")
    reel.signal("clock", ticks(0, 7), lambda time: 1.5e9 if time > 1.5 else 2e9, unit="Hz")
    [finding] = [f for f in judge(reel)["findings"] if f["kind"] == "throttled"]
    assert (finding["severity"], finding["evidence"]["reason"]) == (severity, reason)
    assert finding["share"] == (None if reason == "power" else approx(0.25, abs=0.01))


@pytest.mark.parametrize("used, growing, severity", [
    (lambda time: (2 + time) * GIB, False, "critical"),
    (lambda time: (2 + time) * GIB, True, "info"),
    (lambda time: (2 if time < 4 else 30) * GIB, False, None),
    (lambda time: (20 + time % 1) * GIB, False, None)])
def test_memory_that_climbs_throughout_is_a_leak_unless_the_work_grows(judge, used, growing,
                                                                       severity):
    reel = reel_of(looped(100, lambda job, number: job.compute(0.05 + growing * number * 1e-4)))
    reel.signal("memory.used", ticks(0, 8, 0.5), used, interval_ns=5 * 10**8)
    reel.signal("memory.total", ticks(0, 8, 0.5), lambda _: 80 * GIB, interval_ns=5 * 10**8)
    found = [f for f in judge(reel)["findings"] if f["kind"] == "memory_growth"]
    assert [finding["severity"] for finding in found] == [severity] * bool(severity)
    if found:
        assert found[0]["evidence"]["bytes_per_s"] == approx(GIB, rel=0.02)


def test_a_trace_that_lacks_most_of_the_work_shows_no_idle_time(judge):
    reel = looped(80, healthy).add_samples(MadeReel(), 7)
    traced = looped(40, lambda job, _: (job.compute(0.002), job.synchronise(), job.work(0.098)))
    found = judge(traced.add_trace(reel).stop(7))
    assert found["kinds"] == []
    assert "launch_bound" in found["lacks"]


def test_a_pause_is_neither_a_step_nor_a_stall(judge):
    job = looped(100, healthy)
    job.kernels = [row for row in job.kernels if not 3.5 <= row[1] < 5.5]
    reel = MadeReel().state(3.5, "paused").state(5.5, "recording")
    found = judge(reel_of(job, reel=reel, sampled=False))
    assert found["kinds"] == []
    assert found["steps"]["mean_s"] == approx(0.05, rel=0.01)


def test_a_run_without_work_has_no_steady_part(tmp_path, judge):
    reel = MadeReel().signal("power", ticks(0, 3), lambda _: 70).stop(3)
    found = judge(reel)
    assert (found["steady"], found["steps"], found["bound"]) == (None, None, None)
    assert found["findings"] == [] and len(found["lacks"]) == 13
    assert "no steady work" in gpureel("explain", tmp_path / "job.reel").stdout
    assert "--from" in gpureel("report", "--steady", tmp_path / "job.reel", status=1).stderr


def test_a_moment_of_work_is_not_judged(judge):
    found = judge(reel_of(looped(10, lambda job, _: job.compute(30e-6)), sampled=False))
    assert (found["findings"], found["bound"], "launch_bound" in found["lacks"]) == ([], None, True)


def test_steady_cuts_each_side_of_a_comparison_to_its_own(tmp_path, judge):
    before = reel_of(looped(60, healthy), traced=False).write(tmp_path / "before.reel")
    after = reel_of(looped(60, healthy, startup_s=9), traced=False).write(tmp_path / "after.reel")
    gate = ["compare", before, after, "--fail-if", "energy_j>+5%"]
    gpureel(*gate, status=4)
    gpureel(*gate, "--steady")

    cut = report("--steady", after)
    assert (cut["recorded_s"], cut["energy_j"]) == approx((3, 3 * BUSY_W), rel=0.02)
    gpureel("export", "--steady", after, "-o", tmp_path / "cut.reel")
    assert report(tmp_path / "cut.reel")["energy_j"] == approx(cut["energy_j"])


def test_steady_keeps_the_steps_at_its_edges(tmp_path):
    path = reel_of(looped(50, starved)).write(tmp_path / "job.reel")
    whole, cut = report(path), report("--steady", path)
    assert cut["steps"]["count"] == whole["steps"]["count"] >= 48
    assert cut["steady"]["recorded_s"] == cut["recorded_s"] == whole["steady"]["recorded_s"]


def test_steady_takes_no_further_step_for_a_warm_up():
    path = ROOT / "tests/system/data/walkthrough/before.reel"
    assert report("--steady", path)["steps"] == approx(report(path)["steps"], rel=0.002)


def test_the_report_opens_with_what_explain_says_and_sqlite_has_it(tmp_path):
    path = reel_of(looped(50, starved)).write(tmp_path / "job.reel")
    found = json.loads(gpureel("explain", "--json", path).stdout)
    first = found["findings"][0]
    explained = gpureel("explain", path).stdout.splitlines()
    assert explained[2].startswith("Steady for 3.9") and "steps of 80.1 ms" in explained[2]
    assert explained[3:5] == [first["text"], "  " + first["advice"]]
    assert gpureel("report", path).stdout.splitlines()[:5] == explained[:5]

    gpureel("export", path, "-o", tmp_path / "job.sqlite")
    database = sqlite3.connect(tmp_path / "job.sqlite")
    assert database.execute("SELECT kind, cost_s FROM findings").fetchone() == (
        "input_wait", first["cost_s"])
    assert database.execute("SELECT time_s FROM waits WHERE cause = 'input'").fetchone() == (
        first["cost_s"],)
