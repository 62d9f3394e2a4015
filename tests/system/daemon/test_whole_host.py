"""The rolling session of the whole host, and what each user sees of it."""
import json
import os

import pytest

from fake_machine import FakeMachine
from fake_nvml import FakeNvml, uuid
from from_docs import Connection, Reel
from harness import now_ns, wait_for
from users import ALICE, BOB, User, needs_root

GIB = 1 << 30


def record_host(daemon, keep="1d,2GB"):
    daemon.ctl("start", "host", "--whole-host", "--join", "--keep", keep)


def recent(client, *options):
    return json.loads(client.ctl("report", "--json", "--from", "-10m", *options).stdout)


def pids(report):
    return {gpu["id"]: sorted(process["pid"] for process in gpu["processes"])
            for gpu in report["gpus"]}


def memory_samples(daemon, pid, gpu=None):
    return Reel.of_live_run(daemon, "host").samples("process.memory", gpu, pid)


@needs_root
def test_a_user_gets_only_their_own_processes_gpus_and_times(make_daemon, faults):
    daemon = make_daemon(simulate=3, env=faults.env).start()
    alice, bob, carol = (User(daemon, uid) for uid in (ALICE, BOB, BOB + 1))
    assert "systemctl enable" in alice.ctl("report", "--from", "-10m", status=1).stderr
    assert "administrator" in alice.ctl("start", "host", "--whole-host", "--keep", "1h",
                                        status=1).stderr
    record_host(daemon)
    first, second, his = alice.spawn("cat").pid, alice.spawn("cat").pid, bob.spawn("tee").pid

    def use(*placed, also=()):
        """Gives the time from before the processes came until they were seen three times."""
        since = now_ns()
        faults.set(*(f"process {gpu} {pid} 1e9 0.5" for gpu, pid in placed), *also)
        for gpu, pid in placed:
            wait_for(lambda: sum(time > since for time, _ in
                                 memory_samples(daemon, pid, f"sim-{gpu}")) >= 3)
        return since, now_ns()

    use((0, first), (1, his))
    use((0, his))
    between = use((0, his), also=[f"event 0 {now_ns() + 10 ** 8} 13"])
    daemon.ctl("mark", "host", "secret")
    use((0, second))

    assert pids(recent(daemon)) == {"sim-0": sorted([first, second, his]), "sim-1": [his],
                                    "sim-2": []}
    assert pids(recent(bob)) == {"sim-0": [his], "sim-1": [his]}
    assert "no process" in carol.ctl("report", "--from", "-10m", status=1).stderr
    report = recent(alice)
    assert pids(report) == pids(recent(daemon, "--user", ALICE)) == {"sim-0": [first, second]}
    assert {row["pid"] for row in report["host_processes"]} <= {first, second}
    assert not report["warnings"] and report["energy_complete"]
    assert not alice.ctl("list", "--json").stdout.strip("[]\n ")

    with alice.connect() as client:
        assert client.ask(type="history", user=str(BOB))["code"] == "denied"
        assert client.ask(type="reel", name="host")["code"] == "not_found"
        client.ok(type="history")
        view = Reel(client.descriptors.pop())
    assert {record["type"] for record in view.records} <= {
        "header", "state", "progress", "gpu", "component", "series", "device_series", "samples",
        "device_samples"}
    assert {record.get("pid") for record in view.records} == {None, first, second}
    assert {record.get("gpu") for record in view.records} == {None, "sim-0"}
    windows = view.windows()
    assert len(windows) == 2 and windows[0][1] < between[0] < between[1] < windows[1][0]
    samples = [sample for series in view.of("series") for sample in view.samples(series["metric"])]
    assert all(any(start <= time <= end for start, end in windows)
               for time, _ in samples + view.device_samples("host.cpu"))

    # The counter does not tell what the GPU drew between the two.
    assert [next(joules for time, joules in view.samples("energy") if time >= start)
            for start, _ in windows] == [0, 0]

    use((0, second), (0, his))
    report = recent(alice)
    assert report["gpus"][0]["shared"] and pids(report) == {"sim-0": [first, second]}


@needs_root
def test_a_job_that_gpureel_did_not_start_runs_out_of_memory(make_daemon, folder):
    """The twin of tests/gpu/test_black_box.py."""
    nvml = FakeNvml(folder, count=2)
    daemon = make_daemon(simulate=0, env=nvml.env).start()
    record_host(daemon)
    alice = User(daemon, ALICE)
    job = alice.spawn("cat")
    for held in (20 * GIB, 60 * GIB, 100 * GIB, 139 * GIB):
        nvml.set(1, compute=[job.pid, held], used=held)
        wait_for(lambda: [size for _, size in memory_samples(daemon, job.pid)].count(held) >= 2)
    job.kill()
    job.wait()
    nvml.set(1, compute=None, used=0)
    incident = wait_for(lambda: daemon.json("list")[-1]["incident"])
    assert (incident["cause"], incident["pid"], incident["gpu"]) == ("memory", job.pid, uuid(1))

    for report in (recent(daemon), recent(alice), daemon.report("host-incident")):
        gpu = report["gpus"][-1]
        process, = gpu["processes"]
        memory = process["metrics"]["process.memory"]
        assert (gpu["id"], process["pid"], process["name"]) == (uuid(1), job.pid, "cat")
        assert (memory["min"], memory["max"]) == (20 * GIB, 139 * GIB)
        assert memory["count"] == len(memory_samples(daemon, job.pid))  # the last may be the peak
        assert gpu["metrics"]["memory.total"]["max"] == 140 * GIB
        ending, = report["endings"]
        assert (ending["pid"], ending["gpu"], ending["memory_full"]) == (job.pid, uuid(1), True)
        assert ending["climb_from_bytes"] < 100 * GIB


def test_the_host_does_not_take_its_owner_s_processes_from_other_sessions(make_daemon, faults):
    daemon = make_daemon(env=faults.env).start()
    record_host(daemon)
    daemon.ctl("start", "mine")
    faults.set(f"process 0 {daemon.spawn('cat').pid} 1e9 0.5")
    wait_for(lambda: daemon.report("mine")["gpus"][0]["processes"])
    assert daemon.report("mine")["gpus"][0]["shared"] is False

    daemon.ctl("run", "--session", "job", "--", "false", status=1)
    incident, = wait_for(lambda: [run["incident"] for run in daemon.json("list")
                                  if run["incident"]])
    assert incident["session"] == "host@1" and "job@1" in incident["text"]


def incidents(daemon):
    return [run["incident"] for run in daemon.json("list") if run["incident"]]


def fail_a_job(user):
    user.ctl("run", "--session", "job", "--quiet", "--", "false", status=1)


def fail_until_kept(daemon, user):
    """Stopping the host's session closes the incident, so that the next failure is another."""
    record_host(daemon)
    fail_a_job(user)
    daemon.ctl("stop", "host")
    return incidents(daemon)


@needs_root
def test_one_user_s_failures_leave_room_for_another_s(daemon):
    alice, bob = User(daemon, ALICE), User(daemon, BOB)
    assert [len(fail_until_kept(daemon, alice)) for _ in range(3)] == [1, 2, 3]
    record_host(daemon)
    fail_a_job(alice)
    wait_for(lambda: "too many" in daemon.log())
    fail_a_job(bob)
    kept, = wait_for(lambda: incidents(daemon)[3:])
    assert kept["text"].endswith(f"job@1 of {BOB}")


@needs_root
def test_a_failure_is_kept_though_it_comes_with_one_that_is_past_its_cap(make_daemon, folder):
    machine = FakeMachine(folder)
    daemon = make_daemon(env=machine.env).start()
    alice, bob = User(daemon, ALICE), User(daemon, BOB)
    assert [len(fail_until_kept(daemon, alice)) for _ in range(3)] == [1, 2, 3]
    record_host(daemon)
    with machine.blocked_paths("0/host-incident") as blocked:
        fail_a_job(alice)
        wait_for(blocked, "Alice's incidents to be counted")
        fail_a_job(bob)
    kept, = wait_for(lambda: incidents(daemon)[3:])
    assert kept["text"].endswith(f"job@1 of {BOB}")


@needs_root
def test_jobs_leave_room_for_a_fault_within_the_owner_s_limits(make_daemon, faults):
    daemon = make_daemon(env=faults.env).configure("[limits]\nruns = 4\n").start()
    for _ in range(2):
        daemon.ctl("run", "--quiet", "--", "true")
    assert not fail_until_kept(daemon, User(daemon, ALICE))
    daemon.ctl("rm", "host")
    record_host(daemon)
    faults.set(f"event 1 {now_ns()} 79")
    assert wait_for(lambda: incidents(daemon))[0]["cause"] == "fault"


def test_after_a_reboot_the_earlier_run_is_reported_and_shares_the_size(make_daemon, host, folder):
    def boot(number):
        (folder / f"boot{number}").write_text(f"00000000-0000-4000-8000-{number:012}\n")
        host.mount("--bind", folder / f"boot{number}", "/proc/sys/kernel/random/boot_id")
        record_host(daemon.start(), keep="1d,256KB")

    def write(marks):
        with Connection(daemon.socket) as client:
            for _ in range(marks):
                client.ok(type="mark", name="host", text=os.urandom(2048).hex())
                assert sum(run["size"] for run in client.ok(type="list")["runs"]) < 160 << 10

    daemon = make_daemon(wrapper=host.wrapper)
    boot(1)
    write(40)
    daemon.ctl("mark", "host", "last words")
    daemon.kill()
    boot(2)
    report = recent(daemon)
    assert [(run["ref"], run["stop_reason"]) for run in report["runs"]] == [
        ("host@1", "interrupted"), ("host@2", None)]
    assert len(report["marks"]) == 41

    wait_for(lambda: write(1) or "dropped_ns" in Reel(daemon.reel("host")).records[0])
    assert daemon.report("host@1")["marks"][-1]["text"] == "last words"
    wait_for(lambda: write(5) or "host@1" not in daemon.states())

    daemon.ctl("stop", "host")
    os.utime(daemon.reel("host", 2), (0, 0))
    record_host(daemon)
    wait_for(lambda: daemon.states() == {"host@3": "recording"})


@pytest.mark.parametrize("arguments, status, cause", [
    (["report"], 2, "too few"), (["report", "--from", "10s"], 2, "no start to count from"),
    (["start", "other", "--whole-host", "--keep", "1h"], 2, "named 'host'"),
    (["start", "host", "--whole-host"], 2, "--keep")])
def test_a_request_that_cannot_be_meant_is_refused(daemon, arguments, status, cause):
    assert cause in daemon.ctl(*arguments, status=status).stderr
