"""The roofline in FLOP/s and bytes, on reels of kernels whose speed is known."""
import pytest
from pytest import approx

from counted_kernels import (ADD, BF16, FP32, KERNELS, MATRIX_PEAK, MEMORY_PEAK, TF32, UNTOLD,
                             VECTOR_PEAK, repeating)
from made_reel import at, by_name, gpureel, report

FLOPS = {BF16: 0.8 * MATRIX_PEAK, TF32: 0.35 * MATRIX_PEAK, FP32: 0.75 * VECTOR_PEAK,
         UNTOLD: 0.5 * MATRIX_PEAK, ADD: 0.02 * VECTOR_PEAK}


def roofs(figures):
    return {roof["name"]: roof["peak"] for roof in figures["roofs"]}


def test_kernels_shorter_than_a_sample_are_placed_by_their_repeats(folder):
    path = repeating().write(folder / "a.reel")
    figures = report(path)
    points = by_name(figures["roofline"])
    for name, (_, _, _, memory) in KERNELS.items():
        point = points[name]
        assert point["by_repeats"] and point["own_share"] < 0.5
        if name == ADD:
            assert FLOPS[ADD] <= point["flops_per_s"] < 0.1 * VECTOR_PEAK
        else:
            assert abs(point["flops_per_s"] - FLOPS[name]) <= min(point["flops_error_per_s"],
                                                                  0.05 * FLOPS[name])
        assert point["bytes_per_s"] == approx(memory * MEMORY_PEAK, rel=0.05)
        assert point["flops_per_byte"] == approx(point["flops_per_s"] / point["bytes_per_s"])
    assert {name: (points[name]["bound"], points[name]["flops_caveat"]) for name in KERNELS} == {
        BF16: ("compute", None), TF32: ("compute", None), FP32: ("compute", None),
        UNTOLD: ("unknown", "if_16_bits"), ADD: ("memory", "at_most")}

    work = sum(FLOPS[name] * points[name]["measured_s"] for name in KERNELS)
    assert points["step"]["flops_per_s"] * points["step"]["measured_s"] == approx(work, rel=0.02)
    assert roofs(figures) == approx({"16-bit matrix": MATRIX_PEAK, "TF32 matrix": MATRIX_PEAK / 2,
                                     "vector": VECTOR_PEAK, "memory": MEMORY_PEAK}, rel=0.001)
    text = gpureel("report", path).stdout
    assert "TFLOP/s if 16-bit" in text and "3.00 TB/s" in text


@pytest.mark.parametrize("product_us, copy_us, caveat", [(500, 500, None), (400, 100, "at_least")])
def test_matrix_work_does_not_lower_another_s_compute_share(folder, product_us, copy_us, caveat):
    """In the second case the matrix units are the busiest in every sample."""
    kernels = {BF16: (product_us, 0.8, 0, 0.2, 0.1), "gather": (copy_us, 0, 0, 0.3, 0.7),
               ADD: (330, 0, 0.02, 0.9, 0.05)}
    point = by_name(report(repeating(kernels).write(folder / "a.reel"))["roofline"])["gather"]
    assert (point["compute_caveat"], point["bound"]) == (caveat, "unknown" if caveat else "compute")
    share = point["compute_share"]
    assert share < 0.7 if caveat else share == approx(0.7, abs=0.03)


def test_a_kernel_without_a_place_says_why(folder):
    path = repeating(KERNELS | {"blip": (1, 0, 0, 0.9)}).write(folder / "a.reel")
    assert {point["name"]: point["unresolved_by"] for point in report(path)["roofline"]
            if point["unresolved_by"]} == {"blip": "neighbours"}
    assert "0 in too few samples, 1 not told apart" in gpureel("report", path).stdout
    brief = by_name(report(repeating(end=0.026).write(folder / "b.reel"))["roofline"])
    assert {brief[name]["unresolved_by"] for name in KERNELS} == {"few_samples"}


@pytest.mark.parametrize("traced", [True, False])
@pytest.mark.parametrize("order", [("compute", "memory"), ("memory", "compute")])
def test_runs_with_different_counters_fill_it_together(folder, order, traced):
    whole = report(repeating(traced=traced).write(folder / "whole.reel"))
    paths = [repeating(sets=[name], traced=traced, run=run).write(folder / f"{name}.reel")
             for run, name in enumerate(order, 1)]
    assert not report(paths[0])["roofline"]
    figures = report(*paths)
    assert roofs(figures) == approx(roofs(whole)) and figures["roofline"][0]["flops_per_byte"]
    for point, wanted in zip(figures["roofline"], whole["roofline"], strict=True):
        assert point == approx(wanted | {"measured_s": 2 * wanted["measured_s"]})


def test_without_kernels_only_amd_s_counters_tell_the_precision(folder):
    for vendor, caveat in ("nvidia", "if_16_bits"), ("amd", None):
        (point,) = report(repeating({BF16: KERNELS[BF16]}, traced=False, vendor=vendor).write(
            folder / "a.reel"))["roofline"]
        assert point["flops_per_s"] == approx(FLOPS[BF16], rel=0.03)
        assert (point["basis"], point["flops_caveat"]) == ("host", caveat)
    points = by_name(report(repeating(vendor="amd").write(folder / "a.reel"))["roofline"])
    assert points[TF32]["flops_per_s"] == approx(0.7 * MATRIX_PEAK, rel=0.05)


@pytest.mark.parametrize("model, share", [("NVIDIA H100 80GB HBM3", 2 / 3), ("NVIDIA A100", 1)])
def test_older_matrix_instructions_do_less_on_hopper(folder, model, share):
    name = "cutlass_80_tensorop_s1688gemm_128x256_32x3_nn_align1"
    figures = report(repeating({name: KERNELS[TF32]}, model=model).write(folder / "a.reel"))
    flops = share * FLOPS[TF32]
    assert by_name(figures["roofline"])[name]["flops_per_s"] == approx(flops, rel=0.01)
    assert figures["ranges"][0]["metrics"]["matrix.flops"]["mean"] == approx(flops, rel=0.03)
    assert roofs(figures)["TF32 matrix"] == approx(MATRIX_PEAK / 2, rel=0.001)


def test_what_the_counters_cannot_tell_has_no_figure(folder):
    def placed(reel):
        return {point["name"]: point["bound"] for point in report(reel.write(folder / "a.reel"))[
            "roofline"] if point["flops_per_s"] or point["bytes_per_s"]}

    assert set(placed(repeating(end=0.026))) == {"step"}
    assert not placed(repeating().add("shared", time=at(0), gpu="gpu-0"))
    with_a_blip = placed(repeating(KERNELS | {"blip": (1, 0, 0, 0.9)}))
    assert set(with_a_blip) == {"step", *KERNELS}
