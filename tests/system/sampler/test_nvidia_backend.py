"""The NVIDIA back end by itself, over a fake libnvidia-ml."""
import contextlib
import os
import signal
import time

import pytest

import fake_nvml
from fake_host import FakeHost
from fake_nvml import SYSTEM, FakeNvml, uuid
from harness import PATIENCE_S, now_ns, wait_for
from sampler_driver import MS, Sampler
from sim_signals import HEALTH

GPU = uuid(0)
LEVELS = {"power": 300.5, "power.limit": 700, "busy": 0.87, "memory.busy": 0.41,
          "memory.used": 5 << 30, "memory.total": 140 << 30, "temperature": 61,
          "memory.temperature": 68, "clock": 1980e6, "memory.clock": 3201e6, "throttle.power": 1,
          "throttle.thermal": 0, "throttle.current": 0, "throttle.hardware": 0,
          "throttle.setting": 0}
THROTTLES = [metric for metric in LEVELS if metric.startswith("throttle.")]


@pytest.fixture
def nvml(folder):
    return FakeNvml(folder)


def start(nvml, *metrics, **options):
    """A sampler that has read the metrics of the first GPU."""
    sampler = Sampler("nvidia", nvml.env)
    sampler.want(*metrics, gpus=[GPU], **options)
    sampler.sync()
    return sampler


def values(sampler, metrics):
    sampler.until(lambda: all(sampler.samples(metric, GPU) for metric in metrics))
    return {metric: pytest.approx(sampler.latest(metric, GPU)) for metric in metrics}


def test_every_metric_arrives_in_catalogue_units(nvml):
    with start(nvml) as sampler:
        assert sampler.gpus()[uuid(1)] == {
            "type": "gpu", "id": uuid(1), "pci": "0000:2a:00.0", "vendor": "nvidia", "rank": 1,
            "name": "NVIDIA H200", "driver": "580.1", "node": "/dev/nvidia1"}
        assert values(sampler, LEVELS) == LEVELS and not sampler.reasons(GPU)
        read_at, joules = sampler.samples("energy", GPU)[-1]
        assert joules / 300.5 == pytest.approx(read_at / 1e9, abs=1)


def test_pcie_rates_hold_while_the_counters_wrap(nvml):
    with start(nvml, "pcie.rx", "pcie.tx") as sampler:
        for _ in range(15):
            sampler.sync()
        for metric, kib in ("pcie.rx", 50_000_000), ("pcie.tx", 2000):
            rates = [rate for _, rate in sampler.samples(metric, GPU)]
            assert rates and rates == pytest.approx([kib * 1024] * len(rates), rel=0.26)


@pytest.mark.parametrize("update_ms", [100, 400])
def test_gpm_counts_all_pcie_traffic_however_often_it_is_asked(nvml, update_ms):
    nvml.set(0, gpm=50, gpm_period_ms=update_ms)
    with start(nvml, "pcie.rx", "pcie.tx") as sampler:
        while len(sampler.samples("pcie.rx", GPU)) < 12:
            sampler.sync()
        for metric, kib in ("pcie.rx", 50_000_000), ("pcie.tx", 2000):
            assert sampler.series(GPU)[metric]["kind"] == "accumulator"
            (first, before), *rest = sampler.samples(metric, GPU)
            moved = [(at, total) for (at, total), (_, last) in zip(rest, [(0, before), *rest])
                     if total > last]
            assert len(moved) >= 3
            for at, total in moved:
                assert total - before == pytest.approx(kib * 1024 * (at - first) / 1e9, rel=0.001)


def test_pcie_falls_back_to_a_glimpse_that_states_its_window(nvml):
    nvml.set(0, gpm=50, nvmlGpmSampleGet=fake_nvml.NO_PERMISSION)
    with start(nvml, "pcie.rx") as sampler:
        series = sampler.series(GPU)["pcie.rx"]
        assert (series["kind"], series["window_ns"]) == ("level", 10 * MS)


@pytest.mark.parametrize("bits, reason", [(0x1, None), (0x2, "setting"), (0x8, "hardware"),
                                          (0x20, "thermal"), (0x40, "thermal"), (0x80, "current")])
def test_throttle_reasons(nvml, bits, reason):
    nvml.set(0, reasons=bits)
    flags = {metric: int(metric == f"throttle.{reason}") for metric in THROTTLES}
    with start(nvml, *flags) as sampler:
        assert values(sampler, flags) == flags


def test_the_power_buffer_is_on_our_clock_without_repeats(nvml):
    with start(nvml, "power") as sampler:
        for _ in range(4):
            asked = sampler.sync(settle=True)
        times = [at for at, _ in sampler.samples("power", GPU)]
        assert len(times) > 119 and asked <= times[-1] <= now_ns()
        assert all(abs(b - a - 20 * MS) < MS for a, b in zip(times, times[1:]))
        series = sampler.series(GPU)["power"]
        assert series["buffered"] and series["characterised"]
        assert (series["window_ns"], series["smoothing"]) == (20 * MS, 0.2)


def test_an_unmeasured_chip_has_its_own_period_and_claims_no_more(nvml):
    nvml.set(0, name="NVIDIA L4", capability=89, ring_period_us=50_000)
    with start(nvml, "power") as sampler:
        series = sampler.series(GPU)["power"]
        assert series["period_ns"] == 50 * MS and not {"characterised", "smoothing"} & set(series)


@pytest.mark.parametrize("settings, counted", [
    ({"name": "NVIDIA GH200 480GB"}, False), ({"module_mw": 450_000}, False),
    ({"module_mw": 450_000, "instant_mw": None, "average_mw": None}, False),
    ({"module_mw": 0}, True)])
def test_a_counter_that_covers_a_whole_module_is_not_the_gpus(nvml, settings, counted):
    nvml.set(0, **settings)
    with start(nvml, "power", "energy") as sampler:
        assert sampler.latest("power", GPU) == 300.5
        assert bool(sampler.samples("energy", GPU)) == counted
        assert ("whole module" in sampler.reasons(GPU).get("energy", "")) != counted


def test_a_gb10_shows_the_memory_that_it_shares_with_the_host(nvml, folder):
    nvml.set(0, name="NVIDIA GB10", capability=121, total=None, compute=[41, 1000])
    nvml.set(1, total=None)
    (folder / "meminfo").write_text("MemTotal: 9000 kB\nMemFree: 1000 kB\nMemAvailable: 2000 kB\n")
    with contextlib.closing(FakeHost(folder / "host")) as host:
        host.bind(folder / "meminfo", "/proc/meminfo")
        with Sampler("nvidia", nvml.env, wrapper=host.wrapper) as sampler:
            sampler.want("memory.used", "memory.total")
            assert sampler.observe(GPU, "memory.used", "memory.total") == {
                "memory.used": 7000 << 10, "memory.total": 9000 << 10}
            assert "memory.used" in sampler.reasons(uuid(1))


def test_power_falls_back_source_by_source_and_returns(nvml):
    with start(nvml, "power") as sampler:
        nvml.set(0, ring_age_us=5_000_000)
        sampler.until(lambda: sampler.latest("power", GPU) == 310)
        nvml.set(0, instant_mw=None)
        sampler.until(lambda: sampler.latest("power", GPU) == 320)
        series = sampler.series(GPU)["power"]
        assert (series["source"], series["window_ns"]) == ("nvmlDeviceGetPowerUsage", 1000 * MS)
        nvml.set(0, ring_age_us=None)
        sampler.sync(settle=True)
        sampler.until(lambda: sampler.latest("power", GPU) == 300.5)
        times = [at for at, _ in sampler.samples("power", GPU)]
        assert times == sorted(set(times))


def test_costly_and_slow_calls_are_rare_and_unwanted_ones_absent(nvml):
    began = now_ns()
    with start(nvml, interval_ms=10) as sampler:
        sampler.until(lambda: len(sampler.samples("memory.used", GPU)) > 20)
    seconds, calls = (now_ns() - began) / 1e9, nvml.calls(0)
    for name, per_second in (("TotalEnergyConsumption", 0.2), ("ProcessUtilization", 0),
                             ("Samples", 1), ("UtilizationRates", 10), ("TemperatureV", 20),
                             ("CurrentClocksEventReasons", 20), ("MemoryInfo_v2", 20)):
        assert 1 <= calls[f"nvmlDeviceGet{name}"] <= 5 + per_second * seconds, name
    assert not calls["nvmlDeviceGetPowerUsage"] and nvml.calls(1)["nvmlDeviceGetTemperatureV"] == 1


def test_levels_that_are_read_on_time_all_bear_their_deadline(nvml):
    def deadlines(metric):
        return {at for at, _ in sampler.samples(metric, GPU) if at % (10 * MS) == 0}

    with start(nvml, "clock", "throttle.power", interval_ms=10) as sampler:
        sampler.until(lambda: len(deadlines("clock") & deadlines("throttle.power")) > 3)


def test_an_old_driver_is_read_through_the_older_calls(folder):
    nvml = FakeNvml(folder, generation="old")
    nvml.set(0, compute=[41, 1000, 42, 2000])
    expected = LEVELS | {"memory.used": 11 << 29, "pcie.rx": 50_000_000 * 1024, "pcie.tx": 2048000}
    del expected["memory.temperature"]
    with start(nvml) as sampler:
        assert values(sampler, expected) == expected
        assert set(sampler.reasons(GPU)) - HEALTH == {"memory.temperature"}
        assert "install a newer" in sampler.reasons(GPU)["memory.temperature"]
        assert {value for _, value in sampler.samples("process.memory", GPU)} == {1000, 2000}


def test_with_only_the_required_symbols_a_gpu_is_known_by_address(folder):
    with Sampler("nvidia", FakeNvml(folder, 1, "bare").env) as sampler:
        assert list(sampler.gpus()) == ["0000:1a:00.0"]
        assert len(sampler.reasons("0000:1a:00.0")) == 35


@pytest.mark.parametrize("generation, settings, words", [
    ("broken", {}, "has no nvmlInit_v2; reinstall"),
    ("new", {"nvmlInit_v2": fake_nvml.DRIVER_NOT_LOADED}, "modprobe"),
    ("new", {"nvmlInit_v2": fake_nvml.VERSION_MISMATCH}, "reboot"),
    ("new", {"count": 0}, "lists no GPU"),
])
def test_without_gpus_it_gives_the_remedy(folder, generation, settings, words):
    nvml = FakeNvml(folder, generation=generation)
    nvml.set(SYSTEM, **settings)
    with Sampler("nvidia", nvml.env) as sampler:
        assert words in sampler.of("backend")[0]["reason"] and not sampler.gpus()


def test_sentinels_and_unsupported_metrics_never_become_values(nvml):
    nvml.set(0, temperature=2 ** 32 - 1, memory_temperature=0, busy=255, used=2 ** 64 - 1,
             reasons=2 ** 64 - 1, energy_mw=None, memory_mhz=None)
    absent = {"temperature", "memory.temperature", "busy", "memory.used", "energy", "memory.clock",
              *THROTTLES}
    nvml.set(0, nvmlDeviceGetMemoryInfo=fake_nvml.NOT_SUPPORTED)
    with start(nvml) as sampler:
        rest = {metric: LEVELS[metric] for metric in LEVELS.keys() - absent}
        assert values(sampler, rest) == rest
        assert set(sampler.reasons(GPU)) == absent
        assert not any(sampler.samples(metric, GPU) for metric in absent)


def test_processes_count_once_and_an_idle_one_has_no_load(nvml):
    many = [number for pid in range(1000, 1100) for number in (pid, 7)]
    nvml.set(0, compute=[41, 1000, 42, 2 ** 64 - 1, *many], graphics=[41, 1000], mps=[43, 3000],
             load=[41, 60])
    with start(nvml, "process.memory", "process.busy") as sampler:
        assert {value for _, value in sampler.samples("process.memory", GPU)} == {1000, 3000, 7}
        assert all(sampler.series(GPU, pid) for pid in (41, 42, 43, 1099))
        while not sampler.samples("process.busy", GPU):
            sampler.sync()
        for _ in range(3):
            sampler.sync()
        loads = [value for _, value in sampler.samples("process.busy", GPU)]
        assert set(loads) == {0, 0.6} and loads.count(0) == 102 * loads.count(0.6)


@pytest.mark.parametrize("settings, share, asks, window_ms", [
    ({"compute": [41, 5 << 30], "busy": 100, "load": [41, 100]}, 0.4, False, 1000),
    ({"compute": [41, 1 << 30], "busy": 100, "load": [41, 50]}, 0.2, True, 1000),
    ({"compute": [41, 4 << 30, 42, 1 << 30], "busy": 100, "load": [41, 75, 42, 25]}, 0.3, True,
     200),
    ({"compute": [41, 4 << 30, 42, 1 << 30], "busy": 0}, 0, False, 200)],
    ids=["alone", "beside-a-hidden-process", "shared", "idle"])
def test_a_process_load_misses_no_time_and_costs_only_on_a_shared_gpu(nvml, settings, share, asks,
                                                                      window_ms):
    def calls_for_next_load():
        seen, calls = len(loads()), nvml.calls(0)["nvmlDeviceGetProcessUtilization"]
        sampler.until(lambda: len(loads()) > seen)
        return nvml.calls(0)["nvmlDeviceGetProcessUtilization"] - calls

    def loads():
        return [value for _, value in sampler.samples("process.busy", GPU, 41)]

    nvml.set(0, duty=[window_ms * 2 // 5, window_ms], **settings)
    with start(nvml, "busy", "memory.used", "process.busy") as sampler:
        sampler.until(lambda: len(loads()) >= 2)
        # A sampler that was held up has missed ticks of the load, and asks the driver for them.
        deadline = time.monotonic() + PATIENCE_S
        while (calls_for_next_load() > 0) != asks:
            assert time.monotonic() < deadline
        assert sorted(loads())[len(loads()) // 2] == pytest.approx(share, abs=0.015)
        series = sampler.series(GPU, 41)["process.busy"]
        assert series["interval_ns"] == series["window_ns"] == window_ms * MS


def test_processes_are_listed_again_when_the_devices_memory_has_moved(nvml):
    nvml.set(0, compute=[41, 1000])
    with start(nvml, "memory.used", "process.memory") as sampler:
        for _ in range(10):
            sampler.sync()
        assert len(sampler.samples("process.memory", GPU)) > 10
        assert nvml.calls(0)["nvmlDeviceGetComputeRunningProcesses_v3"] < 8
        nvml.set(0, compute=[41, 1000, 42, 2000], used=(5 << 30) + 2000)
        sampler.sync()
        assert sampler.series(GPU, 42)

        # Without the device's memory there is nothing to go by.
        sampler.want("process.memory", gpus=[GPU])
        sampler.next("batched"), sampler.next("batched")
        nvml.set(0, compute=[43, 3000])
        sampler.sync()
        assert sampler.series(GPU, 43)


def test_mig_devices_are_parts_and_explain_what_is_missing(nvml):
    nvml.set(0, mig=1, mig0="MIG-aaaa", mig3="MIG-bbbb", busy=None,
             nvmlDeviceGetProcessUtilization=fake_nvml.NOT_SUPPORTED)
    with start(nvml) as sampler:
        assert sampler.gpus()[GPU]["parts"] == ["MIG-aaaa", "MIG-bbbb"]
        assert not any("rank" in gpu for gpu in sampler.gpus().values())
        assert sampler.reasons(GPU) == dict.fromkeys(
            ["busy", "memory.busy", "process.busy"], "this GPU does not report it while MIG is on")


@pytest.mark.parametrize("settings, ranks", [({"bus": 1}, [1, 0]),
                                             ({"name": "NVIDIA L4"}, [None, None]),
                                             ({"all": fake_nvml.NO_PERMISSION}, [None])])
def test_a_rank_is_given_only_where_cudas_order_is_certain(nvml, settings, ranks):
    nvml.set(1, **settings)
    with Sampler("nvidia", nvml.env) as sampler:
        assert [gpu.get("rank") for gpu in sampler.gpus().values()] == ranks
        assert ("GPU 1 cannot be opened" in sampler.of("backend")[0].get("reason", "")) == (
            len(ranks) == 1)


def test_a_lost_gpu_reports_its_xid_and_can_return(nvml):
    with start(nvml, "clock") as sampler:
        before = now_ns()
        nvml.set(0, all=fake_nvml.GPU_IS_LOST)
        nvml.raise_xid(0, 79)
        (event,) = sampler.until(lambda: sampler.of("event"))
        assert (event["gpu"], event["name"], event["code"]) == (GPU, "xid", 79)
        assert before < event["time"] < now_ns()
        sampler.until(lambda: "off the bus" in sampler.gpus()[GPU].get("reason", ""))
        nvml.set(0, all=None, sm_mhz=345)
        sampler.until(lambda: sampler.latest("clock", GPU) == pytest.approx(345e6))
        assert "reason" not in sampler.gpus()[GPU]


def test_a_gpu_that_nvml_cannot_know_of_makes_way_for_a_fresh_sampler(nvml, folder):
    listed = folder / "driver/nvidia/gpus"
    (listed / "0000:1a:00.0").mkdir(parents=True)
    with contextlib.closing(FakeHost(folder / "host")) as host:
        host.bind(folder / "driver", "/proc/driver")
        with Sampler("nvidia", nvml.env, wrapper=host.wrapper) as sampler:
            (listed / "0000:2a:00.0").mkdir()
            assert sampler.process.wait(PATIENCE_S) == 0


def test_a_device_file_that_is_set_aside_is_not_opened(folder):
    nvml = FakeNvml(folder, count=3)
    nvml.set(1, node_waits=1)
    with contextlib.closing(FakeHost(folder / "host")) as host:
        os.mkfifo(host.dev / "nvidia1")
        with Sampler("nvidia", nvml.env, wrapper=host.wrapper, ready=False) as sampler:
            (note,) = wait_for(lambda: [note for note in sampler.notes()
                                        if note.gpu == "/dev/nvidia1"])
        aside = [{"gpu": note.gpu, "source": note.source, "reason": "it hung"}]
        with Sampler("nvidia", nvml.env, wrapper=host.wrapper, set_aside=aside) as sampler:
            assert list(sampler.gpus()) == [uuid(0), uuid(2)]
            assert [each["reason"] for each in sampler.of("identity") if "id" not in each] == [
                "it hung"]

        # Once it has been identified, it keeps its place.
        known = [{"id": uuid(gpu), "node": f"/dev/nvidia{gpu}"} for gpu in range(3)]
        with Sampler("nvidia", nvml.env, wrapper=host.wrapper, set_aside=aside,
                     known=known) as sampler:
            assert [each.get("id") for each in sampler.of("identity")] == [uuid(0), None, uuid(2)]


@pytest.mark.parametrize("gpu, function", [
    (SYSTEM, "nvmlInit_v2"), (1, "nvmlDeviceGetName"), (1, "nvmlDeviceGetSamples"),
    (1, "nvmlDeviceGetCudaComputeCapability"), (1, "nvmlDeviceGetClockInfo")])
def test_setting_aside_what_the_board_blames_lets_the_sampler_start(nvml, gpu, function):
    nvml.set(gpu, **{function: "abort"})
    with Sampler("nvidia", nvml.env, ready=False) as sampler:
        assert sampler.process.wait(PATIENCE_S) == -signal.SIGABRT
        (note,) = [note for note in sampler.notes() if note.crashed]
    aside = [{"gpu": note.gpu, "source": note.source, "reason": "it crashed"}]
    with Sampler("nvidia", nvml.env, set_aside=aside) as sampler:
        assert (GPU in sampler.gpus() and not sampler.reasons(GPU)) == (gpu != SYSTEM)
        if function == "nvmlDeviceGetSamples":
            assert sampler.series(uuid(1))["power"]["source"] == "NVML_FI_DEV_POWER_INSTANT"
        else:
            assert any("it crashed" in record.get("reason", "") for record in sampler.records)
