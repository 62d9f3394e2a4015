"""The energy of ranges and kernels that are shorter than a sample of power, with counters. Run with
-s to see the figures. tests/system/short_ranges.py describes the reference."""
import os
import random
import subprocess
from pathlib import Path

import pytest

import short_ranges
from bursts import coverage, median_error
from harness import BUILD, ROOT


@pytest.fixture(scope="module")
def layouts(gpu, daemon, tmp_path_factory):
    program, seed = tmp_path_factory.mktemp("load") / "short_ranges", random.randrange(1 << 31)
    subprocess.run(["nvcc", "-O2", "-arch=native", "-I", ROOT / "libclient/include", "-o", program,
                    Path(__file__).with_name("short_ranges.cu"), "-L", BUILD / "lib", "-lgpureel",
                    "-lcublas", "-Xlinker", f"-rpath={BUILD / 'lib'}"], check=True)
    daemon.ctl("run", "--session", "short", "--gpus", gpu, "--counters", "--trace", "cuda", "--",
               program, seed, env={"CUDA_VISIBLE_DEVICES": gpu})
    if keep := os.environ.get("TEST_KEEP"):
        daemon.ctl("export", "short", "-o", Path(keep) / "short-ranges.reel")
    layouts = short_ranges.judge(daemon.report("short"),
                                 daemon.ctl("export", "short", "--format", "chrome").stdout)
    print(f"\nseed {seed}\n{short_ranges.table(layouts)}")
    return layouts


def test_ranges_of_10_and_2_ms_are_accurate_and_their_errors_honest(layouts):
    short_ranges.assert_accurate(layouts)


def test_so_are_kernels_by_name(layouts):
    assert len(layouts["kernels"]) == len(short_ranges.KERNELS)
    assert median_error(layouts["kernels"]) <= short_ranges.MEDIAN_ERROR_MAX
    assert coverage(layouts["kernels"]) == 1
