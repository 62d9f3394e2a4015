"""Processes in real cgroups with the names that Kubernetes and container runtimes give them."""
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fake_host import write
from fake_machine import FakeMachine
from fake_nvml import FakeNvml, uuid
from from_docs import Reel
from harness import GPUREEL, PATIENCE_S, wait_for
from users import ADMINS, ALICE, BOB, User, needs_root

pytestmark = needs_root

ID = "0123456789abcdef" * 4
KEYS = "namespace", "pod", "pod_uid", "container", "container_id", "slurm_job"


def workloads(processes):
    return {row["pid"]: {key: row[key] for key in KEYS if row.get(key)} for row in processes}


def seen(daemon, faults, pids):
    faults.set(*(f"process 0 {pid} 1e9 0.1" for pid in pids))
    return wait_for(lambda: len(found := workloads(daemon.json("top")["processes"])) == len(pids)
                    and found)


def ctl(daemon, cgroup, *args, status=0):
    result = subprocess.run([*cgroup.enter, GPUREEL, *map(str, args)], env=daemon.env(), text=True,
                            capture_output=True, timeout=PATIENCE_S)
    assert result.returncode == status, result.stderr
    return result.stdout if status == 0 else result.stderr


def names(daemon, cgroup):
    return sorted(run["name"] for run in json.loads(ctl(daemon, cgroup, "list", "--json")))


def test_each_runtime_and_driver_is_recognised(node, make_daemon, faults):
    daemon = node.start(make_daemon(env=faults.env))
    pods = [node.pod("a"), node.pod("b", "systemd", "cri-containerd-{}.scope"),
            node.pod("c", "systemd", "crio-{}.scope/container", qos=None),
            node.pod("d", "systemd", "docker-{}.scope", uid="5f" * 16),
            node.pod("e", leaf="crio-{}", qos=None), node.pod("f" * 200)]
    pods.append(node.pod("unlinked"))
    next((node.logs / "containers").glob("unlinked*")).unlink()
    del pods[-1].workload["container"]
    expected = {pod.spawn(): pod.workload for pod in pods}
    for path in (f"docker/{ID}", f"system.slice/docker-{ID}.scope",
                 f"machine.slice/libpod-{ID}.scope/container"):
        expected[node.cgroup(path).spawn()] = {"container_id": ID}
    expected[node.cgroup(f"machine.slice/libpod-conmon-{ID}.scope").spawn()] = {}
    expected[node.cgroup("slurm/uid_0/job_47/step_0").spawn()] = {"slurm_job": 47}

    # A container may make any levels below its own.
    inner = node.cgroup(f"{pods[0].path}/kubepods/pod{pods[1].uid}/{pods[1].id}")
    expected[inner.spawn()] = pods[0].workload

    daemon.ctl("start", "host", "--whole-host", "--keep", "1h")
    assert seen(daemon, faults, expected) == expected
    wait_for(lambda: workloads(daemon.report("host")["gpus"][0]["processes"]) == expected)
    assert "team/a/main" in daemon.ctl("top").stdout
    assert "team/a/main" in daemon.ctl("report", "host").stdout


def test_log_folders_that_hang_delay_only_the_names(node, make_daemon, faults, folder):
    machine, pod = FakeMachine(folder), node.pod("job")
    daemon, pid = node.start(make_daemon(env=faults.env | machine.env)), pod.spawn()
    daemon.ctl("start", "host", "--whole-host", "--keep", "1h")

    def recorded():
        return workloads(daemon.report("host")["gpus"][0]["processes"])

    with machine.blocked_paths("/var/log") as blocked:
        unnamed = {pid: {"pod_uid": pod.uid, "container_id": pod.id}}
        assert seen(daemon, faults, [pid]) == wait_for(recorded) == unnamed and blocked()
    wait_for(lambda: recorded() == {pid: pod.workload})


@pytest.mark.parametrize("hierarchy, unshare", [(0, False), (-1, False), (-1, True)])
def test_a_user_cannot_make_up_a_pod(node, make_daemon, faults, hierarchy, unshare):
    node.roots = [node.roots[hierarchy]]
    daemon = node.start(make_daemon(env=faults.env), node.pod("own"), unshare)
    pod = node.pod("real")
    delegated = node.cgroup("alice")
    copy = node.cgroup(f"alice/{pod.path}")
    for folder in delegated.folders:
        os.chown(folder, ALICE, ALICE)
    real, false = pod.spawn(ALICE), copy.spawn(ALICE)
    assert seen(daemon, faults, [real, false]) == {real: pod.workload, false: {}}

    alice = User(daemon, ALICE)
    for cgroup, user in ((copy, str(ALICE)), (pod, f"{ALICE}@{pod.uid}")):
        started = daemon.spawn(*cgroup.enter_as(ALICE), alice.reachable(GPUREEL), "--json",
                               "start", "job")
        assert json.loads(started.communicate()[0])["user"] == user


@pytest.mark.parametrize("driver, unshare", [("cgroupfs", False), ("cgroupfs", True),
                                             ("systemd", True)])
def test_pods_of_root_are_users_of_their_own(node, make_daemon, faults, driver, unshare):
    own, first, second = (node.pod(name, driver, qos=qos) for name, qos in
                          (("own", "burstable"), ("first", "burstable"), ("second", None)))
    daemon = make_daemon(env=faults.env).configure("[access]\nadmin_group = 0\n")
    node.start(daemon, own, unshare)
    sidecar = node.cgroup(f"{Path(own.path).parent}/{ID}")
    daemon.ctl("start", "host", "--whole-host", "--keep", "1h")
    for pod in (first, second):
        ctl(daemon, pod, "start", "job")
    ctl(daemon, first, "start", "secret")

    pids = {first.spawn(): first, second.spawn(): second}
    assert seen(daemon, faults, pids) == {pid: pod.workload for pid, pod in pids.items()}
    for pid, pod in pids.items():
        top = json.loads(ctl(daemon, pod, "top", "--json"))
        assert [row["pid"] for row in top["processes"]] == [pid]
        assert {run["user"] for run in top["sessions"]} == {f"0@{pod.uid}"}
        wait_for(lambda: Reel.of_live_run(daemon, "host").samples("process.busy", None, pid)[2:])
        for which in (["job"], ["--from", "-10m"]):
            gpu = json.loads(ctl(daemon, pod, "report", "--json", *which))["gpus"][0]
            assert [row["pid"] for row in gpu["processes"]] == [pid] and gpu["shared"]

    daemon.kill()
    successor = node.pod("next", driver)
    node.start(daemon, successor, unshare)
    assert names(daemon, second) == ["job"] and names(daemon, first) == ["job", "secret"]
    for name in ("secret", "host"):
        assert "no session" in ctl(daemon, second, "stop", name, status=1)
    for args in (["stop", "host", "--user", "root"], ["start", "x", "--locked"],
                 ["stop", "secret", "--user", f"0@{first.uid}"], ["start", "x", "--counters"]):
        refusal = ctl(daemon, second, *args, status=1)
        assert "administrator" in refusal and "sudo" not in refusal

    # The pod that the daemon has left no longer administers.
    assert names(daemon, sidecar) == []
    sidecar = node.cgroup(f"{Path(successor.path).parent}/{ID}")
    ctl(daemon, sidecar, "stop", "secret", "--user", f"0@{first.uid}")
    assert {(run["user"], run["name"], run["state"]) for run in daemon.json("list")} == {
        ("root", "host", "recording"), (f"0@{first.uid}", "secret", "stopped"),
        (f"0@{first.uid}", "job", "recording"), (f"0@{second.uid}", "job", "recording")}


def test_a_pod_that_cannot_be_proved_does_not_administer(node, make_daemon):
    """From a cgroup namespace outside the kubelet's tree, the owners of cgroups are not seen."""
    daemon = make_daemon().configure(f"[access]\nadmin_group = {ALICE}\n")
    node.start(daemon, node.cgroup(f"docker/{ID}"), unshare=True)
    pod = node.cgroup(f"other-root/{node.pod('job').path}")
    program = User(daemon, ALICE).reachable(GPUREEL)
    for cgroup, status in ((node.cgroup("login"), 0), (pod, 1)):
        asked = daemon.spawn(*cgroup.enter_as(ALICE), program, "list", "--user", "root")
        assert asked.wait(PATIENCE_S) == status


def test_a_pod_is_not_believed_to_be_slurm(node, make_daemon, faults, folder):
    daemon, pod = node.start(make_daemon(env=faults.env)), node.pod("job")
    stepd, pids = shutil.copy("/bin/sh", folder / "slurmstepd"), []
    for cgroup in (node.cgroup("host"), pod):
        node.processes.append(subprocess.Popen(
            [*cgroup.enter, "bash", "-c", 'exec -a "slurmstepd: [7.0]" "$@"', "bash", stepd, "-c",
             "sh -c 'echo $$; exec cat'; true"], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        pids.append(int(node.processes[-1].stdout.readline()))
    assert seen(daemon, faults, pids) == {pids[0]: {"slurm_job": 7}, pids[1]: pod.workload}


@pytest.mark.parametrize("unshare", [False, True])
def test_a_daemon_in_a_pod_stops_recording_the_gpu_of_a_pod_that_has_gone(
        node, make_daemon, host, folder, unshare):
    write(host.dev, {"nvidia0": b""})
    own, pod = node.pod("own"), node.pod("job")
    own.enter += host.wrapper
    pod.enter += host.wrapper
    daemon = node.start(make_daemon(simulate=0, env=FakeNvml(folder, count=1).env), own, unshare)
    ctl(daemon, pod, "start", "left")
    assert daemon.json("list")[0]["gpus"] == [uuid(0)]
    next((node.logs / "pods").glob(f"*{pod.uid}")).rmdir()
    wait_for(lambda: daemon.json("list")[0]["gpus"] == [], "the pod's end")


def test_a_command_in_a_pod_is_recorded_with_its_use_of_the_host(node, make_daemon):
    daemon, pod = node.start(make_daemon()), node.pod("job")
    pod.enter += ["unshare", "--pid", "--fork", "--mount-proc"]
    command = f"until {GPUREEL} report job | grep -q 'ON THE HOST'; do sleep 0.1; done"
    ctl(daemon, pod, "run", "--session", "job", "--", "sh", "-c", command)
    assert "sh" in [row["name"] for row in
                    daemon.report("job", "--user", f"0@{pod.uid}")["host_processes"]]


def answer_to_a_peer_that_has_gone(daemon, cgroup):
    """A process connects and ends while the daemon is stopped. Its child lists the runs."""
    script = """
import os, sys
from from_docs import Connection
client = Connection(sys.argv[1], hello=False)
client.send(type="hello", version=1)
client.send(type="list")
if os.fork() == 0:
    sys.stdin.readline()
    reply = client.receive()
    print(reply.get("message") or [run["name"] for run in client.receive()["runs"]])
"""
    daemon.process.send_signal(signal.SIGSTOP)
    peer = subprocess.Popen([*cgroup.enter, sys.executable, "-c", script, daemon.socket],
                            cwd=Path(__file__).parents[1], text=True, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
    assert peer.wait() == 0
    daemon.process.send_signal(signal.SIGCONT)
    return peer.communicate("\n", timeout=PATIENCE_S)[0].strip()


def test_a_peer_whose_process_has_gone_is_not_taken_for_the_hosts_root(node, make_daemon):
    """With only version 1 left for the pod, it shares the host's cgroup of version 2."""
    daemon = node.start(make_daemon())
    daemon.ctl("start", "roots")
    assert "cannot tell which pod" in answer_to_a_peer_that_has_gone(daemon, node.pod("quick"))
    roots = node.roots
    node.roots = [root for root in roots if (root / "tasks").exists()] or roots
    legacy, node.roots = node.pod("legacy"), roots
    assert "cannot tell which pod" in answer_to_a_peer_that_has_gone(daemon, legacy)


@pytest.mark.skipif(tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 16),
                    reason="an older kernel does not tell the cgroup of a peer that has ended")
def test_a_peer_whose_process_has_gone_is_placed_by_an_earlier_one(node, make_daemon):
    daemon, pod, login = node.start(make_daemon()), node.pod("quick"), node.cgroup("login")
    ctl(daemon, login, "start", "roots")
    ctl(daemon, pod, "start", "job")
    assert answer_to_a_peer_that_has_gone(daemon, pod) == "['job']"
    only_version_2 = Path("/proc/self/cgroup").read_text().startswith("0::")
    assert ("roots" in answer_to_a_peer_that_has_gone(daemon, login)) == only_version_2


def test_a_daemon_in_a_pod_does_not_advise_systemctl(make_daemon, folder):
    daemon = make_daemon(simulate=0, args=["--sampler-dir", folder],
                         env={"KUBERNETES_SERVICE_HOST": "kubernetes.invalid"}).start()
    refusal = daemon.ctl("report", "--from", "-10m", status=1).stderr
    daemon.ctl("gpus", status=None)
    wait_for(lambda: "kubectl describe" in daemon.log())
    assert "--whole-host" in refusal and "systemctl" not in refusal + daemon.log()


def test_an_observer_gets_others_pods_and_not_their_processes(node, make_daemon, faults, serve):
    daemon = make_daemon(env=faults.env).configure(f"[access]\nobserver_group = {ADMINS}\n")
    pod = node.pod("job")
    seen(node.start(daemon), faults, [pod.spawn()])

    def processes(user, **request):
        with user.connect() as client:
            return [row for row in client.ok(type="monitor", **request)["metrics"] if "pid" in row]

    observer = User(daemon, BOB, [ADMINS])
    assert processes(User(daemon, ALICE), pods=True) == processes(observer) == []
    found = wait_for(lambda: processes(observer, pods=True))
    assert all(row["pid"] < 0 and "process" not in row for row in found)

    labels = dict(namespace="team", pod="job", container="main", UUID="sim-0")
    page = serve(daemon, "--all-users", "--dcgm", user=observer).wait(
        lambda page: page.value("gpureel_pod_memory_bytes", **labels) == 1e9)
    assert page.value("DCGM_FI_DEV_POWER_USAGE", **labels)
    page = serve(daemon, "--dcgm").wait(lambda page: page.value("gpureel_busy_ratio", gpu="sim-0"))
    assert "pod" not in page.text
