"""A command under `gpureel run` has the terminal as it would without it. Each test types the same
lines into an interactive shell, once without `run` and once with it."""
import contextlib
import fcntl
import os
import re
import select
import signal
import sys
import termios
import time
from pathlib import Path

import pytest

from harness import GPUREEL, PATIENCE_S, wait_for
from process_state import GONE, wait_state

CTRL_C, CTRL_Z = "\x03", "\x1a"
PROMPT = "outer> "
PYTHON = f"{sys.executable} -S"

SCRIPTS = {
    "ask": 'echo "asking $$."; read -r line; echo "got <$line>"',
    "pager": 'read -r first; read -r key </dev/tty; echo "paged <$first> <$key>"; cat',
    "gate": 'echo "waiting $$."; read -r line <fifo; exec "$@"',
    "leader.py": "import os\nos.setpgrp()\nprint('front', os.tcgetpgrp(0) == os.getpgrp())",
}


class Shell:
    def __init__(self, daemon, folder, run):
        for name, text in SCRIPTS.items():
            (folder / name).write_text(text + "\n")
        self.fifo = folder / "fifo"
        os.mkfifo(self.fifo)
        self.keyboard, terminal = os.openpty()
        self.unread = ""
        self.process = daemon.spawn(
            "bash", "--norc", "--noediting", "-i", stdin=terminal, stdout=terminal, stderr=terminal,
            cwd=folder, env={"PS1": PROMPT, "RUN": run, "HISTFILE": "", "LC_ALL": "C"},
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        os.close(terminal)
        self.expect(PROMPT)

    def type(self, keys, then=""):
        os.write(self.keyboard, keys.encode())
        return self.expect(then)

    def expect(self, pattern):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := re.search(pattern, self.unread, re.S)):
            left = max(0, deadline - time.monotonic())
            assert select.select([self.keyboard], [], [], left)[0], (pattern, self.unread)
            self.unread += os.read(self.keyboard, 4096).decode()
        self.unread = self.unread[found.end():]
        return found

    def ask(self, line):
        """Gives the pid of the script that waits for input."""
        return int(self.type(f"{line}\n", r"(?:asking|waiting) (\d+)\.")[1])

    def answer(self):
        self.type("text\n", f"got <text>.*{PROMPT}")
        assert self.status() == 0

    def status(self):
        return int(self.type("echo status $?.\n", rf"status (\d+)\..*{PROMPT}")[1])

    def foreground(self):
        self.type("fg\n")
        wait_for(lambda: os.tcgetpgrp(self.keyboard) != self.process.pid)

    def close(self):
        os.close(self.keyboard)
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(ProcessLookupError):
                if os.getsid(int(path.name)) == self.process.pid:
                    os.kill(int(path.name), signal.SIGKILL)


@pytest.fixture(params=["", f"{GPUREEL} run --"], ids=["plain", "run"])
def shell(request, daemon, folder):
    with contextlib.closing(Shell(daemon, folder, request.param)) as made:
        yield made


@pytest.mark.parametrize("line", ["$RUN sh ask", "$RUN timeout 100 sh ask", "$RUN sh ask | cat",
                                  "$RUN timeout 100 sh ask | cat", "sh -c '$RUN sh ask; exit'"])
def test_input_ctrl_z_and_ctrl_c_reach_the_command(shell, line):
    pid = shell.ask(line)
    wait_for(lambda: os.tcgetpgrp(shell.keyboard) == os.getpgid(pid))
    wait_state(pid, "S")
    shell.type(CTRL_Z, f"Stopped.*{PROMPT}")
    wait_state(pid, "T")
    shell.foreground()
    shell.answer()

    pid = shell.ask(line)
    wait_for(lambda: os.tcgetpgrp(shell.keyboard) == os.getpgid(pid))
    wait_state(pid, "S")
    shell.type(CTRL_C, PROMPT)
    wait_state(pid, *GONE)


def test_a_new_process_group_is_in_the_foreground_at_once(shell):
    shell.type(f"$RUN {PYTHON} leader.py\n", "front True")


def test_pdb_and_a_program_that_ignores_ctrl_z_keep_the_terminal(shell):
    program = "import signal; signal.signal(signal.SIGTSTP, signal.SIG_IGN); breakpoint(); pass"
    shell.type(f"$RUN {PYTHON} -c '{program}'\n", r"\(Pdb\)")
    shell.type(CTRL_Z)
    shell.type("p 6 * 7\n", "42")
    assert "Stopped" not in shell.type("c\n", f".*{PROMPT}")[0]


@pytest.mark.parametrize("pipe", ["", "| cat"])
def test_a_shell_as_the_command_has_jobs_and_can_suspend_itself(shell, pipe):
    shell.type(f"PS1=inn''er: $RUN bash --norc --noediting {pipe}\n", "inner:")
    shell.ask("sh ask")
    shell.type(CTRL_Z, "Stopped.*inner:")
    shell.type("suspend\n", f"Stopped.*{PROMPT}")
    shell.type("fg\n", "inner:")
    shell.type("fg\n", "sh ask")
    shell.type("text\n", "got <text>")
    shell.type("exit 0\n", PROMPT)


@pytest.mark.parametrize("wrapper", ["", "timeout 100"])
def test_a_background_job_gets_the_terminal_only_by_fg(shell, wrapper):
    shell.ask(f"$RUN {wrapper} sh gate sh ask &")
    assert shell.status() == 0
    shell.foreground()
    shell.fifo.write_text("\n")
    shell.answer()


def test_bg_continues_the_command_until_it_reads(shell):
    pid = shell.ask("set -b; $RUN sh gate sh ask")
    shell.type(CTRL_Z, f"Stopped.*{PROMPT}")
    shell.type("bg\n", PROMPT)
    wait_state(pid, "S")
    shell.fifo.write_text("\n")
    shell.expect("Stopped")
    shell.foreground()
    shell.answer()


@pytest.mark.parametrize("wrapper", ["", "timeout 100"])
def test_both_ends_of_a_pipeline_can_read_the_terminal(shell, wrapper):
    shell.type(f"$RUN {wrapper} sh -c 'echo page; sh gate sh ask' | sh pager\n")
    shell.type("key\n", "paged <page> <key>.*waiting")
    shell.fifo.write_text("\n")
    shell.expect("asking")
    shell.answer()
    shell.type(f"head -1 | $RUN {wrapper} sh ask\n", "asking")
    shell.answer()


def test_signals_to_the_job_reach_the_commands_children(shell):
    for name in ("TERM", "KILL"):
        pid = shell.ask("$RUN sh -c 'sh gate; exit'")
        shell.type(CTRL_Z, f"Stopped.*{PROMPT}")
        shell.type("bg\n", PROMPT)
        wait_state(pid, "S")
        shell.type("kill -STOP %%\n", PROMPT)
        wait_state(pid, "T")
        shell.type(f"kill -{name} %%; kill -CONT %%\n", PROMPT)
        wait_state(pid, *GONE)


def test_ctrl_c_ends_a_loop_and_a_script(shell):
    for line in ("for i in 1 2; do $RUN sh ask; done", "bash -c '$RUN sh ask; $RUN sh ask; exit'"):
        shell.ask(line)
        shell.type(CTRL_C, PROMPT)
        assert shell.status() == 128 + signal.SIGINT


def test_the_terminals_modes_are_reset_after_a_killed_command(shell):
    shell.type("$RUN sh -c 'stty -echo; kill -9 $$'\n", PROMPT)
    assert termios.tcgetattr(shell.keyboard)[3] & termios.ECHO
