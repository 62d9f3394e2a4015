"""NVIDIA's counters, over the fake CUPTI, CUDA driver and NVML in tests/fakes/nvml."""
import os
import signal

import pytest
from pytest import approx

from counted import COUNTERS, await_gap, counter_samplers, gaps, means, offered
from fake_nvml import SYSTEM, FakeNvml, uuid
from from_docs import Reel
from harness import now_ns, wait_for
from recorded import await_samples

pytestmark = pytest.mark.threaded

INVALID, BUSY, DENIED, UNKNOWN = 1, 26, 35, 999
PERHAPS = "CUPTI_ERROR_OTHER; one possible cause is that another profiler holds them"
VALUES = dict(zip(COUNTERS, [0.9, 0.25, 0.7, 2e12, 1e12, 0.8, 0.6]))


@pytest.fixture
def nvml(folder):
    return FakeNvml(folder, count=2, cupti=True)


@pytest.fixture
def daemon(make_daemon, nvml):
    return make_daemon(simulate=0, env=nvml.env | {"CUDA_VISIBLE_DEVICES": ""}).start()


def record(daemon, *options, gpu=0, seconds=0.1):
    """Gives what `run` said, and the GPU's figures."""
    said = daemon.ctl("run", "--session", "job", "--gpus", uuid(gpu), "--counters", *options, "--",
                      "sleep", seconds).stderr
    return said, daemon.report("job")["gpus"][0]


@pytest.mark.parametrize("chip, interval_us", [("GH100", 100), ("GA100", 1000)])
def test_values_arrive_on_our_clock_and_the_gpu_is_given_back(daemon, nvml, chip, interval_us):
    nvml.set(1, chip=chip)
    _, gpu = record(daemon, "--counter-interval", f"{interval_us}us", gpu=1)
    assert {name: means(gpu)[name] for name in COUNTERS} == approx(
        {name: 1.01 * value for name, value in VALUES.items()})
    reel = Reel(daemon.reel("job"))
    ((start, stop),) = reel.windows()
    times = [time for time, _ in reel.samples("memory.read")]
    assert times[0] - 1000 * interval_us <= start and stop <= times[-1] and not reel.of("gap")
    assert max(b - a for a, b in zip(times, times[1:])) < 1500 * interval_us

    wait_for(lambda: nvml.calls(1)["cuptiPmSamplingDisable"], "the counters to be given back")
    assert nvml.calls(1)["cuptiPmSamplingStop"] == 1 and not nvml.calls(0)["cuptiPmSamplingEnable"]


@pytest.mark.parametrize("name, flop", [("NVIDIA H200", 4096), ("NVIDIA A100-SXM4-80GB", 2048),
                                        ("NVIDIA H20", None), ("NVIDIA RTX A1000", None)])
def test_flops_are_given_only_for_products_of_known_speed(make_daemon, nvml, name, flop):
    nvml.set(0, name=name)
    _, gpu = record(make_daemon(simulate=0, env=nvml.env).start())
    if flop:
        assert means(gpu)["matrix.flops"] == approx(0.7 * 132 * 1.5e9 * flop, rel=1e-5)
        fp32, fp64 = {4096: (256, 128), 2048: (128, 64)}[flop]
        assert means(gpu)["vector.flops"] == approx((0.2 * fp32 + 0.1 * fp64) * 132 * 1.5e9, 1e-4)
    else:
        assert "does not know how fast" in gpu["absent"]["matrix.flops"]


def test_a_bad_name_spoils_no_other(daemon):
    late = "sm__warps_active.avg.pct_of_peak_sustained_elapsed"
    _, gpu = record(daemon, "--metrics", "power", "--counter-set",
                    f"a_typo.sum,pcie,matrix.active,{late}")
    assert set(gpu["absent"]) == {"a_typo.sum", late} and "one pass" in gpu["absent"][late]
    assert means(gpu)["pcie__read_bytes.sum"] == approx(5e9)
    assert means(gpu)["matrix.active"] == approx(0.7)


def test_metrics_starts_neither_cuda_nor_cupti(daemon, nvml):
    nvml.set(1, capability=70)
    rows = offered(daemon)
    assert {rows[uuid(0), name]["source"] for name in COUNTERS} == {"CUPTI PM sampling"}
    assert "Turing and later" in rows[uuid(1), "memory.read"]["reason"]
    assert {each["name"] for each in daemon.json("metrics", "--sets") if each["gpu"] == uuid(0)} > {
        "default", "pcie"}
    assert not [name for gpu in (SYSTEM, 0, 1) for name in nvml.calls(gpu) if name[:2] == "cu"]


@pytest.mark.parametrize("call, error, words", [
    ("cuptiPmSamplingGetCounterAvailability", UNKNOWN, f"list the counters: {PERHAPS}"),
    ("cuptiPmSamplingSetConfig", INVALID, f"start the counters: {PERHAPS}"),
    ("cuptiPmSamplingStart", BUSY, "for now: another profiler holds the GPU's counters")])
def test_another_profiler_is_waited_for_without_gpm(daemon, nvml, call, error, words):
    nvml.set(0, gpm=50, **{call: error})
    assert words in daemon.ctl("start", "job", "--counters", "--metrics", "power").stderr
    nvml.set(0, **{call: None})
    await_samples(daemon, "job", "memory.read", uuid(0))
    assert {gap["gpu"] for gap in gaps(daemon.report("job"), "another profiler")} == {uuid(0)}
    calls = nvml.calls(0)
    assert calls["cuptiPmSamplingEnable"] == calls["cuptiPmSamplingDisable"] + 1
    assert calls["nvmlGpmSampleGet"] == 1, "only the trial of GPM as a source of PCIe traffic"


@pytest.mark.parametrize("interval, lost", [("1ms", False), ("50us", True)])
def test_a_backlog_is_decoded_whole_or_its_loss_is_reported(daemon, interval, lost):
    daemon.ctl("start", "job", "--gpus", uuid(0), "--counter-set", "matrix.active",
               "--counter-interval", interval)
    (sampler,) = counter_samplers(daemon)
    os.kill(sampler, signal.SIGSTOP)
    until = now_ns() + 900_000_000
    wait_for(lambda: now_ns() > until)
    os.kill(sampler, signal.SIGCONT)
    await_samples(daemon, "job", "matrix.active")
    report = daemon.report("job")
    assert report["gaps"] == gaps(report, "faster than") and bool(report["gaps"]) == lost


def test_an_overflow_is_a_gap_and_the_stream_starts_again(daemon, nvml):
    daemon.ctl("start", "job", "--counters")
    nvml.set(0, overflow=1)
    await_gap(daemon, "job", "overflowed")
    nvml.set(0, overflow=None)
    await_samples(daemon, "job", "memory.read", uuid(0))


@pytest.mark.parametrize("gpu, setting, words", [
    (0, {"cuptiPmSamplingEnable": DENIED}, "for administrators"),
    (SYSTEM, {"cuda": 11080}, "too old"), (SYSTEM, {"cuInit": UNKNOWN}, "CUDA cannot start"),
    (0, {"mig": 1}, "MIG")])
def test_without_cupti_or_gpm_the_reason_is_given(daemon, nvml, gpu, setting, words):
    nvml.set(gpu, **setting)
    said, figures = record(daemon)
    assert words in said and all(words in figures["absent"][name] for name in COUNTERS)
    assert means(figures)["power"] == approx(300.5)


@pytest.mark.parametrize("percent", [40, 0])
def test_gpm_stands_in_and_its_zeros_are_believed_only_when_true(daemon, nvml, percent):
    nvml.set(0, cuptiPmSamplingEnable=DENIED, gpm=percent, gpm_period_ms=160)
    said, gpu = record(daemon, seconds=1)
    assert "only every 100 ms, from NVML GPM (the NVIDIA driver keeps" in said
    assert set(gpu["absent"]) == {"memory.read", "memory.write", "matrix.flops", "vector.flops"}
    for name in set(COUNTERS) - set(gpu["absent"]):
        assert gpu["metrics"][name]["min"] == gpu["metrics"][name]["max"] == percent / 100


def test_gpm_stands_in_for_a_cupti_that_crashes(daemon, nvml):
    nvml.set(0, cuptiPmSamplingEnable="abort", gpm=40)
    daemon.ctl("start", "job", "--gpus", uuid(0), "--counters")
    await_samples(daemon, "job", "matrix.active")
    report = daemon.report("job")
    assert means(report["gpus"][0])["matrix.active"] == approx(0.4)
    assert report["gaps"] == gaps(report, "crashed in CUPTI's start-up")


def test_the_light_set_comes_from_gpm_alone_and_is_quietly_absent_without_it(daemon, nvml):
    nvml.set(0, gpm=40)
    said = daemon.ctl("start", "job", "--counter-set", "light", "--metrics", "power").stderr
    await_samples(daemon, "job", "matrix.active", uuid(0))
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    with_gpm, without = report["gpus"]
    assert means(with_gpm)["matrix.active"] == approx(0.4) and list(means(without)) == ["power"]
    assert not with_gpm["absent"] and not without["absent"] and not report["gaps"]
    assert "counter" not in said and not report["warnings"]
    assert not [name for gpu in (SYSTEM, 0, 1) for name in nvml.calls(gpu) if name[:2] == "cu"]


@pytest.mark.parametrize("counter_set, interval, setting, by_gpm", [
    ("matrix.active,memory.throughput", "100ms", {"gpm": 40}, True),
    ("matrix.active,memory.throughput", "50ms", {"gpm": 40}, False),
    ("matrix.active,memory.read", "100ms", {"gpm": 40}, False),
    ("matrix.active,memory.throughput", "100ms", {}, False)])
def test_gpm_is_preferred_where_it_gives_all_that_is_asked(daemon, nvml, counter_set, interval,
                                                           setting, by_gpm):
    nvml.set(0, **setting)
    daemon.ctl("start", "job", "--gpus", uuid(0), "--counter-set", counter_set,
               "--counter-interval", interval)
    await_samples(daemon, "job", "matrix.active")
    (gpu,) = daemon.report("job")["gpus"]
    assert means(gpu)["matrix.active"] == approx(0.4 if by_gpm else VALUES["matrix.active"])
    assert ("cuptiPmSamplingStart" in nvml.calls(0)) != by_gpm
