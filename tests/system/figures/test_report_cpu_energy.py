"""cpu_energy_j, on reels whose CPU draws a known power."""
from pytest import approx

from made_reel import START_UNIX, MadeReel, by_name, gpureel, report, ticks


def made(joules, times=ticks(0.05, 19.55, 0.5), **header):
    reel = MadeReel(**header)
    reel.signal("power", ticks(0, 20), lambda _: 300)
    reel.add("component", id="host", kind="host")
    if joules:
        reel.gpus.add("host")
        reel.signal("cpu.energy", times, joules, gpu="host", unit="J", kind="accumulator",
                    decimals=0, interval_ns=5 * 10**8)
        for record in reel.records[-2:]:
            record["type"] = f"device_{record['type']}"
        reel.records[-2]["device"] = reel.records[-2].pop("gpu")
    return reel


def stepping(time):
    """100 W until 10 s, and then 300 W."""
    return 100 * time + 200 * max(time - 10, 0)


def test_ranges_and_pauses_have_their_own_time(folder):
    reel = made(stepping).ranges([("low", 1, 9), ("high", 11, 19.9)])
    path = reel.state(12, "paused").state(14, "recording").stop(20).write(folder / "a.reel")
    figures = report(path)
    ranges = by_name(figures["ranges"])
    assert figures["cpu_energy_j"] == approx(1000 + 300 * 8, abs=2)
    assert figures["cpu_energy_complete"] and figures["energy_j"] == approx(300 * 18)
    assert ranges["low"]["cpu_energy_j"] == approx(800, abs=2)
    assert ranges["high"]["cpu_energy_j"] == approx(300 * 6.9, abs=2)
    assert report(path, "--from", "2s", "--to", "6s")["cpu_energy_j"] == approx(400, abs=2)


def test_the_error_of_short_ranges_covers_the_truth(folder):
    bursts = [("burst", start, start + 0.01) for start in ticks(1, 19, 0.1)]
    path = made(lambda time: 80 * time + 220 * sum(
        min(max(time - start, 0), 0.01) for _, start, _ in bursts)).ranges(bursts).stop(20).write(
        folder / "a.reel")
    (burst,) = report(path)["ranges"]
    truth = 300 * 0.01 * len(bursts)
    assert truth / 2 < abs(burst["cpu_energy_j"] - truth) <= burst["cpu_energy_error_j"]
    (line,) = [line for line in gpureel("report", path).stdout.splitlines() if line[:5] == "burst"]
    assert line.split()[-2].startswith("<")


def test_a_range_across_many_pauses_has_the_energy_and_error_of_its_recorded_parts(folder):
    starts = ticks(1, 18, 0.17)
    paused = made(stepping).ranges([("work", 1, 18.1)])
    for start in starts:
        paused.state(start + 0.1, "paused").state(start + 0.17, "recording")
    pieces = made(stepping).ranges([("work", start, start + 0.1) for start in starts])
    (whole,), (parts,) = (report(reel.stop(20).write(folder / "a.reel"))["ranges"]
                          for reel in (paused, pieces))
    for key in "cpu_energy_j", "cpu_energy_error_j", "cpu_energy_complete":
        assert whole[key] == approx(parts[key])


def test_ranks_on_one_host_count_its_cpu_once(folder):
    paths = [made(lambda time: 100 * time, run=number + 1, host=host,
                  start_unix_ns=START_UNIX + late * 10**9)
             .ranges([("step", 2, 12)]).stop(20).write(folder / f"{number}.reel")
             for number, (host, late) in enumerate([("a", 0), ("a", 0), ("a", 5), ("b", 0)])]
    figures = report(*paths)
    assert figures["cpu_energy_j"] == approx(2500 + 2000, abs=5)
    assert {host["name"]: host["cpu_energy_j"] for host in figures["hosts"]} == approx(
        {"a": 2500, "b": 2000}, abs=5)
    assert figures["ranges"][0]["cpu_energy_j"] == approx(1500 + 1000, abs=5)


def test_time_without_readings_is_not_guessed(folder):
    def written(reel, name):
        return reel.stop(20).write(folder / f"{name}.reel")

    holed = written(made(stepping, ticks(0, 5, 0.5) + ticks(15, 20, 0.5)), "holed")
    whole, lacking = written(made(stepping), "whole"), written(made(None, host="b"), "lacking")
    for paths, joules in ([holed], 2000), ([whole, lacking], 4000):
        figures = report(*paths)
        assert figures["cpu_energy_j"] == approx(joules, abs=2)
        assert not figures["cpu_energy_complete"]

    for reel, words in [(made(lambda _: 0), "stood still"), (made(stepping, [1]), "too short"),
                        (made(None), "not recorded")]:
        figures = report(written(reel, "none"))
        assert figures["cpu_energy_j"] is None and words in figures["cpu_energy_note"]
