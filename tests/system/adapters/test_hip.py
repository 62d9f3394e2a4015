"""The rocprofiler-sdk adapter, over a fake."""
import pytest

from annotated import endings, record
from launching import Launcher, counts
from made_reel import by_name
from recorded import Recorded


@pytest.mark.threaded
@pytest.mark.parametrize("env", [{}, {"FAKE_ROCM_6": 1}], ids=["rocm7", "rocm6"])
def test_roctx_steers_the_session_and_owns_kernels_loaded_while_paused(daemon, env):
    found = Launcher(daemon, "hip").run("warm=2 roctx warm=2 finish", "--start-paused", **env)
    assert counts(found) == {"trial": 1}
    assert {name: bool(entry["gpu_s"]) for name, entry in by_name(found["ranges"]).items()} == \
        {"first": False, "second": True, "pushed": True}
    reel = Recorded(daemon, "job")
    assert endings(reel) == ["first", "pushed", "second"] and reel.marks() == ["done"]


def test_roctx_alone_traces_no_kernel(daemon):
    launcher = Launcher(daemon, "hip")
    reel = record(daemon, launcher.program, "roctx", "finish", options=["--trace", "roctx"],
                  env=launcher.env)
    assert endings(reel) == ["first", "pushed", "second"] and reel.of("kernels") == []
