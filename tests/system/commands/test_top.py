"""gpureel top, in a real terminal and in a pipe."""
import contextlib
import re
import shlex
import signal
import subprocess

import pytest

import sim_signals
from application import Application
from harness import GPUREEL, children_of, clean_environment, now_ns, wait_for
from newcomer import Newcomer
from users import ALICE, User, needs_root

BARS = "[▁-█]"
COLOUR = r"\x1b\[(\d+;)*(3[0-7]|38|9[0-7])[;m]"
HOSTILE = "\x1b]0;owned\x07\x1b[2J\n日本\u202e".encode() + b"\xff"


class Terminal:
    """`gpureel top` in a tmux of its own. Its exit status and the terminal's modes follow it."""

    def __init__(self, socket, env, *args, wrapper=()):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", socket]
        script = ('before=$(stty -g); trap : INT; "$@"; status=$?; '
                  '[ "$before" = "$(stty -g)" ] && echo "exit $status, modes kept"; read -r _')
        command = map(str, ["exec", "sh", "-c", script, "sh", *wrapper, GPUREEL, "top", *args])
        self.run("new-session", "-d", "-x", 80, "-y", 24, shlex.join(command),
                 env={"LC_ALL": "C.UTF-8", "NO_COLOR": "", "SHELL": "/bin/sh"} | env)

    def run(self, *args, env=None):
        return subprocess.check_output([*self.tmux, *map(str, args)], env=env, encoding="utf-8")

    def press(self, *keys):
        self.run("send-keys", *keys)

    def screen(self, *options):
        return self.run("capture-pane", "-p", *options)

    def wait(self, *patterns):
        """Gives the first screen that matches them all."""
        def matching():
            self.last = self.screen()
            return all(re.search(each, self.last, re.MULTILINE) for each in patterns) and self.last
        try:
            return wait_for(matching)
        except AssertionError:
            pytest.fail(f"no {patterns} in\n{self.last}")

    def quit(self, key="q", status=0):
        self.press(key)
        assert "SESSION" not in self.wait(f"^exit {status}, modes kept")


@pytest.fixture
def terminal(folder):
    made = []

    def make(env, *args, **options):
        made.append(Terminal(folder / f"tmux{len(made)}", env, *args, **options))
        return made[-1]
    yield make
    for each in made:
        each.run("kill-server")


def test_it_shows_gpus_processes_and_ranges_and_steers_the_selected_session(
        make_daemon, faults, terminal):
    daemon = make_daemon(env=faults.env).start()
    daemon.ctl("start", "first")
    app = Application(daemon).join("job")
    app.push("backward")
    faults.set(f"process 1 {app.process.pid} {3 << 30} 0.25")
    top = terminal(daemon.env())
    top.wait("2 simulated GPUs", r"^  1  Simulated GPU +\d+% +\d+/420 W +[\d.]+/33 GiB +\d+°C",
             f"busy .*{BARS} +power .*{BARS}$",
             rf"application +{app.process.pid} +1 +25% +3.00 GiB",
             "^> first@1 .* recording", "^  job@1 .* backward$", "q quit")
    assert re.search(COLOUR, top.screen("-e"))

    top.press("Down", "p")
    top.wait("^> job@1 .* paused")
    assert daemon.states() == {"first@1": "recording", "job@1": "paused"}
    top.press("r", "m", "no", "Escape")
    top.wait("^> job@1 .* recording", "q quit")
    top.press("m", "quip é日😀x", "BSpace")
    top.wait("^Mark job@1: quip é日😀$")
    top.press("Enter")
    top.wait("job@1 is marked")
    assert [mark["text"] for mark in daemon.report("job")["marks"]] == ["quip é日😀"]

    app.finish()
    wait_for(lambda: "job@1 " not in top.screen().replace("job@1 is", ""))
    top.press("p")
    top.wait("no live session is selected")
    assert daemon.states()["first@1"] == "recording"

    faults.set(f"event 0 {now_ns()} 79")
    top.wait("sim-0: xid 79")
    faults.set("vanish 1", "set 0 link.active 3")
    top.wait(r"^  1  Simulated GPU  [a-z]", "^GPU 0: xid 79: .*; a link to other GPUs went down")
    top.quit()


def test_it_fits_any_size(make_daemon, terminal):
    daemon = make_daemon(simulate=8).start()
    for number in range(6):
        daemon.ctl("start", f"s{number}", "--metrics", "busy")
    top = terminal(daemon.env())
    top.wait("BUSY LATELY", f"^  7  .*{BARS}.* MHz", "^  s5@1")

    def resize(columns, lines, *patterns):
        top.run("resize-window", "-x", columns, "-y", lines)
        return top.wait(*patterns)

    resize(132, 50, r"^gpureel.{116} \d\d:\d\d:\d\d$", "^  7  Simulated GPU", "power ")
    top.press(*["j"] * 9)
    assert "CLOCK" not in resize(50, 12, "of 8$", "of 6$", "^> s5@1", r"^p pause.*\n\Z")
    resize(2, 2, r"\A.?.?\n.?.?\n\Z")
    resize(80, 24, "^  7  .* MHz", "^  s0@1", "^> s5@1")
    top.quit("C-c", status=1)


@pytest.mark.parametrize("locale, shown", [("C.UTF-8", "日本"), ("C", r"\?\?")])
def test_names_stay_text_in_any_locale_and_without_colour(daemon, terminal, locale, shown):
    app = Application(daemon).join("job")
    app.push(HOSTILE + b"w" * 200)
    top = terminal(daemon.env(LC_ALL=locale, NO_COLOR=1))
    top.wait(r"^> job@1 .*\\x1b\]0;owned.*[…~]$")
    top.run("resize-window", "-x", 160, "-y", 24)
    screen = top.wait(rf"^> job@1 .*\\n{shown}\S*\\xffw+[…~]$", "power .*[▁-█_.=#-]$")
    assert screen.isascii() == (locale == "C")
    assert not re.search(COLOUR, top.screen("-e"))
    assert "owned" not in top.run("display-message", "-p", "#{pane_title}")
    top.quit()


def test_it_outlives_a_daemon_that_stalls_or_goes_away(daemon, terminal):
    daemon.ctl("start", "night")
    top = terminal(daemon.env())
    top.wait("^> night@1", r"\d+/400 W")
    daemon.process.send_signal(signal.SIGSTOP)
    top.wait("^Waiting for the daemon", r"^  0  Simulated GPU( +-){6}$")
    daemon.kill()
    assert "night" not in top.wait("^Reconnecting: no daemon listens")
    daemon.start()
    top.wait("^> night@1", r"\d+/400 W")
    top.run("respawn-pane", "-k", "cat")
    daemon.ctl("stop", "night")
    wait_for(lambda: not children_of(daemon.process.pid), "top to end with its terminal")


def test_a_failure_to_start_is_a_plain_message(daemon, terminal):
    terminal(daemon.env(), "--socket", "/dev/null/none").wait("cannot reach", "^exit 1, modes kept")
    top = terminal(daemon.env())
    top.wait("None is live")
    unheard = "TERM=unheard LSAN_OPTIONS=detect_leaks=0"  # a newterm that fails leaks, in ncurses
    top.run("respawn-pane", "-k", f"{unheard} {GPUREEL} top; TERM=dumb {GPUREEL} top; cat")
    top.wait("no terminal is known as 'unheard'", "^  1  Simulated GPU")


def test_it_starts_a_private_daemon(terminal, folder, host):
    with contextlib.closing(Newcomer(folder, host)) as user:
        env = clean_environment(GPUREEL_SIMULATE=3, HOME=user.home, XDG_STATE_HOME="")
        top = terminal(env, wrapper=user.wrapper)
        top.wait("3 simulated GPUs", r"\d+/440 W")
        top.quit()


@needs_root
def test_an_administrator_steers_the_right_users_session(daemon, terminal):
    daemon.ctl("start", "train")
    alice = User(daemon, ALICE)
    alice.ctl("start", "train")
    top = terminal(daemon.env(), "--user", str(ALICE))
    assert "root" not in top.wait(f"^> train@1 +{ALICE}")
    top.press("p")
    top.wait("^> train@1 .* paused")
    assert {run["user"]: run["state"] for run in daemon.json("list")}["root"] == "recording"
    top.quit()


def test_a_pipe_gets_one_snapshot(make_daemon, faults):
    daemon = make_daemon(env=faults.env).start()
    app = Application(daemon).join("job")
    app.push(HOSTILE)
    faults.set(f"process 1 {app.process.pid} 1e9 0.25", "sentinel 0 temperature")
    before = now_ns()
    found = wait_for(lambda: (each := daemon.json("top"))["processes"] and
                     each["sessions"][0]["range"] and
                     "temperature" in each["gpus"][0]["absent"] and each)
    powers = [sim_signals.level("power", 1, t) for t in range(before - 10**9, now_ns(), 10**7)]
    assert min(powers) - 1 <= found["gpus"][1]["metrics"]["power"] <= max(powers) + 1
    assert found["gpus"][1]["absent"] == {} and found["gpus"][1]["metrics"]["power.limit"] == 420
    assert "temperature" not in found["gpus"][0]["metrics"] and found["simulated"]
    assert found["processes"] == [{"pid": app.process.pid, "name": "application", "gpu": "sim-1",
                                   "metrics": {"process.busy": 0.25, "process.memory": 1e9}}]
    assert found["sessions"][0]["range"] == HOSTILE.decode(errors="backslashreplace")

    text = daemon.ctl("top").stdout
    assert all(line.isprintable() for line in text.split("\n"))
    assert re.search(r"simulated GPUs\n.*/420 W.*application.*job@1 .*\\x1b", text, re.DOTALL)
