"""The noise that compare gives each figure: equal noisy runs do not differ, and changed ones do."""
import collections
import itertools
import json
import random

import pytest

from made_reel import MadeReel, by_name, gpureel, ticks

PAIRS = 20
STEPS = 120

# Each with the change that a run gets from scale=2.
FIGURES = {"range:step.gpu_s": 1, "range:step.gpu_energy_j": 1, "count:tokens.per_s": -1,
           "count:tokens.energy_j_per": 1, "host:here.busy": 1, "host:here.energy_j": 1,
           "value:loss.mean": 1, "value:loss.min": 1, "value:loss.max": 1, "value:loss.last": 1}


def wandering(chance, count):
    """About 1, and each resembles the one before."""
    levels = [chance.gauss(0, 0.05)]
    while len(levels) < count:
        levels.append(0.5 * levels[-1] + chance.gauss(0, 0.043))
    return [1 + level for level in levels]


def training(seed, scale=1, ranks=2, meter="power", **header):
    """Its ranks run in step."""
    chance = random.Random(seed)
    edges = list(itertools.accumulate((0.5 * scale * each for each in wandering(chance, STEPS)),
                                      initial=0))
    steps = list(itertools.pairwise(edges))
    loads, losses = wandering(chance, STEPS), wandering(chance, STEPS)
    reel = MadeReel(**header)
    times = ticks(-0.2, edges[-1] + 0.2)
    watts = [200 * scale * each for each in wandering(chance, len(times))]
    reel.signal(meter, times,
                watts if meter == "power" else [each / 10 for each in itertools.accumulate(watts)])
    reel.signal("busy", times, [0.3 * scale * each for each in wandering(chance, len(times))])
    for (start, end), load, loss in zip(steps, loads, losses):
        for rank in range(1, ranks + 1):
            reel.ranges([("step", start, end)], process=rank)
            reel.kernels([("gemm", start + 0.001, start + 0.002, start + 0.35 * scale * load)],
                         process=rank)
            reel.numbers("counts", [("tokens", end - 0.001, 1000)], process=rank)
            reel.numbers("values", [("loss", end - 0.001, scale * loss)], process=rank)
    return reel.stop(edges[-1])


def compared(folder, before, after, *args, status=0):
    """Each side is a list of reels."""
    for side, reels in (("before", before), ("after", after)):
        (folder / side).mkdir(exist_ok=True)
        for number, reel in enumerate(reels):
            reel.write(folder / side / f"{number}.reel")
    return json.loads(gpureel("compare", "--json", f"{folder}/before/", f"{folder}/after/", *args,
                              status=status).stdout)


def difference(found, figure):
    kind, name, key = figure.replace(":", ".").split(".")
    return by_name(found[kind + "s"])[name][key]


def test_equal_noisy_runs_seldom_differ(folder):
    changed, widths = collections.Counter(), collections.Counter()
    for pair in range(PAIRS):
        found = compared(folder, [training(2 * pair)], [training(2 * pair + 1)])
        for figure in FIGURES:
            each = difference(found, figure)
            assert each["verdict"] in ("changed", "noise", "error"), figure
            changed[figure] += each["verdict"] == "changed"
            widths[figure] += each["noise"] / PAIRS
            widths[figure, "seen"] += abs(each["change"]) / PAIRS
    # One in twenty is expected. A 95% interval is 2.5 times the mean change; an extreme's is wider.
    assert max(changed.values()) <= 3 and changed.total() <= PAIRS * len(FIGURES) / 12, changed
    assert all(widths[figure] < 6 * widths[figure, "seen"] for figure in FIGURES), widths


@pytest.mark.parametrize("meter", ["power", "energy"])
def test_only_a_real_change_fails_a_build(folder, meter):
    before = [training(0, meter=meter)]
    either_way = [f"--fail-if={figure}{limit}" for figure in FIGURES for limit in (">0", "<0")]
    compared(folder, before, [training(1, meter=meter)], *either_way, status=4)

    found = compared(folder, before, [training(1, 2, meter=meter)], *(
        f"--fail-if={figure}{'>+10%' if sign > 0 else '<-10%'}" for figure, sign in FIGURES.items()
    ), status=3)
    assert {each["outcome"] for each in found["conditions"]} == {"holds"}, found["conditions"]


def test_a_small_loss_of_throughput_is_seen(folder):
    compared(folder, [training(0)], [training(1, 1.06)], "--fail-if", "count:tokens.per_s<-2%",
             status=3)


def test_a_steady_beat_has_no_noise_however_slow_and_across_a_pause(folder):
    def beating():
        reel = MadeReel().state(3.5, "paused").state(10.5, "recording")
        return reel.numbers("counts", [("n", time - 1e-6, 5) for time in (1, 2, 3, 11, 12, 13, 14)])

    found = compared(folder, [beating().stop(14)], [beating().stop(14)])
    assert difference(found, "count:n.per_s")["noise"] < 1e-4


def test_one_instance_has_no_noise_figure(folder):
    reel = MadeReel().numbers("counts", [("n", 1, 5)]).numbers("values", [("v", 1, 5)]).stop(2)
    found = compared(folder, [reel], [reel])
    for figure in ("count:n.per_s", "value:v.mean", "value:v.min", "value:v.last"):
        assert difference(found, figure)["noise"] is None


def test_several_runs_show_what_varies_from_run_to_run(folder):
    def runs(*scales):
        return [training(run, scale, run=run) for run, scale in enumerate(scales, 1)]

    found = compared(folder, runs(0.8, 1, 1.2), runs(0.9, 1.1, 1.3))
    for figure in ("count:tokens.per_s", "host:here.busy", "host:here.recorded_s",
                   "host:here.energy_j", "value:loss.mean"):
        assert difference(found, figure)["verdict"] == "noise", figure
    found = compared(folder, runs(1, 1, 1), runs(1.1, 1.1, 1.1))
    assert found["totals"]["recorded_s"]["verdict"] == "changed"


def test_hosts_in_step_do_not_make_the_noise_smaller(folder):
    def shares(hosts):
        job = [training(0, host=f"node{number}") for number in range(hosts)]
        found = compared(folder, job, job)
        return found, [each["noise"] / each["before"] for each in (
            found["totals"]["energy_j"], difference(found, "count:tokens.per_s"),
            difference(found, "value:loss.mean"), difference(found, "range:step.gpu_s"))]

    (alone, one), (found, four) = shares(1), shares(4)
    assert four == pytest.approx(one, rel=0.05)
    assert difference(found, "range:step.slowest_host_mean_s")["noise"] == pytest.approx(
        difference(alone, "range:step.mean_s")["noise"])
