"""ROCm programs with and without rocprofiler-sdk, under each way to attach."""
import shutil
import signal
import subprocess
import sys

import pytest

from annotated import ADAPTERS, endings, hosting
from harness import BUILD
from launching import Launcher, counts
from recorded import Recorded

# Loads the runtime privately, as Python does, and prints the libraries of the process.
SCRIPT = """
import ctypes, sys
runtime = ctypes.CDLL(sys.argv[1] + "/librocm-runtime.so")
runtime.hsa_init()
runtime.roctxProfilerResume(0)
runtime.roctxRangePushA(b"phase")
if sys.argv[2:]:
    sdk = ctypes.CDLL(None)
    sdk.hipInit(), sdk.hipLaunchKernel(b"trial"), sdk.hipDeviceSynchronize()
runtime.roctxRangePop()
print(open("/proc/self/maps").read())
"""


@pytest.fixture
def wheel(folder):
    return shutil.copytree(BUILD / "tests/rocm_wheel", folder / "wheel")


@pytest.fixture
def full(wheel):
    shutil.copy(BUILD / "tests/rocprofiler/librocprofiler-sdk.so", wheel)
    return wheel


@pytest.fixture
def amd(make_daemon, host):
    (host.dev / "kfd").touch()
    return make_daemon(wrapper=host.wrapper).start()


def run(daemon, options, *arguments, **env):
    return daemon.ctl("run", "--session", "job", *options, "--", sys.executable, "-c", SCRIPT,
                      *arguments, env=hosting() | env)


def test_a_listed_tool_alone_aborts_a_program_that_lacks_the_sdk(daemon, wheel):
    env = daemon.env(**hosting(), ROCP_TOOL_LIBRARIES=ADAPTERS / "libgpureel-rocprofiler.so")
    result = subprocess.run([sys.executable, "-c", SCRIPT, wheel], env=env, capture_output=True)
    assert result.returncode == -signal.SIGABRT


@pytest.mark.parametrize("options", [[], ["--trace", "roctx"], ["--trace", "none,hip"]])
def test_such_a_program_runs_and_gives_its_ranges(amd, wheel, options):
    result = run(amd, ["--start-paused", *options], wheel)
    assert endings(Recorded(amd, "job")) == ["phase"]
    assert ("librocprofiler-sdk.so cannot be loaded" in result.stderr) == ("none,hip" in options)


@pytest.mark.parametrize("options", [[], ["--trace", "roctx"]])
def test_ranges_alone_do_not_load_an_sdk_that_is_there(amd, full, options):
    assert "librocprofiler-sdk" not in run(amd, options, full).stdout
    assert endings(Recorded(amd, "job")) == ["phase"]


def test_hip_loads_it(daemon, full):
    run(daemon, ["--trace", "hip"], full, "launch")
    assert counts(daemon.report("job")) == {"trial": 1}


@pytest.mark.parametrize("options", [[], ["--trace", "hip"]])
def test_a_tool_of_the_older_kind_keeps_working(amd, full, options):
    result = run(amd, options, full, HSA_TOOLS_LIB="libanl.so.1")
    assert "libanl" in result.stdout and ("HSA_TOOLS_LIB" in result.stderr) == bool(options)


def test_another_listed_tool_does_not_displace_ours(daemon):
    found = Launcher(daemon, "hip").run("trial=1 finish", ROCP_TOOL_LIBRARIES="libanl.so.1")
    assert counts(found) == {"trial": 1}
