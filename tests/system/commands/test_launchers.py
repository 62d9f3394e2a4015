"""Jobs under real launchers, as docs/launchers.md shows them. test_slurm.py has those of srun."""
import json
import os
import subprocess
import sys

import pytest

from harness import BUILD, GPUREEL, PATIENCE_S, ROOT, clean_environment, wait_for

pytestmark = pytest.mark.slow

RECORD = [GPUREEL, "run", "--session", "train", "--join", "-o", "job/", "--", sys.executable,
          "train.py"]
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "4"]
# Debian's torchrun cannot parse its own defaults for --redirects and --tee.
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--redirects=1", "--tee=1",
            "--monitor_interval=0.2", "--nproc_per_node=4", "--no_python"]

# Launchers listen on every address, so they get a network that has only loopback.
ISOLATED = ["unshare", *(["--map-root-user"] if os.geteuid() else []), "--net", "sh", "-ec",
            'PATH=$PATH:/sbin ip link set lo up; exec "$@"', "sh"]

# Rank N takes N + 1 steps. Files stand in for the barriers of a real job.
TRAIN = """
import glob, os, time
import gpureel
rank = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])

def barrier(name):
    open(f"{name}.{rank}", "w").close()
    while len(glob.glob(f"{name}.*")) < 4:
        time.sleep(0.01)

barrier("begun")
for _ in range(rank + 1):
    with gpureel.range("step"):
        gpureel.count("tokens", 10)
        time.sleep(0.1)
barrier("ended")
"""

# Stands in for ssh. Each host has its own daemon and temporary folder.
REMOTE_SHELL = """#!/bin/sh
export GPUREEL_SOCKET=$PWD/$1/control.sock TMPDIR=$PWD/$1
shift
exec sh -c "$*"
"""


def launch(folder, *command, **env):
    """Gives the report of the job's folder."""
    (folder / "train.py").write_text(TRAIN)
    env = clean_environment(PYTHONPATH=ROOT / "libclient/python", LD_LIBRARY_PATH=BUILD / "lib",
                            TMPDIR=folder, **env)
    result = subprocess.run([*ISOLATED, *command], cwd=folder, env=env, stdin=subprocess.DEVNULL,
                            text=True, capture_output=True, timeout=3 * PATIENCE_S)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(subprocess.check_output([GPUREEL, "--json", "report", folder / "job"]))


def check(report, hosts):
    assert [(run["name"], run["state"]) for run in report["runs"]] == [("train", "stopped")] * hosts
    assert len(report["hosts"]) == hosts and len(report["gpus"]) == 2 * hosts
    assert {row["rank"]: row["count"] for row in report["range_ranks"]} == {0: 1, 1: 2, 2: 3, 3: 4}
    step, = report["ranges"]
    assert step["count"] == 10 and 0 < step["energy_j"] < report["energy_j"]

    # Each GPU counts once, however many ranks see it.
    power = [gpu["metrics"]["power"] for gpu in report["gpus"]]
    assert report["energy_j"] == pytest.approx(
        sum(each["mean"] * each["covered_s"] for each in power), rel=0.1)


def test_mpirun_with_the_service(daemon, folder):
    report = launch(folder, *MPIRUN, *RECORD, GPUREEL_SOCKET=daemon.socket)
    check(report, hosts=1)
    assert report["energy_j"] == daemon.report("train@all")["energy_j"]


def test_mpirun_without_the_service(folder):
    check(launch(folder, *MPIRUN, *RECORD, XDG_STATE_HOME=folder, GPUREEL_SIMULATE=2), hosts=1)
    wait_for(lambda: not list(folder.glob("gpureel/*/*.sock")), "the private daemon to leave")


def test_mpirun_on_two_hosts(make_daemon, folder):
    hosts = {"127.0.0.2": "one", "127.0.0.3": "two"}
    for address, name in hosts.items():
        make_daemon(address, args=["--host-name", name]).start()
    shell = folder / "remote-shell"
    shell.write_text(REMOTE_SHELL)
    shell.chmod(0o755)
    report = launch(folder, *MPIRUN, "--mca", "plm_rsh_agent", shell,
                    "--host", ",".join(f"{address}:2" for address in hosts), *RECORD)
    check(report, hosts=2)
    assert {run["host"] for run in report["runs"]} == {"one", "two"}


def test_torchrun(daemon, folder):
    check(launch(folder, *TORCHRUN, *RECORD, GPUREEL_SOCKET=daemon.socket), hosts=1)
