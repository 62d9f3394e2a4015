"""gpureel compare, on reels whose figures are known."""
import itertools
import json
import math
import statistics

import pytest

from application import Application
from made_job import IDLE_W, healthy, looped, reel_of
from made_reel import MadeReel, at, by_name, column, gpureel, report, ticks

STEADY = [0.1, 0.102] * 8
ROUGH = [0.05, 0.15] * 8


def job(durations, scale=1, watts=100, name="step", **header):
    """Its steps follow one another from 1 s on, and it ends at 5 s."""
    edges = list(itertools.accumulate((each * scale for each in durations), initial=1))
    reel = MadeReel(**header)
    reel.signal("power", ticks(-0.2, 5.2), lambda _: watts)
    reel.ranges([(name, *pair) for pair in itertools.pairwise(edges)])
    return reel.stop(5)


@pytest.fixture
def compare(folder):
    def run(before, after, *args, status=0):
        return gpureel("compare", before.write(folder / "before.reel"),
                       after.write(folder / "after.reel"), *args, status=status)
    return run


def figures(result):
    return json.loads(result.stdout)


def test_the_figures_are_those_of_the_two_reports(compare, folder):
    before, after = job(STEADY), job(STEADY, 1.2, watts=150, run=2)
    before.numbers("counts", [("tokens", 2, 100)]).numbers("values", [("loss", 2, 4)])
    after.numbers("counts", [("tokens", 2, 80)]).numbers("values", [("loss", 2, 3)])
    found = figures(compare(before, after, "--json"))
    assert (found["before"], found["after"], found["warnings"]) == (["made@1"], ["made@2"], [])
    for side in ("before", "after"):
        reported = report(folder / f"{side}.reel")
        reported |= {"step_s": reported["steps"]["mean_s"],
                     "step_energy_j": reported["steps"]["energy_j"]}
        pairs = [(found["totals"], reported)]
        pairs += [(found[kind][0], reported[kind][0]) for kind in ("ranges", "counts", "values")]
        for ours, theirs in pairs:
            for key in ours.keys() - {"name", "mean_energy_j"}:
                assert ours[key][side] == pytest.approx(theirs[key]), key

    step = found["ranges"][0]
    assert step["mean_s"]["relative"] == pytest.approx(0.2)
    assert step["mean_s"]["noise"] == pytest.approx(
        2.131 * statistics.stdev(STEADY) / 4 * math.hypot(1, 1.2))
    assert step["mean_energy_j"]["after"] == pytest.approx(step["energy_j"]["after"] / 16)
    assert [step[key]["verdict"] for key in ("count", "mean_s", "energy_j")] == [
        "same", "changed", "changed"]


def test_text_marks_what_lies_inside_the_noise(compare):
    before = job(ROUGH).ranges([("gone", 4, 4.5), ("firm", 3, 3.2), ("firm", 3.2, 3.4)])
    after = job(ROUGH, 1.1, simulated=True).ranges([("firm", 3, 3.3), ("firm", 3.3, 3.6)])
    text = compare(before, after).stdout
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in text.splitlines() if line}
    assert rows["step"].startswith("16 100 ms 110 ms +10.0% noise 160 J 176 J +10.0% noise")
    assert rows["firm"].startswith("2 200 ms 300 ms +50.0% 40.0 J 60.0 J +50.0%")
    assert rows["gone"].startswith("1 → - 500 ms - -")
    assert "noise:" in rows and "simulated" in text


def test_a_change_inside_the_energy_error_is_marked_and_decides_nothing(compare):
    def burst(watts):
        reel = MadeReel().ranges([("burst", 1, 2)])
        reel.signal("power", ticks(-0.2, 3.2), lambda time: watts if 0.95 < time < 2.05 else 50)
        return reel.stop(3)

    found = figures(compare(burst(300), burst(303), "--json", "--fail-if",
                            "range:burst.energy_j>+0.5%", status=4))
    energy = found["ranges"][0]["energy_j"]
    assert energy["verdict"] == "error" and 0 < energy["change"] < energy["error"]
    assert "inside the energy error" in found["conditions"][0]["reason"]


@pytest.mark.parametrize("durations, scale, condition, status, words", [
    (STEADY, 1.1, "range:step.mean_s>+5%", 3, "101 ms to 111 ms is +10.0% ±0.8%"),
    (STEADY, 1.1, "range:step.mean_s>5%", 3, "holds"),
    (STEADY, 1.1, "range:step.mean_s > +15%", 0, "does not hold"),
    (STEADY, 1.1, "range:step.mean_s>+10%", 0, "could hide"),
    (STEADY, 1.1, "range:step.mean_s>=+10%", 3, "holds"),
    (STEADY, 1.1, "range:step.p95_s>+9ms", 3, "holds"),
    (STEADY, 1.1, "range:step.median_s>+0.011", 0, "does not hold"),
    (STEADY, 0.9, "range:step.mean_s>+5%", 0, "-10.0%"),
    (STEADY, 0.9, "range:step.total_s<-5%", 3, "holds"),
    (STEADY, 1.0, "range:step.mean_s>-5%", 3, "holds"),
    (STEADY, 1.0, "range:step.count<=0", 3, "holds"),
    (STEADY, 1.1, "energy_j>+1J", 0, "500 J to 500 J"),
    (ROUGH, 1.1, "range:step.mean_s>+5%", 4, "inside the noise"),
    (ROUGH, 0.9, "range:step.mean_s>-5%", 4, "inside the noise"),
    (ROUGH, 1.01, "range:step.mean_s>+5%", 0, "could hide"),
    (ROUGH, 2, "range:step.mean_s>+5%", 3, "holds"),
    ([1], 1.1, "range:step.mean_s>+5%", 3, "is +10.0%\n"),
    (STEADY, 1.1, "range:stpe.mean_s>+5%", 4, "the nearest is 'step'"),
    (STEADY, 1.1, "count:tokens.per_s<-5%", 4, "neither side has any counts"),
])
def test_a_condition_decides_the_exit_status(compare, durations, scale, condition, status, words):
    result = compare(job(durations), job(durations, scale), "--fail-if", condition, status=status)
    assert words in result.stderr and "RANGE" in result.stdout


def test_one_that_holds_outweighs_one_that_cannot_be_judged(compare):
    conditions = ["range:old.count>0", "range:step.mean_s>+5%", "recorded_s>+1s"]
    found = figures(compare(job(STEADY).ranges([("old", 4, 5)]), job(STEADY, 1.1), "--json",
                            *(f"--fail-if={each}" for each in conditions), status=3))
    assert [each["outcome"] for each in found["conditions"]] == ["unjudged", "holds", "passes"]
    assert found["conditions"][0]["reason"] == "after, there is no such range"
    assert by_name(found["ranges"])["old"]["count"] == {
        "before": 1, "after": None, "change": None, "relative": None, "noise": None, "error": None,
        "verdict": "unknown", "reason": None}


def test_missing_data_never_passes_for_a_saving(compare):
    def lossy():
        reel = MadeReel().ranges([("step", 1, 2)]).add("cursor", process=1, dropped=5)
        return reel.signal("power", ticks(0, 1.2) + ticks(4, 5), lambda _: 100).stop(5)

    damaged = job([1]).end_frame()
    damaged.frames.append(b"junk")
    unmetered = MadeReel().ranges([("step", 1, 2)]).stop(5)
    for after, condition, words in [(lossy(), "energy_j>+5%", "no energy figure"),
                                    (lossy(), "range:step.total_s>+5%", "dropped events"),
                                    (damaged, "range:step.count<0", "could not be read"),
                                    (MadeReel(paused=True).stop(5), "recorded_s>+5%", "nothing"),
                                    (unmetered, "range:step.energy_j>+5%", "is not known")]:
        assert words in compare(job([1]), after, "--fail-if", condition, status=4).stderr
    compare(job([1]), lossy(), "--fail-if", "range:step.mean_s>+5%")


def test_a_window_leaves_out_the_warm_up(compare):
    arguments = job([1, *STEADY]), job([1, *(1.1 * each for each in STEADY)])
    compare(*arguments, "--fail-if", "range:step.mean_s>+5%", status=4)
    compare(*arguments, "--fail-if", "range:step.median_s>+5%", status=3)
    compare(*arguments, "--fail-if", "range:step.mean_s>+5%", "--from", "2s", status=3)


@pytest.mark.parametrize("name", [
    "a.b.mean_s", "ns::f<T>(int)", "x>+5%", " <= ", "range:", "\x1b[2J\n=\"\u202e"])
def test_any_name_can_be_judged_and_stays_text(compare, name):
    pair = job(STEADY, name=name), job(STEADY, 1.1, name=name)
    condition = f"range:{name}.mean_s>+5%"
    result = compare(*pair, "--fail-if", condition, status=3)
    assert all(line.isprintable() for line in (result.stdout + result.stderr).split("\n"))
    assert len(result.stderr.splitlines()) == 1
    found = figures(compare(*pair, "--json", "--fail-if", condition, status=3))
    assert (found["ranges"][0]["name"], found["conditions"][0]["condition"]) == (name, condition)


@pytest.mark.parametrize("condition, words", [
    ("range:step.mean_s", "quote it for the shell"),
    ("range:step.mean>+5%", "mean_s, median_s"),
    ("range:step>+5%", "ranges have the figures"),
    ("step.mean_s>+5%", "recorded_s, energy_j"),
    ("span:step.mean_s>+5%", "'span' is not one of range"),
    *((f"range:step.mean_s{limit}", "a change with its sign")
      for limit in (">", ">20ms", "<5%", ">+nan", ">+1e999", ">+5%%", ">+-5", ">+5J", ">+%")),
])
def test_a_bad_condition_is_refused_before_any_reel_is_opened(condition, words):
    assert words in gpureel("compare", "a.reel", "b.reel", "--fail-if", condition, status=2).stderr


def test_kernels_are_compared_and_count_towards_the_range_that_launched_them(compare):
    def traced(scale):
        reel = job([2]).add("device", process=1, pci="0000:03:00.0")
        starts = column(at(1.5 + i / 4) for i in range(len(STEADY) // 2))
        return reel.add("kernels", process=1, names=reel.number_names(1, ["gemm<f16>"] * 8),
                        threads=column([1] * 8), launches=column([at(1.1)] * 8), starts=starts,
                        durations=column(round(each * scale * 1e9) for each in STEADY[:8]),
                        **dict.fromkeys(("roles", "devices", "queues"), column([0] * 8)))

    pair = traced(1), traced(1.2)
    found = figures(compare(*pair, "--json", "--fail-if", "kernel:gemm<f16>.mean_s>+5%", status=3))
    assert found["kernels"][0]["total_s"]["after"] == pytest.approx(0.808 * 1.2)
    for key, before in (("gpu_s", 0.808), ("gpu_energy_j", 80.8)):
        assert found["ranges"][0][key]["before"] == pytest.approx(before)
        assert found["ranges"][0][key]["relative"] == pytest.approx(0.2)
    text = " ".join(compare(*pair).stdout.split())
    assert "gemm<f16> 8 101 ms 121 ms +20.0%" in text and "GPU TIME" in text
    untraced = compare(job([2]), pair[1], "--fail-if", "range:step.gpu_s>+5%", status=4)
    assert "before, the figure is not known" in untraced.stderr


def test_unlike_sides_get_warnings(compare):
    after = job(STEADY).add("gpu", id="gpu-1", name="Other GPU")
    after.signal("power", ticks(0, 5), lambda _: 1, gpu="gpu-2")
    after.add("shared", gpu="gpu-0", time=after.header["start"])
    before = MadeReel().state(5, "stopped", reason="interrupted")
    assert figures(compare(before, after, "--json"))["warnings"] == [
        "before: made@1 did not end well, or not yet",
        "after: work from outside the session shared a GPU",
        "after: only this side has the GPU model Made GPU",
        "after: energy is of 3 GPUs, against 0"]


def test_unannotated_jobs_of_unlike_length_are_compared_by_their_steps(compare):
    def waiting(job, number):
        healthy(job, number)
        job.synchronise()
        job.work(0.025)

    before, after = reel_of(looped(60, healthy)), reel_of(looped(30, waiting))
    result = compare(before, after, "--json", "--fail-if", "step_s>+5%", status=3)
    totals, (warning,) = figures(result)["totals"], figures(result)["warnings"]
    assert [totals["step_s"][side] for side in ("before", "after")] == pytest.approx(
        [0.05, 0.075], rel=0.01)
    assert totals["step_energy_j"]["change"] == pytest.approx(0.025 * IDLE_W, rel=0.2)
    assert totals["recorded_s"]["change"] < 0 and "steps, against" in warning


def test_runs_are_found_by_name(daemon):
    for run in (1, 2):
        app = Application(daemon).join("job")
        for _ in range(run):
            app.push("step")
            app.pop()
        app.finish()
        daemon.wait_stopped(f"job@{run}")
    found = daemon.json("compare", "job@1", "job", "--fail-if", "range:step.count>0", status=3)
    assert (found["after"], found["simulated"]) == (["job@2"], True)
    assert found["ranges"][0]["count"]["change"] == 1


def test_long_names_stay_apart_in_text(compare, folder):
    names = [f"void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)"
             f"::{functor}<{type}>, std::array<char*, 3ul> >(int){tail}"
             for functor in ("CUDAFunctor_add", "CUDAFunctor_mul", "é" * 40 + "è", "é" * 41)
             for type in ("float", "c10::Half") for tail in ("", " const")]
    reel = MadeReel().kernels([(name, 1, 1, 2) for name in names])
    reel.ranges([(name, 1, 2) for name in names]).stop(5)
    for text in (compare(reel, reel).stdout, gpureel("report", folder / "after.reel").stdout):
        shown = [line.split("  ")[0] for line in text.splitlines()
                 if line.startswith(("void", "CUDAFunctor", "é"))]
        assert (len(shown), len(set(shown[:16])), len(set(shown[16:]))) == (32, 16, 16), text
        assert "void at::native:…CUDAFunctor_add<float…" in shown and "\\x" not in text
        assert "CUDAFunctor_add …float…" in shown
