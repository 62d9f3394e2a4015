"""The host's CPU and memory, and what a session's processes use of them."""
import csv
import os
import signal
import sqlite3
import sys
from pathlib import Path

import pytest

from application import Application
from from_docs import Reel
from harness import GPUREEL, children_of, wait_for
from launching import Launcher
from made_reel import MadeReel, at, report as report_of
from users import ALICE, BOB, User, needs_root

MIB = 1 << 20

# For each line, a new worker does a known amount of work, and tells its pid and its
# CPU time. At the next line it renames itself, and at the one after that it ends.
LOADER = f"""
import ctypes, os, sys, time
print(os.getpid(), flush=True)
while os.read(0, 1):
    if os.fork() == 0:
        held = b"x" * {64 * MIB}
        with open("/dev/zero", "r+b", buffering=0) as zero:
            zero.read({20 * MIB})
            zero.write(held[:{10 * MIB}])
        while time.process_time() < 0.3:
            pass
        print(os.getpid(), time.process_time(), flush=True)
        os.read(0, 1)
        ctypes.CDLL(None).prctl(15, b"pt_data_worker")
        os.read(0, 1)
        os._exit(0)
    os.wait()
    print("ended", flush=True)
"""


def go_on(job):
    print(file=job.stdin, flush=True)


def processes(daemon, name="job"):
    return {process["pid"]: process for process in daemon.report(name)["host_processes"]}


def await_process(daemon, pid, holds=lambda _: True, name="job"):
    def found():
        process = processes(daemon, name).get(pid)
        return process if process and holds(process) else None
    return wait_for(found, f"process {pid}")


def host_sampler(daemon):
    return next((pid for pid in children_of(daemon.process.pid)
                 if Path(f"/proc/{pid}/cmdline").read_text().endswith("\0host\0")), None)


def start_loader(daemon, *before):
    job = daemon.spawn(GPUREEL, "run", "--session", "job", "--", *before, sys.executable, "-c",
                       LOADER)
    return job, int(job.stdout.readline())


def work(daemon, job):
    """Has one worker live and end, and gives its figures and its own CPU time."""
    go_on(job)
    pid, cpu_s = job.stdout.readline().split()
    await_process(daemon, int(pid), lambda found: (found["written_bytes"] or 0) >= 10 * MIB and
                  (found["cpu_s"] or 0) >= 0.3)
    go_on(job)
    worker = await_process(daemon, int(pid), lambda found: found["name"] == "pt_data_worker")
    go_on(job)
    assert job.stdout.readline() == "ended\n"
    return worker, float(cpu_s)


@pytest.mark.threaded
def test_workers_that_come_and_go_are_recorded_with_what_they_did(daemon):
    bystander = daemon.spawn("sleep", "600")
    job, main = start_loader(daemon)
    for _ in range(2):
        worker, cpu_s = work(daemon, job)
        assert worker["parent_pid"] == main and worker["rank"] is None
        assert worker["cpu_s"] == pytest.approx(cpu_s, abs=0.02)
        assert worker["read_bytes"] == pytest.approx(20 * MIB, rel=0.01)
        assert worker["written_bytes"] == pytest.approx(10 * MIB, rel=0.01)
        assert 64 * MIB < worker["max_rss_bytes"] < 128 * MIB

    # The kernel adds a child's I/O to its parent's, where it must not count again.
    seen = processes(daemon)[main]["metrics"]["process.write"]["count"]
    parent = await_process(daemon, main,
                           lambda found: found["metrics"]["process.write"]["count"] > seen + 1)
    assert parent["written_bytes"] < MIB and parent["cpu_s"] < 0.3
    assert len(processes(daemon)) == 3 and bystander.pid not in processes(daemon)


def test_what_the_command_does_last_is_recorded(daemon):
    # A reading that is under 0.1 s old is not repeated, hence the sleep.
    job = daemon.spawn(GPUREEL, "run", "--session", "job", "--", sys.executable, "-c",
                       "import os, time; print(os.getpid(), flush=True); input(); "
                       f"open('/dev/null', 'wb').write(bytes({50 * MIB})); time.sleep(0.1)")
    pid = int(job.stdout.readline())
    await_process(daemon, pid, lambda found: found["written_bytes"] is not None)
    go_on(job)
    assert job.wait() == 0

    # The share of the last interval that lies past the run's end depends on the machine's load.
    assert MIB < processes(daemon)[pid]["written_bytes"] < 51 * MIB


def test_the_host_is_in_every_output_and_is_no_gpu(daemon, folder):
    job, main = start_loader(daemon, "taskset", "-c", str(min(os.sched_getaffinity(0))))
    worker, _ = work(daemon, job)
    job.stdin.close()
    report = daemon.wait_stopped("job@1")

    (host,) = report["components"]
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert (host["kind"], host["cpus"], host["allowed_cpus"]) == ("host", os.cpu_count(), 1)
    assert 0 < host["metrics"]["host.cpu"]["mean"] <= host["metrics"]["host.cpu"]["max"] < 1.01
    assert 64 * MIB < host["metrics"]["host.memory"]["max"] < total
    assert len(report["gpus"]) == 2 and not report["gaps"] and not report["warnings"]
    assert report["energy_j"] == pytest.approx(sum(gpu["energy_j"] for gpu in report["gpus"]))
    assert not any(name.startswith("host.") for name in report["gpus"][0]["absent"])

    rows = csv.DictReader(daemon.ctl("export", "job", "--format", "csv").stdout.splitlines())
    assert {(row["metric"], row["pid"]) for row in rows if not row["gpu"]} == {
        ("host.cpu", ""), ("host.memory", ""),
        *((f"process.{what}", str(pid)) for what in ("cpu", "rss", "read", "write")
          for pid in (main, worker["pid"]))}
    daemon.ctl("export", "job", "-o", folder / "job.sqlite")
    database = sqlite3.connect(folder / "job.sqlite")
    assert database.execute(
        "SELECT max(value) FROM readings JOIN host_processes USING (pid) WHERE gpu IS NULL "
        "AND metric = 'process.rss' AND name = 'pt_data_worker'").fetchone()[0] >= worker[
            "max_rss_bytes"]
    assert "pt_data_worker" in daemon.ctl("report", "job").stdout
    for kind in "chrome", "html":
        assert f"process.cpu of {worker['pid']} pt_data_worker" in \
            daemon.ctl("export", "job", "--format", kind).stdout


def test_metrics_choose_whether_its_sampler_runs(daemon):
    daemon.ctl("start", "without", "--metrics", "power")
    daemon.ctl("mark", "without", "a frame")
    assert not host_sampler(daemon)
    daemon.ctl("start", "with", "--metrics", "host.memory")
    wait_for(lambda: [list(host["metrics"]) for host in daemon.report("with")["components"]] ==
             [["host.memory"]], "the host's memory")
    assert daemon.report("without")["components"] == []
    assert "process.rss" in daemon.ctl("metrics").stdout


def test_a_watched_or_joined_process_brings_the_children_that_it_has(daemon):
    shell = daemon.spawn("sh", "-c", "sleep 600 & echo $!; read _; kill $!")
    child = int(shell.stdout.readline())
    daemon.ctl("start", "job", "--until-pid", shell.pid)
    application = Application(daemon)
    application.open("job")
    daemon.ctl("start", "other")
    for pid in shell.pid, child, application.process.pid:
        await_process(daemon, pid)
    assert processes(daemon, "other") == {}

    daemon.ctl("start", "late", "--until-pid", child)
    await_process(daemon, child, name="late")
    assert list(processes(daemon, "late")) == [child]
    shell.stdin.close()


@needs_root
def test_a_user_sees_no_other_user_s_processes(daemon):
    alice, bob = User(daemon, ALICE), User(daemon, BOB)
    own, foreign = alice.spawn("cat"), bob.spawn("cat")
    bob.ctl("start", "job", "--until-pid", foreign.pid)
    alice.ctl("start", "job", "--until-pid", os.getpid())

    def pids(user):
        reel = Reel.of_live_run(daemon, "job", user=str(user.uid))
        return {series["pid"] for series in reel.of("device_series") if "pid" in series}
    wait_for(lambda: pids(alice) and pids(bob), "both users' processes")
    assert (pids(alice), pids(bob)) == ({own.pid}, {foreign.pid})


# At a line, it takes the real and effective users that its arguments name.
CHANGER = """
import os, sys
print(os.getpid(), flush=True)
sys.stdin.readline()
os.setresuid(int(sys.argv[1]), int(sys.argv[2]), 0)
os.execvp("cat", ["cat"])
"""


def host_series(daemon, user="0"):
    return [series for series in Reel.of_live_run(daemon, "job", user=user).of("device_series")
            if "pid" in series]


@needs_root
def test_a_process_that_becomes_another_user_s_is_recorded_no_further(daemon):
    job = daemon.spawn(sys.executable, "-c", CHANGER, str(BOB), str(BOB))
    job.stdout.readline()
    daemon.ctl("start", "job", "--until-pid", job.pid)
    await_process(daemon, job.pid)
    go_on(job)
    wait_for(lambda: any("until" in series or series["process"] == "cat"
                         for series in host_series(daemon)), "the change")
    assert "cat" not in {series["process"] for series in host_series(daemon)}


@needs_root
def test_a_setuid_program_is_not_shown_to_its_caller_when_root_records_too(daemon):
    alice = User(daemon, ALICE)
    setuid = daemon.spawn(sys.executable, "-c", CHANGER, str(ALICE), "0")
    setuid.stdout.readline()
    go_on(setuid)
    wait_for(lambda: Path(f"/proc/{setuid.pid}/comm").read_text() == "cat\n", "its program")
    daemon.ctl("start", "job", "--until-pid", os.getpid())
    alice.ctl("start", "job", "--until-pid", os.getpid())
    own = alice.spawn("cat")
    wait_for(lambda: own.pid in {series["pid"] for series in host_series(daemon, str(ALICE))},
             "her own process")
    assert {series["pid"] for series in host_series(daemon, str(ALICE))} == {own.pid}


def test_a_launcher_that_another_started_has_no_rank_of_the_job(daemon):
    launcher = Launcher(daemon, "cuda")
    job = daemon.spawn(GPUREEL, "run", "--session", "job", "--trace", "cuda", "--", "sh", "-c",
                       'RANK=9 WORLD_SIZE=16 "$0" trial=1 wait; true', launcher.program,
                       env=launcher.env | {"SLURM_PROCID": "1", "SLURM_NTASKS": "2"})
    assert job.stdout.readline() == "waiting\n"
    wait_for(lambda: sum(each["cpu_s"] is not None for each in processes(daemon).values()) == 2,
             "both processes")
    assert {(each["name"] == "sh", each["rank"], each["world_size"])
            for each in processes(daemon).values()} == {(True, None, None), (False, 9, 16)}


@pytest.mark.parametrize("victim", ["sampler", "daemon", "stopped daemon"])
def test_recording_goes_on_after_a_crash_or_a_restart(daemon, victim):
    job, main = start_loader(daemon)
    await_process(daemon, main)
    if victim == "sampler":
        os.kill(host_sampler(daemon), signal.SIGKILL)
    else:
        daemon.kill() if victim == "daemon" else daemon.stop()
        daemon.start()
    worker, cpu_s = work(daemon, job)
    assert worker["cpu_s"] == pytest.approx(cpu_s, abs=0.02)
    assert processes(daemon)[main]["cpu_s"] < 0.3 and not daemon.report("job")["warnings"]
    assert [each["pid"] for each in daemon.report("job")["host_processes"]].count(main) == 1


def test_a_process_that_starts_in_a_short_gap_keeps_its_cpu_time(folder):
    reel = MadeReel().add("component", id="host", kind="host", cpus=2)
    series = {"id": -1, "device": "host", "metric": "process.cpu", "kind": "accumulator",
              "decimals": 0, "interval_ns": 10**9, "pid": 500, "process": "worker", "from": at(1)}
    reel.described[-1] = series
    reel.add("gap", start=at(0.9), end=at(1.1), reason="the daemon was not running")
    reel.add("device_series", **series)
    reel.samples(-1, [1, 3, 4], [0, 2, 3])
    reel.records[-1]["type"] = "device_samples"
    (worker,) = report_of(reel.stop(4).write(folder / "a.reel"))["host_processes"]
    assert worker["cpu_s"] == pytest.approx(3)


def test_two_processes_with_one_pid_are_told_apart(folder):
    reel = MadeReel().add("component", id="host", kind="host", cpus=2)
    for number, name, start, cpu_s in (-1, "first", 0, 2), (-2, "second", 3, 1):
        series = {"id": number, "device": "host", "metric": "process.cpu", "kind": "accumulator",
                  "decimals": 0, "interval_ns": 10**9, "pid": 500, "process": name,
                  "from": at(start)}
        reel.described[number] = series
        reel.add("device_series", **series)
        reel.samples(number, [start, start + 1, start + 2], [0, 1, cpu_s])
        reel.records[-1]["type"] = "device_samples"
        reel.add("device_series", **series, until=at(start + 2))
    found = report_of(reel.stop(6).write(folder / "a.reel"))["host_processes"]
    assert [(each["name"], each["cpu_s"]) for each in found] == [("first", 2), ("second", 1)]


@needs_root
@pytest.mark.parametrize("files", [{"cpu.max": "50000 100000"},
                                   {"cpu.cfs_quota_us": 25000, "cpu.cfs_period_us": 50000}])
def test_a_quota_limits_the_cpus_that_the_job_may_use(make_daemon, files):
    writes = "".join(f"echo {text} | tee {name} >cpu/{name}; " for name, text in files.items())
    daemon = make_daemon(wrapper=["unshare", "--mount", "sh", "-ec",
                                  "mount -n -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; "
                                  f'mkdir cpu; {writes} exec "$@"', "sh"]).start()
    _, main = start_loader(daemon)
    await_process(daemon, main)
    assert daemon.report("job")["components"][0]["allowed_cpus"] == 0.5


@pytest.mark.parametrize("variables, expected", [
    ("RANK=0 WORLD_SIZE=8 LOCAL_RANK=3", (0, 8)),
    ("RANK=5 WORLD_SIZE=8 SLURM_PROCID=1 SLURM_NTASKS=2", (5, 8)),
    ("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=2", (2, 4)),
    ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=4 LOCAL_RANK=0", (0, 4)),
    ("RANK=9 WORLD_SIZE=16 LOCAL_RANK=1 OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2", (9, 16)),
    ("PMI_RANK=1 PMI_SIZE=3", (1, 3)),
    ("PMIX_RANK=7", (7, None)),
    ("SLURM_PROCID=3 SLURM_NTASKS=4", (3, 4)),
    ("SLURM_PROCID=0 SLURM_NTASKS=1 LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=2", (1, 2)),
    ("RANK=first WORLD_SIZE=2", (None, None)),
    ("RANK=-1", (None, None)),
])
def test_a_process_that_only_an_adapter_joins_sends_its_rank(daemon, variables, expected):
    report = Launcher(daemon, "cuda").run("trial=1 finish",
                                          **dict(pair.split("=") for pair in variables.split()))
    joined = Reel(daemon.reel("job")).of("process")
    assert {(process.get("rank"), process.get("world_size")) for process in joined} == {expected}

    # A child of the rank may be sampled too, as the leak checker's is.
    assert expected[0] is None or [expected] == [
        (each["rank"], each["world_size"]) for each in report["host_processes"]
        if each["pid"] in {process["pid"] for process in joined}]
