"""`gpureel run` leaves its command what it would have had without it."""
import fcntl
import os
import signal
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from harness import GPUREEL, PATIENCE_S, children_of, wait_for
from process_state import GONE, wait_state

# Prints each signal's name, and whether its parent sent it, until SIGUSR2.
LISTENER = [sys.executable, "-S", "-c", """
import os, signal
awaited = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", os.isatty(0) and os.tcgetpgrp(0) == os.getpgrp(), flush=True)
while (info := signal.sigwaitinfo(awaited)).si_signo != signal.SIGUSR2:
    print(signal.Signals(info.si_signo).name, info.si_pid == os.getppid(), flush=True)
"""]


def end(job):
    """What else the listener heard. A forwarded signal with a lower number would come first."""
    job.send_signal(signal.SIGUSR2)
    rest = job.communicate(timeout=PATIENCE_S)[0]
    assert job.returncode == 0
    return rest


def test_signals_sent_to_run_reach_the_command(daemon):
    job = daemon.spawn(GPUREEL, "run", *LISTENER)
    job.stdout.readline()
    for name in "TERM HUP INT QUIT USR1 XCPU URG ALRM VTALRM PROF IO PWR WINCH RTMIN RTMAX".split():
        job.send_signal(signal.Signals[f"SIG{name}"])
        assert job.stdout.readline() == f"SIG{name} True\n"
    assert end(job) == ""


def test_a_signal_to_the_group_reaches_the_command_once(daemon):
    job = daemon.spawn(GPUREEL, "run", *LISTENER, start_new_session=True)
    job.stdout.readline()
    for name in ("SIGTERM", "SIGUSR1", "SIGRTMIN"):
        os.killpg(job.pid, signal.Signals[name])
        assert job.stdout.readline() == f"{name} False\n"
        job.send_signal(signal.SIGRTMAX)
        assert job.stdout.readline() == "SIGRTMAX True\n"
    assert end(job) == ""


def test_a_signal_to_every_gpureel_process_reaches_the_command(daemon):
    """As from pkill or pidof, which go through them in opposite orders."""
    job = daemon.spawn(GPUREEL, "run", *LISTENER)
    job.stdout.readline()
    _, watcher = children_of(job.pid)
    for order in (1, -1):
        for pid in [job.pid, watcher, *children_of(watcher)][::order]:
            os.kill(pid, signal.SIGTERM)
        assert job.stdout.readline() == "SIGTERM True\n"
    assert end(job) == ""


@pytest.mark.parametrize("wrapper", [[], ["timeout", "100"]])
@pytest.mark.parametrize("fatal", [signal.SIGTERM, signal.SIGKILL])
def test_a_launcher_can_suspend_and_kill_the_group(daemon, wrapper, fatal):
    job = daemon.spawn(GPUREEL, "run", *wrapper, "sh", "-c", "sleep 100 & echo $!; wait",
                       process_group=0)
    worker = int(job.stdout.readline())
    for stop in (signal.SIGSTOP, signal.SIGTSTP):
        os.killpg(job.pid, stop)
        wait_state(worker, "T")
        assert os.waitid(os.P_PID, job.pid, os.WSTOPPED).si_status == stop
        os.killpg(job.pid, signal.SIGCONT)
        wait_state(worker, "S")
    os.killpg(job.pid, fatal)
    wait_state(worker, *GONE)


def test_a_job_goes_on_after_each_of_its_processes_was_stopped_and_continued(daemon):
    """As Slurm suspends a job. The watcher here gets to see that its probe is still stopped."""
    job = daemon.spawn(GPUREEL, "run", "timeout", "100", "sh", "-c", "echo; read line",
                       process_group=0)
    job.stdout.readline()
    command, watcher = children_of(job.pid)
    (probe,) = children_of(watcher)
    for pid in (job.pid, command, watcher, probe):
        os.kill(pid, signal.SIGSTOP)
        wait_state(pid, "T")
    for pid in (job.pid, command, watcher):
        os.kill(pid, signal.SIGCONT)
    wait_state(*children_of(command), "T")
    os.kill(probe, signal.SIGCONT)
    job.communicate("\n", timeout=PATIENCE_S)
    assert job.returncode == 0


def test_run_is_stopped_for_as_long_as_its_command(daemon):
    job = daemon.spawn(GPUREEL, "run", "sh", "-c", "echo $$; read line")
    command = int(job.stdout.readline())
    for ending in (lambda: job.send_signal(signal.SIGCONT),
                   lambda: os.kill(command, signal.SIGCONT)):
        os.kill(command, signal.SIGSTOP)
        wait_state(job.pid, "T")
        ending()
        wait_state(command, "S")
        wait_state(job.pid, "S")
    os.kill(command, signal.SIGSTOP)
    wait_state(job.pid, "T")
    os.kill(command, signal.SIGKILL)
    assert job.wait(PATIENCE_S) == 128 + signal.SIGKILL


def test_the_command_outlives_a_run_that_alone_is_killed(daemon):
    job = daemon.spawn(GPUREEL, "run", "timeout", "100", "sh", "-c", "echo; read line; echo alive",
                       process_group=0)
    job.stdout.readline()
    _, watcher = children_of(job.pid)
    job.kill()
    wait_state(watcher, *GONE)
    assert job.communicate("\n", timeout=PATIENCE_S)[0] == "alive\n"


def run_on_a_terminal(daemon, *command):
    keyboard, terminal = os.openpty()
    job = daemon.spawn(GPUREEL, "run", *command, stdin=terminal, start_new_session=True,
                       preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.close(terminal)
    return keyboard, job


def test_ctrl_c_comes_once_and_a_hang_up_comes_at_all(daemon):
    keyboard, job = run_on_a_terminal(daemon, *LISTENER)
    assert job.stdout.readline() == "ready True\n"

    # While run is stopped, a second copy could not merge with the first.
    job.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, job.pid, os.WSTOPPED)
    os.write(keyboard, b"\x03")
    assert job.stdout.readline() == "SIGINT False\n"
    job.send_signal(signal.SIGCONT)
    job.terminate()
    assert job.stdout.readline() == "SIGTERM True\n"

    os.close(keyboard)
    assert job.stdout.readline() == "SIGHUP True\n"
    assert end(job) == ""


def test_ctrl_c_reaches_a_command_that_has_made_its_own_process_group(daemon):
    """As `timeout` does. From a shell's prompt that group would be the one in the foreground."""
    launcher = """if True:
        import os, signal, subprocess, sys
        os.setpgrp()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        worker = subprocess.Popen(sys.argv[1:])
        signal.sigwait([signal.SIGINT])
        worker.send_signal(signal.SIGUSR2)
        worker.wait()"""
    keyboard, job = run_on_a_terminal(daemon, sys.executable, "-S", "-c", launcher, *LISTENER)
    assert job.stdout.readline() == "ready True\n"
    os.write(keyboard, b"\x03")
    assert job.communicate(timeout=PATIENCE_S)[0] == "SIGINT False\n"
    assert job.returncode == 0
    os.close(keyboard)


def unusual_inheritance():
    for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGCHLD):
        signal.signal(ignored, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    os.dup2(1, 9)
    os.close(0)


@pytest.mark.parametrize("prepare", [None, unusual_inheritance])
@pytest.mark.parametrize("probe", [["grep", "-E", "^(SigBlk|SigIgn|Umask)", "/proc/self/status"],
                                   ["ls", "/proc/self/fd"]], ids=["signals", "descriptors"])
def test_the_command_inherits_exactly_what_run_did(daemon, folder, prepare, probe):
    def output(*command):
        process = daemon.spawn(*command, preexec_fn=prepare or (lambda: None), close_fds=False)
        printed = process.communicate(timeout=PATIENCE_S)[0]
        assert process.returncode == 0
        return printed

    assert output(GPUREEL, "run", "-o", folder / "copy.reel", *probe) == output(*probe)


def test_orphans_are_adopted_and_reaped_but_not_waited_for(daemon):
    script = "exec 3<&0; for i in 1 2; do (cat <&3 >/dev/null & echo $!); done; exec sleep 1000"
    job = daemon.spawn(GPUREEL, "run", "sh", "-c", script)
    first, second = int(job.stdout.readline()), int(job.stdout.readline())
    wait_for(lambda: {first, second} <= set(children_of(job.pid)))
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: not Path(f"/proc/{first}").exists())
    job.terminate()
    assert job.wait(PATIENCE_S) == 128 + signal.SIGTERM
    assert Path(f"/proc/{second}").exists()
    job.stdin.close()


def test_a_closed_stderr_does_not_change_the_status(daemon):
    job = daemon.spawn(GPUREEL, "run", "sh", "-c", "echo; read line; exit 3",
                       stderr=subprocess.PIPE)
    job.stdout.readline()
    job.stderr.close()
    job.stdin.close()
    assert job.wait(PATIENCE_S) == 3
