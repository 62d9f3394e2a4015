"""Two sessions share the GPU. What falls to each is held against the same work alone, above idle.
Run with -s to see the figures. With TEST_TENANT=PROGRAM, tenant.cu is not compiled."""
import json
import os
import statistics
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, GPUREEL, PATIENCE_S, ROOT, now_ns

KINDS = ["products", "copies", "arithmetic"]
ALONE_S, IDLE_S, BETWEEN_S = 1, 0.9, 0.25

# A load is so many milliseconds of work in a period. The periods differ, so that the tenants meet
# in every way.
LOADS = {"heavy": (20, 37), "light": (13, 53)}

# The kinds of the heavy and the light tenant, and their seconds together. The driver looks who has
# the GPU five times a second, so a share takes many seconds to show. After 25 s, that sampling
# alone gives a median error of about 10%.
LIKE = [(kind, kind, 70) for kind in KINDS]
UNLIKE = [("products", "arithmetic", 2.5), ("copies", "products", 2.5)]


@pytest.fixture(scope="module")
def program(gpu, tmp_path_factory):
    if given := os.environ.get("TEST_TENANT"):
        return given
    made = tmp_path_factory.mktemp("load") / "tenant"
    subprocess.run(["nvcc", "-O2", "-arch=native", "-I", ROOT / "libclient/include", "-o", made,
                    Path(__file__).with_name("tenant.cu"), "-L", BUILD / "lib", "-lgpureel",
                    "-lcublas", "-Xlinker", f"-rpath={BUILD / 'lib'}"], check=True)
    return made


def case_name(case):
    return "-".join(case[:2])


def record(daemon, gpu, program):
    """Gives the units of work that each tenant did in each of its ranges."""
    tenants = {}
    for name in LOADS:  # in turn, since each times its units as it starts
        tenants[name] = daemon.spawn(GPUREEL, "run", "--quiet", "--session", name, "--", program,
                                     env={"CUDA_VISIBLE_DEVICES": gpu})
        assert tenants[name].stdout.readline() == "ready\n"
    units = {name: {} for name in tenants}

    def play(title, seconds, **parts):
        start = now_ns() + int(BETWEEN_S * 1e9)
        for name, part in parts.items():
            print(title, *part, start, seconds, file=tenants[name].stdin, flush=True)
        for name in parts:
            units[name][title] = int(tenants[name].stdout.readline())

    def play_together(case):
        play(case_name(case), case[2],
             **{name: (kind, *LOADS[name]) for name, kind in zip(LOADS, case)})

    # Each reference follows its case, so that the chip is as warm.
    for case in LIKE:
        play_together(case)
        for name, load in LOADS.items():
            play(f"alone-{case[0]}", ALONE_S, **{name: (case[0], *load)})
        if case != LIKE[-1]:
            play("idle", IDLE_S, heavy=(case[0], 0, 100))
    for case in UNLIKE:
        play_together(case)
    for tenant in tenants.values():
        tenant.communicate("", PATIENCE_S)
    return units


def compare(reports, units):
    """Gives for each case and tenant the allocation, its stated error, and the truth."""
    ranges = {name: {each["name"]: each for each in report["ranges"]}
              for name, report in reports.items()}
    idle = ranges["heavy"]["idle"]
    idle_w = idle["energy_j"] / idle["wall_s"]
    rows = {}
    for case in LIKE + UNLIKE:
        title = case_name(case)
        for name, kind in zip(LOADS, case):
            reference = f"alone-{kind}"
            alone, together = ranges[name][reference], ranges[name][title]
            unit_j = (alone["energy_j"] - idle_w * alone["wall_s"]) / units[name][reference]
            row = (together["own_energy_j"], together["own_energy_error_j"],
                   unit_j * units[name][title])
            print(f"{title:30} {name:6} {row[0]:7.1f} ± {row[1]:6.1f} J, alone {row[2]:7.1f} J: "
                  f"{row[0] / row[2] - 1:+.1%}")
            rows[case, name] = row
    return rows


@pytest.fixture(scope="module")
def recorded(daemon, gpu, program):
    units = record(daemon, gpu, program)
    if keep := os.environ.get("TEST_KEEP"):
        (Path(keep) / "tenant-units.json").write_text(json.dumps(units))
        for name in LOADS:
            daemon.ctl("export", name, "-o", Path(keep) / f"tenant-{name}.reel")
    return {name: daemon.report(name) for name in LOADS}, units


@pytest.fixture(scope="module")
def seen(recorded):
    return compare(*recorded)


def test_the_tenants_together_get_what_their_work_takes_alone(recorded, seen):
    """At the power limit the clock falls, and the same work takes fewer joules than alone."""
    ranges = {each["name"]: each for each in recorded[0]["heavy"]["ranges"]}
    idle_w = ranges["idle"]["energy_j"] / ranges["idle"]["wall_s"]
    for case in LIKE:
        together = ranges[case_name(case)]
        most = (together["metrics"]["power.limit"]["mean"] - idle_w) * together["wall_s"]
        own, _, truth = map(sum, zip(*(seen[case, name] for name in LOADS)))
        assert own == pytest.approx(min(truth, most), rel=0.1), case


def test_tenants_with_like_work_get_what_it_takes_alone(seen):
    errors = [abs(own / truth - 1) for (case, _), (own, _, truth) in seen.items() if case in LIKE]
    print(f"median error {statistics.median(errors):.1%}, largest {max(errors):.1%}")
    assert statistics.median(errors) <= 0.1


@pytest.mark.parametrize("cases", [LIKE, UNLIKE], ids=["like", "unlike"])
def test_the_truth_lies_inside_the_stated_error(seen, cases):
    inside = [abs(own - truth) <= error for (case, _), (own, error, truth) in seen.items()
              if case in cases]
    assert statistics.mean(inside) >= 0.9
