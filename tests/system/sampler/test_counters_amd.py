"""AMD's counters, over a fake of rocprofiler-sdk's device counting and of KFD's lock."""
import fcntl
import os
import sys
from statistics import median

import pytest
from pytest import approx

from annotated import hosting
from counted import DEFAULT_SET, await_gap, counter_samplers, means, offered
from fake_amd import GIB
from fake_host import write
from fake_rocm import MI200, MI300, RADEON, counted_card
from from_docs import Reel
from harness import BUILD, wait_for
from recorded import await_samples

pytestmark = pytest.mark.threaded

FAKES = BUILD / "tests/amd_counting"

# What tests/fakes/amd_counting/definitions.c makes a card of 104 compute units do.
CLOCK = 2e9
UNIT_CYCLES = 104 * CLOCK
SHARES = {"compute.active": 0.7, "compute.occupancy": 0.4, "matrix.active": 0.3,
          "compute.throughput": 0.5}
TRAFFIC = {"memory.read": 256 * CLOCK, "memory.write": 128 * CLOCK}


@pytest.fixture
def start(make_daemon, host):
    def make(sdk=1, kfd="amd", wrapper=(), **env):
        write(host.dev, {"kfd": kfd})
        env |= hosting(FAKES / "libfake_kfd.so") | {"LD_LIBRARY_PATH": FAKES / str(sdk)}
        return make_daemon(simulate=0, env=env, wrapper=[*host.wrapper, *wrapper]).start()
    return make


def lock_file(host, card):
    return host.dev / f"kfd-lock-{card.kfd_ids[0]}"


def is_locked(host, card):
    with open(lock_file(host, card), "a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def record(daemon, counter_set, awaited):
    """The GPUs of a report, once the last has enough samples of a counter, which names
    the session. Each has `medians`, which one ill-timed sample does not move."""
    daemon.ctl("start", awaited, "--gpus", "all", "--counter-set", counter_set)
    last = daemon.json("gpus")[-1]["id"]
    wait_for(lambda: len(Reel.of_live_run(daemon, awaited).samples(awaited, last)) > 20)
    daemon.ctl("stop", awaited)
    reel, gpus = Reel(daemon.reel(awaited)), daemon.report(awaited)["gpus"]
    return [gpu | {"medians": {name: median(value for _, value in reel.samples(name, gpu["id"]))
                               for name in gpu["metrics"]}} for gpu in gpus]


def assert_medians(gpu, expected):
    assert {name: gpu["medians"].get(name) for name in expected} == approx(expected, rel=0.005)


@pytest.mark.parametrize("sdk, kfd", [(0, "amd"), (1, "amd"), (1, "linux")])
def test_each_card_gives_the_common_counters(start, host, sdk, kfd):
    counted_card(host, 0, MI200), counted_card(host, 1, MI300)
    daemon = start(sdk, kfd, ROCR_VISIBLE_DEVICES="0")
    gpus = record(daemon, "default", "memory.read")
    for gpu, peak in zip(gpus, [1638.4e9, 3276.8e9], strict=True):
        assert_medians(gpu, SHARES | TRAFFIC | {"memory.throughput": sum(TRAFFIC.values()) / peak})
        assert "give matrix" in gpu["absent"]["matrix.flops"]
        assert "give vector" in gpu["absent"]["vector.flops"]
    assert {each["window_ns"] for each in Reel(daemon.reel("memory.read")).of("series")
            if "counter_set" in each} == {10_000_000}


def test_two_sets_give_the_operations_in_every_precision(start, host):
    counted_card(host, 0, MI200), counted_card(host, 1, MI300)
    daemon = start()
    for gpu, operations in zip(record(daemon, "matrix", "matrix.flops"), [0.82, 1], strict=True):
        assert_medians(gpu, TRAFFIC | {"matrix.flops": 512 * operations * UNIT_CYCLES})
    for gpu in record(daemon, "vector", "vector.flops"):
        assert_medians(gpu, {"vector.flops": 64 * 0.4 * UNIT_CYCLES, "vector.active": 0.25})


def test_runs_of_those_two_sets_fill_one_roofline(start, host):
    counted_card(host, 0, MI300)
    daemon = start()
    job = ("import ctypes, sys, time; roctx = ctypes.CDLL(sys.argv[1]); "
           "roctx.roctxRangePushA(b'step'); time.sleep(0.5); roctx.roctxRangePop()")
    for counter_set in ("vector", "matrix"):
        daemon.ctl("run", "--session", "job", "--counter-set", counter_set, "--", sys.executable,
                   "-c", job, BUILD / "tests/rocm_wheel/librocm-runtime.so", env=hosting())
    report = daemon.report("job@all")
    (point,) = report["roofline"]
    assert (point["flops_per_s"], point["bytes_per_s"], point["flops_caveat"]) == approx(
        ((512 + 64 * 0.4) * UNIT_CYCLES, sum(TRAFFIC.values()), None), rel=0.1)
    assert {roof["name"]: roof["peak"] for roof in report["roofs"]} == approx({
        "memory": 3276.8e9, "matrix": 512 / 0.3 * UNIT_CYCLES,
        "vector": 64 * 0.4 / 0.25 * UNIT_CYCLES}, rel=0.1)


def test_amds_own_names_are_rates_or_each_windows_ratio(start, host):
    counted_card(host, 0, MI300)
    (gpu,) = record(start(), "SQ_BUSY_CU_CYCLES,FETCH_SIZE,MfmaUtil", "MfmaUtil")
    assert_medians(gpu, {"SQ_BUSY_CU_CYCLES": 0.7 * UNIT_CYCLES, "FETCH_SIZE": CLOCK / 4,
                         "MfmaUtil": 100 * 0.3 / 0.75})
    assert [gpu["metrics"][name]["unit"] or "" for name in ("FETCH_SIZE", "MfmaUtil")] == ["/s", ""]


def test_a_bad_counter_costs_only_itself(start, host):
    counted_card(host, 0, MI300)
    daemon = start()
    bad = {"NO_SUCH": "no such counter", "TCC_EA_RDREQ": "no such counter", "CU_NUM": "constant",
           "MeanOccupancyPerCU": "more than arithmetic", "WRITE_SIZE": "does not fit",
           "TA_UNREPORTED": "no usable value", "XX_REJECTED": "set aside"}
    (gpu,) = record(daemon, ",".join([*bad, "FETCH_SIZE", "TA_NARROW", "compute.active"]),
                    "TA_NARROW")
    assert not [name for name, words in bad.items() if words not in gpu["absent"][name]]
    assert_medians(gpu, {"compute.active": 0.7, "FETCH_SIZE": CLOCK / 4, "TA_NARROW": CLOCK})
    assert gpu["metrics"]["TA_NARROW"]["min"] > 0


def test_metrics_lists_them_and_takes_no_lock(start, host):
    card = counted_card(host, 0, MI300)
    daemon = start()
    rows = offered(daemon)
    assert [rows[card.id, name]["reason"] for name in DEFAULT_SET] == [None] * len(DEFAULT_SET)
    assert {"matrix", "vector"} <= {each["name"] for each in daemon.json("metrics", "--sets")}
    assert not lock_file(host, card).exists()


def test_only_the_counted_gpu_is_locked_and_only_meanwhile(start, host):
    cards = counted_card(host, 0, MI300), counted_card(host, 1, MI300)
    daemon = start()
    daemon.ctl("start", "a", "--gpus", cards[0].id, "--counters")
    assert [is_locked(host, card) for card in cards] == [True, False]
    daemon.ctl("start", "b", "--gpus", cards[1].id, "--counters")
    daemon.ctl("stop", "a")
    wait_for(lambda: not is_locked(host, cards[0]), "the counters to be given back")
    assert is_locked(host, cards[1])

    # Its own queue on the GPU does not make the sampler a user of it.
    (sampler,) = counter_samplers(daemon)
    cards[1].set_compute_process(sampler, GIB)
    cards[1].set_compute_process(os.getpid(), GIB)
    pids = wait_for(lambda: {each["pid"] for each in Reel(daemon.reel("b")).of("series")
                             if each["metric"] == "process.memory" and each.get("pid")})
    assert pids == {os.getpid()}


def test_counters_start_when_another_profiler_lets_go(start, host):
    card = counted_card(host, 0, MI300)
    daemon = start()
    with open(lock_file(host, card), "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        daemon.ctl("start", "job", "--counters")
        await_gap(daemon, "job", "another profiler")
    await_samples(daemon, "job", "compute.active")
    assert daemon.report("job")["gpus"][0]["metrics"]["compute.active"]["min"] == approx(0.7)


def test_a_radeon_counts_only_in_a_stable_power_state(start, host):
    counted_card(host, 0, RADEON, files={"power_dpm_force_performance_level": "auto"})
    counted_card(host, 1, RADEON, files={"power_dpm_force_performance_level": "profile_standard"})
    usual, stable = record(start(), "default", "memory.write")
    assert "stable_std" in usual["absent"]["memory.write"]
    assert_medians(stable, {"memory.write": TRAFFIC["memory.write"]})
    assert {"compute.occupancy", "memory.throughput"} <= set(stable["absent"])


@pytest.mark.parametrize("words, card, options", [
    ("install rocprofiler-sdk", {}, {"sdk": "none"}),
    ("0.5 is too old", {}, {"sdk": 0, "FAKE_ROCM_6_3": "1"}),
    ("cannot open /dev/kfd", {}, {"kfd": None}),
    ("install amdgpu-dkms", {}, {"kfd": "older"}),
    ("CAP_PERFMON", {}, {"wrapper": ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]}),
    ("partitioned", {"partitions": 2}, {}),
    ("architecture is not supported", {"gfx": 80003}, {}),
])
def test_what_would_give_zeros_is_refused_with_its_reason(start, host, words, card, options):
    card = counted_card(host, 0, **{"gfx": MI300} | card)
    daemon = start(**options)
    result = daemon.ctl("run", "--session", "job", "--counters", "--", "true")
    (gpu,) = daemon.report("job")["gpus"]
    assert words in result.stderr and words in gpu["absent"]["compute.active"]
    assert words in offered(daemon)[card.id, "compute.active"]["reason"]
    assert means(gpu)["temperature"] > 0
