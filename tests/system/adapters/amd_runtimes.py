"""The ROCm adapters under Debian's and conda-forge's HIP and HSA runtimes, which find no GPU here.
Only `./dev vendors` has those, and runs this file."""
import os
import subprocess
import sys

import pytest

from annotated import endings, hosting
from fake_amd import AmdCard
from harness import BUILD
from recorded import Recorded

# Prints what the runtimes answer, inside a range of ROCTx's.
SCRIPT = """
import ctypes, sys
hsa, hip, roctx = map(ctypes.CDLL, sys.argv[1:])
count = ctypes.c_int()
roctx.roctxRangePushA(b"start-up")
print(hsa.hsa_init(), hip.hipInit(0), hip.hipGetDeviceCount(ctypes.byref(count)), count.value)
roctx.roctxRangePop()
"""
CONDA = os.environ["TEST_AMD_RUNTIMES"]
RUNTIMES = {"5.2": ["libhsa-runtime64.so.1", "libamdhip64.so.5"],
            "6.3": [f"{CONDA}/lib/libhsa-runtime64.so.1", f"{CONDA}/lib/libamdhip64.so.6"]}


@pytest.mark.parametrize("options", [[], ["--trace", "hip"]], ids=["default", "hip"])
@pytest.mark.parametrize("version", RUNTIMES)
def test_a_program_without_the_sdk_runs_as_it_does_alone(make_daemon, host, version, options):
    AmdCard(host, 0, 0x03)
    (host.dev / "kfd").touch()
    command = [sys.executable, "-c", SCRIPT, *RUNTIMES[version],
               BUILD / "tests/rocm_wheel/librocm-runtime.so"]
    alone = subprocess.run([*host.wrapper, *command], capture_output=True, text=True, check=True)
    daemon = make_daemon(wrapper=host.wrapper).start()
    traced = daemon.ctl("run", "--session", "job", *options, "--", *command, env=hosting())
    assert traced.stdout == alone.stdout and len(alone.stdout.split()) == 4
    assert endings(Recorded(daemon, "job")) == ["start-up"]
    assert ("HIP is not traced" in traced.stderr) == bool(options)
