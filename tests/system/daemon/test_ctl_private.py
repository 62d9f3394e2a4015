"""With no set-up at all: the private daemon, and an installed tree."""
import contextlib
import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from from_docs import Reel
from harness import BUILD, GPUREEL, PATIENCE_S, children_of, clean_environment, wait_for
from newcomer import Newcomer, await_exit

NOBODY = 65534


@pytest.fixture
def user(folder, host):
    with contextlib.closing(Newcomer(folder, host)) as made:
        yield made


def test_it_comes_on_demand_detached_and_goes_when_idle(user):
    reader, writer = os.pipe()
    assert "private" in user.ctl("start", "a", pass_fds=[writer])[1]
    os.close(writer)
    with open(reader) as inherited:
        assert select.select([inherited], [], [], PATIENCE_S)[0] and inherited.read() == ""

    pid = user.daemon_pid()
    assert os.getsid(pid) != os.getsid(0) and os.readlink(f"/proc/{pid}/cwd") == "/"
    assert user.state.stat().st_mode & 0o777 == 0o700
    user.ctl("stop", "a")
    await_exit(pid)

    listed, said = user.ctl("list", "--json")
    assert [run["name"] for run in json.loads(listed)] == ["a"] and said == ""
    assert user.ctl("list", "--json", env={"GPUREEL_SIMULATE": ""})[0] == "[]\n"
    assert "GPUREEL_SIMULATE=2" in user.ctl("gpus", env={"GPUREEL_SIMULATE": ""})[1]


def test_tools_that_start_together_meet_at_one_daemon(user):
    tools = [user.spawn("start", "a", "--join", "--json") for _ in range(12)]
    outputs = [tool.communicate(timeout=PATIENCE_S) for tool in tools]
    assert [tool.returncode for tool in tools] == [0] * 12, outputs
    assert len({json.loads(out)["started"] for out, _ in outputs}) == 1
    assert sum("private" in said for _, said in outputs) == 1


def test_a_tool_outwaits_a_daemon_that_is_leaving(user):
    user.ctl("start", "a")
    pid = user.daemon_pid()
    os.kill(pid, signal.SIGSTOP)
    tool = user.spawn("pause", "a", "--json")
    status = Path(f"/proc/{tool.pid}/stat")
    wait_for(lambda: status.read_text().split()[1:3] == ["(gpureel)", "S"], "its hello")
    await_exit(pid, signal.SIGKILL)
    assert json.loads(tool.communicate(timeout=PATIENCE_S)[0])["state"] == "paused"


def test_run_replaces_a_killed_daemon_without_adopting_it(user):
    job = user.spawn("run", "--session", "a", "--", "sh", "-c", "echo; read line; exit 3")
    job.stdout.readline()
    children = children_of(job.pid)
    await_exit(user.daemon_pid(), signal.SIGKILL)
    wait_for(user.daemon_pid)
    wait_for(lambda: children_of(job.pid) == children)
    job.communicate(timeout=PATIENCE_S)
    assert job.returncode == 3
    assert Reel(user.state / f"{os.geteuid()}/a@1.reel").of("state")[-1]["exit_status"] == 3


def test_a_home_too_long_for_a_socket_address(user):
    user.ctl("run", "--", GPUREEL, "list", env={"XDG_STATE_HOME": user.home / ("x" * 150)})


def test_what_keeps_it_from_starting_is_named(user):
    assert "'many'" in user.ctl("gpus", env={"GPUREEL_SIMULATE": "many"}, status=2)[1]
    (user.home / "file").touch()
    said = user.ctl("gpus", env={"XDG_STATE_HOME": user.home / "file"}, status=1)[1]
    assert "Not a directory" in said and "XDG_STATE_HOME" in said

    (user.home / "bin").mkdir()
    user.tool = user.home / "bin/gpureel"
    subprocess.run(["cp", GPUREEL, user.tool], check=True)
    assert f"cannot run {user.home}/bin/gpureeld" in user.ctl("gpus", status=1)[1]


def test_a_moved_install_serves_an_unprivileged_user(user, folder):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True,
                   stdout=subprocess.DEVNULL, env=clean_environment(DESTDIR=""))
    tree = (folder / "first").rename(folder / "moved tree")
    user.tool = tree / "bin/gpureel"
    if os.geteuid() == 0:
        folder.chmod(0o755)
        os.chown(user.home, NOBODY, NOBODY)
        user.wrapper = [*user.wrapper, "setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}",
                        "--clear-groups"]

    copy = user.home / "job.reel"
    user.ctl("run", "-o", copy, "--", "sh", "-c", '"$0" mark "$GPUREEL_SESSION" moved', user.tool)
    reel = Reel(copy)
    assert [mark["text"] for mark in reel.of("mark")] == ["moved"] and reel.samples("power")
    assert copy.stat().st_uid != 0


def test_a_verb_with_its_own_program_starts_the_daemon_too(user):
    with user.spawn("serve", "--listen", "127.0.0.1:0") as endpoint:
        try:
            assert any("serving http" in line for line in endpoint.stderr)
            assert user.daemon_pid()
        finally:
            endpoint.terminate()


@pytest.mark.parametrize("part", [".", ".."])
def test_a_private_daemon_is_reached_at_once_after_its_folder_was_removed(user, part):
    user.ctl("start", "job")
    user.ctl("mark", "job", "before")
    (user.state / part).resolve().rename(user.home / "old")
    assert "is live" in user.ctl("start", "job", status=1)[1]
    assert "recording" in user.ctl("list")[0]
    user.ctl("stop", "job")
    report = json.loads(user.ctl("report", "--json", "job")[0])
    assert ([mark["text"] for mark in report["marks"]], report["warnings"]) == (["before"], [])


def test_a_private_daemon_keeps_no_room_free(user, host):
    host.mount("-t", "tmpfs", "-o", "size=2M", "tmpfs", user.home)
    subprocess.run([*host.wrapper, "fallocate", "-l", "1950K", user.home / "ballast"], check=True)
    user.ctl("start", "job")
    user.ctl("mark", "job", "fits")
    user.ctl("stop", "job")
    assert json.loads(user.ctl("report", "--json", "job")[0])["gaps"] == []
