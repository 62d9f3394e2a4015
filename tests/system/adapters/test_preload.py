"""LD_PRELOAD and GPUREEL_SESSION alone, with no `gpureel run`."""
import subprocess
import sys

import pytest

from annotated import ADAPTERS, SHOW, clients, endings, hosting, record, sanitizer_runtimes
from harness import GPUREEL, PATIENCE_S, program
from recorded import Recorded, runs

PRELOAD = ADAPTERS / "libgpureel-preload.so"
THREADS = "ls /proc/self/task | wc -l"


def preloaded(daemon, *command, status=0, says=None, **env):
    env = daemon.env(**hosting(PRELOAD) | {"GPUREEL_SESSION": "job"} | env)
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == status
    assert [str(says) in line for line in result.stderr.splitlines()] == ([True] if says else [])
    return result.stdout.split()


def test_a_program_without_annotations_is_recorded(daemon):
    preloaded(daemon, "sh", "-c", "sleep 0.3; exit 7", status=7)
    assert Recorded(daemon, "job").samples("power")


@pytest.mark.parametrize("client, scene, expected", [
    *((name, "libraries", ["library", "program"]) for name in clients("nvtx")),
    *((name, "libraries", ["library:early"]) for name in clients("itt")),
    ("annotated-roctx", "ranges", ["inner", "handed over", "outer"]),
])
def test_ranges_arrive_even_if_a_library_starts_first(daemon, client, scene, expected):
    preloaded(daemon, program(client), scene)
    assert endings(Recorded(daemon, "job")) == expected


def test_descendants_join_only_to_annotate(daemon):
    step = f"{program('annotated-nvtx')} step"
    assert preloaded(daemon, "sh", "-c", f"{step}; {THREADS}; {step}; true") == ["1"]
    assert Recorded(daemon, "job").counts() == {"step": 2}
    assert runs(daemon) == {"job@1": "stopped"}


def test_later_commands_do_not_undo_a_stop(daemon):
    preloaded(daemon, "sh", "-c", f"{GPUREEL} stop job 2>&1; sleep 0; true")
    preloaded(daemon, GPUREEL, "list")
    assert runs(daemon) == {"job@1": "stopped"}


def test_without_a_session_it_does_nothing(daemon):
    assert preloaded(daemon, *SHOW, "NVTX_INJECTION64_PATH", GPUREEL_SESSION="") == ["None"]
    assert runs(daemon) == {}


@pytest.mark.parametrize("env, says", [({"GPUREEL_SESSION": "no name"}, "GPUREEL_SESSION must be"),
                                       ({"GPUREEL_SOCKET": "/absent"}, "no daemon answers")])
def test_a_bad_name_or_no_daemon_is_told_and_harms_nothing(daemon, env, says):
    preloaded(daemon, program("annotated-nvtx"), "levels", says=says, **env)
    preloaded(daemon, "sh", "-c", "sleep 0; sleep 0; exit 7", status=7, says=says, **env)
    assert runs(daemon) == {}


def test_another_tools_variable_is_left_alone(daemon):
    shown = preloaded(daemon, *SHOW, "NVTX_INJECTION64_PATH", "INTEL_LIBITTNOTIFY64",
                      NVTX_INJECTION64_PATH="theirs.so")
    assert shown == ["theirs.so", str(ADAPTERS / "libgpureel-itt.so")]


def test_a_call_that_needs_a_single_thread_still_works(daemon):
    clone_thread = 0x10000
    script = f"import ctypes; print(ctypes.CDLL(None).unshare({clone_thread}))"
    assert preloaded(daemon, sys.executable, "-c", script) == ["0"]


def test_a_program_built_with_address_sanitizer_still_starts(daemon, folder):
    sanitizers = "address,undefined" if sanitizer_runtimes() else "address"
    subprocess.run(["cc", f"-fsanitize={sanitizers}", "-xc", "-", "-o", folder / "checked"],
                   input=b"int main(void) { return 7; }", check=True)
    preloaded(daemon, "setarch", "-R", "env", f"LD_PRELOAD={PRELOAD}", folder / "checked",
              status=7, LD_PRELOAD="")
    assert Recorded(daemon, "job").of("process")


def test_with_run_as_well_nothing_is_recorded_twice(daemon):
    both = f"{program('annotated-roctx')} ranges; {program('annotated-nvtx')} step"
    reel = record(daemon, "sh", "-c", both, options=["--trace", "roctx"], env=hosting(PRELOAD))
    assert endings(reel) == ["inner", "handed over", "outer", "step"]
