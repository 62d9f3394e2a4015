"""A report tells what its run was meant to record and did not."""
import subprocess

import pytest

from application import Application
from from_docs import Connection
from harness import program
from launching import Launcher

STEP = [program("annotated-nvtx"), "step"]


def warnings(daemon, *options, command=("true",), env=None):
    said = daemon.ctl("run", "--session", "job", *options, "--", *command, env=env).stderr
    found = daemon.report("job")["warnings"]
    assert all(warning in " ".join(said.split()) for warning in found)
    return found


@pytest.mark.parametrize("word", "nvtx itt roctx cuda hip level-zero opencl calls".split())
def test_an_adapter_that_was_asked_for_and_saw_nothing(daemon, word):
    [warning] = warnings(daemon, "--trace", word)
    assert f"--trace {word} saw no" in warning and "; check that" in warning


def test_defaults_and_adapters_that_saw_something_say_nothing(daemon):
    assert warnings(daemon) == []
    assert warnings(daemon, env={"NVTX_INJECTION64_PATH": "theirs.so"}) == []
    [warning] = warnings(daemon, "--trace", "nvtx,itt", command=STEP)
    assert "--trace itt" in warning
    ranges = [program("annotated-roctx"), "ranges"]
    assert warnings(daemon, "--trace", "roctx", command=ranges) == []


@pytest.mark.parametrize("runtime", ["cuda", "hip", "level-zero", "opencl"])
def test_kernels_and_calls_are_told_apart(daemon, runtime):
    launcher = Launcher(daemon, runtime)
    assert launcher.run("trial=1 finish", "--trace", "calls")["warnings"] == []
    idle = launcher.run("finish", "--trace", "calls")
    assert f"--trace {runtime} saw no kernel" in idle["warnings"][0]


def test_an_adapter_that_another_tool_displaced(daemon):
    [warning] = warnings(daemon, "--trace", "cuda", env={"CUDA_INJECTION64_PATH": "theirs.so"})
    assert "--trace cuda was left out: CUDA_INJECTION64_PATH belongs to another tool" in warning


def test_a_joiners_words_last_through_a_restart_into_every_output(daemon, folder):
    daemon.ctl("start", "job")
    daemon.ctl("run", "--session", "job", "--join", "--trace", "cuda,nvtx", "--", *STEP)
    daemon.kill()
    daemon.start()
    [warning] = daemon.report("job")["warnings"]
    assert "--trace cuda has seen no kernel so far" in warning
    daemon.ctl("stop", "job")
    daemon.ctl("export", "job", "--from", "1ms", "-o", folder / "part.reel")
    daemon.ctl("export", "job", "-o", folder / "page.html")
    assert "--trace cuda saw no kernel" in (folder / "page.html").read_text()
    assert "--trace cuda saw no kernel" in daemon.ctl("report", folder / "part.reel").stdout
    assert len(daemon.report("job")["warnings"]) == 1
    daemon.ctl("compare", "job", "job", "--fail-if", "recorded_s>+5%")


def test_a_joiner_that_was_refused(daemon):
    daemon.ctl("start", "job")
    for _ in range(2):
        app = Application(daemon, stderr=subprocess.DEVNULL)
        assert app.ask("open", "job", 0, None, "no.such.metric", 0).result < 0
    [warning] = daemon.report("job")["warnings"]
    assert "(application) could not join" in warning and "no.such.metric" in warning


def test_a_descendant_past_the_limit_on_connections(make_daemon, folder):
    (folder / "conf").write_text("[limits]\nconnections = 2\n")
    daemon = make_daemon(args=["--config", folder / "conf"]).start()
    # Once this has an answer, the daemon has seen the end of the connection that waited for it.
    with Connection(daemon.socket):
        said = daemon.ctl("run", "--session", "job", "--", program("annotated-nvtx"), "step").stderr
    assert "is not being recorded" in said and "`connections` raised" in " ".join(said.split())
