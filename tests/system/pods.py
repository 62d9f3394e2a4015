"""A Kubernetes node without a kubelet: its cgroups, and the names in its log folders."""
import os
import subprocess
import uuid
from pathlib import Path

import pytest

from harness import wait_for


def cgroup_mounts():
    """Version 2's, and one of version 1's if the host has that."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    return [Path(point) for _, point, kind, options, *_ in mounts
            if kind == "cgroup2" or kind == "cgroup" and "pids" in options.split(",")]


class Cgroup:
    def __init__(self, node, path):
        self.node, self.path = node, path
        self.folders = [root / path for root in node.roots]
        for folder in self.folders:
            folder.mkdir(parents=True, exist_ok=True)
        moves = "".join(f"echo $$ >{folder}/cgroup.procs && " for folder in self.folders)
        self.enter = ["sh", "-c", f'{moves}exec "$@"', "sh"]

    def enter_as(self, uid):
        return [*self.enter, "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]

    def spawn(self, uid=0):
        """Gives the pid of a process that waits in it."""
        process = subprocess.Popen([*self.enter_as(uid), "cat"], stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, bufsize=0)
        self.node.processes.append(process)
        process.stdin.write(b"\n")
        assert process.stdout.readline()
        return process.pid


class Pod(Cgroup):
    """With one container. The names follow the kubelet's CgroupName, BuildPodLogsDirectory and
    logSymlink."""

    def __init__(self, node, name, driver="cgroupfs", leaf="{}", qos="burstable", uid=None):
        self.uid, self.id = uid or str(uuid.uuid4()), os.urandom(32).hex()
        levels = ["kubepods", *([qos] if qos else []), f"pod{self.uid}"]
        if driver == "systemd":
            parts = [level.replace("-", "_") for level in levels]
            levels = ["-".join(parts[:depth + 1]) + ".slice" for depth in range(len(parts))]
        super().__init__(node, "/".join([*levels, leaf.format(self.id)]))
        (node.logs / f"pods/team_{name}_{self.uid}").mkdir()
        link = f"{name}_team_main-{self.id}"[:251] + ".log"
        (node.logs / "containers" / link).symlink_to("0.log")
        self.workload = dict(namespace="team", pod=name, pod_uid=self.uid, container="main",
                             container_id=self.id)


class Node:
    """Its kubelet has a cgroup root of its own, so that tests do not meet."""

    def __init__(self, folder):
        self.roots = [mount / folder.name for mount in cgroup_mounts()]
        self.logs, self.processes, self.daemons = folder / "log", [], []
        for name in ("pods", "containers"):
            (self.logs / name).mkdir(parents=True)

    def cgroup(self, path):
        return Cgroup(self, path)

    def pod(self, *args, **options):
        return Pod(self, *args, **options)

    def start(self, daemon, pod=None, unshare=False):
        """Starts the daemon with this node's /var/log, perhaps in a pod and a cgroup namespace."""
        daemon.wrapper = [*(pod.enter if pod else []), "unshare", "--mount",
                          *(["--cgroup"] if unshare else []), "sh", "-c",
                          f'mount --bind {self.logs} /var/log && exec "$@"', "sh"]
        self.daemons.append(daemon)
        daemon.start()
        daemon.wrapper = ()
        return daemon

    def close(self):
        for process in self.processes:
            process.communicate()
        for daemon in self.daemons:
            daemon.close()
        for root in self.roots:
            for folder, _, _ in os.walk(root, topdown=False):
                wait_for(lambda: not Path(folder, "cgroup.procs").read_text(), "an empty cgroup")
                os.rmdir(folder)


@pytest.fixture
def node(folder):
    made = Node(folder)
    yield made
    made.close()
