"""The energy of short ranges, on a load whose schedule is known. Run with -s to see the figures."""
import bisect
import contextlib
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import types
from pathlib import Path

import pytest

import bursts
from harness import BUILD, ROOT, Daemon, now_ns
from test_real_nvidia import ask_smi, energy_counter

HERE = Path(__file__).parent
COOLING_STEP_S = 10


@contextlib.contextmanager
def counter_read(gpu, polled):
    """Gives a list of the driver's counter as (time, joules): now, at the end, and if `polled`,
    all the time. Polling stalls the driver, which delays launches and loses power samples."""
    read, readings, done = energy_counter(gpu), [], threading.Event()

    def take():
        joules = read()
        readings.append((now_ns(), joules))

    def poll():
        while not done.wait(0.005 if polled else None):
            take()

    take()
    thread = threading.Thread(target=poll)
    thread.start()
    try:
        yield readings
    finally:
        done.set()
        thread.join()
    take()


def record(gpu, name, *command, polled=False, calibrated=False):
    with tempfile.TemporaryDirectory() as folder, \
            contextlib.closing(Daemon(Path(folder), simulate=0)) as daemon:
        daemon.start()
        if calibrated:
            print("\n" + daemon.ctl("calibrate", "--gpus", gpu).stdout, end="")
        daemon.ctl("start", name, "--gpus", gpu)
        with counter_read(gpu, polled) as counter:
            output = subprocess.check_output(command, text=True, env=daemon.env(
                GPUREEL_SESSION=name, CUDA_VISIBLE_DEVICES=gpu, LD_LIBRARY_PATH=os.pathsep.join(
                    [str(BUILD / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])))
        daemon.ctl("stop", name)
        if keep := os.environ.get("TEST_KEEP"):
            daemon.ctl("export", name, "-o", Path(keep) / f"{name}.reel")
        return types.SimpleNamespace(report=daemon.report(name), counter=counter, output=output,
                                     trace=daemon.ctl("export", name, "--format", "chrome").stdout)


@pytest.fixture(scope="module")
def load(gpu, tmp_path_factory):
    """The command for a random schedule."""
    program = tmp_path_factory.mktemp("load") / "bursts"
    subprocess.run(["nvcc", "-O2", "-arch=native", "-I", ROOT / "libclient/include", "-o", program,
                    HERE / "bursts.cu", "-L", BUILD / "lib", "-lgpureel", "-lcublas"],
                   check=True)
    return program, str(random.randrange(1 << 31))


def wait_until_cool(gpu):
    """A chip that is still hot from another test draws less as it cools, and so is no reference."""
    before = math.inf
    while (now := ask_smi(gpu, "temperature.gpu")["temperature.gpu"]) < before:
        before = now
        time.sleep(COOLING_STEP_S)


def print_verdicts(kinds):
    print("range      count  median error  stated  covered")
    for kind, verdicts in kinds.items():
        stated = statistics.median(verdict.stated for verdict in verdicts)
        print(f"{kind:10} {len(verdicts):5} {bursts.median_error(verdicts):13.2%} {stated:7.1%} "
              f"{bursts.coverage(verdicts):8.0%}")


@pytest.fixture(scope="module")
def seen(gpu, load):
    wait_until_cool(gpu)
    seen = record(gpu, "bursts", *load)
    seen.kinds, seen.shifts = bursts.judge(seen.report), bursts.plateau_shifts(seen.trace)
    print(f"\n{seen.report['gpus'][0]['name']}, seed {load[1]}")
    print_verdicts(seen.kinds)
    return seen


def assert_total_is_the_counters(seen):
    counted = seen.counter[-1][1] - seen.counter[0][1]
    (gpu,) = seen.report["gpus"]
    print(f"\ntotal {gpu['energy_j']:.0f} J, counter {counted:.0f} J; before any correction, "
          f"power is {gpu['power_to_counter']} of the counter")
    assert gpu["energy_complete"] and gpu["energy_j"] == pytest.approx(counted, rel=0.01)


@pytest.mark.parametrize("kind", bursts.MEDIAN_ERROR_MAX)
def test_short_ranges_have_the_steady_power_of_their_load(seen, kind):
    accurate, shift = bursts.is_accurate(seen.kinds, kind), bursts.median_shift(seen.shifts)
    if not accurate and kind == "burst 500" and shift > bursts.PLATEAU_ERROR_MAX:
        pytest.xfail(f"missed, at {bursts.median_error(seen.kinds[kind]):.2%}: this card's raw "
                     f"readings of one load differ by {shift:.2%} from burst to burst")
    assert accurate


def test_bursts_of_500_ms_have_the_power_of_their_own_plateau(seen):
    error = bursts.plateau_error(seen.kinds, seen.shifts)
    print(f"\nmedian error {error:.2%}; plateaus lie {bursts.median_shift(seen.shifts):.2%} from "
          "the long bursts")
    assert error <= bursts.PLATEAU_ERROR_MAX


def test_the_reference_lies_inside_the_stated_error(seen):
    bursts.assert_honest(seen.kinds)


def test_the_total_agrees_with_the_counter(seen):
    assert_total_is_the_counters(seen)


@pytest.mark.parametrize("profile", ["table", "calibrated"])
def test_isolated_bursts_of_any_work_have_the_area_of_their_raw_readings(gpu, load, profile):
    """A calibration takes the place of the table's row, and is made without it."""
    seen = record(gpu, profile, *load, "isolated", calibrated=profile == "calibrated")
    kinds = bursts.judge_isolated(seen.report, seen.trace)
    print(f"\nseed {load[1]}, {profile} profile")
    print_verdicts(kinds | {"all": sum(kinds.values(), [])})
    bursts.assert_isolated_accurate_and_honest(kinds)


def test_the_difference_of_two_counter_readings_is_worse(gpu, load):
    seen = record(gpu, "polled", *load, "brief", polled=True)

    def counter_at(ns):
        return seen.counter[bisect.bisect(seen.counter, (int(ns),)) - 1][1]

    edges = (line.split("\t") for line in seen.output.splitlines())
    differences = {name: counter_at(end) - counter_at(start) for name, start, end in edges}
    errors = {kind: (bursts.median_error(verdicts), statistics.median(
        abs(differences[verdict.name] / verdict.reference_j - 1) for verdict in verdicts))
        for kind, verdicts in bursts.judge(seen.report).items()}
    print("\nwhile the counter is polled: median error, and that of the counter's difference")
    for kind, (ours, theirs) in errors.items():
        print(f"{kind:10} {ours:7.2%} {theirs:7.1%}")
    assert all(ours < theirs for ours, theirs in errors.values())


def test_the_phases_of_a_training_step_add_up_and_have_their_steady_power(gpu):
    pytest.importorskip("torch", reason="needs PyTorch to train on the GPU")
    seen = record(gpu, "training", sys.executable, HERE / "training.py",
                  BUILD / "lib/libgpureel.so.1")
    ranges = {item["name"]: item for item in seen.report["ranges"]}
    phases = [ranges[name] for name in ("forward", "backward", "optimizer")]
    steady = [bursts.watts(ranges[f"steady {item['name']}"]) for item in phases]
    for item, watts in zip(phases, steady):
        print(f"\n{item['name']:10} {1000 * item['mean_s']:5.1f} ms  {bursts.watts(item):.0f} W "
              f"± {item['energy_error_j'] / item['wall_s']:.0f}, alone {watts:.0f} W", end="")

    assert_total_is_the_counters(seen)
    between_s = ranges["step"]["wall_s"] - sum(item["wall_s"] for item in phases)
    between_j = ranges["step"]["energy_j"] - sum(item["energy_j"] for item in phases)
    assert 0 <= between_j <= between_s * seen.report["gpus"][0]["metrics"]["power.limit"]["max"]
    # Alone, a phase settles at its own clock and temperature, so it is a looser reference.
    for item, watts in zip(phases, steady):
        stated = item["energy_error_j"] / item["wall_s"]
        assert abs(bursts.watts(item) - watts) <= stated + 0.05 * watts
