"""`gpureel serve`: what its page holds, and whose sessions it names."""
import signal

import pytest

import sim_signals
from endpoint import ENERGY
from fake_nvml import FakeNvml, uuid
from harness import now_ns
from users import ALICE, BOB, User, needs_root

OBSERVERS = 61200
INFO = "gpureel_session_info"

LEVELS = {
    "power": "power_watts", "power.limit": "power_limit_watts", "busy": "busy_ratio",
    "memory.busy": "memory_busy_ratio", "memory.used": "memory_used_bytes",
    "memory.total": "memory_total_bytes", "temperature": "temperature_celsius",
    "memory.temperature": "memory_temperature_celsius", "clock": "clock_hertz",
    "memory.clock": "memory_clock_hertz", "pcie.rx": "pcie_rx_bytes_per_second",
    "pcie.tx": "pcie_tx_bytes_per_second",
    "link.rx": "link_rx_bytes_per_second", "link.tx": "link_tx_bytes_per_second",
} | {metric: metric.replace(".", "_") for metric in (
    "pcie.width", "pcie.width.max", "pcie.generation", "pcie.generation.max", "link.active",
    "remap.rows", "remap.pending", "remap.failed", "reset.needed")}


def sessions(page):
    return {labels["session"] for labels in page.labels(INFO)}


@pytest.mark.threaded
def test_every_metric_is_served_and_no_reel_is_written(daemon, serve):
    expected = {f"gpureel_{name}" for name in (
        *LEVELS.values(), "energy_joules_total", "power_peak_watts", "throttled", "gpu_up",
        "gpu_info", "pcie_replays_total", "link_errors_total", "errors_corrected_total",
        "errors_uncorrected_total", "driver_errors_total")}
    page = serve(daemon).wait(lambda page: page.names(gpu="sim-1") == expected)
    for metric, name in LEVELS.items():
        mean, step, swing, _ = sim_signals.WAVES[metric]
        assert page.value(f"gpureel_{name}", gpu="sim-1") == pytest.approx(mean + step,
                                                                           abs=1.1 * swing)
    listed = daemon.json("gpus")[1]
    assert page.labels(ENERGY)[-1] == dict(gpu="sim-1", pci=listed["pci"], vendor="sim",
                                           model=listed["name"], simulated="true")
    assert page.value("gpureel_throttled", gpu="sim-1", reason="thermal") == 0
    assert page.value("gpureel_up") == page.value("gpureel_gpu_info", index="1") == 1
    assert "DCGM" not in page.text and daemon.json("list") == []


def test_a_running_total_is_served_as_a_counter(make_daemon, serve, folder):
    nvml = FakeNvml(folder, count=1)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    endpoint, name = serve(daemon), "gpureel_pcie_replays_total"
    assert f"# TYPE {name} counter" in endpoint.wait(lambda page: page.value(name) == 0).text
    nvml.set(0, replays=19)
    daemon.ctl("run", "--", "true")
    endpoint.wait(lambda page: page.value(name) == 12)


def test_dcgm_series_have_their_names_units_and_labels(make_daemon, serve, folder):
    nvml = FakeNvml(folder, count=2)
    nvml.set(1, memory_temperature=None)
    endpoint = serve(make_daemon(simulate=0, env=nvml.env).start(), "--dcgm")
    first = endpoint.wait(lambda page: page.value(ENERGY, gpu=uuid(1)))
    assert not any("XID" in name for name in first.names())
    nvml.raise_xid(1, 48)

    expected = {
        "SM_CLOCK": 1980, "SM_CLOCK_HERTZ": 1980e6, "MEM_CLOCK": 3201, "MEMORY_CLOCK_HERTZ": 3201e6,
        "GPU_TEMP": 61, "GPU_TEMP_CELSIUS": 61, "POWER_USAGE": 301.5, "BOARD_POWER_WATTS": 301.5,
        "GPU_UTIL": 87, "GPU_UTIL_RATIO": 0.87, "MEM_COPY_UTIL": 41, "MEMORY_UTIL_RATIO": 0.41,
        "FB_USED": 5 << 10, "FB_USED_BYTES": 5 << 30, "FB_FREE": 135 << 10,
        "FB_FREE_BYTES": 135 << 30, "FB_CAPACITY_BYTES": 140 << 30, "XID_ERRORS": 48,
        "XID_ERROR": 48, "MEMORY_TEMP": None}
    page = endpoint.wait(lambda page: all(page.value(f"DCGM_FI_DEV_{name}", gpu="1")
                                          for name in ("XID_ERROR", "POWER_USAGE", "GPU_UTIL")))
    assert {name: page.value(f"DCGM_FI_DEV_{name}", gpu="1") for name in expected} == expected
    assert page.value("DCGM_FI_DEV_MEMORY_TEMP", gpu="0") == 68
    joules = page.value(ENERGY, gpu=uuid(1))
    assert page.value("DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", gpu="1") == joules
    millijoules = page.value("DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", gpu="1")
    assert millijoules == pytest.approx(joules * 1e3)
    assert page.labels("DCGM_FI_DEV_GPU_UTIL")[-1].items() >= dict(
        gpu="1", UUID=uuid(1), pci_bus_id="00000000:2A:00.0", device="nvidia1",
        modelName="NVIDIA H200", DCGM_FI_DRIVER_VERSION="580.1").items()
    assert "simulated" not in page.text


def test_what_is_absent_or_stale_is_left_out(make_daemon, serve, faults):
    daemon = make_daemon(env=faults.env).start()
    endpoint = serve(daemon)
    endpoint.wait(lambda page: page.value("gpureel_temperature_celsius", gpu="sim-0"))

    faults.set("sentinel 0 temperature", "vanish 1")
    page = endpoint.wait(lambda page: page.value("gpureel_gpu_up", gpu="sim-1") == 0
                         and page.value("gpureel_temperature_celsius", gpu="sim-0") is None
                         and page.value("gpureel_power_watts", gpu="sim-0"))
    assert page.names(gpu="sim-1") == {"gpureel_gpu_up", "gpureel_gpu_info",
                                       "gpureel_driver_errors_total",
                                       "gpureel_power_peak_watts"}
    assert page.value("gpureel_gaps_total") >= 2

    daemon.process.send_signal(signal.SIGSTOP)
    assert endpoint.wait(lambda page: page.value("gpureel_up") == 0).names() == {"gpureel_up"}


def test_a_value_stands_for_the_interval_that_was_asked_for(make_daemon, serve):
    endpoint = serve(make_daemon(simulate=1).start(), "--interval", "1h")
    first = endpoint.wait(lambda page: page.value(ENERGY))
    # At 300 W at most, this takes longer than a reading at the default interval stays fresh.
    later = endpoint.wait(lambda page: page.value(ENERGY) > first.value(ENERGY) + 600)
    assert later.value("gpureel_temperature_celsius") is not None
    assert later.names() >= first.names()


def test_each_scraper_gets_the_peak_of_its_own_interval(make_daemon, serve, faults):
    endpoint = serve(make_daemon(simulate=1, env=faults.env).start())
    endpoint.wait(lambda page: page.value("gpureel_power_watts"))

    # Three samples around a crest of the wave, which is otherwise never above 300 W.
    crest = (now_ns() // 4_000_000_000 + 1) * 4_000_000_000 + 1_000_000_000
    faults.set(f"burst 0 {crest - 30_000_000} {crest + 30_000_000} 90")
    peak = "gpureel_power_peak_watts"
    endpoint.wait(lambda page: page.value(peak) == 390)
    endpoint.wait(lambda page: (page.value(peak) or 390) <= 300, "?interval=100ms")
    assert [endpoint.scrape(query).value(peak) for query in ("", "?interval=1h")] == [390, 390]


def test_no_label_can_spoil_the_page(daemon, serve):
    text = 'a "quote", a \\n, a\nnew line, a } and a \\'
    daemon.ctl("start", "job", "--gpus", "1", "--label", f"note={text}", "--label", "a.b=first",
               "--label", "a-b=second", "--label", "gpu=mine", "--label", 'é"=odd',
               "--label", "steers=\x1b[2J\r\n\u202eé")
    endpoint = serve(daemon)
    (labels,) = endpoint.wait(sessions).labels(INFO)
    assert labels.items() >= dict(gpu="sim-1", session="job", run="1", state="recording",
                                  locked="false", label_note=text, label_gpu="mine",
                                  label____="odd",
                                  label_steers="\\x1b[2J\\x0d\n\\u202eé").items()
    assert endpoint.scrape().text.count("label_a_b=") == 1

    bulk = [f"--label=key{i}={'x' * 1000}" for i in range(60)]
    for i in range(6):
        daemon.ctl("start", f"bulky-{i}", *bulk)
    daemon.ctl("start", "last", "--locked")
    page = endpoint.wait(lambda page: "last" in sessions(page))
    assert page.value("gpureel_sessions_omitted") == 3 and len(sessions(page)) == 5


@needs_root
def test_others_sessions_are_named_only_with_the_right_and_the_option(make_daemon, serve):
    daemon = make_daemon().configure(f"[access]\nobserver_group = {OBSERVERS}\n").start()
    alice, observer = User(daemon, ALICE), User(daemon, BOB, groups=[OBSERVERS])
    alice.ctl("start", "hers")
    observer.ctl("start", "his")
    daemon.ctl("start", "roots")
    cases = [(serve(daemon), {"roots"}), (serve(daemon, user=observer), {"his"}),
             (serve(daemon, "--all-users", user=observer), {"hers", "his", "roots"}),
             (serve(daemon, "--all-users", user=alice), {"hers"})]
    for endpoint, names in cases:
        assert sessions(endpoint.wait(sessions)) == names
    assert "observer_group" in cases[-1][0].process.stderr.readline()
    for endpoint, _ in cases:
        endpoint.close()
        assert "observer_group" not in endpoint.log


def test_a_bad_address_is_explained(daemon, serve):
    for address in ("9840", "127.0.0.1:", "127.0.0.1:65536", "::1:9840"):
        assert "ADDR:PORT" in daemon.ctl("serve", "--listen", address, status=2).stderr
    taken = daemon.ctl("serve", "--listen", serve(daemon).target, status=1).stderr
    assert "in use" in taken and "--listen" in taken


def test_counters_are_served_on_request_and_give_way_to_a_session(daemon, serve):
    plain, counting = serve(daemon), serve(daemon, "--counters", "--dcgm")
    page = counting.wait(lambda page: page.value("gpureel_compute_active_ratio", gpu="sim-0"))
    assert page.value("DCGM_FI_PROF_SM_ACTIVE", UUID="sim-0") == page.value(
        "gpureel_compute_active_ratio", gpu="sim-0")
    assert "compute_active" not in plain.scrape().text

    daemon.ctl("start", "job", "--gpus", "0", "--counter-set", "cache")
    counting.wait(lambda page: page.value("gpureel_vendor_counter", gpu="sim-0", name="sim__hits")
                  and page.value("gpureel_compute_active_ratio", gpu="sim-1"))
    daemon.ctl("stop", "job")
    counting.wait(lambda page: page.value("gpureel_compute_active_ratio", gpu="sim-0"))
