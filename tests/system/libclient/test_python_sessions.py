"""The Python package's sessions, states, reports and errors."""
import pytest

from python_scripts import script_record, script_run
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


def test_a_stop_from_outside_raises_nothing(daemon):
    script_run(daemon, """
        import errno, subprocess
        with gpureel.session("job"):
            subprocess.run([gpureel._report._tool(), "stop", "job"], capture_output=True)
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
        gpureel.report("job")
        sys.exit("it reported")
    except FileNotFoundError as error:
        assert "add it to PATH" in str(error)
    """, GPUREEL_LIBRARY="/absent")
    assert runs(daemon) == {}


ERRORS = {
    "enter('my job')": "ValueError: 'my job' cannot name a session: a name is 1 to 128",
    "enter('a.reel')": "ValueError: 'a.reel' cannot name a session",
    "enter(interval_s=1e9)": "ValueError: interval_s=1000000000.0 is not between 0.001 and 3600",
    "enter(metrics='powr')": "cannot select metrics='powr' (see 'gpureel metrics')",
    "enter(gpus='9')": "cannot select gpus='9' (see 'gpureel gpus')",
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
