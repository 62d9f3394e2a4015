"""A one-node Slurm with gpureel's scripts, in mount, network and process namespaces of its own.

It has four NVIDIA GPUs, whose device files run against the order of the PCI bus: Slurm's GPU 0 is
/dev/nvidia0, which is gpureel's GPU 3."""
import json
import shutil
import socket
import subprocess
import threading

from fake_nvml import FakeNvml
from harness import BUILD, PATIENCE_S, ROOT, children_of, program, wait_for
from users import ALICE, BOB

USERS = {"alice": ALICE, "bob": BOB}
GPUS = 4
SCRIPT = "/opt/libexec/gpureel/gpureel-slurm"

SLURM_CONF = f"""
ClusterName=test
SlurmctldHost=localhost
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool
SlurmctldPidFile=/run/slurm/slurmctld.pid
SlurmdPidFile=/run/slurm/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=60
GresTypes=gpu
PartitionName=main Nodes=ALL Default=YES
Prolog={SCRIPT}
TaskProlog={SCRIPT}
Epilog=/etc/slurm/epilog
PrologFlags=Alloc
"""
RESOURCES = f"CPUs=8 Gres=gpu:{GPUS}"
STATIC_NODE = f"NodeName=node NodeAddr=127.0.0.1 {RESOURCES}\n"
DYNAMIC_NODES = "MaxNodeCount=2\nTreeWidth=65533\n"

# Slurm resolves no name unless some address is not 127.0.0.1. Every process ends with `read`.
BOOT = """
mount --bind "$PWD/opt" /opt
mount --bind "$PWD/home" /home
mount -t overlay -o "lowerdir=$PWD/etc:/etc" overlay /etc
mount --bind "$PWD/etc/gpureel" /etc/gpureel
for name in null zero urandom; do mount --bind /dev/$name dev/$name; done
mount --rbind dev /dev
mount -t tmpfs -o mode=755 tmpfs /run
hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo
mkdir -p /run/munge /run/gpureel /run/slurm/state /run/slurm/spool
mungekey --create --keyfile=/run/munge/key
munged --force --key-file=/run/munge/key --log-file=/run/munge/log --seed-file=/run/munge/seed
/opt/bin/gpureeld --socket /run/gpureel/control.sock --state-dir /run/reels &
echo $! >/run/gpureeld.pid
slurmctld -D &
slurmd -D -N node "$@" &
read -r _
"""


class Slurm:
    def __init__(self, folder, dynamic=False):
        self.folder = folder
        self.nvml = FakeNvml(folder, count=GPUS)
        for gpu in range(GPUS):
            self.nvml.set(gpu, minor=GPUS - 1 - gpu)
        self._lay_out(DYNAMIC_NODES if dynamic else STATIC_NODE)
        self._syslog, self.syslog = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), ""
        self._syslog.bind(str(folder / "dev/log"))
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()
        with open(folder / "log", "w") as log:
            self._boot = subprocess.Popen(
                ["unshare", "--mount", "--net", "--uts", "--pid", "--mount-proc", "--kill-child",
                 "bash", "-ec", BOOT, "bash", *(["-Z", "--conf", RESOURCES] if dynamic else [])],
                cwd=folder, stdin=subprocess.PIPE, stdout=log, stderr=log,
                env={"PATH": "/usr/sbin:/usr/bin", **self.nvml.env})

    def _lay_out(self, nodes):
        def put(path, text, mode=0o644):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(text)
            (self.folder / path).chmod(mode)

        for path in ("bin/gpureel", "bin/gpureeld", "libexec/gpureel/gpureel-sampler",
                     "lib/libgpureel.so.1"):
            put(f"opt/{path}", "")
            shutil.copy(BUILD / path, self.folder / "opt" / path)
        shutil.copy(program("application"), self.folder / "opt/bin")
        put(SCRIPT[1:], (ROOT / "units/cluster/slurm.sh").read_text(), 0o755)
        put("etc/slurm/slurm.conf", nodes + SLURM_CONF)
        put("etc/slurm/gres.conf", f"Name=gpu File=/dev/nvidia[0-{GPUS - 1}]\n")
        put("etc/slurm/epilog", f"#!/bin/sh\n[ -e /run/no-epilog ] || exec {SCRIPT}\n", 0o755)
        put("etc/gpureel/slurm.env", "")
        put("etc/hosts", "127.0.0.1 localhost\n")
        accounts = {"root": 0, **USERS}.items()
        put("etc/passwd", "".join(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh\n"
                                  for name, uid in accounts))
        put("etc/group", "".join(f"{name}:x:{uid}:\n" for name, uid in accounts))
        for name, uid in USERS.items():
            (self.folder / "home" / name).mkdir(parents=True)
            shutil.chown(self.folder / "home" / name, uid, uid)
        for name in ("null", "zero", "urandom"):
            put(f"dev/{name}", "")
        (self.folder / "dev/fd").symlink_to("/proc/self/fd")
        for gpu in range(GPUS):
            (self.folder / f"dev/nvidia{gpu}").symlink_to("null")

    def prepare(self):
        def is_ready():
            assert self._boot.poll() is None
            return "slurmd started" in (self.folder / "log").read_text()
        wait_for(is_ready, "slurmd")
        wait_for(lambda: self.node_state() == "idle", "the node")
        return self

    def close(self):
        self._boot.communicate()
        self._syslog.shutdown(socket.SHUT_RD)
        self._listener.join()
        print((self.folder / "log").read_text(), self.syslog)

    def _listen(self):
        with self._syslog:
            while message := self._syslog.recv(65536):
                self.syslog += message.decode() + "\n"

    def configure(self, settings=""):
        """The scripts get time enough for a crowded machine, unless `settings` says otherwise."""
        (self.folder / "etc/gpureel/slurm.env").write_text(f"PROLOG_SECONDS=50\n{settings}\n")

    def sh(self, script, user="root", status=0):
        uid = USERS.get(user, 0)
        result = subprocess.run(
            ["nsenter", f"--target={children_of(self._boot.pid)[0]}", "--mount", "--net", "--uts",
             "--pid", f"--setuid={uid}", f"--setgid={uid}", "bash", "-ec",
             f"cd /home/{user if uid else ''}; {script}"],
            env={"PATH": "/opt/bin:/usr/sbin:/usr/bin", "LD_LIBRARY_PATH": "/opt/lib"},
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=PATIENCE_S)
        assert result.returncode == status, result
        return (result.stderr if status else result.stdout).strip()

    def json(self, arguments, user="root"):
        return json.loads(self.sh(f"gpureel --json {arguments}", user))

    def node_state(self):
        return self.sh("sinfo --noheader --format=%T")

    def submit(self, user, script, options="--gres=gpu:1"):
        """Gives the job's number once `script` has run. The job then lasts until `finish`."""
        (self.folder / "home" / user / "job").write_text(
            f"#!/bin/bash -e\nmkfifo $SLURM_JOB_ID.end || true\n{script}\n"
            "echo ready\nread -r _ <$SLURM_JOB_ID.end\n")
        job = self.sh(f"sbatch --parsable --open-mode=append {options} job", user)
        self.wait_ready(user, job)
        return job

    def output(self, user, job):
        path = self.folder / "home" / user / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def wait_ready(self, user, job, times=1):
        wait_for(lambda: self.output(user, job).count("ready") == times, f"job {job} to run")

    def wait_gone(self, job):
        """Waits until its epilog is over too, and gives its state."""
        wait_for(lambda: job not in self.sh("squeue -h -o %A").split(), f"job {job} to end")
        return self.sh(f"squeue --noheader --states=all --jobs={job} --format=%T")

    def finish(self, user, job):
        self.sh(f"echo >{job}.end", user)
        assert self.wait_gone(job) == "COMPLETED"

    def states(self, user):
        return {f"{run['name']}@{run['run']}": run["state"] for run in self.json("list", user)}
