"""Several jobs of one user, each in a cgroup of its own, and no system daemon."""
import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from application import Application
from fake_host import FakeHost, write
from fake_nvml import FakeNvml, h200, uuid
from from_docs import Reel
from harness import GPUREEL, PATIENCE_S, clean_environment, now_ns, wait_for
from newcomer import Newcomer, await_exit, listener_of

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make cgroups")


class Job(Newcomer):
    """The same user in a new cgroup, with `gpus` if any are given, and else simulated ones."""

    def __init__(self, shell, folder, cgroup, gpus, under):
        self.home, self.state, self.tool = shell.home, shell.state, shell.tool
        self.cgroup, self.env = cgroup, {}
        self.host = FakeHost(folder)
        self.host.bind(shell.home.with_name("run"), "/run")
        cgroup.mkdir()
        self.wrapper = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', cgroup / "cgroup.procs",
                        *self.host.wrapper, *under]
        if gpus:
            nvml = FakeNvml(folder, count=len(gpus))
            for index, gpu in enumerate(gpus):
                nvml.set(index, **h200(gpu))
                write(self.host.dev, {f"nvidia{gpu}": b""})
            self.env = nvml.env | {"GPUREEL_SIMULATE": ""}

    def spawn(self, *args, env=(), **options):
        return super().spawn(*args, env=self.env | dict(env), **options)

    def json(self, *args):
        return json.loads(self.ctl(*args, "--json")[0])

    def states(self):
        return {f"{run['name']}@{run['run']}": run["state"] for run in self.json("list")}

    def run(self, *options, **more):
        """A `gpureel run` whose command has begun, and lasts until `finish`."""
        tool = self.spawn("run", *options, "--", "sh", "-c", 'echo "$GPUREEL_SESSION"; cat', **more)
        tool.ref = tool.stdout.readline().strip()
        assert tool.ref, tool.communicate()
        return tool

    def application(self, **env):
        job = self

        class Launcher:
            def spawn(self, *command, env, **options):
                own = {"HOME": job.home, "XDG_STATE_HOME": "", "GPUREEL_SIMULATE": 2} | job.env
                return subprocess.Popen([*job.wrapper, *command], stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE,
                                        env=clean_environment(**own | env), **options)
        return Application(Launcher(), env)

    def daemon_pid(self):
        members = (self.cgroup / "cgroup.procs").read_text().split()
        return next((pid for path in self.home.rglob("*.sock")
                     if str(pid := listener_of(path)) in members), None)

    def reel(self, ref):
        return Reel(next(self.home.rglob(f"{ref}.reel")))

    def _switch(self, name, value, event):
        (self.cgroup / name).write_text(value)
        wait_for(lambda: event in (self.cgroup / "cgroup.events").read_text(), event)

    def freeze(self, frozen=True):
        self._switch("cgroup.freeze", f"{frozen:d}", f"frozen {frozen:d}")

    def kill(self):
        self._switch("cgroup.kill", "1", "populated 0")

    def close(self):
        self.freeze(False)
        if pid := self.daemon_pid():
            await_exit(pid, signal.SIGTERM)  # so that a sanitizer looks for leaks
        self.kill()
        self.cgroup.rmdir()
        self.host.close()


def finish(tool):
    said = tool.communicate(timeout=PATIENCE_S)[1]
    assert tool.returncode == 0, said
    return said


@pytest.fixture
def user(folder, host):
    with contextlib.closing(Newcomer(folder, host)) as made:
        yield made


@pytest.fixture
def job(user, folder):
    mount = subprocess.check_output(["findmnt", "-nft", "cgroup2", "-o", "TARGET"], text=True)
    parent = Path(mount.strip() + Path("/proc/self/cgroup").read_text().split("0::")[1].strip())
    made = []
    with contextlib.ExitStack() as stack:
        def make(gpus=(), under=()):
            name = f"{folder.name}-{len(made)}"
            made.append(Job(user, folder / name, parent / name, gpus, under))
            return stack.enter_context(contextlib.closing(made[-1]))
        yield make


def gpus_of(shell, ref):
    return [gpu["id"] for gpu in shell.json("report", ref)["gpus"]]


def test_each_job_records_its_own_gpu_whatever_it_inherits_or_joins(job):
    first, second = job(gpus=[0]), job(gpus=[1])
    running = first.run("--session", "a")
    inherited = {"GPUREEL_SOCKET": next(first.home.rglob("*-*.sock")), "CUDA_VISIBLE_DEVICES": 0}
    finish(second.run("--session", "b", env=inherited))
    assert "a run of its own" in finish(second.run("--session", "a", "--join"))
    said = second.ctl("start", "c", "--socket", inherited["GPUREEL_SOCKET"], status=1)[1]
    assert "cannot open /dev/nvidia1" in said

    second.ctl("start", "d")
    second.application(GPUREEL_SESSION="a").join(None).finish()
    finish(running)
    assert [gpus_of(first, ref) for ref in ("a@1", "b@1", "a@2", "a@3")] == [
        [uuid(0)], [uuid(1)], [uuid(1)], [uuid(1)]]


@pytest.mark.parametrize("under", [(), ["unshare", "--cgroup"]], ids=["cgroup", "namespace"])
def test_a_killed_job_keeps_its_run_and_costs_another_nothing(job, under):
    doomed, other = job(under=under), job(under=under)
    doomed.ctl("start", "night")
    lost, kept = doomed.run("--session", "lost"), other.run("--session", "kept")
    reel = next(doomed.home.rglob("lost@1.reel"))
    wait_for(lambda: "power" in other.json("report", "lost")["gpus"][0]["metrics"], "samples")
    wait_for(lambda: reel.with_suffix(".reel.spool").stat().st_size, "frames in the spool")
    doomed.freeze()
    seen = other.json("report", reel)["gpus"][0]["metrics"]["power"]
    doomed.kill()
    lost.communicate()

    assert job().states() == {"kept@1": "recording", "lost@1": "stopped", "night@1": "stopped"}
    assert other.reel("lost@1").of("state")[-1]["reason"] == "interrupted"
    assert other.json("report", "lost")["gpus"][0]["metrics"]["power"] == seen
    finish(kept)
    assert not other.reel("kept@1").of("gap")


def test_another_shell_finds_and_steers_a_live_run(job):
    owner, shell = job(), job()
    finish(shell.run("--session", "a"))
    running = owner.run("--session", "a", "--label", "team=vision")
    assert "--join" in shell.ctl("start", "a", status=1)[1]
    assert "still recording" in shell.ctl("rm", "a", status=1)[1]
    assert shell.json("list")[1]["labels"] == {"team": "vision"}
    assert [run["run"] for run in shell.json("top")["sessions"]] == [2]

    follower = shell.spawn("follow", "a")
    follower.stdout.readline()
    assert shell.json("pause", "a")["state"] == "paused" == shell.states()["a@2"]
    assert shell.json("resume", "a@2")["state"] == "recording"
    assert shell.json("set", "a", "--label", "team=")["labels"] == {}
    shell.ctl("mark", "a", "from outside")
    assert len(shell.json("report", "a@all")["runs"]) == 2
    assert shell.json("stop", "a")["state"] == "stopped"
    assert "from outside" in follower.communicate(timeout=PATIENCE_S)[0]
    finish(running)
    shell.ctl("rm", "a@all")
    assert owner.run("--session", "a").ref == "a@3"


@pytest.mark.parametrize("options, refs", [
    ((), {"sh@1", "sh-2@1", "sh-3@1", "sh-4@1", "sh-5@1"}),
    (("--session", "a", "--join"), {"a@1"}),
    (("--session", "a"), {"a@1", ""})], ids=["unnamed", "joined", "refused"])
def test_jobs_that_start_one_name_together(job, options, refs):
    jobs = [job() for _ in range(5)]
    tools = [each.spawn("run", *options, "--", "sh", "-c", 'echo "$GPUREEL_SESSION"; cat')
             for each in jobs]
    given = [tool.stdout.readline().strip() for tool in tools]
    assert set(given) == refs and given.count("") in (0, 4)
    assert jobs[0].states() == dict.fromkeys(refs - {""}, "recording")
    for tool in tools:
        tool.communicate(timeout=PATIENCE_S)


def test_a_joiner_carries_the_run_on_when_the_first_job_is_killed(job):
    first, second = job(), job()
    leader = first.run("--session", "a")
    joiner = second.run("--session", "a", "--join")
    first.kill()
    leader.communicate()
    assert job().json("pause", "a")["state"] == "paused"
    wait_for(lambda: any("left" in each for each in second.reel("a@1").of("process")),
             "the new daemon to miss the killed command")
    finish(joiner)
    assert second.states() == {"a@1": "stopped"}
    assert second.reel("a@1").of("state")[-1]["reason"] == "finished"


def test_a_suspended_job_holds_nobody_up_and_is_left_alone(job):
    suspended, other = job(), job()
    running = suspended.run("--session", "a")
    pid = suspended.daemon_pid()
    suspended.freeze()
    finish(other.run())
    asking = [other.spawn(*words) for words in (
        ["list"], ["report", "a"], ["stop", "a"], ["run", "--session", "a", "--join", "true"])]
    said = [tool.communicate(timeout=PATIENCE_S)[1] for tool in asking]
    assert [tool.returncode for tool in asking] == [0, 0, 1, 0], said
    assert all("does not answer" in each for each in said)

    suspended.freeze(False)
    assert other.json("mark", "a@1", "back")["state"] == "recording"
    assert suspended.daemon_pid() == pid
    finish(running)


def test_a_run_in_progress_replaces_its_silent_daemon(job):
    own = job()
    running = own.run("--session", "a")
    await_exit(own.daemon_pid(), signal.SIGSTOP)
    replaced = now_ns()
    wait_for(lambda: own.daemon_pid() and own.json("list")[0]["state"] == "recording")
    finish(running)
    reel = own.reel("a@1")
    assert reel.of("gap") and reel.samples("power")[-1][0] > replaced
    assert reel.of("state")[-1]["reason"] == "finished"


def test_a_silent_daemon_is_killed_only_from_its_own_cgroup(job):
    own, elsewhere = job(), job()
    own.ctl("start", "a")
    os.kill(own.daemon_pid(), signal.SIGSTOP)
    assert own.json("pause", "a")["state"] == "paused"

    pid = own.daemon_pid()
    (elsewhere.cgroup / "cgroup.procs").write_text(str(pid))
    elsewhere.freeze()
    own.ctl("run", "true")
    elsewhere.freeze(False)
    assert elsewhere.daemon_pid() == pid and own.states()["a@1"] == "paused"


@pytest.mark.parametrize("name, env", [("a", {}), (None, {"GPUREEL_SESSION": "a@1"}), ("b", {})])
def test_the_library_uses_the_daemon_of_another_shell(job, name, env):
    shell, other = job(), job()
    shell.ctl("start", "a")
    app = other.application(**env).join(name)
    app.push("step")
    app.pop()
    app.finish()
    assert other.daemon_pid() is None
    assert [each["name"] for each in shell.json("report", name or "a")["ranges"]] == ["step"]


def test_runs_from_a_container_with_another_uid_are_found(job):
    inside, shell = job(under=["unshare", "--map-user=4711"]), job()
    running = inside.run("--session", "a")
    assert shell.json("pause", "a")["state"] == "paused"
    finish(running)
    assert gpus_of(shell, "a@all") == ["sim-0", "sim-1"]


def test_daemons_leave_only_reels_and_one_log(job):
    killed, last = job(), job()
    killed.ctl("start", "a")
    killed.kill()
    last.ctl("run", "true")
    await_exit(last.daemon_pid())
    assert {path.name for path in last.state.rglob("*")} == {
        "0", ".a", ".true", "a@1.reel", "true@1.reel", "gpureeld.log", "live"}


def test_the_live_run_of_a_daemon_that_served_all_jobs_goes_on(job, make_daemon):
    shell = job()
    earlier = make_daemon(args=["--state-dir", shell.state]).start()
    earlier.ctl("start", "a")
    earlier.kill()
    assert shell.json("pause", "a")["state"] == "paused"


def test_the_settings_of_the_service_do_not_apply(job, folder):
    own = job()
    write(folder, {"etc/gpureel/gpureeld.conf": "[retention]\nmax_age = 1d\n[limits]\nruns = 1"})
    own.host.mount("-t", "overlay", "-o", f"lowerdir={folder}/etc:/etc", "overlay", "/etc")
    own.ctl("run", "true")
    await_exit(own.daemon_pid(), signal.SIGTERM)
    os.utime(own.state / "0/true@1.reel", (0, 0))
    own.ctl("run", "true")
    assert set(own.states()) == {"true@1", "true@2"}


def test_it_leaves_a_full_home(job):
    own = job()
    own.host.mount("-t", "tmpfs", "-o", "size=64k", "none", own.home)
    subprocess.run([*own.wrapper, "fallocate", "-l", "64k", own.home / "filler"], check=True)
    own.ctl("run", "--", GPUREEL, "list")
    wait_for(lambda: "populated 0" in (own.cgroup / "cgroup.events").read_text(), "its exit")
