"""Sensor profiles: measuring them, keeping them, and what they do for the energy of ranges."""
import json
import os
import signal
import statistics
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from pytest import approx

import bursts
from fake_nvml import FakeNvml, uuid
from from_docs import Connection, Reel
from harness import GPUREEL, PATIENCE_S, wait_for
from made_load import IDLE_W, Load
from made_reel import MadeReel, by_name, gpureel, report, ticks
from sim_signals import Faults
from users import ALICE, BOB, User, needs_root

LOAD = [sys.executable, Path(__file__).parents[1] / "simulated_load.py"]
MS = 10**6


class Sensor(NamedTuple):
    """Times are in milliseconds."""
    period: float
    window: float
    lag: float
    smoothing: float = 0
    polled: bool = False

    def faults(self):
        return [f"sensor 0 {self.period} {self.window} {self.lag} {self.smoothing}",
                *["polled 0"] * self.polled]

    def profile(self, **keys):
        """A polled value has waited half a period on average."""
        return {"name": "Made GPU", "driver": "1.0", "metric": "power", "source": "made",
                "period_ns": round(self.period * MS), "window_ns": round(self.window * MS),
                "lag_ns": round((self.lag + self.polled * self.period / 2) * MS),
                "smoothing": float(self.smoothing), **keys}


# As measured by Yang, Adámek and Armour (arXiv 2312.02741), but for the lags and the first row.
SENSORS = {
    "like Hopper's buffer": Sensor(20, 20, 7, 0.3),
    "V100": Sensor(20, 10, 3),
    "A100": Sensor(100, 25, 10, polled=True),
    "Turing": Sensor(100, 100, 30, polled=True),
    "a mean of one second": Sensor(100, 1000, 20, polled=True),
}
HOPPER = SENSORS["like Hopper's buffer"]


def made_reel(load, sensor, profiles=(), counted=True, gpu=None):
    """What the sensor makes of the load. Only `profiles` tell how it works."""
    load.draw(IDLE_W, 2)
    period, window, lag = (ms / 1000 for ms in sensor[:3])
    stamps, values, watts = ticks(0.2, load.times[-1] - 0.2, period), [], IDLE_W
    age = load.chance.uniform(0, period) * sensor.polled
    for end in (stamp - age - lag for stamp in stamps):
        mean = (load.joules_at(end) - load.joules_at(max(end - window, -1))) / window
        watts = sensor.smoothing * watts + (1 - sensor.smoothing) * mean
        values.append(watts + load.chance.gauss(0, 1))

    reel = MadeReel(profiles=list(profiles)).add(
        "gpu", id="gpu-0", vendor="sim", **gpu or {"name": "Made GPU", "driver": "1.0"})
    reel.gpus.add("gpu-0")
    reel.signal("power", stamps, values, source="nvmlDeviceGetSamples" if gpu else "made",
                buffered=not sensor.polled, interval_ns=round(period * 1e9),
                period_ns=round(period * 1e9))
    reel.signal("power.limit", [0], [700], interval_ns=10**12)
    end = load.times[-1] - 1
    if counted:
        reel.signal("energy", [*range(0, int(end) - 5, 30), end], load.joules_at,
                    interval_ns=30 * 10**9, period_ns=100 * MS)
    return (reel.ranges(load.ranges) if load.ranges else reel).stop(end)


def burst_load():
    load = Load()
    load.draw(IDLE_W, 1)
    for number in range(240):
        ms = (50, 50, 500, 2000)[number % 4]
        load.draw(load.chance.uniform(200, 600), ms * load.chance.uniform(0.9, 1.1) / 1000,
                  f"{ms} {number}")
        load.draw(IDLE_W, load.chance.uniform(0.005, 0.3))
    return load


def judged(load, path, ms):
    """The median error of the ranges of that length, and the share inside their stated error."""
    misses = [(abs(item["energy_j"] - (truth := load.truth(item["name"]))), truth,
               item["energy_error_j"])
              for item in report(path)["ranges"] if item["name"].startswith(f"{ms} ")]
    return (statistics.median(miss / truth for miss, truth, _ in misses),
            statistics.mean(miss <= stated for miss, _, stated in misses))


def start_calibration(make_daemon, folder, name, lines, watts=150):
    (folder / name).mkdir()
    faults = Faults(folder / name)
    faults.set(*lines)
    daemon = make_daemon(name, simulate=1, env=faults.env).start()
    return daemon, daemon.spawn(GPUREEL, "--json", "calibrate", "--", *LOAD, faults.path,
                                str(watts))


def recorded_profiles(daemon, user=None, *options, name="job"):
    (user or daemon).ctl("start", name, *options)
    owner = options[options.index("--user") + 1] if "--user" in options else user and user.uid
    daemon.ctl("stop", name, *(["--user", owner] if owner else []))
    path = max(daemon.reel(name, uid=owner).parent.glob(f"{name}@*.reel"))
    return Reel(path).of("header")[0].get("profiles", [])


@pytest.mark.slow
def test_each_kind_of_sensor_is_measured_and_then_gives_honest_joules(make_daemon, folder):
    """They are measured side by side, since each takes its time. One load misses its GPU."""
    kinds = {kind: sensor.faults() for kind, sensor in SENSORS.items()} | {"counter": ["polled 0"]}
    started = {kind: start_calibration(make_daemon, folder, str(number), lines)
               for number, (kind, lines) in enumerate(kinds.items())}
    unloaded, failing = start_calibration(make_daemon, folder, "unloaded", ["lag 0"], watts=0)
    assert failing.wait(PATIENCE_S) == 1 and recorded_profiles(unloaded) == []

    for kind, (daemon, process) in started.items():
        (found,) = json.loads(process.communicate(timeout=PATIENCE_S)[0])
        assert process.returncode == 0 and found["load_w"] == approx(150, rel=0.1), kind
        assert daemon.json("list") == []
        (kept,) = recorded_profiles(daemon)
        assert kept.get("lag_ns", 0) == round(found["lag_s"] * 1e9)
        if kind == "counter":
            assert kept["metric"] == "energy" and found["lag_s"] < 0.003
            continue

        sensor = SENSORS[kind]
        for key in ("period_ns", "window_ns", "lag_ns"):
            assert kept[key] == approx(sensor.profile()[key], abs=0.08 * sensor.period * MS), kind
        assert found["smoothing"] == approx(sensor.smoothing, abs=0.02), kind

        load = burst_load()
        profile = kept | {"name": "Made GPU", "driver": "1.0", "source": "made"}
        path = made_reel(load, sensor, [profile]).write(folder / "a.reel")
        for ms in (50, 500, 2000):
            error, covered = judged(load, path, ms)
            assert covered >= 0.9 and (sensor is not HOPPER or error <= 0.02), (kind, ms)


@pytest.mark.parametrize("profile", [
    HOPPER.profile(name="Made"), HOPPER.profile(driver="1.1"), HOPPER.profile(source="other"),
    HOPPER.profile(period_ns=21 * MS), HOPPER.profile(smoothing=1.0), HOPPER.profile(lag_ns=-1)])
def test_a_profile_of_something_else_or_beyond_reason_is_not_used(folder, profile):
    def energies(*profiles):
        load = Load()
        load.draw(IDLE_W, 1)
        load.draw(500, 0.05, "burst")
        path = made_reel(load, HOPPER, profiles).write(folder / "a.reel")
        return report(path)["ranges"][0]["energy_j"]
    assert energies(profile) == energies() != energies(HOPPER.profile())
    assert energies(*[profile] * 64, HOPPER.profile()) == energies()


@pytest.mark.parametrize("damage", [{}, {"smoothing": 1.0}, {"lag_ns": -1}, {"source": None}])
def test_a_report_warns_of_a_damaged_profile(folder, damage):
    reel = made_reel(Load(), HOPPER, [HOPPER.profile(**damage)])
    warnings = report(reel.write(folder / "a.reel"))["warnings"]
    assert ["calibrate --forget" in each for each in warnings] == [True] * len(damage)


def test_a_row_of_the_table_serves_reels_that_were_recorded_without_it(folder):
    errors = {}
    for name in ("NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe"):
        load = burst_load()
        reel = made_reel(load, Sensor(20, 20, 1, 0.2), gpu={"name": name, "driver": "535"})
        errors[name], covered = judged(load, reel.write(folder / "a.reel"), 50)
        assert covered >= 0.9
    assert errors["NVIDIA H100 80GB HBM3"] < 0.02 < errors["NVIDIA H100 PCIe"]


@pytest.mark.parametrize("name", ["h100-isolated", "h200-calibrated"])
def test_real_bursts_of_three_kinds_of_work_have_the_area_of_their_readings(name):
    """Neither sampler knew its sensor. The H100 has the table's row, and the H200 a calibration."""
    reel = Path(__file__).parents[1] / "data" / f"{name}.reel"
    found = report(reel)
    bursts.assert_isolated_accurate_and_honest(
        bursts.judge_isolated(found, gpureel("export", reel, "--format", "chrome").stdout))
    assert found["gpus"][0]["power_to_counter"] == approx(1, abs=0.003)


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("kind", ["V100", "A100"])
@pytest.mark.parametrize("pace", [1, 1.03, 0.96])
def test_the_error_allows_for_a_load_that_keeps_step_with_a_partial_sensor(folder, kind, counted,
                                                                           pace):
    sensor, load = SENSORS[kind], Load()
    load.draw(IDLE_W, 1)
    for number in range(60):
        start = load.times[-1]
        for _ in range(round(700 / sensor.period)):
            load.draw(500, pace * sensor.period / 2000)
            load.draw(IDLE_W, pace * sensor.period / 2000)
        load.name(f"700 {number}", start)
    path = made_reel(load, sensor, [sensor.profile()], counted).write(folder / "a.reel")
    found = report(path)
    truth = load.joules_at(load.times[-1] - 1) - load.joules_at(0)
    assert abs(found["energy_j"] - truth) <= found["energy_error_j"]
    assert judged(load, path, 700)[1] >= 0.9
    assert counted or "only part of the time" in found["gpus"][0]["energy_note"]


def test_a_steady_load_stays_narrow_where_a_counter_checks_a_partial_sensor(folder):
    sensor, load = SENSORS["A100"], Load()
    load.draw(400, 10)
    load.draw(400, 30, "steady")
    load.draw(400, 10)
    path = made_reel(load, sensor, [sensor.profile()]).write(folder / "a.reel")
    steady = by_name(report(path)["ranges"])["steady"]
    assert abs(steady["energy_j"] - 12000) <= steady["energy_error_j"] < 240


def test_a_gpu_that_another_process_uses_is_refused_before_any_load(make_daemon, faults, folder):
    faults.set(f"process 0 {os.getpid()} 1000000 0")
    daemon = make_daemon(simulate=1, env=faults.env).start()
    refusal = daemon.ctl("calibrate", "--", "touch", folder / "ran", status=1).stderr
    assert "another process uses it" in refusal and not (folder / "ran").exists()
    assert daemon.json("list") == [] and recorded_profiles(daemon) == []


def test_of_like_gpus_a_free_one_gets_the_built_in_load(make_daemon, folder):
    """The first GPU is busy with a process that the driver does not list."""
    nvml = FakeNvml(folder)
    nvml.set(1, busy=0)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    refusal = daemon.ctl("calibrate", "--gpus", uuid(0), status=1).stderr
    assert "another process uses it" in refusal
    failure = daemon.ctl("calibrate", "--gpus", "all", env={
        "LD_LIBRARY_PATH": nvml.library_dir.parent / "cupti"}, status=1).stderr
    assert "gpureel-load: " in failure and "libcuda" in failure and "ended early" in failure


@pytest.mark.parametrize("arguments, status, words", [
    ([], 1, "load only for NVIDIA"),
    (["--", "true"], 2, "which one GPU"),
    (["--gpus", 0, "--", "no-such-load"], 1, "cannot start the load"),
    (["--gpus", 0, "--", "sh", "-c", "echo 1 2; cat"], 1, "printed '1 2', and not the Unix times"),
])
def test_a_load_that_is_missing_or_wrong_is_explained(daemon, arguments, status, words):
    assert words in daemon.ctl("calibrate", *arguments, status=status).stderr
    assert daemon.json("list") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_calibration_leaves_neither_its_run_nor_its_load(daemon, folder, number):
    pid = folder / "pid"
    process = daemon.spawn("env", "--default-signal", GPUREEL, "calibrate", "--gpus", "0", "--",
                           "sh", "-c", f"echo $$ >{pid}; exec sleep 600")
    wait_for(lambda: pid.exists() and pid.read_text(), "the load")
    process.send_signal(number)
    assert process.wait(PATIENCE_S) == -number
    assert daemon.json("list") == [] and not Path("/proc", pid.read_text().strip()).exists()


def test_profiles_outlast_the_daemon_until_they_are_replaced_or_forgotten(daemon):
    newer, other = HOPPER.profile(lag_ns=MS), HOPPER.profile(driver="2.0")
    with Connection(daemon.socket) as connection:
        for profile in (HOPPER.profile(), other, newer):
            connection.ok(type="calibrate", profile=profile)
        for wrong in ({}, HOPPER.profile(smoothing=1.0), HOPPER.profile(name="x" * 300)):
            assert connection.ask(type="calibrate", profile=wrong)["code"] == "invalid"
    assert "every model" in daemon.ctl("calibrate", "--forget", "--gpus", 0, status=2).stderr
    daemon.stop()
    assert recorded_profiles(daemon.start()) == [newer, other]
    daemon.ctl("calibrate", "--forget")
    assert recorded_profiles(daemon) == []


@pytest.mark.parametrize("size", [0, 20])
def test_a_damaged_file_of_profiles_is_told_until_it_is_replaced(daemon, size):
    with Connection(daemon.socket) as connection:
        connection.ok(type="calibrate", profile=HOPPER.profile())
        os.truncate(daemon.reel("job").parent / "sensors", size)
        assert "calibrate --forget" in daemon.ctl("start", "job").stderr
        assert "calibrate --forget" in daemon.json("report", "job")["warnings"][0]
        connection.ok(type="calibrate", profile=HOPPER.profile())
    assert "calibrate" not in daemon.ctl("start", "next").stderr


@needs_root
def test_a_user_s_profile_reaches_only_the_runs_that_they_start(daemon):
    alice, bob = User(daemon, ALICE), User(daemon, BOB)
    hers, roots = HOPPER.profile(lag_ns=900 * MS), HOPPER.profile()
    with alice.connect() as connection:
        connection.ok(type="calibrate", profile=hers)
        assert connection.ask(type="calibrate", profile=hers, user=str(BOB))["type"] == "error"
    assert recorded_profiles(daemon, bob) == []

    with Connection(daemon.socket) as connection:
        connection.ok(type="calibrate", profile=roots)
    assert recorded_profiles(daemon, bob) == [roots]
    assert recorded_profiles(daemon, alice) == [hers, roots]
    assert recorded_profiles(daemon, None, "--user", ALICE, "--locked", name="bill") == [roots]
