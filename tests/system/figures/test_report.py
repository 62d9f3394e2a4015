"""The report's figures, on reels whose every sample and edge is known."""
import shutil

from pathlib import Path

import pytest
from pytest import approx

from made_reel import MadeReel, at, by_name, gpureel, report, ticks


def ramp(time):
    return 100 + 10 * time


def ramp_joules(start, end):
    return (ramp(start) + ramp(end)) / 2 * (end - start)


def ramp_reel(*args, gpus=("gpu-0",), **header):
    reel = MadeReel(*args, **header)
    for gpu in gpus:
        reel.signal("power", ticks(0, 10), ramp, gpu=gpu)
        reel.signal("busy", ticks(0, 10), lambda time: time / 10, gpu=gpu)
    return reel


def test_every_key_of_the_contract_is_there(folder):
    reel = ramp_reel().ranges([("step", 1, 2)])
    reel.numbers("values", [("loss", 1, 2)]).numbers("counts", [("tokens", 1, 2)])
    reel.add("mark", time=at(1), text="go").add("gap", start=at(3), end=at(4), reason="why")
    found = report(reel.stop(10).write(folder / "a.reel"))

    keys = {
        "runs": "name run host started state stop_reason exit_status labels",
        "gpus": "id host pci name shared energy_j energy_method metrics absent",
        "ranges": "name count total_s wall_s mean_s median_s p95_s energy_j energy_error_j gpu_s "
                  "gpu_energy_j metrics",
        "values": "name count mean min max last",
        "counts": "name total per_s energy_j_per",
        "marks": "time_s text",
        "gaps": "start_s end_s gpu metric reason"}
    for kind, expected in keys.items():
        assert set(expected.split()) <= set(found[kind][0])
    assert (found["schema"], found["simulated"], found["dropped_events"]) == (1, False, 0)
    assert found["kernels"] == [] and found["ranges"][0]["gpu_s"] is None
    assert found["runs"][0]["started"] == "2023-11-14T22:13:20.000Z"


def test_figures_are_cut_at_the_states_times_whatever_their_order(folder):
    reel = ramp_reel(paused=True)
    reel.state(7.77, "paused").state(2.03, "recording").state(4.01, "paused")
    reel.state(6.05, "recording").state(6.5, "recording").stop(9).state(9.5, "recording")
    reel.ranges([("warm", 0.5, 2), ("across", 3, 7), ("late", 9.6, 9.7)])
    reel.numbers("counts", [("tokens", 2.02, 1), ("tokens", 2.03, 10), ("tokens", 4.01, 100)])
    reel.add("mark", time=at(5), text="paused").add("mark", time=at(9.5), text="late")
    found = report(reel.write(folder / "a.reel"))

    joules = ramp_joules(2.03, 4.01) + ramp_joules(6.05, 7.77)
    assert (found["recorded_s"], found["energy_j"]) == approx((3.7, joules))
    power = found["gpus"][0]["metrics"]["power"]
    assert [power[key] for key in ("count", "mean", "min", "max")] == approx(
        [37, joules / 3.7, ramp(2.1), ramp(7.7)])
    (across,) = found["ranges"]
    assert (across["name"], across["total_s"]) == ("across", approx(1.96))
    assert across["energy_j"] == approx(ramp_joules(3, 4.01) + ramp_joules(6.05, 7))
    assert across["metrics"]["power"]["mean"] == approx(across["energy_j"] / 1.96)
    assert found["counts"][0]["total"] == 10
    assert [(mark["time_s"], mark["text"]) for mark in found["marks"]] == [(5, "paused")]


def test_means_are_weighted_by_time(folder):
    reel = MadeReel()
    reel.signal("temperature", [*ticks(0, 1, 0.01), 1.001, 2, 3, 4], lambda t: 90 if t <= 1 else 50,
                interval_ns=10**9)
    found = report(reel.stop(4).write(folder / "a.reel"))
    assert found["gpus"][0]["metrics"]["temperature"]["mean"] == approx(60, abs=0.01)


def test_a_rare_reading_from_deep_in_a_pause_does_not_leak_into_the_mean(folder):
    reel = MadeReel().state(7, "paused")
    reel.signal("pcie.rx", [0, 3, 6, 9], [5, 5, 5, 5e10], interval_ns=3 * 10**9)
    found = report(reel.stop(10).write(folder / "a.reel"))["gpus"][0]["metrics"]["pcie.rx"]
    assert (found["mean"], found["max"], found["covered_s"]) == (5, 5, 7)


def test_gpus_whose_long_ids_begin_alike_are_told_apart_by_address(folder):
    reel = MadeReel()
    for bus in "12":
        gpu = f"86800bd5-0000-0000-0000-00000000000{bus}"
        reel.signal("power", ticks(0, 1), ramp, gpu=gpu).add("gpu", id=gpu, pci=f"0000:0{bus}:00.0")
    reel.add("gap", start=at(0), end=at(1), gpu=gpu, metric="clock", reason="it hung")
    text = gpureel("report", reel.stop(1).write(folder / "a.reel")).stdout
    assert (text.count("0000:01:00.0"), text.count("0000:02:00.0")) == (1, 2)


def test_overlapping_ranks_count_joules_once_for_each_gpu(folder):
    reel = ramp_reel(gpus=("gpu-0", "gpu-1"))
    for rank in range(8):
        reel.ranges([("forward", 1 + rank / 10, 3 + rank / 10)], process=rank + 1)
    (forward,) = report(reel.stop(10).write(folder / "a.reel"))["ranges"]
    assert (forward["count"], forward["total_s"], forward["wall_s"]) == approx((8, 16, 2.7))
    assert forward["energy_j"] == approx(2 * ramp_joules(1, 3.7))
    assert forward["metrics"]["busy"]["mean"] == approx(0.235)


def test_durations_have_their_quantiles_and_ranges_their_parents(folder):
    reel = ramp_reel().open([("epoch", 0)])
    reel.ranges([row for i in range(1, 22) for row in (("load", i / 3, i / 3 + 0.001, 3),
                                                       ("step", i / 3, i / 3 + i / 100, 2))])
    ranges = by_name(report(reel.stop(10).write(folder / "a.reel"))["ranges"])
    assert [ranges["step"][key] for key in ("mean_s", "median_s", "p95_s", "max_s")] == approx(
        [0.11, 0.11, 0.20, 0.21], abs=1e-5)
    assert {name: item["parent"] for name, item in ranges.items()} == {
        "epoch": None, "step": "epoch", "load": "step"}


def test_open_and_unfinished_ranges_count_up_to_the_end_and_say_so(folder):
    reel = ramp_reel().open([("closed later", 1)]).open([("outer", 2), ("inner", 5)])
    reel.ranges([("killed", 3, 4)], process=2, unfinished=True).end_frame(progress=10)
    path = reel.write(folder / "a.reel")
    found = report(path)
    assert {item["name"]: (item["total_s"], item["unfinished"]) for item in found["ranges"]} == {
        "outer": (8, 1), "inner": (5, 1), "killed": (1, 1)}
    assert (found["runs"][0]["state"], found["runs"][0]["stop_reason"]) == ("recording", None)
    assert "had not ended" in gpureel("report", path).stdout


def test_from_and_to_cut_everything_and_keep_the_times(folder):
    reel = ramp_reel().ranges([("a", 1, 3), ("b", 6, 7)])
    reel.add("mark", time=at(1), text="out").add("mark", time=at(4), text="in")
    path = reel.stop(10).write(folder / "a.reel")
    found = report(path, "--from", "2050ms", "--to", "5s")
    assert (found["recorded_s"], found["energy_j"]) == approx((2.95, ramp_joules(2.05, 5)))
    assert [(item["name"], item["total_s"]) for item in found["ranges"]] == [("a", approx(0.95))]
    assert [mark["time_s"] for mark in found["marks"]] == [4]

    beyond = report(path, "--from", "1h")
    assert beyond["energy_j"] is None and "recorded nothing" in beyond["warnings"][0]
    assert "not after" in gpureel("report", path, "--from", "2s", "--to", "1s", status=2).stderr


def test_values_counts_and_energy_for_each_unit(folder):
    reel = ramp_reel().ranges([("step", 0, 2), ("step", 4, 6)])
    reel.numbers("values", [("loss", 3, 1), ("loss", 2, 5), ("lr", 2, 1), ("lr", 3, "nan")])
    reel.numbers("counts", [("tokens", 1, 100)]).numbers("counts", [("tokens", 1, 200)], process=2)
    path = reel.stop(10).write(folder / "a.reel")
    found = report(path, "--per", "tokens")
    values = by_name(found["values"])
    assert [values["loss"][key] for key in ("count", "mean", "min", "max", "last")] == [
        2, 3, 1, 5, 1]
    assert (values["lr"]["mean"], values["lr"]["last"]) == (1, None)
    assert [found["counts"][0][key] for key in ("total", "per_s", "energy_j_per")] == approx(
        [300, 30, 5])
    assert found["ranges"][0]["energy_j_per"] == approx((220 + 300) / 300)
    assert report(path, "--per", "step")["per"]["energy_j_per"] == approx(750)
    assert "nearest is 'tokens'" in gpureel("report", path, "--per", "tokns", status=1).stderr


def test_new_ids_after_a_restart_merge_with_the_old(folder):
    reel = MadeReel()
    reel.signal("power", ticks(0, 5), ramp).signal("power", ticks(5.1, 10), ramp, decimals=1)
    reel.ranges([("x", 0, 1), ("step", 1, 2)]).ranges([("step", 6, 7)], process=2)
    found = report(reel.stop(10).write(folder / "a.reel"))
    assert found["energy_j"] == approx(1500) and found["gaps"] == []
    assert by_name(found["ranges"])["step"]["count"] == 2


def test_runs_merge_in_any_order_and_a_copy_counts_once(folder):
    first = ramp_reel().ranges([("step", 0, 1)]).end_frame(progress=4)
    early = first.write(folder / "early.reel")
    first = first.stop(10).write(folder / "1.reel")
    second = MadeReel(run=2).signal("temperature", ticks(0, 2), lambda _: 50)
    second = second.signal("power", ticks(0, 2), ramp).ranges([("step", 0, 2)]).stop(2)
    second = second.write(folder / "2.reel")

    found = report(second, early, first, shutil.copy(first, folder / "copy.reel"))
    assert found == report(first, second)
    assert (found["recorded_s"], found["energy_j"]) == approx((12, 1720))
    assert {name: item["runs"] for name, item in found["gpus"][0]["metrics"].items()} == {
        "power": ["made@1", "made@2"], "busy": ["made@1"], "temperature": ["made@2"]}
    assert (found["ranges"][0]["count"], found["ranges"][0]["median_s"]) == (2, 1.5)


def test_hosts_add_their_energy_but_not_their_time(folder):
    paths = [ramp_reel(host=host).stop(10).write(folder / f"{host}.reel") for host in "ab"]
    found = report(*paths)
    assert (found["recorded_s"], found["energy_j"], found["warnings"]) == (10, approx(3000), [])
    assert [gpu["runs"] for gpu in found["gpus"]] == [["a/made@1"], ["b/made@1"]]

    twin = ramp_reel("twin", host="a").stop(10).write(folder / "twin.reel")
    assert "same GPU at the same time" in report(paths[0], twin)["warnings"][0]


def test_what_is_not_known_is_null_with_a_reason(folder):
    reel = ramp_reel().ranges([("step", 1, 2)])
    reel.series("power", gpu="gpu-1", reason="no sensor")
    found = report(reel.stop(10).write(folder / "a.reel"))
    blind = found["gpus"][1]
    assert [blind[key] for key in ("energy_j", "energy_method", "idle_s")] == [None] * 3
    assert (blind["metrics"], blind["absent"]) == ({}, {"power": "no sensor"})
    assert (found["energy_j"], found["energy_complete"]) == (approx(1500), False)
    assert found["gpus"][0]["energy_complete"] and not found["ranges"][0]["energy_complete"]
    assert "1 more without a figure" in gpureel("report", folder / "a.reel").stdout


@pytest.mark.parametrize("series, sighting, shared", [
    ({}, None, False), ({}, {}, True), ({}, {"unsure": True}, None), (None, None, None),
    ({"reason": "no permission"}, None, None)])
def test_shared_is_null_when_it_cannot_be_told(folder, series, sighting, shared):
    reel = ramp_reel()
    if series is not None:
        reel.series("process.memory", **series)
    if sighting is not None:
        reel.add("shared", time=at(1), gpu="gpu-0", **sighting)
    assert report(reel.stop(10).write(folder / "a.reel"))["gpus"][0]["shared"] is shared


def test_a_process_begins_and_ends_without_a_gap(folder):
    reel = ramp_reel().signal("process.memory", ticks(4, 5), lambda _: 64, pid=77, process="job")
    found = report(reel.stop(10).write(folder / "a.reel"))
    (process,) = found["gpus"][0]["processes"]
    assert (process["pid"], process["metrics"]["process.memory"]["max"]) == (77, 64)
    assert found["gaps"] == []


def test_a_run_that_was_never_resumed_says_how_to_resume(folder):
    path = ramp_reel(paused=True).stop(10).write(folder / "a.reel")
    found = report(path)
    assert (found["recorded_s"], found["energy_j"]) == (0, None)
    assert "gpureel resume made" in gpureel("report", path).stdout


def test_drops_have_their_causes_and_an_old_reel_says_that_it_has_none(folder):
    reel = ramp_reel().add("cursor", process=1, dropped=7)
    reel.add("cursor", process=2, dropped=1, drops=[{"cause": "in_flight", "count": 1}])
    reel.add("cursor", process=2, dropped=14, drops=[
        {"cause": "in_flight", "count": 3}, {"cause": "ring_full", "count": 10},
        {"cause": "of a later release", "count": 1}])
    path = reel.stop(10).write(folder / "a.reel")
    drops = report(path)["drops"]
    assert [(drop["cause"], drop["count"]) for drop in drops] == [
        ("ring_full", 10), ("not_recorded", 8), ("in_flight", 3)]
    text = gpureel("report", path).stdout
    assert all(f"{drop['count']}, {drop['reason']}: {drop['remedy']}" in text for drop in drops)


def test_the_text_opens_with_what_matters(folder):
    reel = ramp_reel(simulated=True).signal("busy", ticks(0, 10), lambda _: 0.9, gpu="gpu-1")
    reel.signal("power", ticks(0, 10), ramp, gpu="gpu-1")
    reel.signal("throttle.thermal", ticks(0, 10), lambda time: 2.01 < time < 4.01)
    reel.ranges([("cheap", 1, 2, 2), ("dear", 2, 8, 2), ("step", 1, 9)])
    reel.add("shared", time=at(1), gpu="gpu-1").add("cursor", process=1, dropped=7)
    reel.add("gap", start=at(3), end=at(4), gpu="gpu-0", metric="clock", reason="it hung")
    text = gpureel("report", reel.stop(10).write(folder / "a.reel")).stdout

    place = 0
    for words in ("simulated", "10.0 s recorded", "3.00 kJ on 2 GPUs", "70.0% busy; idle for 450",
                  "gpu-0 is 50.0% busy", "2.00 s by thermal", "gpu-1 also ran", "it hung",
                  "7 of the application's", "\nstep ", "\n  dear ", "\n  cheap "):
        assert words in text[place:], text
        place = text.index(words, place)


@pytest.mark.parametrize("busy, until, gpus, load", [
    (1, 10, 1, "100.0% busy"),
    (0.5, 10, 1, "50.0% busy; its waits are too short for `busy` to time"),
    (0, 10, 1, "0.0% busy; idle for 10.0 s (100.0%)"),
    (0.028, 10, 1, "2.8% busy; idle for 10.0 s (100.0%), as under 5% busy is idle"),
    (1, 4, 1, "100.0% busy; known for only 40.0% of the time"),
    (1, 10, 2, "100.0% busy; known for only 50.0% of GPU time")])
def test_the_load_says_how_much_of_the_run_it_stands_for(folder, busy, until, gpus, load):
    reel = MadeReel().signal("busy", ticks(0, until), lambda _: busy)
    reel.signal("power", ticks(0, 10), ramp, gpu=f"gpu-{gpus - 1}")
    text = gpureel("report", reel.stop(10).write(folder / "a.reel")).stdout
    assert f" {load}\n" in text, text


def test_a_reading_from_before_the_start_makes_no_gpu_idle(folder):
    reel = MadeReel().signal("busy", [-0.05, 0.05, 0.15, 0.25, 0.35], [0, 0.9, 0.9, 0.9, 0.9])
    gpu = report(reel.stop(0.3).write(folder / "a.reel"))["gpus"][0]
    assert gpu["metrics"]["busy"]["min"] > 0.5 and gpu["idle_s"] == 0


@pytest.mark.parametrize("hours, shown", [
    (0.5, "500 Wh"), (0.9996, "1 kWh"), (12.34, "12.3 kWh"), (1234, "1234 kWh")])
def test_watt_hours_have_no_exponent(folder, hours, shown):
    spacing = 3600 * hours / 2000
    reel = MadeReel().signal("power", ticks(0, 3600 * hours, spacing), lambda _: 1000,
                             interval_ns=round(spacing * 1e9))
    assert f" ({shown}) on 1 GPU" in gpureel(
        "report", reel.stop(3600 * hours).write(folder / "a.reel")).stdout


def test_one_gpu_has_one_mean_power(folder):
    """Its counter says more than its power readings do."""
    reel = MadeReel().signal("power", ticks(-0.2, 5.2), lambda _: 100)
    reel.signal("energy", ticks(-0.2, 5.2), lambda time: 120 * (time + 1))
    text = " ".join(gpureel("report", reel.stop(5).write(folder / "a.reel")).stdout.split())
    assert "at a mean of 120 W" in text and "counter 120 W" in text, text

    real = report(Path(__file__).parents[1] / "data/h200-bursts.reel",
                  "--from", "1s", "--to", "2s")
    assert real["gpus"][0]["metrics"]["power"]["mean"] == pytest.approx(real["energy_j"])
