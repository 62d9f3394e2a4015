"""The Slurm scripts under a real Slurm. One test takes the steps in turn, to start it only once."""
import contextlib

import pytest

from fake_nvml import uuid
from harness import wait_for
from slurm import GPUS, SCRIPT, Slurm
from users import needs_root

SHOW = "echo session=$GPUREEL_SESSION"


def annotate(text):
    return f"printf 'open %% 0 %% %% 0\\nmark {text}\\nclose\\nexit\\n' | srun /opt/bin/application"


def recorded_gpus(slurm, user, ref):
    return {gpu["id"] for gpu in slurm.json(f"report {ref}", user)["gpus"]}


def two_users_get_their_own_reels_and_a_cancelled_job_stops(slurm):
    hers = slurm.submit("alice", annotate("hers"))
    his = slurm.submit("bob", annotate("his"), "--gres=gpu:2")
    assert slurm.states("alice") == {f"slurm-{hers}@1": "recording"}
    assert slurm.states("bob") == {f"slurm-{his}@1": "recording"}
    assert "locked" in slurm.sh(f"gpureel stop slurm-{hers}", "alice", status=1)
    assert "no session" in slurm.sh(f"gpureel report slurm-{hers}", "bob", status=1)

    slurm.sh(f"scancel {his}", "bob")
    assert slurm.wait_gone(his) == "CANCELLED"
    assert slurm.states("bob") == {f"slurm-{his}@1": "stopped"}
    assert slurm.states("alice") == {f"slurm-{hers}@1": "recording"}
    slurm.finish("alice", hers)

    for user, job, mark, gpus in (("alice", hers, "hers", [3]), ("bob", his, "his", [1, 2])):
        report = slurm.json(f"report slurm-{job}.gpureel/", user)
        (run,) = report["runs"]
        assert (run["state"], run["labels"]) == ("stopped", dict(
            slurm_job=job, slurm_cluster="test", slurm_partition="main"))
        assert {gpu["id"] for gpu in report["gpus"]} == set(map(uuid, gpus))
        assert [each["text"] for each in report["marks"]] == [mark] and report["energy_j"] > 0
        assert "NVIDIA H200" in slurm.sh(f"cat slurm-{job}.gpureel/node@1.txt", user)
    assert "denied" in slurm.sh(f"cat ../alice/slurm-{hers}.gpureel/node@1.reel", "bob", status=1)
    assert "gpureel-slurm" not in slurm.syslog


def a_job_without_gpus_has_no_session_not_even_an_inherited_one(slurm):
    job = slurm.submit("alice", f"{SHOW}; GPUREEL_SESSION=mine srun printenv GPUREEL_SESSION",
                       "--export=ALL,GPUREEL_SESSION=slurm-1@1")
    slurm.finish("alice", job)
    assert slurm.output("alice", job).split() == ["session=", "mine", "ready"]
    assert f"slurm-{job}@1" not in slurm.states("alice")


def a_jobs_shell_settings_do_not_reach_the_task_prolog(slurm):
    job = slurm.submit("alice", "srun --export=ALL,SHELLOPTS=errexit:nounset /bin/echo strict;"
                       "echo 'exit 1' >rc; BASH_ENV=$PWD/rc srun /bin/echo sourced", "")
    slurm.finish("alice", job)
    assert slurm.output("alice", job).split() == ["strict", "sourced", "ready"]


def a_requeued_job_gets_its_next_run_even_with_no_epilog(slurm):
    job = slurm.submit("alice", SHOW)
    slurm.sh(f"touch /run/no-epilog; scontrol requeue {job}")
    wait_for(lambda: slurm.sh(f"squeue -h -j {job} -o %T") == "PENDING", "the requeue")
    # Slurm would wait two minutes. Within two seconds, slurmd would run no prolog.
    slurm.sh(f"rm /run/no-epilog; scontrol update job={job} StartTime=now+3")
    slurm.wait_ready("alice", job, times=2)
    assert f"session=slurm-{job}@2" in slurm.output("alice", job)
    assert slurm.states("alice").items() >= {f"slurm-{job}@1": "stopped",
                                             f"slurm-{job}@2": "recording"}.items()
    slurm.finish("alice", job)
    assert slurm.sh(f"ls slurm-{job}.gpureel", "alice").split() == ["node@2.reel", "node@2.txt"]


def a_missed_epilog_is_made_up_by_the_next_job_or_a_sweep(slurm):
    slurm.sh("touch /run/no-epilog")
    first = slurm.submit("alice", "")
    slurm.finish("alice", first)
    assert slurm.states("alice")[f"slurm-{first}@1"] == "recording"

    second = slurm.submit("bob", "")
    assert slurm.states("alice")[f"slurm-{first}@1"] == "stopped"
    slurm.sh(f"SLURMD_NODENAME=node {SCRIPT} sweep")
    assert slurm.states("bob")[f"slurm-{second}@1"] == "recording"
    slurm.finish("bob", second)
    slurm.sh(f"rm /run/no-epilog; SLURMD_NODENAME=node {SCRIPT} sweep")
    assert slurm.states("bob")[f"slurm-{second}@1"] == "stopped"


def the_administrators_list_of_gpus_holds_and_nothing_is_guessed(slurm):
    slurm.sh("mount -t tmpfs tmpfs /sys/class; mkdir -p /dev/dri /sys/class/drm/renderD128;"
             "touch /dev/dri/renderD128; cd /sys/class; mkdir 0000:2a:00.0;"
             "ln -s ../../0000:2a:00.0 drm/renderD128/device")
    slurm.configure("GPUS=(/dev/dri/renderD128); DELIVER=no")
    known, unknown = slurm.submit("alice", ""), slurm.submit("bob", SHOW)
    assert recorded_gpus(slurm, "alice", f"slurm-{known}") == {uuid(1)}
    assert slurm.output("bob", unknown).split() == ["session=", "ready"]
    wait_for(lambda: f"job {unknown}: not recorded: cannot tell which GPUs" in slurm.syslog)
    slurm.finish("alice", known)
    slurm.finish("bob", unknown)
    slurm.sh(f"test ! -e slurm-{known}.gpureel", "alice")


def no_failure_of_gpureel_harms_a_job(slurm):
    def run_job(logged):
        job = slurm.submit("alice", "", f"--gres=gpu:{GPUS}")
        slurm.finish("alice", job)
        wait_for(lambda: f"job {job}: {logged}" in slurm.syslog, logged)
        wait_for(lambda: slurm.node_state() == "idle", "the node to be idle")

    slurm.configure("exit 1")
    run_job("the prolog ran out of time, or /etc/gpureel/slurm.env is bad")
    slurm.configure("PROLOG_SECONDS=1 EPILOG_SECONDS=1")
    slurm.sh("kill -STOP $(</run/gpureeld.pid)")
    run_job("the prolog ran out of time")
    slurm.configure()
    slurm.sh("kill -KILL $(</run/gpureeld.pid)")
    run_job("gpureel: no daemon listens")


@needs_root
@pytest.mark.slow
def test_jobs_are_recorded(folder):
    with contextlib.closing(Slurm(folder)) as slurm:
        slurm.prepare().configure()
        two_users_get_their_own_reels_and_a_cancelled_job_stops(slurm)
        a_job_without_gpus_has_no_session_not_even_an_inherited_one(slurm)
        a_jobs_shell_settings_do_not_reach_the_task_prolog(slurm)
        a_requeued_job_gets_its_next_run_even_with_no_epilog(slurm)
        a_missed_epilog_is_made_up_by_the_next_job_or_a_sweep(slurm)
        the_administrators_list_of_gpus_holds_and_nothing_is_guessed(slurm)
        no_failure_of_gpureel_harms_a_job(slurm)


def an_allocation_with_no_step_is_recorded_and_its_report_has_the_findings(slurm):
    slurm.nvml.set(2, busy=0)
    job = slurm.sh("salloc --no-shell --gres=gpu:2 2>&1 | grep -oP 'Granted.* \\K\\d+'", "alice")
    wait_for(lambda: slurm.states("alice"), "the prolog")
    assert recorded_gpus(slurm, "alice", f"slurm-{job}") == {uuid(3), uuid(2)}
    wait_for(lambda: "unused_gpu" in slurm.sh(f"gpureel --json report slurm-{job} | "
                                              "sed '/\"unchecked\"/,$d'", "alice"), every_s=0.3)
    slurm.sh(f"scancel {job}", "alice")
    slurm.wait_gone(job)

    findings = slurm.json(f"explain slurm-{job}.gpureel/", "alice")["findings"]
    unused, = [each["text"] for each in findings if each["kind"] == "unused_gpu"]
    assert unused in " ".join(slurm.sh(f"cat slurm-{job}.gpureel/node@1.txt", "alice").split())


def ranks_that_run_one_line_join_the_jobs_session(slurm):
    rank = "sh -c 'gpureel mark $GPUREEL_SESSION $SLURM_PROCID'"
    job = slurm.submit("bob", f"srun gpureel run --join -o out/ -- {rank}", "--gres=gpu:1 -n 4")
    slurm.finish("bob", job)
    for ref in ("out/", f"slurm-{job}.gpureel/"):
        report = slurm.json(f"report {ref}", "bob")
        assert [run["name"] for run in report["runs"]] == [f"slurm-{job}"]
        assert [gpu["id"] for gpu in report["gpus"]] == [uuid(3)]
        assert sorted(mark["text"] for mark in report["marks"]) == list("0123")


@needs_root
@pytest.mark.slow
def test_jobs_on_a_dynamic_node_are_recorded(folder):
    with contextlib.closing(Slurm(folder, dynamic=True)) as slurm:
        slurm.prepare().configure()
        an_allocation_with_no_step_is_recorded_and_its_report_has_the_findings(slurm)
        ranks_that_run_one_line_join_the_jobs_session(slurm)
