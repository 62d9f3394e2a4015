"""Intel's counters, through the real Level Zero loader and its validation layer over our driver."""
import pytest
from pytest import approx

from counted import COUNTERS, gaps, means, offered
from fake_amd import AmdCard
from fake_host import write
from fake_intel import IntelCard
from from_docs import Reel
from harness import now_ns, wait_for
from recorded import await_samples

pytestmark = pytest.mark.threaded

PERIOD_NS = 104 << 13  # what the driver makes of 1 ms


def metrics(wrap_at=0, drop=(0, 0), held=0, no_address=0):
    """A card's line of tests/fakes/level_zero/metrics.h."""
    return [(wrap_at, *drop, held, no_address)]


@pytest.fixture
def start(make_daemon, host, level_zero):
    return lambda later=False: make_daemon(simulate=0, env=level_zero.env(later),
                                           wrapper=host.wrapper).start()


def streamers_open(level_zero):
    log = level_zero.folder / "streamers"
    words = log.read_text().split() if log.exists() else []
    return words.count("open") - words.count("close")


def await_time(time):
    wait_for(lambda: now_ns() > time)


@pytest.mark.parametrize("later_loader, tiles", [(False, 0), (True, 2)])
def test_reports_arrive_on_our_clock_across_a_wrap(start, level_zero, later_loader, tiles):
    IntelCard(level_zero, 0, 0x03)
    card = IntelCard(level_zero, 1, 0x4d, tiles=tiles)
    daemon = start(later_loader)
    daemon.ctl("gpus")
    wrap = now_ns() + 10**9
    card.set(metrics=metrics(wrap_at=wrap / 1e9, no_address=int(not later_loader)))
    daemon.ctl("start", "job", "--gpus", card.id, "--counters")
    assert streamers_open(level_zero) == max(tiles, 1)
    await_time(max(wrap, now_ns()) + 300_000_000)
    daemon.ctl("stop", "job")
    wait_for(lambda: streamers_open(level_zero) == 0, "the counters to be given back")

    # The second tile does half as much. Shares are the tiles' mean, and traffic is their sum.
    share, traffic = (0.75, 1.5) if tiles else (1, 1)
    report = daemon.report("job")
    (gpu,) = report["gpus"]
    assert not gaps(report) and {"matrix.active", "memory.throughput"} <= set(gpu["absent"])
    for name, value in [("compute.occupancy", 0.4 * share), ("memory.read", 200e9 * traffic),
                        ("memory.write", 100e9 * traffic)]:
        figures = gpu["metrics"][name]
        assert (figures["min"], figures["max"]) == approx((value, value), rel=1e-3)

    reel = Reel(daemon.reel("job"))
    samples = reel.samples("compute.active")
    assert {each["window_ns"] for each in reel.of("series") if "counter_set" in each} == {PERIOD_NS}
    assert len(samples) == approx((samples[-1][0] - samples[0][0]) / PERIOD_NS + 1, abs=0.5)
    for time, value in samples:
        tenth, within = divmod(time - PERIOD_NS // 2, 100_000_000)
        if 2 * PERIOD_NS < within < 100_000_000 - 2 * PERIOD_NS:
            assert value == approx(share * (0.2 + 0.6 * (tenth % 2)), abs=1e-3)


@pytest.mark.parametrize("tiles, of_peak", [(0, 0.5), (2, 0.5 + 0.25 / 2)])
def test_matrix_flops_are_the_share_of_the_published_peak(start, level_zero, tiles, of_peak):
    """An Arc A770 has 137.6 TFLOP/s at 2.1 GHz. The second tile has half the share and clock."""
    card = IntelCard(level_zero, 0, 0x03, tiles=tiles)
    daemon = start()
    daemon.ctl("start", "job", "--counter-set", "ComputeOverview,default")
    await_samples(daemon, "job", "matrix.flops", card.id)
    (gpu,) = daemon.report("job")["gpus"]
    assert gpu["metrics"]["matrix.flops"]["max"] == approx(137.6e12 * of_peak, rel=0.01)
    assert "not the operations" in gpu["absent"]["vector.flops"]


def test_a_group_or_a_list_of_names_is_recorded_for_each_tile(start, level_zero):
    card = IntelCard(level_zero, 0, 0x03, tiles=2)
    daemon = start()
    sets = {each["name"]: each["counters"] for each in daemon.json("metrics", "--sets")}
    assert sets["CacheProfile"] == ["L3_HIT", "AvgGpuCoreFrequencyMHz"]
    assert "XVE_STALL" in sets["ComputeBasic"] and "EuStallSampling" not in sets
    assert offered(daemon)[card.id, "memory.read"]["source"].endswith("ComputeBasic")
    assert not (level_zero.folder / "streamers").exists()

    for names, other in [("CacheProfile", "XVE_STALL"), ("L3_HIT,AvgGpuCoreFrequencyMHz", "L4")]:
        daemon.ctl("run", "--session", "job", "--counter-set", f"{names},{other}", "--",
                   "sleep", "0.05")
        (gpu,) = daemon.report("job")["gpus"]
        assert "CacheProfile does not have it" in gpu["absent"][other]
        assert {name: mean for name, mean in means(gpu).items() if ".tile" in name} == approx({
            "L3_HIT.tile0": 4e9, "L3_HIT.tile1": 2e9, "AvgGpuCoreFrequencyMHz.tile0": 1600,
            "AvgGpuCoreFrequencyMHz.tile1": 800}, rel=1e-3)


def test_data_that_one_tile_drops_is_a_gap(start, level_zero):
    card = IntelCard(level_zero, 0, 0x03, tiles=2)
    daemon = start()
    daemon.ctl("start", "job", "--counters")
    begin = now_ns() + 100_000_000
    card.set(metrics=metrics(drop=(begin / 1e9, begin / 1e9 + 0.4)))
    await_time(begin + 400_000_000)
    await_samples(daemon, "job", "memory.read")
    reel = Reel.of_live_run(daemon, "job")
    (gap,) = [gap for gap in reel.of("gap") if gap.get("metric") == "counters"]
    assert "overflowed" in gap["reason"] and gap["start"] > begin - 3 * PERIOD_NS
    assert gap["end"] == approx(begin + 400_000_000, abs=3 * PERIOD_NS)
    assert not [time for time, _ in reel.samples("memory.read") if gap["start"] < time < gap["end"]]


def test_one_held_tile_frees_the_other_until_both_can_be_had(start, level_zero):
    card = IntelCard(level_zero, 0, 0x03, tiles=2, metrics=metrics(held=1))
    daemon = start()
    assert "has no counters for now" in daemon.ctl("start", "job", "--counters").stderr
    wait_for(lambda: streamers_open(level_zero) == 0, "the first tile to be given back")
    card.set(metrics=metrics())
    await_samples(daemon, "job", "memory.read")
    assert gaps(daemon.report("job"))


def test_missing_libraries_cost_only_the_counters(start, host, level_zero):
    cards = AmdCard(host, 0, 0x03), IntelCard(level_zero, 1, 0x4d)
    write(level_zero.folder, {"no-metrics": ""})
    daemon = start()
    daemon.ctl("run", "--session", "job", "--gpus", "all", "--counters", "--", "sleep", "0.3")
    rows, gpus = offered(daemon), daemon.report("job")["gpus"]
    for card, words in zip(cards, ["install rocprofiler-sdk", "libigdmd.so.1"]):
        (gpu,) = [gpu for gpu in gpus if gpu["pci"] == card.pci]
        assert means(gpu)["temperature"] > 0
        for name in COUNTERS:
            assert words in gpu["absent"][name] and words in rows[gpu["id"], name]["reason"]
    assert "unavailable: librocprofiler-sdk" in daemon.ctl("metrics", "--sets").stdout
