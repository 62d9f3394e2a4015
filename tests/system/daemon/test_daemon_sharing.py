"""Which processes on a GPU are a session's own, when one user has several jobs."""
import shutil

import pytest

from application import Application
from harness import GPUREEL, wait_for
from sim_signals import Faults
from users import needs_root


@pytest.fixture
def faults(folder):
    return Faults(folder)


@pytest.fixture
def daemon(make_daemon, faults):
    return make_daemon(env=faults.env).start()


def use(faults, *placed):
    faults.set(*(f"process {gpu} {pid} 1e9 0.5" for gpu, pid in placed))


def wait_until_own(daemon, name, *pids):
    wait_for(lambda: set(pids) <= {process["pid"] for gpu in daemon.report(name)["gpus"]
                                   for process in gpu["processes"]})


def sharing(daemon, name):
    return [gpu["shared"] for gpu in daemon.report(name)["gpus"]]


def child_of(daemon, *command, before="", **options):
    """Has a shell, which `command` ends with, start a process; gives that one's pid."""
    shell = daemon.spawn(*command, "-c", f"{before}sh -c 'echo $$; exec cat'; true", **options)
    return int(shell.stdout.readline())


def test_another_session_s_process_is_not_this_one_s_but_its_own_ranks_are(daemon, faults):
    daemon.ctl("start", "a")
    daemon.ctl("start", "b")
    first, second, other = (Application(daemon).join(name).process.pid for name in "aab")
    use(faults, (0, first), (0, second), (1, first), (1, other))
    wait_until_own(daemon, "a", first, second)
    wait_until_own(daemon, "b", other)
    assert (sharing(daemon, "a"), sharing(daemon, "b")) == ([False, True], [True, True])
    assert "the whole card's" in daemon.ctl("report", "a").stdout


def test_a_process_that_joins_another_session_late_is_given_up(daemon, faults):
    daemon.ctl("start", "a")
    app = Application(daemon)
    use(faults, (0, app.process.pid))
    wait_until_own(daemon, "a", app.process.pid)
    assert sharing(daemon, "a") == [False, False]
    app.join("b")
    wait_for(lambda: sharing(daemon, "a") == [True, False])


def test_a_process_that_two_sessions_could_own_is_sure_for_neither(daemon, faults):
    daemon.ctl("start", "a")
    daemon.ctl("start", "b", "--gpus", "0")
    pid = daemon.spawn("cat").pid
    use(faults, (0, pid), (1, pid))
    wait_until_own(daemon, "b", pid)
    wait_for(lambda: (sharing(daemon, "a"), sharing(daemon, "b")) == ([None, False], [None]))
    assert "may not be the session's" in daemon.ctl("report", "b").stdout


def test_a_command_under_run_is_only_for_sessions_that_it_starts(daemon, faults):
    daemon.ctl("start", "beside")
    pid = child_of(daemon, GPUREEL, "run", "--session", "outer", "--", "sh",
                   before=f"{GPUREEL} start inner >/dev/null; ")
    use(faults, (0, pid))
    wait_until_own(daemon, "inner", pid)
    assert sharing(daemon, "outer") == [False, False] and not any(sharing(daemon, "inner"))
    wait_for(lambda: sharing(daemon, "beside") == [True, False])


@needs_root
def test_a_slurm_job_s_session_has_only_that_job_s_processes(daemon, faults, folder):
    stepd = shutil.copy("/bin/sh", folder / "slurmstepd")
    daemon.ctl("start", "slurm-7", "--locked", "--label", "slurm_job=7")
    own, other = (child_of(daemon, f"slurmstepd: [{job}.batch]", executable=stepd)
                  for job in (7, 8))
    use(faults, (0, own), (1, own), (1, other))
    wait_until_own(daemon, "slurm-7", own)
    wait_for(lambda: sharing(daemon, "slurm-7") == [False, True])


def test_an_mps_server_does_not_make_a_lone_job_shared(daemon, faults, folder):
    server = daemon.spawn(shutil.copy("/bin/cat", folder / "nvidia-cuda-mps-server")).pid
    client, stranger = Application(daemon).join("job").process.pid, daemon.spawn("cat").pid
    use(faults, (0, server), (0, client), (1, server), (1, stranger))
    wait_for(lambda: sharing(daemon, "job")[1])
    assert sharing(daemon, "job") == [False, True]
