"""The CPUs' energy, from made-up RAPL zones and Grace sensors."""
import os

import pytest
from pytest import approx

from endpoint import serve  # noqa: F401
from fake_cpu import add_power_meter, add_zone, set_joules
from fake_host import write
from from_docs import Reel
from harness import now_ns, wait_for

NO_CAPABILITIES = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all",
                   *(["--bounding-set=-all"] if os.geteuid() == 0 else [])]


def counted(daemon, name="job"):
    """The session's readings of cpu.energy."""
    daemon.ctl("mark", name, "a frame")
    return Reel(daemon.reel(name)).device_samples("cpu.energy")


def await_readings(daemon, count=2):
    since = now_ns()
    wait_for(lambda: sum(time > since for time, _ in counted(daemon)) >= count, "new readings")


def pretend_vendor(host, vendor):
    (host.folder / "cpuinfo").write_text(f"processor\t: 0\nvendor_id\t: {vendor}\n")
    host.bind(host.folder / "cpuinfo", "/proc/cpuinfo")


# Each zone has its name, where its counter starts, and what it gains.
LAYOUTS = {
    "nested, repeated and wrapping": ("GenuineIntel", 700, {
        "intel-rapl:0": ("package-0", -100, 300), "intel-rapl:0:0": ("core", 5, 200),
        "intel-rapl:0:1": ("dram", 5, 40), "intel-rapl:1": ("package-1", 9000, 400),
        "intel-rapl:2": ("psys", 0, 990), "intel-rapl-mmio:0": ("package-0", -100, 300)}),
    "only mmio": ("GenuineIntel", 300, {"intel-rapl-mmio:0": ("package-0", 0, 300)}),
    "Intel's dies": ("GenuineIntel", 500, {
        "intel-rapl:0": ("package-0-die-0", 7, 300), "intel-rapl:1": ("package-0-die-1", 7, 200)}),
    "AMD's dies": ("AuthenticAMD", 500, {
        "intel-rapl:0": ("package-0-die-0", 7, 300), "intel-rapl:1": ("package-0-die-1", 7.2, 300),
        "intel-rapl:2": ("package-1-die-0", 7, 200), "intel-rapl:3": ("package-1-die-1", 7, 200)}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_package_counts_once(make_daemon, host, layout):
    vendor, joules, zones = LAYOUTS[layout]
    pretend_vendor(host, vendor)
    folders = {zone: add_zone(host, zone, name, start) for zone, (name, start, _) in zones.items()}
    daemon = make_daemon(wrapper=host.wrapper).start()
    daemon.ctl("start", "job")
    await_readings(daemon)
    for zone, (_, start, gain) in zones.items():
        set_joules(folders[zone], start + gain + 0.1)
    await_readings(daemon)
    daemon.ctl("stop", "job")

    report = daemon.report("job")
    assert report["cpu_energy_j"] == report["hosts"][0]["cpu_energy_j"] == approx(joules)
    assert report["energy_j"] == approx(sum(gpu["energy_j"] for gpu in report["gpus"]))
    assert report["components"][0]["metrics"]["cpu.power"]["max"] > 0


def test_a_counter_that_was_reset_has_not_wrapped(make_daemon, host):
    zone = add_zone(host, "intel-rapl:0", "package-0", 90_000)
    daemon = make_daemon(wrapper=host.wrapper).start()
    daemon.ctl("start", "job")
    for joules in 90_100, 5:
        await_readings(daemon)
        set_joules(zone, joules)
    await_readings(daemon)
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    assert report["cpu_energy_j"] == approx(100) and not report["cpu_energy_complete"]


def test_grace_counts_without_its_gpu_and_is_served(make_daemon, host, serve):  # noqa: F811
    for number, (label, watts) in enumerate({
            "Module Power Socket 0": 700, "Grace Power Socket 0": 120, "CPU Power Socket 0": 80,
            "SysIO Power Socket 0": 9, "Grace Power Socket 1": 130}.items()):
        add_power_meter(host, number, label, watts)
    daemon = make_daemon(wrapper=host.wrapper).start()
    page = serve(daemon).wait(lambda page: page.value("gpureel_cpu_power_watts"))
    assert page.value("gpureel_cpu_power_watts") == approx(250, abs=3)
    assert page.value("gpureel_cpu_energy_joules_total") > 0
    assert daemon.json("doctor")["cpu_energy"] == {"source": "Grace's power sensors",
                                                   "problem": None}

    daemon.ctl("start", "job")
    await_readings(daemon)
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    assert report["cpu_energy_j"] == approx(250 * report["recorded_s"], rel=0.02)
    assert "more in whole CPU sockets" in daemon.ctl("report", "job").stdout


def test_grace_s_work_between_two_samples_of_a_slow_session_counts(make_daemon, host):
    sensor = add_power_meter(host, 0, "Grace Power Socket 0", 100)
    daemon = make_daemon(wrapper=host.wrapper).start()
    daemon.ctl("start", "job", "--interval", "30s")
    await_readings(daemon, 1)
    write(sensor, {"power1_average": 300 * 10**6})
    since = now_ns()
    wait_for(lambda: now_ns() > since + 2e9)
    write(sensor, {"power1_average": 100 * 10**6})
    daemon.ctl("stop", "job")
    report = daemon.report("job")
    assert report["cpu_energy_j"] > 100 * report["recorded_s"] + 150


def test_no_session_gets_fine_readings(make_daemon, host):
    zone = add_zone(host, "intel-rapl:0", "package-0", 1234.567)
    daemon = make_daemon(wrapper=host.wrapper).start()
    daemon.ctl("start", "job", "--interval", "1ms")
    names = ["job"]
    while len(names) < 10 or len(counted(daemon)) < 4:
        set_joules(zone, 1234.567 + 0.37 * len(names))
        names.append(f"other{len(names)}")
        daemon.ctl("start", names[-1], "--interval", "1ms")
        for verb in "pause", "resume", "stop":
            daemon.ctl(verb, names[-1])

    readings = sorted({reading for name in names
                       for reading in Reel(daemon.reel(name)).device_samples("cpu.energy")})
    assert all(joules == int(joules) < 0.37 * len(names) for _, joules in readings)
    assert min(b - a for (a, _), (b, _) in zip(readings, readings[1:])) > 0.399e9


@pytest.mark.parametrize("closed, words", [(False, "intel_rapl_msr"), (True, "gpureel service")])
def test_without_a_sensor_to_read_there_is_a_reason_and_no_figure(make_daemon, host, closed, words):
    add_zone(host, "intel-rapl:2", "psys")
    if closed:
        add_zone(host, "intel-rapl:0", "package-0")
        (add_zone(host, "intel-rapl:1", "package-1") / "energy_uj").chmod(0)
    daemon = make_daemon(wrapper=[*host.wrapper, *NO_CAPABILITIES]).start()
    assert words in daemon.json("doctor")["cpu_energy"]["problem"]
    assert words in daemon.ctl("doctor").stdout

    daemon.ctl("start", "job")
    wait_for(lambda: words in daemon.report("job")["cpu_energy_note"], "the reason")
    report = daemon.report("job")
    assert report["cpu_energy_j"] is report["hosts"][0]["cpu_energy_j"] is None
    assert words in report["components"][0]["absent"]["cpu.power"] and not report["gaps"]
