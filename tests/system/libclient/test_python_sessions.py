"""The Python package's sessions, states, reports and errors."""
import html.parser
import json
import subprocess
import sys

import pytest

from annotated import hosting
from harness import BUILD, PATIENCE_S, wait_for
from python_scripts import LIBRARY, PACKAGE, script_record, script_run
from recorded import Recorded, runs

WHOLE_CONTRACT = """
    with gpureel.session("job", start_paused=True), gpureel.recording():
        assert gpureel.range("step")(abs)(-1) == 1
        gpureel.mark("text"), gpureel.value("loss", 1), gpureel.count("tokens", 1)
        assert gpureel.pause() == gpureel.resume() == 0
    print(gpureel._library.path() is not None)
"""


def test_a_session_with_options_and_its_report(daemon):
    script_run(daemon, """
        import pathlib
        with gpureel.session("job", gpus="1", metrics="power", interval_s=0.02, start_paused=True):
            gpureel.count("warm-up", 1)
            with gpureel.session(), gpureel.recording():
                gpureel.count("trial", 1)
            gpureel.count("rest", 1)
        report = gpureel.report("job")
        assert [count["name"] for count in report["counts"]] == ["trial"]
        assert len(report["gpus"]) == 1 and set(report["gpus"][0]["metrics"]) <= {"power"}
        assert gpureel.report(pathlib.Path(sys.argv[1]))["counts"] == report["counts"]
    """, daemon.reel("job"))
    assert runs(daemon) == {"job@1": "stopped"}


@pytest.mark.parametrize("options, state", [([], "recording"), (["--start-paused"], "paused")])
def test_recording_as_the_first_call_restores_the_state(daemon, options, state):
    reel = script_record(daemon, """
        first, second = gpureel.recording(), gpureel.recording()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        gpureel.count("overlap", 1)
        second.__exit__(None, None, None)
    """, options=options)
    assert reel.of("state")[-2]["state"] == state and len(reel.windows()) == 1
    assert [count["name"] for count in daemon.report("job")["counts"]] == ["overlap"]


def test_recording_undoes_a_pause_within_it(daemon):
    reel = script_record(daemon, "with gpureel.recording(): gpureel.pause()")
    assert len(reel.windows()) == 2


def test_recording_without_a_daemon_leaves_a_late_run_recording(make_daemon):
    daemon = make_daemon()
    late = make_daemon("late").start()
    script_run(daemon, """
        import os, time
        with gpureel.session("job"):
            with gpureel.recording():
                pass
            os.symlink(sys.argv[1], os.environ["GPUREEL_SOCKET"])
            while not gpureel._library.recording():
                time.sleep(0.02)
    """, late.socket)
    assert len(Recorded(late, "job").windows()) == 1


def test_a_late_run_records_only_gpu_0_if_that_number_was_chosen(make_daemon):
    daemon = make_daemon()
    late = make_daemon("late").start()
    script_run(daemon, """
        import os, time
        with gpureel.session("job", gpus=0) as run:
            os.symlink(sys.argv[1], os.environ["GPUREEL_SOCKET"])
            while not gpureel._library.recording():
                time.sleep(0.02)
        assert [gpu["id"] for gpu in run.report()["gpus"]] == ["sim-0"]
    """, late.socket)


def test_a_stop_from_outside_raises_nothing(daemon):
    script_run(daemon, """
        import errno, subprocess
        with gpureel.session("job"):
            subprocess.run([gpureel._tool.path(), "stop", "job"], capture_output=True)
            with gpureel.recording(), gpureel.range("after"):
                assert gpureel.pause() == -errno.ESHUTDOWN
    """)
    assert runs(daemon) == {"job@1": "stopped"}


def test_it_is_harmless_without_a_daemon(make_daemon):
    assert script_run(make_daemon(), WHOLE_CONTRACT) == "True\n"


def test_it_is_harmless_without_the_library(daemon):
    """The name is changed, since the host may have the library installed."""
    hidden = """
    import ctypes, importlib, os
    del sys.modules["gpureel"], gpureel
    [sys.modules.pop(name) for name in list(sys.modules) if name.startswith("gpureel.")]
    load = ctypes.CDLL
    ctypes.CDLL = lambda name, mode: load(name + ".absent", mode)
    gpureel = importlib.import_module("gpureel")
    """
    script_run(daemon, hidden + WHOLE_CONTRACT + """
    os.environ["PATH"] = ""
    try:
        gpureel.report("another")
        sys.exit("it reported")
    except FileNotFoundError as error:
        assert "add it to PATH" in str(error)
    """, GPUREEL_LIBRARY="/absent")
    assert runs(daemon) == {}


ERRORS = {
    "enter('my job')": "ValueError: 'my job' cannot name a session: a name is 1 to 128",
    "enter('a.reel')": "ValueError: 'a.reel' cannot name a session",
    "enter(interval_s=1e9)": "ValueError: interval_s=1000000000.0 is not between 0.001 and 3600",
    "enter(metrics='powr')": "did you mean 'power'",
    "enter(gpus='9')": "OSError: cannot open the session: ",
    "enter(trace='cdua')": "--trace: unknown word 'cdua'; did you mean 'cuda'?",
    "enter(countres=True)": "unknown option '--countres'; did you mean '--counters'?",
    "enter('one'), enter('two')": "OSError: [Errno 16] cannot open the session: this process has",
    "gpureel.range(print)": "TypeError: gpureel needs a str as a name or text, not builtin_",
    "gpureel.range('step', sync=True)": "TypeError: sync must be a function",
    "gpureel.report('nothing')": "RuntimeError: gpureel: ",
    "os.environ.update(GPUREEL_SESSION='a b'), enter()": "GPUREEL_SESSION='a b' is not NAME or",
}


def test_errors_name_the_cause_and_the_remedy(daemon):
    printed = script_run(daemon, """
        import contextlib, os
        for statement in sys.argv[1:]:
            try:
                with contextlib.ExitStack() as stack:
                    enter = lambda *a, **k: stack.enter_context(gpureel.session(*a, **k))
                    eval(statement)
            except Exception as error:
                print(f"{type(error).__name__}: {error}".splitlines()[0])
    """, *ERRORS)
    for line, expected in zip(printed.splitlines(), ERRORS.values(), strict=True):
        assert expected in line


def test_it_starts_the_private_daemon_and_reports_its_own_run(make_daemon, folder):
    script_run(make_daemon(), """
        import os, pickle
        before, made = dict(os.environ), []
        for trial in 1, 2:
            with gpureel.session("bench") as run:
                gpureel.count("items", trial)
                assert run.ref == f"bench@{trial}"
            made.append(pickle.loads(pickle.dumps(run)))
        assert dict(os.environ) == before
        for trial, run in enumerate(made, 1):
            report = run.report()
            assert report["counts"][0]["total"] == trial and report["energy_j"] > 0
            assert report["runs"][0]["state"] == "stopped" and not report["warnings"]
        assert gpureel.report("bench")["runs"][0]["ref"] == "bench@2"
    """, GPUREEL_SOCKET="", GPUREEL_SIMULATE="1", XDG_STATE_HOME=folder)
    wait_for(lambda: not list(folder.glob("gpureel/*/*.sock")), "the private daemon to leave")


def test_the_options_of_run_and_of_report(daemon, folder):
    script_run(daemon, """
        import contextlib, pathlib, time
        copy = pathlib.Path(sys.argv[1])
        with contextlib.suppress(KeyError), gpureel.session(
                "job", gpus=[1], labels={"lr": 0.1, "note": "a=b"}, counters=True, output=copy,
                counter_interval_s=0.01, trace="none", socket=sys.argv[2]) as run:
            gpureel.count("early", 1)
            time.sleep(0.3)
            gpureel.count("tokens", 4)
            raise KeyError
        report = run.report(per="tokens")
        about, = report["runs"]
        assert about["labels"] == {"lr": "0.1", "note": "a=b"} and about["exit_status"] == 1
        assert about["command"] == sys.orig_argv and len(report["gpus"]) == 1
        assert "compute.active" in report["gpus"][0]["metrics"] and report["per"]["total"] == 4
        assert gpureel.report(copy)["energy_j"] == report["energy_j"]
        assert run.report(start=0.05, end="150ms")["recorded_s"] == 0.1
        assert run.report(start=-0.125)["recorded_s"] == 0.125
    """, folder / "copy.reel", daemon.socket, GPUREEL_SOCKET="/absent/socket")


def test_a_library_that_is_too_old_is_told_and_reports_no_earlier_run(daemon, folder):
    daemon.ctl("run", "--session", "job", "--", "true")
    old = folder / "libgpureel.so.1"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", old], check=True, text=True,
                   input="int gpureel_open(void) { return 0; }")
    script = """if True:
        import gpureel
        with gpureel.session("job"):
            pass
        gpureel.report("job")
    """
    env = daemon.env(PYTHONPATH=PACKAGE, GPUREEL_LIBRARY=old, PATH=BUILD / "bin")
    result = subprocess.run([sys.executable, "-Bc", script], env=env, text=True,
                            capture_output=True)
    assert "older than this package" in result.stderr and "was not recorded" in result.stderr


def test_without_a_daemon_it_warns_once_and_reports_no_earlier_run(daemon):
    daemon.ctl("run", "--session", "job", "--", "true")
    script = """if True:
        import gpureel, os, sys
        for _ in range(2):
            with gpureel.session("job") as run:
                gpureel.count("items", 1)
        os.environ["GPUREEL_SOCKET"] = sys.argv[1]
        assert run.ref is None
        for ask in run.report, run.findings, lambda: gpureel.report("job"):
            try:
                ask()
            except RuntimeError as error:
                print(error)
    """
    env = daemon.env(**hosting(), PYTHONPATH=PACKAGE, GPUREEL_LIBRARY=LIBRARY,
                     GPUREEL_SOCKET="/absent/socket")
    result = subprocess.run([sys.executable, "-Bc", script, daemon.socket], env=env, text=True,
                            capture_output=True, timeout=PATIENCE_S)
    assert result.stdout.count("was not recorded") == 3, result.stderr
    line, = result.stderr.splitlines()
    assert "RuntimeWarning" in line and "/absent/socket" in line


def test_under_run_the_block_is_part_of_the_commands_run(daemon):
    daemon.ctl("run", "--session", "bench", "--", "true")
    script_record(daemon, """
        with gpureel.session("bench") as run, gpureel.range("step"):
            pass
        assert run.ref == "job@1" == gpureel.report("bench")["runs"][0]["ref"]
        assert [each["name"] for each in run.report()["ranges"]] == ["step"]
    """)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_join_the_run_or_make_their_own(daemon, folder, method):
    (folder / "work.py").write_text("""if True:
        import gpureel

        def work(name):
            gpureel.count("before", 1)
            with gpureel.session(name) as run:
                gpureel.count("inside", 1)
            gpureel.count("after", 1)
            return run
    """)
    script_run(daemon, """
        import multiprocessing, warnings, work
        warnings.simplefilter("ignore", DeprecationWarning)
        totals = lambda run: {each["name"]: each["total"] for each in run.report()["counts"]}
        with gpureel.session("job") as run:
            pool = multiprocessing.get_context(sys.argv[1]).Pool(1)
            same, unnamed, own = pool.map(work.work, ["job", None, "trial"])
        later, = pool.map(work.work, ["job"])
        pool.close(), pool.join()
        assert [each.ref for each in (same, unnamed, own, later)] == [
            "job@1", "job@1", "trial@1", "job@2"]
        assert totals(run) == {"before": 3, "inside": 2, "after": 3}
        assert totals(own) == totals(later) == {"inside": 1}
    """, method, PYTHONPATH=f"{PACKAGE}:{folder}")


def test_a_block_traces_cuda_to_its_end_and_the_next_has_its_own_run(daemon):
    script_run(daemon, """
        import ctypes
        cuda = ctypes.CDLL(sys.argv[1])
        for trial in 1, 2:
            with gpureel.session("job", trace="cuda") as run:
                cuda.cuInit(0), cuda.cudaLaunchKernel(b"trial"), cuda.cuCtxSynchronize()
            report = run.report()
            assert run.ref == f"job@{trial}" and report["dropped_events"] == 0
            assert [kernel["count"] for kernel in report["kernels"]] == [1]
    """, BUILD / "tests/cuda_tracing/libcupti.so")


def test_a_block_traces_the_interpreter_that_opened_it(daemon, folder):
    script_run(daemon, """
        import time
        def nap(): time.sleep(0.5)
        with gpureel.session("job", trace=["python"]):
            nap()
    """)
    assert "nap" in str(Recorded(daemon, "job").of("stacks"))


def test_findings_are_those_of_the_run_and_of_the_window(daemon):
    script_run(daemon, """
        import time
        def train(wait_s):
            with gpureel.session("job") as run:
                for _ in range(20):
                    with gpureel.range("step"):
                        if wait_s:
                            with gpureel.range("data"):
                                time.sleep(wait_s)
                        time.sleep(0.01)
            return run
        def waits(run, **window):
            return [each for each in run.findings(**window) if each["kind"] == "input_wait"]

        starved, fed = train(0.06), train(0)
        report = starved.report()
        middle_s = (report["steady"]["start_s"] + report["steady"]["end_s"]) / 2
        (whole,), (half,) = waits(starved), waits(starved, start=middle_s)
        assert whole in report["findings"] and waits(fed) == []
        assert 0 < half["cost_s"] < whole["cost_s"]
    """)


def test_a_program_that_waits_for_all_its_children_finds_none_of_ours(daemon):
    script_run(daemon, """
        import os
        with gpureel.session("job"):
            try:
                sys.exit(f"a child is there: {os.waitpid(-1, os.WNOHANG)}")
            except ChildProcessError:
                pass
    """)
    assert runs(daemon) == {"job@1": "stopped"}


def test_a_killed_program_still_ends_its_run_and_gets_its_copy(daemon, folder):
    env = hosting() | {"PYTHONPATH": PACKAGE, "GPUREEL_LIBRARY": LIBRARY}
    program = daemon.spawn(sys.executable, "-Bc", """if True:
        import gpureel, os, sys
        with gpureel.session("job", output=sys.argv[1]), gpureel.range("step"):
            os.kill(os.getpid(), 9)
    """, folder / "copy.reel", env=env)
    assert program.wait() == -9
    wait_for((folder / "copy.reel").exists, "the copy")
    assert [each["name"] for each in daemon.report(folder / "copy.reel")["ranges"]] == ["step"]


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.handle_starttag = lambda tag, _: self.tags.add(tag)
        self.handle_data = self.texts.append
        self.feed(text)


def test_a_run_shows_as_a_table_whose_text_stays_text(daemon):
    name = "<script>alert('$x$ &amp;')</script>"
    page = Page(json.loads(script_run(daemon, """
        import json
        with gpureel.session("job") as run, gpureel.range(sys.argv[1]):
            pass
        print(json.dumps(run._repr_html_()))
    """, name)))
    assert "table" in page.tags and "script" not in page.tags
    assert name in page.texts and "job@1 (simulated GPUs)" in page.texts
