"""ROCTx through either of AMD's libraries, whose adapter is preloaded."""
import shutil
import sys

import pytest

from annotated import SHOW, depths, endings, hosting, record
from harness import BUILD, program

TRACE = ["--trace", "roctx"]


@pytest.mark.threaded
@pytest.mark.parametrize("client", ["annotated-roctx", "annotated-roctx-sdk"])
def test_a_program_that_links_it(daemon, client):
    reel = record(daemon, program(client), "ranges", options=TRACE)
    assert endings(reel) == ["inner", "handed over", "outer"]
    assert depths(reel) == {"outer": 1, "inner": 2, "handed over": 0}
    assert reel.marks() == ["done"]


def test_a_bundled_copy_that_is_loaded_late_and_privately(daemon, folder):
    bundled = shutil.copy(BUILD / "tests/roctx64/libroctx64.so.4", folder / "libroctx64-1a2b.so")
    script = f"import ctypes; ctypes.CDLL('{bundled}').roctxMarkA(b'late')"
    assert record(daemon, sys.executable, "-c", script, options=TRACE,
                  env=hosting()).marks() == ["late"]


def test_it_is_a_default_only_where_there_is_an_amd_driver(make_daemon, host):
    daemon = make_daemon(wrapper=host.wrapper).start()
    assert daemon.ctl("run", "--", *SHOW, "LD_PRELOAD").stdout == "None\n"
    (host.dev / "kfd").touch()
    assert record(daemon, program("annotated-roctx"), "ranges").marks() == ["done"]
