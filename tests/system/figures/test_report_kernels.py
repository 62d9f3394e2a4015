"""The figures of kernels, on reels whose right answers are known."""
import pytest

from made_reel import MadeReel, by_name, column, gpureel, report, ticks


@pytest.fixture
def reel():
    """Two GPUs, at a steady 100 W and 300 W."""
    made = MadeReel()
    for gpu, watts in ("gpu-0", 100), ("gpu-1", 300):
        made.signal("power", ticks(0, 10), lambda time, watts=watts: watts, gpu=gpu)
    return made


def figures(reel, folder):
    reel.stop(10).write(folder / "made.reel")
    return report(folder / "made.reel")


def test_overlapping_kernels_count_once_on_each_gpu(reel, folder):
    reel.ranges([("step", 0, 1), ("step", 0.2, 0.8, 2)])
    reel.kernels([("a", 0.5, 2, 4), ("a", 0.5, 3, 5)]).kernels([("a", 0.5, 2, 3)], device="gpu-1")
    reel.kernels([("copy", 0.5, 6, 7)], type="copies")
    found = figures(reel, folder)
    (step,) = found["ranges"]
    assert (found["kernels"][0]["total_s"], step["gpu_s"]) == (5, 4)
    assert step["gpu_energy_j"] == pytest.approx(3 * 100 + 300)


@pytest.mark.parametrize("first", ["GPU-aa", "GPU-aa@0000:03:00.0"])
def test_kernels_find_their_gpu_by_address_where_two_have_one_uuid(folder, first):
    reel = MadeReel().ranges([("step", 0, 1)])
    for gpu, bus, watts in (first, 3, 100), ("GPU-aa@0000:04:00.0", 4, 300):
        reel.gpus.add(gpu)
        reel.add("gpu", id=gpu, name="Made GPU", vendor="nvidia", pci=f"0000:0{bus}:00.0")
        reel.signal("power", ticks(0, 10), lambda time, watts=watts: watts, gpu=gpu)
    reel.kernels([("a", 0.5, 2, 3)], device="aa")
    next(each for each in reel.records if each["type"] == "device")["pci"] = "0000:04:00.0"
    assert figures(reel, folder)["ranges"][0]["gpu_energy_j"] == pytest.approx(300)


def test_short_rests_between_kernels_cost_nothing(reel, folder):
    reel.ranges([("step", 0, 1)])
    reel.kernels([("a", 0.5, 2 + i * 40e-6, 2 + i * 40e-6 + 10e-6) for i in range(1000)])
    (step,) = figures(reel, folder)["ranges"]
    assert (step["gpu_s"], step["gpu_energy_j"]) == pytest.approx((0.01, 1))
    assert step["gpu_energy_complete"]


def test_a_main_thread_takes_no_other_threads_or_processes_ranges(reel, folder):
    reel.ranges([("own", 0, 1)]).ranges([("logging", 0, 3)], thread=2)
    reel.ranges([("rank", 0, 3)], process=2)
    reel.kernels([("a", 0.5, 4, 5), ("a", 2, 5, 7)])
    ranges = by_name(figures(reel, folder)["ranges"])
    assert {name: entry["gpu_s"] for name, entry in ranges.items()} == \
        {"own": 1, "logging": 0, "rank": 0}


@pytest.mark.parametrize("damage", [{"durations": column([-1])}, {"starts": column([2**62])},
                                    {"queues": b""}, {"names": column([-1])}])
def test_a_malformed_record_is_skipped_with_a_warning(reel, folder, damage):
    reel.kernels([("bad", 1, 2, 3)]).records[-1].update(damage)
    found = figures(reel.kernels([("good", 1, 2, 3)]), folder)
    assert list(by_name(found["kernels"])) == ["good"]
    assert any("malformed" in warning for warning in found["warnings"])


def test_the_text_gives_the_error_of_a_range_s_kernel_energy(folder):
    reel = MadeReel().ranges([("step", 1, 1.1)])
    reel.signal("power", ticks(-0.2, 4.2), lambda time: 300 if 2 < time < 2.5 else 100)
    path = reel.kernels([("gemm", 1.05, 2, 2.5)]).stop(4).write(folder / "made.reel")
    [step] = report(path)["ranges"]
    share = step["gpu_energy_error_j"] / step["gpu_energy_j"]
    [row] = (line for line in gpureel("report", path).stdout.splitlines() if line[:4] == "step")
    assert share > 0.01 and row.endswith(f" J ±{share:.1%}")


def test_a_range_that_launched_nothing_took_no_gpu_energy(folder):
    reel = MadeReel().ranges([("load", 1, 2)]).kernels([("gemm", 3, 3, 4)]).stop(5)
    path = reel.write(folder / "a.reel")
    assert report(path)["ranges"][0]["gpu_energy_j"] == 0
    assert " 0 s 0 J KERNEL" in " ".join(gpureel("report", path).stdout.split())
