"""Work of known size, against the roofline and matrix.flops. Run with -s to see the figures."""
import json
import os
import sys
from pathlib import Path

import pytest
from pytest import approx

from counted import means

JOB = Path(__file__).with_name("products.py")


@pytest.fixture(scope="module")
def record(gpu, daemon):
    """Gives the job's report, its ranges by name, and the truth."""
    def record(name, *options):
        said = daemon.ctl("run", "--quiet", "--session", name, "--gpus", gpu, *options, "--",
                          sys.executable, JOB, env={"CUDA_VISIBLE_DEVICES": gpu}).stdout
        report = daemon.wait_stopped(f"{name}@1")
        if keep := os.environ.get("TEST_KEEP"):
            daemon.ctl("export", name, "-o", Path(keep, f"{name}.reel"))
            Path(keep, f"{name}.json").write_text(said)
        return report, {each["name"]: each for each in report["ranges"]}, json.loads(said)
    return record


@pytest.fixture(scope="module")
def counted(record):
    return record("roofline", "--counters", "--trace", "cuda,nvtx")


def test_products_of_known_size_have_their_true_flops(counted):
    report, ranges, truth = counted
    points = {point["name"]: point for point in report["roofline"]}
    ratios = {name: points[name]["flops_per_s"] * points[name]["measured_s"]
              / (work["count"] * work["flop"]) for name, work in truth.items() if work["flop"]}
    print("counted / true", ratios, report["roofs"])
    assert ratios == approx(dict.fromkeys(ratios, 1), rel=0.1)
    assert not any(points[name]["flops_caveat"] == "if_16_bits" for name in ratios)
    for name in "bf16", "tf32":
        assert means(ranges[name])["matrix.flops"] * ranges[name]["wall_s"] == approx(
            truth[name]["count"] * truth[name]["flop"], rel=0.03)

    add = points["add"]
    assert add["bytes_per_s"] * add["measured_s"] == approx(
        truth["add"]["count"] * truth["add"]["bytes"], rel=0.05)
    assert (add["bound"], add["flops_caveat"], points["bf16"]["bound"]) == (
        "memory", "at_most", "compute")

    roofs = {roof["name"]: roof["peak"] for roof in report["roofs"]}
    for name, roof in ("bf16", "16-bit matrix"), ("tf32", "TF32 matrix"), ("fp32", "vector"):
        assert 0.5 < points[name]["flops_per_s"] / roofs[roof] < 1
    assert 0.5 < add["bytes_per_s"] / roofs["memory"] < 1


def test_short_products_are_placed_by_their_repeats(counted):
    report, _, truth = counted
    points = {point["name"]: point for point in report["roofline"]}

    # The job runs them twice before their range.
    products = [kernel for kernel in report["kernels"] if kernel["category"] == "matrix product"
                and kernel["count"] == truth["in turn"]["count"] + 2]
    flops = sorted(points[kernel["name"]]["flops_per_s"] * kernel["mean_s"] for kernel in products)
    print(flops, [points[kernel["name"]] for kernel in products])
    assert flops == approx([2 * 1536**3, 2 * 3072**3], rel=0.1)
    assert all(points[kernel["name"]]["by_repeats"] for kernel in products)


def test_the_light_set_shows_the_matrix_units_at_work(record):
    report, ranges, _ = record("light", "--counter-set", "light", "--trace", "nvtx")
    print(means(ranges["in turn"]), report["gaps"])
    assert means(ranges["in turn"])["matrix.active"] > 0.2 and not report["gaps"]
    assert report["gpus"][0]["metrics"]["matrix.active"]["rate_hz"] < 11
