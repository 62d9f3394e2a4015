"""The command line itself: help, and what bad usage is told. None of it needs a daemon."""
import os
import re
import shlex
import socket
import subprocess

import pytest

from harness import GPUREEL, PATIENCE_S, clean_environment


@pytest.fixture
def nobody(make_daemon):
    """A socket at which no daemon listens."""
    return make_daemon()


def test_every_verb_has_help_whose_examples_are_good_usage(nobody, folder):
    overview = nobody.ctl("--help").stdout
    verbs = re.findall(r"^  ([a-z]+) ", overview.split("Verbs:")[1].split("\n\n")[0], re.M)
    assert {"gpus", "metrics", "doctor", "run", "start", "pause", "resume", "mark", "stop", "set",
            "list", "rm"} <= set(verbs)
    for verb in verbs:
        text = nobody.ctl(verb, "--help").stdout
        assert text.startswith(f"Usage: gpureel {verb} ") and "--json" in text
        assert max(map(len, text.splitlines())) <= 100
        examples = re.findall(rf"gpureel ({verb}\b(?:'.*?'|[^|>\n])*)", text.split("Example:")[1])
        assert examples
        for example in examples:
            result = subprocess.run([GPUREEL, *shlex.split(example, comments=True)], cwd=folder,
                                    env=nobody.env(PATH=folder), capture_output=True, text=True)
            assert result.returncode not in (2, 125), result.stderr


def test_version(nobody):
    assert nobody.ctl("--version").stdout == f"gpureel {nobody.json('--version')['version']}\n"


@pytest.mark.parametrize("line, words", [
    ("", ["verb is missing"]),
    ("puase a", ["'puase'", "'pause'"]),
    ("start a --intervall 1s", ["'--intervall'", "'--interval'"]),
    ("--jsno list", ["'--jsno'", "'--json'"]),
    ("start a --interval 10sec", ["'sec'", "mean 's'"]),
    ("start a --interval=5mss", ["'mss'", "mean 'ms'"]),
    ("start a --interval 100", ["'100' needs a unit"]),
    ("start a --interval 0", ["between 1.00 ms and 1h"]),
    ("start a --interval --join", ["needs a value"]),
    ("start a --join=yes", ["takes no value"]),
    ("start a --label team", ["'team'", "KEY=VALUE"]),
    ("start a --until-pid me", ["'me'"]),
    ("start a/b", ["'a/b'", "letters, digits"]),
    ("--join start a", ["after the verb"]),
    ("set a --start-paused", ["'set' has no option"]),
    ("set a", ["nothing to set"]),
    ("pause a@all", ["one run"]),
    ("rm a@0", ["'a@0'"]),
    ("mark a", ["NAME TEXT"]),
    ("mark a two words", ["'words'"]),
    ("'\x1b[2J'", [r"'\x1b[2J'"]),
])
def test_bad_usage_is_named(nobody, line, words):
    result = nobody.ctl(*shlex.split(line), status=2)
    assert result.stdout == "" and len(result.stderr.splitlines()) == 1
    assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize("folder_in_run, advised", [("systemd/system", True), ("secrets", False)])
def test_systemctl_is_advised_only_where_systemd_runs(make_daemon, folder_in_run, advised):
    daemon = make_daemon(simulate=0).start()
    daemon.wrapper = ["unshare", *(["--map-root-user"] if os.geteuid() else []), "--mount", "sh",
                      "-ec", 'mount -n -t tmpfs none /run; mkdir -p /run/"$0"; exec "$@"',
                      folder_in_run]
    absent = daemon.ctl("list", "--socket", "/run/gpureel/control.sock", status=1).stderr
    assert ("systemctl start" in absent, "DaemonSet" in absent) == (advised, not advised)
    if not daemon.json("gpus"):
        simulate = daemon.ctl("gpus").stderr
        assert "--simulate 2" in simulate and ("systemctl edit" in simulate) == advised


def test_a_named_socket_is_never_replaced_by_a_private_daemon(nobody, folder):
    env = {"XDG_STATE_HOME": folder / "state", "GPUREEL_SIMULATE": 1}
    assert f"no daemon listens at {nobody.socket}" in nobody.ctl("list", status=1, env=env).stderr
    other = folder / "other.sock"
    assert str(other) in nobody.ctl("list", "--socket", other, status=1, env=env).stderr
    assert not (folder / "state").exists()


@pytest.mark.parametrize("answer, words", [(b"HTTP/1.1 400\r\n", "not a gpureel daemon"),
                                           (b"\0\0\0\1\x80", "not a gpureel daemon"),
                                           (b"\0\0\0\x09\x81", "hung up")])
def test_something_else_at_the_socket(nobody, answer, words):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.settimeout(PATIENCE_S)
        listener.bind(str(nobody.socket))
        listener.listen()
        tool = nobody.spawn(GPUREEL, "list", stderr=subprocess.PIPE)
        with listener.accept()[0] as peer:
            peer.sendall(answer)
    assert words in tool.communicate()[1] and tool.returncode == 1


def test_output_that_is_lost_is_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([GPUREEL, "--version"], env=clean_environment(), stdout=full,
                                stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "No space left" in result.stderr
