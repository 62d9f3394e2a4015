"""The configuration file, and the limits and retention that it sets."""
import os
import subprocess
import time

import pytest

from application import Application
from from_docs import Connection
from harness import GPUREELD, now_ns, wait_for

CLEAN = "[limits]\nsessions = 5\ndisk = 20G\n[retention]\nmax_age = 30d\n"
EDQUOT = 122


def check(folder, content):
    path = folder / "gpureeld.conf"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return subprocess.run([GPUREELD, "--check-config", "--config", path], capture_output=True,
                          text=True)


@pytest.mark.parametrize("content", [
    CLEAN,
    CLEAN.replace("\n", "\r\n"),
    CLEAN.replace("\n", "\r"),
    "\ufeff" + CLEAN,
    CLEAN.upper(),
    CLEAN.rstrip(),
    CLEAN.replace("\n", " \t\n\n    ").replace("[", "[ ").replace("]", " ]"),
    CLEAN.replace(" ", ""),
    CLEAN.replace(" ", "\u00a0"),
    CLEAN.replace("20G", "20 GiB").replace("30d", "720 h"),
    CLEAN.replace("20G", '"20480mb"'),
    CLEAN.replace("\n", "  # why\n; " + "and more " * 100 + "\n"),
])
def test_a_file_as_people_save_it_reads_like_a_clean_one(folder, content):
    checked = check(folder, content)
    assert checked.returncode == 0, checked.stderr
    assert {"sessions = 5", "disk = 20G", "max_age = 2592000s",
            "max_size = off"} < set(checked.stdout.splitlines())


def test_what_check_config_prints_is_a_configuration(folder):
    printed = check(folder, CLEAN + "[access]\nadmin_group = ROOT\n").stdout
    assert "admin_group = 0" in printed and check(folder, printed).stdout == printed


@pytest.mark.parametrize("content, line, words", [
    ("[limits]\n\nsesions = 1\n", 3, "did you mean 'sessions'"),
    ("sessions = 1\n", 1, "move it under [limits]"),
    ("[limit]\r\nsessions = 1\r\n", 2, "move it under [limits]"),
    ("[limits]\nsessions = 1\nSESSIONS = 2\n", 3, "on line 2 too"),
    ("[limits]\nsessions\nnonsense = 1\n", 2, "key = value"),
    ("[limits\n", 1, "[section]"),
    ("[limits]\ndisk = " + "1" * 500, 2, "too long"),
    ("[access]\nadmin_group = no-such-group\n", 2, "groupadd"),
    ("[retention]\nmax_age = 30\n", 2, "needs a unit"),
    ("[retention]\nmax_age = 2 weeks\n", 2, "unknown unit 'weeks' in '2weeks'; the units are"),
    ("[retention]\nmax_age = 6 months\n", 2, "'6months'; the units are"),
    ("[retention]\nmax_age = 30 days\n", 2, "did you mean 'd'"),
    *((f"[limits]\nsessions = {value}\n", 2, "whole number")
      for value in ("0", "-1", "", "1,000", "1.000", "1 000", "1e3", "0x10", "many", "9" * 30)),
    *((f"[limits]\ndisk = {value}\n", 2, "such as 500M") for value in ("20X", "G", "1,5G", "off")),
    ("[limits]\ndisk = 100\n", 2, "100G, 100M, 100K or 100B"),
    *((f"[retention]\nmax_age = {value}\n", 2, "minutes or months")
      for value in ("6M", "6m", "6 M", "'6m'", "1.5M", "6m15d", "1d6m", "6m # months")),
    *((f"[retention]\nmax_age = {value}\n", 2, "12h or 30d")
      for value in ("30 # days", "1.5", "1y", "6mo", "2w", "6Ms", "1,5d", "-1d", "1 0d", "1. 5d",
                    "P6M", "1e3d", "never", "9" * 30 + "d")),
    *((f"[retention]\nmax_size = {value}\n", 2, "needs a unit")
      for value in ("100", "010", "100 # GB", "52428800")),
    *((f"[retention]\nmax_size = {value}\n", 2, "such as 500M")
      for value in ("1.5", "1,5G", "10%", "1 000M", "-1", "10Gbit", "9" * 12 + "T")),
    ("[retention]\nmax_size = 1.500M\n", 2, "thousands or decimals"),
    ("[retention]\nmax_age = 1.000d\n", 2, "thousands or decimals"),
    ("[limits]\n".encode("utf-16"), 1, "save it as UTF-8"),
])
def test_a_bad_line_names_file_line_and_cause(folder, content, line, words):
    checked = check(folder, content)
    assert checked.returncode == 1
    assert f"gpureeld.conf:{line}: " in checked.stderr and words in checked.stderr


@pytest.mark.parametrize("key, spellings", [
    ("max_age", {"6min": "360s", "6 MIN": "360s", "1h30m": "5400s", "5m30s": "330s", "2H": "7200s",
                 "1d 12h": "129600s", "1.5d": "129600s", "010d": "864000s", "0": "off"}),
    ("max_size", {"100m": "100M", "10Gb": "10G", "1.5G": "1536M", "0.125G": "128M", "010G": "10G",
                  "100B": "100B", "53687091200": "50G", "0": "off"}),
])
def test_clear_spellings_of_retention_are_taken(folder, key, spellings):
    for typed, meant in spellings.items():
        printed = check(folder, f"[retention]\n{key} = {typed}\n").stdout
        assert f"{key} = {meant}" in printed.splitlines()
        assert check(folder, printed).stdout == printed


@pytest.mark.parametrize("line", ["[retention]\nmax_age = 6M", "[retention]\nmax_size = 100",
                                  "[limits]\ndisk = 100"])
def test_an_unclear_value_deletes_nothing_and_stops_no_job(make_daemon, line):
    daemon = make_daemon().configure("").start()
    make_runs(daemon, {"older": 2, "newer": 1})
    daemon.configure(f"{line}\n[limits]\nruns = 3\n")
    assert len(daemon.states()) == 2
    daemon.stop()
    daemon.start().ctl("run", "--", "true")
    assert f"gpureeld.conf:2: {line.split()[1]} keeps its default" in daemon.log()
    assert len(daemon.states()) == 3 and "`runs`" in daemon.ctl("start", "more", status=1).stderr


def test_a_named_file_must_exist(folder):
    refused = subprocess.run([GPUREELD, "--config", folder / "missing"], capture_output=True)
    assert refused.returncode == 1 and b"missing: No such file" in refused.stderr


def test_a_reload_applies_and_a_bad_one_keeps_the_old_settings(make_daemon):
    daemon = make_daemon().configure("[limits]\nsessions = 1\n").start()
    daemon.ctl("start", "one")
    assert "`sessions`" in daemon.ctl("start", "two", status=1).stderr

    daemon.configure("[limits]\nsessions = 9\ndisk = lots\n")
    assert "gpureeld.conf:3: disk" in daemon.log()
    daemon.ctl("start", "two", status=1)
    daemon.configure("[limits]\nsessions = 2\n").ctl("start", "two")
    daemon.ctl("stop", "one")
    daemon.ctl("start", "three")


def test_the_limit_on_stored_runs(make_daemon):
    daemon = make_daemon().configure("[limits]\nruns = 2\n").start()
    for _ in range(2):
        daemon.ctl("run", "--session", "job", "--", "true")
    assert "`runs`" in daemon.ctl("start", "job", status=1).stderr
    daemon.ctl("rm", "job@1")
    daemon.ctl("start", "job")
    daemon.reel("job", 2).unlink()
    daemon.ctl("start", "other")


def test_the_limit_on_connections(make_daemon):
    daemon = make_daemon().configure("[limits]\nconnections = 2\n").start()
    with Connection(daemon.socket), Connection(daemon.socket):
        with Connection(daemon.socket, hello=False) as third:
            assert third.receive()["code"] == "limit"
        assert "`connections`" in daemon.ctl("list", status=1).stderr
    wait_for(lambda: daemon.ctl("list", status=None).returncode == 0)


def test_the_limit_on_mapped_memory(make_daemon):
    daemon = make_daemon().configure("[limits]\nmapped_memory = 100M\n").start()
    first, second = Application(daemon).join("one"), Application(daemon)
    second.open("two", expect=-EDQUOT)
    first.close()
    second.join("two")
    assert daemon.states() == {"one@1": "stopped", "two@1": "recording"}


def test_events_past_the_rate_wait_in_their_ring(make_daemon):
    daemon = make_daemon().configure("[limits]\nevent_rate = 2000\n").start()
    app = Application(daemon).join("job")
    began = now_ns()
    app.ranges("step", 5000)
    app.finish()
    report = daemon.wait_stopped("job@1")
    assert now_ns() - began > 1.4e9
    assert (report["ranges"][0]["count"], report["dropped_events"]) == (5000, 0)


def make_runs(daemon, ages_in_days):
    for name, days in ages_in_days.items():
        daemon.ctl("run", "--session", name, "--", "true")
        then = time.time() - days * 86400
        os.utime(daemon.reel(name), (then, then))


def test_retention_is_off_until_configured_and_spares_live_runs(make_daemon):
    daemon = make_daemon().configure("").start()
    make_runs(daemon, {"ancient": 4000, "recent": 29})
    daemon.ctl("start", "live", "--start-paused")
    daemon.configure("[limits]\nsessions = 9\n")
    assert len(daemon.states()) == 3

    os.utime(daemon.reel("live"), (0, 0))
    daemon.configure("[retention]\nmax_age = 30d\n")
    assert daemon.states() == {"live@1": "paused", "recent@1": "stopped"}


def test_a_run_goes_when_it_comes_of_age(make_daemon):
    daemon = make_daemon().configure("[retention]\nmax_age = 1s\n").start()
    daemon.ctl("start", "job")
    daemon.ctl("stop", "job")
    wait_for(lambda: not daemon.reel("job").exists())
    daemon.ctl("start", "job")
    assert daemon.states() == {"job@2": "recording"}


def test_retention_by_size_takes_the_oldest_and_never_the_newest(make_daemon):
    daemon = make_daemon().configure("").start()
    make_runs(daemon, {"b": 3, "a": 2, "c": 1})
    size = sum(daemon.reel(name).stat().st_size for name in "ac")
    daemon.configure(f"[retention]\nmax_size = {size}B\n")
    assert list(daemon.states()) == ["a@1", "c@1"]

    daemon.configure("[retention]\nmax_size = 1B\n").ctl("start", "live")
    daemon.ctl("run", "--session", "d", "--", "true")
    assert daemon.states() == {"d@1": "stopped", "live@1": "recording"}


def test_retention_copes_with_runs_that_end_together(make_daemon):
    daemon = make_daemon().configure("[retention]\nmax_size = 1B\n").start()
    job = daemon.spawn("cat")
    with Connection(daemon.socket) as client:
        for number in range(40):
            client.ok(type="open", origin="start", name=f"job{number}", until_pid=job.pid,
                      options={"metrics": "busy"})
    job.communicate()
    wait_for(lambda: list(daemon.states().values()) == ["stopped"], "one run to be left")
